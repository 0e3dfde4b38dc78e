"""The table of pairs that every dataset of this task has, and people's times for them."""

from __future__ import annotations

import numpy as np
import pandas as pd

from readoutbench.datasets import Dataset
from readoutbench.errors import UserError, some

PAIR_COLUMNS = ["id", "left", "right", "angle", "same", "group", "axis"]


def by_id(*parts: pd.DataFrame) -> pd.DataFrame:
    return pd.concat(parts).drop_duplicates("id").sort_values("id", ignore_index=True)


def _sides(pairs: pd.DataFrame) -> pd.DataFrame:
    """A row for each picture that a pair names."""
    sides = pairs.columns.intersection(["left", "right", "foil"])
    return pd.concat([pairs[["split", "group"]].assign(id=pairs[side]) for side in sides]).dropna(subset="id")


def pictures_of(pairs: pd.DataFrame) -> pd.DataFrame:
    return by_id(_sides(pairs))


def pairs_of(dataset: Dataset) -> pd.DataFrame:
    """A dataset's pairs, checked, since it may be anyone's."""
    pairs = dataset.extras.get("pairs", pd.DataFrame())
    owner = f"The table extras['pairs'] of {dataset.name}"
    missing = [name for name in (*PAIR_COLUMNS, "split") if name not in pairs or pairs[name].isna().any()]
    if missing:
        raise UserError(f"{owner} lacks {some(missing, 8)}. Give every pair a value in each.")
    unknown = sorted(set(_sides(pairs)["id"]) - set(dataset.table["id"]), key=str)
    if unknown:
        raise UserError(f"{owner} names unknown pictures: {some(unknown)}. Add them to the dataset's table.")
    if pairs["id"].duplicated().any() or not pairs["same"].isin([0, 1]).all():
        raise UserError(f"{owner} needs a different id for each pair, and true or false in the column same.")
    pairs = pairs.astype({"same": bool, "angle": float, "group": str, "axis": str})
    if not (pairs["same"] & (pairs["split"] == "test")).any():
        raise UserError(f"{owner} has no same pair in the test split, and those are what is timed.")
    if pairs.groupby("group")["split"].nunique().max() > 1:
        raise UserError(f"{owner} has an object in two splits. Keep all of a group's pairs in one.")
    return by_id(pairs)


def pairs_and_responses(trials: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """From rows of `PAIR_COLUMNS` and, where known, `foil`, `rt_ms`, `correct`, `participant` and `trial`.

    A pair's `human` is its mean time on correct trials, and its `trial` their mean position. Where people saw
    different pairs, that mean depends on who saw it, so `human_centred` is the mean of log times less each
    person's own mean.
    """
    # Sorted, so that not even the rounding of a mean depends on the order of rows.
    trials = trials.sort_values(list(trials.columns.intersection(["id", "rt_ms", "trial", "participant"])))
    pairs = by_id(trials.filter([*PAIR_COLUMNS, "foil"])).assign(split="test")
    if "rt_ms" not in trials:
        return {"pairs": pairs}
    correct = trials["correct"].fillna(False).astype(bool) if "correct" in trials else True
    timed = trials[trials["rt_ms"].notna() & correct]
    if "participant" in trials and trials.groupby("participant")["id"].nunique().min() < len(pairs):
        logs = np.log(timed["rt_ms"].astype(float))
        timed = timed.assign(centred=logs - logs.groupby(timed["participant"]).transform("mean"))
    for column, name in (("rt_ms", "human"), ("centred", "human_centred"), ("trial", "trial")):
        if column in timed:
            pairs[name] = pairs["id"].map(timed[column].astype(float).groupby(timed["id"]).mean())
    if "participant" not in timed:
        return {"pairs": pairs}
    responses = timed.filter(["id", "participant", "rt_ms", "centred"])
    return {"pairs": pairs, "responses": responses.reset_index(drop=True)}


def shown_to_people(dataset: Dataset) -> pd.DataFrame:
    """The pairs as yes/no trials. A foil makes a second trial, whose answer is no."""
    pairs = pd.concat([pairs_of(dataset), dataset.extras.get("practice")], ignore_index=True)
    if "foil" in pairs:
        foils = pairs.dropna(subset="foil")
        pairs = pd.concat([pairs, foils.assign(id=foils["id"] + "-foil", left=foils["foil"], same=False)])
    pairs = by_id(pairs).rename(columns={"same": "label", "axis": "scenario"})
    stimuli = list(zip(pairs["left"], pairs["right"], strict=True))
    shown = pairs[["id", "split", "label", "scenario", "group", "angle"]]
    return shown.assign(stimuli=stimuli, frames=[range(1)] * len(pairs), fps=1.0)
