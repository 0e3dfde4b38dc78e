"""L-BFGS on many logistic regressions in step: to convergence, or as far as scikit-learn's defaults go."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.optimize import minimize

from readoutbench.progress import say
from readoutbench.readouts.logistic_problems import Problems, row_dot

MEMORY = 10
MAX_ITERATIONS = 20_000


@dataclass(frozen=True)
class Point:
    """Where each unfinished problem stands."""

    problems: Problems
    solution: np.ndarray  # (k, d + 1)
    logits: np.ndarray  # (k, n)
    gradient: np.ndarray  # (k, d + 1)
    curvature: np.ndarray  # (k, n)
    # The latest steps, the change of gradient over each, and the (k, 1) reciprocal of their product.
    history: list[tuple[np.ndarray, ...]]


@dataclass(frozen=True)
class Converged:
    """Exact line searches, preconditioned by the principal components, whose spread is what slows L-BFGS.

    A problem is done when its estimated distance from the minimum, in the Hessian's norm, is within
    `tolerance` of the length of its weights.
    """

    tolerance: float

    def precondition(self, at: Point, v: np.ndarray) -> np.ndarray:
        """`v` times the inverse of what the Hessian would be if every row had the mean curvature."""
        spread, components = at.problems.design.principal
        level = at.curvature.mean(axis=1, keepdims=True) + 1e-30
        # For the directions that the components leave out, if there are any.
        is_partial = len(components) < components.shape[1]
        rest = 1 / (1 + level * spread[0] / 2) if is_partial else np.zeros_like(level)
        # The components are those before each fold's gain, and say little of a column that a fold barely has.
        undo = np.where(at.problems.gain > 0, 1 / np.clip(at.problems.gain, 0.5, 2), 0)
        plain = v[:, :-1] * undo
        along = (plain @ components.T) * (1 / (1 + level * spread) - rest).astype(np.float32)
        weights = along @ components + plain * rest.astype(np.float32)
        return np.hstack([weights * undo, v[:, -1:] / (level * at.curvature.shape[1])], dtype=np.float32)

    def advance(self, at: Point, direction: np.ndarray, change: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(k, 1) step lengths, by Newton's method inside a bracket, and whether each problem goes on."""
        w = at.solution[:, :-1]
        dw = direction[:, :-1]
        cross = row_dot(w, dw)
        square = row_dot(dw, dw)
        squared_change = change**2
        length = np.ones((len(w), 1))
        low = np.zeros_like(length)
        high = np.full_like(length, np.inf)
        for _ in range(30):
            slope, curvature = at.problems.derivatives(at.logits + length * change)
            first = cross + length * square + row_dot(slope, change)
            low = np.where(first < 0, length, low)
            high = np.where(first > 0, length, high)
            newton = length - first / (square + row_dot(curvature, squared_change) + 1e-100)
            inside = (low <= newton) & (newton <= high)
            before = length
            length = np.where(inside, np.minimum(newton, 8 * length), (low + high) / 2)
            if (np.abs(length - before) <= 0.1 * before).all():
                break
        # The second term ends problems whose weights are zero, as they are when the features say nothing.
        size = row_dot(w, w) + 1e-6 * at.curvature.sum(axis=1, keepdims=True)
        squared_distance = -row_dot(at.gradient, direction) * np.maximum(length, 1)
        return length, squared_distance > self.tolerance**2 * size


class ScikitLearnDefaults:
    """The steps that `LogisticRegression()` takes through SciPy's L-BFGS-B, and its rule for stopping.

    At large C that rule stops far from the minimum, which changes fold accuracies and so the C that wins.
    """

    TOLERANCE = 1e-4  # on the largest entry of the gradient of the mean loss
    # L-BFGS-B accepts a step that gains this share of what the slope promises, and leaves that share of it.
    LEAST_DECREASE = 1e-3
    MOST_SLOPE = 0.9

    def precondition(self, at: Point, v: np.ndarray) -> np.ndarray:
        if not at.history:
            return v / (np.sqrt(row_dot(v, v)) + 1e-30)
        _, turned, inverse = at.history[-1]
        return v / (inverse * row_dot(turned, turned) + 1e-30)

    def advance(self, at: Point, direction: np.ndarray, change: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        going = np.abs(at.gradient).max(axis=1) > self.TOLERANCE * at.problems.cost.sum(axis=1)
        length = np.zeros((len(direction), 1))
        for k in np.flatnonzero(going):
            length[k] = self._line_search(at, k, direction[k, :-1], change[k])
        return length, length > 0

    def _line_search(self, at: Point, k: np.intp, dw: np.ndarray, change: np.ndarray) -> float:
        """The length of L-BFGS-B's step. `scipy.optimize.line_search` would accept other steps."""
        cost = at.problems.cost[k]
        sign = at.problems.sign
        cross = float(at.solution[k, :-1] @ dw)
        square = float(dw @ dw)

        @cache
        def along(length: float) -> tuple[float, float]:
            margin = sign * (at.logits[k] + length * change)
            loss = np.maximum(-margin, 0) + np.log1p(np.exp(-np.abs(margin)))
            slope = cross + length * square + (cost * sign * np.expm1(-loss)) @ change
            return length * (cross + length * square / 2) + cost @ loss, slope

        first_loss, first_slope = along(0.0)
        if first_slope >= 0:
            return 0.0
        loss, slope = along(1.0)
        decreased = loss <= first_loss + self.LEAST_DECREASE * first_slope
        if decreased and abs(slope) <= -self.MOST_SLOPE * first_slope:
            return 1.0
        # In one dimension, L-BFGS-B's first iteration is its line search, begun at a length of 1.
        options = {"maxiter": 1, "maxls": 50, "gtol": 0}
        found = minimize(lambda t: along(float(t[0])), [0.0], jac=True, method="L-BFGS-B", options=options)
        return float(found.x[0])


Method = Converged | ScikitLearnDefaults


def _direction(at: Point, method: Method) -> np.ndarray:
    """The two-loop recursion."""
    direction = -at.gradient
    shares = []
    for moved, turned, inverse in reversed(at.history):
        shares.append(inverse * row_dot(moved, direction))
        direction -= shares[-1] * turned
    direction = method.precondition(at, direction)
    for moved, turned, inverse in at.history:
        direction += (shares.pop() - inverse * row_dot(turned, direction)) * moved
    return direction


def solve(
    problems: Problems, method: Method, start: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """(k, d + 1) solutions and (k, n) logits."""
    count, width = problems.gain.shape
    solution = np.zeros((count, width + 1), np.float32) if start is None else start
    logits = np.zeros(problems.cost.shape) if start is None else problems.logits(start)
    solutions = solution.copy()
    all_logits = logits.copy()
    active = np.arange(count)
    history: list[tuple[np.ndarray, ...]] = []
    step = previous = solution
    for iteration in range(MAX_ITERATIONS):
        slope, curvature = problems.derivatives(logits)
        gradient = problems.gradient(solution, slope)
        if iteration:
            turned = gradient - previous
            product = row_dot(step, turned)
            inverse = 1 / np.where(product > 1e-30, product, np.inf)
            history = [*history[1 - MEMORY :], (step, turned, inverse)]
        at = Point(problems, solution, logits, gradient, curvature, history)
        direction = _direction(at, method)
        change = problems.logits(direction)
        length, going = method.advance(at, direction, change)
        step = length.astype(np.float32) * direction
        previous = gradient
        solution = solution + step
        logits = logits + length * change
        solutions[active] = solution
        all_logits[active] = logits
        if not going.any():
            break
        if not going.all():
            kept = np.flatnonzero(going)
            active = active[kept]
            solution = solution[kept]
            logits = logits[kept]
            problems = problems[kept]
            step = step[kept]
            previous = previous[kept]
            history = [tuple(part[kept] for part in entry) for entry in history]
    else:
        say(
            f"The linear readout had not converged after {MAX_ITERATIONS:,} iterations; its last fit is used."
        )
    return solutions, all_logits
