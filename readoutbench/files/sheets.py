"""The rows of a delimited text file or an Excel workbook, before any meaning is given to them."""

from __future__ import annotations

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


def _text_rows(path: Path, content: bytes, separator: str) -> Iterator[Row]:
    text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", newline="")

    row_lines: list[str] = []

    def lines() -> Iterator[str]:
        for line in text:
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
            yield (number := number + 1), [cell.strip().strip(INVISIBLE) for cell in cells]
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. {RESAVE}") from None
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
            if number > MAX_ROWS or (cells := cells + len(values)) > MAX_WORKBOOK_CELLS:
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


def read_sheets(path: Path) -> list[Sheet]:
    """Every way to see the file as rows. Rows are read when they are asked for."""
    if path.stat().st_size > MAX_BYTES:
        raise _over_limit(path)
    content = path.read_bytes()
    if content.startswith(b"PK\x03\x04"):
        return _workbook_sheets(path, content)
    if max(content.count(b"\n"), content.count(b"\r")) > MAX_ROWS:
        raise _over_limit(path)
    return [Sheet(_text_rows(path, content, separator), separator=separator) for separator in SEPARATORS]
