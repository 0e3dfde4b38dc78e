"""Many L2-penalised logistic regressions on one matrix.

Problem k minimises `|w|^2 / 2 + sum_i cost[k, i] * log(1 + exp(-sign[i] * logit[i]))`, where
`logit = ((z - mean[k]) * gain[k]) @ w + b`. A fold is a cost of zero on its test rows, with its own mean and
gain, so that one pass over `z` serves every fold and penalty. A solution is `w` followed by `b`.
"""

from __future__ import annotations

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


class FeatureMatrix:
    """A centred (n, d) float32 matrix, multiplied on a device unless it lies in a file."""

    def __init__(self, z: np.ndarray, device: str = "cpu") -> None:
        self.z = z
        self.tensor = None
        if device != "cpu" and not isinstance(z, np.memmap):
            import torch

            self.tensor = torch.from_numpy(z).to(device)

    def forward(self, vectors: np.ndarray) -> np.ndarray:
        """(k, d) to (k, n)."""
        if self.tensor is None:
            return vectors @ self.z.T
        return (self.tensor.new_tensor(vectors) @ self.tensor.T).cpu().numpy()

    def back(self, vectors: np.ndarray) -> np.ndarray:
        """(k, n) to (k, d)."""
        if self.tensor is None:
            return vectors @ self.z
        return (self.tensor.new_tensor(vectors) @ self.tensor).cpu().numpy()

    @cached_property
    def principal(self) -> tuple[np.ndarray, np.ndarray]:
        """Roughly the leading components: (k,) rising sums of squares, and (k, d) orthonormal directions."""
        n, d = self.z.shape
        if d <= 4 * COMPONENTS:
            basis = np.eye(d, dtype=np.float32)
            scores = self.z.T
        else:
            sketch = np.random.default_rng(0).standard_normal((min(n, COMPONENTS), n), np.float32)
            row_basis = _orthonormal(self.forward(self.back(sketch)))
            basis = _orthonormal(self.back(row_basis))
            scores = self.forward(basis)
        spread, rotation = np.linalg.eigh((scores @ scores.T).astype(np.float64))
        return np.maximum(spread, 1e-6 * spread[-1]), rotation.T.astype(np.float32) @ basis


@dataclass(frozen=True)
class Problems:
    """One row for each problem."""

    design: FeatureMatrix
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
