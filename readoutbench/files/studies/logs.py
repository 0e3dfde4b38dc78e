"""One file of a study, from its cells to a table with a column for each role."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from readoutbench.errors import UserError, some
from readoutbench.files.cells import FLAGS, Cell
from readoutbench.files.studies.filters import filters
from readoutbench.files.studies.programs import OURS, PLAIN, Program, first_values, recognise
from readoutbench.files.studies.roles import Roles
from readoutbench.files.studies.trials import ANSWERS, Request
from readoutbench.files.studies.wide import lengthened
from readoutbench.files.tables import MOST_TITLES, Columns, NoTable, read_columns, titled, typed
from readoutbench.files.unused import loose_cells

CHECK = "attention_passed"
BLANKS = {"", "null", "undefined", "na", "n/a", "nan"}  # as analysis software writes an empty cell
# Words for yes and no that fit one role only.
WORDS = {
    "correct": {"correct": "yes", "incorrect": "no", "wrong": "no"},
    "same": {"same": "yes", "different": "no", "mirror": "no", "mirrored": "no"},
}


def where(cells: Sequence[Cell], test: Callable[[Cell], object]) -> np.ndarray:
    found = {cell: bool(test(cell)) for cell in set(cells)}
    return np.array([found[cell] for cell in cells], bool)


def _meaning(role: str, cell: Cell) -> Cell:
    word = str(cell).lower()
    if word in BLANKS and role != "participant":
        return ""
    return WORDS.get(role, {}).get(word, cell)


@dataclass(frozen=True)
class Log:
    table: Columns
    program: Program
    request: Request
    shown: Mapping[str, list[str]]  # the titles of what a trial showed, by role
    missed: np.ndarray  # for each row, the share of its session's attention checks that were failed

    @cached_property
    def roles(self) -> Roles:
        return Roles(self.table, self.program, self.request)

    def __len__(self) -> int:
        return len(self.table.numbers)

    def column(self, titles: Sequence[str]) -> list[Cell]:
        """In each row, the first value under those of the titles that the file has."""
        columns = [self.table.cells[title] for title in titles if title in self.table.cells]
        if len(columns) == 1:
            return columns[0]
        return first_values(columns) if columns else [""] * len(self)

    def without(self, rows: np.ndarray) -> Log:
        if not rows.any():
            return self
        kept = (~rows).tolist()
        cells = {title: list(compress(column, kept)) for title, column in self.table.cells.items()}
        table = replace(self.table, numbers=list(compress(self.table.numbers, kept)), cells=cells)
        return replace(self, table=table, missed=self.missed[~rows])

    def names(self) -> list[str]:
        """Each row's participant, or "" for none."""
        return [str(name) for name in self.column(self.roles.named("participant"))]

    def shows_nothing(self) -> np.ndarray:
        titles = [title for own in self.shown.values() for title in own]
        return where(self.column(titles), lambda cell: _meaning("stimulus", cell) == "")

    def has_answers(self) -> bool:
        roles = self.roles
        return any(map(roles.named, ANSWERS)) or bool(roles.answering_parts())

    def dismissed(self) -> set[str]:
        """The titles that the user has dealt with, by ignoring them or by filtering on them."""
        columns = ",".join(one.column for one in filters(self.request.options))
        return {*self.roles.declared("ignore"), *titled(columns, self.table.cells)}


def _read(path: Path, request: Request) -> Columns:
    options = request.options

    def lacks(titles: Sequence[str]) -> list[str]:
        if options.get("wide") == "stimuli":
            title = options.get("participant", "participant")
            is_header = titled(title, titles) if title else sum(map(bool, titles)) > 1
            return [] if is_header else ["participant"]
        if recognise(titles) is not PLAIN:
            return []
        absent = [
            [role for role in roles if not titled(options.get(role, role), titles)] for roles in request.shown
        ]
        return min(absent, key=len)

    return read_columns(path, lacks, options.get("encoding"), request.flag)


def _shown(roles: Roles) -> dict[str, list[str]]:
    found = [{role: roles.shown(role) for role in kinds} for kinds in roles.request.shown]
    best = min(found, key=lambda titles: sum(not own for own in titles.values()))
    absent = [role for role, titles in best.items() if not titles]
    if absent:
        namings = " ".join(f"{roles.request.flag} {role}=COLUMN" for role in absent)
        raise NoTable(
            f"{roles.table.path} has no column {some(map(repr, absent))} with any value: it has "
            f"{some(map(repr, roles.table.filled()), MOST_TITLES)}. Say which is meant with {namings}."
        )
    return best


def _missed_checks(log: Log) -> np.ndarray:
    passed = pd.Series([FLAGS.get(str(cell).lower()) for cell in log.column([CHECK])], dtype=float)
    sessions = [np.array(log.names()), np.array(log.column(["session"]), str)]
    return 1 - passed.groupby(sessions).transform("mean").to_numpy()


def open_log(path: Path, request: Request) -> Log:
    """Raises `NoTable` if the file does not say what was shown."""
    table = _read(path, request)
    if "wide" in request.options:
        program = PLAIN
        table = lengthened(Roles(table, program, request))
    else:
        program = recognise(table.cells)
        table = replace(table, cells=program.tidied(table.cells))
    shown = _shown(Roles(table, program, request))
    log = Log(table, program, request, shown, np.zeros(len(table.numbers)))
    return replace(log, missed=_missed_checks(log)) if CHECK in table.cells else log


def _unit(log: Log, title: str) -> str | None:
    """The unit that a column of times states, by its title or by the program that wrote it."""
    if titled("rt_ms", [title]):
        return "ms"
    is_programs = title in log.program.names.get("rt", ()) or log.program.part_titles([title])
    return log.program.unit if is_programs else None


def _are_positions(log: Log, titles: Sequence[str]) -> np.ndarray:
    """jsPsych logs a click as the button's place in its row, counted from 0."""
    if log.program is OURS:
        return np.zeros(len(log), bool)
    if "trial_type" in log.table.cells:
        return where(log.column(["trial_type"]), lambda plugin: re.search("button-response", str(plugin)))
    return np.full(len(log), "button_pressed" in titles)


def trials_of(log: Log, titles: Mapping[str, list[str]]) -> pd.DataFrame:
    """A column for each role in `titles`, and what later steps need to know of the file."""
    request = log.request
    kinds = dict(request.optional)
    for required in request.shown:
        kinds |= required
    cells = {}
    for role, own in titles.items():
        column = log.column(own)
        meanings = {cell: _meaning(role, cell) for cell in set(column)}
        cells[role] = [meanings[cell] for cell in column]
    table = log.table
    try:
        rows = typed(table.path, table.numbers, cells, kinds, log.shown, table.separator)
    except UserError as error:
        raise UserError(
            f"{error} If that column holds something else, give {request.flag} ignore=COLUMN."
        ) from None
    if "rt" in rows and "response" in rows:
        rows["rt"] = rows["rt"].mask(rows["response"].isna())  # OpenSesame logs the time limit
    if "rt" in rows:
        rows["rt_title"] = titles["rt"][0]
        rows["rt_unit"] = _unit(log, titles["rt"][0])
    if log.program is OURS:
        for title in ("session", "started"):
            rows[title] = [str(cell) for cell in log.column([title])]
    return rows.assign(
        file=str(table.path),
        row=rows.index,
        separator=table.separator or "",
        missed=log.missed,
        is_position=_are_positions(log, titles.get("response", [])),
    )


def unused_of(log: Log, titles: Mapping[str, list[str]]) -> tuple[list[str], pd.DataFrame]:
    """The titles to list as unused, and the cells of those that could be a person or a condition."""
    used = {title for own in titles.values() for title in own}
    unused = [title for title in log.table.filled() if title not in used]
    bookkeeping = re.compile(log.program.bookkeeping, re.IGNORECASE)
    theirs = [title for title in unused if not bookkeeping.fullmatch(title)]
    other_answers = [title for title in unused if log.program.part_titles([title])]
    dismissed = log.dismissed()
    index = pd.RangeIndex(len(log))
    cells = {title: loose_cells(log.table.cells[title], index) for title in theirs if title not in dismissed}
    if log.request.options.get("wide") == "people":
        theirs = list(cells)  # a dismissed title may be someone's name
    return theirs + other_answers, pd.DataFrame(cells, index)
