"""One trial's stimulus as a file that any browser shows, under a name that tells nothing about it."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from readoutbench.datasets import Dataset, Source
from readoutbench.files.spreadsheets import as_text
from readoutbench.files.videos import write_video

FRAMES_A_READ = 32


def stimulus_code(name: str) -> str:
    """What an experiment calls a trial, since its id may hold its label. Saved answers depend on it."""
    return f"s{hashlib.sha256(name.encode()).hexdigest()[:15]}"


def data_tag(dataset: Dataset) -> str:
    """Words, saved with each answer, that differ wherever one id might mean another stimulus."""
    conditions = {name: value for name, value in dataset.conditions.items() if name != "size"}
    return str(as_text(f"{dataset.name}; {replace(dataset, conditions=conditions).describe()}"))


def _side_by_side(pictures: Sequence[np.ndarray]) -> np.ndarray:
    """Each in the middle of the tallest one's height, on black."""
    height = max(len(picture) for picture in pictures)
    padded = []
    for picture in pictures:
        above = (height - len(picture)) // 2
        below = height - len(picture) - above
        padded.append(np.pad(picture, ((above, below), (0, 0), (0, 0))))
    return np.hstack(padded)


def _with_even_sides(picture: np.ndarray) -> np.ndarray:
    """Browsers play only such videos."""
    height, width = picture.shape[:2]
    return np.pad(picture, ((0, height % 2), (0, width % 2), (0, 0)), "edge")


def _pictures(sources: Sequence[Source], frames: Sequence[int], side: int | None) -> Iterator[np.ndarray]:
    for start in range(0, len(frames), FRAMES_A_READ):
        part = list(frames[start : start + FRAMES_A_READ])
        clips = [source.frames(part, side) for source in sources]
        yield from map(_side_by_side, zip(*clips, strict=True))


def write_stimulus(
    stem: Path, sources: Sequence[Source], frames: Sequence[int], fps: float, side: int | None = None
) -> Path:
    """Write the sources side by side: one frame as `stem.png`, and more as `stem.mp4`.

    `side` is the size at which generated stimuli are drawn; by default, their largest.
    """
    pictures = _pictures(sources, frames, side)
    path = Path(f"{stem}.png" if len(frames) == 1 else f"{stem}.mp4")
    if len(frames) == 1:
        Image.fromarray(next(pictures)).save(path)
    else:
        write_video(path, map(_with_even_sides, pictures), fps)
    return path
