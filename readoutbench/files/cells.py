"""What a table's cells mean: text, numbers and flags as people type them."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

# A workbook's numbers arrive as numbers, and so need no guess at their decimal mark.
Cell = str | float

NUMERIC = ("number", "integer", "probability")
TEXTS = ("text", "category")
MISSING = {"", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "-"}
FLAGS = {
    **dict.fromkeys(("yes", "y", "true", "t", "1", "1.0", "1,0", "1.00", "1,00"), True),
    **dict.fromkeys(("no", "n", "false", "f", "0", "0.0", "0,0", "0.00", "0,00"), False),
}


def _spelling(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands}' \xa0\u202f\u2019]\d{{3}})+)"
    return re.compile(rf"[+\-\u2212]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?")


SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}


def _readings(text: str) -> dict[str, float]:
    """The number that the text stands for under each decimal mark that it fits."""
    readings = {}
    for mark, spelling in SPELLINGS.items():
        if spelling.fullmatch(text):
            signed = text.replace("\u2212", "-")
            ungrouped = re.sub(rf"[^\deE+\-{mark}]", "", signed)
            readings[mark] = float(ungrouped.replace(",", "."))
    return readings


def decimal_marks(cells: Iterable[Cell]) -> set[str]:
    """The decimal marks of those numbers that can be read in one way only."""
    marks: set[str] = set()
    for cell in cells:
        if isinstance(cell, str) and any(mark in cell for mark in SPELLINGS.keys() - marks):
            readings = _readings(cell.rstrip("% \xa0"))
            if len(readings) == 1:
                marks.update(readings)
    return marks


def _number(cell: Cell, kind: str, mark: str | None) -> float:
    if not isinstance(cell, str):
        return cell
    if kind == "probability" and cell.endswith("%"):
        return _number(cell[:-1].rstrip(), kind, mark) / 100
    readings = _readings(cell)
    if not readings:
        raise ValueError("is not a number. Give digits alone, such as 12 or 0.5")
    low = min(readings.values(), key=abs)
    high = max(readings.values(), key=abs)
    if low == high or kind == "probability":
        return low
    if mark is None:
        raise ValueError(f"could be {low:g} or {high:g}. Write {high:g}, or {cell}0 if it is a decimal")
    return readings[mark]


def one_spelling(cells: Iterable[Cell], loosely: bool = False) -> dict[Cell, str]:
    """For each text, the commonest that differs from it only in kinds of space or in how accents are stored.

    `loosely` also overlooks letter case, underscores and repeated spaces. Texts are not rewritten to a
    standard form, since a file's name must stay as it is on disk.
    """

    def look(cell: Cell) -> str:
        text = re.sub(r"[\s_]+", " ", str(cell).casefold()) if loosely else re.sub(r"\s", " ", str(cell))
        return unicodedata.normalize("NFC", text)

    counts = Counter(cells)
    first: dict[str, str] = {}
    ranked = sorted(counts, key=lambda cell: (-counts[cell], str(cell)))
    return {cell: first.setdefault(look(cell), str(cell)) for cell in ranked}


def is_missing(cell: Cell, kind: str) -> bool:
    if kind in TEXTS:
        return cell == ""
    return isinstance(cell, str) and cell.lower() in MISSING


def parse(cell: Cell, kind: str, mark: str | None) -> float | bool:
    """A flag or number. `mark` is the decimal mark, if known. A `ValueError` says what is wrong."""
    if kind == "flag":
        flag = FLAGS.get(str(cell).lower())
        if flag is None:
            raise ValueError("is neither yes nor no. Give yes or no, true or false, or 1 or 0")
        return flag
    value = _number(cell, kind, mark)
    if not math.isfinite(value) or abs(value) > 2**53:
        raise ValueError("is too large. Check the value")
    if kind == "probability" and not 0 <= value <= 1:
        raise ValueError("is outside 0 to 1. Give a probability")
    if kind == "integer" and value != int(value):
        raise ValueError("is not a whole number. Give one without a fraction")
    return int(value) if kind == "integer" else value
