"""Many L2-penalised logistic regressions on one matrix.

Problem k minimises `|w|^2 / 2 + sum_i cost[k, i] * log(1 + exp(-sign[i] * logit[i]))`, where
`logit = ((z - mean[k]) * gain[k]) @ w + b`. A fold is a cost of zero on its test rows, with its own mean and
gain, so that one pass over `z` serves every fold and penalty. A solution is `w` followed by `b`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

COMPONENTS = 256


def row_dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(k, m) and (k, m) to (k, 1)."""
    return (a[:, None, :] @ b[:, :, None])[:, 0]


def _orthonormal(rows: np.ndarray) -> np.ndarray:
    """Orthonormal rows with the same span, leaving out directions that are only rounding."""
    precise = rows.astype(np.float64)
    spread, rotation = np.linalg.eigh(precise @ precise.T)
    kept = spread >= 1e-12 * spread[-1]
    return ((rotation[:, kept] / np.sqrt(spread[kept] + 1e-30)).T @ precise).astype(np.float32)


class Matrix(ABC):
    """A centred (n, d) float32 matrix, as the solver uses it."""

    shape: tuple[int, ...]

    @abstractmethod
    def forward(self, vectors: np.ndarray) -> np.ndarray:
        """(k, d) to (k, n)."""

    @abstractmethod
    def back(self, vectors: np.ndarray) -> np.ndarray:
        """(k, n) to (k, d)."""

    @abstractmethod
    def scatter(self) -> np.ndarray:
        """(d, d): its transpose times itself."""

    @cached_property
    def principal(self) -> tuple[np.ndarray, np.ndarray]:
        """Roughly the leading components: (k,) rising sums of squares, and (k, d) orthonormal directions."""
        n, d = self.shape
        if d <= 4 * COMPONENTS:
            basis = np.eye(d, dtype=np.float32)
            scatter = self.scatter()
        else:
            sketch = np.random.default_rng(0).standard_normal((min(n, COMPONENTS), n), np.float32)
            row_basis = _orthonormal(self.forward(self.back(sketch)))
            basis = _orthonormal(self.back(row_basis))
            scores = self.forward(basis)
            scatter = scores @ scores.T
        spread, rotation = np.linalg.eigh(scatter.astype(np.float64))
        return np.maximum(spread, 1e-6 * spread[-1]), rotation.T.astype(np.float32) @ basis


class FeatureMatrix(Matrix):
    """A matrix in one array, multiplied on a device unless it lies in a file."""

    def __init__(self, z: np.ndarray, device: str = "cpu") -> None:
        self.z = z
        self.shape = z.shape
        self.tensor = None
        if device != "cpu" and not isinstance(z, np.memmap):
            import torch

            self.tensor = torch.from_numpy(z).to(device)

    def forward(self, vectors: np.ndarray) -> np.ndarray:
        if self.tensor is None:
            return vectors @ self.z.T
        return (self.tensor.new_tensor(vectors) @ self.tensor.T).cpu().numpy()

    def back(self, vectors: np.ndarray) -> np.ndarray:
        if self.tensor is None:
            return vectors @ self.z
        return (self.tensor.new_tensor(vectors) @ self.tensor).cpu().numpy()

    def scatter(self) -> np.ndarray:
        return self.z.T @ self.z


@dataclass(frozen=True)
class BlockMatrix(Matrix):
    """A matrix that is gone through a few rows at a time. A block may leave out its last columns, if zero."""

    blocks: Callable[[], Iterable[np.ndarray]]
    shape: tuple[int, ...]

    def forward(self, vectors: np.ndarray) -> np.ndarray:
        return np.hstack([vectors[:, : block.shape[1]] @ block.T for block in self.blocks()])

    def back(self, vectors: np.ndarray) -> np.ndarray:
        total = np.zeros((len(vectors), self.shape[1]), np.float32)
        start = 0
        for block in self.blocks():
            rows, columns = block.shape
            total[:, :columns] += vectors[:, start : start + rows] @ block
            start += rows
        return total

    def scatter(self) -> np.ndarray:
        total = np.zeros((self.shape[1], self.shape[1]), np.float32)
        for block in self.blocks():
            columns = block.shape[1]
            total[:columns, :columns] += block.T @ block
        return total


@dataclass(frozen=True)
class Problems:
    """One row for each problem."""

    design: Matrix
    sign: np.ndarray  # (n,): 1 or -1
    cost: np.ndarray  # (k, n): C times the sample's weight
    mean: np.ndarray  # (k, d) float32
    gain: np.ndarray  # (k, d) float32

    def __getitem__(self, rows: np.ndarray) -> Problems:
        return replace(self, cost=self.cost[rows], mean=self.mean[rows], gain=self.gain[rows])

    def logits(self, solution: np.ndarray) -> np.ndarray:
        """(k, d + 1) to (k, n)."""
        scaled = solution[:, :-1] * self.gain
        offset = solution[:, -1:] - row_dot(scaled, self.mean)
        return np.add(self.design.forward(scaled), offset, dtype=np.float64)

    def derivatives(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(k, n) slopes and curvatures of the loss in each logit."""
        # The clip keeps float32 products clear of subnormal numbers, which are very slow.
        wrong = 1 / (1 + np.exp(np.minimum(self.sign * logits, 40)))
        weighted = self.cost * wrong
        return -self.sign * weighted, weighted * (1 - wrong)

    def gradient(self, solution: np.ndarray, slope: np.ndarray) -> np.ndarray:
        """(k, d + 1), given the slopes at that solution."""
        total = slope.sum(axis=1, keepdims=True).astype(np.float32)
        pull = (self.design.back(slope.astype(np.float32)) - total * self.mean) * self.gain
        return np.hstack([solution[:, :-1] + pull, total])


class RidgeProblems(Problems):
    """The same with half the squared error as the loss. The amounts to fit stand in place of `sign`."""

    def derivatives(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.cost * (logits - self.sign), self.cost
