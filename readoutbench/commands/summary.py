"""One model's scores as the flat dictionary that a logger takes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from readoutbench.analysis.collecting import Source, collect
from readoutbench.analysis.rows import Row
from readoutbench.analysis.testbeds import Testbed, make_testbeds
from readoutbench.errors import UserError, some
from readoutbench.indices import indices
from readoutbench.results import Estimate


def _number(score: Estimate | None) -> float:
    return math.nan if score is None or score.value is None else score.value


def _only(kind: str, names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    if len(distinct) > 1:
        raise UserError(
            f"The results hold several {kind} ({some(distinct)}), and a summary has room for one; "
            "give the results of one, or see `readoutbench.to_frame`."
        )
    return distinct[0]


def _reported_row(testbed: Testbed) -> Row:
    """That of the searched readout or, without it, of the only readout."""
    rows = list(testbed.rows)
    searched = [row for row in rows if row.first.readout.name == "search"]
    if len(searched or rows) > 1:
        names = some(f"{row.first.readout.name} {row.first.readout.shape}" for row in rows)
        raise UserError(
            f"The results on {testbed.name} have several readouts ({names}); give the results of one."
        )
    return (searched or rows)[0]


def _scores(testbeds: Sequence[Testbed]) -> dict[str, float]:
    scores = {}
    for testbed in testbeds:
        task = testbed.first.task
        data = testbed.first.data
        namesakes = [one.name for one in testbeds if (one.first.task, one.first.data) == (task, data)]
        _only(f"test sets of {task}", namesakes)
        for metric, score in _reported_row(testbed).metrics.items():
            scores[f"{task}/{data}/{metric}"] = _number(score)
    return scores


def summarise(results: Source | Iterable[Source]) -> dict[str, float]:
    """One model's `ability`, `likeness`, and each of its scores as `TASK/DATA/METRIC`.

    `results` are results, their files or their folder. Scores are those of the searched readout or, without
    it, of the only readout, and seeds are averaged. An index that lacks a part is NaN, as is an undefined
    score.
    """
    collected = collect(results)
    size = _only("sizes", (result.run.settings.get("size", "default") for result in collected))
    testbeds = make_testbeds(collected)
    model = _only("models", (row.name for testbed in testbeds for row in testbed.rows))
    overall = {index.name: _number(index.scores.get(model)) for index in indices(testbeds, size)}
    return overall | _scores(testbeds)
