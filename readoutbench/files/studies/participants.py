"""Who gave each trial, and which of a person's sessions counts. Only the user leaves anyone out."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from readoutbench.errors import UserError, some
from readoutbench.files.cells import one_spelling
from readoutbench.files.studies.trials import FEWEST_TRIALS, Trials

MOST_CHECKS_MISSED = 0.25


def name_people(trials: Trials) -> None:
    """Among several files, one that names nobody is one person."""
    rows = trials.rows
    names = rows.get("participant", pd.Series(None, rows.index, object))
    files = rows["file"].unique()
    if len(files) > 1:
        is_named = names.notna().groupby(rows["file"]).transform("any")
        may_be_a_default = "started" not in rows and "participant" not in trials.options
        if is_named.all() and names.nunique() == 1 and may_be_a_default:
            raise UserError(
                f"All {len(files)} files in {trials.path} name the participant {names.dropna().iloc[0]!r}. "
                f"If each is another person's, give {trials.give('participant')}. If they are one person's, "
                f"confirm the column with {trials.give('participant', 'COLUMN')}."
            )
        if not is_named.all():
            own_names = {file: Path(file).relative_to(trials.path).as_posix() for file in files}
            names = names.where(is_named, rows["file"].map(own_names))
            trials.files_are_people = True
            trials.notes.append("Each file that names no participant is one person.")
    elif names.isna().all() and trials.options.get("wide") == "stimuli":
        names = "row " + rows["row"].astype(str)
    if names.notna().any():
        rows["participant"] = names.map(one_spelling(names.dropna(), loosely=True))
        trials.people = rows["participant"].nunique()


def _keep_first_attempts(trials: Trials) -> None:
    """Our experiment says when each session began, and may save one session several times."""
    if "started" not in trials.rows:
        return
    rows = trials.rows
    given = rows["started"].fillna("")
    started = pd.to_datetime(given.mask(given == ""), format="ISO8601", utc=True, errors="coerce")
    trials.refuse((given != "") & started.isna(), "started is not a time such as 2030-01-31T14:05:00Z")
    trials.leave_out(
        started > started.groupby(trials.who()).transform("min"), "from a person's later attempt"
    )

    rows = trials.rows
    in_session = rows["session"].fillna("") != ""
    if "trial" in rows and in_session.any():
        # The longest file of a session is its latest, and has all of its attention checks.
        sessions = rows[in_session].assign(who=trials.who())
        lengths = sessions.groupby(["file", "who", "session"])["row"].transform("size")
        latest_first = sessions.loc[lengths.sort_values(ascending=False, kind="stable").index]
        rows.loc[in_session, "missed"] = latest_first.groupby(["who", "session"])["missed"].transform("first")
        again = latest_first.duplicated(["who", "session", "trial"])
        trials.leave_out(again.reindex(rows.index, fill_value=False), "that were saved twice")


def _screen_attention(trials: Trials) -> None:
    failed = trials.rows["missed"] > MOST_CHECKS_MISSED
    choice = trials.options.get("inattentive")
    if not failed.any() or choice == "keep":
        return
    if choice is None:
        names = trials.who()[failed].unique()
        raise UserError(
            f"{trials.path}: {len(names)} of {trials.people or 1} people missed over a quarter of the "
            f"attention checks ({some(names)}). Leave them out with {trials.give('inattentive', 'drop')}, or "
            f"score them with {trials.give('inattentive', 'keep')}."
        )
    trials.leave_out(failed, "from people who missed over a quarter of the attention checks")


def settle_sessions(trials: Trials) -> None:
    """Decide which sessions count. The trials must all be of one task."""
    _keep_first_attempts(trials)
    _screen_attention(trials)
    trials.require_some()


def require_answers(trials: Trials, answered: pd.Series, what: str) -> None:
    """Every answer must be someone's. Someone with trials and no answers has been misread."""
    if "participant" not in trials.rows:
        return
    who = trials.who()
    trials.refuse(answered & who.isna(), "participant is missing. Fill it in, or remove the row")
    people = answered.groupby(who).agg(["any", "size"])
    silent = list(people.index[~people["any"] & (people["size"] >= FEWEST_TRIALS)])
    if silent:
        raise UserError(
            f"{trials.path} has no {what} at all for {some(silent)}. Check that column in their rows, or "
            f"leave them out with {trials.give('drop.participant', ','.join(silent))}."
        )
