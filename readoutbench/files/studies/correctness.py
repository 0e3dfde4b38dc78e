"""Whether each answer was right. A file may say so in several ways, which must all agree."""

from __future__ import annotations

from collections.abc import Mapping

import pandas as pd

from readoutbench.errors import UserError, some
from readoutbench.files.cells import FLAGS
from readoutbench.files.studies.logs import WORDS
from readoutbench.files.studies.trials import Trials
from readoutbench.files.unused import varies_within

# Responses that say what they mean. A digit or another letter may be a key or a button's place.
SPOKEN = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}
SPOKEN |= {word: meaning == "yes" for word, meaning in WORDS["same"].items()}
UNLIKELY = 0.01
FAR_BELOW = 0.8  # as a share of chance: 40% for yes or no
MOST_TYPING_SLIPS = 0.2


def keys_of(trials: Trials, role: str = "response") -> pd.Series:
    """A column of keys, whose letter case does not count."""
    return trials.rows[role].astype("string").str.casefold()


def listed_keys(given: str) -> list[str]:
    return [key.strip().casefold() for key in given.split(",")]


def _chance_of_at_most(right: pd.Series | float, count: pd.Series | float, chance: float) -> pd.Series:
    from scipy.special import bdtr

    return bdtr(right, count, chance)


def stated_correctness(trials: Trials) -> pd.Series:
    """From `correct`, `error` and the right key. It is missing where the file has none of them."""
    rows = trials.rows
    statements = {}
    if "correct" in rows:
        statements["correct"] = rows["correct"].astype("boolean")
    if "error" in rows:
        statements["error"] = ~rows["error"].astype("boolean")
    if "expected" in rows and "response" in rows:
        statements["expected"] = keys_of(trials) == keys_of(trials, "expected")
    stated = pd.Series(pd.NA, rows.index, "boolean")
    for role, statement in statements.items():
        trials.refuse(
            statement != stated,
            f"{' and '.join(statements)} disagree on whether the answer was right. Mend them, or leave one "
            f"out, as in {trials.give(role)}",
        )
        stated = stated.fillna(statement)
    return stated


def require_agreement(trials: Trials, stated: pd.Series, by_response: pd.Series) -> None:
    differs = (stated != by_response).fillna(False)
    trials.refuse(
        differs,
        f"the response and its correctness contradict the stimulus's label, in {differs.sum():,} of "
        f"{len(differs):,} trials. Check the labels. To go by the responses alone, give "
        f"{trials.give('correct')}; by correctness alone, {trials.give('response')}",
    )


def _declared_yes(trials: Trials, keys: pd.Series) -> pd.Series:
    declared = listed_keys(trials.options["yes"])
    yes = keys.isin(declared)
    if not yes.any() or keys[~yes].nunique() > len(declared):
        raise UserError(
            f"{trials.path} has the responses {some(keys.dropna().unique(), 8)}, and "
            f"yes={trials.options['yes']} does not part them into yes and no. Check it, or leave out the "
            f"rows with other keys with {trials.give('drop.COLUMN', 'VALUE')}."
        )
    return yes.astype("boolean").mask(keys.isna())


def _tested_yes(trials: Trials, keys: pd.Series, truth: pd.Series) -> pd.Series:
    """Reads 1 as yes and 0 as no, if people then do clearly better than chance. Else asks the user."""
    given = keys.dropna()
    odd = keys.notna() & ~keys.isin([*FLAGS, *SPOKEN])
    if not odd.any() and not trials.rows["is_position"].any():
        yes = keys.map(FLAGS | SPOKEN).astype("boolean")
        errors = int((yes != truth).sum())
        if _chance_of_at_most(errors, len(given), 0.5) < UNLIKELY:
            return yes
    if given.isin(list(WORDS["correct"])).all():
        raise UserError(
            f"{trials.path} has the responses {some(given.unique())}, which say whether an answer was right, "
            f"and not what it was. Give their column as {trials.give('correct', 'response')}."
        )
    if 0 < odd.sum() < MOST_TYPING_SLIPS * len(given):
        trials.refuse(odd, f"response {keys[odd].iloc[0]!r} is neither yes nor no. Mend it, or empty it")
    are_ratings = given.nunique() > 2 and given.str.fullmatch(r"[-\d.,]+").all()
    otherwise = ("answers", "ratings") if are_ratings else ("correct", "COLUMN")
    unused = some(map(repr, sorted(trials.unused_titles)), 30) or "none"
    raise UserError(
        f"{trials.path} has the responses {some(sorted(given.unique()), 8)}. Say which means yes with "
        f"{trials.give('yes', 'KEY')}, or give {trials.give(*otherwise)}. Its unused columns are: {unused}."
    )


def _require_fixed_keys(trials: Trials, keys: pd.Series, yes: pd.Series) -> None:
    """The keys may change sides between people, but not within a session."""
    meanings = yes.groupby([trials.rows["file"], trials.who(), keys]).transform("nunique")
    trials.refuse(
        meanings > 1,
        "by correctness and the labels, one key means both yes and no. If the keys or buttons changed "
        f"places, go by correctness alone with {trials.give('response')}. Otherwise check the labels, or "
        f"give {trials.give('correct')} {trials.give('yes', 'KEY')}",
    )


def _refuse_changing_keys(trials: Trials, keys: pd.Series, truth: pd.Series) -> None:
    """An unused column of correctness may show that the keys did not mean the same to everyone."""
    answered = keys.notna()
    keys = keys[answered]
    truth = truth[answered]
    who = trials.who()[answered]

    def shows_other_keys(column: pd.Series) -> bool:
        cells = column[answered]
        if cells.nunique() != 2 or varies_within(cells, [who, keys, truth]):
            return False
        return all(varies_within(cells, parts) for parts in ([keys, truth], [who, keys], [who, truth]))

    does = "it could say which answers were right, with keys that differ between people"
    trials.refuse_unused(shows_other_keys, does, "correct")


def yes_no_correctness(trials: Trials, truth: pd.Series) -> pd.Series:
    """Whether each answer was right, where `truth` is the right one. Missing where the files do not say."""
    stated = stated_correctness(trials)
    if "response" not in trials.rows or trials.rows["response"].isna().all():
        return stated
    keys = keys_of(trials)
    if trials.options.get("yes"):
        yes = _declared_yes(trials, keys)
        _refuse_changing_keys(trials, keys, truth)
    elif keys.dropna().isin(list(SPOKEN)).all():
        yes = keys.map(SPOKEN).astype("boolean")
    elif stated.notna().any():
        _require_fixed_keys(trials, keys, stated == truth)
        return stated
    else:
        yes = _tested_yes(trials, keys, truth)
        _refuse_changing_keys(trials, keys, truth)
    require_agreement(trials, stated, yes == truth)
    return stated.fillna(yes == truth)


def stop_below_chance(trials: Trials, right: pd.Series, chance: float = 0.5) -> None:
    """Someone who is wrong far more often than a guesser would be has had the answers swapped."""
    if trials.options.get("below_chance") == "keep":
        return
    far_below = FAR_BELOW * chance
    # If the wrong key was declared, everyone is below chance, however hard the task.
    pooled_limit = chance if "yes" in trials.options else far_below
    everyone = pd.Series("everyone together", right.index)
    for groups, limit in ((trials.who(), far_below), (everyone, pooled_limit)):
        counts = right.astype(float).groupby(groups).agg(["sum", "count", "mean"])
        unlikely = _chance_of_at_most(counts["sum"], counts["count"], chance) < UNLIKELY / max(len(counts), 1)
        low = counts.loc[unlikely & (counts["mean"] < limit), "mean"]
        if len(low):
            who = some(f"{name or 'the table'} ({accuracy:.0%})" for name, accuracy in low.items())
            raise UserError(
                f"{trials.path}: the accuracy of {who} is far below chance, as if the answers were swapped. "
                f"Mend the table, or give {trials.flag} yes=KEY, drop.participant=NAME or below_chance=keep."
            )


def check_labels(trials: Trials, role: str, meanings: Mapping[str, object], truth: pd.Series) -> None:
    """Labels that the trials repeat must be the dataset's. `meanings` gives the label for each word."""
    if role not in trials.rows:
        return
    words = keys_of(trials, role)
    if not words.dropna().isin(list(meanings)).all():
        trials.unused_titles.add(role)  # it holds something else, such as a button's text
        return
    differs = words.notna() & (words.astype(object).map(meanings) != truth)
    trials.refuse(
        differs,
        f"{role} differs from the dataset's label, in {differs.sum():,} of {len(differs):,} trials. Mend "
        f"whichever is wrong or, if the column holds something else, give {trials.give(role)}",
    )
