"""References and a methods paragraph for a paper, from results alone."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from readoutbench.analysis.collecting import Source, collect
from readoutbench.analysis.naming import model_name, weights_words
from readoutbench.analysis.wording import LATEX, plain
from readoutbench.files.folders import drafted_folder
from readoutbench.results import Result, Search

OWN = """@misc{readoutbench,
  title = {{readoutbench}: What a minimal readout gets from a model's features, and how human-like that is},
  author = {{The readoutbench authors}},
  year = {2027}
}"""
KEY = re.compile(r"(@\w+\s*[{(]\s*)([^\s,]+)")
# BibTeX would take an at sign for the start of an entry, even in a comment.
ESCAPES = str.maketrans(LATEX | {"@": r"\symbol{64}"})


@dataclass(frozen=True)
class References:
    bibtex: str
    methods: str  # LaTeX: a paragraph for each task, dataset and way of reading models

    def __repr__(self) -> str:
        """A BibTeX file, with the methods as its closing comment."""
        comments = [f"% {line}".rstrip() for line in self.methods.splitlines()]
        return "\n".join([self.bibtex, *comments, ""])


def _keyed(entries: Iterable[str]) -> tuple[dict[str, str], str]:
    """Each entry's key, and the file. An entry stands once, and another that has its key gets a new one."""
    keys: dict[str, str] = {}
    kept: dict[str, str] = {}
    by_content: dict[str, str] = {}
    for entry in entries:
        found = KEY.search(entry)
        if not found:
            continue
        content = re.sub(r"\W", "", entry[found.end() :]).lower()
        if content not in by_content:
            key = found[2]
            while key.lower() in kept:
                key += "x"
            by_content[content] = key
            kept[key.lower()] = found[1] + key + entry[found.end() :].rstrip()
        keys[entry] = by_content[content]
    return keys, "\n\n".join(kept.values()) + "\n"


def _grouped(results: Iterable[Result], by: Callable[[Result], Hashable]) -> dict[Hashable, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[by(result)].append(result)
    return groups


def _listed(words: Iterable[object]) -> str:
    *first, last = dict.fromkeys(map(str, words))
    return f"{', '.join(first)} and {last}" if first else last


def _setting(result: Result) -> str:
    version = result.provenance.get("packages", {}).get("readoutbench", "")
    dataset = "generated dataset" if result.generated else "dataset"
    conditions = plain({"version": result.data_version, **result.conditions})
    words = (
        f"with readoutbench {version}, on its task {result.task} (version {result.task_version}, "
        f"{result.protocol} protocol) and the {dataset} {result.data} ({conditions})"
    )
    return words if result.ranked else f"{words}, which was a small sample or an incomplete copy"


def _features(result: Result) -> str:
    if result.run.action == "score":
        return "The predictions were made elsewhere, and no readout was fitted to them."
    made = "Features were supplied"
    if result.grid:
        source = "the 3D scenes" if result.input == "scene" else "the pixels"
        precision = result.provenance.get("precision", "fp32")
        made = (
            f"Features were computed from {source} in {precision}, with spatial maps pooled to at most "
            f"{result.grid} by {result.grid} cells"
        )
    if not result.pca:
        return f"{made}, and read without PCA."
    alignment = result.provenance.get("alignment")
    if not alignment:
        return f"{made}, and reduced by PCA."
    unit = {"tokens": "token", "items": "item"}[alignment["over"]]
    return f"{made}, and reduced by PCA to {alignment['width']} dimensions for each {unit}."


def _model(results: Sequence[Result]) -> str:
    """With each seed's weights, where those differ. A hash is cut to its first 12 digits."""
    first = results[0]
    weights = _listed(weights_words(one) for one in results)
    weights = re.sub(r"\b([0-9a-f]{12})[0-9a-f]{20,}\b", r"\1", weights)
    facts = weights if first.run.action == "score" else f"weights: {weights}"
    if first.run.rep and first.run.rep != first.rep:
        facts = f"{first.run.rep}; {facts}"
    return f"{model_name(first)} ({facts})"


def _size(results: Sequence[Result]) -> str:
    counts = sorted({one.readout.parameters or 0 for one in results})
    if len(counts) > 1:
        size = f"{counts[0]:,} to {counts[-1]:,} parameters"
    else:
        size = "1 parameter" if counts == [1] else f"{counts[0]:,} parameters"
    fits = dict(results[0].readout).get("fits", 1)
    return size if fits == 1 else f"{size} in each of {fits} fits, averaged"


def _fitting(results: Sequence[Result]) -> str:
    first = results[0]
    facts = "; ".join(filter(None, [plain(first.readout.shape), _size(results)]))
    seeds = sorted({one.seed for one in results})
    noun = "seeds" if len(seeds) > 1 else "seed"
    fitted = f"The {first.readout.name} readout ({facts}) was run with {noun} {_listed(seeds)}"
    trained_on = first.details.get("trained_on")
    return f"{fitted}, and trained on {trained_on}." if trained_on else f"{fitted}."


def _search(search: Search | None) -> str:
    if search is None:
        return ""
    if search.used:
        return f"Its size suits the amount of training data; the task's search chose {plain(search.chosen)}."
    needed = search.needed or search.criterion
    if search.solved and needed:
        return f"It was the smallest to reach {search.metric} {needed:.3f} in the task's search."
    if not search.rungs:  # the result's notes say how the readout was chosen
        return ""
    return "It stands in for a searched readout, since the task's search found none."


def _layer(results: Sequence[Result]) -> str:
    """Which layer of one model was read, and how it was chosen."""
    # A task may choose for each item.
    read = dict.fromkeys(str(layer) for one in results for layer in one.items.get("layer", [one.layer]))
    words = f"layer {' or '.join(read)} of {model_name(results[0])}"
    tried = results[0].layers
    if len(tried) < 2:
        return words
    validated = any(metric.startswith("validation") for scores in tried.values() for metric in scores)
    how = "chosen on validation data" if validated else "chosen"
    return f"{words} ({how} among {len(tried)})"


def _readout(results: Sequence[Result]) -> list[str]:
    sentences = [_fitting(results), _search(results[0].search)]
    by_model = _grouped((one for one in results if one.layer), model_name)
    if by_model:
        sentences.append(f"It read {_listed(map(_layer, by_model.values()))}.")
    return sentences


def _scoring(result: Result) -> str:
    scored = f"Scores are of {len(result.items['id']):,} test items"
    if result.metrics[result.headline].low is not None:
        groups = len(set(map(str, result.items["group"])))
        scored += f", with 95% intervals over their {groups:,} independent groups"
    meaning = result.meaning(result.headline)
    definition = f": {meaning.sentence[0].lower()}{meaning.sentence[1:]}" if meaning.sentence else "."
    return f"{scored}. The main score is {meaning.label}{definition}"


def _latex(text: str) -> str:
    return " ".join(text.split()).translate(ESCAPES)


def _paragraph(results: Sequence[Result], keys: Mapping[str, str]) -> str:
    first = results[0]
    models = _listed(map(_model, _grouped(results, model_name).values()))
    entries = [OWN, *(entry for one in results for entry in one.citations)]
    cited = ",".join(dict.fromkeys(keys[entry] for entry in entries if entry in keys))

    sentences = [f"The task asks: {first.question}"] if first.question else []
    sentences.append(_features(first))
    fitted = (one for one in results if one.run.action == "run")
    for same in _grouped(fitted, lambda one: (one.readout.name, plain(one.readout.shape))).values():
        sentences += _readout(same)
    sentences.append(_scoring(first))
    sentences += [note for note in first.notes if all(note in one.notes for one in results)]
    opening = _latex(f"We evaluated {models} {_setting(first)}")
    return f"{opening}~\\cite{{{cited}}}. {_latex(' '.join(sentences))}"


def cite(results: Source | Iterable[Source], out: str | Path | None = None) -> References:
    """BibTeX for the methods, data and models behind some results, files or folders, and their methods.

    With `out`, they are written into that folder as `references.bib` and `methods.tex`.
    """
    found = collect(results)
    keys, bibtex = _keyed([OWN, *(entry for result in found for entry in result.citations)])
    alike = _grouped(found, lambda one: (_setting(one), one.question, _features(one), _scoring(one))).values()
    references = References(bibtex, "\n\n".join(_paragraph(same, keys) for same in alike) + "\n")
    if out is not None:
        with drafted_folder(Path(out)) as draft:
            (draft / "references.bib").write_text(references.bibtex, "utf-8")
            (draft / "methods.tex").write_text(references.methods, "utf-8")
    return references
