"""Ranks as ranges: every place that the paired tests of `readoutbench.comparison` leave open to a model."""

from __future__ import annotations

import math

import numpy as np

from readoutbench import comparison
from readoutbench.leaderboard.rows import Row
from readoutbench.leaderboard.tables import Table, Testbed, comparable, shared_columns
from readoutbench.results import Statistic

# The t test is approximate. This margin keeps false differences under 5% of tables.
ALPHA = 0.04
FEWEST_GROUPS = 8


def beats(differences: comparison.Differences, members: list[int]) -> np.ndarray:
    """(members, members): whether the row's model is significantly better, after Holm's correction."""
    value, p = (part[np.ix_(members, members)] for part in (differences.value, differences.p))
    a, b = np.triu_indices(len(members), 1)
    order = np.argsort(p[a, b], kind="stable")
    passed = order[np.logical_and.accumulate(p[a, b][order] * np.arange(len(a), 0, -1) <= ALPHA)]
    apart = np.zeros(p.shape, bool)
    apart[a[passed], b[passed]] = True
    return (apart | apart.T) & (value > 0)


def rank_ranges(differences: comparison.Differences, members: list[int]) -> dict[int, tuple[int, int]]:
    """Each member's best and worst rank: behind all that beat it, and before all that it beats.

    A noisy score has a wide range. Others are widened to match, so that a higher score never ranks lower.
    """
    better = beats(differences, members)
    ahead = differences.value[np.ix_(members, members)]
    best = 1 + better.sum(0)
    worst = len(members) - better.sum(1)
    return {
        member: (int(best[ahead[n] >= 0].min()), int(worst[ahead[n] <= 0].max()))
        for n, member in enumerate(members)
    }


def rank(testbed: Testbed) -> None:
    """Test all pairs of rows on the main metrics, and give each row its ranks within its table."""
    models = [[result.items for result in row.results] for row in testbed.rows]
    cohorts = [number for number, table in enumerate(testbed.tables) for _ in table.rows]
    main = {name: table.metrics[name] for table in testbed.tables for name in table.main_metrics.values()}
    for name, metric in main.items():
        statistic = testbed.first.statistic if name == testbed.first.headline else metric.statistic
        if statistic is None or not _testable(testbed, name, statistic):
            continue
        stated = [result.metrics[name] for row in testbed.rows for result in row.results]
        testbed.differences[name] = comparison.paired(statistic, models, cohorts, stated)
        reason = _why_not_ranked(testbed, statistic)
        for table in testbed.tables:
            if not reason:
                _rank_table(testbed, table, name)
            if name == table.headline:
                table.notes += (
                    [reason] if reason else [_unranked(r) for r in table.rows if name not in r.ranks]
                )


def _testable(testbed: Testbed, metric: str, statistic: Statistic) -> bool:
    """Whether every result's score follows from its items and the same facts. The headline's always does."""
    first = testbed.first
    return metric == first.headline or all(
        metric in result.metrics
        and not comparison.disagreement(result, metric, statistic)
        and all(
            comparable(tuple(result.items[name])) == comparable(tuple(first.items[name]))
            for name in shared_columns(statistic)
        )
        for row in testbed.rows
        for result in row.results
    )


def _why_not_ranked(testbed: Testbed, statistic: Statistic) -> str | None:
    items = testbed.first.items
    count = len(set(np.asarray(items["group"])[comparison.used_rows(statistic, items)]))
    if not testbed.first.ranked:
        return "No ranks: the data is a small sample or an incomplete copy."
    if count < FEWEST_GROUPS:
        return f"No ranks: they need {FEWEST_GROUPS} independent groups of test items, and there are {count}."
    # A forced choice is scored where the label is true, and has no constant answer.
    if statistic.kind == "accuracy" and not statistic.where and len(set(map(bool, items["label"]))) < 2:
        return "No ranks: every test item has the same label, so a constant answer is always right."
    return None


def _rank_table(testbed: Testbed, table: Table, metric: str) -> None:
    """A model counts once. A variant gets the ranks that it would have in its model's place."""
    differences = testbed.differences[metric]
    place = testbed.rows
    scored = [row for row in table.rows if np.isfinite(differences.p[place[row], place[row]])]
    main = {row: place[row] for row in scored if row.parent is None}
    usual = rank_ranges(differences, list(main.values()))
    for row in scored:
        others = [number for other, number in main.items() if other is not row.parent]
        row.ranks[metric] = (rank_ranges(differences, [*others, place[row]]) if row.parent else usual)[
            place[row]
        ]
    if metric == table.headline:
        table.separated = int(beats(differences, list(main.values())).sum()), math.comb(len(main), 2)


def _unranked(row: Row) -> str:
    why = row.score.note or "undefined" if row.score.value is None else "undefined on resamples of the items"
    return f"{row.name} has no rank: its score is {why}."
