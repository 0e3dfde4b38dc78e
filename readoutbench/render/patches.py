"""The rectangles of an image that Mitsuba traces, each in one call.

An image is a grid of tiles. A tile's window is the part of it that any body may cover, and the rest is sky.
Where a window is a whole tile, a part of it can be traced by itself: a half, a half of that, and so on
down to a cell. Halves are taken across and down in turn, as Mitsuba numbers a tile's pixels.
"""

from __future__ import annotations

from functools import cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from readoutbench.render.geometry import outline, rectangles

TILE = 32
CELL = 4
# Heights and widths of the parts of a tile, each twice the last.
PARTS = ((4, 4), (4, 8), (8, 8), (8, 16), (16, 16), (16, 32), (32, 32))
# A call to Mitsuba costs about as much as this many more pixels.
PIXELS_A_CALL = 9


class Patch(NamedTuple):
    """A rectangle of pixels, which starts `across` and `down` from the corner of its tile's window."""

    window_left: int
    window_top: int
    across: int
    down: int
    width: int
    height: int

    @property
    def pixels(self) -> tuple[slice, slice]:
        """Its rows and columns."""
        top = self.window_top + self.down
        left = self.window_left + self.across
        return slice(top, top + self.height), slice(left, left + self.width)


def bounds(patches: list[Patch]) -> tuple[slice, slice]:
    """The rows and columns that hold all of these."""
    window_left, window_top, across, down, width, height = np.array(patches).T
    top = window_top + down
    left = window_left + across
    return slice(top.min(), (top + height).max()), slice(left.min(), (left + width).max())


@cache
def _tiles(size: int) -> np.ndarray:
    """(tiles, 8) octagons, row by row. They are smaller than `TILE` if that does not divide the size."""
    edges = np.linspace(0, size, -(-size // TILE) + 1).round()
    spans = list(pairwise(edges))
    corners = [list(product(across, down)) for down, across in product(spans, repeat=2)]
    return outline(np.array(corners))


def tile_windows(octagons: np.ndarray, size: int) -> np.ndarray:
    """(tiles, 4): left, top, right and bottom of each tile's window, given the bodies' (N, 8) outlines."""
    return rectangles(octagons, _tiles(size))


def tile_patches(windows: np.ndarray) -> list[Patch]:
    """Each window that is not empty."""
    return [
        Patch(left, top, 0, 0, right - left, bottom - top)
        for left, top, right, bottom in windows.tolist()
        if left < right and top < bottom
    ]


def patches_between(
    before: np.ndarray, now: np.ndarray, changed: np.ndarray, size: int, divisible: bool
) -> tuple[list[Patch], list[Patch]]:
    """What to wipe to sky and what to trace, from two moments' windows and the cells that changed.

    Unless the tiles are `divisible`, any change has a whole window traced again.
    """
    whole = (now[:, 2:] - now[:, :2] == TILE).all(1)
    steady = (before == now).all(1)
    in_parts = whole & steady & divisible
    if in_parts.all():
        return [], _cover(changed)

    again = ~steady
    for tile in np.flatnonzero(steady & ~in_parts):
        left, top, right, bottom = now[tile] / CELL
        again[tile] = changed[int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))].any()
    traced = tile_patches(now[again])
    if in_parts.any():
        by_tile = in_parts.reshape(size // TILE, -1)
        by_cell = by_tile.repeat(TILE // CELL, 0).repeat(TILE // CELL, 1)
        traced += _cover(changed & by_cell)
    return tile_patches(before[~steady]), traced


def _cover(cells: np.ndarray) -> list[Patch]:
    """The parts of tiles that cover these cells at the least cost."""
    # From cells up to tiles: is a part cheaper in one call than as its halves?
    cost = np.where(cells, CELL * CELL + PIXELS_A_CALL, 0)
    in_one_call = [cells]
    for height, width in PARTS[1:]:
        of_halves = cost[:, ::2] + cost[:, 1::2] if width > height else cost[::2] + cost[1::2]
        of_one_call = height * width + PIXELS_A_CALL
        in_one_call.append(of_one_call <= of_halves)
        cost = np.minimum(of_halves, of_one_call)

    # From tiles down to cells: take each such part that no larger one holds.
    patches = []
    covered = np.zeros_like(in_one_call[-1])
    for (height, width), wanted in zip(PARTS[::-1], in_one_call[::-1], strict=True):
        rows, columns = np.nonzero(wanted & ~covered)
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
            down = row * height % TILE
            across = column * width % TILE
            patches.append(Patch(column * width - across, row * height - down, across, down, width, height))
        covered = (covered | wanted).repeat(2, axis=1 if width > height else 0)
    return patches
