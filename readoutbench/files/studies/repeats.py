"""Several answers to one stimulus: copies, true repeats, or people and conditions that were run together."""

from __future__ import annotations

import pandas as pd

from readoutbench.files.studies.trials import FEWEST_TRIALS, Trials
from readoutbench.files.unused import option, undeclared, varies_within


def _occasions(trials: Trials) -> pd.Series:
    """A number for each pairing of a person and a stimulus."""
    return trials.rows.groupby([trials.who(), "id"], dropna=False).ngroup()


def drop_copies(trials: Trials) -> None:
    """Rows that were pasted twice, and files that are there under two names. Only times can show these."""
    if "rt" not in trials.rows:
        return
    rows = trials.rows
    who = trials.who()
    timed = rows["rt"] > 0
    records = pd.util.hash_pandas_object(rows.filter(["id", "rt", "response", "correct"]), index=False)
    again = timed & pd.DataFrame({"who": who, "record": records}).duplicated()
    again &= again.groupby(who).transform("sum") >= FEWEST_TRIALS

    sessions = records[timed].groupby(who).apply(frozenset)
    different_times = rows.loc[timed, "rt"].groupby(who).nunique()
    copies = sessions.index[sessions.duplicated() & (different_times >= FEWEST_TRIALS)]
    trials.leave_out(again | who.isin(copies), "that are copies of others")


def _refuse_divided_people(trials: Trials) -> None:
    """Files that share a value, and no stimulus, may be the blocks of one person."""
    rows = trials.rows

    def joins_files(cells: pd.Series) -> bool:
        if cells.nunique() < 2 or varies_within(cells, rows["file"]):
            return False
        each_has_several = rows["file"].groupby(cells).nunique().min() > 1
        return each_has_several and not varies_within(rows["file"], [cells, rows["id"]])

    if trials.files_are_people and "participant" not in trials.options:
        trials.refuse_unused(joins_files, "it joins files that could be one person's", "participant")


def refuse_telling_columns(trials: Trials) -> None:
    """An unused column that tells a person's answers to one stimulus apart may name people or conditions."""
    _refuse_divided_people(trials)
    occasions = _occasions(trials)
    repeated = occasions.duplicated(keep=False)
    if not repeated.any():
        return
    answers = [[trials.who(), trials.rows[role]] for role in ("response", "correct") if role in trials.rows]

    def tells_apart(cells: pd.Series) -> bool:
        # A time stamp differs on every row, and an answer in other words says nothing new.
        values_recur = cells.nunique() <= len(cells) / 2
        is_new = all(varies_within(cells, answer) for answer in answers)
        return values_recur and is_new and varies_within(cells[repeated], occasions[repeated])

    suspects = trials.suspects(tells_apart)
    if suspects:
        namings = [option("participant", suspects[0]), option(f"keep.{suspects[0]}", "VALUE")]
        does = "it tells apart repeated answers to a stimulus"
        raise undeclared(trials.path, suspects, does, namings, trials.options, trials.flag)


def keep_first_answers(trials: Trials) -> None:
    """Of a person's answers to one stimulus, the first counts, where the files show which that is."""
    rows = trials.rows
    is_counted = (
        "trial" in rows
        and rows["trial"].notna().all()
        and not rows.assign(who=trials.who()).duplicated(["who", "file", "trial"]).any()
    )
    if is_counted:
        trials.rows = rows = rows.sort_values(["file", "trial"])
    occasions = _occasions(trials)
    repeated = occasions.duplicated()
    if repeated.any() and "repeats" not in trials.options:
        take_first = trials.give("repeats", "first")
        if "participant" not in rows and "participant" not in trials.options and not is_counted:
            trials.refuse(
                repeated,
                "a stimulus is answered again, and no column names people. Name one with "
                f"{trials.give('participant', 'COLUMN')} or, if this is one person, give {take_first}",
            )
        trials.refuse(
            rows["file"] != rows["file"].groupby(occasions).transform("first"),
            "this participant answers the same stimuli in another file. Rename one if they are two people, "
            f"remove the later file, or give {take_first} to take the file whose name comes first",
        )
        if "rt" not in rows and not is_counted:  # only a log is in the order of time
            trials.refuse(
                repeated, f"a participant answers a stimulus twice. Keep one answer, or give {take_first}"
            )
    trials.leave_out(repeated, "that repeat a person's stimulus")
