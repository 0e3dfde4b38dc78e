"""What people's trials say, and which of them count. Each step takes `Trials` whose rows have an `id`."""

from __future__ import annotations

import numpy as np
import pandas as pd

from readoutbench.errors import UserError, some
from readoutbench.files.cells import FLAGS
from readoutbench.files.roles import answer, are_flags, unit_of
from readoutbench.files.trials import Trials

FEWEST_COPIED = 5  # fewer equal times than this could be chance
SECONDS_BELOW = 50  # nobody answers in 50 ms, or usually takes 50 s
WILD_DEVIATIONS = 4
WILD_FACTOR = 2
BELOW_CHANCE_P = 0.01
BELOW_CHANCE_ACCURACY = 0.4


def drop_copies(trials: Trials) -> None:
    """Rows that were pasted twice, and people who are there under two names. Only times can show these."""
    if "rt" not in trials.rows:
        return
    rows = trials.rows
    who = trials.who()
    timed = rows["rt"] > 0
    again = timed & rows.assign(who=who).duplicated(["who", "id", "rt"])
    again &= again.groupby(who).transform("sum") >= FEWEST_COPIED
    records = (
        rows[timed]
        .groupby(who)[["id", "rt"]]
        .apply(lambda own: frozenset(zip(own["id"], own["rt"], strict=True)))
    )
    twins = [
        name
        for name, copy in records.duplicated().items()
        if copy and len({rt for _, rt in records[name]}) >= FEWEST_COPIED
    ]
    trials.leave_out(again | who.isin(twins), "that are copies of others")


def _yes(trials: Trials) -> pd.Series | None:
    """Whether each response is a yes, where the responses say so themselves or the user has declared it."""
    keys = trials.rows["response"].str.casefold()
    if declared := trials.options.get("yes"):
        yes = keys.isin([str(answer(key.strip())).casefold() for key in declared.split(",")])
        if not yes.any() or keys[~yes].nunique() > len(declared.split(",")):
            raise UserError(
                f"{trials.path} has the responses {some(keys.dropna().unique(), 8)}, and yes={declared} does "
                f"not part them into yes and no. Check it, or give {trials.flag} drop.COLUMN=VALUE."
            )
        return yes.astype("boolean").mask(keys.isna())
    return keys.map(FLAGS).astype("boolean") if are_flags(keys.dropna()) else None


def settle_correct(trials: Trials, truth: pd.Series, responses_first: bool) -> None:
    """Set `correct`, from whichever of correctness, errors, the right key and the response the table has.

    `truth` is each row's right answer. Where the table has none of these, there is no `correct`.
    """
    rows = trials.rows
    if "correct" not in rows and "error" in rows:
        rows["correct"] = ~rows["error"].astype("boolean")
    if "response" not in rows or (trials.options.get("correct") == "" and not responses_first):
        return
    keys = rows["response"].str.casefold()
    if "correct" not in rows and "expected" in rows and not (responses_first and are_flags(keys.dropna())):
        wanted = rows["expected"].str.casefold()
        rows["correct"] = (keys == wanted).astype("boolean").mask(wanted.isna())
    if "correct" in rows and not responses_first:
        return
    yes = _yes(trials)
    if yes is not None:
        rows["correct"] = (yes == truth).fillna(False)
    elif "correct" not in rows:
        odd = keys.notna() & ~keys.isin(FLAGS)
        if odd.mean() < 0.2:
            trials.refuse(odd, f"response {keys[odd].iloc[0]!r} is neither yes nor no. Mend it, or empty it")
        raise UserError(
            f"{trials.path} has the responses {some(keys.dropna().unique(), 8)}. Say which means yes with "
            f"{trials.flag} yes=KEY, or name a column of correctness with correct=COLUMN."
        )


def stop_below_chance(trials: Trials, answered: pd.Series) -> None:
    """Someone who is wrong far more often than a coin would be has had yes and no swapped."""
    from scipy.special import bdtr

    if "correct" not in trials.rows or trials.options.get("below_chance") == "keep":
        return
    right = trials.rows.loc[answered, "correct"].astype(float)
    for groups in (trials.who(), pd.Series("everyone together", right.index)):
        counts = right.groupby(groups).agg(["sum", "count", "mean"])
        unlikely = bdtr(counts["sum"], counts["count"], 0.5) < BELOW_CHANCE_P / max(len(counts), 1)
        low = counts[unlikely & (counts["mean"] < BELOW_CHANCE_ACCURACY)]
        if len(low):
            who = some(f"{name or 'the table'} ({row['mean']:.0%})" for name, row in low.iterrows())
            raise UserError(
                f"{trials.path}: the accuracy of {who} is far below chance, as if yes and no were swapped. "
                f"Mend the table, or give {trials.flag} yes=KEY, drop.participant=NAME or below_chance=keep."
            )


def _milliseconds(trials: Trials) -> pd.Series:
    times = trials.rows["rt"].where(trials.rows["rt"] > 0)  # E-Prime logs no answer as 0
    for title, own in times.dropna().groupby(trials.rows["rt_title"]):
        small = (own < SECONDS_BELOW).groupby(trials.who()).mean()
        unit = trials.options.get("rt_unit") or unit_of(str(title))
        if (small > 0.2).any() and (small < 0.8).any() and (own >= 4 * SECONDS_BELOW).any():
            who = some(name or "some rows" for name in small.index[small > 0.2])
            raise UserError(
                f"{trials.path}: {title} looks like seconds for {who}, "
                "and like milliseconds elsewhere. Give every time in one unit."
            )
        looks = "s" if own.median() < SECONDS_BELOW else "ms"
        if unit and unit != looks and "rt_unit" not in trials.options:
            raise UserError(
                f"{trials.path} has a median {title} of {own.median():g}, which looks like "
                f"{'seconds' if looks == 's' else 'milliseconds'}. Say which with "
                f"{trials.flag} rt_unit=s or rt_unit=ms."
            )
        if (unit or looks) == "s":
            times[own.index] = (1000 * own).round(6)
            trials.notes.append(f"{title} is in seconds: its median is {own.median():.3g}.")
    return times


def _wild(times: pd.Series, who: pd.Series, ids: pd.Series) -> pd.Series:
    """Log times far from what the person's median and the stimulus's lead one to expect."""
    rest = np.log(times)
    rest -= rest.groupby(who).transform("median")
    stimuli = rest.groupby(ids)
    rest = (rest - stimuli.transform("median").where(stimuli.transform("count") >= 3, 0)).abs()
    # A median's own trial leaves exactly 0, which says nothing of the spread. 1.4826 makes it an SD.
    return rest > max(np.log(WILD_FACTOR), WILD_DEVIATIONS * 1.4826 * rest[rest > 0].median())


def screen_times(trials: Trials, truth: pd.Series) -> list[str]:
    """Set `rt_ms`, empty where the time is wild or there is none, and return the account.

    Every row stays, since it says what was shown.
    """
    settle_correct(trials, truth, responses_first=False)
    drop_copies(trials)
    rows = trials.rows
    trials.refuse(rows["rt"] < 0, "the time is not above 0. Leave it empty where there was no response")
    times = _milliseconds(trials)
    timed = times.notna()
    for name in rows.columns.intersection(["participant", "trial", "correct"]):
        blank = timed & rows[name].isna()
        trials.refuse(
            blank,
            f"{name} is missing, in {blank.sum():,} timed trials in all. Fill it in, or give "
            f"{trials.flag} {name}= to do without it",
        )
    right = timed & (rows["correct"].fillna(False).astype(bool) if "correct" in rows else True)
    if not right.any():
        raise UserError(f"{trials.path} has no correct trial with a time. Check those two columns.")
    stop_below_chance(trials, timed)
    wild = _wild(times.where(right), trials.who(), rows["id"]) & (trials.options.get("wild") != "keep")
    rule = f"over {WILD_DEVIATIONS} robust SDs, and a factor of {WILD_FACTOR}, from the expected log time"
    for why, chosen in {
        "without a response": ~timed,
        "errors": timed & ~right,
        f"wild ({rule})": wild,
    }.items():
        trials.left_out[why] += int(chosen.sum())
    if "correct" not in rows:
        trials.notes.append("No column says which trials were correct, so all count.")
    trials.rows = rows.assign(rt_ms=times.mask(wild))
    if "trial" in rows:
        # A counter that starts again in each block gives way to the order of the log.
        steps = rows["trial"].groupby(trials.who()).diff().dropna()
        if (
            (steps < 0).any()
            and (steps > 0).mean() > 0.75
            and rows.assign(who=trials.who()).duplicated(["who", "trial"]).any()
        ):
            trials.rows["trial"] = rows.groupby(trials.who()).cumcount() + 1.0
    return trials.account(right & ~wild)


def screen_answers(trials: Trials, truth: pd.Series) -> None:
    """Keep one answer for each person and stimulus, and set whether it was `yes`."""
    rows = trials.rows
    if not {"response", "correct", "error"} & set(rows):
        raise UserError(
            f"{trials.path} has no responses. Name their column with {trials.flag} response=COLUMN."
        )
    trials.rows = rows.assign(truth=truth)
    if "response" in rows or "rt" in rows:
        answered = rows["response"].notna() if "response" in rows else rows["rt"] > 0
        trials.leave_out(~answered, "without a response")
        trials.require_some()
    drop_copies(trials)
    trials.rows = rows = trials.rows.copy()
    settle_correct(trials, rows["truth"], responses_first=True)
    for name in rows.columns.intersection(["participant", "correct"]):
        trials.refuse(rows[name].isna(), f"{name} is missing. Fill it in, or remove the row")
    rows["yes"] = rows["correct"].astype(bool) == rows["truth"]
    if "response" in rows:
        trials.refuse(
            rows.groupby(["file", trials.who(), "response"])["yes"].transform("nunique") > 1,
            f"by correctness and the labels, one key means both yes and no. Give {trials.flag} yes=KEY",
        )
    stop_below_chance(trials, rows["id"].notna())
    repeated = rows.assign(who=trials.who()).duplicated(["who", "id"])
    if "rt" not in rows:  # only a log says which came first
        trials.refuse(repeated, "a participant answers a stimulus twice; keep one answer")
    trials.leave_out(repeated, "that repeat a person's stimulus")
