"""Where a layer is found in a network, and how its numbers are arranged. This module loads no torch."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

OUTPUT = "output"
CLASS_TOKEN = ".cls"
# In timm's letters: N is the batch, C the width, H and W are rows and columns, and L is a run of tokens.
PICTURE_AXES = ("NCHW", "NHWC", "NLC", "NCL", "LNC")
# T is time. A video network's layers may have these too.
AXES = (*PICTURE_AXES, "NCTHW", "NTCHW", "NTHWC", "NTLC")
CLIP_AXES = ("NCTHW", "NTCHW")  # of a video network's input


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


@dataclass(frozen=True)
class Layout:
    """One layer. Its tokens are `before` others, then any grids, one for each moment, then `after` others.

    Where time is an axis of its own, each moment has its own others.
    """

    axes: str  # one of AXES, or "N" for one vector
    width: int
    rows: int = 0
    columns: int = 0
    before: int = 0
    after: int = 0
    first_left_out: int = 0  # class and register tokens among those before
    last_left_out: int = 0  # and among those after
    moments: int = 1  # into which a video network divides a clip
    by_columns: bool = False
    unrolled: int = 0  # how often each 2 x 2 block was dealt out into four grids, as Hiera does
    class_token: bool = False  # the first token alone is read
    module: str = OUTPUT
    call: int = 0  # which of the module's calls, from 1; 0 is the last of several
    part: str = ""  # of a list, tuple or dictionary, such as ":0" or ":features"
    refusal: str = ""  # why the layer cannot be read, and what to declare

    def order(self) -> np.ndarray:
        """For each token of the grid, the number of its cell, counted row by row."""
        cells = np.arange(self.rows * self.columns).reshape(1, self.rows, self.columns)
        for _ in range(self.unrolled):
            half = cells.shape[1] // 2
            cells = cells.reshape(-1, half, 2, half, 2).transpose(0, 2, 4, 1, 3).reshape(-1, half, half)
        return (cells.swapaxes(1, 2) if self.by_columns else cells).ravel()

    def phrase(self) -> str:
        """Such as "14 x 14 cells, 256 wide; 1 class token left out"."""
        if self.refusal:
            return f"not readable: it {self.refusal}"
        if self.axes == "N" or self.class_token:
            return f"one vector, {self.width} wide"
        dropped = self.first_left_out + self.last_left_out
        kept = self.before + self.after - dropped
        tokens = []
        if self.rows:
            tokens.append(f"{self.rows} x {self.columns} cells")
        if kept:
            tokens.append(counted(kept, "object token"))
        when = f" at each of {self.moments} moments" if self.moments > 1 else ""
        phrase = f"{' and '.join(tokens)}{when}, {self.width} wide"
        if not dropped:
            return phrase
        special = "1 class token" if dropped == 1 else f"{dropped} class and register tokens"
        return f"{phrase}; {special} left out"
