"""The one reader for users' tables."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from readoutbench.errors import UserError, some
from readoutbench.files.cells import NUMERIC, TEXTS, Cell, decimal_marks, is_missing, one_spelling, parse
from readoutbench.files.folders import existing_file
from readoutbench.files.sheets import Sheet, read_sheets
from readoutbench.progress import say

if TYPE_CHECKING:
    import pandas as pd

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
HEADER_WITHIN_ROWS = 100
ALIKE_COLUMNS = 16  # how many columns of one title are looked at
MOST_TITLES = 40  # in a message
AGAIN = " in column "  # joins a title that stands twice to its place
REQUIRED_TYPES = dict.fromkeys(TEXTS, object) | {
    "number": float,
    "probability": float,
    "integer": "int64",
    "flag": bool,
}
OPTIONAL_TYPES = REQUIRED_TYPES | {"integer": "Int64", "flag": "boolean"}


class NoTable(UserError):
    """The file is whole, but does not hold the table that was looked for."""


@dataclass(frozen=True)
class _Header:
    sheet: Sheet  # its rows go on from the one below the header
    number: int
    cells: list[Cell]
    missing: list[str]

    def unlikeliness(self) -> tuple[int, bool, int]:
        """Of rows that lack as many columns, the header is a wide one, under the most usual separator."""
        width = sum(cell != "" for cell in self.cells)
        return len(self.missing), self.sheet.separator == " ", -width


@lru_cache(maxsize=4096)
def _plain(title: Cell) -> str:
    """A column's title without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", str(title).casefold())


def _places(cells: Sequence[Cell], titles: Sequence[str]) -> list[int]:
    """Where a header holds the first of these titles that it has."""
    plain = [_plain(cell) for cell in cells]
    for title in map(_plain, titles):
        if title in plain:
            return [place for place, cell in enumerate(plain) if cell == title][:ALIKE_COLUMNS]
    return []


def _find_header(
    path: Path, lacks: Callable[[list[Cell]], list[str]], encoding: str | None = None, flag: str | None = None
) -> _Header:
    """The first row that `lacks` no column. Looking for it settles the separator or the sheet."""
    candidates = []
    faults = []
    required = lacks([])
    for sheet in read_sheets(path, encoding):
        try:
            for number, cells in islice(sheet.rows, HEADER_WITHIN_ROWS):
                if any(cells):
                    missing = lacks(cells)
                    candidates.append(_Header(sheet, number, cells, missing))
                    if not missing:
                        break
        except UserError as fault:  # a wrong separator makes good quoting look bad
            faults.append(fault)
        if sheet.separator and candidates and not candidates[-1].missing:
            break
    if faults and not candidates:
        raise faults[0]
    if not candidates:
        raise NoTable(f"{path} is empty. It needs the columns {some(required, 9)}.")
    whole = [header for header in candidates if not header.missing]
    if len(whole) > 1:
        titles = some(repr(header.sheet.title) for header in whole)
        raise UserError(f"{path} has the table's columns on several sheets: {titles}. Keep or show only one.")
    best = min(candidates, key=_Header.unlikeliness)
    if best.missing:
        seen = some((repr(str(cell)[:40]) for cell in best.cells if cell != ""), MOST_TITLES)
        namings = " ".join(f"{flag} {role}=COLUMN" for role in best.missing)
        otherwise = f", or say which column is meant with {namings}" if flag else ""
        raise NoTable(
            f"{path} has no column {some(map(repr, best.missing), 9)}: row {best.number} has {seen}. "
            f"Give it a header row that names {some(required, 9)}{otherwise}."
        )
    return best


def _read_rows(
    path: Path, header: _Header, places: Collection[int]
) -> tuple[list[int], dict[int, list[Cell]]]:
    """The numbers of the rows that hold data, and their cells at these places."""
    columns: dict[int, list[Cell]] = {place: [] for place in places}
    numbers = []
    for number, cells in header.sheet.rows:
        filled = [cell for cell in cells if cell != ""]
        is_comment = len(filled) == 1 and str(filled[0]).startswith("# ")
        if not filled or is_comment or cells == header.cells:
            continue
        if header.sheet.separator and any(cells[len(header.cells) :]):
            raise UserError(
                f"{path}, row {number}: it has {len(cells)} cells and the header has {len(header.cells)}. "
                f"Put quotation marks round any cell that contains {header.sheet.separator!r}."
            )
        numbers.append(number)
        for place, column in columns.items():
            column.append(cells[place] if place < len(cells) else "")
    if not numbers:
        raise NoTable(f"{path} has a header and no rows. Add the data below the header.")
    return numbers, columns


def _read_cells(
    path: Path, header: _Header, titles: Mapping[str, Sequence[str]]
) -> tuple[list[int], dict[str, list[Cell]]]:
    """The numbers of the rows that hold data, and the cells of each wanted column that is there."""
    places = {name: _places(header.cells, options) for name, options in titles.items()}
    numbers, columns = _read_rows(path, header, [place for found in places.values() for place in found])
    chosen = {}
    for name, found in places.items():
        if not found:
            continue
        filled = [place for place in found if any(cell != "" for cell in columns[place])]
        first, *others = filled or found[:1]
        if header.cells[first] != "" and any(columns[other] != columns[first] for other in others):
            raise UserError(f"{path}, row {header.number}: several columns are called {name!r}. Keep one.")
        chosen[name] = columns[first]
    return numbers, chosen


def mention_near_misses(path: Path, absent: Iterable[str], unused: Iterable[Cell]) -> None:
    """A misspelt optional column would otherwise be passed over in silence."""
    titles = {_plain(title): title for title in unused}
    for name in absent:
        near = get_close_matches(_plain(name), titles, 1, 0.8)
        if near:
            say(f"{path}: the column {titles[near[0]]!r} is not used. If it is {name!r}, rename it.")


def _decimal_mark(cells: Sequence[Cell], others: set[str], separator: str | None) -> str | None:
    """The mark that a column's other numbers show, else the table's, else the point between commas."""
    marks = decimal_marks(cells) or others
    if len(marks) == 1:
        return min(marks)
    if any("," in cell for cell in cells if isinstance(cell, str)):
        return None
    if separator == "," or (separator != ";" and not marks):
        return "."
    return None


def refuse_repeats(path: Path, table: pd.DataFrame, names: list[str]) -> None:
    repeats = table.loc[table.duplicated(names, keep=False), names].dropna()
    if len(repeats):
        first = repeats.iloc[0]
        rows = repeats.index[(repeats == first).all(axis=1)]
        what = " and ".join(f"{name} {str(first[name])!r}" for name in names)
        raise UserError(f"{path}, rows {some(rows)}: {what} appears more than once. Keep one of these rows.")


@dataclass(frozen=True)
class Columns:
    """Every titled column of a table, before any is given a meaning."""

    path: Path
    numbers: list[int]  # of the rows, as a spreadsheet shows them
    cells: dict[str, list[Cell]]  # by title
    separator: str | None

    def filled(self) -> list[str]:
        """The titles of the columns that hold anything."""
        return [title for title, cells in self.cells.items() if any(cell != "" for cell in cells)]

    def named(self, given: str, purpose: str) -> list[str]:
        """The titles that a user's option names, all of which must be there."""
        found = titled(given, self.cells)
        absent = [name for name in given.split(",") if name.strip() and not titled(name, self.cells)]
        if absent and given not in found:
            raise UserError(
                f"{self.path} has no column {absent[0]!r} {purpose}: it has {some(self.cells, MOST_TITLES)}."
            )
        return found

    def only_one(self, titles: Sequence[str], role: str) -> str:
        """The first of these columns that holds anything. No other may differ from it."""
        filled = [title for title in titles if any(cell != "" for cell in self.cells[title])]
        first, *others = filled or titles[:1]
        if any(self.cells[other] != self.cells[first] for other in others):
            raise UserError(f"{self.path}: several columns are called {role!r}: {some(filled)}. Keep one.")
        return first


def titled(given: str, titles: Iterable[str]) -> list[str]:
    """The titles that a text names, with commas between several. Case and punctuation do not count."""
    titles = list(titles)
    if "," in given and given in titles:
        return [given]
    wanted = {_plain(name) for name in given.split(",")} - {""}
    return [title for title in titles if _plain(title.partition(AGAIN)[0]) in wanted]


def read_columns(
    path: Path,
    lacks: Callable[[list[str]], list[str]],
    encoding: str | None = None,
    flag: str | None = None,
) -> Columns:
    """`lacks(titles)` names the columns that a row would lack as the header.

    `flag` is the option with which the user can name those columns.
    """
    path = existing_file(path)
    header = _find_header(path, lambda row: lacks([str(cell) for cell in row]), encoding, flag)
    titles = {place: str(title) for place, title in enumerate(header.cells) if title != ""}
    numbers, cells = _read_rows(path, header, titles)
    columns: dict[str, list[Cell]] = {}
    for place, title in titles.items():
        columns[f"{title}{AGAIN}{place + 1}" if title in columns else title] = cells[place]
    return Columns(path, numbers, columns, header.sheet.separator)


def typed(
    path: Path,
    numbers: Sequence[int],
    cells: Mapping[str, list[Cell]],
    kinds: Mapping[str, str],
    required: Collection[str],
    separator: str | None,
) -> pd.DataFrame:
    """The cells as values of their columns' kinds. A column without any value is left out."""
    import pandas as pd

    distinct = {name: list(dict.fromkeys(column)) for name, column in cells.items()}
    marks = decimal_marks(cell for name in cells if kinds[name] in NUMERIC for cell in distinct[name])

    table = pd.DataFrame(index=pd.Index(numbers))
    for name, column in cells.items():
        kind = kinds[name]
        mark = _decimal_mark(distinct[name], marks, separator) if kind in NUMERIC else None
        texts = one_spelling(column, kind == "category") if kind in TEXTS else {}
        values = {}
        for cell in distinct[name]:
            try:
                if not is_missing(cell, kind):
                    values[cell] = texts[cell] if texts else parse(cell, kind, mark)
                elif name in required:
                    raise ValueError("is missing. Fill it in, or remove the row")
            except ValueError as cause:
                what = name if cell == "" else f"{name} {str(cell)[:60]!r}"
                raise UserError(f"{path}, row {numbers[column.index(cell)]}: {what} {cause}.") from None
        if values:
            dtype = (REQUIRED_TYPES if name in required else OPTIONAL_TYPES)[kind]
            table[name] = pd.Series([values.get(cell) for cell in column], index=table.index, dtype=dtype)
    return table


def read_table(
    path: str | Path,
    columns: Mapping[str, str],
    optional: Mapping[str, str] = {},
    aliases: Mapping[str, Sequence[str]] = {},
    unique: Sequence[str] = (),
) -> pd.DataFrame:
    """The named columns of a CSV file or a workbook, indexed by the file's row numbers.

    `columns` and `optional` map a name to its kind: `text`, `category` (text whose case does not count),
    `number`, `integer`, `flag` or `probability`. An empty cell is an error in a required column and a missing
    value in an optional one. An optional column that is absent or wholly empty is left out; optional integers
    and flags have pandas' nullable types.
    `aliases` gives a column's other titles in order of preference, where "" is the first column without a
    title. No two rows may agree in all of the `unique` columns.
    """
    path = existing_file(path)
    kinds = {**optional, **columns}
    titles = {name: (name, *aliases.get(name, ())) for name in (*columns, *optional)}
    header = _find_header(path, lambda row: [name for name in columns if not _places(row, titles[name])])
    numbers, cells = _read_cells(path, header, titles)
    known = {_plain(title) for options in titles.values() for title in options}
    unused = [title for title in header.cells if _plain(title) not in known]
    mention_near_misses(path, [name for name in titles if name not in cells], unused)
    table = typed(path, numbers, cells, kinds, columns, header.sheet.separator)
    keys = [name for name in unique if name in table]
    if keys:
        refuse_repeats(path, table, keys)
    return table


def find_table(folder: str | Path, stem: str) -> Path | None:
    """A folder's `stem.csv`, `stem.tsv` or `stem.xlsx`, in any case."""
    names = [stem + suffix for suffix in TABLE_SUFFIXES]
    found = sorted(path for path in Path(folder).glob("*") if path.name.lower() in names)
    if len(found) > 1:
        raise UserError(f"{folder} has {' and '.join(path.name for path in found)}. Keep only one of them.")
    return found[0] if found else None
