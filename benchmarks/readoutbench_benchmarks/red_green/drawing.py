"""Frames of a table, drawn flat and from above. A pixel's colour is the mean of what covers it."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from readoutbench.cache.code import code_digest
from readoutbench_benchmarks.red_green.physics import GOALS, HEIGHT, RADIUS, WIDTH

WHITE = 255
GOAL_COLOURS = ((255, 0, 0), (0, 255, 0))
WALL_COLOUR = (0, 0, 0)
BALL_COLOUR = (0, 0, 255)
CODE = code_digest(__name__)


def _covered(start: float, end: float, pixels: int) -> tuple[slice, np.ndarray]:
    """The pixels of a row or column that a span touches, and how much of each it covers."""
    first = min(max(int(start), 0), pixels)
    last = min(max(int(end) + 1, first), pixels)
    edges = np.arange(first, last, dtype=np.float32)
    return slice(first, last), (np.minimum(end, edges + 1) - np.maximum(start, edges)).clip(0)


def draw_table(boxes: np.ndarray, width: int) -> np.ndarray:
    """(height, width, 3) uint8: the goals and walls, without the ball."""
    scale = width / WIDTH
    height = max(1, round(HEIGHT * scale))
    picture = np.full((height, width, 3), WHITE, np.uint8)
    for number, (left, top, right, bottom) in enumerate((boxes * scale).tolist()):
        rows, down = _covered(top, bottom, height)
        columns, across = _covered(left, right, width)
        colour = GOAL_COLOURS[number] if number < GOALS else WALL_COLOUR
        # Boxes do not overlap, so each takes its own share of the white. Two that meet leave no seam.
        taken = down[:, None, None] * across[:, None] * np.subtract(WHITE, colour, dtype=np.float32)
        picture[rows, columns] = (picture[rows, columns] - taken + 0.5).clip(0)
    return picture


def draw_frames(boxes: np.ndarray, places: np.ndarray, width: int) -> np.ndarray:
    """(T, height, width, 3) uint8: the table with the ball at each of (T, 2) places."""
    table = draw_table(boxes, width)
    frames = np.repeat(table[None], len(places), axis=0)
    radius = RADIUS * width / WIDTH
    centres = places * width / WIDTH

    # Only a small square round each ball is drawn again.
    reach = int(radius) + 2
    square = centres.astype(int)[:, None] + np.arange(-reach, reach + 1)[:, None]  # (T, side, 2)
    columns = square[:, None, :, 0].clip(0, width - 1)
    rows = square[:, :, None, 1].clip(0, len(table) - 1)
    x, y = centres.T[:, :, None, None]
    distances = np.hypot(columns + 0.5 - x, rows + 0.5 - y)
    cover = (radius + 0.5 - distances).clip(0, 1)[..., None]
    moments = np.arange(len(places))[:, None, None]
    frames[moments, rows, columns] = table[rows, columns] * (1 - cover) + cover * BALL_COLOUR + 0.5
    return frames


def find_ball(frames: np.ndarray) -> np.ndarray:
    """(..., 2): the centre of what is blue in (..., height, width, 3) frames, as x and y in their pixels.

    It is NaN where less than a third of a ball is left.
    """
    colours = frames.astype(np.float32) / WHITE
    blue = colours[..., 2] - colours[..., :2].max(-1)
    blue = np.where(blue > 0.1, blue, 0)
    height, width = blue.shape[-2:]
    total = blue.sum((-2, -1))
    area = np.pi * (RADIUS * width / WIDTH) ** 2
    x = blue.sum(-2) @ (np.arange(width) + 0.5)
    y = blue.sum(-1) @ (np.arange(height) + 0.5)
    return np.stack([x, y], -1) / np.where(total > area / 3, total, np.nan)[..., None]


@dataclass(frozen=True, eq=False)
class Film:
    """One stimulus. Its frames are drawn when asked for, which is quicker than reading them from a file."""

    boxes: np.ndarray  # (boxes, 4)
    path: np.ndarray  # (frames, 2)

    @property
    def digest(self) -> str:
        return hashlib.sha256(CODE.encode() + self.boxes.tobytes() + self.path.tobytes()).hexdigest()

    def frames(self, indices: Sequence[int], size: int | None = None) -> np.ndarray:
        return draw_frames(self.boxes, self.path[list(indices)], size or WIDTH)
