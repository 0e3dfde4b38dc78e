"""The test items on which a model does worst."""

from __future__ import annotations

import heapq
from collections import Counter
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from readoutbench.analysis.items import standard_gaps
from readoutbench.analysis.rows import Row
from readoutbench.analysis.wording import is_number, plain
from readoutbench.results import Statistic

SHOWN = 6
FACTS = 3
PLAIN_COLUMNS = ("id", "group", "scenario", "label", "decision", "prediction")


@dataclass(frozen=True)
class Mistake:
    id: str
    verdict: str
    facts: dict[str, Any]  # by the words for their columns


@dataclass(frozen=True)
class Mistakes:
    title: str
    caption: str
    worst: list[Mistake]
    against_people: bool = False


def mistakes(row: Row) -> list[Mistakes]:
    """The worst items against the truth and, where people answered, against people."""
    statistic = row.first.statistic
    items = row.first.items
    if _asks_an_amount(row):
        found = [_largest_errors(row)]
    elif statistic.kind == "correlation" or "decision" not in items:
        found = [_furthest(row, statistic, row.first.meaning(row.first.headline).measures == "alignment")]
    else:
        found = [_most_wrong(row)]
    if "human" in items and not found[0].against_people:
        found.append(_furthest(row, Statistic(kind="correlation", against="human"), people=True))
    return [one for one in found if one.worst]


def _asks_an_amount(row: Row) -> bool:
    return row.first.details.get("target") == "amount"


def _most_wrong(row: Row) -> Mistakes:
    """Worst are the items that most seeds get wrong, then those answered with most confidence."""
    labels = row.first.items["label"]
    seeds = len(row.results)
    predictions = row.mean("prediction")
    stated_threshold = _threshold(row)
    threshold = 0.5 if stated_threshold is None else stated_threshold

    wrong_answers = {}
    for item, label in enumerate(labels):
        answers = [result.items["decision"][item] for result in row.results]
        wrong_answers[item] = [answer for answer in answers if answer != label]

    def badness(item: int) -> tuple[int, float]:
        # A prediction speaks for a yes or, in a choice, for the true option.
        lean = (predictions[item] or 0) - threshold
        speaks_for_the_truth = isinstance(labels[item], str) or labels[item]
        return len(wrong_answers[item]), -lean if speaks_for_the_truth else lean

    # Seeds have thresholds of their own, so a mean prediction could look right.
    columns = ["prediction", "human"] if seeds == 1 else ["human"]
    worst = []
    for item in heapq.nlargest(SHOWN, filter(wrong_answers.get, wrong_answers), key=badness):
        [(said, count)] = Counter(wrong_answers[item]).most_common(1)
        times = f" in {count} of {seeds} seeds" if seeds > 1 else ""
        verdict = f"Said {_answer(said)}{times}; the answer is {_answer(labels[item])}."
        worst.append(_mistake(row, item, verdict, columns))
    caption = "Wrong answers, the most confident first."
    if stated_threshold is not None and seeds == 1 and not isinstance(labels[0], str):
        caption += f" The threshold for a yes is {threshold:.3g}."
    return Mistakes("Most wrong", caption, worst)


def _largest_errors(row: Row) -> Mistakes:
    labels = row.first.items["label"]
    answers = row.mean("decision")
    errors = {item: abs(said - labels[item]) for item, said in enumerate(answers) if is_number(said)}
    worst = []
    for item in heapq.nlargest(SHOWN, filter(errors.get, errors), key=errors.__getitem__):
        verdict = f"Said {plain(answers[item])}; the answer is {plain(labels[item])}."
        worst.append(_mistake(row, item, verdict, ["human"]))
    return Mistakes("Most wrong", "The answers that are furthest from the true amount.", worst)


def _answer(value: Any) -> str:
    if value is None:
        return "nothing"
    return value if isinstance(value, str) else plain(bool(value))


def _threshold(row: Row) -> float | None:
    stated = [dict(result.readout).get("threshold") for result in row.results]
    numbers = [value for value in stated if isinstance(value, int | float)]
    return fmean(numbers) if numbers else None


def _furthest(row: Row, statistic: Statistic, people: bool) -> Mistakes:
    items = row.first.items
    target = statistic.against
    used = items[statistic.where] if statistic.where else [True] * len(items["id"])
    gaps = standard_gaps(row.mean(statistic.of), items[target], used)
    worst = heapq.nlargest(SHOWN, gaps, key=gaps.__getitem__)
    # A statistic may read standardised columns, which tell a reader less than those with units.
    own = "decision" if _asks_an_amount(row) else "prediction"
    columns = [own, "human" if people and "human" in items else target]
    return Mistakes(
        "Furthest from people" if people else f"Furthest from the {target.replace('_', ' ')}",
        "The largest gaps between the two, each measured in its own standard deviations.",
        [_mistake(row, item, "", columns) for item in worst],
        against_people=people,
    )


def _mistake(row: Row, item: int, verdict: str, columns: list[str]) -> Mistake:
    """With the columns given, and the first few facts that the task has words for."""
    items = row.first.items
    captions = row.first.captions
    told = {*PLAIN_COLUMNS, row.first.statistic.against, *columns}
    others = [name for name in captions if name in items and name not in told]
    others = [name for name in others if not isinstance(items[name][item], list)]
    values = {name: row.mean(name)[item] for name in columns if name in items}
    values |= {name: items[name][item] for name in others[:FACTS]}
    facts = {captions.get(name, name): value for name, value in values.items() if value is not None}
    return Mistake(str(items["id"][item]), verdict, facts)
