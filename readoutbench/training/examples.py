"""The frames that models learn from without labels, and the moments that they imagine."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from readoutbench.datasets import Dataset, Source
from readoutbench.models.preprocessing import resize_square
from readoutbench.prefetch import prefetch
from readoutbench.progress import progress
from readoutbench.protocols import Batch
from readoutbench.tokens import COORDINATES, Tokens

SIDE = 64  # pixels, for every model that learns here
LONGEST_SECONDS = 2.25  # of each video, as in Physion's protocol
# A fine map is kept at a few moments only, unless the user asks for a grid.
MAP_SECONDS = 0.15
MOST_MAPS = 4
COARSE_GRID = 4

Example = TypeVar("Example")


def gather(
    data: Dataset, split: str, step: float, most: int, read: Callable[[Source, list[int]], Example]
) -> list[Example]:
    """`read(source, frames)` for at most `most` stimuli, spread evenly over a split.

    A video's frames are `step` seconds apart. An image has the one frame.
    """
    rows = data.table[data.table["split"] == split].to_dict("records")
    places = np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int)
    rows = [rows[place] for place in places]

    def one(row: dict) -> Example:
        frames = [0]
        if "fps" in row:
            wanted = np.arange(0, LONGEST_SECONDS + 1e-9, step) * row["fps"]
            frames = [int(frame) for frame in wanted.round() if frame < row["n_frames"]]
        return read(data.source(row["id"]), frames)

    examples = []
    with progress(f"Reading {split} stimuli", len(rows)) as advance:
        for example in prefetch(one, rows):
            examples.append(example)
            advance(1)
    return examples


def read_clip(source: Source, frames: Sequence[int]) -> np.ndarray:
    """(T, 64, 64, 3) uint8."""
    return resize_square(source.frames(frames, size=SIDE), SIDE)


def draw_windows(
    clips: Sequence[np.ndarray], length: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    """(count, length, ...): runs of consecutive moments from random clips. A short clip holds its last."""
    chosen = [clips[n] for n in rng.integers(len(clips), size=count)]
    starts = rng.integers([max(len(clip) - length, 0) + 1 for clip in chosen])
    moments = starts[:, None] + np.arange(length)
    windows = [clip.take(own, axis=0, mode="clip") for clip, own in zip(chosen, moments, strict=True)]
    return np.stack(windows)


def imagined_times(times: Sequence[float], rollout: float, step: float) -> list[float]:
    """The moments, `step` apart, that carry `times` on for about `rollout` seconds."""
    count = max(1, round(rollout / step)) if rollout > 0 else 0
    return [times[-1] + step * (n + 1) for n in range(count)]


def map_moments(batch: Batch) -> list[int]:
    """The moments of a clip whose maps become tokens: evenly spread, and always with the last."""
    times = batch.times
    count = len(times)
    if batch.even and batch.grid > COARSE_GRID:
        gaps = math.ceil((times[-1] - times[0]) / MAP_SECONDS - 1e-3)
        count = min(count, MOST_MAPS, 1 + gaps)
    from_the_last = np.linspace(len(times) - 1, 0, count).round().astype(int)
    return from_the_last[::-1].tolist()


def moment_tokens(states: Any, times: Sequence[float]) -> Tokens:
    """One token for each moment, from a (batch, moments, width) tensor."""
    coordinates = np.full((len(times), len(COORDINATES)), np.nan, np.float32)
    coordinates[:, 0] = times
    return Tokens(states.float().cpu().numpy(), coordinates)
