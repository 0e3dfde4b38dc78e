"""The first page's table: models against the indices and every dataset, under one readout."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from readoutbench.analysis.naming import qualified
from readoutbench.analysis.rows import Row
from readoutbench.analysis.testbeds import Table, Testbed, model_address, readout_words
from readoutbench.analysis.verdicts import table_verdict
from readoutbench.analysis.wording import listed, natural
from readoutbench.leaderboard.standings import READOUT, Standing
from readoutbench.pages.grids import ABOUT_REFERENCES, Cell, Column, Grid, Line, Tests, kind_of, tests_of
from readoutbench.pages.learning import learnt

# By kind of reference: its line's name and note.
REFERENCES = {
    "people": ("People", ABOUT_REFERENCES["people"]),
    "ceiling": ("Noise ceiling", ABOUT_REFERENCES["ceiling"]),
    "baseline": ("Best baseline", "The best score that needs no model."),
}


@dataclass(frozen=True)
class Entry:
    """One score of one testbed, under one readout."""

    testbed: Testbed
    tables: list[Table]  # one for each kind of input, frames first
    metric: str

    @property
    def table(self) -> Table:
        return self.tables[0]

    @property
    def measures(self) -> str:
        return self.table.metrics[self.metric].measures

    @property
    def verdict(self) -> str:
        return table_verdict(self.table, self.metric)


@dataclass(frozen=True)
class _Scores:
    """A column with its cells."""

    column: Column
    of_models: dict[str, Cell]  # by name
    of_references: dict[str, Cell]  # by kind


def readouts(testbeds: Sequence[Testbed]) -> list[str]:
    """The searched readout, then the others by how many rows they have."""
    rows = Counter(row.first.readout.name for testbed in testbeds for row in testbed.rows)
    return sorted(rows, key=lambda name: (name != READOUT, -rows[name], name))


def _entries(testbed: Testbed, readout: str) -> Iterator[Entry]:
    """A readout of a second shape gets entries of its own, unless its models all have a place already."""
    by_input: dict[str, list[Table]] = defaultdict(list)
    for table in sorted(testbed.tables, key=lambda table: -sum(not row.tags for row in table.rows)):
        alike = by_input[table.first.input]
        placed = {row.model for other in alike for row in other.rows}
        if table.first.readout.name == readout and any(row.model not in placed for row in table.rows):
            alike.append(table)
    for depth in range(max(map(len, by_input.values()))):
        tables = [alike[depth] for _, alike in sorted(by_input.items()) if depth < len(alike)]
        for metric in tables[0].main_metrics.values():
            yield Entry(testbed, tables, metric)


def highlights(testbeds: Sequence[Testbed], readout: str) -> list[Entry]:
    """For a task's card: ability on its first dataset, and likeness on its largest with people."""
    entries = [entry for testbed in testbeds for entry in _entries(testbed, readout)]
    ability = [entry for entry in entries if entry.measures == "ability"]
    likeness = [entry for entry in entries if entry.measures == "alignment"]
    likeness.sort(key=lambda entry: (not entry.table.first.ranked, -len(entry.table.first.items["id"])))
    return ability[:1] + likeness[:1]


def _cell(testbed: Testbed, table: Table, row: Row, metric: str) -> Cell:
    rivals = table.ranked_models(metric) - 1
    return Cell(
        score=row.metrics.get(metric),
        link=table.address(row),
        ranks=row.ranks.get(metric) if rivals > 0 else None,
        # The few models that are given the scene are ranked apart, and shading would mix them with the rest.
        rivals=rivals if row.first.input == "frames" else 0,
        tests=tests_of(testbed, table, metric),
        place=testbed.rows[row],
    )


def _entry_scores(entry: Entry, say_shape: bool) -> _Scores:
    testbed = entry.testbed
    metric = entry.table.metrics[entry.metric]
    marks = [] if testbed.first.ranked else ["unranked"]
    if say_shape:
        marks += [f"{name} {value}" for name, value in entry.table.first.readout.shape.items()]
    column = Column(
        title=qualified(testbed.name, marks),
        kind=metric.measures,
        subtitle=metric.label,
        group=testbed.first.task,
        about=metric.sentence,
        higher_is_better=metric.higher_is_better,
    )
    of_models: dict[str, Cell] = {}
    for table in entry.tables:
        if entry.metric in table.metrics:
            of_models |= {row.name: _cell(testbed, table, row, entry.metric) for row in table.rows}
    of_references = {}
    for kind in REFERENCES:
        best = entry.table.best_reference(kind, entry.metric)
        if best:
            of_references[kind] = Cell(best.scores[entry.metric], best.words if kind == "baseline" else "")
    return _Scores(column, of_models, of_references)


def _index_scores(standing: Standing) -> _Scores:
    index = standing.index
    tests = Tests(index.name, f"{index.label} overall", index.differences)
    of_models = {}
    for place, (name, score) in enumerate(index.scores.items()):
        rivals = len(standing.contenders) - 1 if name in standing.contenders else 0
        ranks = standing.ranks.get(name) if rivals else None
        of_models[name] = Cell(score, ranks=ranks, rivals=rivals, tests=tests, place=place)
    for name, lacking in index.missing.items():
        words = f"{len(index.parts) - len(lacking)} of {len(index.parts)} parts"
        of_models[name] = Cell(text=words, about=f"It lacks {listed(list(map(str, lacking)))}.")
    column = Column(index.label, standing.measures, group="Overall", about=index.sentence)
    return _Scores(column, of_models, {"baseline": Cell(index.shortcut)})


def _lines(rows: Sequence[Row], scores: Sequence[_Scores]) -> list[Line]:
    """Best first in the first column that has them. Models that are given the scene come last."""
    by_name = defaultdict(list)
    for row in rows:
        by_name[row.name].append(row)
    lines = {}
    for name, own in by_name.items():
        lines[name] = Line(
            name=name,
            cells=[one.of_models.get(name, Cell()) for one in scores],
            kind=kind_of(own[0]),
            note=learnt(own),
            link=model_address(own[0].family),
            family=own[0].family,
            scene=own[0].first.input == "scene",
        )

    def order(line: Line) -> tuple[object, ...]:
        for number, cell in enumerate(line.cells):
            if cell.score and cell.score.value is not None:
                sign = 1 if scores[number].column.higher_is_better else -1
                return line.scene, number, -sign * cell.score.value, natural(line.name)
        return line.scene, len(scores), 0, natural(line.name)

    models = []
    for line in sorted(lines.values(), key=order):
        parents = [row.parent for row in by_name[line.name] if row.parent]
        if len(parents) == len(by_name[line.name]):
            lines[parents[0].name].variants.append(replace(line, note=""))
        else:
            models.append(line)
    return models


def overview(testbeds: Sequence[Testbed], standings: Sequence[Standing], readout: str) -> Grid:
    entries = [entry for testbed in testbeds for entry in _entries(testbed, readout)]
    shapes = Counter((entry.testbed, entry.metric) for entry in entries)
    scores = [_entry_scores(entry, say_shape=shapes[entry.testbed, entry.metric] > 1) for entry in entries]
    caption = ""
    if readout == READOUT:
        scores = [_index_scores(standing) for standing in standings if standing.index.scores] + scores
    elif standings:
        caption = f"The indices come from the {readout_words(READOUT)} alone."

    references = []
    for kind, (name, note) in REFERENCES.items():
        references.append(Line(name, [one.of_references.get(kind, Cell()) for one in scores], kind, note))
    rows = dict.fromkeys(row for entry in entries for table in entry.tables for row in table.rows)
    return Grid(
        key=readout,
        title=f"All tasks, {readout_words(readout)}",
        columns=[one.column for one in scores],
        lines=_lines(list(rows), scores),
        references=[line for line in references if line.is_scored],
        caption=caption,
        readout=readout,
    )
