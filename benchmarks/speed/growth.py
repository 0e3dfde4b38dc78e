"""How memory grows with the dataset, on made-up pictures and a model that costs almost nothing."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.speed.rows import show
from benchmarks.speed.watching import Cost, apart, watch
from readoutbench import Batch, Dataset, Settings, YesNoTask
from readoutbench.evaluation.declaration import LADDER
from readoutbench.pipeline.preparation import make_features, prepare
from readoutbench.registry import find_readout

PICTURES = {"train": 600, "validation": 100, "test": 300}
CELLS = 14
WIDTH = 256


@dataclass(frozen=True)
class Speckle:
    digest: str

    def frames(self, indices: Sequence[int], size: int | None = None) -> np.ndarray:
        number = int(self.digest)
        frame = np.random.default_rng(number).integers(0, 200, (4 * CELLS, 4 * CELLS, 3), np.uint8)
        frame[:8, :8] += np.uint8(20 * (number % 2))
        return np.stack([frame] * len(indices))


class Projection:
    """As many cells as a stage of ResNet50."""

    needs = "images"
    batch_size = 64
    weights = np.random.default_rng(0).standard_normal((48, WIDTH), np.float32) / 1000

    def encode(self, batch: Batch) -> np.ndarray:
        cells = np.stack(batch.inputs).reshape(-1, CELLS, 4, CELLS, 12).swapaxes(2, 3).reshape(-1, 48)
        return np.maximum(cells.astype(np.float32) @ self.weights, 0).reshape(-1, CELLS**2, WIDTH)


class Corner(YesNoTask):
    """Is the corner bright?"""

    name = "corner"


def _costs(times: float) -> dict[str, Cost]:
    splits = np.repeat(list(PICTURES), [round(times * count) for count in PICTURES.values()])
    numbers = np.arange(len(splits))
    table = pd.DataFrame({"id": numbers.astype(str), "split": splits, "label": numbers % 2 == 1})
    task = Corner()
    settings = Settings(data=Dataset("speckle", "1", table, Speckle), device="cpu")
    costs = {}
    with watch() as costs["extraction"]:
        prepared = prepare(Projection(), task, settings)
        features = make_features(prepared)
    for name, readout in {"transformer": LADDER[0], "linear readout": "linear"}.items():
        with watch() as costs[name]:
            task.evaluate(prepared.dataset, features, find_readout(readout), settings)
    return costs


def measure(tiny: bool) -> None:
    times = 0.05 if tiny else 1
    with tempfile.TemporaryDirectory() as cache:
        small, large = (apart(Path(cache), _costs, one) for one in (times, 10 * times))
    for name, cost in large.items():
        show(
            f"Memory of the {name}, at {times * sum(PICTURES.values()):,.0f} pictures and ten times that",
            f"{small[name].memory / 1e9:.1f} GB; {cost.memory / 1e9:.1f} GB",
            f"{small[name].seconds:.1f} s, then {cost.seconds:.1f} s; {cost.profile}",
        )
