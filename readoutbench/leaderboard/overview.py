"""The first screen: models against tasks, with ability and alignment side by side."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from readoutbench.analysis.rows import Row
from readoutbench.analysis.testbeds import Table, Testbed, model_address, readout_words
from readoutbench.analysis.wording import natural
from readoutbench.pages.grids import Cell, Column, Grid, Line, pair, rank_words
from readoutbench.pages.learning import learnt

Entry = tuple[Testbed, list[Table], str]  # a column: a table for each kind of input, and the metric


def readouts(testbeds: Sequence[Testbed]) -> list[str]:
    """The searched readout, then the others by how many rows they have."""
    rows = Counter(row.first.readout.name for testbed in testbeds for row in testbed.rows)
    return sorted(rows, key=lambda name: (name != "search", -rows[name], name))


def _entries(testbed: Testbed, readout: str) -> Iterator[Entry]:
    """A readout of a second shape gets columns of its own, unless its models all have a place already."""
    stacks: dict[str, list[Table]] = defaultdict(list)
    for table in sorted(testbed.tables, key=lambda table: -sum(not row.tags for row in table.rows)):
        stack = stacks[table.first.input]
        placed = {row.model for other in stack for row in other.rows}
        if table.first.readout.name == readout and any(row.model not in placed for row in table.rows):
            stack.append(table)
    for depth in range(max(map(len, stacks.values()))):
        tables = [stack[depth] for _, stack in sorted(stacks.items()) if depth < len(stack)]
        yield from ((testbed, tables, metric) for metric in tables[0].main_metrics.values())


def _cell(testbed: Testbed, table: Table, row: Row, metric: str) -> Cell:
    ranks = row.ranks.get(metric)
    count = sum(metric in r.ranks and not r.parent for r in table.rows)
    ranked = ranks is not None and count > 1
    return Cell(
        row.metrics.get(metric),
        f"rank {rank_words(row, metric)}" if ranked else "",
        link=table.address(row),
        pair=pair(testbed, row, metric),
        # The few models that are given the scene are ranked apart, and shading would mix them with the rest.
        shade=(count - sum(ranks) / 2) / (count - 1)
        if ranks and ranked and row.first.input == "frames"
        else 0,
    )


def _reference(table: Table, metric: str, kinds: set[str]) -> Cell:
    """The best of some kinds of reference."""
    found = [
        (scores[metric], name.replace("_", " "))
        for kind, name, scores in table.references
        if kind in kinds and name != "true_label" and metric in scores and scores[metric].value is not None
    ]
    if not found:
        return Cell(text="no data" if "people" in kinds else "")
    score, name = max(found, key=lambda one: one[0].value or 0)
    return Cell(score, {"People": "", "Noise ceiling": "ceiling"}.get(name, name))


def overview(testbeds: Sequence[Testbed], readout: str) -> Grid:
    """Models stand in the order of the first column that has them, and those given the scene come last."""
    entries = [entry for testbed in testbeds for entry in _entries(testbed, readout)]
    found: dict[tuple[bool, str], dict[int, tuple[Row, Cell]]] = defaultdict(dict)
    columns: list[Column] = []
    for number, (testbed, tables, name) in enumerate(entries):
        metric = tables[0].metrics[name]
        title = testbed.name + " (unranked)" * (not testbed.first.ranked)
        if sum(other is testbed and same == name for other, _, same in entries) > 1:
            title += (
                f" ({', '.join(f'{key} {value}' for key, value in tables[0].first.readout.shape.items())})"
            )
        columns.append(Column(title, metric.measures, metric.label, testbed.first.task, metric.sentence))
        for table in tables:
            for row in (row for row in table.rows if not row.parent):
                cell = _cell(testbed, table, row, name)
                found[table.first.input == "scene", row.model][number] = row, cell

    def order(key: tuple[bool, str]) -> tuple[object, ...]:
        number, (_, cell) = next(iter(found[key].items()))
        value = cell.score.value if cell.score else None
        return key[0], number, value is None, -(value or 0), natural(key[1])

    lines = []
    for scene, model in sorted(found, key=order):
        own = found[scene, model]
        rows = list(dict.fromkeys(row for row, _ in own.values()))
        cells = [own[number][1] if number in own else Cell() for number in range(len(entries))]
        tags = dict.fromkeys(tag for row in rows for tag in row.tags)
        note = " ".join(filter(None, [learnt(rows), f"Includes: {', '.join(tags)}." * bool(tags)]))
        kind = "control" if all(row.is_control for row in rows) else "model"
        lines.append(Line(model, cells, kind, note, model_address(model), scene=scene))
    references = [
        Line(name, [_reference(tables[0], metric, kinds) for _, tables, metric in entries], kind, note)
        for name, kind, kinds, note in (
            ("People", "people", {"people", "ceiling"}, "Where human data came with the stimuli."),
            ("Best baseline", "shortcut", {"baseline"}, "The best score that needs no model."),
        )
    ]
    return Grid(readout, f"All tasks, {readout_words(readout)}", columns, lines, references)


def leader(testbed: Testbed, readout: str) -> str:
    """Who has the highest headline score, and whether the tests bear that out."""
    for _, (table, *_), _ in _entries(testbed, readout):
        rows = [row for row in table.rows if not row.parent and table.headline in row.ranks]
        if len(rows) > 1:
            rivals = rows[0].ranks[table.headline][1] - 1
            tie = f", tied with {rivals} other{'s' * (rivals > 1)}" * bool(rivals)
            rule = _reference(table, table.headline, {"baseline"}).score
            beaten = bool(rule and (rule.value or 0) > (rows[0].score.value or 0))
            return f"Top on {testbed.name}: {rows[0].name}{tie}.{' A baseline scores higher.' * beaten}"
    return ""
