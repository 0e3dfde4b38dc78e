"""The pages of a leaderboard."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from readoutbench.analysis import testbeds as tables
from readoutbench.analysis.testbeds import Testbed
from readoutbench.analysis.wording import is_number
from readoutbench.leaderboard import exports, overview
from readoutbench.pages import grids
from readoutbench.pages.grids import Grid
from readoutbench.pages.pictures import Pictures
from readoutbench.pages.rendering import templates


def _downloads(grid: Grid) -> dict[str, Any]:
    """By format: the table without its scenarios' columns and, if it has any, with them."""
    choices = [False, True] if any(column.kind == "scenario" for column in grid.columns) else [False]
    return {
        suffix: [[vars(part) for part in exports.parts(grid, suffix, scenarios)] for scenarios in choices]
        for suffix in exports.WRITERS
    }


def _differences(testbeds: Sequence[Testbed], shown: Sequence[Grid]) -> dict[str, Any]:
    """By a metric's key, then by row: the difference from each earlier row, its limits and p."""
    used = defaultdict(set)
    for cell in (cell for grid in shown for line in grid.unfolded for cell in line.cells if cell.pair):
        key, _, place = cell.pair.rpartition("/")
        used[key].add(int(place))
    found = {}
    for testbed in testbeds:
        for metric, differences in testbed.differences.items():
            places = used[key := grids.pair_key(testbed, metric)]
            parts = [part.round(5).tolist() for part in vars(differences).values()]
            pairs = {
                a: {b: [p[a][b] if is_number(p[a][b]) else None for p in parts] for b in places if b < a}
                for a in places
            }
            label = next(t.metrics[metric].label for t in testbed.tables if metric in t.metrics)
            found[key] = {"name": f"{testbed.first.task} on {testbed.name}: {label}", "pairs": pairs}
    return found


def _render(template: str, **given: Any) -> str:
    environment = templates("readoutbench.leaderboard")
    environment.globals.update(downloads=_downloads, leader=overview.leader)
    return environment.get_template(template).render(**given)


def site_pages(testbeds: Sequence[Testbed], pictures: Pictures) -> Iterator[tuple[str, str]]:
    """The address and text of each page: the overview, and one for each testbed, row and model."""
    readouts = overview.readouts(testbeds)
    shown = [overview.overview(testbeds, readout) for readout in readouts]
    tasks = [list(same) for _, same in groupby(testbeds, lambda testbed: testbed.first.task)]
    given = {"readouts": readouts, "shown": shown, "differences": _differences(testbeds, shown)}
    yield "index.html", _render("index.html", tasks=tasks, pictures=pictures, **given)
    models = defaultdict(list)
    for testbed in testbeds:
        shown = [grids.table_grid(testbed, table) for table in testbed.tables]
        readouts = overview.readouts([testbed])
        given = {"readouts": readouts, "shown": shown, "differences": _differences([testbed], shown)}
        yield testbed.address, _render("task.html", testbed=testbed, pictures=pictures, **given)
        for table in testbed.tables:
            for row in sorted(table.rows, key=lambda row: row.tags):
                models[row.model].append((testbed, table, row))
                yield (
                    table.address(row),
                    _render(
                        "row.html", testbed=testbed, table=table, row=row, pictures=pictures, on_board=True
                    ),
                )
    for model, entries in models.items():
        yield tables.model_address(model), _render("model.html", model=model, entries=entries)
