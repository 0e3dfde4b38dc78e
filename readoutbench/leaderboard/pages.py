"""The pages of a leaderboard."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from readoutbench.analysis.rows import Row
from readoutbench.analysis.testbeds import Table, Testbed, model_address
from readoutbench.analysis.verdicts import LEVEL, motion_tests
from readoutbench.analysis.wording import is_number
from readoutbench.leaderboard import exports, overview, standings
from readoutbench.leaderboard.standings import Standing
from readoutbench.pages import grids
from readoutbench.pages.grids import Grid, Tests
from readoutbench.pages.rendering import templates
from readoutbench.pages.site import Site

Page = tuple[str, str]  # its address and its text


def _downloads(grid: Grid) -> dict[str, Any]:
    """By format: the table without its scenarios' columns and, if it has any, with them."""
    choices = [False, True] if any(column.kind == "scenario" for column in grid.columns) else [False]
    found = {}
    for suffix in exports.WRITERS:
        found[suffix] = [list(map(vars, exports.parts(grid, suffix, scenarios))) for scenarios in choices]
    return found


def _pairs(tests: Tests, places: set[int]) -> dict[int, dict[int, list[float | None]]]:
    """For each place, and each earlier one: their difference, its two limits and p."""
    differences = tests.differences
    parts = [part.round(5).tolist() for part in (differences.value, differences.low, differences.high)]
    parts.append(differences.p.round(9).tolist())

    def between(a: int, b: int) -> list[float | None]:
        return [part[a][b] if is_number(part[a][b]) else None for part in parts]

    return {a: {b: between(a, b) for b in places if b < a} for a in places}


def _comparisons(shown: Sequence[Grid]) -> dict[str, Any]:
    """All that a page's script needs to compare any two of its lines."""
    by_key = {}
    places = defaultdict(set)
    for cell in (cell for grid in shown for line in grid.unfolded for cell in line.cells):
        if cell.tests:
            by_key[cell.tests.key] = cell.tests
            places[cell.tests.key].add(cell.place)
    scores = {}
    for key, tests in by_key.items():
        scores[key] = {"name": tests.name, "sign": tests.sign, "pairs": _pairs(tests, places[key])}
    return {"level": LEVEL, "scores": scores}


def _page(site: Site, address: str, template: str, **given: Any) -> Page:
    environment = templates("readoutbench.leaderboard")
    environment.globals.update(downloads=_downloads, comparisons=_comparisons, highlights=overview.highlights)
    root = "../" * address.count("/")
    return address, environment.get_template(template).render(site=site, root=root, **given)


def _first_page(site: Site, testbeds: Sequence[Testbed], overall: Sequence[Standing]) -> Page:
    readouts = overview.readouts(testbeds)
    # One task may ask several questions, as it does of a user's folders.
    tasks = defaultdict(list)
    for testbed in testbeds:
        tasks[testbed.first.task, testbed.first.question].append(testbed)
    return _page(
        site,
        "index.html",
        "index.html",
        overall=overall,
        plot=standings.plot(overall, site.colours) if overall else None,
        tasks=list(tasks.values()),
        readouts=readouts,
        shown=[overview.overview(testbeds, overall, readout) for readout in readouts],
        motion=motion_tests(testbeds),
    )


def _testbed_pages(site: Site, testbed: Testbed) -> Iterator[Page]:
    """The testbed's own, and each row's."""
    motion = motion_tests([testbed])
    yield _page(
        site,
        testbed.address,
        "task.html",
        testbed=testbed,
        readouts=overview.readouts([testbed]),
        shown=[grids.table_grid(testbed, table) for table in testbed.tables],
        motion=motion,
    )
    for table in testbed.tables:
        for row in table.rows:
            own = [test for test in motion if row in (test.moving, test.still)]
            yield _page(
                site, table.address(row), "row.html", testbed=testbed, table=table, row=row, motion=own
            )


def _model_pages(site: Site, testbeds: Sequence[Testbed], overall: Sequence[Standing]) -> Iterator[Page]:
    by_family: dict[str, dict[Testbed, list[tuple[Table, Row]]]] = defaultdict(lambda: defaultdict(list))
    for testbed in testbeds:
        for table in testbed.tables:
            for row in sorted(table.rows, key=lambda row: (row.parent is not None, row.name)):
                by_family[row.family][testbed].append((table, row))
    motion = motion_tests(testbeds)
    for family, results in by_family.items():
        yield _page(
            site,
            model_address(family),
            "model.html",
            family=family,
            results=results,
            rows=[row for entries in results.values() for _, row in entries],
            overall=overall,
            motion=[test for test in motion if test.moving.family == family],
        )


def site_pages(site: Site, testbeds: Sequence[Testbed]) -> Iterator[Page]:
    """The first page, and one for each testbed, row and model. The testbeds must be ranked."""
    overall = standings.standings(testbeds)
    yield _first_page(site, testbeds, overall)
    for testbed in testbeds:
        yield from _testbed_pages(site, testbed)
    yield from _model_pages(site, testbeds, overall)
