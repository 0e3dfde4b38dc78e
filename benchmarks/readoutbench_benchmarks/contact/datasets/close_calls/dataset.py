"""The listed clips, simulated, checked and kept in the cache, as a `Dataset`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from readoutbench.cache import cache_root, cached_file, digest, package_version
from readoutbench.cache.code import code_digest
from readoutbench.datasets import Dataset
from readoutbench.errors import UserError
from readoutbench.prefetch import cores, prefetch
from readoutbench.progress import progress
from readoutbench.render.sources import RenderedSource
from readoutbench_benchmarks.contact.datasets.close_calls.scenes import CLIP, scene
from readoutbench_benchmarks.contact.datasets.close_calls.trials import trial
from readoutbench_benchmarks.contact.datasets.simulated.dataset import generated, table_of, videos

LIST = Path(__file__).with_name("clips.csv")
LISTED_WITH = "4.2.0"  # MuJoCo's version
# Pairs of clips in each scenario.
SIZES = {
    "tiny": {"train": 4, "validation": 2, "test": 2},
    "default": {"train": 148, "validation": 36, "test": 80},
}
MOST_LOST = 0.1
CORE_SECONDS_A_CLIP = 0.005


@dataclass(frozen=True)
class Pairs:
    """The listed pairs of one scenario and split."""

    split: str
    scenario: str
    rows: np.ndarray  # (pairs, 2, 3): the trial, first frame and view, without contact and then with it

    @cached_property
    def name(self) -> str:
        recipe = code_digest(trial.__module__), package_version("mujoco"), package_version("numpy")
        return f"{self.scenario}-{self.split}-{digest(self.rows.tolist(), recipe)}.npy"

    @property
    def kept(self) -> bool:
        return (cache_root() / "close-calls" / self.name).exists()

    def _clip(self, label: bool, number: int, first: int, view: int) -> np.ndarray | None:
        """None unless this machine's physics gives the listed label, as plainly."""
        made = trial(self.split, self.scenario, number)
        return made.clip(first, view) if made and made.clear(label)[first] else None

    def _write(self, path: Path) -> None:
        pairs = [(self._clip(False, *miss), self._clip(True, *touch)) for miss, touch in self.rows.tolist()]
        np.save(path, np.array([c for pair in pairs if all(c is not None for c in pair) for c in pair], CLIP))

    def clips(self) -> np.ndarray:
        return np.asarray(np.load(cached_file("close-calls", self.name, self._write), mmap_mode="r"))


def _listed(size: str) -> list[Pairs]:
    if size not in SIZES:
        raise UserError(f"close-calls has no size {size}; use --size default, or --data simulated.")
    return [
        Pairs(split, scenario, rows.iloc[: SIZES[size][split], 2:].to_numpy().reshape(-1, 2, 3))
        for (split, scenario), rows in pd.read_csv(LIST).groupby(["split", "scenario"])
    ]


@cache
def _drawing() -> str:
    return code_digest(scene.__module__)


def source(split: str, scenario: str, clip: np.ndarray, renderer: str) -> RenderedSource:
    key = digest(split, scenario, clip.tobytes().hex(), _drawing())
    return RenderedSource(key, partial(scene, split, scenario, clip), renderer)


def clips(size: str, renderer: str) -> Dataset:
    """The videos that models learn from are simulated when they are first asked for."""
    listed = _listed(size)
    if missing := [pairs for pairs in listed if not pairs.kept]:
        with progress("Simulating clips", sum(2 * len(pairs.rows) for pairs in missing)) as advance:
            for made in prefetch(Pairs.clips, missing):
                advance(len(made))
    records = {}
    sources = {}
    for pairs in listed:
        for clip in pairs.clips():
            name = f"{pairs.scenario}-{pairs.split}-{clip['number']:05d}"
            records[name] = clip
            sources[name] = source(pairs.split, pairs.scenario, clip, renderer)

    count = sum(2 * len(pairs.rows) for pairs in listed)
    fault = f"MuJoCo {package_version('mujoco')} does not repeat {count - len(records)} of {count} clips here"
    if len(records) < count * (1 - MOST_LOST):
        raise UserError(f"close-calls: {fault}; install mujoco=={LISTED_WITH}, or use --data simulated.")
    dataset = generated("close-calls", table_of(records), sources, size, renderer)
    if len(records) < count:
        dataset = replace(
            dataset, ranked=False, notes=(f"{fault}. They are left out, so this is not ranked.",)
        )
    return replace(dataset, unlabelled=partial(videos, size, renderer))


def costs(size: str) -> dict[str, float]:
    """Rough costs of the simulation still to do."""
    count = sum(2 * len(pairs.rows) for pairs in _listed(size) if not pairs.kept)
    seconds = count * CORE_SECONDS_A_CLIP / min(cores(), 2)
    return {"seconds": seconds, "disk_bytes": count * CLIP.itemsize, "download_bytes": 0}
