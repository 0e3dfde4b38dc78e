"""Writing HTML. Each page holds its own style, script and pictures, and asks the network for nothing."""

from __future__ import annotations

from functools import cache
from itertools import groupby
from pathlib import Path

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from readoutbench.analysis import testbeds, wording
from readoutbench.analysis.mistakes import mistakes
from readoutbench.cache import atomic, digest
from readoutbench.pages import charts, grids, items, learning
from readoutbench.pages.grids import Cell, Grid
from readoutbench.pages.svg import Axis

# Every page starts so, which is how a build knows the files that it may replace.
SIGNATURE = '<!doctype html>\n<html lang="en" data-generator="readoutbench">'


def write(path: Path, text: str) -> Path:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace", newline="")
    return path


def _cell(cell: Cell, kind: str, brief: bool) -> Markup:
    """Not a template's macro, because a large board has tens of thousands of these."""
    score = cell.score
    value, limits = (score.value, wording.interval(score)) if score else (cell.number, "")
    below = cell.text if brief else limits
    if score is None:
        words = f"<small>{escape(cell.text)}</small>" if brief else str(escape(cell.text))
    elif score.value is None:
        words = "<small>undefined</small>"
    else:
        words = f"<b>{wording.rounded(score.value)}</b><small>{escape(below)}</small>"
    attributes = {
        "class": kind,
        "data-value": "" if value is None else f"{value:.9g}",
        "data-pair": cell.pair,
        "title": score and (score.note or (brief and limits and f"95% interval {limits}")),
        "style": cell.shade and f"--shade:{cell.shade:.2f}",
    }
    start = "".join(f' {name}="{escape(text)}"' for name, text in attributes.items() if text)
    return Markup(
        f'<td{start}><a href="{cell.link}">{words}</a></td>' if cell.link else f"<td{start}>{words}</td>"
    )


def _axis(grid: Grid) -> Axis | None:
    """The scale, in percent of a cell's width, on which a grid's first column is drawn."""
    scores = [line.cells[0].score for line in (*grid.unfolded, *grid.references)]
    values = [value for score in scores if score for value in (score.value, score.low, score.high)]
    return Axis.over(values, 0, 100) if any(value is not None for value in values) else None


@cache
def templates(*packages: str) -> Environment:
    """The shared templates, and those of other packages."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(name) for name in ("readoutbench.pages", *packages)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters.update(
        plain=wording.plain,
        score=wording.score_text,
        readout=testbeds.readout_words,
        model_address=testbeds.model_address,
        key=lambda *parts: digest(parts)[:6],
        runs=lambda columns: [(group, len(list(same))) for group, same in groupby(c.group for c in columns)],
    )
    environment.globals.update(
        signature=Markup(SIGNATURE),
        cell=_cell,
        axis_of=_axis,
        mistakes=mistakes,
        charts=charts,
        grids=grids,
        items=items,
        learning=learning,
    )
    return environment
