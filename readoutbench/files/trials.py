"""The one reader of people's trials: a table, or a folder of them, as experiment programs save them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from readoutbench.errors import UserError, some, unknown
from readoutbench.files.cells import FLAGS, Cell, one_spelling
from readoutbench.files.folders import find_files
from readoutbench.files.roles import Roles, answer, are_flags, titled, words
from readoutbench.files.tables import TABLE_SUFFIXES, NoTable, read_columns, typed

# What any table of trials may have. `expected` is the right key.
LOGGED = {
    "participant": "text",
    "trial": "number",
    "rt": "number",
    "correct": "flag",
    "error": "flag",
    "response": "text",
    "expected": "text",
}
ANSWERS = {"rt", "response", "correct"}
CHOICES = {
    "practice": ("drop", "keep"),
    "rt_unit": ("ms", "s"),
    "wild": ("drop", "keep"),
    "below_chance": ("stop", "keep"),
}
PRACTICE = re.compile(r"(is )?(prac(ti[cs]e)?|warm ?up) ?(\d+|trials?|block|proc|list|loop|phase|mode)?")
PRACTICE_LOOP = re.compile(r"prac.* (this n|keys|corr|rt|resp)")
CHECK = "attention_passed"
MOST_CHECKS_MISSED = 0.25

Columns = dict[str, list[Cell]]


@dataclass
class Trials:
    """One row a trial, with its `file` and `row`, and an account of what was left out."""

    path: Path
    options: Mapping[str, str]
    flag: str  # the command's option that gave `options`
    rows: pd.DataFrame = field(default_factory=pd.DataFrame)
    left_out: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    people: int = 0  # before any were left out

    def refuse(self, wrong: pd.Series, cause: str) -> None:
        if wrong.any():
            file = self.rows.loc[wrong, "file"].iloc[0]
            numbers = self.rows.loc[wrong & (self.rows["file"] == file), "row"]
            raise UserError(f"{file}, row{'s' * (len(numbers) > 1)} {some(numbers)}: {cause}.")

    def leave_out(self, chosen: pd.Series, why: str) -> None:
        self.left_out[why] += int(chosen.sum())
        self.rows = self.rows[~chosen]

    def require_some(self) -> None:
        if self.rows.empty:
            raise UserError(f"{self.path} has no trial to use. {self.account()[0]}")

    def who(self) -> pd.Series:
        """Each row's participant, which is one and the same where the table names none."""
        return self.rows.get("participant", pd.Series("", self.rows.index))

    def account(self, used: pd.Series | None = None) -> list[str]:
        """Notes for the result. `used` marks the rows that count, if not all do."""
        who = self.who() if used is None else self.who()[used]
        whose = f" from {who.nunique()} of {self.people} people" if self.people else ""
        reasons = "; ".join(f"{count:,} {why}" for why, count in self.left_out.items() if count)
        return [f"Used {len(who):,} trials{whose}. Rows left out: {reasons or 'none'}.", *self.notes]


def _check_options(trials: Trials, roles: Sequence[str], others: Sequence[str]) -> None:
    known = [*roles, *CHOICES, *others, "encoding", "yes", "keep.COLUMN", "drop.COLUMN"]
    for key, value in trials.options.items():
        if key not in known and not key.startswith(("keep.", "drop.")):
            raise unknown(trials.flag, key, known)
        if key in CHOICES and value not in CHOICES[key]:
            raise unknown(f"value of {key}", value, CHOICES[key])


def _where(cells: list[Cell], test: Callable[[Cell], object]) -> np.ndarray:
    found = {cell: bool(test(cell)) for cell in set(cells)}
    return np.array([found[cell] for cell in cells], bool)


def _practice(columns: Columns, count: int) -> np.ndarray:
    """Rows with a flag `practice`, with that word as a block's name, or from a loop that is called so."""
    found = np.zeros(count, bool)
    for title, cells in columns.items():
        if PRACTICE.fullmatch(words(title)) and are_flags(cells):
            found |= _where(cells, lambda cell: FLAGS.get(str(cell).lower()))
        elif PRACTICE_LOOP.fullmatch(words(title)):
            found |= _where(cells, lambda cell: answer(cell) != "")
        else:
            found |= _where(cells, lambda cell: str(cell)[:1] in "pPwW" and PRACTICE.fullmatch(words(cell)))
    return found


def _filters(trials: Trials) -> Iterator[tuple[str, str, Callable[[Cell], bool]]]:
    """For each `keep.COLUMN` and `drop.COLUMN`: the column, words for the account, and which cells go."""
    for key, values in trials.options.items():
        verb, _, column = key.partition(".")
        listed = {value.strip().casefold() for value in values.split(",")}

        def goes(cell: Cell, listed: set[str] = listed, dropping: bool = verb == "drop") -> bool:
            return (str(cell).casefold() in listed) == dropping

        if column:
            yield column, f"by {key}={values}", goes


def _unwanted(trials: Trials, path: Path, columns: Columns, shown: list[Cell]) -> np.ndarray:
    """The rows that are not trials to score, each counted under its first reason."""
    reasons = {
        "attention checks": _where(columns.get(CHECK, [""] * len(shown)), lambda cell: cell != ""),
        "that show no stimulus": _where(shown, lambda cell: cell == ""),
    }
    if trials.options.get("practice") != "keep":
        reasons["for practice"] = _practice(columns, len(shown))
    for column, why, goes in _filters(trials):
        if column != "participant":  # people are named later, when every file has been read
            titles = titled(column, columns)
            if not titles:
                raise UserError(f"{path} has no column {column!r} to filter by: it has {some(columns, 9)}.")
            reasons[why] = _where(columns[titles[0]], goes)
    unwanted = np.zeros(len(shown), bool)
    for why, chosen in reasons.items():
        trials.left_out[why] += int((chosen & ~unwanted).sum())
        unwanted |= chosen
    return unwanted


def _merged(columns: Columns, titles: Sequence[str], logged: bool) -> list[Cell]:
    """In each row, the first value that these columns have."""
    rows = zip(*(map(answer, columns[title]) if logged else columns[title] for title in titles), strict=True)
    return [next((cell for cell in row if cell != ""), "") for row in rows]


def _read_file(
    trials: Trials, path: Path, roles: Roles, shown: Sequence[Mapping[str, str]], optional: Mapping[str, str]
) -> pd.DataFrame:
    def lacking(kinds: Mapping[str, str], titles: Sequence[Cell]) -> list[str]:
        return [roles.declared.get(role) or role for role in kinds if not roles.candidates(role, titles)]

    read = read_columns(
        path,
        lambda row: min((lacking(kinds, row) for kinds in shown), key=len),
        trials.options.get("encoding"),
    )
    numbers, columns, separator = read.numbers, read.cells, read.separator
    required = next(kinds for kinds in shown if not lacking(kinds, list(columns)))
    names = [title for role in required for title in roles.candidates(role, columns)]
    kept = ~_unwanted(trials, path, columns, _merged(columns, names, logged=True))
    if not kept.any():
        return pd.DataFrame()

    every = columns
    columns = {title: list(compress(cells, kept)) for title, cells in columns.items()}
    kinds = {**optional, **required}
    titles = roles.assign(path, kinds, columns)
    cells: Columns = {role: [""] for role in required}
    for role, own in titles.items():
        cells[role] = _merged(columns, own, kinds[role] == "flag" or role in LOGGED.keys() - {"participant"})
    table = typed(path, list(compress(numbers, kept)), cells, kinds, required, separator)
    if CHECK in every:
        passed = pd.Series([FLAGS.get(str(cell).lower()) for cell in every[CHECK]], dtype=float)
        who = every[titles["participant"][0]] if "participant" in titles else [""] * len(passed)
        table["missed"] = 1 - passed.groupby(np.array(who, str)).transform("mean")[kept].to_numpy()
    renamed = [
        f"{role} from {', '.join(one)}"
        for role, one in titles.items()
        if words(one[0]).removesuffix(" ms") != words(role)
    ]
    if renamed:
        trials.notes.append(f"Read {'; '.join(renamed)}.")
    return table.assign(file=str(path), row=table.index, rt_title=titles.get("rt", [""])[0])


def _name_people(trials: Trials) -> None:
    """Where there are several files, one that names nobody, or the same as all others, is a person."""
    rows = trials.rows
    named = rows.get("participant", pd.Series(None, rows.index, object))
    if rows["file"].nunique() > 1:
        unnamed = ~named.notna().groupby(rows["file"]).transform("any") | (named.nunique() == 1)
        if unnamed.any() and not (trials.options.get("participant") and named.notna().all()):
            names = {file: Path(file).relative_to(trials.path).as_posix() for file in rows["file"].unique()}
            named = named.mask(unnamed, rows["file"].map(names))
            trials.notes.append("Files that do not tell participants apart count as one person each.")
    if named.notna().any():
        rows["participant"] = named.map(one_spelling(named.dropna(), loosely=True))
        trials.people = rows["participant"].nunique()
        split = rows.groupby("participant")["file"].nunique().loc[lambda files: files > 1]
        if len(split):
            trials.notes.append(f"These are each one person with several files: {some(split.index)}.")
    for column, why, goes in _filters(trials):
        if column == "participant":
            trials.leave_out(trials.who().map(goes).astype(bool), why)


def read_trials(
    path: Path,
    options: Mapping[str, str],
    flag: str,
    shown: Sequence[Mapping[str, str]],
    optional: Mapping[str, str] = LOGGED,
    other_options: Sequence[str] = (),
    timed: bool = True,
) -> Trials:
    """The trials in a table, or in every table of a folder, less practice and inattentive people.

    `shown` lists the sets of columns, by role and kind, that can say what a trial showed: a table must have
    one set. `options` are the user's, given with `flag`: a role's column, `encoding`, `keep.COLUMN`, ...
    `timed` is false where responses are scored, and times are not.
    """
    trials = Trials(path, options, flag)
    _check_options(
        trials, list(dict.fromkeys(role for kinds in (*shown, optional) for role in kinds)), other_options
    )
    roles = Roles(options, flag, timed)
    tables = []
    strays: dict[str, NoTable | None] = {}
    for file in find_files(path, (*TABLE_SUFFIXES, ".txt")) if path.is_dir() else [path]:
        try:
            tables.append(_read_file(trials, file, roles, shown, optional))
        except NoTable as error:
            strays[file.name] = error
    if not tables:
        cause = next(iter(strays.values()), f"{path} has no .csv, .tsv, .txt or .xlsx table of trials.")
        raise NoTable(f"{cause} A column with another title can be named with {flag} ROLE=COLUMN.")
    # Lists of conditions lie beside the logs that they were run from.
    answered = [table for table in tables if ANSWERS & set(table)]
    lists = [table for table in tables if answered and len(table) and not ANSWERS & set(table)]
    strays |= dict.fromkeys(Path(table["file"].iloc[0]).name for table in lists)
    trials.rows = pd.concat(answered or tables, ignore_index=True)
    trials.require_some()
    trials.notes = list(dict.fromkeys(trials.notes))[:3]
    if strays:
        trials.notes.append(f"Files without trials were passed over: {some(strays)}.")
    if roles.unused:
        trials.notes.append(f"Columns not used: {some(sorted(roles.unused), 12)}.")
    _name_people(trials)
    if "missed" in trials.rows and (failed := trials.rows["missed"] > MOST_CHECKS_MISSED).any():
        who = some(trials.who()[failed].unique())
        trials.leave_out(failed, f"from people who missed over a quarter of the attention checks ({who})")
    trials.require_some()
    return trials
