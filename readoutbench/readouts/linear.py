"""The linear readout: standardised features, L2 logistic regression, and C chosen by cross-validation."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from readoutbench.errors import UserError
from readoutbench.features.store import allocate
from readoutbench.readouts.logistic_problems import Design, Problems
from readoutbench.readouts.logistic_solver import Converged, ScikitLearnDefaults, solve

PENALTIES = (1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1, 10)
FOLD_TOLERANCE = 1e-3
FINAL_TOLERANCE = 1e-4
BLOCK_NUMBERS = 2**18
# Problems are solved in groups of about this many weights, which bounds the solver's memory.
WEIGHTS_AT_ONCE = 2**22


def _blocks(count: int, width: int) -> Iterator[slice]:
    step = max(1, BLOCK_NUMBERS // max(width, 1))
    return (slice(start, start + step) for start in range(0, count, step))


@dataclass(frozen=True)
class Logistic:
    """A fitted readout, in the units of the features that it was given."""

    c: float
    scores: dict[float, float]  # mean fold accuracy for each C; empty if there were no folds
    mean: np.ndarray  # (d,)
    coefficients: np.ndarray  # (d,), for features less their mean
    intercept: float

    @property
    def parameters(self) -> int:
        return len(self.coefficients) + 1

    def logit(self, x: np.ndarray) -> np.ndarray:
        """(n, d) to (n,)."""
        logits = np.empty(len(x))
        for rows in _blocks(*x.shape):
            # A matrix product would round a row differently from one batch to another.
            logits[rows] = (np.subtract(x[rows], self.mean, order="C") * self.coefficients).sum(axis=1)
        return logits + self.intercept

    def probability(self, x: np.ndarray) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -self.logit(x)))


def _moments(x: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(k, d) means, and reciprocal standard deviations, under (k, n) shares that sum to one.

    A constant column gets zero, which takes it out of the fit.
    """
    origin = np.asarray(x[0], np.float64)
    mean, square = np.zeros((2, len(shares), x.shape[1]))
    for rows in _blocks(len(x), x.shape[1] // 8):
        block = x[rows] - origin
        if not np.isfinite(block).all():
            raise UserError(
                "The features hold NaN or infinite values. Check the model, or use --precision fp32."
            )
        mean += shares[:, rows] @ block
        square += shares[:, rows] @ np.square(block, out=block)
    variance = square - mean**2
    return origin + mean, np.where(variance > 1e-12 * square, variance, np.inf) ** -0.5


def fit_logistic(
    x: np.ndarray,
    y: np.ndarray,
    folds: Sequence[tuple[np.ndarray, np.ndarray]] = (),
    penalties: Sequence[float] = PENALTIES,
    weights: np.ndarray | None = None,
    device: str = "cpu",
    converge: bool = True,
) -> Logistic:
    """Fit (n, d) features to (n,) labels of two classes.

    `penalties` are values of scikit-learn's C, and `folds` are (training rows, test rows). Features are
    standardised inside each fold, the first C with the best mean fold accuracy wins, and it is fitted again
    on every row. `weights` count in the loss and in the accuracy, and not in the standardising.

    Without `converge`, each fit stops where scikit-learn's default one does, and so repeats its results.
    """
    y = np.asarray(y).astype(bool)
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, np.float64)
    folds = list(folds or ())
    if len(penalties) > 1 and not folds:
        raise ValueError("Choosing among several penalties needs folds.")
    counts = np.ones((len(folds) + 1, len(y)))  # the last row is the final fit
    for fold, (train, _) in enumerate(folds):
        counts[fold] = np.bincount(np.arange(len(y))[train], minlength=len(y))
    costs = counts * weights
    if not ((costs @ y).all() and (costs @ ~y).all()):
        raise UserError(
            "The linear readout has training data, or a fold of it, with only one label. "
            "Give it more stimuli of each label."
        )
    means, gains = _moments(x, counts / counts.sum(axis=1, keepdims=True))
    mean, gain = means[-1], gains[-1]
    z = allocate(x.shape)
    for rows in _blocks(*x.shape):
        z[rows] = (x[rows] - mean) * gain
    design = Design(z, device)
    means = ((means - mean) * gain).astype(np.float32)
    gains = np.divide(gains, gain, out=np.zeros_like(gains), where=gain > 0).astype(np.float32)

    def problems(pairs: Sequence[tuple[int, int]]) -> Problems:
        which, fold = np.transpose(pairs)
        cost = np.asarray(penalties)[which, None] * costs[fold]
        return Problems(design, np.where(y, 1.0, -1.0), cost, means[fold], gains[fold])

    pairs = list(np.ndindex(len(penalties), len(folds)))
    accuracy = np.zeros((len(penalties), len(folds)))
    starts = np.zeros((len(penalties), x.shape[1] + 1), np.float32)
    group = max(1, WEIGHTS_AT_ONCE // x.shape[1])
    for first in range(0, len(pairs), group):
        chosen = pairs[first : first + group]
        solved = solve(problems(chosen), Converged(FOLD_TOLERANCE) if converge else ScikitLearnDefaults())
        for (which, fold), solution, logits in zip(chosen, *solved, strict=True):
            test = folds[fold][1]
            accuracy[which, fold] = np.average((logits[test] > 0) == y[test], weights=weights[test])
            starts[which] += solution / len(folds)
    scores = accuracy.mean(axis=1).tolist() if folds else []
    best = int(np.argmax(scores)) if folds else 0
    if converge:
        [solution], _ = solve(problems([(best, -1)]), Converged(FINAL_TOLERANCE), starts[[best]])
    else:
        [solution], _ = solve(problems([(best, -1)]), ScikitLearnDefaults())
    by_c = dict(zip(map(float, penalties), scores, strict=False))
    return Logistic(float(penalties[best]), by_c, mean, solution[:-1] * gain, float(solution[-1]))
