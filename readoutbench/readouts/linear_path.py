"""The linear readout: L2-penalised regression on centred, scaled features, its penalty chosen on validation.

Yes or no is a logistic regression, a choice is one for each option against the rest, and an amount is a ridge
regression. Every penalty is solved at once.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit

from readoutbench.protocols import Predictor, Problem
from readoutbench.readouts.estimator import fit_on_bags, on_vectors
from readoutbench.readouts.linear import PENALTIES, Logistic
from readoutbench.readouts.logistic_problems import Problems, RidgeProblems
from readoutbench.readouts.logistic_solver import Converged, solve
from readoutbench.readouts.vectors import GramRoot, Vectors
from readoutbench.store import Examples
from readoutbench.targets import Target

TOLERANCE = 1e-3
# Half a Gram matrix of this many rows takes 0.3 GB. With more, each of the solver's steps reads the features.
MOST_GRAM_ROWS = 12_000


@dataclass(frozen=True)
class LinearFit:
    """The fit for one penalty."""

    target: Target
    outputs: Sequence[Logistic]  # one for each of the target's

    def from_logits(self, logits: np.ndarray) -> np.ndarray:
        """Predictions from (rows, outputs). Options share out their probabilities against the rest."""
        return self.target.predictions(log_expit(logits) if len(self.outputs) > 1 else logits)

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.from_logits(np.column_stack([output.logit(x) for output in self.outputs]))

    def attend(self, examples: Examples) -> np.ndarray:
        """(rows, tokens): each token's share of what moves the outputs."""
        centred = examples.flat(np.arange(len(examples))) - self.outputs[0].mean
        sizes = np.zeros((len(examples), examples.features.tokens))
        for output in self.outputs:
            sizes += np.abs((centred * output.coefficients).reshape(*sizes.shape, -1).sum(2))
        return sizes / sizes.sum(1, keepdims=True).clip(1e-12)


def linear_path(
    vectors: Vectors, labels: np.ndarray, target: Target, penalties: Sequence[float] = PENALTIES
) -> list[LinearFit]:
    """A fit for each value of scikit-learn's C, which for a ridge is 1 / alpha. Classes count equally."""
    count, width = vectors.shape
    root = GramRoot(vectors) if count < width and count <= MOST_GRAM_ROWS else None
    design = (root or vectors).matrix()
    ones = np.ones((len(penalties), design.shape[1]), np.float32)
    kind = Problems if target.classes else RidgeProblems
    solved = []
    for wanted in target.certain(labels).reshape(count, -1).T:
        cost = np.outer(penalties, target.weights(wanted))
        goal = 2 * wanted - 1 if target.classes else wanted
        solutions, _ = solve(kind(design, goal, cost, np.zeros_like(ones), ones), Converged(TOLERANCE))
        solved.append(solutions)

    solutions = np.stack(solved, 1)  # (penalties, outputs, weights and intercept)
    weights = solutions[..., :-1].reshape(-1, design.shape[1])
    if root:
        weights = root.in_columns(weights)
    coefficients = (weights * vectors.gain.numpy()).reshape(len(penalties), -1, width)
    mean = vectors.mean.numpy()
    path = []
    for c, rows, intercepts in zip(penalties, coefficients, solutions[..., -1].tolist(), strict=True):
        outputs = [Logistic(float(c), {}, mean, *output) for output in zip(rows, intercepts, strict=True)]
        path.append(LinearFit(target, outputs))
    return path


def _best(path: Sequence[LinearFit], problem: Problem) -> LinearFit:
    """By the judge's figure. Ties go to the middle."""
    outputs = [output for fit in path for output in fit.outputs]
    matrix = np.column_stack([output.coefficients for output in outputs])
    intercepts = np.array([output.intercept for output in outputs])
    logits = on_vectors(lambda x: (x - outputs[0].mean) @ matrix)(problem.validation) + intercepts
    by_fit = np.hsplit(logits, len(path))
    figures = np.array([problem.judge(fit.from_logits(own)) for fit, own in zip(path, by_fit, strict=True)])
    tied = np.flatnonzero(figures == figures.max())
    return path[tied[len(tied) // 2]]


def fit_linear(problem: Problem) -> Predictor:
    def fit(rows: np.ndarray, labels: np.ndarray) -> Predictor:
        path = linear_path(Vectors.of(problem.train, rows), labels, problem.target)
        best = _best(path, problem)
        parameters = sum(output.parameters for output in best.outputs)
        return Predictor(on_vectors(best.predict), parameters, {"c": best.outputs[0].c}, best.attend)

    return fit_on_bags(problem, fit)
