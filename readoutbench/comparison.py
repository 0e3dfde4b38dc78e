"""Paired tests between models that were scored on the same items.

Every model is scored on the same resamples of the test set's independent groups. That gives the standard
error of each pair's difference, which goes into a t test. Correlations are tested on Fisher's z.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from readoutbench import statistics
from readoutbench.results import Estimate, Result, Statistic

TOLERANCE = 0.002  # results may round their predictions

Items = Mapping[str, Any]


@dataclass(frozen=True)
class Differences:
    """Each is (models, models), for the row's model minus the column's, and NaN where it is undefined."""

    value: np.ndarray
    low: np.ndarray  # of the 95% interval, which leaves out 0 exactly where p is under 0.05
    high: np.ndarray
    p: np.ndarray  # two-sided, and not corrected for the number of pairs

    @classmethod
    def untested(cls, value: np.ndarray) -> Differences:
        unknown = np.full(value.shape, np.nan)
        return cls(value, unknown, unknown, unknown)

    def between(self, a: int, b: int) -> tuple[Estimate, float | None]:
        """Model `a` minus model `b`, and the test's p."""
        if not np.isfinite(self.value[a, b]):
            return Estimate(value=None, note="undefined for a model"), None
        if not np.isfinite(self.p[a, b]):
            return Estimate(value=self.value[a, b], note="no interval: too few independent items"), None
        difference = Estimate(value=self.value[a, b], low=self.low[a, b], high=self.high[a, b])
        return difference, float(self.p[a, b])


def take(items: Items, statistic: Statistic, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Some rows of the columns that a statistic needs."""
    return {name: np.asarray(items[name])[rows] for name in {"group", "scenario", *statistic.columns}}


def disagreement(result: Result, metric: str, statistic: Statistic) -> str | None:
    """What is amiss, if a result's items do not give the score that it states."""
    missing = sorted(statistic.columns - result.items.keys())
    if missing:
        return f"its items lack the column {missing[0]}"
    stated = result.metrics[metric].value
    if stated is None:
        return None
    each_once = np.ones((1, len(result.items["id"])))
    [found] = statistics.weighted(statistic, result.items)(each_once)
    if abs(found - stated) <= TOLERANCE:
        return None
    return f"it states {metric} {stated:.3f}, and its items give {found:.3f}"


def paired(
    statistic: Statistic,
    models: Sequence[Sequence[Items]],
    cohorts: Sequence[int] | None = None,
    stated: Sequence[Estimate | None] = (),
) -> Differences:
    """Test every pair of models. Each model is the items of its seeds, and all items are in one order.

    `cohorts` numbers the models that were fitted alike, and so should vary alike between seeds.
    `stated` has each seed's own score, model by model. Its interval may include a choice, such as that of a
    layer, which resampling the items leaves frozen. What it has beyond them is added as independent variance.
    """
    rows = statistics.used_rows(statistic, models[0][0])
    if not rows.any():
        return Differences.untested(np.full((len(models), len(models)), np.nan))
    groups = np.asarray(models[0][0]["group"])[rows]
    group_count = len(set(groups))
    resampled = []
    for seeds in models:
        resampled.append([statistics.weighted(statistic, take(seed, statistic, rows)) for seed in seeds])

    each_once = np.ones((1, len(groups)))
    by_seed = [np.concatenate([seed(each_once) for seed in seeds]) for seeds in resampled]
    means = np.array([scores.mean() for scores in by_seed])
    value = np.subtract.outer(means, means)
    if group_count < statistics.FEWEST_GROUPS:
        return Differences.untested(value)

    from_items = _variance_from_items(statistic, resampled, groups, stated)
    scaled_by_seed = [_scaled(statistic, scores) for scores in by_seed]
    of_mean, seed_freedom = _between_seeds(scaled_by_seed, cohorts or [0] * len(models))
    from_seeds = np.add.outer(of_mean, of_mean)
    error = np.sqrt(from_items + from_seeds)
    # Satterthwaite's degrees of freedom for a sum of variances.
    pair_freedom = np.minimum.outer(seed_freedom, seed_freedom)
    freedom = error**4 / (from_items**2 / (group_count - 1) + from_seeds**2 / pair_freedom)

    scaled_means = _scaled(statistic, means)
    tested = np.subtract.outer(scaled_means, scaled_means)
    p = 2 * stdtr(freedom, -np.abs(tested) / error)
    margin = stdtrit(freedom, 0.975) * error
    middle = scaled_means + tested / 2
    low = _unscaled_difference(statistic, tested - margin, middle)
    high = _unscaled_difference(statistic, tested + margin, middle)
    return Differences(value, np.minimum(low, value), np.maximum(high, value), p)


def _scale(statistic: Statistic) -> str:
    return statistics.kind_of(statistic).scale


def _scaled(statistic: Statistic, scores: np.ndarray) -> np.ndarray:
    """Scores on the scale on which they are tested."""
    return statistics.fisher(scores) if _scale(statistic) == "correlation" else scores


def _unscaled_difference(statistic: Statistic, difference: np.ndarray, middle: np.ndarray) -> np.ndarray:
    """A difference on the tested scale, between scores on either side of `middle`, in the metric's units."""
    if _scale(statistic) == "correlation":
        return np.tanh(middle + difference / 2) - np.tanh(middle - difference / 2)
    return np.clip(difference, -1, 1) if _scale(statistic) == "proportion" else difference


def _variance_from_items(
    statistic: Statistic,
    resampled: Sequence[Sequence[statistics.Weighted]],
    groups: np.ndarray,
    stated: Sequence[Estimate | None],
) -> np.ndarray:
    """(models, models): the variance of each pair's difference over resamples of the groups."""
    scale = _scale(statistic)

    def scores(weights: np.ndarray) -> np.ndarray:
        """(draws, models + seeds): each model's mean, and then each seed alone."""
        means = []
        alone = []
        for seeds in resampled:
            found = [seed(weights) for seed in seeds]
            means.append(np.mean(found, axis=0))
            alone += found
        return _scaled(statistic, np.array([*means, *alone]).T)

    of_models, of_seeds = np.hsplit(statistics.deviations(scores, groups), [len(resampled)])
    covariance = of_models.T @ of_models
    # Answers are whole, so a few items can show no spread by chance: add one item's worth to each model.
    least = len(groups) ** -2 if scale == "proportion" else 1e-12
    variance = np.diag(covariance) + least
    if stated:
        group_count = len(set(groups))
        implied = [_implied_variance(score, scale, group_count) for score in stated]
        excess = np.fmax(implied - (of_seeds**2).sum(0), 0)
        ends = np.cumsum([len(seeds) for seeds in resampled])
        variance += [seeds.mean() for seeds in np.split(excess, ends[:-1])]
    return np.add.outer(variance, variance) - 2 * covariance


def _implied_variance(score: Estimate | None, scale: str, groups: int) -> float:
    """The variance from which `readoutbench.statistics` would have made a score's interval."""
    if score is None or score.value is None or score.low is None or score.high is None:
        return 0.0
    t = stdtrit(groups - 1, 0.975)
    p = score.value
    low = score.low
    if scale == "unbounded":
        return float((score.high - low) / 2 / t) ** 2
    if scale == "correlation":
        return float((statistics.fisher(score.high) - statistics.fisher(low)) / 2 / t) ** 2
    return float(p * (1 - p) * ((p - low) / t) ** 2 / (low * (1 - low))) if 0 < low < 1 else 0.0


def _between_seeds(scores: list[np.ndarray], cohorts: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """For each model, the variance of its mean over seeds, and the degrees of freedom behind it."""
    seeds = np.array([len(one) for one in scores])
    variance = np.array([one.var(ddof=1) if len(one) > 1 else 0.0 for one in scores])
    freedom = np.ones(len(scores))
    for cohort in set(cohorts):
        members = np.equal(cohorts, cohort)
        known = members & (seeds > 1) & np.isfinite(variance)
        if known.any():
            # A few seeds can agree by chance, so no model counts as steadier than its cohort's typical one.
            variance[members] = np.maximum(variance[members], np.median(variance[known]))
            freedom[members] = (seeds[known] - 1).sum()
    return variance / seeds, freedom
