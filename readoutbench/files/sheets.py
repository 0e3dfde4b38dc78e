"""The rows of delimited text, an Excel workbook or an E-Prime log, before any meaning is given to them."""

from __future__ import annotations

import codecs
import csv
import io
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from readoutbench.errors import UserError
from readoutbench.files.cells import Cell

MAX_BYTES = 256 * 2**20
MAX_ROWS = 1_000_000
MAX_COLUMNS = 16_384
MAX_WORKBOOK_CELLS = 20_000_000  # counting the empty ones before a row's last
SEPARATORS = ",;\t| "
INVISIBLE = "\ufeff\u200b"
RESAVE = 'Save it as "CSV UTF-8" or as an .xlsx workbook.'

Row = tuple[int, list[Cell]]  # the row's number as a spreadsheet shows it, and its trimmed cells


@dataclass(frozen=True)
class Sheet:
    """One way to see a file as rows: a workbook's sheet, or text split at one separator."""

    rows: Iterator[Row]
    title: str | None = None
    separator: str | None = None


def _over_limit(path: Path) -> UserError:
    return UserError(
        f"{path} is over the limit of {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns or {MAX_BYTES // 2**20} MiB "
        f"(for a workbook: unpacked, and {MAX_WORKBOOK_CELLS:,} cells). Keep only what is needed."
    )


def _trimmed(value: object) -> Cell:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return int(value) if value % 1 == 0 else value
    return "" if value is None else str(value).strip().strip(INVISIBLE)


def _text(path: Path, content: bytes, encoding: str | None) -> str:
    try:
        return content.decode(encoding or "utf-8-sig")
    except LookupError:
        raise UserError(f"{encoding!r} is no text encoding. Give one such as utf-16 or cp1252.") from None
    except UnicodeError:
        marked = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        likely = "it is marked as UTF-16" if marked else "Excel on Windows saves cp1252"
        raise UserError(
            f"{path} is not {encoding or 'UTF-8'} text ({likely}). {RESAVE} Tables of trials also take "
            f"the option encoding={'utf-16' if marked else 'cp1252'}."
        ) from None


def _eprime_rows(text: str) -> Iterator[Row]:
    """A row for each innermost frame of the log, with the values of the frames round it and of the header."""
    trials: list[tuple[int, dict[str, str]]] = []
    header: dict[str, str] = {}
    values = header
    level = 0
    for line in map(str.strip, text.splitlines()):
        name, colon, value = line.partition(":")
        if name == "Level" and value.strip().isdecimal():
            values = {}
            level = int(value)
        elif colon:
            values[name] = value.strip()
        elif line == "*** LogFrame End ***":  # a frame is written after those inside it
            inner = []
            while trials and trials[-1][0] > level:
                inner.append(trials.pop()[1])
            inner.reverse()
            trials += [(level, values | one) for one in inner or [{}]]
    titles = list(header | {name: "" for _, one in trials for name in one})
    yield 1, list(titles)
    for number, (_, one) in enumerate(trials, 2):
        yield number, [one.get(title, header.get(title, "")) for title in titles]


def _text_rows(path: Path, text: str, separator: str) -> Iterator[Row]:
    row_lines: list[str] = []

    def lines() -> Iterator[str]:
        for line in io.StringIO(text, newline=""):
            if line.count(separator) > MAX_COLUMNS:
                raise _over_limit(path)
            row_lines.append(line)
            yield line

    number = 0
    try:
        for cells in csv.reader(lines(), delimiter=separator, skipinitialspace=True):
            # Loose quoting is harmless within a line. Across lines, it swallows the rows between.
            if len(row_lines) > 1:
                next(csv.reader(row_lines, delimiter=separator, skipinitialspace=True, strict=True))
            row_lines.clear()
            number += 1
            yield number, [cell.strip().strip(INVISIBLE) for cell in cells]
    except csv.Error as error:
        raise UserError(
            f"{path}, row {number + 1}: a quotation mark is out of place, or a cell is too long ({error}). "
            "Close each quoted cell right before its separator."
        ) from None


WORKBOOK_FAULTS = (zipfile.BadZipFile, zlib.error, OSError, LookupError, ValueError, TypeError, SyntaxError)


def _bad_workbook(path: Path) -> UserError:
    return UserError(f"{path} is damaged, or is not an Excel workbook. {RESAVE}")


def _workbook_rows(path: Path, sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs declare a smaller range than they fill
    cells = 0
    try:
        for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
            cells += len(values)
            if number > MAX_ROWS or cells > MAX_WORKBOOK_CELLS:
                raise _over_limit(path)
            yield number, [_trimmed(value) for value in values]
    except WORKBOOK_FAULTS:
        raise _bad_workbook(path) from None


def _workbook_sheets(path: Path, content: bytes) -> list[Sheet]:
    import openpyxl

    try:
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist()) > MAX_BYTES:
            raise _over_limit(path)
        with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
            book = openpyxl.load_workbook(
                io.BytesIO(content), read_only=True, data_only=True, keep_links=False
            )
    except WORKBOOK_FAULTS:
        raise _bad_workbook(path) from None
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    return [Sheet(_workbook_rows(path, sheet), title=sheet.title) for sheet in visible]


def read_sheets(path: Path, encoding: str | None = None) -> list[Sheet]:
    """Every way to see the file as rows. Rows are read when they are asked for."""
    if path.stat().st_size > MAX_BYTES:
        raise _over_limit(path)
    content = path.read_bytes()
    if content.startswith(b"PK\x03\x04"):
        return _workbook_sheets(path, content)
    if max(content.count(b"\n"), content.count(b"\r")) > MAX_ROWS:
        raise _over_limit(path)
    text = _text(path, content, encoding)
    if text.lstrip(INVISIBLE).startswith("*** Header Start ***"):
        return [Sheet(_eprime_rows(text))]
    return [Sheet(_text_rows(path, text, separator), separator=separator) for separator in SEPARATORS]
