"""The representation that every model should beat."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from readoutbench.cache import digest, package_version
from readoutbench.cache.code import code_digest
from readoutbench.models.pooling import grid_coordinates
from readoutbench.models.preprocessing import parse_size, resize_square
from readoutbench.protocols import Batch, Tokens

# Sides, in pixels.
FRAME = 224
PATCH = 16
SMALLEST = 64


class Pixels:
    """Raw pixels; each grid cell is one token, a patch of 16 x 16 pixels by default."""

    needs = "images"
    batch_size = 64
    layouts: ClassVar = {"output": "cells, each with all of its pixels"}

    def __init__(self, *, size: int | str | None = None) -> None:
        self.fixed = size is not None
        self.size = FRAME if size is None else parse_size(size)

    def encode(self, batch: Batch) -> Tokens:
        most = min(batch.grid, FRAME // PATCH) if batch.even and not self.fixed else batch.grid
        # A coarse grid gets a smaller picture, which keeps its tokens narrow.
        size = self.size if self.fixed else min(max(PATCH * most, SMALLEST), FRAME)
        # Cells are equal and lose no pixel, so their number must divide the side.
        cells = max(n for n in range(1, most + 1) if size % n == 0)
        side = size // cells
        tiles = resize_square(np.stack(batch.inputs), size).reshape(-1, cells, side, cells, side, 3)
        values = tiles.swapaxes(2, 3).reshape(len(tiles), cells * cells, -1).astype(np.float32) / 255
        return Tokens(values, grid_coordinates(cells, cells))

    def fingerprint(self) -> str:
        return digest(self.size, self.fixed, code_digest(__name__), package_version("pillow"))

    def provenance(self) -> dict[str, str | int]:
        return {"weights": "none", "size": self.size}
