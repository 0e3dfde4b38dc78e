"""Balanced runs of trials, kept in the cache, as a `Dataset`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import count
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
from readoutbench_benchmarks.contact.datasets.simulated.physics import FPS
from readoutbench_benchmarks.contact.datasets.simulated.scenarios import SCENARIOS
from readoutbench_benchmarks.contact.datasets.simulated.trials import CUTOFF_FRAME, RECORD, scene, trial

Sizes = Mapping[str, Mapping[str, int]]
# Trials in each scenario.
SIZES = {
    "tiny": {"train": 8, "validation": 4, "test": 4},
    "default": {"train": 100, "validation": 20, "test": 30},
    "full": {"train": 800, "validation": 100, "test": 144},
}
# An opening costs few frames, and says little.
PREDICTION_SIZES = SIZES | {"default": {"train": 400, "validation": 60, "test": 144}}
SEARCH_SIZES = {
    "tiny": {"train": 30, "validation": 16},
    "default": {"train": 400, "validation": 144},
    "full": {"train": 400, "validation": 144},
}
CORE_SECONDS_A_TRIAL = 0.01


@cache
def _recipe() -> str:
    """A key for everything that shapes a trial."""
    code = code_digest(trial.__module__)
    return digest(code, package_version("mujoco"), package_version("numpy"))


@dataclass(frozen=True)
class Quota:
    """The first `trials / 2` usable trials with each label, in one scenario and split."""

    split: str
    scenario: str
    trials: int
    head: Quota | None = None  # a shorter run, whose work need not be done again

    @property
    def name(self) -> str:
        return f"{self.scenario}-{self.split}-{self.trials}-{_recipe()}.npy"

    @property
    def kept(self) -> bool:
        return (cache_root() / "simulated" / self.name).exists()

    def _write(self, path: Path) -> None:
        found: dict[bool, list[np.ndarray]] = {False: [], True: []}
        for record in self.head.records() if self.head else ():
            found[bool(record["contacts"].any())].append(record)
        # Past the last trial that it kept with a label, the shorter run passed over that label.
        last = {label: int(kept[-1]["number"]) if kept else -1 for label, kept in found.items()}
        for number in count(min(last.values()) + 1):
            wanted = [label for label, kept in found.items() if len(kept) < self.trials // 2]
            if not wanted:
                break
            labels = [label for label in wanted if number > last[label]]
            if not labels:
                continue
            record = trial(self.split, self.scenario, number, labels)
            if record is not None:
                found[bool(record["contacts"].any())].append(record)
        np.save(path, np.array(found[False] + found[True], RECORD))

    def records(self) -> np.ndarray:
        return np.asarray(np.load(cached_file("simulated", self.name, self._write), mmap_mode="r"))


def _runs(size: str, sizes: Sizes) -> list[Quota]:
    """A run for each split and scenario. One that is longer than detection's carries on from it."""
    runs = []
    for split, trials in sizes[size].items():
        for_detection = SIZES[size][split]
        for scenario in SCENARIOS:
            head = Quota(split, scenario, for_detection) if for_detection < trials else None
            runs.append(Quota(split, scenario, trials, head))
    return runs


def trial_id(scenario: str, split: str, record: np.ndarray) -> str:
    return f"{scenario}-{split}-{record['number']:05d}"


def _records(runs: Sequence[Quota]) -> dict[str, np.ndarray]:
    """Each trial's record by its id, in order of id."""
    missing = [run for run in runs if not run.kept]
    if missing:
        with progress("Simulating trials", sum(run.trials for run in missing)) as advance:
            for made in prefetch(Quota.records, missing):
                advance(len(made))
    found = {}
    for run in runs:
        for record in run.records():
            found[trial_id(run.scenario, run.split, record)] = record
    return {name: found[name] for name in sorted(found)}


def table_of(records: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """From records with `contacts` and a `gap`, by ids such as drop-train-00012."""
    ids = list(records)
    contacts = np.array([record["contacts"] for record in records.values()])
    label = contacts.any(1)
    return pd.DataFrame(
        {
            "id": ids,
            "split": [name.split("-")[1] for name in ids],
            "group": ids,
            "scenario": [name.split("-")[0] for name in ids],
            "label": label,
            "n_frames": contacts.shape[1],
            "fps": float(FPS),
            "contact_frame": np.where(label, contacts.argmax(1), np.nan),
            "contacts": list(contacts),
            "least_gap": [float(record["gap"]) for record in records.values()],
        }
    )


def generated(
    name: str, table: pd.DataFrame, sources: Mapping[str, RenderedSource], size: str, renderer: str
) -> Dataset:
    def source(stimulus: str) -> RenderedSource:
        if stimulus not in sources:
            raise UserError(f"{name} has no trial {stimulus!r} at size {size}; use an id from its table.")
        return sources[stimulus]

    return Dataset(
        name=name,
        version="1",
        table=table,
        source=source,
        has_scene=True,
        ranked=size != "tiny",
        conditions={"size": size, "renderer": renderer, "cued": True},
        facts=("least_gap", "contact_frame"),
        generated=True,
    )


def _dataset(size: str, renderer: str, sizes: Sizes) -> Dataset:
    records = _records(_runs(size, sizes))
    sources = {
        name: RenderedSource(f"simulated {_recipe()} {name}", partial(scene, record), renderer)
        for name, record in records.items()
    }
    table = table_of(records).assign(cutoff_frame=float(CUTOFF_FRAME))
    return generated("simulated", table, sources, size, renderer)


def videos(size: str, renderer: str) -> Dataset:
    """The trials for detection. The search's are simulated when they are first asked for."""
    return replace(_dataset(size, renderer, SIZES), search=partial(_dataset, size, renderer, SEARCH_SIZES))


def openings(size: str, renderer: str) -> Dataset:
    """The trials for prediction. Models still learn from those for detection, which are among them."""
    return replace(
        _dataset(size, renderer, PREDICTION_SIZES),
        version="2",
        search=partial(_dataset, size, renderer, SEARCH_SIZES),
        unlabelled=partial(videos, size, renderer),
    )


def costs(size: str, sizes: Sizes) -> dict[str, float]:
    """Rough costs of the simulation still to do."""
    trials = sum(run.trials for run in _runs(size, sizes) if not run.kept)
    seconds = trials * CORE_SECONDS_A_TRIAL / min(cores(), 4)
    return {"seconds": seconds, "disk_bytes": trials * RECORD.itemsize, "download_bytes": 0}
