"""The linear readout: L2 logistic regression on centred, scaled features, with C chosen on validation.

Every C is solved at once. With more columns than rows, the minimum lies in the span of the rows, so one Gram
matrix stands in for the features.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from scipy.linalg import cholesky
from scipy.special import expit

from readoutbench.protocols import Predictor, Problem
from readoutbench.readouts.estimator import fit_on_bags, on_vectors
from readoutbench.readouts.linear import PENALTIES, Logistic
from readoutbench.readouts.logistic_problems import FeatureMatrix, Problems
from readoutbench.readouts.logistic_solver import Converged, solve
from readoutbench.store import Examples

TOLERANCE = 1e-3
ROWS_AT_ONCE = 256
# Added to the Gram matrix's diagonal, as a share of its mean, to cover the rounding of float32.
JITTER = 1e-4
# As a share of the columns' mean. A still background would otherwise magnify any speck in a test stimulus.
LEAST_VARIANCE = 0.01


def _standardise(x: torch.Tensor, aligned: bool) -> tuple[torch.Tensor, torch.Tensor]:
    """In place. Returns the means and the gains; a constant column gets a gain of zero.

    After PCA all columns share one gain, since one for each would whiten them.
    """
    origin = x[0].clone()
    shift = x.sub_(origin).mean(0)
    squares = [part.sub_(shift).square().sum(0) for part in x.split(ROWS_AT_ONCE)]
    variance = torch.stack(squares).sum(0) / len(x)
    spread = variance.mean() if aligned else variance.clamp(min=LEAST_VARIANCE * float(variance.mean()))
    gain = torch.where(variance > 1e-20, spread.rsqrt(), 0)
    x.mul_(gain)
    return origin + shift, gain


def _root_of_gram(x: torch.Tensor) -> torch.Tensor:
    """Lower triangular L, with L L' = x x'. Only the lower triangle of that is computed."""
    gram = torch.zeros(len(x), len(x), dtype=torch.float64)
    for start in range(0, len(x), ROWS_AT_ONCE):
        stop = start + ROWS_AT_ONCE
        gram[start:stop, :stop] = x[start:stop] @ x[:stop].T
    gram.diagonal().add_(JITTER * gram.diagonal().mean().clamp(min=1))
    return torch.from_numpy(cholesky(gram.numpy().T, overwrite_a=True, check_finite=False).T)


def logistic_path(
    vectors: np.ndarray, labels: np.ndarray, penalties: Sequence[float] = PENALTIES, aligned: bool = False
) -> list[Logistic]:
    """A fit for each value of scikit-learn's C, with equally weighted classes. It overwrites `vectors`."""
    x = torch.from_numpy(vectors)
    mean, gain = _standardise(x, aligned)
    root = _root_of_gram(x) if x.shape[1] > len(x) else None
    design = FeatureMatrix(vectors if root is None else root.float().numpy())
    cost = np.outer(penalties, len(labels) / 2 / np.bincount(labels)[labels.astype(int)])
    ones = np.ones((len(penalties), design.z.shape[1]), np.float32)
    problems = Problems(design, np.where(labels, 1.0, -1.0), cost, np.zeros_like(ones), ones)
    solutions, _ = solve(problems, Converged(TOLERANCE))
    weights = torch.from_numpy(solutions[:, :-1])
    if root is not None:
        weights = torch.linalg.solve_triangular(root, weights.double(), upper=False, left=False).float() @ x
    fits = zip(penalties, (weights * gain).numpy(), solutions[:, -1], strict=True)
    return [Logistic(float(c), {}, mean.numpy(), row, float(intercept)) for c, row, intercept in fits]


def fit_linear(problem: Problem) -> Predictor:
    def fit(x: np.ndarray, labels: np.ndarray) -> Predictor:
        path = logistic_path(x, labels, aligned=problem.train.features.aligned)
        held = problem.validation
        matrix = np.stack([one.coefficients for one in path], 1)
        logits = np.concatenate([(held.flat(rows) - path[0].mean) @ matrix for rows in held.blocks()])
        figures = np.array(
            [problem.judge(expit(logits[:, n].astype(float) + one.intercept)) for n, one in enumerate(path)]
        )
        tied = np.flatnonzero(figures == figures.max())
        model = path[tied[len(tied) // 2]]

        def attend(examples: Examples) -> np.ndarray:
            parts = (examples.flat(np.arange(len(examples))) - model.mean) * model.coefficients
            sizes = np.abs(parts.reshape(len(examples), examples.features.tokens, -1).sum(2))
            return sizes / sizes.sum(1, keepdims=True).clip(1e-12)

        return Predictor(on_vectors(model.probability), model.parameters, {"c": model.c}, attend)

    return fit_on_bags(problem, fit)
