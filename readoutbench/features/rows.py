"""Features as they come: a table or an array with a row for each stimulus, made into a feature file."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from readoutbench.cache import cached_file, digest, file_digest
from readoutbench.cache.code import code_digest
from readoutbench.datasets import Item
from readoutbench.errors import UserError, some, unknown
from readoutbench.files.arrays import read_arrays
from readoutbench.files.cells import Cell
from readoutbench.files.folders import existing_file
from readoutbench.files.sheets import Row, read_sheets
from readoutbench.files.tables import HEADER_WITHIN_ROWS, TABLE_SUFFIXES, typed
from readoutbench.progress import say
from readoutbench.store import check_width, write_features
from readoutbench.tokens import Tokens

FLAG = "--rep-option"
OPTIONS = ("ids", "features")
# Columns that describe a stimulus. Among the features, they would give the answer away.
NOT_FEATURES = ("label", "split", "group", "scenario")

# Gives the id that each name means, or NaN.
Matcher = Callable[[pd.Series], pd.Series]


@dataclass(frozen=True)
class Rows:
    names: list[str]  # as the file has them
    values: np.ndarray  # (rows, numbers)


def _filled_rows(path: Path, place: int) -> list[Row]:
    return [(number, cells) for number, cells in read_sheets(path)[place].rows if any(c != "" for c in cells)]


def _sheet_with_ids(path: Path, match: Matcher) -> tuple[int, str | None]:
    """Which way of seeing the file has stimuli in its first column, and its separator."""
    seen: list[str] = []
    for place, sheet in enumerate(read_sheets(path)):
        try:
            firsts = [str(cells[0]) for _, cells in islice(sheet.rows, HEADER_WITHIN_ROWS) if len(cells) > 1]
        except UserError:  # a wrong separator makes good quoting look bad
            continue
        if match(pd.Series(firsts, dtype=object)).notna().any():
            return place, sheet.separator
        seen = seen or firsts
    raise UserError(
        f"{path} names no stimulus in its first column, which has {some(map(repr, seen), 3) or 'nothing'}. "
        "Give each row a stimulus's id first, and then its numbers."
    )


def _numbers(path: Path, rows: Sequence[Row], separator: str | None) -> np.ndarray:
    cells = [row[1:] for _, row in rows]
    try:
        return np.array(cells, float)
    except ValueError:  # the slow reader knows decimal commas, and names the cell that is wrong
        columns: dict[str, list[Cell]] = {
            f"column {place}": list(column) for place, column in enumerate(zip(*cells, strict=True), 2)
        }
        kinds = dict.fromkeys(columns, "number")
        return typed(path, [number for number, _ in rows], columns, kinds, kinds, separator).to_numpy(float)


def _from_table(path: Path, match: Matcher) -> Rows:
    """Whatever stands above the first row that names a stimulus is a title or a header."""
    place, separator = _sheet_with_ids(path, match)
    rows = _filled_rows(path, place)
    stimuli = match(pd.Series([str(cells[0]) for _, cells in rows]))
    start = int(stimuli.notna().argmax())
    titles = [cell for _, cells in rows[:start] for cell in cells[1:] if str(cell).lower() in NOT_FEATURES]
    if titles:
        raise UserError(f"{path} has the column {titles[0]!r}, which is no feature; remove it.")
    rows = rows[start:]
    width = max(column for _, cells in rows for column, cell in enumerate(cells, 1) if cell != "")
    even = [(number, [*cells, *[""] * width][:width]) for number, cells in rows]
    return Rows([str(cells[0]) for _, cells in rows], _numbers(path, even, separator))


def _one_array(path: Path, arrays: Mapping[str, np.ndarray], role: str, name: str | None) -> np.ndarray:
    """The array that the user names; else the one that is called as its role; else the only one that fits."""
    if name is not None and name not in arrays:
        raise unknown(f"array in {path}:", name, arrays)
    if name is not None or role in arrays:
        return arrays[name or role]
    if role == "ids":
        fitting = [key for key, array in arrays.items() if array.dtype.kind in "US"]
    else:
        fitting = [key for key, array in arrays.items() if array.dtype.kind in "fiub" and array.size > 1]
    if len(fitting) == 1:
        return arrays[fitting[0]]
    if role == "ids" and not fitting:
        raise UserError(
            f"{path} does not say which stimulus each row is. Give {FLAG} ids=FILE, a text file with the "
            "rows' ids, one on each line."
        )
    raise UserError(f"{path} holds {some(arrays, 12) or 'no array'}; name one with {FLAG} {role}=NAME.")


def _ids_file(options: Mapping[str, str]) -> Path | None:
    path = Path(options.get("ids", "")).expanduser()
    return path if path.is_file() else None


def _as_names(ids: np.ndarray) -> list[str]:
    if ids.dtype.kind == "f":  # MATLAB keeps whole numbers so
        return [f"{number:.15g}" for number in ids.ravel()]
    texts = np.char.decode(ids, "utf-8") if ids.dtype.kind == "S" else ids.astype(str)
    return [text.strip() for text in texts.ravel().tolist()]


def _from_arrays(path: Path, options: Mapping[str, str]) -> Rows:
    arrays = read_arrays(path)
    listed = _ids_file(options)
    if listed:
        names = [str(cells[0]) for _, cells in _filled_rows(listed, 0)]
    elif "ids" in options and options["ids"] not in arrays:
        raise UserError(f"{FLAG} ids={options['ids']} is neither a file nor an array in {path}; check it.")
    else:
        ids = _one_array(path, arrays, "ids", options.get("ids"))
        arrays = {name: array for name, array in arrays.items() if array is not ids}
        names = _as_names(ids)
    values = _one_array(path, arrays, "features", options.get("features"))
    if values.dtype.kind not in "fiub":
        raise UserError(f"{path}: the features are of the type {values.dtype}; give real numbers.")
    if values.shape[:1] != (len(names),):
        fix = "Transpose it" if len(names) in values.shape else "Give one id for each row, and no header"
        raise UserError(
            f"{path} has features of shape {values.shape}, and there are {len(names):,} ids. {fix}."
        )
    return Rows(names, values.reshape(len(names), math.prod(values.shape[1:])))


def _whole_stimuli(items: Sequence[Item]) -> list[Item]:
    """One item for each stimulus, under the stimulus's own id."""
    firsts = {item.stimulus: item for item in reversed(items)}
    return [replace(item, id=name) for name, item in sorted(firsts.items())]


def items_in(ids: Collection[str], items: Sequence[Item]) -> list[Item]:
    """What rows with these ids stand for: a task's items if any is named, and else whole stimuli."""
    parts = {item.id for item in items if item.id != item.stimulus}
    return _whole_stimuli(items) if parts.isdisjoint(ids) else sorted(items, key=lambda item: item.id)


def _joined(path: Path, rows: Rows, ids: pd.Series, wanted: Sequence[str]) -> np.ndarray:
    """(wanted, numbers), given the id of each of the rows, or NaN."""
    twice = ids[ids.notna() & ids.duplicated()]
    if len(twice):
        raise UserError(f"{path} has several rows for {some(twice.unique())}; keep one, or their mean.")
    row_of = {name: row for row, name in ids.dropna().items()}
    strange = pd.Series(rows.names)[ids.isna()]
    missing = [name for name in wanted if name not in row_of]
    if missing:
        hint = f" It has unknown ids: {some(strange, 3)}." if len(strange) else ""
        raise UserError(
            f"{path} lacks {len(missing):,} of the {len(wanted):,} stimuli: {some(missing)}. "
            f"Add a row for each.{hint}"
        )
    if len(strange):
        say(f"{path}: the rows of unknown ids are not used: {some(strange, 3)}.")
    check_width(1, rows.values.shape[1], str(path))
    values = np.asarray(rows.values[[row_of[name] for name in wanted]], np.float32)
    broken = np.array(wanted)[~np.isfinite(values).all(axis=1)]
    if len(broken):
        raise UserError(f"{path} holds NaN or infinite values for {some(broken)}; fill them in.")
    return values


def as_feature_file(path: Path, items: Sequence[Item], match: Matcher, options: Mapping[str, str]) -> Path:
    """A feature file in the cache, with one token for each of the `items_in` the user's file."""
    path = existing_file(path)
    is_table = path.suffix.lower() in TABLE_SUFFIXES
    if is_table and options:
        raise UserError(f"{path} has its ids in its first column; leave out {FLAG} {some(options)}.")
    for name in options:
        if name not in OPTIONS:
            raise unknown(FLAG, name, OPTIONS)

    def write(draft: Path) -> None:
        rows = _from_table(path, match) if is_table else _from_arrays(path, options)
        ids = match(pd.Series(rows.names, dtype=object))
        wanted = items_in(set(ids.dropna()), items)
        values = _joined(path, rows, ids, [item.id for item in wanted])
        write_features(draft, wanted, [Tokens(values[:, None])], (1, values.shape[1]), {})

    listed = _ids_file(options)
    content = [file_digest(path), listed and file_digest(listed), dict(options)]
    needed = sorted((item.id, item.stimulus, item.frames) for item in items)
    return cached_file("features", f"{digest(content, needed, code_digest(__name__))}-rows.h5", write)
