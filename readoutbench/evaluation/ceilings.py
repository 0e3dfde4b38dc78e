"""How well people agree with each other: the most that a model can be expected to reach."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd

from readoutbench import statistics
from readoutbench.results import Estimate
from readoutbench.statistics import Weighted

# The person-to-person ceiling takes every pair of up to 200 people, and a fixed sample of more. Its spread
# over stimuli needs far fewer pairs than its value.
MAX_PAIRS = 20_000
RESAMPLED_PAIRS = 200
# Likewise for the ways to halve the people.
HALVINGS = 50
RESAMPLED_HALVINGS = 5


def _quick_to_resample(whole: Weighted, sample: Weighted) -> Weighted:
    return lambda weights: (whole if len(weights) == 1 else sample)(weights)


def binomial_ceiling(shares: pd.Series, people: pd.Series, cells: np.ndarray) -> Weighted | None:
    """The r that the population's true shares would earn: the root of one minus noise over variance.

    A share p of n people has the sampling variance p (1 - p) / (n - 1). The mean of each of the items'
    `cells` is taken out.
    """
    if not (people > 1).any():
        return None
    share = shares.to_numpy()
    members = statistics.membership(cells)
    # Stimuli with one answer get the others' estimate of p (1 - p).
    spread = (shares * (1 - shares) * people / (people - 1)).where(people > 1)
    noise = (spread.fillna(spread.mean()) / people).to_numpy()

    def statistic(weights: np.ndarray) -> np.ndarray:
        counts = weights @ members
        total = weights.sum(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            squares = weights @ share**2 - np.nansum((weights * share @ members) ** 2 / counts, axis=1)
            variance = np.where(squares > 1e-12, squares, np.nan) / (total - (counts > 0).sum(axis=1))
            return np.sqrt(np.clip(1 - weights @ noise / total / variance, 0, 1))

    return statistic


def split_half_reliability(
    answers: np.ndarray, agreement: Callable[[np.ndarray, np.ndarray], Weighted]
) -> Weighted | None:
    """That of people's mean answers, by Spearman and Brown. Its root is the ceiling of a correlation.

    `answers` is (items, people) or (items, people, options), with NaN where there is none. `agreement`
    correlates the means of two halves. Each stimulus's own people are halved, since people may have seen
    different stimuli; whoever comes early in one order of all the people is in the first half.
    """
    answered = np.isfinite(answers).reshape(*answers.shape[:2], -1).all(axis=2)
    counts = answered.sum(axis=1, keepdims=True)
    if (counts > 1).sum() < statistics.FEWEST_GROUPS:
        return None

    def means(half: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            shares = half / half.sum(axis=1, keepdims=True)
        return np.einsum("ip,ip...->i...", shares, np.nan_to_num(answers))

    random = np.random.default_rng(0)
    agreements = []
    for _ in range(HALVINGS):
        order = random.permutation(answered.shape[1])
        rank = answered[:, order].cumsum(axis=1)[:, np.argsort(order)]
        first = answered & (rank <= counts // 2)
        agreements.append(agreement(means(first), means(answered & ~first)))

    def reliability(halvings: int) -> Weighted:
        def statistic(weights: np.ndarray) -> np.ndarray:
            found = np.stack([one(weights) for one in agreements[:halvings]], axis=-1)
            r = statistics.mean_of_defined(found)
            return 2 * r / (1 + np.abs(r))

        return statistic

    return _quick_to_resample(reliability(HALVINGS), reliability(RESAMPLED_HALVINGS))


def root_of(reliability: Estimate) -> Estimate:
    """The root is taken last: it is so steep near 0 that resampling it would give too narrow an interval."""
    numbers = reliability.model_dump(exclude={"note"}, exclude_none=True)
    return reliability.model_copy(update={name: max(value, 0) ** 0.5 for name, value in numbers.items()})


def median_kappa(first: np.ndarray, second: np.ndarray) -> Weighted:
    """The median of Cohen's kappa over pairs of raters, each on the items that both answered.

    `first` and `second` are (items, pairs), and hold each answer's number, or NaN.
    """
    shared = ~np.isnan(first + second)
    both = shared.astype(float)
    differ = (shared & (first != second)).astype(float)
    options = np.unique(first[shared])
    chose = [(both * (first == option), both * (second == option)) for option in options]

    def statistic(weights: np.ndarray) -> np.ndarray:
        count = weights @ both
        alike_by_chance = sum((weights @ one) * (weights @ other) for one, other in chose)
        differ_by_chance = count**2 - alike_by_chance
        defined = (differ_by_chance > 0) & (count > 1)
        kappas = 1 - (weights @ differ) * count / np.where(defined, differ_by_chance, np.nan)
        return statistics.median_of_defined(kappas)

    return statistic


def kappa_ceiling(answers: np.ndarray) -> Weighted | None:
    """The median kappa between two of the (items, people)."""
    answered = (~np.isnan(answers)).astype(np.float32)
    pairs = np.random.default_rng(0).permutation(np.argwhere(np.triu(answered.T @ answered, 1) > 1))
    if not len(pairs):
        return None

    def among(most: int) -> Weighted:
        return median_kappa(answers[:, pairs[:most, 0]], answers[:, pairs[:most, 1]])

    return _quick_to_resample(among(MAX_PAIRS), among(RESAMPLED_PAIRS))
