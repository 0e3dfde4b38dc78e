"""What results show, in a sentence each."""

from __future__ import annotations

from collections.abc import Sequence

from readoutbench.analysis.naming import model_name
from readoutbench.analysis.testbeds import make_testbeds, readout_words
from readoutbench.errors import some
from readoutbench.indices import Index, indices
from readoutbench.results import Result


def best_baseline(result: Result) -> tuple[str, float] | None:
    """Its name, and its score on the headline."""
    sign = result.meaning(result.headline).sign
    rivals = {}
    for name, scores in result.baselines.items():
        score = scores.get(result.headline)
        if score and score.value is not None:
            rivals[name] = score.value
    return max(rivals.items(), key=lambda rival: sign * rival[1], default=None)


def _against_baseline(result: Result) -> str | None:
    score = result.metrics[result.headline]
    best = best_baseline(result)
    if best is None or score.low is None or score.high is None:
        return None
    name, value = best
    if score.low > value:
        standing = "above"
    elif score.high < value:
        standing = "below"
    else:
        standing = "not clearly different from"
    return f"That is {standing} the best baseline ({name}, {value:z.3f})."


def _against_people(result: Result) -> str | None:
    ceiling = result.ceilings.get(result.headline)
    if ceiling is None or ceiling.value is None:
        return None
    if result.meaning(result.headline).measures == "ability":
        return f"People have {ceiling.value:z.3f}."
    return f"The ceiling is {ceiling.value:z.3f}."


def finding(result: Result) -> list[str]:
    """The headline, and where it stands against the best baseline and against people."""
    headline = f"{model_name(result)} has {result.headline} {result.metrics[result.headline]}"
    if result.run.action == "run":
        headline += f" with the {readout_words(result.readout.name)}"
    if len(result.layers) > 1:
        headline += f" at {result.layer}"
    sentences = [f"{headline}.", _against_baseline(result), _against_people(result)]
    return [sentence for sentence in sentences if sentence]


def _index_findings(index: Index) -> list[str]:
    sentences = [f"{model} has {index.label} {score}." for model, score in index.scores.items()]
    if index.scores:
        sentences.append(f"The best shortcuts have {index.label} {index.shortcut}.")
    for model, parts in index.missing.items():
        sentences.append(f"{model} has no {index.label}: it lacks {some(parts)}.")
    return sentences


def overall_findings(results: Sequence[Result]) -> list[str]:
    """Each model's Ability and Likeness, or what it lacks for them."""
    by_size: dict[str, list[Result]] = {}
    for result in results:
        by_size.setdefault(result.run.settings.get("size", "default"), []).append(result)
    sentences = []
    for size, own in by_size.items():
        if size != "default":
            sentences.append(f"At --size {size}, which compares with no other size:")
        for index in indices(make_testbeds(own), size):
            sentences += _index_findings(index)
    return sentences
