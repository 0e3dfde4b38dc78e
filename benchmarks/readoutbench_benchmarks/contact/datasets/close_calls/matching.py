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
    waiting: list[np.ndarray] = []
    imbalance = np.zeros(len(matcher.whitening))
    allowed = IMBALANCE
    trials = iter(trials)
    while fresh := list(islice(trials, TRIALS_A_ROUND)):
        waiting = (waiting + fresh)[-MOST_WAITING:]
        allowed = allowed + IMBALANCE_A_TRIAL * len(fresh)
        pool = np.concatenate(waiting)
        misses = pool[~pool["label"]]
        touches = pool[pool["label"]]
        if not len(misses) or not len(touches):
            continue
        miss_tree = KDTree(matcher.scores(misses))
        touch_tree = KDTree(matcher.scores(touches))
        near = miss_tree.sparse_distance_matrix(touch_tree, 1, p=np.inf, output_type="ndarray")
        miss_rows = near["i"]
        touch_rows = near["j"]
        numbers = np.stack([misses["number"][miss_rows], touches["number"][touch_rows]])

        of_misses = _measures(misses) @ matcher.whitening
        of_touches = _measures(touches) @ matcher.whitening
        squares = np.square(of_misses).sum(1)[:, None] + np.square(of_touches).sum(1)
        squared_distances = (squares - 2 * of_misses @ of_touches.T)[miss_rows, touch_rows]
        free = numbers[0] != numbers[1]
        while free.any():
            # What each pair would add to the squared imbalance.
            along = (of_touches @ imbalance)[touch_rows] - (of_misses @ imbalance)[miss_rows]
            growth = squared_distances + 2 * along
            best = np.where(free, growth, np.inf).argmin()
            if imbalance @ imbalance + growth[best] > allowed:
                break
            miss = miss_rows[best]
            touch = touch_rows[best]
            imbalance = imbalance + of_touches[touch] - of_misses[miss]
            used = numbers[:, best]
            free &= ~np.isin(numbers, used).any(0)
            waiting = [one for one in waiting if len(one) and one["number"][0] not in used]
            yield np.stack([misses[miss], touches[touch]])
