"""Shortcuts that suit any stimuli: a thumbnail, the mean colour and the duration."""

from __future__ import annotations

from typing import Any

import numpy as np
from PIL import Image

from readoutbench.datasets import Dataset
from readoutbench.evaluation.design import Design
from readoutbench.prefetch import prefetch
from readoutbench.progress import tracked

SIDE = 8


def measure(dataset: Dataset, design: Design) -> dict[str, np.ndarray]:
    """Of each picture, or of the first and the last frame that a video shows."""
    is_video = bool(design.rows["last"].any())

    def shrink(row: Any) -> np.ndarray:
        frames = dataset.source(row.stimulus).frames([row.first, row.last] if is_video else [0])
        small = [Image.fromarray(frame).resize((SIDE, SIDE), Image.Resampling.BOX) for frame in frames]
        return np.stack(list(map(np.asarray, small)))

    made = tracked("Shortcut baselines", prefetch(shrink, design.rows.itertuples()), len(design.rows))
    thumbnails = np.stack(list(made))  # (stimuli, frames, SIDE, SIDE, 3)
    measures = {"thumbnail": thumbnails, "mean_colour": thumbnails.mean(axis=(2, 3))}
    if is_video:
        measures["duration"] = design.rows["seconds"].to_numpy()
    return measures
