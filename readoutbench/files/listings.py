"""A lab's table with a row for each stimulus, read by our column names or the user's declaration."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from readoutbench.errors import unknown
from readoutbench.files.tables import (
    Columns,
    mention_near_misses,
    read_columns,
    refuse_repeats,
    titled,
    typed,
)
from readoutbench.files.unused import joins_groups, list_unused, loose_cells, option, undeclared
from readoutbench.progress import say_once

FLAG = "--data-option"
# The roles that divide stimuli, besides `group`. A column that follows one of them says nothing new.
DIVIDING = ("label", "split", "scenario")


@dataclass(frozen=True)
class Listing:
    rows: pd.DataFrame  # as `read_table` gives them
    notes: list[str]  # for the result


def _refuse_groupings(
    table: Columns,
    rows: pd.DataFrame,
    unused: Sequence[str],
    roles: Sequence[str],
    options: Mapping[str, str],
) -> None:
    """Takes of one scene that are not known as such would be scored by a readout that trained on them."""
    groups = rows["group"].fillna(rows["file"]) if "group" in rows else rows["file"]
    # A label that is an amount may differ for every stimulus, and then explains any column.
    known = [rows[role] for role in DIVIDING if role in rows and rows[role].dtype != float]
    cells = {title: loose_cells(table.cells[title], rows.index) for title in unused}
    suspects = [title for title in unused if joins_groups(cells[title], groups, known)]
    if suspects:
        fitting = [role for role in ("group", "split", "scenario") if role in roles and role not in rows]
        namings = [option(role, suspects[0]) for role in fitting or ["group"]]
        raise undeclared(table.path, suspects, "it groups stimuli", namings, options, FLAG)


def size_notes(size: str) -> list[str]:
    """A folder has one size. Another is said at once, as the user may expect a short run, and recorded."""
    if size == "default":
        return []
    note = f"A folder has one size, so --size {size} uses all of its stimuli."
    if size == "tiny":
        note += " It shortens only the search and any training, and the result is not ranked."
    say_once(note)
    return [note]


def read_listing(
    path: Path,
    columns: Mapping[str, str],
    optional: Mapping[str, str],
    options: Mapping[str, str],
    other_options: Sequence[str] = (),
    prefix: tuple[str, str] | None = None,
) -> Listing:
    """`columns`, which include `file`, and `optional` are as for `read_table`.

    `options` are the user's: `ROLE=COLUMN`, `ignore=A,B`, `encoding`, and the caller's `other_options`.
    `prefix` is the start of further columns' titles, and their kind. They keep their titles.
    """
    kinds = {**columns, **optional}
    roles = list(kinds)
    known = [*roles, "ignore", "encoding", *other_options]
    for key in options:
        if key not in known:
            raise unknown(FLAG, key, known)

    def lacks(titles: Sequence[str]) -> list[str]:
        return [role for role in columns if not titled(options.get(role, role), titles)]

    table = read_columns(path, lacks, options.get("encoding"), FLAG)
    ignored = table.named(options.get("ignore", ""), "to ignore")
    declared = {role: table.named(options[role], f"for {role}") for role in roles if role in options}
    taken = set(ignored).union(*declared.values())
    titles = {}
    for role in roles:
        own = [title for title in titled(role, table.cells) if role in columns or title not in taken]
        found = declared.get(role, own)
        if found:
            titles[role] = table.only_one(found, role)
    if prefix:
        start, kind = prefix
        for title in table.cells:
            if title.casefold().startswith(start) and title not in (*ignored, *titles.values()):
                name = start + title[len(start) :]
                titles[name] = title
                kinds[name] = kind

    cells = {role: table.cells[title] for role, title in titles.items()}
    rows = typed(path, table.numbers, cells, kinds, columns, table.separator)
    refuse_repeats(path, rows, ["file"])
    unused = [title for title in table.filled() if title not in titles.values()]
    _refuse_groupings(table, rows, [title for title in unused if title not in ignored], roles, options)
    mention_near_misses(path, [role for role in optional if role not in titles], set(unused) - set(ignored))
    return Listing(rows, list_unused(unused))
