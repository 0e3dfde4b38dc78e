"""Sorting results: those with the same test items can be compared, and those read out alike are ranked."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from readoutbench.analysis.items import in_id_order, measured_on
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


@dataclass(eq=False)
class Table:
    """Rows with one readout and one kind of input, best first."""

    rows: list[Row]
    notes: list[str] = field(default_factory=list)
    separated: tuple[int, int] = (0, 0)  # how many pairs of models the tests tell apart, and of how many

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
        return readout_words(self.first.readout.name) + (", given the scene" * (self.first.input == "scene"))

    @property
    def title(self) -> str:
        first = self.first
        return f"{first.task} on {first.data}, {self.subtitle}{'' if first.ranked else ' (unranked)'}"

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
        return dict(
            sorted({self.metrics[name].measures: name for name in names[::-1] if name in told}.items())
        )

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
    def references(self) -> list[tuple[str, str, dict[str, Estimate]]]:
        """The kind, name and metrics of everything that models are measured against."""
        able = {"accuracy", *(name for name, m in self.first.meanings.items() if m.measures == "ability")}
        people = {name: score for name, score in self.ceilings.items() if name in able}
        ceilings = {name: score for name, score in self.ceilings.items() if name not in able}
        baselines = average_nested([result.baselines for row in self.rows for result in row.results])
        found = [("people", "People", people), ("ceiling", "Noise ceiling", ceilings)]
        found += [("baseline", name, scores) for name, scores in baselines.items()]
        return [(kind, name, scores) for kind, name, scores in found if scores.keys() & self.metrics.keys()]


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
    def facts(self) -> list[str]:
        first = self.first
        conditions = [
            {True: name, False: f"not {name}"}[value] if isinstance(value, bool) else f"{name} {value}"
            for name, value in sorted(first.conditions.items())
        ]
        return [
            f"{len(first.items['id']):,} test items",
            f"{len(set(first.items['group'])):,} independent groups",
            *conditions,
            f"{first.protocol} protocol",
            f"task version {first.task_version}",
            f"data version {first.data_version}",
        ]


def _method(result: Result) -> tuple[Any, ...]:
    """How it was read out. Tables stand in this order."""
    readout = result.readout
    return readout.name != "search", readout.name, result.input, repr(sorted(readout.shape.items()))


def make_testbeds(results: Iterable[Result]) -> list[Testbed]:
    """Testbeds whose tables are not yet ranked. Within a task, those with people's data come last."""
    alike: dict[Any, dict[Any, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for result in map(in_id_order, results):
        alike[measured_on(result)][_method(result)].append(result)
    testbeds = [
        Testbed([Table(sorted(make_rows(methods[key]), key=_best_first)) for key in sorted(methods)])
        for methods in alike.values()
    ]
    testbeds.sort(key=lambda one: (one.first.data, -len(one.rows), one.address))
    testbeds.sort(key=lambda one: (one.first.task, not one.first.ranked, one.has_people))
    twins = defaultdict(list)
    for testbed in testbeds:
        twins[testbed.first.task, testbed.first.data].append(testbed)
    for (_, data), group in twins.items():
        for number, testbed in enumerate(group, 1):
            own = [fact for fact in testbed.facts[2:] if any(fact not in other.facts for other in group)]
            same = sum(other.facts[2:] == testbed.facts[2:] for other in group) > 1
            own += [f"test set {number}"] if same else []
            testbed.name = f"{data} ({', '.join(own)})" if own else data
    return testbeds


def _best_first(row: Row) -> tuple[bool, float, list[Any]]:
    sign = row.first.meaning(row.first.headline).sign
    return row.score.value is None, -sign * (row.score.value or 0), natural(row.name)
