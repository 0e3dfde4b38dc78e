"""One result against another, on the test items that they share."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from readoutbench import comparison, statistics
from readoutbench.analysis.collecting import checked
from readoutbench.analysis.items import comparable, in_id_order, shared_columns, standard_gaps
from readoutbench.analysis.naming import is_still_control_of, model_name
from readoutbench.analysis.verdicts import comparison_verdict, motion_verdict
from readoutbench.analysis.wording import difference_text
from readoutbench.errors import UserError, some, unknown
from readoutbench.results import Estimate, Record, Result, Statistic

MOST_APART = 20


class Difference(Record):
    """A minus B, with its 95% interval and the two-sided p of a paired test."""

    difference: Estimate
    p: float | None

    @property
    def summary(self) -> str:
        return difference_text(self.difference, self.p)


class Comparison(Difference):
    """Two results, compared on one metric."""

    metric: str
    a: str
    b: str
    scores: tuple[Estimate, Estimate]
    verdict: str  # in words
    by_scenario: dict[str, Difference]
    # `id`, `scenario`, `label`, and each one's value as `a` and `b`, the furthest apart first. For an
    # accuracy these are all items that only one gets right, which `right` names; else the first few.
    # In a choice, `a_says` and `b_says` are the options that they chose.
    disagreements: list[dict[str, Any]]
    notes: list[str]

    def __str__(self) -> str:
        return f"{self.a} minus {self.b}, {self.metric}: {self.summary}"

    __repr__ = __str__


def compare(a: Result | str | Path, b: Result | str | Path, metric: str | None = None) -> Comparison:
    """The paired difference A minus B, between results or their files; by default in the headline."""
    first = in_id_order(checked(a))
    second = in_id_order(checked(b))
    _require_same_items(first, second)
    if not metric:
        metric = first.headline if first.headline in second.metrics else second.headline
    statistic = _statistic(first, second, metric)
    _require_same_facts(first, second, statistic)

    def within(rows: np.ndarray, stated: list[Estimate | None]) -> Difference:
        models = [[comparison.take(one.items, statistic, rows)] for one in (first, second)]
        difference, p = comparison.paired(statistic, models, stated=stated).between(0, 1)
        return Difference(difference=difference, p=p)

    used = statistics.used_rows(statistic, first.items)
    overall = within(used, [first.metrics[metric], second.metrics[metric]])
    scenario = np.asarray(first.items["scenario"]).astype(str)
    by_scenario = {}
    for name in sorted(set(scenario[used].tolist())):
        stated = [one.by_scenario.get(name, {}).get(metric) for one in (first, second)]
        by_scenario[name] = within(scenario == name, stated)

    return Comparison(
        difference=overall.difference,
        p=overall.p,
        metric=metric,
        a=_name(first, beside=second),
        b=_name(second, beside=first),
        scores=(first.metrics[metric], second.metrics[metric]),
        verdict=_verdict(first, second, metric, overall),
        by_scenario=by_scenario,
        disagreements=_disagreements(first, second, statistic, used),
        notes=_notes(first, second),
    )


def _verdict(a: Result, b: Result, metric: str, found: Difference) -> str:
    lead = a.meaning(metric).sign * (found.difference.value or 0)
    if a.meaning(metric).measures == "ability":
        if is_still_control_of(b, a):
            return motion_verdict(a.rep, lead, found.p)
        if is_still_control_of(a, b):
            return motion_verdict(b.rep, -lead, found.p)
    return comparison_verdict(_name(a, beside=b), _name(b, beside=a), lead, found.p)


def _apart(a: Result, b: Result, cause: str) -> UserError:
    return UserError(
        f"{a.rep} and {b.rep} were not scored on the same test items: {cause}. "
        "Run both with the same task, data, size and human data."
    )


def _require_same_items(a: Result, b: Result) -> None:
    if (a.task, a.data) != (b.task, b.data):
        raise _apart(a, b, f"one is {a.task} on {a.data}, and the other {b.task} on {b.data}")
    ours = set(map(str, a.items["id"]))
    theirs = set(map(str, b.items["id"]))
    if ours != theirs:
        counts = f"they have {len(ours):,} and {len(theirs):,} items"
        causes = [counts, f"only one has {some(sorted(ours ^ theirs), 3)}", *_other_conditions(a, b)]
        raise _apart(a, b, "; ".join(causes))


def _require_same_facts(a: Result, b: Result, statistic: Statistic) -> None:
    for column in shared_columns(statistic):
        values = zip(a.items["id"], comparable(a.items[column]), comparable(b.items[column]), strict=True)
        differing = [item for item, ours, theirs in values if ours != theirs]
        if differing:
            raise _apart(a, b, f"their column {column} differs for {some(differing, 3)}")


def _statistic(a: Result, b: Result, metric: str) -> Statistic:
    """Either result's definition of the metric, if it gives the scores of both from their items."""

    def definitions(name: str) -> list[Statistic]:
        stored = [a.meaning(name).statistic, b.meaning(name).statistic]
        return [statistic for statistic in stored if statistic]

    shared = [name for name in a.metrics if name in b.metrics]
    if metric not in shared:
        raise unknown("metric", metric, shared or ["none: the results share no metric"])
    if not definitions(metric):
        raise UserError(
            f"These results do not hold all that {metric} needs to be resampled. "
            f"Choose from: {some([name for name in shared if definitions(name)], 12)}."
        )
    for statistic in definitions(metric):
        amiss_in_a = comparison.disagreement(a, metric, statistic)
        cause = amiss_in_a or comparison.disagreement(b, metric, statistic)
        if not cause:
            return statistic
    rep = a.rep if amiss_in_a else b.rep
    raise UserError(f"The result of {rep} cannot be compared on {metric}: {cause}. Run both in one release.")


def _name(result: Result, beside: Result) -> str:
    """A result's name, with whatever tells it from the other."""
    parts = [model_name(result)]
    if result.readout.name != beside.readout.name:
        parts.append(f"readout {result.readout.name}")
    if result.seed != beside.seed:
        parts.append(f"seed {result.seed}")
    return ", ".join(parts)


def _conditions(result: Result) -> dict[str, Any]:
    return {
        "task version": result.task_version,
        "data version": result.data_version,
        "protocol": result.protocol,
        "input": result.input,
        **result.conditions,
    }


def _other_conditions(a: Result, b: Result) -> list[str]:
    ours = _conditions(a)
    theirs = _conditions(b)
    return [
        f"{key} is {ours.get(key, 'not set')} in A and {theirs.get(key, 'not set')} in B"
        for key in ours | theirs
        if ours.get(key) != theirs.get(key)
    ]


def _notes(a: Result, b: Result) -> list[str]:
    notes = [f"Their conditions differ: {difference}." for difference in _other_conditions(a, b)]
    if not (a.ranked and b.ranked):
        notes.append("The data is a small sample or an incomplete copy.")
    return notes


def _disagreements(a: Result, b: Result, statistic: Statistic, used: np.ndarray) -> list[dict[str, Any]]:
    shown = "prediction" if statistic.kind in ("accuracy", "distributions") else statistic.of
    gaps = standard_gaps(a.items[shown], b.items[shown], used.tolist())
    order = sorted(np.flatnonzero(used).tolist(), key=lambda item: -gaps.get(item, 0))

    def line(item: int) -> dict[str, Any]:
        facts = {name: a.items[name][item] for name in ("id", "scenario", "label", statistic.against)}
        return facts | {"a": a.items[shown][item], "b": b.items[shown][item]}

    if statistic.kind != "accuracy":
        return [line(item) for item in order[:MOST_APART] if gaps.get(item, 0) > 1e-9]
    lines = []
    for item in order:
        answers = {"a": a.items["decision"][item], "b": b.items["decision"][item]}
        right = [side for side, answer in answers.items() if answer == a.items[statistic.against][item]]
        if len(right) == 1:
            options = {f"{side}_says": answer for side, answer in answers.items() if isinstance(answer, str)}
            lines.append(line(item) | options | {"right": right[0]})
    return lines
