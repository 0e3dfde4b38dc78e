"""Ranks as ranges: every place that the paired tests of `readoutbench.comparison` leave open to a model."""

from __future__ import annotations

import math

import numpy as np

from readoutbench import comparison, statistics
from readoutbench.analysis.items import comparable, shared_columns
from readoutbench.analysis.rows import Ranks, Row
from readoutbench.analysis.testbeds import Table, Testbed
from readoutbench.results import Statistic

# The t test is approximate. This margin keeps false differences under 5% of tables.
ALPHA = 0.04
FEWEST_GROUPS = 8


def beats(differences: comparison.Differences, members: list[int], sign: int = 1) -> np.ndarray:
    """(members, members): whether the row's model is significantly better, after Holm's correction.

    `sign` is -1 for a metric on which lower is better.
    """
    among = np.ix_(members, members)
    first, second = np.triu_indices(len(members), 1)
    p = differences.p[among][first, second]
    order = np.argsort(p, kind="stable")
    tests_left = np.arange(len(p), 0, -1)
    passed = order[np.logical_and.accumulate(p[order] * tests_left <= ALPHA)]
    apart = np.zeros((len(members), len(members)), bool)
    apart[first[passed], second[passed]] = True
    return (apart | apart.T) & (sign * differences.value[among] > 0)


def rank_ranges(differences: comparison.Differences, members: list[int], sign: int = 1) -> dict[int, Ranks]:
    """Each member's best and worst rank: behind all that beat it, and before all that it beats.

    A noisy score has a wide range. Others are widened to match, so that a better score never ranks lower.
    """
    better = beats(differences, members, sign)
    leads = sign * differences.value[np.ix_(members, members)]
    best = 1 + better.sum(0)
    worst = len(members) - better.sum(1)
    ranges = {}
    for member, lead in zip(members, leads, strict=True):
        ranges[member] = int(best[lead >= 0].min()), int(worst[lead <= 0].max())
    return ranges


def leaders(differences: comparison.Differences, members: list[int], sign: int = 1) -> list[int]:
    """The member with the best score, and then all that it does not beat, best first."""
    if not members:
        return []
    scores = sign * differences.value[members, members[0]]
    order = np.argsort(-scores, kind="stable")
    beaten = beats(differences, members, sign)[order[0]]
    return [members[place] for place in order if not beaten[place]]


def rank(testbed: Testbed) -> None:
    """Test all pairs of rows on the main metrics, and give each row its ranks within its table."""
    models = [[result.items for result in row.results] for row in testbed.rows]
    cohorts = [number for number, table in enumerate(testbed.tables) for _ in table.rows]
    headline = testbed.first.headline
    for name, metric in testbed.main_metrics.items():
        statistic = testbed.first.statistic if name == headline else metric.statistic
        if statistic is None or not _testable(testbed, name, statistic):
            continue
        stated = [result.metrics[name] for result in testbed.results]
        testbed.differences[name] = comparison.paired(statistic, models, cohorts, stated)
        reason = _why_not_ranked(testbed, statistic)
        for table in testbed.tables:
            if not reason:
                _rank_table(testbed, table, name)
            if name == headline and reason:
                table.notes.append(reason)
            elif name == headline:
                table.notes += [_why_unranked(row) for row in table.rows if name not in row.ranks]


def _testable(testbed: Testbed, metric: str, statistic: Statistic) -> bool:
    """Whether every result's score follows from its items and the same facts. The headline's always does."""
    first = testbed.first
    if metric == first.headline:
        return True
    for result in testbed.results:
        if metric not in result.metrics or comparison.disagreement(result, metric, statistic):
            return False
        for column in shared_columns(statistic):
            if comparable(result.items[column]) != comparable(first.items[column]):
                return False
    return True


def _why_not_ranked(testbed: Testbed, statistic: Statistic) -> str | None:
    items = testbed.first.items
    count = len(set(np.asarray(items["group"])[statistics.used_rows(statistic, items)]))
    if not testbed.first.ranked:
        return "No ranks: the data is a small sample or an incomplete copy."
    if count < FEWEST_GROUPS:
        return f"No ranks: they need {FEWEST_GROUPS} independent groups of test items, and there are {count}."
    # A forced choice is scored where the label is true, and has no constant answer.
    if statistic.kind == "accuracy" and not statistic.where and len(set(items["label"])) < 2:
        return "No ranks: every test item has the same label, so a constant answer is always right."
    return None


def _rank_table(testbed: Testbed, table: Table, metric: str) -> None:
    """A model counts once. A variant gets the ranks that it would have in its model's place."""
    differences = testbed.differences[metric]
    sign = table.metrics[metric].sign
    place = testbed.rows
    scored = [row for row in table.rows if np.isfinite(differences.p[place[row], place[row]])]
    models = [row for row in scored if row.parent is None]
    members = [place[row] for row in models]
    usual = rank_ranges(differences, members, sign)
    for row in scored:
        ranges = usual
        if row.parent:
            others = [place[model] for model in models if model is not row.parent]
            ranges = rank_ranges(differences, [*others, place[row]], sign)
        row.ranks[metric] = ranges[place[row]]
    rows = list(place)
    table.leaders[metric] = [rows[member] for member in leaders(differences, members, sign)]
    if metric == table.headline:
        table.separated = int(beats(differences, members, sign).sum()), math.comb(len(members), 2)


def _why_unranked(row: Row) -> str:
    why = str(row.score) if row.score.value is None else "undefined on resamples of the items"
    return f"{row.name} has no rank: its score is {why}."
