"""An HDF5 trial as a stimulus."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from readoutbench.cache import digest, file_digest
from readoutbench.cache.code import code_digest
from readoutbench.scene import Scene
from readoutbench_benchmarks.contact.datasets.physion.trials import open_trial


def reader_digest() -> str:
    return code_digest(__name__)


@dataclass(frozen=True)
class TrialSource:
    path: Path
    paint: bool
    shapes: str | None  # where the scene's shapes come from: "meshes" or "depth"
    reader: str  # `reader_digest()`, which is the same for a whole dataset

    @cached_property
    def digest(self) -> str:
        return digest(file_digest(self.path), self.paint, self.shapes, self.reader)

    def frames(self, indices: Sequence[int], size: int | None = None) -> np.ndarray:
        with open_trial(self.path) as trial:
            images = {i: trial.painted(i) if self.paint else trial.image(i, "_img") for i in set(indices)}
            return np.stack([images[index] for index in indices])

    def scene(self, indices: Sequence[int]) -> Scene:
        # SciPy is slow to load, and only scenes need it.
        from readoutbench_benchmarks.contact.datasets.physion.geometry import read_scene

        with open_trial(self.path) as trial:
            return read_scene(trial, indices, from_depth=self.shapes == "depth")
