"""What each person said of each stimulus: yes or no, one of several options, or a rating.

Each function takes trials whose rows have an `id`, keeps one answer for each person and stimulus, and gives
that answer as a number.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from readoutbench.errors import UserError, some, unknown
from readoutbench.files.cells import FLAGS, MISSING
from readoutbench.files.studies import correctness
from readoutbench.files.studies.correctness import keys_of, listed_keys
from readoutbench.files.studies.participants import require_answers
from readoutbench.files.studies.repeats import drop_copies, keep_first_answers, refuse_telling_columns
from readoutbench.files.studies.trials import Trials
from readoutbench.files.tables import typed


def _keep_answered(trials: Trials, blanks: Sequence[str] = ("none",)) -> None:
    """`blanks` are the responses that stand for no response."""
    rows = trials.rows
    answered = rows["rt"] > 0 if "rt" in rows else pd.Series(True, rows.index)
    if "response" in rows:
        responded = rows["response"].notna() & ~keys_of(trials).isin(blanks)
        # Beside files with responses, one may have correctness alone.
        has_responses = rows["response"].notna().groupby(rows["file"]).transform("any")
        is_marked = rows.filter(["correct", "error"]).notna().any(axis=1)
        answered = responded | (answered & is_marked & ~has_responses)
    require_answers(trials, answered, "response")
    trials.leave_out(~answered, "without a response")
    trials.require_some()
    drop_copies(trials)
    refuse_telling_columns(trials)


def _first_answers(trials: Trials, answers: pd.Series) -> pd.Series:
    keep_first_answers(trials)
    return answers[trials.rows.index].astype(float)


def _require_responses(trials: Trials, *unwanted: str) -> None:
    if "response" not in trials.rows:
        raise trials.lacking("responses", "response")
    _refuse_options(trials, *unwanted)


def _refuse_options(trials: Trials, *unwanted: str) -> None:
    for key in trials.options:
        if key.partition(".")[0] in unwanted:
            raise UserError(f"{trials.flag} {key} is for another kind of answer than this; leave it out.")


def yes_or_no(trials: Trials, labels: pd.Series) -> pd.Series:
    """1 for yes and 0 for no. `labels` are true or false, by id."""
    _refuse_options(trials, "key")
    if not {"correct", "error"} & set(trials.rows):
        _require_responses(trials)
    _keep_answered(trials)
    truth = trials.rows["id"].map(labels).astype(bool)
    correctness.check_labels(trials, "label", FLAGS | correctness.SPOKEN, truth)
    right = correctness.yes_no_correctness(trials, truth)
    trials.refuse(right.isna(), "correct is missing. Fill it in, or remove the row")
    correctness.stop_below_chance(trials, right)
    return _first_answers(trials, right == truth)


def _chosen(trials: Trials, places: dict[str, int]) -> pd.Series:
    """Each response's option, by the declared keys if there are any, and else by the options' own names."""
    keys = keys_of(trials)
    declared: dict[str, int] = {}
    for key, given in trials.options.items():
        if key.startswith("key."):
            name = key.removeprefix("key.").casefold()
            if name not in places:
                raise unknown("option in key.OPTION:", name, places)
            declared |= dict.fromkeys(listed_keys(given), places[name])
    chosen = keys.astype(object).map(declared or places)
    are_places = (trials.rows["is_position"] & keys.str.isdecimal()).any() and not declared
    if chosen.isna().any() or are_places:
        unknown_keys = keys if are_places else keys[chosen.isna()]
        raise UserError(
            f"{trials.path} has the responses {some(sorted(unknown_keys.dropna().unique()), 8)}, and the "
            f"options are {some(places, 12)}. Give each option's key or button, as in "
            f"{trials.give(f'key.{next(iter(places))}', 'KEY')}, or leave out other responses with "
            f"{trials.give('drop.COLUMN', 'VALUE')}. If they are ratings, give "
            f"{trials.give('answers', 'ratings')}."
        )
    return chosen


def choices(trials: Trials, labels: pd.Series, options: Sequence[str]) -> pd.Series:
    """The place in `options` of the one that was chosen. `labels` name options, by id."""
    _require_responses(trials, "yes")
    places = {str(name).casefold(): place for place, name in enumerate(options)}
    _keep_answered(trials, [] if "none" in places else ["none"])
    truth = trials.rows["id"].map(labels.astype(str).str.casefold()).map(places)
    correctness.check_labels(trials, "label", places, truth)
    chosen = _chosen(trials, places)
    correctness.require_agreement(trials, correctness.stated_correctness(trials), chosen == truth)
    correctness.stop_below_chance(trials, chosen == truth, 1 / len(options))
    return _first_answers(trials, chosen)


def ratings(trials: Trials) -> pd.Series:
    """The number that was given, on whatever scale."""
    _require_responses(trials, "yes", "key")
    _keep_answered(trials, list(MISSING))
    numbers = []
    for (file, separator), rows in trials.rows.groupby(["file", "separator"]):
        cells = {"response": list(rows["response"])}
        read = typed(Path(file), list(rows["row"]), cells, {"response": "number"}, cells, separator or None)
        numbers.append(read["response"].set_axis(rows.index))
    return _first_answers(trials, pd.concat(numbers))
