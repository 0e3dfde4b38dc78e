"""Training items as standardised vectors, in memory that does not grow with their number."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch

from readoutbench.readouts.logistic_problems import BlockMatrix
from readoutbench.store import Examples, FeatureFile

HELD_NUMBERS = 2**26  # vectors with more numbers than this are read again for each pass
BLOCK_NUMBERS = 2**22
PANEL_ROWS = 256
# Added to the Gram matrix's diagonal, as a share of its mean, to cover the rounding of float32.
JITTER = 1e-4
# As a share of the columns' mean. A still background would otherwise magnify any speck in a test stimulus.
LEAST_VARIANCE = 0.01


def read_vectors(features: FeatureFile, ids: Sequence[str]) -> np.ndarray:
    """(items, tokens x width) float32. Torch widens half precision far faster than HDF5 or NumPy."""
    stored = torch.from_numpy(features.read(ids, features.dtype))
    return stored.float().reshape(len(ids), -1).numpy()


class Vectors:
    """Rows less their `mean` and times a `gain`, which is zero for a constant column.

    `read(rows)` gives a new float32 array of a slice of the rows. After PCA, which is `aligned`, all columns
    share one gain, since one for each would whiten them.
    """

    def __init__(self, read: Callable[[slice], np.ndarray], shape: tuple[int, int], aligned: bool) -> None:
        self.read = read
        self.shape = shape
        self.step = max(1, BLOCK_NUMBERS // shape[1])
        self.held = torch.from_numpy(read(slice(None))) if math.prod(shape) <= HELD_NUMBERS else None
        self.mean, variance = self._moments()
        typical = variance.mean()
        spread = typical if aligned else variance.clamp(min=LEAST_VARIANCE * float(typical))
        self.gain = torch.where(variance > 1e-20, spread.rsqrt(), 0)
        self.mean_square = float((variance * self.gain**2).sum())  # of a row's length
        if self.held is not None:
            self.held.sub_(self.mean).mul_(self.gain)

    @classmethod
    def of(cls, examples: Examples, rows: np.ndarray) -> Vectors:
        """Some of the examples, each with all its tokens in one vector."""
        features = examples.features
        ids = [examples.ids[row] for row in rows]
        shape = (len(ids), features.tokens * features.width)
        return cls(lambda part: read_vectors(features, ids[part]), shape, features.aligned)

    def _moments(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Each column's mean and variance, summed about the first row so that little cancels."""
        count, width = self.shape
        origin = torch.from_numpy(self.read(slice(1)))[0]
        total = torch.zeros(width, dtype=torch.float64)
        squares = torch.zeros_like(total)
        for rows in parts(count, self.step):
            raw = torch.from_numpy(self.read(rows)) if self.held is None else self.held[rows]
            block = raw - origin
            total += block.sum(0)
            squares += block.square_().sum(0)
        shift = total / count
        return origin + shift.float(), (squares / count - shift**2).float()

    def __getitem__(self, rows: slice) -> torch.Tensor:
        if self.held is not None:
            return self.held[rows]
        return torch.from_numpy(self.read(rows)).sub_(self.mean).mul_(self.gain)

    def matrix(self) -> BlockMatrix:
        def blocks() -> Iterator[np.ndarray]:
            return (self[rows].numpy() for rows in parts(self.shape[0], self.step))

        return BlockMatrix(blocks, self.shape)


def parts(count: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def _gram_panels(vectors: Vectors) -> Iterator[torch.Tensor]:
    """The Gram matrix, a few rows at a time, each as far as the diagonal."""
    count, width = vectors.shape
    # Each group of rows meets all the earlier ones, so larger groups mean less reading.
    group = PANEL_ROWS if vectors.held is not None else max(1, HELD_NUMBERS // 2 // width)
    step = count if vectors.held is not None else vectors.step
    for rows in parts(count, group):
        own = vectors[rows]
        products = torch.cat([own @ vectors[earlier].T for earlier in parts(rows.stop, step)], 1)
        del own
        for panel in parts(len(products), PANEL_ROWS):
            yield products[panel, : rows.start + panel.stop]


class GramRoot:
    """The lower triangular L for which L L' is the vectors' Gram matrix. Only that triangle is kept.

    With more columns than rows, a fit lies in the span of the rows, and L can stand in for the vectors.
    """

    def __init__(self, vectors: Vectors) -> None:
        self.vectors = vectors
        self.panels: list[torch.Tensor] = []
        for panel in _gram_panels(vectors):
            self._extend(panel.double())

    def _extend(self, panel: torch.Tensor) -> None:
        """One step of Cholesky's method in blocks: turn the Gram matrix's next rows into L's."""
        for earlier in self.panels:
            before, diagonal = _split(earlier.double())
            columns = slice(before.shape[1], earlier.shape[1])
            left = panel[:, columns] - panel[:, : columns.start] @ before.T
            panel[:, columns] = torch.linalg.solve_triangular(diagonal.T, left, upper=True, left=False)
        before, diagonal = _split(panel)
        diagonal -= before @ before.T
        diagonal.diagonal().add_(JITTER * max(self.vectors.mean_square, 1))
        diagonal[:] = torch.linalg.cholesky(diagonal)
        self.panels.append(panel.float())

    def matrix(self) -> BlockMatrix:
        count = self.vectors.shape[0]
        return BlockMatrix(lambda: (panel.numpy() for panel in self.panels), (count, count))

    def in_columns(self, weights: np.ndarray) -> np.ndarray:
        """(k, rows) weights of L's columns as (k, columns) weights of the vectors'."""
        shares = torch.from_numpy(weights).double()
        for panel in reversed(self.panels):
            before, diagonal = _split(panel.double())
            own = slice(before.shape[1], panel.shape[1])
            shares[:, own] = torch.linalg.solve_triangular(diagonal, shares[:, own], upper=False, left=False)
            shares[:, : own.start] -= shares[:, own] @ before
        return self.vectors.matrix().back(shares.float().numpy())


def _split(panel: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Views of the part before a panel's square on the diagonal, and of that square."""
    return panel[:, : -len(panel)], panel[:, -len(panel) :]
