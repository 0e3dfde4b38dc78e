"""Columns that were given no role. One that could change the score stops the run, and the rest are listed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from readoutbench.errors import UserError, some
from readoutbench.files.cells import Cell

MOST_LISTED = 30


def loose_cells(cells: Sequence[Cell], index: pd.Index) -> pd.Series:
    """An unused column as text whose letter case does not count, with NaN for an empty cell."""
    texts = {cell: str(cell).casefold() for cell in set(cells) if cell != ""}
    return pd.Series([texts.get(cell) for cell in cells], index, object)


def varies_within(cells: pd.Series, parts: pd.Series | list[pd.Series]) -> bool:
    """Whether any two rows of one part have different cells."""
    return bool((cells.groupby(parts, dropna=False).nunique(dropna=False) > 1).any())


def joins_groups(cells: pd.Series, groups: pd.Series, explained_by: Iterable[pd.Series] = ()) -> bool:
    """Whether rows of different groups share a value, which not all rows have.

    A column that only follows one of `explained_by`, such as the label in other words, joins nothing.
    """
    if cells.nunique(dropna=False) < 2:
        return False
    if any(not varies_within(cells, known) for known in explained_by):
        return False
    filled = cells.notna()
    return varies_within(groups[filled], cells[filled])


def option(name: str, value: str) -> str:
    """`name=value` as it must be typed in a shell."""
    plain = all(letter.isalnum() or letter in "_-.," for letter in name + value)
    return f"{name}={value}" if plain else f'"{name}={value}"'


def undeclared(
    path: Path,
    suspects: Sequence[str],
    does: str,
    namings: Sequence[str],
    options: Mapping[str, str],
    flag: str,
) -> UserError:
    """The error for unused columns that could change the score. `does` says how; `namings` might fit."""
    dismissed = [options["ignore"]] if options.get("ignore") else []
    dismissal = option("ignore", ",".join([*dismissed, *suspects]))
    return UserError(
        f"{path}: the column {some(map(repr, suspects), 12)} is not used, yet {does}, so it could change "
        f"the score. Use it with {flag} {' or '.join(namings)}, or dismiss it with {flag} {dismissal}."
    )


def list_unused(titles: Iterable[str]) -> list[str]:
    """A note for the result, if there are any."""
    listed = some(sorted(titles), MOST_LISTED)
    return [f"Columns not used: {listed}."] if listed else []
