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
from readoutbench.pages.grids import table_grid

FORMAT = 1


def _printed(testbeds: Sequence[Testbed], suffix: str) -> str:
    grids = [(table_grid(testbed, table), table.notes) for testbed in testbeds for table in testbed.tables]
    noted = [replace(grid, caption=" ".join([grid.caption, *notes])) for grid, notes in grids]
    return "".join(str(part) for grid in noted for part in exports.parts(grid, suffix))


def as_markdown(testbeds: Sequence[Testbed]) -> str:
    return "# readoutbench leaderboard\n\n" + _printed(testbeds, "md")


def as_latex(testbeds: Sequence[Testbed]) -> str:
    return _printed(testbeds, "tex")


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
    return [
        {
            "kind": kind,
            "name": "Baseline: " * (kind == "baseline") + name.replace("_", " "),
            "metrics": scores,
        }
        for kind, name, scores in table.references
    ]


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


def as_json(testbeds: Sequence[Testbed]) -> str:
    records = [
        _test(table)
        | {
            "conditions": table.first.conditions,
            "shape": table.first.readout.shape,
            "headline": table.headline,
            "notes": table.notes,
            "separated_pairs": table.separated[0],
            "pairs": table.separated[1],
            "references": _references(table),
            "rows": [
                _model(row)
                | {
                    "seeds": [result.seed for result in row.results],
                    "metrics": row.metrics,
                    "by_scenario": row.scenarios,
                    "curve": row.curve,
                    "commands": [result.command for result in row.results],
                    "page": table.address(row),
                }
                for row in table.rows
            ],
        }
        for testbed in testbeds
        for table in testbed.tables
    ]
    return json.dumps({"format": FORMAT, "tables": records}, default=vars, allow_nan=False)
