"""Which trials were practice. The word alone does not settle it, since a group or a condition may bear it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from readoutbench.errors import UserError
from readoutbench.files.cells import FLAGS, Cell
from readoutbench.files.studies.logs import Log, where
from readoutbench.files.studies.trials import Trials

WORD = re.compile(r"(is)?(prac(ti[cs]e)?|warmup)(\d+|trials?|block|proc|list|loop|phase|mode)?")
LONGEST_WORD = 30


@lru_cache(maxsize=4096)
def _says_practice(cell: Cell) -> bool:
    text = str(cell)
    return len(text) <= LONGEST_WORD and bool(WORD.fullmatch(re.sub(r"[\W_]", "", text.casefold())))


def _marked(log: Log, title: str) -> tuple[np.ndarray, bool]:
    """The rows that a column calls practice, and whether saying so is what the column is for."""
    cells = log.table.cells[title]
    if _says_practice(title):
        return where(cells, lambda cell: FLAGS.get(str(cell).lower()) or _says_practice(cell)), True
    if re.fullmatch(log.program.practice_only, title):
        return where(cells, lambda cell: cell != ""), True
    return where(cells, _says_practice), bool(re.fullmatch(log.program.phases, title, re.IGNORECASE))


def _is_practice(trials: Trials, title: str, marked: pd.Series, is_phase: bool, rows: pd.DataFrame) -> bool:
    """`rows` has each trial's `person`, and its `place` among that person's rows in its file."""
    people = marked.groupby(rows["person"]).agg(["sum", "size"])
    has_others = people["sum"] < people["size"]
    half_a_session = people.loc[has_others, "size"].median() / 2
    if rows.loc[marked, "place"].max() < half_a_session:
        return True
    someone_has_both = (has_others & (people["sum"] > 0)).any()
    if not someone_has_both and not is_phase:
        return False  # it names a group of people
    takes_nobody = someone_has_both and (people.loc[~has_others, "size"] < half_a_session).all()
    if (is_phase and takes_nobody) or trials.options.get("practice") == "drop":
        return True
    raise UserError(
        f"{trials.path}: the column {title!r} calls {marked.sum():,} of {len(marked):,} trials practice, but "
        "they are not just the start of each session, and may be a condition. Leave them out with "
        f"{trials.give('practice', 'drop')}, or score them with {trials.give('ignore', title)}."
    )


def without_practice(trials: Trials, logs: Sequence[Log]) -> list[Log]:
    if trials.options.get("practice") == "keep" or not logs:
        return list(logs)
    ends = np.cumsum([len(log) for log in logs])
    marks: dict[str, np.ndarray] = {}
    phases = set()
    for log, end in zip(logs, ends, strict=True):
        passed_over = log.dismissed().union(log.roles.named("participant"), *log.shown.values())
        for title in [title for title in log.table.cells if title not in passed_over]:
            marked, is_phase = _marked(log, title)
            if marked.any():
                marks.setdefault(title, np.zeros(ends[-1], bool))[end - len(log) : end] = marked
            if is_phase:
                phases.add(title)
    if not marks:
        return list(logs)

    files = [str(log.table.path) for log in logs for _ in range(len(log))]
    names = [name.casefold() for log in logs for name in log.names()]
    rows = pd.DataFrame(
        {"file": files, "person": [name or file for name, file in zip(names, files, strict=True)]}
    )
    rows["place"] = rows.groupby(["file", "person"]).cumcount() + 1
    practice = np.zeros(len(rows), bool)
    # Columns that are meant for it go first, and another that only repeats them raises no doubt.
    for title in sorted(marks, key=lambda title: title not in phases):
        adds_rows = (marks[title] & ~practice).any()
        if adds_rows and _is_practice(trials, title, pd.Series(marks[title]), title in phases, rows):
            practice |= marks[title]
            trials.notes.append(f"The column {title} marks the practice trials.")
            trials.practice_titles.add(title)
    trials.left_out["for practice"] += int(practice.sum())
    return [log.without(own) for log, own in zip(logs, np.split(practice, ends[:-1]), strict=True)]
