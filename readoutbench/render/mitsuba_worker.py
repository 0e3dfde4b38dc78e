"""The process in which Mitsuba draws.

The first moment is drawn whole. After that, only the pixels that a moving body can have changed are traced
again. A frame comes out the same, to the last bit, whichever other moments are drawn with it.
"""

from __future__ import annotations

import os
import pickle
import sys
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from readoutbench.errors import UserError
from readoutbench.render.changes import changed_cells
from readoutbench.render.film import develop, redevelop
from readoutbench.render.geometry import outline, placed, project
from readoutbench.render.mitsuba_stage import Stage, can_shift
from readoutbench.render.patches import CELL, Patch, bounds, patches_between, tile_patches, tile_windows
from readoutbench.scene import Scene

# Finding the changes of many moments at once is quick, but its memory must not grow with a video's length.
MOMENTS_AT_ONCE = 32


class Canvas:
    """The light on each pixel at one moment of a scene, which can be moved on to the next."""

    def __init__(self, scene: Scene, size: int) -> None:
        """Draw the first moment."""
        self.scene = scene
        self.size = size
        self.stage = Stage(scene, size)
        self.radiance = np.full((size, size, 3), scene.ambient, np.float32)
        self.octagons = np.empty((len(scene.bodies), 8))
        self.windows = self._place(range(len(scene.bodies)), 0)
        self._trace(tile_patches(self.windows))
        self.image = develop(self.radiance)

    def _place(self, bodies: Iterable[int], moment: int) -> np.ndarray:
        """Put bodies where they are at a moment, and return the window that each tile then needs."""
        for n in bodies:
            vertices = placed(self.scene, moment, n)
            self.stage.place(n, vertices)
            self.octagons[n] = outline(self.size * project(self.scene.camera, vertices))
        return tile_windows(self.octagons, self.size)

    def _trace(self, patches: list[Patch]) -> None:
        for patch in patches:
            self.radiance[patch.pixels] = self.stage.draw(patch)

    def advance(self, moment: int, changed: np.ndarray) -> None:
        """Move on to the next moment, given the cells that can differ in it."""
        before = self.windows
        self.windows = self._place(np.flatnonzero(self.scene.moved(moment)), moment)
        wiped, traced = patches_between(before, self.windows, changed, self.size, can_shift(self.size))
        for patch in wiped:
            self.radiance[patch.pixels] = self.scene.ambient
        self._trace(traced)
        if wiped or traced:
            redevelop(self.image, self.radiance, *bounds(wiped + traced))


def render(scene: Scene, size: int) -> np.ndarray:
    count = len(scene.positions)
    frames = np.empty((count, size, size, 3), np.uint8)
    if not count:
        return frames
    canvas = Canvas(scene, size)
    frames[0] = canvas.image
    for start in range(0, count - 1, MOMENTS_AT_ONCE):
        moments = range(start, min(start + MOMENTS_AT_ONCE + 1, count))
        changes = changed_cells(scene.at(moments), size, CELL)
        for moment, changed in zip(moments[1:], changes, strict=True):
            canvas.advance(moment, changed)
            frames[moment] = canvas.image
    return frames


def serve() -> None:
    """Answer each scene and size on standard input with its frames, until the asker has gone."""
    # Replies keep the pipe to themselves; Mitsuba's log goes with the errors.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    with suppress(EOFError, BrokenPipeError), replies:
        while True:
            try:
                scene, size = pickle.load(sys.stdin.buffer)
                pickle.dump(render(scene, size), replies)
            except UserError as error:
                pickle.dump(error, replies)
            replies.flush()


if __name__ == "__main__":
    serve()
