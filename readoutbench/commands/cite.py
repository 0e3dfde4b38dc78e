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
from readoutbench.results import Result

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
        return self.bibtex + "\n" + "".join(f"% {line}".rstrip() + "\n" for line in self.methods.splitlines())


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
    data = plain({"version": result.data_version, **result.conditions})
    words = (
        f"with readoutbench {version}, on its task {result.task} (version {result.task_version}, "
        f"{result.protocol} protocol) and the {'generated ' * result.generated}dataset {result.data} ({data})"
    )
    return words if result.ranked else f"{words}, which was a small sample or an incomplete copy"


def _features(result: Result) -> str:
    if result.run.action == "score":
        return "The predictions were made elsewhere, and no readout was fitted to them."
    source = "the 3D scenes" if result.input == "scene" else "the pixels"
    precision = result.provenance.get("precision", "fp32")
    made = f"Features were computed from {source} in {precision}" if result.grid else "Features were supplied"
    pooled = f", with spatial maps pooled to at most {result.grid} by {result.grid} cells" * bool(result.grid)
    if not result.pca:
        return f"{made}{pooled}, and read without PCA."
    unit = {"tokens": "token", "items": "item"}
    to = result.provenance.get("alignment")
    return f"{made}{pooled}, and reduced by PCA" + (
        f" to {to['width']} dimensions for each {unit[to['over']]}." if to else "."
    )


def _name(result: Result) -> str:
    return model_name(result)


def _model(results: Sequence[Result]) -> str:
    """With each seed's weights, where those differ. A hash is cut to its first 12 digits."""
    weights = _listed(weights_words(one) for one in results)
    weights = re.sub(r"\b([0-9a-f]{12})[0-9a-f]{20,}\b", r"\1", weights)
    run = results[0].run
    facts = [run.rep if run.rep != results[0].rep else None]
    facts.append(weights if run.action == "score" else f"weights: {weights}")
    return f"{_name(results[0])} ({'; '.join(filter(None, facts))})"


def _readout(results: Sequence[Result]) -> list[str]:
    first = results[0]
    counts = sorted({one.readout.parameters or 0 for one in results})
    size = f"{counts[0]:,}" + f" to {counts[-1]:,}" * (len(counts) > 1) + " parameter" + "s" * (counts != [1])
    size += f" in each of {fits} fits, averaged" if (fits := dict(first.readout).get("fits", 1)) != 1 else ""
    seeds = sorted({one.seed for one in results})
    fitted = (
        f"The {first.readout.name} readout ({'; '.join(filter(None, [plain(first.readout.shape), size]))}) "
        f"was run with seed{'s' * (len(seeds) > 1)} {_listed(seeds)}"
    )
    trained = first.details.get("trained_on")
    sentences = [f"{fitted}, and trained on {trained}." if trained else f"{fitted}."]
    search = first.search
    if search and search.solved and (needed := search.needed or search.criterion):
        sentences.append(f"It was the smallest to reach {search.metric} {needed:.3f} in the task's search.")
    elif search:
        sentences.append("It stands in for a searched readout, since the task's search found none.")
    layers = []
    for name, same in _grouped((one for one in results if one.layer), _name).items():
        tried = same[0].layers
        held = any(metric.startswith("validation") for scores in tried.values() for metric in scores)
        chosen = f" (chosen {'on validation data ' * held}among {len(tried)})" * (len(tried) > 1)
        # A task may choose for each item.
        read = dict.fromkeys(str(layer) for one in same for layer in one.items.get("layer", [one.layer]))
        layers.append(f"layer {' or '.join(read)} of {name}{chosen}")
    return [*sentences, f"It read {_listed(layers)}."] if layers else sentences


def _scoring(result: Result) -> str:
    items = len(result.items["id"])
    groups = len(set(map(str, result.items["group"])))
    meaning = result.meaning(result.headline)
    definition = f": {meaning.sentence[0].lower()}{meaning.sentence[1:]}" if meaning.sentence else "."
    intervals = f", with 95% intervals over their {groups:,} independent groups"
    return (
        f"Scores are of {items:,} test items{intervals * (result.metrics[result.headline].low is not None)}. "
        f"The main score is {meaning.label}{definition}"
    )


def _paragraph(results: Sequence[Result], keys: Mapping[str, str]) -> str:
    first = results[0]
    models = _listed(map(_model, _grouped(results, _name).values()))
    fitted = (one for one in results if one.run.action == "run")
    readouts = _grouped(fitted, lambda one: (one.readout.name, plain(one.readout.shape))).values()
    sentences = [first.question and f"The task asks: {first.question}", _features(first)]
    sentences += [sentence for same in readouts for sentence in _readout(same)]
    sentences += [_scoring(first), *(note for note in first.notes if all(note in r.notes for r in results))]
    entries = [OWN, *(entry for one in results for entry in one.citations)]
    cited = ",".join(dict.fromkeys(keys[entry] for entry in entries if entry in keys))
    opening, rest = (
        " ".join(text.split()).translate(ESCAPES)
        for text in (f"We evaluated {models} {_setting(first)}", " ".join(sentences))
    )
    return f"{opening}~\\cite{{{cited}}}. {rest}"


def cite(results: Source | Iterable[Source], out: str | Path | None = None) -> References:
    """BibTeX for the methods, data and models behind some results, files or folders, and their methods.

    With `out`, they are written into that folder as `references.bib` and `methods.tex`.
    """
    found = collect(results)
    keys, bibtex = _keyed([OWN, *(entry for result in found for entry in result.citations)])
    alike = _grouped(found, lambda one: (_setting(one), _features(one), _scoring(one))).values()
    references = References(bibtex, "\n\n".join(_paragraph(same, keys) for same in alike) + "\n")
    if out is not None:
        with drafted_folder(Path(out)) as draft:
            (draft / "references.bib").write_text(references.bibtex, "utf-8")
            (draft / "methods.tex").write_text(references.methods, "utf-8")
    return references
