"""A row of a table: one model, with the results of all its seeds."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

from readoutbench.analysis import naming
from readoutbench.analysis.wording import is_number, natural
from readoutbench.cache import digest
from readoutbench.results import Estimate, Result

Ranks = tuple[int, int]  # the best place that the tests leave open, and the worst


def average(estimates: Sequence[Estimate]) -> Estimate:
    """The mean of the values, and of each limit. What one of them leaves undefined stays undefined."""
    if len(estimates) == 1:
        return estimates[0]

    def mean(values: list[Any]) -> float | None:
        return None if None in values else fmean(values)

    return Estimate(
        value=mean([estimate.value for estimate in estimates]),
        low=mean([estimate.low for estimate in estimates]),
        high=mean([estimate.high for estimate in estimates]),
        note=next((estimate.note for estimate in estimates if estimate.note), None),
    )


def average_each(records: Iterable[Mapping[str, Estimate]]) -> dict[str, Estimate]:
    found = defaultdict(list)
    for record in records:
        for name, estimate in record.items():
            found[name].append(estimate)
    return {name: average(estimates) for name, estimates in found.items()}


def average_nested(records: Sequence[Mapping[str, Mapping[str, Estimate]]]) -> dict[str, dict[str, Estimate]]:
    names = dict.fromkeys(name for record in records for name in record)
    averages = {}
    for name in names:
        averages[name] = average_each(record[name] for record in records if name in record)
    return averages


@dataclass(eq=False)
class Row:
    results: list[Result]  # one for each seed, with their items in one order
    marks: tuple[str, ...]  # what sets its model apart from others of that name
    tags: tuple[str, ...]  # how it departs from the usual way to read that model
    parent: Row | None = None  # the row under which a variant folds
    moving: Row | None = None  # of a still control: the same model, read alike, on the real frames
    ranks: dict[str, Ranks] = field(default_factory=dict)  # by metric

    @classmethod
    def of(cls, results: list[Result]) -> Row:
        return cls(results, naming.marks(results[0]), naming.tags(results[0]))

    @property
    def first(self) -> Result:
        return self.results[0]

    @property
    def model(self) -> str:
        return naming.qualified(self.first.rep, self.marks)

    @property
    def family(self) -> str:
        """The model's name, which its still control shares."""
        control = naming.control(self.first)
        return naming.qualified(self.first.rep, [mark for mark in self.marks if mark != control])

    @property
    def is_still(self) -> bool:
        return naming.control(self.first) == "still"

    @property
    def name(self) -> str:
        return naming.qualified(self.first.rep, [*self.marks, *self.tags])

    @property
    def is_control(self) -> bool:
        return naming.is_control(self.first)

    @cached_property
    def weights(self) -> str:
        """Where the weights came from."""
        words = naming.weights_words(self.first)
        _, *other_seeds = dict.fromkeys(map(naming.weights_seed, self.results))
        if not other_seeds:
            return words
        return f"{words}; likewise with seed {', '.join(map(str, other_seeds))}"

    @property
    def seen(self) -> str:
        """What the model was given of each item, if the result says."""
        return self.first.seen.phrase() if self.first.seen else ""

    @property
    def layer(self) -> str:
        return ", ".join(dict.fromkeys(result.layer for result in self.results if result.layer))

    @property
    def parameters(self) -> int | None:
        """None for predictions from elsewhere."""
        counts = [result.readout.parameters for result in self.results if result.run.action == "run"]
        return max((count for count in counts if count is not None), default=None)

    @cached_property
    def metrics(self) -> dict[str, Estimate]:
        return average_each(result.metrics for result in self.results)

    @property
    def score(self) -> Estimate:
        return self.metrics[self.first.headline]

    @cached_property
    def scenarios(self) -> dict[str, dict[str, Estimate]]:
        return average_nested([result.by_scenario for result in self.results])

    @cached_property
    def layers(self) -> dict[str, dict[str, Estimate]]:
        return average_nested([result.layers for result in self.results])

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for result in self.results for note in result.notes))

    def mean(self, column: str) -> list[Any]:
        """Each item's mean over seeds; None where a seed has no number."""
        if len(self.results) == 1:
            return self.first.items[column]
        columns = [result.items[column] for result in self.results if column in result.items]
        by_item = zip(*columns, strict=True)
        return [sum(values) / len(values) if all(map(is_number, values)) else None for values in by_item]

    @cached_property
    def curve(self) -> list[tuple[int, float]]:
        """Parameters and validation score: each shape's mean over seeds, and the best of each size."""
        shapes = defaultdict(list)
        for result in self.results:
            for rung in result.curve.rungs if result.curve else []:
                shapes[rung.parameters, tuple(rung.shape.items())].append(rung.score)
        best: dict[int, float] = {}
        for (size, _), scores in shapes.items():
            best[size] = max(fmean(scores), best.get(size, -math.inf))
        return sorted(best.items())

    @property
    def criterion(self) -> float | None:
        curves = [result.curve for result in self.results if result.curve]
        criteria = [curve.criterion for curve in curves if curve.criterion is not None]
        return fmean(criteria) if criteria else None

    @property
    def smallest(self) -> int | None:
        """The parameters of the smallest readout on the curve that reaches the criterion."""
        goal = math.inf if self.criterion is None else self.criterion - 1e-9
        return next((size for size, score in self.curve if score >= goal), None)


def make_rows(results: Iterable[Result]) -> list[Row]:
    """Merge the seeds of each model. The results must have taken one test, with one readout."""
    by_identity = defaultdict(list)
    for result in results:
        by_identity[naming.identity(result)].append(result)
    by_model = defaultdict(list)
    for identity in sorted(by_identity):
        for row in _merge_seeds(by_identity[identity]):
            by_model[row.model].append(row)
    by_family: dict[str, list[Row]] = defaultdict(list)
    for rows in by_model.values():
        family = rows[0].family
        _tell_apart(rows)
        by_family[family] += rows
    for rows in by_family.values():
        _fold(rows)
    return [row for rows in by_family.values() for row in rows]


def _merge_seeds(results: list[Result]) -> list[Row]:
    """One row, or more where two runs of one seed disagree."""

    def fullest_first(result: Result) -> tuple[bool, int, str]:
        return result.curve is None, -len(result.metrics), result.command

    by_seed: dict[tuple[int, str], list[Result]] = defaultdict(list)
    for result in sorted(results, key=fullest_first):
        runs = by_seed[result.seed, str(naming.weights_seed(result))]
        # Of results with the same predictions, the one that knows most is kept.
        if all(run.items["prediction"] != result.items["prediction"] for run in runs):
            runs.append(result)

    seeds = [by_seed[seed] for seed in sorted(by_seed)]
    for runs in seeds:
        if len(runs) > 1:
            runs.sort(key=lambda run: digest(run.items["prediction"]))
    most_runs = max(map(len, seeds))
    return [Row.of([runs[number] for runs in seeds if number < len(runs)]) for number in range(most_runs)]


def _namesakes(rows: list[Row]) -> list[list[Row]]:
    by_tags = defaultdict(list)
    for row in rows:
        by_tags[row.tags].append(row)
    return [group for group in by_tags.values() if len(group) > 1]


def _tell_apart(rows: list[Row]) -> None:
    """Give the rows of one model different names: by how each was read or, failing that, by number."""
    for part in naming.SETTLED_BY_A_RUN:
        for group in _namesakes(rows):
            words = {row: naming.reading(row.first)[part] for row in group}
            if len(set(words.values())) == 1:
                continue
            for row in group:
                if words[row]:
                    row.tags += (words[row],)
    for group in _namesakes(rows):
        for number, row in enumerate(group, 1):
            row.marks += (f"run {number}",)


def _fold(rows: list[Row]) -> None:
    """Make the rows of one family variants of the one nearest to the defaults."""
    main = min(rows, key=lambda row: (row.is_still, len(row.tags), -len(row.layers), natural(row.name)))
    moving = {row.tags: row for row in rows if not row.is_still}
    for row in rows:
        is_variant = row.tags != main.tags or row.is_still != main.is_still
        row.parent = main if is_variant else None
        row.moving = moving.get(row.tags) if row.is_still else None
