"""The whole board as files: every table for print, and every row as data."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from readoutbench.analysis.rows import Row
from readoutbench.analysis.testbeds import Table, Testbed
from readoutbench.analysis.wording import flat
from readoutbench.leaderboard import exports
from readoutbench.leaderboard.standings import Standing, standings
from readoutbench.pages.grids import table_grid

FORMAT = 1


def _printed(testbeds: Sequence[Testbed], suffix: str) -> list[str]:
    """Each testbed's tables."""
    texts = []
    for testbed in testbeds:
        parts = []
        for table in testbed.tables:
            grid = table_grid(testbed, table)
            noted = replace(grid, caption=" ".join([grid.caption, *table.notes]))
            parts += exports.parts(noted, suffix)
        texts.append("".join(map(str, parts)))
    return texts


def as_markdown(testbeds: Sequence[Testbed]) -> str:
    return "# readoutbench leaderboard\n\n" + "".join(_printed(testbeds, "md"))


def as_latex(testbeds: Sequence[Testbed]) -> str:
    # LaTeX can hold back only so many tables while it looks for their places.
    return "\\clearpage\n\n".join(_printed(testbeds, "tex"))


def _test(table: Table) -> dict[str, Any]:
    first = table.first
    return {
        "table": table.slug,
        **first.model_dump(include={"task", "task_version", "data", "data_version", "protocol", "input"}),
        "readout": first.readout.name,
        "ranked": first.ranked,
    }


def _model(row: Row) -> dict[str, Any]:
    best, worst = row.ranks.get(row.first.headline, (None, None))
    return {
        "rank": best,
        "name": row.name,
        "rep": row.first.rep,
        "weights": row.weights,
        "layer": row.layer,
        "parameters": row.parameters,
        "smallest_readout": row.smallest,
        "rank_worst": worst,
        "control": row.is_control,
        "variant_of": row.parent.name if row.parent else None,
    }


def _references(table: Table) -> list[dict[str, Any]]:
    records = []
    for reference in table.references:
        name = f"Baseline: {reference.words}" if reference.kind == "baseline" else reference.words
        records.append({"kind": reference.kind, "name": name, "metrics": reference.scores})
    return records


def as_csv(testbeds: Sequence[Testbed]) -> str:
    """One line for each model or reference of each table."""
    lines = []
    for table in (table for testbed in testbeds for table in testbed.tables):
        test = _test(table) | {"conditions": json.dumps(table.first.conditions)}
        for row in table.rows:
            seeds = {"seeds": ";".join(str(result.seed) for result in row.results)}
            lines.append(test | {"kind": "model"} | _model(row) | seeds | flat(row.metrics))
        for reference in _references(table):
            scores = flat(reference.pop("metrics"))
            lines.append(test | reference | scores)
    columns = list(dict.fromkeys(name for line in lines for name in line))
    return "".join(map(exports.csv_line, [columns, *(map(line.get, columns) for line in lines)]))


def _row_record(table: Table, row: Row) -> dict[str, Any]:
    return _model(row) | {
        "seeds": [result.seed for result in row.results],
        "seen": row.first.seen,
        "metrics": row.metrics,
        "by_scenario": row.scenarios,
        "curve": row.curve,
        "commands": [result.command for result in row.results],
        "page": table.address(row),
    }


def _table_record(table: Table) -> dict[str, Any]:
    separated, pairs = table.separated
    return _test(table) | {
        "conditions": table.first.conditions,
        "shape": table.first.readout.shape,
        "headline": table.headline,
        "notes": table.notes,
        "separated_pairs": separated,
        "pairs": pairs,
        "references": _references(table),
        "rows": [_row_record(table, row) for row in table.rows],
    }


def _index_record(standing: Standing) -> dict[str, Any]:
    index = standing.index
    return {
        "version": index.version,
        "parts": index.parts,
        "verdict": standing.verdict,
        "scores": index.scores,
        "ranks": standing.ranks,
        "shortcut": index.shortcut,
        "missing": {name: list(map(str, parts)) for name, parts in index.missing.items()},
    }


def as_json(testbeds: Sequence[Testbed]) -> str:
    record = {
        "format": FORMAT,
        "indices": {standing.index.name: _index_record(standing) for standing in standings(testbeds)},
        "tables": [_table_record(table) for testbed in testbeds for table in testbed.tables],
    }
    return json.dumps(record, default=vars, allow_nan=False)
