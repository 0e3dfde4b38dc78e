"""People's response times: their unit, their place in the session, and which of them count."""

from __future__ import annotations

import numpy as np
import pandas as pd

from readoutbench.errors import UserError, some
from readoutbench.files.studies.correctness import SPOKEN, keys_of, stop_below_chance, yes_no_correctness
from readoutbench.files.studies.participants import require_answers
from readoutbench.files.studies.repeats import drop_copies, refuse_telling_columns
from readoutbench.files.studies.trials import Trials
from readoutbench.files.unused import varies_within

SECONDS_BELOW = 50  # nobody answers in 50 ms, or usually takes 50 s
SURELY_MILLISECONDS = 150  # a median between the two fits neither unit
CLOCK_RISES = 0.95  # the share of steps; a clock may start again in each block
FEWEST_STEPS = 10
WILD_DEVIATIONS = 4
WILD_FACTOR = 2
FEWEST_TO_JUDGE = 3  # trials of one stimulus, for their median to show what is usual


def _numbers(cells: pd.Series) -> pd.Series:
    """An unused column as numbers, or an empty one if it holds anything else."""
    numbers = pd.to_numeric(cells.dropna().astype(str).str.replace(",", "."), errors="coerce")
    return numbers if numbers.notna().mean() > 0.8 else numbers[:0]


def _is_counter(numbers: pd.Series) -> bool:
    count = numbers.nunique()
    return (
        count >= FEWEST_STEPS and (numbers.dropna() % 1 == 0).all() and np.ptp(numbers.dropna()) < 2 * count
    )


def refuse_unused_times(trials: Trials) -> None:
    """For a table without `rt`, which would be scored as if nobody had been timed."""

    def could_be_times(cells: pd.Series) -> bool:
        numbers = _numbers(cells)
        return numbers.nunique() >= FEWEST_STEPS and not _is_counter(numbers)

    if "rt" not in trials.options:
        trials.refuse_unused(could_be_times, "it could hold the response times", "rt")


def _correctness(trials: Trials, truth: pd.Series) -> pd.Series | None:
    """Whether each trial was answered rightly, or None if the files do not say."""
    rows = trials.rows
    if trials.options.get("correct") == "" and not {"yes", "error", "expected"} & set(trials.options):
        is_spoken = "response" in rows and keys_of(trials).dropna().isin(list(SPOKEN)).all()
        if not is_spoken:
            return None
    right = yes_no_correctness(trials, truth)
    if right.notna().any():
        return right

    def could_be_correctness(cells: pd.Series) -> bool:
        return cells.nunique() <= 3 and varies_within(cells, [trials.who(), truth])

    trials.refuse_unused(could_be_correctness, "it could say which trials were errors", "correct", "error")
    return None


def _settle_positions(trials: Trials) -> None:
    """A counter that starts again in each block gives way to the order of the log."""
    rows = trials.rows
    who = trials.who()
    if "trial" not in rows:
        if "trial" not in trials.options:
            trials.refuse_unused(
                lambda cells: _is_counter(_numbers(cells)),
                "it could be the trial's place in the session",
                "trial",
            )
        return
    steps = rows["trial"].groupby(who).diff().dropna()
    starts_again = (steps < 0).any() and rows.assign(who=who).duplicated(["who", "trial"]).any()
    if starts_again and (steps > 0).mean() > 0.75:
        rows["trial"] = rows.groupby(who).cumcount() + 1.0


def _refuse_clocks(trials: Trials, times: pd.Series) -> None:
    """A clock that is never reset gives each trial a later time than the one before."""
    if "rising" in trials.options:
        return
    rows = trials.rows[times.notna()].assign(who=trials.who())
    if "trial" in rows:
        rows = rows.sort_values("trial", kind="stable")
    rows["step"] = rows.groupby(["file", "who"])["rt"].diff()
    rows = rows.dropna(subset="step")
    rises = (rows["step"] > 0).groupby([rows["file"], rows["who"], rows["rt_title"]]).agg(["mean", "size"])
    clocks = rises.index[(rises["mean"] >= CLOCK_RISES) & (rises["size"] >= FEWEST_STEPS)]
    if len(clocks):
        file, _, title = clocks[0]
        raise UserError(
            f"{file}: {title} rises from each trial to the next, like a clock that runs through the session. "
            f"Name the time from each stimulus's onset with {trials.give('rt', 'COLUMN')}. If the rows are "
            f"only sorted by time, give {trials.give('rising', 'keep')}."
        )


def _unit(trials: Trials, title: str, times: pd.Series) -> str:
    """The one that the user declares. Otherwise, the times' size must fit any that the file states."""
    small = (times < SECONDS_BELOW).groupby(trials.who()).mean()
    if (small > 0.2).any() and (small < 0.8).any() and (times >= 4 * SECONDS_BELOW).any():
        who = some(name or "some rows" for name in small.index[small > 0.2])
        raise UserError(
            f"{trials.path}: {title} looks like seconds for {who}, and like milliseconds elsewhere. Give "
            "every time in one unit."
        )
    if "rt_unit" in trials.options:
        return trials.options["rt_unit"]
    median = times.median()
    stated = set(trials.rows.loc[times.index, "rt_unit"].dropna())
    unit = "s" if median < SECONDS_BELOW else "ms"
    if median >= 1000 * SECONDS_BELOW or (not stated and SECONDS_BELOW <= median < SURELY_MILLISECONDS):
        doubt = "which is no usual response time in seconds or milliseconds, and may come from a clock"
    elif stated - {unit}:
        doubt = "which looks like seconds" if unit == "s" else "which looks like milliseconds"
    else:
        return unit
    raise UserError(
        f"{trials.path} has a median {title} of {median:g}, {doubt}. Name another column with "
        f"{trials.give('rt', 'COLUMN')}, or say which unit it has with {trials.flag} rt_unit=s or rt_unit=ms."
    )


def _milliseconds(trials: Trials, times: pd.Series) -> pd.Series:
    milliseconds = times.copy()
    for title, own in times.dropna().groupby(trials.rows["rt_title"]):
        if _unit(trials, str(title), own) == "s":
            milliseconds[own.index] = (1000 * own).round(6)
            trials.notes.append(f"{title} is in seconds: its median is {own.median():.3g}.")
    return milliseconds


def _wild(times: pd.Series, who: pd.Series, ids: pd.Series) -> pd.Series:
    """Log times far from what the person's median and the stimulus's lead one to expect.

    A stimulus with few times, as in a table of means, has nothing to be judged against.
    """
    logs = np.log(times.dropna())
    centred = logs - logs.groupby(who).transform("median")
    stimuli = centred.groupby(ids)
    distance = (centred - stimuli.transform("median")).abs()[stimuli.transform("size") >= FEWEST_TO_JUDGE]
    # A median's own trial leaves exactly 0, which says nothing of the spread. 1.4826 makes it an SD.
    deviation = 1.4826 * distance[distance > 0].median()
    wild = distance > max(np.log(WILD_FACTOR), WILD_DEVIATIONS * deviation)
    for whole in (who, ids):
        wild &= ~wild.groupby(whole).transform("all")
    return wild.reindex(times.index, fill_value=False).astype(bool)


def screen_times(trials: Trials, truth: pd.Series) -> list[str]:
    """Set `rt_ms`, empty where the time is wild or there is none, and `correct`. Returns the account.

    The rows have an `id`, and `truth` is their right answer. Errors stay, since they say what was shown.
    """
    trials.refuse(
        trials.rows["rt"] < 0, "the time is not above 0. Leave it empty where there was no response"
    )
    require_answers(trials, trials.rows["rt"] > 0, "response time")
    drop_copies(trials)
    refuse_telling_columns(trials)
    rows = trials.rows
    correct = _correctness(trials, truth[rows.index])
    if correct is None:
        trials.notes.append("No column says which trials were correct, so all count.")
    else:
        rows["correct"] = correct
    timed = rows["rt"] > 0
    for name in rows.columns.intersection(["trial", "correct"]):
        blank = timed & rows[name].isna()
        trials.refuse(
            blank,
            f"{name} is missing, in {blank.sum():,} timed trials in all. Fill it in, or give "
            f"{trials.give(name)} to do without it",
        )
    right = timed if correct is None else timed & correct.fillna(False).astype(bool)
    if not right.any():
        raise UserError(f"{trials.path} has no correct trial with a time. Check those two columns.")
    if correct is not None:
        stop_below_chance(trials, right[timed])

    _settle_positions(trials)
    _refuse_clocks(trials, rows["rt"].where(timed))
    times = _milliseconds(trials, rows["rt"].where(timed))
    wild = _wild(times.where(right), trials.who(), rows["id"]) & (trials.options.get("wild") != "keep")
    rule = f"over {WILD_DEVIATIONS} robust SDs, and a factor of {WILD_FACTOR}, from the expected log time"
    trials.left_out["without a response"] += int((~timed).sum())
    trials.left_out["errors"] += int((timed & ~right).sum())
    trials.left_out[f"wild ({rule})"] += int(wild.sum())
    rows["rt_ms"] = times.mask(wild)
    return trials.account(right & ~wild)
