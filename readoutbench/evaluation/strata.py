"""Which stimuli count equally in a score, and the answers that predictions stand for."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
import pandas as pd

from readoutbench import statistics
from readoutbench.targets import target_of

SMALL_SCENARIO = 20  # stimuli; a scenario is small with fewer, and under half of an equal share
UNBALANCED = 0.2  # how far a label may be from its equal share, as a part of that: 40 to 60% for yes or no
FEWEST_OF_A_LABEL = 5

# By id: one number each or, for a choice, a column for each option.
Scores: TypeAlias = pd.Series | pd.DataFrame


def with_strata(stimuli: pd.DataFrame) -> pd.DataFrame:
    """Add the columns whose values count equally in a score, for the stimuli of one split.

    `part` is the scenario, unless one is so small that its few stimuli would sway the mean. `stratum` is the
    part or, where its labels are unbalanced, the part and the label.
    """
    scenario = stimuli["scenario"].to_numpy(object)
    sizes = np.bincount(statistics.codes(scenario))
    swayed = len(sizes) and sizes.min() < min(SMALL_SCENARIO, sizes.mean() / 2)
    part = np.full(len(stimuli), "all", object) if swayed else scenario
    target = target_of(stimuli["label"])
    if not target.classes:
        return stimuli.assign(part=part, stratum=part)

    labels = target.encoded(stimuli["label"]).astype(int)
    counts = statistics.membership(part).T @ np.eye(target.classes)[labels]
    shares = counts / counts.sum(axis=1, keepdims=True)
    if (np.abs(shares * target.classes - 1) <= UNBALANCED + 1e-9).all():
        return stimuli.assign(part=part, stratum=part)
    words = np.array(target.class_names, object)[labels]
    stratum = part + ", " + words if counts.min() >= FEWEST_OF_A_LABEL else words
    return stimuli.assign(part=part, stratum=stratum)


def joined(folds: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Every fold's test stimuli, as one test set."""
    return with_strata(pd.concat(folds).sort_values("id"))


def best_threshold(scores: np.ndarray, labels: np.ndarray, strata: np.ndarray) -> tuple[float, float]:
    """A threshold in the middle of those with a high mean accuracy over strata, and its accuracy.

    The very best one jumps about with the least change of the scores, and does worse on new stimuli. So this
    is the one of the mean rank, under weights that fall by e for every two standard errors behind the best.
    """
    stratum = statistics.codes(strata)
    weights = 1 / np.bincount(stratum)[stratum] / (stratum.max() + 1)
    values, rank = np.unique(scores, return_inverse=True)
    gains = np.bincount(rank, np.where(labels, -weights, weights))
    accuracy = weights[labels].sum() + np.concatenate([[0], gains.cumsum()])
    cuts = np.concatenate([[np.nextafter(values[0], -np.inf)], (values[1:] + values[:-1]) / 2, values[-1:]])
    best = min(1.0, accuracy.max())
    error = np.sqrt(best * (1 - best) * (weights**2).sum())
    support = np.exp((accuracy - accuracy.max()) / (2 * error + 1e-9))
    middle = round(np.average(np.arange(len(cuts)), weights=support))
    return float(cuts[middle]), min(1.0, float(accuracy[middle]))


def decided(
    table: pd.DataFrame, predictions: Scores, threshold: float = 0.5, split: str = "test"
) -> pd.DataFrame:
    """A split's stimuli, with their strata, their `prediction` and the `decision` that follows from it.

    Only yes or no has a threshold.
    """
    stimuli = with_strata(table[table["split"] == split])
    target = target_of(stimuli["label"])
    values = predictions.loc[stimuli["id"]].to_numpy(float)
    return stimuli.assign(**target.answers(values, target.encoded(stimuli["label"]), threshold))
