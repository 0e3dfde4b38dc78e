"""Paired tests between models that were scored on the same items.

Every model is scored on the same resamples of the test set's independent groups. That gives the standard
error of each pair's difference, which goes into a t test. Correlations are tested on Fisher's z.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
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


def used_rows(statistic: Statistic, items: Items) -> np.ndarray:
    """Which items a statistic can use, whatever the model."""
    known = np.isfinite(np.asarray(items[statistic.against], float))
    return known & np.asarray(items[statistic.where], bool) if statistic.where else known


def take(items: Items, statistic: Statistic, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Some rows of the columns that a statistic needs."""
    return {name: np.asarray(items[name])[rows] for name in {"group", "scenario", *statistic.columns}}


def disagreement(result: Result, metric: str, statistic: Statistic) -> str | None:
    """What is amiss, if a result's items do not give the score that it states."""
    if missing := sorted(statistic.columns - result.items.keys()):
        return f"its items lack the column {missing[0]}"
    stated = result.metrics[metric].value
    if stated is None:
        return None
    found = statistics.weighted(statistic, result.items)(np.ones((1, len(result.items["id"]))))[0]
    agree = abs(found - stated) <= TOLERANCE
    return None if agree else f"it states {metric} {stated:.3f}, and its items give {found:.3f}"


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
    rows = used_rows(statistic, models[0][0])
    if not rows.any():
        return Differences(*np.full((4, len(models), len(models)), np.nan))
    groups = np.asarray(models[0][0]["group"])[rows]
    parts = [[statistics.weighted(statistic, take(seed, statistic, rows)) for seed in m] for m in models]
    correlation = statistic.kind == "correlation"

    def scaled(scores: np.ndarray) -> np.ndarray:
        return statistics.fisher(scores) if correlation else scores

    def scores(weights: np.ndarray) -> np.ndarray:
        """(draws, models + seeds): each model's mean, and then each seed alone."""
        found = [[seed(weights) for seed in seeds] for seeds in parts]
        return scaled(np.array([*(np.mean(seeds, 0) for seeds in found), *chain(*found)]).T)

    by_seed = [np.array([seed(np.ones((1, len(groups))))[0] for seed in seeds]) for seeds in parts]
    means = np.array([seeds.mean() for seeds in by_seed])
    value = means[:, None] - means
    count = len(set(groups))
    if count < statistics.FEWEST_GROUPS:
        return Differences(value, *np.full((3, *value.shape), np.nan))

    deviations, alone = np.hsplit(statistics.deviations(scores, groups), [len(models)])
    covariance = deviations.T @ deviations
    # Answers are whole, so a few items can show no spread by chance: add one item's worth to each model.
    own = np.diag(covariance) + (1e-12 if correlation else len(groups) ** -2)
    if stated:
        implied = [_implied_variance(one, correlation, count) for one in stated]
        excess = np.split(np.fmax(implied - (alone**2).sum(0), 0), np.cumsum([len(m) for m in models])[:-1])
        own += [seeds.mean() for seeds in excess]
    from_items = own[:, None] + own - 2 * covariance
    of_mean, seed_freedom = _between_seeds([scaled(seeds) for seeds in by_seed], cohorts or [0] * len(models))
    from_seeds = of_mean[:, None] + of_mean
    error = np.sqrt(from_items + from_seeds)
    # Satterthwaite's degrees of freedom for a sum of variances.
    freedom = error**4 / (
        from_items**2 / (count - 1) + from_seeds**2 / np.minimum.outer(seed_freedom, seed_freedom)
    )
    tested = scaled(means)[:, None] - scaled(means)
    limits = tested + np.multiply.outer([-1, 1], stdtrit(freedom, 0.975) * error)
    if correlation:
        middle = scaled(means) + tested / 2
        limits = np.tanh(middle + limits / 2) - np.tanh(middle - limits / 2)
    low, high = limits if correlation else np.clip(limits, -1, 1)
    p = 2 * stdtr(freedom, -np.abs(tested) / error)
    return Differences(value, np.minimum(low, value), np.maximum(high, value), p)


def _implied_variance(score: Estimate | None, correlation: bool, groups: int) -> float:
    """The variance from which `readoutbench.statistics` would have made a score's interval."""
    if score is None or score.value is None or score.low is None or score.high is None:
        return 0.0
    t = stdtrit(groups - 1, 0.975)
    p = score.value
    low = score.low
    if correlation:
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
