"""Statistics under resampling, and their 95% intervals.

A statistic takes weights of shape (draws, items), each row one resample, and returns one value for each
row, NaN where it is undefined. Resamples take or leave whole groups: the independent units.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib import metadata
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from readoutbench.errors import UserError, some
from readoutbench.results import Estimate, Statistic

Weighted = Callable[[np.ndarray], np.ndarray]

DRAWS = 2000
# With fewer groups than this, a bootstrap's intervals are too narrow, and the jackknife takes over.
MANY_GROUPS = 50
FEWEST_GROUPS = 3


def codes(names: ArrayLike) -> np.ndarray:
    """Numbers from 0 for names, in sorted order, so that the order of rows changes nothing."""
    return np.unique(np.asarray(names).astype(str), return_inverse=True)[1]


@lru_cache(maxsize=100)
def _times_drawn(groups: int, draws: int, seed: int) -> np.ndarray:
    """(draws, groups). It is kept, since every metric and baseline of a result takes the same resamples."""
    return (
        np.random.default_rng(seed).multinomial(groups, np.full(groups, 1 / groups), draws).astype(np.uint8)
    )


def bootstrap_weights(groups: ArrayLike, draws: int = DRAWS, seed: int = 0) -> np.ndarray:
    """(draws, items): how often each item's group was drawn."""
    group = codes(groups)
    return _times_drawn(group.max() + 1, draws, seed)[:, group].astype(float)


def jackknife_weights(groups: ArrayLike) -> np.ndarray:
    """(groups, items): each row leaves one group out."""
    group = codes(groups)
    return (group != np.arange(group.max() + 1)[:, None]).astype(float)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=bottom > 0)


def mean_of_defined(values: np.ndarray) -> np.ndarray:
    """The mean along the last axis, without the NaNs; NaN if nothing is left."""
    return _ratio(np.nansum(values, -1), np.isfinite(values).sum(-1))


def median_of_defined(values: np.ndarray) -> np.ndarray:
    """The median of each row, without the NaNs; NaN if nothing is left."""
    ordered = np.sort(values, axis=1)  # NaNs come last
    count = np.isfinite(values).sum(axis=1)
    rows = np.arange(len(values))
    return (ordered[rows, (count - 1) // 2] + ordered[rows, count // 2]) / 2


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
    count, width = columns.shape
    products = (columns[:, :, None] * columns[:, None, :]).reshape(count, -1)

    def statistic(weights: np.ndarray) -> np.ndarray:
        moments = (weights @ products).reshape(-1, width, width)
        inverse = np.linalg.pinv(moments[:, 2:, 2:], 1e-10, hermitian=True)
        explained = moments[:, :2, 2:] @ inverse @ moments[:, 2:, :2]
        left = moments[:, :2, :2] - explained
        variances = np.diagonal(left, axis1=1, axis2=2)
        # What rounding leaves of a fully explained column is no variance.
        variances = np.where(variances > 1e-10 * count, variances, 0)
        return np.clip(_ratio(left[:, 0, 1], np.sqrt(variances.prod(1))), -1, 1)

    return statistic


def joint_correlation(x: ArrayLike, y: ArrayLike, cells: ArrayLike | None = None) -> Weighted:
    """Pearson's r over all the entries of two (items, columns) arrays.

    Each column's own mean is taken out first, within each of the items' `cells`.
    """
    first = _standardised(np.asarray(x, float))
    second = _standardised(np.asarray(y, float))
    members = membership(np.zeros(len(first)) if cells is None else cells).T > 0

    def products(weights: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The weighted sum of a times b, about their means."""
        total = weights @ (a * b).sum(1)
        for rows in members:
            own = weights[:, rows]
            of_means = ((own @ a[rows]) * (own @ b[rows])).sum(1)
            total -= np.nan_to_num(_ratio(of_means, own.sum(1)))
        return total

    def statistic(weights: np.ndarray) -> np.ndarray:
        variances = np.array([products(weights, first, first), products(weights, second, second)])
        variances = np.where(variances > 1e-10 * len(first), variances, 0)
        return np.clip(_ratio(products(weights, first, second), np.sqrt(variances.prod(0))), -1, 1)

    return statistic


def _standardised(values: np.ndarray) -> np.ndarray:
    """(items, columns) about each column's mean, with one scale for all. Rounding alone gives zeros."""
    centred = values - values.mean(0)
    spread = centred.std()
    return centred / (spread if spread > 1e-12 * np.abs(values).max() else np.inf)


def on_rows(statistic: Weighted, rows: np.ndarray) -> Weighted:
    """A statistic of some rows, taking weights for all of them."""
    return lambda weights: statistic(weights[:, rows])


def mean_of(parts: Sequence[Weighted]) -> Weighted:
    """The mean of several correlations. One that is undefined counts as 0, unless all are."""

    def statistic(weights: np.ndarray) -> np.ndarray:
        values = np.array([part(weights) for part in parts])
        return np.where(np.isnan(values).all(axis=0), np.nan, np.nan_to_num(values).mean(axis=0))

    return statistic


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
    statistic: Weighted,
    groups: ArrayLike,
    error: float | None = None,
    most: float = np.inf,
    widening: float = 1.0,
) -> Estimate:
    """For accuracy and AUC: Wilson's interval at the sample size that the resampled variance implies.

    Unlike percentiles of the bootstrap, this still covers near 1, where every resample may be perfect.
    A caller that resamples by itself gives the standard `error`. The size is at `most` that.
    `widening`, here and below, multiplies the variance.
    """

    def limits(p: float, t: float, count: int) -> np.ndarray:
        spread = standard_error(statistic, groups) if error is None else error
        no_spread = spread < 1e-9 or not 0 < p < 1
        size = min(most, count if no_spread else p * (1 - p) / spread**2) / widening
        middle = p + t**2 / size / 2
        half = t * np.sqrt(p * (1 - p) / size + (t / size / 2) ** 2)
        return np.clip((middle + np.array([-half, half])) / (1 + t**2 / size), 0, 1)

    return _estimate(statistic, groups, "only one class", limits)


def fisher(r: np.ndarray | float) -> np.ndarray:
    return np.arctanh(np.clip(r, -1 + 1e-9, 1 - 1e-9))


def correlation_estimate(
    statistic: Weighted, groups: ArrayLike, error: float | None = None, widening: float = 1.0
) -> Estimate:
    """For anything from -1 to 1: a t interval on Fisher's z, whose standard `error` a caller may give."""

    def z(weights: np.ndarray) -> np.ndarray:
        return fisher(statistic(weights))

    def limits(r: float, t: float, count: int) -> np.ndarray:
        spread = standard_error(z, groups) if error is None else error
        return np.tanh(fisher(r) + np.array([-t, t]) * spread * np.sqrt(widening))

    return _estimate(statistic, groups, "one side is constant, or there are too few items", limits)


def mean_estimate(statistic: Weighted, groups: ArrayLike, widening: float = 1.0) -> Estimate:
    """For anything unbounded: a t interval."""

    def limits(value: float, t: float, count: int) -> np.ndarray:
        return value + np.array([-t, t]) * standard_error(statistic, groups) * np.sqrt(widening)

    return _estimate(statistic, groups, "too few items", limits)


@dataclass(frozen=True)
class Kind:
    """What a `Statistic` computes. A plugin adds one under the entry point group `readoutbench.statistics`.

    `measure(statistic, columns)` gets the statistic's columns for the usable items of one stratum. `scale`
    says which interval and paired test suit the values: 0 to 1, -1 to 1, or any.
    """

    measure: Callable[[Statistic, Mapping[str, np.ndarray]], Weighted]
    scale: Literal["proportion", "correlation", "unbounded"] = "unbounded"


def _accuracy(statistic: Statistic, columns: Mapping[str, np.ndarray]) -> Weighted:
    return mean(columns["decision"] == columns[statistic.against])


def _auc(statistic: Statistic, columns: Mapping[str, np.ndarray]) -> Weighted:
    return auc(columns[statistic.of], columns[statistic.against])


def _correlation(statistic: Statistic, columns: Mapping[str, np.ndarray]) -> Weighted:
    factors = [columns[name] for name in statistic.factors]
    covariates = [columns[name] for name in statistic.covariates]
    return correlation(columns[statistic.of], columns[statistic.against], factors, covariates)


def _distributions(statistic: Statistic, columns: Mapping[str, np.ndarray]) -> Weighted:
    if len(statistic.factors) > 1 or statistic.covariates:
        raise UserError("A statistic of the kind `distributions` takes one factor at most, and no covariate.")
    cells = columns[statistic.factors[0]] if statistic.factors else None
    return joint_correlation(columns[statistic.of], columns[statistic.against], cells)


def _error(statistic: Statistic, columns: Mapping[str, np.ndarray]) -> Weighted:
    return mean(np.abs(columns[statistic.of] - columns[statistic.against]))


KINDS = {
    "accuracy": Kind(_accuracy, "proportion"),
    "auc": Kind(_auc, "proportion"),
    "correlation": Kind(_correlation, "correlation"),
    "distributions": Kind(_distributions, "correlation"),
    "error": Kind(_error),
}


def kind_of(statistic: Statistic) -> Kind:
    if statistic.kind in KINDS:
        return KINDS[statistic.kind]
    installed = metadata.entry_points(group="readoutbench.statistics")
    if statistic.kind not in installed.names:
        raise UserError(
            f"Unknown kind of statistic {statistic.kind!r}; install the plugin that brings it, or choose "
            f"from: {some([*KINDS, *sorted(installed.names)], 12)}."
        )
    return installed[statistic.kind].load()


def _compared(column: Iterable[Any]) -> np.ndarray:
    """Names as they are, and anything else as numbers, with NaN where there is none."""
    values = np.asarray(list(column))
    return values if values.dtype.kind == "U" else values.astype(float)


def _is_known(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "U":
        return np.ones(len(values), bool)
    return np.isfinite(values).all(axis=tuple(range(1, values.ndim)))


def used_rows(statistic: Statistic, items: Mapping[str, Any]) -> np.ndarray:
    """Which items a statistic can use, whatever the model."""
    known = _is_known(_compared(items[statistic.against]))
    return known & np.asarray(items[statistic.where], bool) if statistic.where else known


def weighted(statistic: Statistic, items: Mapping[str, Any]) -> Weighted:
    """A result's metric as a function of weights for all its items."""
    kind = kind_of(statistic)
    is_accuracy = statistic.kind == "accuracy"
    of = "decision" if is_accuracy else statistic.of
    strata = statistic.strata or ("scenario" if is_accuracy else None)
    columns = {name: np.asarray(items[name]) for name in (*statistic.factors, *statistic.covariates)}
    columns |= {name: _compared(items[name]) for name in (of, statistic.against)}
    used = used_rows(statistic, items) & _is_known(columns[of])
    if not used.any():
        return lambda weights: np.full(len(weights), np.nan)

    stratum = codes(items[strata]) if strata else np.zeros(len(used))
    parts = []
    for one in np.unique(stratum[used]):
        rows = used & (stratum == one)
        own = {name: column[rows] for name, column in columns.items()}
        parts.append(on_rows(kind.measure(statistic, own), rows))
    if kind.scale == "correlation":
        return mean_of(parts)
    return lambda weights: mean_of_defined(np.array([part(weights) for part in parts]).T)


def estimate(statistic: Statistic, items: Mapping[str, Any], widening: float = 1.0) -> Estimate:
    """A result's metric, with its interval over the items' `group`. `widening` multiplies the variance."""
    measured = weighted(statistic, items)
    scale = kind_of(statistic).scale
    if scale == "correlation":
        return correlation_estimate(measured, items["group"], widening=widening)
    if scale == "unbounded":
        return mean_estimate(measured, items["group"], widening)
    most = np.inf
    if statistic.strata:
        # Resampling sees no variance in a rare stratum whose few answers agree, so Kish's size is the limit.
        sizes = np.bincount(codes(items[statistic.strata]))
        most = len(sizes) ** 2 / (1 / sizes).sum()
    return proportion_estimate(measured, items["group"], most=most, widening=widening)
