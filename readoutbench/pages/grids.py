"""Tables as a reader sees them: lines of cells, which pages and exports only have to write out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from readoutbench.analysis.rows import Row
from readoutbench.analysis.testbeds import Table, Testbed
from readoutbench.pages.learning import learnt
from readoutbench.results import Estimate

NO_PEOPLE = "No human data came with these stimuli."
NOT_SHORTCUTS = ("chance", "true_label")
REFERENCES = {
    "people": "People's own score on the same items.",
    "ceiling": "How well people agree with each other.",
}


@dataclass(frozen=True)
class Column:
    title: str
    kind: str  # ability, alignment, scenario or fact
    subtitle: str = ""
    group: str = ""  # a heading that neighbouring columns share
    about: str = ""

    @property
    def name(self) -> str:
        return ", ".join(filter(None, [self.group, self.title, self.subtitle]))


@dataclass(frozen=True)
class Cell:
    score: Estimate | None = None
    text: str = ""  # in place of a score, or under it
    number: float | None = None  # what a cell without a score sorts by
    link: str = ""
    pair: str = ""  # "METRIC'S KEY/ROW", by which a page finds its differences from other cells
    shade: float = 0  # from 0 for surely last to 1 for surely first


@dataclass
class Line:
    name: str
    cells: list[Cell]
    kind: str = "model"  # or control, people, ceiling, shortcut, or baseline
    note: str = ""
    link: str = ""
    rank: str = ""
    scene: bool = False
    variants: list[Line] = field(default_factory=list)


@dataclass
class Grid:
    key: str
    title: str
    columns: list[Column]
    lines: list[Line]
    references: list[Line] = field(default_factory=list)
    caption: str = ""
    heading: str = "Model"

    @property
    def unfolded(self) -> list[Line]:
        return [one for line in self.lines for one in (line, *line.variants)]


def rank_words(row: Row, metric: str) -> str:
    return "\N{EN DASH}".join(map(str, dict.fromkeys(row.ranks.get(metric, ()))))


def pair_key(testbed: Testbed, metric: str) -> str:
    return f"{testbed.address[-13:-5]} {metric}"


def pair(testbed: Testbed, row: Row, metric: str) -> str:
    return f"{pair_key(testbed, metric)}/{testbed.rows[row]}" if metric in testbed.differences else ""


def _count(number: int | None) -> Cell:
    return Cell() if number is None else Cell(text=f"{number:,}", number=number)


def smallest(row: Row) -> Cell:
    return (
        Cell(text="not reached")
        if row.criterion is not None and row.smallest is None
        else _count(row.smallest)
    )


def _metric_columns(table: Table) -> list[Column]:
    return [Column(m.label, m.measures, about=m.sentence) for m in table.metrics.values()]


def _cells(table: Table, scores: Mapping[str, Estimate], blanks: int = 0) -> list[Cell]:
    return [Cell(scores.get(metric)) for metric in table.metrics] + [Cell()] * blanks


def _references(table: Table, blanks: int = 0) -> list[Line]:
    """People have a line even where they have no score, which says why."""
    lines = []
    for kind, name, scores in table.references:
        note = REFERENCES.get(kind) or table.first.captions.get(name, "")
        shown = kind if kind != "baseline" else "baseline" if name in NOT_SHORTCUTS else "shortcut"
        lines.append(Line(name.replace("_", " "), _cells(table, scores, blanks), shown, note))
    if table.ceilings or "alignment" in table.main_metrics:
        return lines
    return [Line("People", _cells(table, {}, blanks), "people", NO_PEOPLE), *lines]


def table_grid(testbed: Testbed, table: Table) -> Grid:
    """A table's models, each with its variants."""
    rows = table.rows
    headline = table.headline
    facts = {
        "Readout parameters": [_count(row.parameters) for row in rows],
        "Smallest readout at criterion": [smallest(row) for row in rows],
        "Seeds": [_count(len(row.results)) for row in rows],
    }
    same = {name: cells[0].text for name, cells in facts.items() if len(set(cells)) == 1 and cells[0].text}
    facts = {name: cells for name, cells in facts.items() if len(set(cells)) > 1}
    lines = {}
    for number, row in enumerate(rows):
        cells = [Cell(row.metrics.get(name), pair=pair(testbed, row, name)) for name in table.metrics]
        cells += [Cell(row.scenarios.get(name, {}).get(headline)) for name in table.scenarios]
        cells += [column[number] for column in facts.values()]
        kind = "control" if row.is_control else "model"
        note = "" if row.parent else learnt([row])
        lines[row] = Line(row.name, cells, kind, note, table.address(row), rank_words(row, headline))
    for row in rows:
        if row.parent:
            lines[row.parent].variants.append(lines[row])
    columns = _metric_columns(table) + [Column(name, "scenario") for name in table.scenarios]
    shape = ", ".join(f"{name} {value}" for name, value in table.first.readout.shape.items())
    caption = [f"{name}: {text}." for name, text in ({"Readout": shape} | same).items() if text]
    caption += ["The tests separate {} of {} pairs of models.".format(*table.separated)] * (
        table.separated[1] > 0
    )
    return Grid(
        table.slug,
        table.title.replace(f" on {table.first.data},", f" on {testbed.name},", 1),
        columns + [Column(name, "fact") for name in facts],
        [line for row, line in lines.items() if not row.parent],
        _references(table, len(table.scenarios) + len(facts)),
        " ".join(caption),
    )


def row_grids(table: Table, row: Row) -> list[Grid]:
    """One row's scores beside the references, then by scenario and by layer."""
    lines = [Line(row.name, _cells(table, row.metrics), "control" if row.is_control else "model")]
    if len(row.results) > 1:
        lines += [Line(f"Seed {result.seed}", _cells(table, result.metrics)) for result in row.results]
    references = _references(table)
    if table.ceilings:
        ratios = [_ratio(row.metrics.get(name), table.ceilings.get(name)) for name in table.metrics]
        references.append(Line("This model over people or the ceiling", ratios, "ratio"))
    grids = [Grid("scores", "Scores", _metric_columns(table), lines, references, heading="")]
    chosen = {result.layer for result in row.results}
    for heading, parts in (("Scenario", row.scenarios), ("Layer", row.layers)):
        metrics = dict.fromkeys(name for scores in parts.values() for name in scores)
        metrics = dict.fromkeys(sorted(metrics, key=lambda name: name != table.headline))
        if len(parts) > 1 and metrics:
            columns = [Column((m := row.first.meaning(name)).label, m.measures) for name in metrics]
            lines = [
                Line(part, [Cell(scores.get(name)) for name in metrics], note="chosen" * (part in chosen))
                for part, scores in parts.items()
            ]
            grids.append(Grid(heading.lower(), f"By {heading.lower()}", columns, lines, heading=heading))
    return grids


def _ratio(score: Estimate | None, ceiling: Estimate | None) -> Cell:
    """Only over a ceiling that is surely above zero."""
    if (
        score is None
        or score.value is None
        or ceiling is None
        or not ceiling.value
        or (ceiling.low or 0) <= 0
    ):
        return Cell()
    return Cell(text=f"{score.value / ceiling.value:z.2f}")
