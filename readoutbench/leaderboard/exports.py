"""Tables as Markdown, CSV and LaTeX. In each, names from results stay plain text."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from readoutbench.analysis.rows import Ranks
from readoutbench.analysis.wording import LATEX, flat, interval, rank_words, rounded, score_text
from readoutbench.files.spreadsheets import as_text
from readoutbench.pages.grids import Cell, Grid, Line
from readoutbench.results import Estimate

# Brackets make a link only before `(`, and bare addresses only with `://` or `www.`.
MARKDOWN = re.compile(r"[\\`*_|<>&~$#@]|(?<=\])\(|:(?=//)|(?<=www)\.")
WHOLE = re.compile(r"0|[1-9]\d{0,8}")  # text that a spreadsheet shows unchanged, though as a number
# Shares of the text's width. An interval just fits its column on the narrowest usual page, the article's.
RANK_WIDTH = 0.08
NAME_WIDTH = 0.23
SCORE_WIDTH = 0.17
LATEX_SCORES = 4  # columns in one table, of which ranks take one


@dataclass(frozen=True)
class Part:
    """A written table, from which a page can take the lines that it shows."""

    head: str
    lines: list[str]  # one for each of the grid's unfolded lines
    foot: str

    def __str__(self) -> str:
        return self.head + "".join(self.lines) + self.foot


def _name(line: Line) -> str:
    words = [line.name]
    if line.kind in ("control", "shortcut", "reference"):
        words.append(line.kind)
    if line.scene:
        words.append("given the scene")
    return ", ".join(words)


def _caption(grid: Grid) -> str:
    sentences = [grid.caption, "Brackets give 95% intervals."]
    if any(cell.ranks for line in grid.unfolded for cell in line.cells):
        sentences.append("Parentheses give ranks, each as the range that paired tests allow.")
    elif grid.is_ranked:
        sentences.append("A rank is the range that paired tests allow.")
    if any(line.kind == "ceiling" for line in grid.references):
        sentences.append("The noise ceiling is about the most that a model can reach, and is no one's score.")
    return " ".join(sentences).strip()


def _markdown_text(text: str) -> str:
    return MARKDOWN.sub(r"\\\g<0>", " ".join(text.split()))


def _markdown_cell(cell: Cell) -> str:
    if cell.score is None:
        return cell.text
    remark = rank_words(cell.ranks) or cell.text
    return f"{score_text(cell.score)} ({remark})" if remark else score_text(cell.score)


def _markdown(grid: Grid) -> list[Part]:
    is_ranked = grid.is_ranked

    def joined(rank: str, *others: str) -> str:
        words = [rank, *others] if is_ranked else others
        return f"| {' | '.join(map(_markdown_text, words))} |\n"

    def written(line: Line) -> str:
        return joined(rank_words(line.ranks), _name(line), *map(_markdown_cell, line.cells))

    header = ["Rank", grid.heading, *(column.name for column in grid.columns)]
    head = f"## {_markdown_text(grid.title)}\n\n{_markdown_text(_caption(grid))}\n\n"
    head += joined(*header) + joined(*["---" for _ in header])
    foot = "".join(map(written, grid.references)) + "\n"
    return [Part(head, list(map(written, grid.unfolded)), foot)]


def _latex_text(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(LATEX))


def _latex_name(text: str) -> str:
    """A long name may break after a colon, a slash, a dot or an underscore."""
    return re.sub(r"[:/._](?=[A-Za-z])", r"\g<0>\\allowbreak{}", _latex_text(text))


def _latex_cell(cell: Cell) -> str:
    if cell.score is None:
        return _latex_text(cell.text)
    if cell.score.value is None:
        return "undefined"
    value = rounded(cell.score.value).replace("-", "$-$")
    limits = interval(cell.score).replace("-", "$-$")
    if cell.ranks:
        value += rf" {{\scriptsize ({_latex_text(rank_words(cell.ranks))})}}"
    below = [rf"{{\scriptsize {text}}}" for text in (limits, _latex_text(cell.text)) if text]
    return r"\newline".join([value, *below])


def _latex_table(grid: Grid, caption: str) -> Part:
    """It spans the page, as a paper with two columns needs. Lines without a figure are left out."""
    is_ranked = grid.is_ranked

    def joined(rank: str, *others: str) -> str:
        cells = [_latex_text(rank), *others] if is_ranked else others
        return " & ".join(rf"\raggedright {cell}" for cell in cells) + " \\tabularnewline\n"

    def written(line: Line) -> str:
        if not any(cell.score or cell.number is not None for cell in line.cells):
            return ""
        return joined(rank_words(line.ranks), _latex_name(_name(line)), *map(_latex_cell, line.cells))

    widths = [RANK_WIDTH, NAME_WIDTH + RANK_WIDTH] if is_ranked else [NAME_WIDTH]
    widths += [SCORE_WIDTH for _ in grid.columns]
    layout = "".join(rf"p{{{width:.2f}\textwidth}}" for width in widths)
    head = [
        r"\begin{table*}[tp] % needs \usepackage{booktabs}",
        r"\centering\small\setlength{\tabcolsep}{3pt}",
        rf"\caption{{{_latex_text(caption)}}}",
        rf"\begin{{tabular}}{{@{{}}{layout}@{{}}}}",
        r"\toprule",
        joined("Rank", grid.heading, *(_latex_name(column.name) for column in grid.columns)) + "\\midrule\n",
    ]
    references = "".join(map(written, grid.references))
    foot = f"\\midrule\n{references}" if references else ""
    foot += "\\bottomrule\n\\end{tabular}\n\\end{table*}\n\n"
    return Part("\n".join(head), list(map(written, grid.unfolded)), foot)


def _latex(grid: Grid) -> list[Part]:
    """Type is never shrunk to fit: columns beyond the text's width go on in another table."""
    count = len(grid.columns)
    pieces = math.ceil(count / (LATEX_SCORES - 1 if grid.is_ranked else LATEX_SCORES))
    tables = []
    for number in range(pieces):
        own = range(number * count // pieces, (number + 1) * count // pieces)
        caption = f"{grid.title}, continued." if number else f"{grid.title}. {_caption(grid)}"
        tables.append(_latex_table(_narrowed(grid, list(own)), caption))
    return tables


def csv_line(cells: Iterable[Any]) -> str:
    out = io.StringIO()
    csv.writer(out).writerow(cell if WHOLE.fullmatch(str(cell)) else as_text(cell) for cell in cells)
    return out.getvalue()


def _rank_fields(name: str, ranks: Ranks | None) -> dict[str, int]:
    return {name: ranks[0], f"{name}_worst": ranks[1]} if ranks else {}


def _csv_record(grid: Grid, line: Line) -> dict[str, Any]:
    kind = f"{line.kind}, given the scene" if line.scene else line.kind
    record: dict[str, Any] = {"name": line.name, "kind": kind, "readout": grid.readout}
    record |= _rank_fields("rank", line.ranks)
    for column, cell in zip(grid.columns, line.cells, strict=True):
        if column.kind == "fact":
            record[column.name] = cell.number
            continue
        record |= flat({column.name: cell.score or Estimate(value=None)})
        record |= _rank_fields(f"{column.name}_rank", cell.ranks)
        if cell.text:
            record[f"{column.name}_note"] = cell.text
    return record


def _csv(grid: Grid) -> list[Part]:
    models = [_csv_record(grid, line) for line in grid.unfolded]
    references = [_csv_record(grid, line) for line in grid.references]
    header = list(dict.fromkeys(name for record in models + references for name in record))

    def written(record: dict[str, Any]) -> str:
        return csv_line(map(record.get, header))

    return [Part(csv_line(header), list(map(written, models)), "".join(map(written, references)))]


WRITERS = {"csv": _csv, "tex": _latex, "md": _markdown}


def _narrowed(grid: Grid, columns: list[int]) -> Grid:
    """With some of its columns, its variants unfolded, and the references that still have a score."""

    def narrow(line: Line) -> Line:
        return replace(line, cells=[line.cells[number] for number in columns], variants=[])

    return replace(
        grid,
        columns=[grid.columns[number] for number in columns],
        lines=list(map(narrow, grid.unfolded)),
        references=[line for line in map(narrow, grid.references) if line.is_scored],
    )


def parts(grid: Grid, suffix: str, scenarios: bool = False) -> list[Part]:
    """A grid in one format, with or without its scenarios' columns."""
    kept = [number for number, column in enumerate(grid.columns) if scenarios or column.kind != "scenario"]
    return WRITERS[suffix](_narrowed(grid, kept))
