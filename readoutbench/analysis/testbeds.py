"""Sorting results: those with the same test items can be compared, and those read out alike are ranked."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from readoutbench.analysis.items import in_id_order, measured_on
from readoutbench.analysis.naming import qualified
from readoutbench.analysis.rows import Row, average_each, average_nested, make_rows
from readoutbench.analysis.wording import natural
from readoutbench.cache import digest
from readoutbench.comparison import Differences
from readoutbench.results import Estimate, Metric, Result


def slug(words: str, *key: object) -> str:
    """A name that is safe in a path and an address, and that no other key shares."""
    return f"{re.sub(r'[^a-z0-9]+', '-', words.lower())[:80]}-{digest(words, key)[:8]}".lstrip("-")


def model_address(model: str) -> str:
    return f"models/{slug(model)}.html"


def readout_words(name: str) -> str:
    return f"{'searched' if name == 'search' else name} readout"


@dataclass(frozen=True)
class Reference:
    """Something that models are measured against."""

    kind: Literal[
        "people", "ceiling", "reference", "baseline"
    ]  # a reference is an answer that is no shortcut
    name: str
    scores: dict[str, Estimate]  # by metric

    @property
    def words(self) -> str:
        return self.name.replace("_", " ")


@dataclass(eq=False)
class Table:
    """Rows with one readout and one kind of input, best first."""

    rows: list[Row]
    notes: list[str] = field(default_factory=list)
    separated: tuple[int, int] = (0, 0)  # how many pairs of models the tests tell apart, and of how many
    # By metric: the model with the best score, and then those that the tests cannot tell from it.
    leaders: dict[str, list[Row]] = field(default_factory=dict)

    @property
    def first(self) -> Result:
        """Any result, for what they all share."""
        return self.rows[0].first

    @property
    def headline(self) -> str:
        return self.first.headline

    @property
    def subtitle(self) -> str:
        if self.first.run.action == "score":
            return "predictions from elsewhere"
        words = readout_words(self.first.readout.name)
        return f"{words}, given the scene" if self.first.input == "scene" else words

    @property
    def title(self) -> str:
        title = f"{self.first.task} on {self.first.data}, {self.subtitle}"
        return title if self.first.ranked else f"{title} (unranked)"

    def ranked_models(self, metric: str) -> int:
        return sum(metric in row.ranks for row in self.rows if not row.parent)

    @cached_property
    def slug(self) -> str:
        return slug(self.title, repr(measured_on(self.first)), _method(self.first))

    def address(self, row: Row) -> str:
        return f"rows/{slug(f'{row.name} {self.first.task} {self.first.data}', self.slug)}.html"

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        found: dict[str, Metric] = {}
        # Results that say what their metrics mean come first.
        for row in sorted(self.rows, key=lambda row: not row.first.meanings):
            found |= {name: row.first.meaning(name) for name in row.metrics if name not in found}
        return found

    @cached_property
    def main_metrics(self) -> dict[str, str]:
        """One of ability and one of alignment: the headline, else the first with a figure for people."""
        told = {self.headline, *(name for row in self.rows for name in row.first.meanings)}
        names = sorted(self.metrics, key=lambda name: (name != self.headline, name not in self.ceilings))
        chosen: dict[str, str] = {}
        for name in names:
            if name in told:
                chosen.setdefault(self.metrics[name].measures, name)
        return dict(sorted(chosen.items()))

    @cached_property
    def scenarios(self) -> list[str]:
        found = {
            name for row in self.rows for name, scores in row.scenarios.items() if self.headline in scores
        }
        return sorted(found, key=natural) if len(found) > 1 else []

    @cached_property
    def ceilings(self) -> dict[str, Estimate]:
        return average_each(result.ceilings for row in self.rows for result in row.results)

    @cached_property
    def references(self) -> list[Reference]:
        """The ceiling of a metric of ability is people's own score."""
        of_ability = {name for name, metric in self.metrics.items() if metric.measures == "ability"}
        people = {name: score for name, score in self.ceilings.items() if name in of_ability}
        ceilings = {name: score for name, score in self.ceilings.items() if name not in of_ability}
        results = [result for row in self.rows for result in row.results]
        others = average_nested([result.references for result in results])
        baselines = average_nested([result.baselines for result in results])
        found = [Reference("people", "People", people), Reference("ceiling", "Noise ceiling", ceilings)]
        found += [Reference("reference", name, scores) for name, scores in others.items()]
        found += [Reference("baseline", name, scores) for name, scores in baselines.items()]
        return [reference for reference in found if reference.scores.keys() & self.metrics.keys()]

    def best_reference(self, kind: str, metric: str) -> Reference | None:
        """Of one kind, the one with the best score."""
        sign = self.metrics[metric].sign
        signed = []
        for reference in self.references:
            score = reference.scores.get(metric)
            if reference.kind == kind and score and score.value is not None:
                signed.append((sign * score.value, reference))
        return max(signed, key=lambda one: one[0])[1] if signed else None


@dataclass(eq=False)
class Testbed:
    """The tables of one task on one set of test items. Any two of their rows can be compared."""

    tables: list[Table]
    name: str = ""  # the dataset's, with whatever sets it apart from others of the board
    differences: dict[str, Differences] = field(default_factory=dict)  # by metric, in the order of `rows`

    @property
    def first(self) -> Result:
        return self.tables[0].first

    @cached_property
    def rows(self) -> dict[Row, int]:
        return {row: place for place, row in enumerate(row for table in self.tables for row in table.rows)}

    @cached_property
    def address(self) -> str:
        return f"tasks/{slug(f'{self.first.task} {self.first.data}', repr(measured_on(self.first)))}.html"

    @cached_property
    def key(self) -> str:
        return digest(self.address)[:6]

    @property
    def title(self) -> str:
        return f"{self.first.task} on {self.name}"

    @property
    def described(self) -> Result:
        """A result that describes the dataset, as those of earlier releases do not."""
        return next((result for result in self.results if result.data_description), self.first)

    @property
    def results(self) -> list[Result]:
        return [result for row in self.rows for result in row.results]

    @property
    def main_metrics(self) -> dict[str, Metric]:
        """By name, those of any of its tables."""
        return {name: table.metrics[name] for table in self.tables for name in table.main_metrics.values()}

    @property
    def has_people(self) -> bool:
        return any(table.ceilings or "alignment" in table.main_metrics for table in self.tables)

    @cached_property
    def conditions(self) -> list[str]:
        first = self.first
        return [
            *(_condition(name, value) for name, value in sorted(first.conditions.items())),
            f"{first.protocol} protocol",
            f"task version {first.task_version}",
            f"data version {first.data_version}",
        ]

    @property
    def facts(self) -> list[str]:
        items = self.first.items
        counts = [f"{len(items['id']):,} test items", f"{len(set(items['group'])):,} independent groups"]
        return counts + self.conditions


def _condition(name: str, value: str | bool) -> str:
    if isinstance(value, bool):
        return name if value else f"not {name}"
    return f"{name} {value}"


def _method(result: Result) -> tuple[Any, ...]:
    """How it was read out. Tables stand in this order."""
    readout = result.readout
    return readout.name != "search", readout.name, result.input, repr(sorted(readout.shape.items()))


def make_testbeds(results: Iterable[Result]) -> list[Testbed]:
    """Testbeds whose tables are not yet ranked. Within a task, those with people's data come last."""
    alike: dict[Any, dict[Any, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for result in map(in_id_order, results):
        alike[measured_on(result)][_method(result)].append(result)
    testbeds = []
    for methods in alike.values():
        tables = [Table(sorted(make_rows(methods[key]), key=_best_first)) for key in sorted(methods)]
        testbeds.append(Testbed(tables))
    testbeds.sort(key=lambda one: (one.first.data, -len(one.rows), one.address))
    testbeds.sort(key=lambda one: (one.first.task, not one.first.ranked, one.has_people))
    namesakes = defaultdict(list)
    for testbed in testbeds:
        namesakes[testbed.first.task, testbed.first.data].append(testbed)
    for group in namesakes.values():
        _name(group)
    return testbeds


def _name(testbeds: list[Testbed]) -> None:
    """Name the testbeds of one task and dataset by what sets each apart."""
    for number, testbed in enumerate(testbeds, 1):
        others = [other.conditions for other in testbeds if other is not testbed]
        own = [words for words in testbed.conditions if any(words not in other for other in others)]
        if testbed.conditions in others:
            own.append(f"test set {number}")
        testbed.name = qualified(testbed.first.data, own)


def _best_first(row: Row) -> tuple[bool, float, list[Any]]:
    sign = row.first.meaning(row.first.headline).sign
    return row.score.value is None, -sign * (row.score.value or 0), natural(row.name)
