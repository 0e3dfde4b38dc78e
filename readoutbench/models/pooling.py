"""Spatial maps to a coarse grid of tokens."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from readoutbench.tokens import COORDINATES, Tokens


def grid_coordinates(rows: int, columns: int, times: Sequence[float] = (np.nan,)) -> np.ndarray:
    """(times x rows x columns, 4): the cells' centres, in that order."""
    axes = (times, (np.arange(rows) + 0.5) / rows, (np.arange(columns) + 0.5) / columns, [np.nan])
    centres = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    return centres.reshape(-1, len(COORDINATES)).astype(np.float32)


def cell_shares(length: int, cells: int) -> np.ndarray:
    """(cells, length): each position's part in each cell's mean. One on a border is split by area."""
    edges = np.arange(cells + 1)[:, None] * length / cells
    covered = np.clip(edges - np.arange(length), 0, 1)
    return (np.diff(covered, axis=0) * cells / length).astype(np.float32)


def cell_count(side: int, grid: int, even: bool = False) -> int:
    """At most `grid`. With `even`, the largest count from three quarters of that which divides the side."""
    if side <= grid:
        return side
    if not even:
        return grid
    dividing = [count for count in range(1, grid + 1) if 4 * count >= 3 * grid and side % count == 0]
    return max(dividing, default=grid)


def grid_tokens(maps: Any, grid: int, times: Sequence[float] = (np.nan,), even: bool = False) -> Tokens:
    """The mean of each of at most `grid` x `grid` equal cells, for each moment.

    `maps` is a NumPy array or a torch tensor: (batch, width, rows, columns), or (batch, moments, width, rows,
    columns) with one of `times` for each moment. A tensor is pooled on its own device.
    """
    is_array = isinstance(maps, np.ndarray)
    batch = len(maps)
    width, high, wide = maps.shape[-3:]
    rows = cell_count(high, grid, even)
    columns = cell_count(wide, grid, even)
    if not is_array and high % rows == wide % columns == 0 and high > rows > 1:
        from torch.nn.functional import avg_pool2d  # quicker than the products below

        maps = avg_pool2d(maps.flatten(0, -4), (high // rows, wide // columns))
        high = rows
        wide = columns
    maps = maps.astype(np.float32, copy=False) if is_array else maps.detach().float()
    like = np.asarray if is_array else maps.new_tensor
    cells = maps.swapaxes(-3, -2).swapaxes(-2, -1)
    if (rows, columns) != (high, wide):
        bands = like(cell_shares(high, rows)) @ cells.reshape(-1, high, wide * width)
        cells = like(cell_shares(wide, columns)) @ bands.reshape(-1, wide, width)
    values = cells.reshape(batch, -1, width)
    if not is_array:
        values = values.float().cpu().numpy()
    return Tokens(values, grid_coordinates(rows, columns, times))
