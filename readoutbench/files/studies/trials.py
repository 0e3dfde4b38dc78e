"""What is asked of a study's files, and the trials that come of them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from readoutbench.errors import UserError, some
from readoutbench.files.unused import list_unused, option, undeclared

# The roles that any table of trials may have, and their kinds. `expected` is the right key.
LOGGED = {
    "participant": "text",
    "trial": "number",
    "rt": "number",
    "response": "text",
    "correct": "flag",
    "error": "flag",
    "expected": "text",
}
ANSWERS = ("rt", "response", "correct", "error")
CORRECTNESS = ("correct", "error", "expected")
FEWEST_TRIALS = 5  # fewer than this may be a false start, and show nothing about a person


@dataclass(frozen=True)
class Request:
    """What a task needs from a study. A role is mapped to its kind of column, as for `read_table`."""

    options: Mapping[str, str]  # the user's
    flag: str  # the command's option that gave them
    shown: Sequence[Mapping[str, str]]  # the sets of roles that can say what a trial showed; a table has one
    optional: Mapping[str, str]
    timed: bool  # whether times are scored, or responses
    other_options: Sequence[str] = ()  # that the caller reads itself


@dataclass
class Trials:
    """One row a trial, with its `file` and `row`, and an account of what was left out.

    The account goes into results, so it names no person and no file. Errors may name both.
    """

    path: Path
    options: Mapping[str, str]
    flag: str
    rows: pd.DataFrame = field(default_factory=pd.DataFrame)
    # The columns without a role that the user has not dismissed, indexed as `rows` is.
    unused: pd.DataFrame = field(default_factory=pd.DataFrame)
    unused_titles: set[str] = field(default_factory=set)  # for the account, dismissed or not
    practice_titles: set[str] = field(default_factory=set)  # of the columns that marked practice
    left_out: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    people: int = 0  # before any were left out
    files_are_people: bool = False  # whether any person is known only by a file

    def give(self, name: str, value: str = "") -> str:
        """An option as the user must type it."""
        return f"{self.flag} {option(name, value)}"

    def refuse(self, wrong: pd.Series, cause: str) -> None:
        wrong = wrong.fillna(False).astype(bool)
        if wrong.any():
            file = self.rows.loc[wrong, "file"].iloc[0]
            numbers = self.rows.loc[wrong & (self.rows["file"] == file), "row"].unique()
            noun = "rows" if len(numbers) > 1 else "row"
            raise UserError(f"{file}, {noun} {some(numbers)}: {cause}.")

    def suspects(self, could_matter: Callable[[pd.Series], bool]) -> list[str]:
        """The unused columns for which the test holds, on the rows that are left."""
        unused = self.unused.reindex(self.rows.index)
        return [str(title) for title, cells in unused.items() if could_matter(cells)]

    def refuse_unused(self, could_matter: Callable[[pd.Series], bool], does: str, *roles: str) -> None:
        """Stop if the test holds for an unused column. `does` says what it found; `roles` might fit."""
        suspects = self.suspects(could_matter)
        if suspects:
            namings = [option(role, suspects[0]) for role in roles]
            raise undeclared(self.path, suspects, does, namings, self.options, self.flag)

    def lacking(self, what: str, role: str) -> UserError:
        """The error for a study in which no column has a role that is needed."""
        columns = some(map(repr, sorted(self.unused_titles)), 30) or "none"
        return UserError(
            f"{self.path} has no {what}. Its unused columns are: {columns}. Name one with "
            f"{self.give(role, 'COLUMN')} or, if each is a person, give {self.give('wide', 'people')}."
        )

    def leave_out(self, chosen: pd.Series, why: str) -> None:
        self.left_out[why] += int(chosen.sum())
        self.rows = self.rows[~chosen].copy()

    def require_some(self) -> None:
        if self.rows.empty:
            raise UserError(f"{self.path} has no trial to use. {self.account()[0]}")

    def who(self) -> pd.Series:
        """Each row's participant, which is one and the same where the table names none."""
        return self.rows.get("participant", pd.Series("", self.rows.index))

    def remarks(self) -> list[str]:
        return [*self.notes, *list_unused(self.unused_titles - self.practice_titles)]

    def account(self, used: pd.Series | None = None) -> list[str]:
        """Notes for the result. `used` marks the rows that count, if not all do."""
        who = self.who() if used is None else self.who()[used]
        whose = f" from {who.nunique()} of {self.people} people" if self.people else ""
        reasons = "; ".join(f"{count:,} {why}" for why, count in self.left_out.items() if count)
        return [f"Used {len(who):,} trials{whose}. Rows left out: {reasons or 'none'}.", *self.remarks()]
