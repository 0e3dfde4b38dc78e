"""Writing HTML. Each page holds its own style, script and pictures, and asks the network for nothing."""

from __future__ import annotations

from functools import cache
from itertools import groupby
from pathlib import Path

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from readoutbench.analysis import testbeds, wording
from readoutbench.analysis.mistakes import mistakes
from readoutbench.analysis.verdicts import table_verdict
from readoutbench.cache import atomic
from readoutbench.pages import charts, grids, items, learning
from readoutbench.pages.citations import citation
from readoutbench.pages.grids import Cell, Grid
from readoutbench.pages.site import MANUAL, anchor
from readoutbench.pages.svg import Axis

# Every page starts so, which is how a build knows the files that it may replace.
SIGNATURE = '<!doctype html>\n<html lang="en" data-generator="readoutbench">'


def write(path: Path, text: str) -> Path:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace", newline="")
    return path


def _cell_content(cell: Cell, brief: bool) -> str:
    """A brief cell has its ranks under its score, and any other its interval."""
    text = escape(cell.text)
    if cell.score is None:
        return f"<small>{text}</small>" if brief else text
    if cell.score.value is None:
        return "<small>undefined</small>"
    below = text if brief else wording.interval(cell.score)
    if brief and cell.ranks:
        below = f"rank {wording.rank_words(cell.ranks)}"
    return f"<b>{wording.rounded(cell.score.value)}</b><small>{below}</small>"


def _cell(cell: Cell, kind: str, brief: bool = False) -> Markup:
    """Not a template's macro, because a large board has tens of thousands of these."""
    value = cell.score.value if cell.score else cell.number
    about = [cell.about]
    if cell.score:
        about.append(cell.score.note or "")
        if brief and cell.score.low is not None:
            about.append(f"95% interval {wording.interval(cell.score)}")
    attributes = {
        "class": kind,
        "title": " ".join(filter(None, about)),
        "data-value": "" if value is None else f"{value:.9g}",
        "data-pair": f"{cell.tests.key}/{cell.place}" if cell.tests else "",
        "style": f"--shade:{cell.shade:.2f}" if cell.shade else "",
    }
    start = "".join(f' {name}="{escape(text)}"' for name, text in attributes.items() if text)
    content = _cell_content(cell, brief)
    if cell.link:
        content = f'<a href="{cell.link}">{content}</a>'
    return Markup(f"<td{start}>{content}</td>")


def _groups(grid: Grid) -> list[tuple[str, int]]:
    """Each heading that neighbouring columns share, and how many they are."""
    return [(group, len(list(same))) for group, same in groupby(column.group for column in grid.columns)]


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
        ranks=wording.rank_words,
        listed=wording.listed,
        citation=citation,
        anchor=anchor,
    )
    environment.globals.update(
        signature=Markup(SIGNATURE),
        manual=MANUAL,
        cell=_cell,
        axis_of=_axis,
        groups_of=_groups,
        mistakes=mistakes,
        table_verdict=table_verdict,
        charts=charts,
        grids=grids,
        items=items,
        learning=learning,
    )
    return environment
