"""Single test items: examples of a task, and those on which a model does worst."""

from __future__ import annotations

import heapq
import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, cast

from readoutbench.leaderboard.rows import Row, is_number
from readoutbench.results import Result, Statistic

SHOWN = 6
EXAMPLES = 4
FACTS = 3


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


def examples(result: Result) -> list[tuple[str, Any]]:
    """The ids and labels of a few items from across the test set, whose labels take turns."""
    items = list(zip(map(str, result.items["id"]), result.items["label"], strict=True))
    sides = [[item for item in items if bool(item[1]) == side] or items for side in (True, False)]
    return list(
        dict.fromkeys(sides[n % 2][int((n + 0.5) / EXAMPLES * len(sides[n % 2]))] for n in range(EXAMPLES))
    )


def show_command(result: Result, ids: Sequence[str]) -> str:
    """The command that draws some items, or nothing where the dataset was a live object."""
    settings = result.run.settings
    data = settings.get("data", result.data)
    if data is None:
        return ""
    words = ["readoutbench", "data", "show", data, "--task", result.task]
    options = [("--size", settings["size"])] if "size" in settings else []
    options += [("--data-option", f"{key}={text}") for key, text in settings.get("data_option", {}).items()]
    options += [("--item", name) for name in ids]
    return shlex.join(map(str, [*words, *(word for option in options for word in option)]))


def mistakes(row: Row) -> list[Mistakes]:
    statistic = row.first.statistic
    items = row.first.items
    if statistic.kind == "correlation" or "decision" not in items:
        found = [_furthest(row, statistic)]
    else:
        found = [_most_wrong(row)]
        found += [_furthest(row, Statistic(kind="correlation", against="human"))] if "human" in items else []
    return [one for one in found if one.worst]


def _most_wrong(row: Row) -> Mistakes:
    """Worst are the items that most seeds get wrong, then those furthest from the threshold."""
    labels = row.first.items["label"]
    seeds = len(row.results)
    wrong = [
        sum(bool(result.items["decision"][item]) != bool(truth) for result in row.results)
        for item, truth in enumerate(labels)
    ]
    predictions = row.mean("prediction")
    cuts = list(filter(is_number, (dict(result.readout).get("threshold") for result in row.results)))
    threshold = fmean(cast(list[float], cuts) or [0.5])
    badness = {
        item: (count, ((predictions[item] or 0) - threshold) * (-1 if labels[item] else 1))
        for item, count in enumerate(wrong)
        if count
    }
    worst = []
    for item in heapq.nlargest(SHOWN, badness, key=badness.__getitem__):
        said, truth = ("no", "yes") if labels[item] else ("yes", "no")
        times = f" in {wrong[item]} of {seeds} seeds" if seeds > 1 else ""
        # Seeds have thresholds of their own, so a mean prediction could look right.
        columns = ["prediction", "human"] if seeds == 1 else ["human"]
        worst.append(_mistake(row, item, f"Said {said}{times}; the answer is {truth}.", columns))
    rule = f" The threshold for a yes is {threshold:.3g}." if cuts and seeds == 1 else ""
    return Mistakes("Most wrong", f"Wrong answers, the most confident first.{rule}", worst)


def _furthest(row: Row, statistic: Statistic) -> Mistakes:
    items = row.first.items
    target = statistic.against
    used = items[statistic.where] if statistic.where else [True] * len(items["id"])
    gaps = standard_gaps(row.mean(statistic.of), items[target], used)
    worst = heapq.nlargest(SHOWN, gaps, key=gaps.__getitem__)
    # A statistic may read standardised columns, which tell a reader less than those with units.
    people = target.startswith("human")
    columns = ["prediction", "human" if people and "human" in items else target]
    return Mistakes(
        f"Furthest from {'people' if people else 'the ' + target.replace('_', ' ')}",
        "The largest gaps between the two, each measured in its own standard deviations.",
        [_mistake(row, item, "", columns) for item in worst],
    )


def _mistake(row: Row, item: int, verdict: str, columns: list[str]) -> Mistake:
    """With the columns given, and the first few facts that the task has words for."""
    items = row.first.items
    captions = row.first.captions
    told = {
        "id",
        "group",
        "scenario",
        "label",
        "decision",
        "prediction",
        row.first.statistic.against,
        *columns,
    }
    others = [name for name in captions if name in items and name not in told]
    others = [name for name in others if not isinstance(items[name][item], list)][:FACTS]
    values = {name: row.mean(name)[item] for name in columns if name in items}
    values |= {name: items[name][item] for name in others}
    facts = {captions.get(name, name): value for name, value in values.items() if value is not None}
    return Mistake(str(items["id"][item]), verdict, facts)


def standard_gaps(x: Sequence[Any], y: Sequence[Any], used: Sequence[Any]) -> dict[int, float]:
    """By item, how far apart two columns are once each is standardised. Nothing, if one is constant."""
    rows = [item for item, use in enumerate(used) if use and is_number(x[item]) and is_number(y[item])]
    first, second = (_standardised([column[item] for item in rows]) for column in (x, y))
    return {item: abs(a - b) for item, a, b in zip(rows, first, second, strict=False)}


def _standardised(values: Sequence[float]) -> list[float]:
    if len(set(values)) < 2:
        return []
    mean = sum(values) / len(values)
    spread = math.hypot(*(value - mean for value in values)) / math.sqrt(len(values))
    return [(value - mean) / spread for value in values]
