"""What the paired tests say, in words: which of two is better, who leads, and who uses motion."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from readoutbench.analysis.rows import Row
from readoutbench.analysis.testbeds import Table, Testbed
from readoutbench.analysis.wording import difference_text, listed

LEVEL = 0.05  # a difference with a smaller p is called clear
UNTESTED = "These results allow no test."


def comparison_verdict(a: str, b: str, lead: float, p: float | None) -> str:
    """`lead` is positive where `a` has the better score."""
    if p is None:
        return UNTESTED
    if p >= LEVEL:
        return f"No clear difference between {a} and {b}."
    return f"{a} does better than {b}." if lead > 0 else f"{b} does better than {a}."


def motion_verdict(model: str, lead: float, p: float | None) -> str:
    """`lead` is positive where the real frames give a better score than the last one repeated."""
    if p is None:
        return UNTESTED
    if p >= LEVEL:
        return f"No clear sign that {model} uses motion: the test cannot tell it from its still control."
    if lead > 0:
        return f"{model} uses motion: it does worse when every frame is the last."
    return f"Motion does not help {model}: it does better when every frame is the last."


def leader_verdict(leaders: Sequence[str], models: int) -> str:
    """`leaders` are the best of so many ranked models, and then those that the tests cannot tell from it."""
    best, *tied = leaders
    if models == 1:
        return f"{best} is the only model with a score."
    if not tied:
        return f"{best} leads."
    if len(leaders) == models > 3:
        return f"No clear leader: {best} scores best, but is tied with all {len(tied)} others."
    return f"No clear leader: {best} scores best, but is tied with {listed(tied)}."


def table_verdict(table: Table, metric: str) -> str:
    """Who has the best score, and whether the tests and the baselines bear that out."""
    leaders = table.leaders.get(metric)
    if not leaders:
        return "These results cannot be ranked."
    words = leader_verdict([row.name for row in leaders], table.ranked_models(metric))
    baseline = table.best_reference("baseline", metric)
    if baseline is None:
        return words
    lead = (baseline.scores[metric].value or 0) - (leaders[0].metrics[metric].value or 0)
    if table.metrics[metric].sign * lead > 0:
        return f"{words} A baseline ({baseline.words}) scores better."
    return words


@dataclass(frozen=True)
class MotionTest:
    """A model against its still control, in the headline."""

    testbed: Testbed
    table: Table
    moving: Row
    still: Row
    difference: str  # the model's score minus the control's, with its interval and p
    verdict: str


def motion_tests(testbeds: Iterable[Testbed]) -> list[MotionTest]:
    """One for each still control that shares a table with its model. The testbeds must be ranked."""
    tests = []
    for testbed in testbeds:
        for table in testbed.tables:
            tests += [_motion_test(testbed, table, row.moving, row) for row in table.rows if row.moving]
    return tests


def _motion_test(testbed: Testbed, table: Table, moving: Row, still: Row) -> MotionTest:
    differences = testbed.differences[table.headline]
    difference, p = differences.between(testbed.rows[moving], testbed.rows[still])
    lead = table.metrics[table.headline].sign * (difference.value or 0)
    verdict = motion_verdict(moving.name, lead, p)
    return MotionTest(testbed, table, moving, still, difference_text(difference, p), verdict)
