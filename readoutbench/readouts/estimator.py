"""Classifiers of flat vectors as readouts."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from readoutbench.errors import UserError
from readoutbench.protocols import Predictor, Problem
from readoutbench.store import Examples

BAG_ROUNDS = 3
MOST_NEGATIVES = 2000  # to begin with; each round adds the hardest
WEIGHTS = (
    ("support_vectors_", "dual_coef_", "intercept_"),
    ("coef_", "intercept_"),
    ("coefs_", "intercepts_"),
)


def on_vectors(probability: Callable[[np.ndarray], np.ndarray]) -> Callable[[Examples], np.ndarray]:
    return lambda examples: np.concatenate([probability(examples.flat(rows)) for rows in examples.blocks()])


def fit_on_bags(problem: Problem, fit: Callable[[np.ndarray, np.ndarray], Predictor]) -> Predictor:
    """`fit(vectors, labels)`, where only bags of rows may have labels.

    Every row of a negative bag is negative. A positive bag gives one row: its last at first, and then the one
    that the last fit scored highest.
    """
    bags = problem.bags
    labels = problem.labels
    if bags.shape[1] == 1:
        return fit(problem.train.flat(bags[:, 0]), labels)
    chosen = bags[:, -1]
    negatives = np.unique(bags[~labels])
    stride = math.ceil(len(negatives) / MOST_NEGATIVES)
    negatives = negatives[::stride]
    for remaining in reversed(range(BAG_ROUNDS)):
        negatives = np.union1d(negatives, chosen[~labels])
        rows = np.concatenate([chosen[labels], negatives])
        predictor = fit(problem.train.flat(rows), np.arange(len(rows)) < labels.sum())
        if remaining:
            scores = predictor.predict(problem.train)
            chosen = bags[np.arange(len(bags)), scores[bags].argmax(1)]
    return predictor


def count_parameters(fitted: Any) -> int:
    """Weights and biases, a tree's nodes, or whatever else a classifier keeps of its training."""
    if isinstance(fitted, np.ndarray) and fitted.dtype != object:
        is_learned = fitted.dtype.kind == "f" or fitted.dtype.names  # whole numbers are indices or labels
        return fitted.size if is_learned else 0
    if isinstance(fitted, list | tuple | np.ndarray):
        return sum(map(count_parameters, fitted))
    if hasattr(fitted, "tree_"):
        return int(fitted.tree_.node_count)
    if hasattr(fitted, "steps"):
        return count_parameters(fitted.steps[-1][1])
    kept = getattr(fitted, "__dict__", {})
    for names in (("best_estimator_",), *WEIGHTS):
        if names[0] in kept:
            return count_parameters([kept.get(name) for name in names])
    if hasattr(fitted, "fit") or "nodes" in kept:
        return count_parameters(list(kept.values()))
    return 0


@dataclass(frozen=True)
class Estimator:
    """A scikit-learn classifier. A copy is fitted, and any `random_state` left open follows the seed."""

    estimator: Any

    def __post_init__(self) -> None:
        from sklearn.base import is_classifier

        if isinstance(self.estimator, type) or not is_classifier(self.estimator):
            raise UserError(f"The readout {self.estimator!r} is not a classifier; give an instance of one.")

    @property
    def name(self) -> str:
        last_step = self.estimator.steps[-1][1] if hasattr(self.estimator, "steps") else self.estimator
        return type(last_step).__name__

    @property
    def shape(self) -> dict[str, str]:
        return {"estimator": " ".join(repr(self.estimator).split())}

    def fit(self, problem: Problem) -> Predictor:
        from sklearn.base import clone

        settings = self.estimator.get_params().items()
        seeds = {
            name: problem.seed for name, value in settings if name.endswith("random_state") and value is None
        }

        def fit(x: np.ndarray, labels: np.ndarray) -> Predictor:
            model = clone(self.estimator).set_params(**seeds).fit(x, labels.astype(int))

            def probability(x: np.ndarray) -> np.ndarray:
                if hasattr(model, "predict_proba"):
                    return model.predict_proba(x)[:, 1]
                if hasattr(model, "decision_function"):
                    return expit(model.decision_function(x))
                return model.predict(x)

            return Predictor(on_vectors(probability), count_parameters(model))

        return fit_on_bags(problem, fit)
