"""L2 logistic regression on standardised features, with C chosen by cross-validation."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from readoutbench import statistics
from readoutbench.errors import UserError
from readoutbench.readouts.logistic_problems import FeatureMatrix, Problems
from readoutbench.readouts.logistic_solver import Converged, ScikitLearnDefaults, solve
from readoutbench.store import allocate

PENALTIES = (1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1, 10)
FOLDS = 5
TOLERANCE = 1e-5
FOLD_TOLERANCE = 1e-3  # where passes are costly, and only the signs of logits are needed
BLOCK_NUMBERS = 2**18
# Problems are solved in groups of about this many weights, which bounds the solver's memory.
WEIGHTS_AT_ONCE = 2**22
# With this many times more columns than rows, one Gram matrix for each fold costs less than many passes.
WIDE = 6
COLUMNS_AT_ONCE = 4096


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
    varies = variance > 1e-12 * square
    return origin + mean, np.where(varies, variance, np.inf) ** -0.5


@dataclass(frozen=True)
class _Fits:
    """One row for each fold, and a last one for the final fit."""

    x: np.ndarray
    sign: np.ndarray  # (n,): 1 or -1
    weights: np.ndarray  # (fits, n): zero outside the training rows
    means: np.ndarray  # (fits, d)
    gains: np.ndarray  # (fits, d)
    penalties: np.ndarray
    device: str


class _InColumns:
    """Solves for one weight a column, with every fold and penalty sharing each pass over the features."""

    def __init__(self, fits: _Fits, converge: bool) -> None:
        self.fits = fits
        self.converge = converge
        mean = fits.means[-1]
        gain = fits.gains[-1]
        z = allocate(fits.x.shape)
        for rows in _blocks(*z.shape):
            z[rows] = (fits.x[rows] - mean) * gain
        means = ((fits.means - mean) * gain).astype(np.float32)
        gains = (fits.gains / np.where(gain > 0, gain, np.inf)).astype(np.float32)
        self.folds = Problems(FeatureMatrix(z, fits.device), fits.sign, fits.weights, means, gains)
        self.starts = np.zeros((len(fits.penalties), z.shape[1] + 1), np.float32)

    def _problems(self, which: np.ndarray, fold: np.ndarray) -> Problems:
        return replace(self.folds[fold], cost=self.fits.penalties[which, None] * self.fits.weights[fold])

    def fold_logits(self) -> np.ndarray:
        """(penalties, folds, n)."""
        logits = np.empty((len(self.starts), len(self.fits.weights) - 1, len(self.fits.x)))
        pairs = np.indices(logits.shape[:2]).reshape(2, -1)
        method = Converged(FOLD_TOLERANCE) if self.converge else ScikitLearnDefaults()
        group = max(1, WEIGHTS_AT_ONCE // self.starts.shape[1])
        for first in range(0, pairs.shape[1], group):
            which, fold = pairs[:, first : first + group]
            solutions, logits[which, fold] = solve(self._problems(which, fold), method)
            for one, solution in zip(which, solutions, strict=True):
                self.starts[one] += solution / logits.shape[1]
        return logits

    def refit(self, which: int) -> tuple[np.ndarray, float]:
        """(d,) weights of the standardised features, and the intercept."""
        problem = self._problems(np.array([which]), np.array([-1]))
        if self.converge:
            [solution], _ = solve(problem, Converged(TOLERANCE), self.starts[[which]])
        else:
            [solution], _ = solve(problem, ScikitLearnDefaults())
        return solution[:-1], float(solution[-1])


class _InRows:
    """Solves in the span of the training rows, where the minimum lies. Each fold reads the features once."""

    def __init__(self, fits: _Fits) -> None:
        self.fits = fits

    def _standardised(self, fold: int) -> Iterator[np.ndarray]:
        x = self.fits.x
        mean = self.fits.means[fold]
        gain = self.fits.gains[fold]
        for start in range(0, x.shape[1], COLUMNS_AT_ONCE):
            columns = slice(start, start + COLUMNS_AT_ONCE)
            block = x[:, columns] - mean[columns]
            yield np.multiply(block, gain[columns], out=block)

    def _problems(self, fold: int, penalties: np.ndarray) -> tuple[Problems, np.ndarray]:
        """The problems on an orthonormal basis of the span, and (n, rank): that basis as sums of rows."""
        train = np.flatnonzero(self.fits.weights[fold])
        gram = sum((block @ block.T for block in self._standardised(fold)), np.zeros(1))
        spread, rotation = np.linalg.eigh(gram[np.ix_(train, train)])
        kept = spread >= 1e-12 * spread[-1]
        basis = np.zeros((len(gram), kept.sum()))
        basis[train] = rotation[:, kept] / np.sqrt(spread[kept] + 1e-30)
        design = FeatureMatrix((gram @ basis).astype(np.float32), self.fits.device)
        ones = np.ones((len(penalties), basis.shape[1]), np.float32)
        cost = np.outer(penalties, self.fits.weights[fold])
        return Problems(design, self.fits.sign, cost, np.zeros_like(ones), ones), basis

    def fold_logits(self) -> np.ndarray:
        """(penalties, folds, n)."""
        by_fold = []
        for fold in range(len(self.fits.weights) - 1):
            problems, _ = self._problems(fold, self.fits.penalties)
            _, logits = solve(problems, Converged(TOLERANCE))
            by_fold.append(logits)
        return np.stack(by_fold, axis=1)

    def refit(self, which: int) -> tuple[np.ndarray, float]:
        """(d,) weights of the standardised features, and the intercept."""
        problem, basis = self._problems(-1, self.fits.penalties[[which]])
        [solution], _ = solve(problem, Converged(TOLERANCE))
        shares = basis @ solution[:-1]
        return np.concatenate([shares @ block for block in self._standardised(-1)]), float(solution[-1])


def _mean_accuracy(
    right: np.ndarray, folds: Sequence[tuple[np.ndarray, np.ndarray]], weights: np.ndarray
) -> float:
    """Over the folds' test rows, given (folds, n): whether each fold's fit is right on each row."""
    accuracies = [np.average(right[n, test], weights=weights[test]) for n, (_, test) in enumerate(folds)]
    return float(np.mean(accuracies))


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
    fits = _Fits(x, np.where(y, 1.0, -1.0), costs, means, gains, np.asarray(penalties, float), device)
    # scikit-learn's stopping rule looks at single columns, so repeating it needs them.
    in_rows = converge and x.shape[1] > WIDE * len(x)
    space = _InRows(fits) if in_rows else _InColumns(fits, converge)

    scores = []
    best = 0
    if folds:
        scores = [_mean_accuracy((logits > 0) == y, folds, weights) for logits in space.fold_logits()]
        best = int(np.argmax(scores))
    standardised, intercept = space.refit(best)
    by_c = dict(zip(map(float, penalties), scores, strict=False))
    return Logistic(float(penalties[best]), by_c, means[-1].copy(), standardised * gains[-1], intercept)


def grouped_logistic(x: np.ndarray, labels: np.ndarray, groups: np.ndarray, device: str = "cpu") -> Logistic:
    """Logistic regression with equal classes, its penalty cross-validated over whole groups."""
    group = statistics.codes(groups)
    # Dealing groups out in order of their share of positives gives every fold both classes.
    positive_share = np.bincount(group, labels) / np.bincount(group)
    place = np.argsort(np.argsort(positive_share, kind="stable"))
    groups_of_rarer_label = min(len(set(group[labels])), len(set(group[~labels])))
    count = max(2, min(FOLDS, groups_of_rarer_label))
    fold = place[group] % count
    folds = [(np.flatnonzero(fold != n), np.flatnonzero(fold == n)) for n in range(count)]
    weights = len(labels) / 2 / np.bincount(labels)[labels.astype(int)]
    return fit_logistic(x, labels, folds, weights=weights, device=device)
