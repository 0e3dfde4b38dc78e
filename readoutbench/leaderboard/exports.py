"""Tables as Markdown, CSV, JSON and LaTeX. In each, names from results stay plain text."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from readoutbench.analysis.wording import LATEX, flat, interval, rounded, score_text
from readoutbench.files.spreadsheets import as_text
from readoutbench.pages.grids import Cell, Grid, Line
from readoutbench.results import Estimate

# Brackets make a link only before `(`, and bare addresses only with `://` or `www.`.
MARKDOWN = re.compile(r"[\\`*_|<>&~$#@]|(?<=\])\(|:(?=//)|(?<=www)\.")
WHOLE = re.compile(r"0|[1-9]\d{0,8}")  # text that a spreadsheet shows unchanged, though as a number


@dataclass(frozen=True)
class Part:
    """A written table, from which a page can take the lines that it shows."""

    head: str
    lines: list[str]  # one for each of the grid's unfolded lines
    foot: str

    def __str__(self) -> str:
        return self.head + "".join(self.lines) + self.foot


def _name(line: Line) -> str:
    marks = [line.kind] * (line.kind in ("control", "shortcut")) + ["given the scene"] * line.scene
    return " ".join(", ".join([line.name, *marks]).split())


def _scored(grid: Grid) -> list[Line]:
    return [line for line in grid.references if any(cell.score for cell in line.cells)]


def _markdown_text(text: str) -> str:
    return MARKDOWN.sub(r"\\\g<0>", " ".join(text.split()))


def _markdown(grid: Grid) -> list[Part]:
    ranked = any(line.rank for line in grid.unfolded)

    def joined(words: Iterable[str]) -> str:
        return f"| {' | '.join(map(_markdown_text, words))} |\n"

    def written(line: Line) -> str:
        cells = (score_text(cell.score) if cell.score else cell.text for cell in line.cells)
        return joined([*[line.rank] * ranked, _name(line), *cells])

    header = [*["Rank"] * ranked, grid.heading, *(column.name for column in grid.columns)]
    head = f"## {_markdown_text(grid.title)}\n\n{_markdown_text(_caption(grid))}\n\n"
    head += joined(header) + joined(["---"] * len(header))
    return [Part(head, list(map(written, grid.unfolded)), "".join(map(written, _scored(grid))) + "\n")]


def _caption(grid: Grid) -> str:
    ranks = " A rank is the range that paired tests allow." * any(line.rank for line in grid.unfolded)
    return f"{grid.caption} Brackets give 95% intervals.{ranks}".strip()


def _latex_text(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(LATEX))


def _latex_cell(cell: Cell) -> str:
    if cell.score is None or cell.score.value is None:
        return _latex_text("undefined" if cell.score else cell.text)
    limits = interval(cell.score)
    return (rounded(cell.score.value) + rf"\newline{{\scriptsize\mbox{{{limits}}}}}" * bool(limits)).replace(
        "-", "$-$"
    )


def _latex(grid: Grid) -> list[Part]:
    """Type is never shrunk to fit: columns beyond the text's width go on in another table."""
    ranked = any(line.rank for line in grid.unfolded)
    count = len(grid.columns)
    pieces = -(-count // (3 if ranked else 4))

    def part(number: int) -> Part:
        own = slice(number * count // pieces, (number + 1) * count // pieces)

        def joined(rank: str, name: str, cells: Iterable[str]) -> str:
            breakable = re.sub(r"[:/](?=\w)", r"\g<0>\\allowbreak{}", _latex_text(name))
            texts = [rf"\raggedright {text}" for text in (breakable, *cells)]
            return " & ".join([_latex_text(rank)] * ranked + texts) + " \\tabularnewline\n"

        def written(line: Line) -> str:
            return joined(line.rank, _name(line), map(_latex_cell, line.cells[own]))

        names = [_latex_text(column.name) for column in grid.columns[own]]
        widths = [0.3 if ranked else 0.25, *[0.16] * len(names)]
        layout = "r" * ranked + "".join(rf"p{{{width}\linewidth}}" for width in widths)
        caption = f"{grid.title}, continued." if number else f"{grid.title}. {_caption(grid)}"
        head = [
            r"\begin{table}[htbp] % needs \usepackage{booktabs}",
            r"\centering\small\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{_latex_text(caption)}}}",
            rf"\begin{{tabular}}{{@{{}}{layout}@{{}}}}",
            "\\toprule\n" + joined("Rank", grid.heading, names) + "\\midrule\n",
        ]
        references = "".join(
            written(line) for line in grid.references if any(c.score for c in line.cells[own])
        )
        foot = (
            "\\midrule\n" * bool(references) + references + "\\bottomrule\n\\end{tabular}\n\\end{table}\n\n"
        )
        return Part("\n".join(head), list(map(written, grid.unfolded)), foot)

    return [part(number) for number in range(pieces)]


def csv_line(cells: Iterable[Any]) -> str:
    out = io.StringIO()
    csv.writer(out).writerow(cell if WHOLE.fullmatch(str(cell)) else as_text(cell) for cell in cells)
    return out.getvalue()


def _csv(grid: Grid) -> list[Part]:
    def record(line: Line) -> dict[str, Any]:
        ranks = line.rank.split("\N{EN DASH}")
        found: dict[str, Any] = {"name": line.name, "kind": line.kind + ", given the scene" * line.scene}
        found |= {"rank": ranks[0], "rank_worst": ranks[-1]} if ranked else {}
        for column, cell in zip(grid.columns, line.cells, strict=True):
            score = cell.score or Estimate(value=None)
            found |= {column.name: cell.number} if column.kind == "fact" else flat({column.name: score})
        return found

    ranked = any(line.rank for line in grid.unfolded)
    lines = [csv_line(record(line).values()) for line in grid.unfolded]
    foot = "".join(csv_line(record(line).values()) for line in _scored(grid))
    return [Part(csv_line(record(grid.lines[0])), lines, foot)]


WRITERS = {"csv": _csv, "tex": _latex, "md": _markdown}


def parts(grid: Grid, suffix: str, scenarios: bool = False) -> list[Part]:
    """A grid in one format, with or without its scenarios' columns."""
    kept = [number for number, column in enumerate(grid.columns) if scenarios or column.kind != "scenario"]

    def narrowed(lines: Iterable[Line]) -> list[Line]:
        return [replace(line, cells=[line.cells[n] for n in kept], variants=[]) for line in lines]

    lines = narrowed(grid.unfolded)
    references = narrowed(grid.references)
    return WRITERS[suffix](
        replace(grid, columns=[grid.columns[n] for n in kept], lines=lines, references=references)
    )
