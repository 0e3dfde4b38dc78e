"""One result against another, on the test items that they share."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from readoutbench import comparison
from readoutbench.errors import UserError, some, unknown
from readoutbench.leaderboard.collect import checked
from readoutbench.leaderboard.exports import score_text
from readoutbench.leaderboard.items import standard_gaps
from readoutbench.leaderboard.rows import Row
from readoutbench.leaderboard.tables import comparable, in_id_order, shared_columns
from readoutbench.results import Estimate, Record, Result, Statistic

MOST_APART = 20


class Difference(Record):
    """A minus B, with its 95% interval and the two-sided p of a paired test."""

    difference: Estimate
    p: float | None

    @property
    def summary(self) -> str:
        p = "" if self.p is None else ", p < 0.001" if self.p < 0.001 else f", p = {self.p:.3f}"
        return score_text(self.difference) + p


class Comparison(Difference):
    """Two results, compared on one metric."""

    metric: str
    a: str
    b: str
    scores: tuple[Estimate, Estimate]
    by_scenario: dict[str, Difference]
    # `id`, `scenario`, `label`, and each one's value as `a` and `b`, the furthest apart first. For an
    # accuracy these are all items with opposite answers, where `right` is "a" or "b"; else the first few.
    disagreements: list[dict[str, Any]]
    notes: list[str]

    def __str__(self) -> str:
        return f"{self.a} minus {self.b}, {self.metric}: {self.summary}"

    __repr__ = __str__


def compare(a: Result | str | Path, b: Result | str | Path, metric: str | None = None) -> Comparison:
    """The paired difference A minus B, between results or their files; by default in the headline."""
    first, second = (in_id_order(checked(one)) for one in (a, b))
    _require_same_items(first, second)
    metric = metric or (first.headline if first.headline in second.metrics else second.headline)
    statistic = _statistic(first, second, metric)
    for column in shared_columns(statistic):
        pairs = zip(*(comparable(tuple(one.items[column])) for one in (first, second)), strict=True)
        if other := [name for name, (x, y) in zip(first.items["id"], pairs, strict=True) if x != y]:
            raise _apart(first, second, f"their column {column} differs for {some(other, 3)}")

    used = comparison.used_rows(statistic, first.items)
    scenario = np.asarray(first.items["scenario"]).astype(str)

    def within(rows: np.ndarray, scores: list[Mapping[str, Estimate]]) -> Difference:
        models = [[comparison.take(one.items, statistic, rows)] for one in (first, second)]
        found = vars(
            comparison.paired(statistic, models, stated=[one.get(metric) for one in scores])
        ).values()
        value, low, high, p = (float(part[0, 1]) if np.isfinite(part[0, 1]) else None for part in found)
        note = "undefined for a model" if value is None else "no interval: too few independent items"
        return Difference(
            difference=Estimate(value=value, low=low, high=high, note=note if p is None else None), p=p
        )

    names = _names(first, second)
    return Comparison(
        **dict(within(used, [first.metrics, second.metrics])),
        metric=metric,
        a=names[0],
        b=names[1],
        scores=(first.metrics[metric], second.metrics[metric]),
        by_scenario={
            name: within(scenario == name, [one.by_scenario.get(name, {}) for one in (first, second)])
            for name in sorted(set(scenario[used].tolist()))
        },
        disagreements=_disagreements(first, second, statistic, used),
        notes=_notes(first, second),
    )


def _apart(a: Result, b: Result, cause: str) -> UserError:
    return UserError(
        f"{a.rep} and {b.rep} were not scored on the same test items: {cause}. "
        "Run both with the same task, data, size and human data."
    )


def _require_same_items(a: Result, b: Result) -> None:
    if (a.task, a.data) != (b.task, b.data):
        raise _apart(a, b, f"one is {a.task} on {a.data}, and the other {b.task} on {b.data}")
    ours, theirs = (set(map(str, one.items["id"])) for one in (a, b))
    if ours != theirs:
        counts = f"they have {len(ours):,} and {len(theirs):,} items"
        causes = [counts, f"only one has {some(sorted(ours ^ theirs), 3)}", *_other_conditions(a, b)]
        raise _apart(a, b, "; ".join(causes))


def _statistic(a: Result, b: Result, metric: str) -> Statistic:
    """Either result's definition of the metric, if it gives the scores of both from their items."""
    shared = [name for name in a.metrics if name in b.metrics]
    if metric not in shared:
        raise unknown("metric", metric, shared or ["none: the results share no metric"])
    stored = {name: [found for one in (a, b) if (found := one.meaning(name).statistic)] for name in shared}
    if not stored[metric]:
        raise UserError(
            f"These results do not hold all that {metric} needs to be resampled. "
            f"Choose from: {some([name for name in shared if stored[name]], 12)}."
        )
    for statistic in stored[metric]:
        causes = [(r.rep, cause) for r in (a, b) if (cause := comparison.disagreement(r, metric, statistic))]
        if not causes:
            return statistic
    rep, cause = causes[0]
    raise UserError(f"The result of {rep} cannot be compared on {metric}: {cause}. Run both in one release.")


def _names(a: Result, b: Result) -> list[str]:
    """Their names, with whatever tells them apart."""
    names = [Row.of([one]).name for one in (a, b)]
    facts = [{"readout": one.readout.name, "seed": one.seed} for one in (a, b)]
    return [
        name + "".join(f", {key} {value}" for key, value in own.items() if facts[0][key] != facts[1][key])
        for name, own in zip(names, facts, strict=True)
    ]


def _other_conditions(a: Result, b: Result) -> list[str]:
    ours, theirs = (
        {"task version": r.task_version, "data version": r.data_version, "protocol": r.protocol}
        | {"input": r.input, **r.conditions}
        for r in (a, b)
    )
    return [
        f"{key} is {ours.get(key, 'not set')} in A and {theirs.get(key, 'not set')} in B"
        for key in ours | theirs
        if ours.get(key) != theirs.get(key)
    ]


def _notes(a: Result, b: Result) -> list[str]:
    notes = [f"Their conditions differ: {difference}." for difference in _other_conditions(a, b)]
    return notes if a.ranked and b.ranked else [*notes, "The data is a small sample or an incomplete copy."]


def _disagreements(a: Result, b: Result, statistic: Statistic, used: np.ndarray) -> list[dict[str, Any]]:
    shown = "prediction" if statistic.kind == "accuracy" else statistic.of
    gaps = standard_gaps(a.items[shown], b.items[shown], used.tolist())
    order = sorted(np.flatnonzero(used).tolist(), key=lambda item: -gaps.get(item, 0))

    def line(item: int) -> dict[str, Any]:
        facts = {name: a.items[name][item] for name in ("id", "scenario", "label", statistic.against)}
        return facts | {"a": a.items[shown][item], "b": b.items[shown][item]}

    if statistic.kind != "accuracy":
        return [line(item) for item in order[:MOST_APART] if gaps.get(item, 0) > 1e-9]
    answers = a.items["decision"]
    truth = a.items[statistic.against]
    return [
        line(item) | {"right": "a" if answers[item] == truth[item] else "b"}
        for item in order
        if answers[item] != b.items["decision"][item]
    ]
