"""Tables as a reader sees them: lines of cells, which pages and exports only have to write out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from readoutbench.analysis.rows import Ranks, Row
from readoutbench.analysis.testbeds import Table, Testbed
from readoutbench.comparison import Differences
from readoutbench.pages.learning import learnt
from readoutbench.results import Estimate, Metric

NOT_SHORTCUTS = ("chance", "true_label")
ABOUT_REFERENCES = {
    "people": "People's own score on the same items.",
    "ceiling": "About the most that a model can reach, as people differ.",
}


@dataclass(frozen=True)
class Column:
    title: str
    kind: str  # ability, alignment, scenario or fact
    subtitle: str = ""
    group: str = ""  # a heading that neighbouring columns share
    about: str = ""
    higher_is_better: bool = True

    @property
    def name(self) -> str:
        return ", ".join(filter(None, [self.group, self.title, self.subtitle]))


@dataclass(frozen=True)
class Tests:
    """The paired tests of one score. Two cells can be compared if they have the same."""

    key: str  # short, and unlike any other's
    name: str
    differences: Differences
    sign: int = 1  # -1 where lower is better


@dataclass(frozen=True)
class Cell:
    score: Estimate | None = None
    text: str = ""  # in place of a score, or under it
    about: str = ""  # more than fits in the cell
    number: float | None = None  # what a cell without a score sorts by
    link: str = ""
    ranks: Ranks | None = None
    rivals: int = 0  # how many other models are ranked with it, if the cell is to be shaded by its ranks
    tests: Tests | None = None
    place: int = 0  # in the tests' differences

    @property
    def shade(self) -> float:
        """From 0 for surely last to 1 for surely first."""
        if not (self.ranks and self.rivals):
            return 0
        return 1 - (sum(self.ranks) / 2 - 1) / self.rivals


@dataclass
class Line:
    name: str
    cells: list[Cell]
    kind: str = "model"  # or control, people, ceiling, shortcut, baseline, reference or ratio
    note: str = ""
    link: str = ""
    ranks: Ranks | None = None
    family: str = ""  # the model whose colour it has
    scene: bool = False
    variants: list[Line] = field(default_factory=list)

    @property
    def is_scored(self) -> bool:
        return any(cell.score for cell in self.cells)


@dataclass
class Grid:
    key: str
    title: str
    columns: list[Column]
    lines: list[Line]
    references: list[Line] = field(default_factory=list)
    caption: str = ""
    heading: str = "Model"
    readout: str = ""

    @property
    def unfolded(self) -> list[Line]:
        return [one for line in self.lines for one in (line, *line.variants)]

    @property
    def is_ranked(self) -> bool:
        return any(line.ranks for line in self.unfolded)


def tests_of(testbed: Testbed, table: Table, metric: str) -> Tests | None:
    if metric not in testbed.differences:
        return None
    meaning = table.metrics[metric]
    key = f"{testbed.key} {metric}"
    return Tests(key, f"{testbed.title}: {meaning.label}", testbed.differences[metric], meaning.sign)


def kind_of(row: Row) -> str:
    return "control" if row.is_control else "model"


def _count(number: int | None) -> Cell:
    return Cell() if number is None else Cell(text=f"{number:,}", number=number)


def smallest(row: Row) -> Cell:
    if row.criterion is not None and row.smallest is None:
        return Cell(text="not reached")
    return _count(row.smallest)


def _column(metric: Metric) -> Column:
    return Column(
        metric.label, metric.measures, about=metric.sentence, higher_is_better=metric.higher_is_better
    )


def _cells(table: Table, scores: Mapping[str, Estimate]) -> list[Cell]:
    return [Cell(scores.get(metric)) for metric in table.metrics]


def _references(table: Table, blanks: int = 0) -> list[Line]:
    lines = []
    for reference in table.references:
        is_shortcut = reference.kind == "baseline" and reference.name not in NOT_SHORTCUTS
        line = Line(
            name=reference.words,
            cells=_cells(table, reference.scores) + [Cell()] * blanks,
            kind="shortcut" if is_shortcut else reference.kind,
            note=ABOUT_REFERENCES.get(reference.kind) or table.first.captions.get(reference.name, ""),
        )
        lines.append(line)
    return lines


def _facts(row: Row) -> dict[str, Cell]:
    return {
        "Readout parameters": _count(row.parameters),
        "Smallest readout at criterion": smallest(row),
        "Seeds": _count(len(row.results)),
    }


def _line(testbed: Testbed, table: Table, row: Row, facts: list[str]) -> Line:
    cells = []
    for name in table.metrics:
        cells.append(
            Cell(row.metrics.get(name), tests=tests_of(testbed, table, name), place=testbed.rows[row])
        )
    cells += [Cell(row.scenarios.get(name, {}).get(table.headline)) for name in table.scenarios]
    cells += [_facts(row)[name] for name in facts]
    notes = [f"Saw {row.seen}." if row.seen else "", "" if row.parent else learnt([row])]
    return Line(
        name=row.name,
        cells=cells,
        kind=kind_of(row),
        note=" ".join(filter(None, notes)),
        link=table.address(row),
        ranks=row.ranks.get(table.headline),
        family=row.family,
    )


def _caption(table: Table, shared_facts: Mapping[str, str]) -> str:
    shape = ", ".join(f"{name} {value}" for name, value in table.first.readout.shape.items())
    sentences = [f"{name}: {text}." for name, text in {"Readout": shape, **shared_facts}.items() if text]
    separated, pairs = table.separated
    if pairs:
        sentences.append(f"The tests separate {separated} of {pairs} pairs of models.")
    return " ".join(sentences)


def table_grid(testbed: Testbed, table: Table) -> Grid:
    """A table's models, each with its variants. A fact has a column only if rows differ in it."""
    facts = [_facts(row) for row in table.rows]
    varying = [name for name in facts[0] if any(own[name] != facts[0][name] for own in facts)]
    shared = {name: cell.text for name, cell in facts[0].items() if name not in varying}

    lines = {row: _line(testbed, table, row, varying) for row in table.rows}
    for row in table.rows:
        if row.parent:
            lines[row.parent].variants.append(lines[row])
    columns = [_column(metric) for metric in table.metrics.values()]
    headline = table.metrics[table.headline]
    columns += [
        Column(name, "scenario", higher_is_better=headline.higher_is_better) for name in table.scenarios
    ]
    columns += [Column(name, "fact", higher_is_better=False) for name in varying]
    title = f"{testbed.title}, {table.subtitle}"
    return Grid(
        key=table.slug,
        title=title if table.first.ranked else f"{title} (unranked)",
        columns=columns,
        lines=[line for row, line in lines.items() if not row.parent],
        references=_references(table, blanks=len(table.scenarios) + len(varying)),
        caption=_caption(table, shared),
        readout=table.first.readout.name,
    )


def scores_grid(table: Table, row: Row) -> Grid:
    """One row's scores, and each seed's, beside the references."""
    lines = [Line(row.name, _cells(table, row.metrics), kind_of(row), family=row.family)]
    if len(row.results) > 1:
        lines += [Line(f"Seed {result.seed}", _cells(table, result.metrics)) for result in row.results]
    references = _references(table)
    if table.ceilings:
        ratios = [_ratio(row.metrics.get(name), table.ceilings.get(name)) for name in table.metrics]
        references.append(Line("This model over people or the ceiling", ratios, "ratio"))
    columns = [_column(metric) for metric in table.metrics.values()]
    return Grid("scores", "Scores", columns, lines, references, heading="")


def part_grids(row: Row) -> list[Grid]:
    """One row's scores by scenario and by layer, where it has several."""
    chosen_layers = {result.layer for result in row.results}
    grids = [_parts(row, "Scenario", row.scenarios, set()), _parts(row, "Layer", row.layers, chosen_layers)]
    return [grid for grid in grids if len(grid.lines) > 1 and grid.columns]


def _parts(
    row: Row, heading: str, parts: Mapping[str, Mapping[str, Estimate]], chosen: set[str | None]
) -> Grid:
    named = dict.fromkeys(name for scores in parts.values() for name in scores)
    metrics = sorted(named, key=lambda name: name != row.first.headline)
    lines = []
    for part, scores in parts.items():
        cells = [Cell(scores.get(name)) for name in metrics]
        lines.append(Line(part, cells, note="chosen" if part in chosen else ""))
    columns = [_column(row.first.meaning(name)) for name in metrics]
    return Grid(heading.lower(), f"By {heading.lower()}", columns, lines, heading=heading)


def _ratio(score: Estimate | None, ceiling: Estimate | None) -> Cell:
    """Only over a ceiling that is surely above zero."""
    if score is None or score.value is None:
        return Cell()
    if ceiling is None or ceiling.value is None or (ceiling.low or 0) <= 0:
        return Cell()
    return Cell(text=f"{score.value / ceiling.value:z.2f}")
