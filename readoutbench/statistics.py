"""Statistics under resampling, and their 95% intervals.

A statistic takes weights of shape (draws, items), each row one resample, and returns one value for each
row, NaN where it is undefined. Resamples take or leave whole groups: the independent units.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from readoutbench.results import Estimate, Statistic

Weighted = Callable[[np.ndarray], np.ndarray]

DRAWS = 2000
# With fewer groups than this, a bootstrap's intervals are too narrow, and the jackknife takes over.
MANY_GROUPS = 50
FEWEST_GROUPS = 3


def codes(names: ArrayLike) -> np.ndarray:
    """Numbers from 0 for names, in sorted order, so that the order of rows changes nothing."""
    return np.unique(np.asarray(names).astype(str), return_inverse=True)[1]


def bootstrap_weights(groups: ArrayLike, draws: int = DRAWS, seed: int = 0) -> np.ndarray:
    """(draws, items): how often each item's group was drawn."""
    group = codes(groups)
    count = group.max() + 1
    drawn = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), size=draws)
    return drawn[:, group].astype(float)


def jackknife_weights(groups: ArrayLike) -> np.ndarray:
    """(groups, items): each row leaves one group out."""
    group = codes(groups)
    return (group != np.arange(group.max() + 1)[:, None]).astype(float)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=bottom > 0)


def mean_of_defined(values: np.ndarray) -> np.ndarray:
    """The mean along the last axis, without the NaNs; NaN if nothing is left."""
    return _ratio(np.nansum(values, -1), np.isfinite(values).sum(-1))


def membership(names: ArrayLike) -> np.ndarray:
    """(items, distinct names): 1 where an item has that name, and 0 elsewhere."""
    code = codes(names)
    return (code[:, None] == np.unique(code)).astype(float)


def value_of(statistic: Weighted, items: int) -> float:
    """A statistic of the sample itself, in which each item counts once."""
    return float(statistic(np.ones((1, items)))[0])


def mean(values: ArrayLike, strata: ArrayLike | None = None) -> Weighted:
    """The mean or, with strata, the unweighted mean of the strata's means."""
    value = np.asarray(values, float)
    member = membership(np.zeros(len(value)) if strata is None else strata)

    def statistic(weights: np.ndarray) -> np.ndarray:
        totals = weights @ (member * value[:, None])
        counts = weights @ member
        return mean_of_defined(_ratio(totals, counts))

    return statistic


def auc(scores: ArrayLike, labels: ArrayLike) -> Weighted:
    """The chance that a positive item scores above a negative one; ties count half."""
    score = np.asarray(scores, float)
    order = np.argsort(score)
    _, starts = np.unique(score[order], return_index=True)  # of each run of equal scores
    label = np.asarray(labels, bool)[order]

    def statistic(weights: np.ndarray) -> np.ndarray:
        positive = np.add.reduceat(weights[:, order] * label, starts, axis=1)
        negative = np.add.reduceat(weights[:, order] * ~label, starts, axis=1)
        beaten = negative.cumsum(1) - negative / 2
        wins = (positive * beaten).sum(1)
        return _ratio(wins, positive.sum(1) * negative.sum(1))

    return statistic


def correlation(
    x: ArrayLike, y: ArrayLike, factors: Sequence[ArrayLike] = (), covariates: Sequence[ArrayLike] = ()
) -> Weighted:
    """Pearson's r, after categorical factors and linear covariates are regressed out of both sides."""
    numbers = np.column_stack([np.asarray(column, float) for column in (x, y, *covariates)])
    spread = numbers.std(0)
    varies = spread > 1e-12 * np.abs(numbers).max(0)
    numbers = (numbers - numbers.mean(0)) / np.where(varies, spread, np.inf)
    # x and y come first, and then all that is regressed out.
    columns = np.column_stack([numbers, np.ones(len(numbers)), *map(membership, factors)])

    def statistic(weights: np.ndarray) -> np.ndarray:
        moments = (weights[:, None, :] * columns.T) @ columns
        inverse = np.linalg.pinv(moments[:, 2:, 2:], 1e-10, hermitian=True)
        explained = moments[:, :2, 2:] @ inverse @ moments[:, 2:, :2]
        left = moments[:, :2, :2] - explained
        variances = np.diagonal(left, axis1=1, axis2=2)
        # What rounding leaves of a fully explained column is no variance.
        variances = np.where(variances > 1e-10 * len(columns), variances, 0)
        return np.clip(_ratio(left[:, 0, 1], np.sqrt(variances.prod(1))), -1, 1)

    return statistic


def on_rows(statistic: Weighted, rows: np.ndarray) -> Weighted:
    """A statistic of some rows, taking weights for all of them."""
    return lambda weights: statistic(weights[:, rows])


def mean_of(parts: Sequence[Weighted]) -> Weighted:
    """The mean of several correlations. One that is undefined counts as 0, unless all are."""

    def statistic(weights: np.ndarray) -> np.ndarray:
        values = np.array([part(weights) for part in parts])
        return np.where(np.isnan(values).all(axis=0), np.nan, np.nan_to_num(values).mean(axis=0))

    return statistic


def weighted(statistic: Statistic, items: Mapping[str, Any]) -> Weighted:
    """A result's metric as a function of weights for all its items."""
    of = "decision" if statistic.kind == "accuracy" else statistic.of
    x = np.asarray(items[of], float)
    y = np.asarray(items[statistic.against], float)
    used = np.isfinite(x) & np.isfinite(y)
    if statistic.where:
        used &= np.asarray(items[statistic.where], bool)
    if not used.any():
        return lambda weights: np.full(len(weights), np.nan)
    if statistic.kind == "accuracy":
        strata = np.asarray(items[statistic.strata or "scenario"])
        return on_rows(mean(x[used] == y[used], strata[used]), used)

    def within(rows: np.ndarray) -> Weighted:
        if statistic.kind == "auc":
            return on_rows(auc(x[rows], y[rows]), rows)
        factors = [np.asarray(items[name])[rows] for name in statistic.factors]
        covariates = [np.asarray(items[name])[rows] for name in statistic.covariates]
        return on_rows(correlation(x[rows], y[rows], factors, covariates), rows)

    stratum = codes(items[statistic.strata]) if statistic.strata else np.zeros(len(x))
    return mean_of([within(used & (stratum == one)) for one in np.unique(stratum[used])])


def deviations(statistic: Weighted, groups: ArrayLike) -> np.ndarray:
    """(draws, ...): how far each resample lies from their mean, scaled so that squares sum to the variance.

    By the bootstrap over many groups, and by the jackknife over few. NaN where no variance can be had.
    """
    count = codes(groups).max() + 1
    if count < MANY_GROUPS:
        values = statistic(jackknife_weights(groups))
        return (values - values.mean(0)) * np.sqrt((count - 1) / count)
    # In parts, so that the weights of a large dataset stay small.
    parts = (bootstrap_weights(groups, DRAWS // 10, seed) for seed in range(10))
    values = np.concatenate([statistic(weights) for weights in parts])
    values = np.where(np.isfinite(values), values, np.nan)
    centred = np.nan_to_num(values - mean_of_defined(values.T))
    defined = np.isfinite(values).sum(0)
    freedom = np.where(defined > DRAWS / 2, defined - 1, np.nan)
    return centred / np.sqrt(freedom)


def standard_error(statistic: Weighted, groups: ArrayLike) -> float:
    return float(np.linalg.norm(deviations(statistic, groups)))


def _estimate(
    statistic: Weighted, groups: ArrayLike, why: str, limits: Callable[[float, float, int], np.ndarray]
) -> Estimate:
    size = len(np.asarray(groups))
    if not size:
        return Estimate(value=None, note="undefined: no items")
    value = value_of(statistic, size)
    if not np.isfinite(value):
        return Estimate(value=None, note=f"undefined: {why}")
    count = int(codes(groups).max()) + 1
    if count >= FEWEST_GROUPS:
        t = float(stdtrit(count - 1, 0.975))
        low, high = limits(value, t, count)
        if np.isfinite([low, high]).all():
            return Estimate(value=value, low=min(float(low), value), high=max(float(high), value))
    return Estimate(value=value, note="no interval: too few independent items")


def proportion_estimate(
    statistic: Weighted, groups: ArrayLike, error: float | None = None, most: float = np.inf
) -> Estimate:
    """For accuracy and AUC: Wilson's interval at the sample size that the resampled variance implies.

    Unlike percentiles of the bootstrap, this still covers near 1, where every resample may be perfect.
    A caller that resamples by itself gives the standard `error`. The size is at `most` that.
    """

    def limits(p: float, t: float, count: int) -> np.ndarray:
        spread = standard_error(statistic, groups) if error is None else error
        no_spread = spread < 1e-9 or not 0 < p < 1
        size = min(most, count if no_spread else p * (1 - p) / spread**2)
        middle = p + t**2 / size / 2
        half = t * np.sqrt(p * (1 - p) / size + (t / size / 2) ** 2)
        return np.clip((middle + np.array([-half, half])) / (1 + t**2 / size), 0, 1)

    return _estimate(statistic, groups, "only one class", limits)


def fisher(r: np.ndarray | float) -> np.ndarray:
    return np.arctanh(np.clip(r, -1 + 1e-9, 1 - 1e-9))


def correlation_estimate(statistic: Weighted, groups: ArrayLike, error: float | None = None) -> Estimate:
    """For anything from -1 to 1: a t interval on Fisher's z, whose standard `error` a caller may give."""

    def z(weights: np.ndarray) -> np.ndarray:
        return fisher(statistic(weights))

    def limits(r: float, t: float, count: int) -> np.ndarray:
        spread = standard_error(z, groups) if error is None else error
        return np.tanh(fisher(r) + np.array([-t, t]) * spread)

    return _estimate(statistic, groups, "one side is constant, or there are too few items", limits)


def mean_estimate(statistic: Weighted, groups: ArrayLike) -> Estimate:
    """For anything unbounded: a t interval."""

    def limits(value: float, t: float, count: int) -> np.ndarray:
        return value + np.array([-t, t]) * standard_error(statistic, groups)

    return _estimate(statistic, groups, "too few items", limits)
