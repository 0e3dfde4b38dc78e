"""What a representation gives: tokens, each with its place in time and space."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

COORDINATES = ("time", "row", "column", "object")


@dataclass(frozen=True)
class Tokens:
    """One layer's output for a batch."""

    values: np.ndarray  # (batch, tokens, width)
    # (tokens, 4): seconds; row and column of the cell's centre, 0 to 1; object number. NaN where there is
    # none. An image model leaves time as NaN, and each frame's own is filled in.
    coordinates: np.ndarray | None = None
    mask: np.ndarray | None = None  # (batch, tokens), True for real tokens
