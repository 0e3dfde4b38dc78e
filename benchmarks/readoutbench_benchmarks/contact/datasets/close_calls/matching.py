"""Choosing the clips: pairs with and without contact that no shortcut tells apart."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.spatial import KDTree
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

# The most that a pair may differ in: each frame's logit, overlap, and the square root of motion.
CALIPERS = np.array([1.2, 0.8, 0.2, 0.14])
TRIALS_A_ROUND = 50
MOST_WAITING = 600
# The squared imbalance that is allowed: at first, and more for each trial seen.
IMBALANCE = 600.0
IMBALANCE_A_TRIAL = 0.5


def _measures(found: np.ndarray) -> np.ndarray:
    return np.c_[found["measures"].reshape(len(found), -1), found["overlap"], np.sqrt(found["motion"])]


@dataclass(frozen=True)
class Matcher:
    """What one scenario's training trials say about its shortcuts."""

    baselines: list[Pipeline]  # on the first frame, and on the last
    whitening: np.ndarray

    @classmethod
    def fit(cls, found: np.ndarray) -> Matcher:
        baselines = [
            make_pipeline(StandardScaler(), LogisticRegression(C=0.1, class_weight="balanced", max_iter=500))
            for _ in range(2)
        ]
        for frame, baseline in enumerate(baselines):
            baseline.fit(found["measures"][:, frame], found["label"])
        measures = _measures(found)
        spread = measures.std(0) + 1e-3
        variances, axes = np.linalg.eigh(np.cov((measures / spread).T))
        return cls(baselines, axes / np.sqrt(variances + 0.1) / spread[:, None])

    def scores(self, found: np.ndarray) -> np.ndarray:
        """(C, 4), in calipers."""
        logits = [one.decision_function(found["measures"][:, n]) for n, one in enumerate(self.baselines)]
        return np.c_[*logits, _measures(found)[:, -2:]] / CALIPERS


def pairs(trials: Iterable[np.ndarray], matcher: Matcher) -> Iterator[np.ndarray]:
    """(2,) candidates, without contact and with. `trials` gives each one's candidates, and each is used once.

    Of the pairs within the calipers, the next is the one that leaves the two classes' sums of every measure
    closest. Equal means leave a linear baseline nothing to learn.
    """
    waiting = list[np.ndarray]()
    imbalance = np.zeros(len(matcher.whitening))
    allowed = IMBALANCE
    trials = iter(trials)
    while fresh := list(islice(trials, TRIALS_A_ROUND)):
        waiting = (waiting + fresh)[-MOST_WAITING:]
        allowed = allowed + IMBALANCE_A_TRIAL * len(fresh)
        pool = np.concatenate(waiting)
        sides = [pool[pool["label"] == label] for label in (False, True)]
        if not min(map(len, sides)):
            continue
        without, within = (KDTree(matcher.scores(side)) for side in sides)
        near = without.sparse_distance_matrix(within, 1, p=np.inf, output_type="ndarray")
        options = np.stack([near["i"], near["j"]])
        numbers = np.stack([side["number"][rows] for side, rows in zip(sides, options, strict=True)])
        a, b = (_measures(side) @ matcher.whitening for side in sides)
        lengths = (np.square(a).sum(1)[:, None] + np.square(b).sum(1) - 2 * a @ b.T)[*options]
        free = numbers[0] != numbers[1]
        while free.any():
            growth = lengths + 2 * ((b @ imbalance)[options[1]] - (a @ imbalance)[options[0]])
            best = np.where(free, growth, np.inf).argmin()
            if imbalance @ imbalance + growth[best] > allowed:
                break
            i, j = options[:, best]
            imbalance = imbalance + b[j] - a[i]
            used = numbers[:, best]
            free &= ~np.isin(numbers, used).any(0)
            waiting = [one for one in waiting if len(one) and one["number"][0] not in used]
            yield np.stack([sides[0][i], sides[1][j]])
