"""Many L2-penalised logistic regressions on one matrix, solved together.

Problem k minimises `|w|^2 / 2 + sum_i cost[k, i] * log(1 + exp(-sign[i] * logit[i]))`, where
`logit = ((z - mean[k]) * gain[k]) @ w + b`. A fold is a cost of zero on its test rows, with its own mean and
gain, so that one pass over `z` serves every fold and penalty. The method is L-BFGS with exact line searches,
preconditioned by the leading principal components of `z`: their spread is what makes plain L-BFGS slow.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from readoutbench.progress import say

COMPONENTS = 256
MEMORY = 8
MAX_ITERATIONS = 3000


class Design:
    """A centred (n, d) float32 matrix, with its products on a device and its leading components."""

    def __init__(self, z: np.ndarray, device: str = "cpu") -> None:
        self.z = z
        self.on_device = _upload(z, device)
        n, d = z.shape
        if d <= 4 * COMPONENTS:
            basis = np.eye(d, dtype=np.float32)
        else:
            sketch = np.random.default_rng(0).standard_normal((min(n, COMPONENTS), n), np.float32)
            basis = _orthonormal(self.back(_orthonormal(self.forward(self.back(sketch)))))
        scores = z.T if len(basis) == d else self.forward(basis)
        spread, rotation = np.linalg.eigh((scores @ scores.T).astype(np.float64))
        self.components = rotation.T.astype(np.float32) @ basis  # (k, d)
        self.spread = np.maximum(spread, 1e-6 * spread[-1])  # (k,) sums of squares, rising
        # What stands for the directions that were left out.
        self.rest = 0.5 * self.spread[0]

    def forward(self, vectors: np.ndarray) -> np.ndarray:
        """(k, d) to (k, n)."""
        if self.on_device is None:
            return (self.z @ vectors.T).T
        return (self.on_device.new_tensor(vectors) @ self.on_device.T).cpu().numpy()

    def back(self, vectors: np.ndarray) -> np.ndarray:
        """(k, n) to (k, d)."""
        if self.on_device is None:
            return vectors @ self.z
        return (self.on_device.new_tensor(vectors) @ self.on_device).cpu().numpy()


def _upload(z: np.ndarray, device: str) -> Any:
    """The matrix as a tensor on an accelerator, or None where it stays with numpy."""
    if device == "cpu" or isinstance(z, np.memmap):
        return None
    import torch

    return torch.from_numpy(z).to(device)


def _orthonormal(rows: np.ndarray) -> np.ndarray:
    """Orthonormal rows with the same span, leaving out directions that are only rounding."""
    precise = rows.astype(np.float64)
    spread, rotation = np.linalg.eigh(precise @ precise.T)
    kept = spread >= 1e-12 * spread[-1]
    return ((rotation[:, kept] / np.sqrt(spread[kept] + 1e-300)).T @ precise).astype(np.float32)


@dataclass(frozen=True)
class Problems:
    """One row for each problem."""

    cost: np.ndarray  # (k, n): C times the sample's weight
    mean: np.ndarray  # (k, d) float32
    gain: np.ndarray  # (k, d) float32

    def __getitem__(self, rows: np.ndarray | slice) -> Problems:
        return Problems(self.cost[rows], self.mean[rows], self.gain[rows])

    def logits(self, design: Design, solution: np.ndarray) -> np.ndarray:
        """(k, d + 1) weights, intercept last, to (k, n)."""
        scaled = solution[:, :-1] * self.gain
        offset = solution[:, -1:] - _dot(scaled, self.mean)
        return np.add(design.forward(scaled), offset, dtype=np.float64, order="C")


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(np.minimum(-logits, 700)))


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a[:, None, :] @ b[:, :, None])[:, 0]


def _derivatives(cost: np.ndarray, sign: np.ndarray, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The loss's slope and curvature in each logit."""
    # The clip keeps float32 products clear of subnormal numbers, which are very slow.
    wrong = 1 / (1 + np.exp(np.minimum(sign * logits, 40)))
    weighted = cost * wrong
    return -sign * weighted, weighted * (1 - wrong)


def _precondition(design: Design, problems: Problems, curvature: np.ndarray, v: np.ndarray) -> np.ndarray:
    """`v` times the inverse of what the Hessian would be if every row had the mean curvature."""
    level = curvature.mean(axis=1, keepdims=True) + 1e-30
    rest = 1 / (1 + level * design.rest)
    # The components describe `z` before each fold's gain. They say little of a column that a fold nearly lacks.
    undo = 1 / np.clip(problems.gain, 0.5, 2) * (problems.gain > 0)
    plain = v[:, :-1] * undo
    along = (plain @ design.components.T) * (1 / (1 + level * design.spread) - rest).astype(np.float32)
    weights = (plain * rest.astype(np.float32) + along @ design.components) * undo
    return np.hstack([weights, v[:, -1:] / (level * curvature.shape[1])], dtype=np.float32)


def _step_lengths(
    cost: np.ndarray, sign: np.ndarray, logits: np.ndarray, change: np.ndarray, w: np.ndarray, dw: np.ndarray
) -> np.ndarray:
    """(k, 1) minima along each direction: Newton's method, kept inside a bracket."""
    cross, square, squared_change = _dot(w, dw), _dot(dw, dw), change**2
    length = np.ones((len(w), 1))
    low, high = np.zeros_like(length), np.full_like(length, np.inf)
    for _ in range(30):
        slope, curvature = _derivatives(cost, sign, logits + length * change)
        first = cross + length * square + _dot(slope, change)
        low, high = np.where(first < 0, length, low), np.where(first > 0, length, high)
        newton = length - first / (square + _dot(curvature, squared_change) + 1e-300)
        inside = (low <= newton) & (newton <= high)
        length, before = np.where(inside, np.minimum(newton, 8 * length), (low + high) / 2), length
        if (np.abs(length - before) <= 0.1 * before).all():
            break
    return length


def solve(
    design: Design, problems: Problems, y: np.ndarray, tolerance: float, start: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """(k, d + 1) weights, intercept last, and (k, n) logits.

    A problem is done when its estimated distance from the minimum, in the Hessian's norm, is within
    `tolerance` of the length of its weights.
    """
    sign = np.where(y, 1.0, -1.0)
    if start is None:
        start = np.zeros((len(problems.cost), design.z.shape[1] + 1), np.float32)
        start[:, -1] = np.log((problems.cost @ y) / (problems.cost @ ~y))
    solution, logits = start.copy(), problems.logits(design, start)
    solutions, all_logits = np.empty_like(solution), np.empty_like(logits)
    active = np.arange(len(solution))
    history: list[tuple[np.ndarray, ...]] = []  # steps, changes of gradient, and 1 / their product
    step = previous = np.zeros_like(solution)
    for iteration in range(MAX_ITERATIONS):
        slope, curvature = _derivatives(problems.cost, sign, logits)
        total = slope.sum(axis=1, keepdims=True).astype(np.float32)
        pull = (design.back(slope.astype(np.float32)) - total * problems.mean) * problems.gain
        gradient = np.hstack([solution[:, :-1] + pull, total])
        product = _dot(step, gradient - previous)
        history = [
            *history[1 - MEMORY :],
            (step, gradient - previous, 1 / np.where(product > 1e-30, product, np.inf)),
        ]

        direction, shares = -gradient, []
        for moved, turned, inverse in reversed(history):
            shares.append(inverse * _dot(moved, direction))
            direction -= shares[-1] * turned
        direction = _precondition(design, problems, curvature, direction)
        for moved, turned, inverse in history:
            direction += (shares.pop() - inverse * _dot(turned, direction)) * moved

        change = problems.logits(design, direction)
        length = _step_lengths(problems.cost, sign, logits, change, solution[:, :-1], direction[:, :-1])
        step, previous = length.astype(np.float32) * direction, gradient
        solution += step
        logits += length * change
        solutions[active], all_logits[active] = solution, logits

        # The second term ends problems whose weights are zero, as they are when the features say nothing.
        size = _dot(solution[:, :-1], solution[:, :-1]) + 1e-6 * curvature.sum(axis=1, keepdims=True)
        going = (-_dot(gradient, direction) * np.maximum(length, 1) > tolerance**2 * size)[:, 0]
        if not going.any():
            break
        if not going.all():
            active, solution, logits = active[going], solution[going], logits[going]
            problems, step, previous = problems[going], step[going], previous[going]
            history = [tuple(part[going] for part in entry) for entry in history]
    else:
        say(f"The linear readout had not converged after {iteration + 1} iterations; its last fit is used.")
    return solutions, all_logits
