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
from readoutbench_benchmarks.contact.datasets.close_calls.scenes import CLIP, CLIP_FRAMES, scene
from readoutbench_benchmarks.contact.datasets.close_calls.trials import trial
from readoutbench_benchmarks.contact.datasets.simulated.dataset import generated, table_of, trial_id, videos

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
        made = trial(self.split, self.scenario, number, first + CLIP_FRAMES)
        if made is None or not made.clear(label)[first]:
            return None
        return made.clip(first, view)

    def _write(self, path: Path) -> None:
        repeated = []
        for listed_miss, listed_touch in self.rows.tolist():
            miss = self._clip(False, *listed_miss)
            touch = self._clip(True, *listed_touch)
            if miss is not None and touch is not None:
                repeated += [miss, touch]
        np.save(path, np.array(repeated, CLIP))

    def clips(self) -> np.ndarray:
        return np.asarray(np.load(cached_file("close-calls", self.name, self._write), mmap_mode="r"))


def _listed(size: str) -> list[Pairs]:
    if size not in SIZES:
        raise UserError(f"close-calls has no size {size}; use --size default, or --data simulated.")
    listed = []
    for (split, scenario), rows in pd.read_csv(LIST).groupby(["split", "scenario"]):
        wanted = rows.drop(columns=["split", "scenario"]).head(SIZES[size][split])
        listed.append(Pairs(split, scenario, wanted.to_numpy().reshape(-1, 2, 3)))
    return listed


@cache
def _drawing() -> str:
    return code_digest(scene.__module__)


def source(split: str, scenario: str, clip: np.ndarray, renderer: str) -> RenderedSource:
    key = digest(split, scenario, clip.tobytes().hex(), _drawing())
    return RenderedSource(key, partial(scene, split, scenario, clip), renderer)


def clips(size: str, renderer: str) -> Dataset:
    """The videos that models learn from are simulated when they are first asked for."""
    listed = _listed(size)
    missing = [pairs for pairs in listed if not pairs.kept]
    if missing:
        with progress("Simulating clips", sum(2 * len(pairs.rows) for pairs in missing)) as advance:
            for made in prefetch(Pairs.clips, missing):
                advance(len(made))
    records = {}
    sources = {}
    for pairs in listed:
        for clip in pairs.clips():
            name = trial_id(pairs.scenario, pairs.split, clip)
            records[name] = clip
            sources[name] = source(pairs.split, pairs.scenario, clip, renderer)

    count = sum(2 * len(pairs.rows) for pairs in listed)
    fault = f"MuJoCo {package_version('mujoco')} does not repeat {count - len(records)} of {count} clips here"
    if len(records) < count * (1 - MOST_LOST):
        raise UserError(f"close-calls: {fault}; install mujoco=={LISTED_WITH}, or use --data simulated.")
    dataset = generated("close-calls", table_of(records), sources, size, renderer)
    if len(records) < count:
        note = f"{fault}. They are left out, so this is not ranked."
        dataset = replace(dataset, ranked=False, notes=(note,))
    return replace(dataset, unlabelled=partial(videos, size, renderer))


def costs(size: str) -> dict[str, float]:
    """Rough costs of the simulation still to do."""
    count = sum(2 * len(pairs.rows) for pairs in _listed(size) if not pairs.kept)
    seconds = count * CORE_SECONDS_A_CLIP / min(cores(), 2)
    return {"seconds": seconds, "disk_bytes": count * CLIP.itemsize, "download_bytes": 0}
