"""Classifiers and regressors of flat vectors as readouts."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

from readoutbench.errors import UserError
from readoutbench.protocols import Predictor, Problem
from readoutbench.readouts.vectors import read_vectors
from readoutbench.store import Examples
from readoutbench.targets import Target

BAG_ROUNDS = 3
MOST_NEGATIVES = 2000  # to begin with; each round adds the hardest
WEIGHTS = (
    ("support_vectors_", "dual_coef_", "intercept_"),
    ("coef_", "intercept_"),
    ("coefs_", "intercepts_"),
)


def on_vectors(predict: Callable[[np.ndarray], np.ndarray]) -> Callable[[Examples], np.ndarray]:
    """A function of (rows, numbers) as one of examples, of which it holds only a block at a time."""

    def in_blocks(examples: Examples) -> np.ndarray:
        features = examples.features
        blocks = (read_vectors(features, ids) for ids in features.blocks(examples.ids))
        return np.concatenate([predict(block) for block in blocks])

    return in_blocks


def fit_on_bags(problem: Problem, fit: Callable[[np.ndarray, np.ndarray], Predictor]) -> Predictor:
    """`fit(training rows, labels)`, where only bags of rows may have labels.

    Every row of a negative bag is negative. A positive bag gives one row: its last at first, and then the one
    that the last fit scored highest.
    """
    bags = problem.bags
    labels = problem.labels
    if bags.shape[1] == 1:
        return fit(bags[:, 0], labels)
    chosen = bags[:, -1]
    negatives = np.unique(bags[~labels])
    stride = math.ceil(len(negatives) / MOST_NEGATIVES)
    negatives = negatives[::stride]
    for remaining in reversed(range(BAG_ROUNDS)):
        negatives = np.union1d(negatives, chosen[~labels])
        rows = np.concatenate([chosen[labels], negatives])
        predictor = fit(rows, np.arange(len(rows)) < labels.sum())
        if remaining:
            scores = predictor.predict(problem.train)
            chosen = bags[np.arange(len(bags)), scores[bags].argmax(1)]
    return predictor


def count_parameters(fitted: Any) -> int:
    """Weights and biases, a tree's nodes, or whatever else an estimator keeps of its training."""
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


def _class_probabilities(model: Any, x: np.ndarray, classes: int) -> np.ndarray:
    """(rows, classes), from the best that a classifier offers. A class that it never saw gets none."""
    if hasattr(model, "predict_proba"):
        of_seen = model.predict_proba(x)
    elif hasattr(model, "decision_function"):
        margins = model.decision_function(x)
        if margins.ndim == 1:
            margins = np.column_stack([np.zeros_like(margins), margins])
        of_seen = softmax(margins, axis=1)
    else:
        of_seen = model.predict(x)[:, None] == model.classes_
    probabilities = np.zeros((len(x), classes))
    probabilities[:, model.classes_] = of_seen
    return probabilities


def _predictions(model: Any, target: Target, x: np.ndarray) -> np.ndarray:
    if not target.classes:
        return model.predict(x).reshape(len(x))
    probabilities = _class_probabilities(model, x, target.classes)
    return probabilities[:, 1] if target.outputs == 1 else probabilities


@dataclass(frozen=True)
class Estimator:
    """A scikit-learn classifier or regressor. A copy is fitted; an open `random_state` follows the seed."""

    estimator: Any

    def __post_init__(self) -> None:
        from sklearn.base import is_classifier, is_regressor

        given = self.estimator
        if isinstance(given, type) or not (is_classifier(given) or is_regressor(given)):
            raise UserError(f"The readout {given!r} is no classifier or regressor; give an instance of one.")

    @property
    def name(self) -> str:
        last_step = self.estimator.steps[-1][1] if hasattr(self.estimator, "steps") else self.estimator
        return type(last_step).__name__

    @property
    def shape(self) -> dict[str, str]:
        return {"estimator": " ".join(repr(self.estimator).split())}

    def fit(self, problem: Problem) -> Predictor:
        from sklearn.base import clone, is_classifier

        target = problem.target
        if target.classes and not is_classifier(self.estimator):
            raise UserError(f"The readout {self.name} is not a classifier, as these labels need; give one.")
        if not target.classes and is_classifier(self.estimator):
            raise UserError(f"The readout {self.name} is not a regressor, as amounts need; give one.")
        settings = self.estimator.get_params().items()
        seeds = {
            name: problem.seed for name, value in settings if name.endswith("random_state") and value is None
        }

        def fit(rows: np.ndarray, labels: np.ndarray) -> Predictor:
            model = clone(self.estimator).set_params(**seeds)
            model.fit(problem.train.flat(rows), labels.astype(int) if target.classes else labels)
            return Predictor(on_vectors(partial(_predictions, model, target)), count_parameters(model))

        return fit_on_bags(problem, fit)
