"""The choice among candidates (layers and poolings), and resamples that make that choice again.

Each candidate is the same table of pairs with its own distances. The choice looks at distances alone, so it
is the same for every readout and seed.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from readoutbench import statistics
from readoutbench.results import Statistic

DRAWS = 500
MOST_FOLDS = 50  # more objects than this share folds


def regressors(statistic: Statistic, rows: pd.DataFrame) -> np.ndarray:
    """(rows, k): what a correlation removes from both of its sides."""
    levels = [pd.get_dummies(rows[name]) for name in statistic.factors]
    return np.column_stack(
        [np.ones(len(rows)), *levels, standard(rows[statistic.covariates].to_numpy(float))]
    )


def standard(columns: np.ndarray) -> np.ndarray:
    return (columns - columns.mean(axis=0)) / np.maximum(columns.std(axis=0), 1e-9)


def usable(statistic: Statistic, items: pd.DataFrame) -> pd.Series:
    """The rows that a statistic counts."""
    return items[statistic.where] & items[sorted(statistic.columns)].notna().all(axis=1)


def _best(moments: np.ndarray, candidates: int) -> np.ndarray:
    """The candidate with the highest partial r. Ties go to the last.

    `moments` is (..., p, p): sums of products of the candidates, the target and the regressors, in turn.
    """
    k = candidates + 1
    ridge = 1e-9 * np.eye(moments.shape[-1] - k)
    fitted = moments[..., :k, k:] @ np.linalg.solve(moments[..., k:, k:] + ridge, moments[..., k:, :k])
    left = moments[..., :k, :k] - fitted
    variance = np.diagonal(left, axis1=-2, axis2=-1)
    variance = np.where(variance > 1e-6, variance, np.nan)
    r = left[..., :-1, -1] / np.sqrt(variance[..., :-1] * variance[..., -1:])
    return candidates - 1 - np.nan_to_num(r, nan=-2).round(9)[..., ::-1].argmax(-1)


@dataclass(frozen=True)
class Choice:
    names: list[str]
    fold: np.ndarray  # for each test pair
    weights: np.ndarray  # (1 + draws, folds); the first row is the data as they are
    picks: np.ndarray  # (1 + draws, folds): the number of the candidate that scores each fold

    @property
    def chosen(self) -> np.ndarray:
        """The candidate's name for each test pair."""
        return np.array(self.names)[self.picks[0, self.fold]]

    def error(self, statistic: Statistic, stacked: pd.DataFrame) -> float | None:
        """The standard error (for a correlation, of Fisher's z) with the choice made anew in each resample.

        `stacked` is each candidate's test pairs in turn, or some of those rows under their own numbers.
        None where the choice never varies, so that it adds nothing to an ordinary interval.
        """
        folds = self.picks.shape[1]
        if folds < statistics.FEWEST_GROUPS or not np.ptp(self.picks):
            return None
        stacked = stacked[usable(statistic, stacked)]
        candidate, pair = np.divmod(stacked.index.to_numpy(), len(self.fold))
        score = statistics.weighted(statistic, stacked)
        fold = self.fold[pair]
        parts = np.array_split(np.arange(1, len(self.picks)), 20)
        values = np.concatenate(
            [score(self.weights[at][:, fold] * (self.picks[at][:, fold] == candidate)) for at in parts]
        )
        values = statistics.fisher(values) if statistic.kind == "correlation" else values
        # The factor makes this the usual standard error where the statistic is a mean.
        return float(values.std(ddof=1) * np.sqrt((folds + 1) / (folds - 1)))


def choose(candidates: Mapping[str, pd.DataFrame], guide: Statistic, draws: int = DRAWS) -> Choice:
    """For each test object, the candidate whose distance does best by `guide` elsewhere.

    Elsewhere is the validation pairs, if the guide can use any, or else the other test objects. Resamples
    give each object a random positive weight (the Bayesian bootstrap): a choice moves in jumps, on which
    the jackknife's intervals are two or three times too wide.
    """
    table = next(iter(candidates.values()))
    test = (table["split"] == "test").to_numpy()
    used = usable(guide, table).to_numpy()
    fold = statistics.codes(table["group"][test]) % MOST_FOLDS
    weights = np.random.default_rng(0).exponential(size=(1 + draws, fold.max() + 1))
    weights[0] = 1
    picks = np.full(weights.shape, len(candidates) - 1)
    validation = used & (table["split"] == "validation").to_numpy()
    rows = validation if validation.any() else used & test
    if len(candidates) > 1 and rows.any():
        sides = np.column_stack([*(one["distance"] for one in candidates.values()), table[guide.against]])
        columns = np.column_stack([standard(sides[rows].astype(float)), regressors(guide, table[rows])])
        if validation.any():
            picks[:] = _best(columns.T @ columns, len(candidates))
        else:
            parts = [columns[fold[rows[test]] == one] for one in range(weights.shape[1])]
            moments = np.array([part.T @ part for part in parts])
            for picked, drawn in zip(picks, weights, strict=True):
                own = drawn[:, None, None] * moments
                picked[:] = _best(own.sum(0) - own, len(candidates))
    return Choice(list(candidates), fold, weights, picks)
