"""The generated dataset. Its validation and test stimuli are twins, which no single frame tells apart."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from readoutbench import Dataset, Settings
from readoutbench.cache import cached_file, digest, package_version
from readoutbench.cache.code import code_digest
from readoutbench_benchmarks.red_green import physics, predictors, states
from readoutbench_benchmarks.red_green.datasets import tables
from readoutbench_benchmarks.red_green.drawing import Film, find_ball
from readoutbench_benchmarks.red_green.physics import Scenes

NAME = "bounces"
VERSION = "1"
FULL_NAME = f"{NAME}-v{VERSION}"
# Pairs of twins. A smaller size's are the first of a larger one's.
SIZES = {
    "tiny": {"train": 40, "validation": 12, "test": 12},
    "default": {"train": 2500, "validation": 400, "test": 600},
    "full": {"train": 12_000, "validation": 1500, "test": 3000},
}
# The search draws nothing, so it can afford the validation twins that tell its rungs apart.
SEARCH_SIZE = {"train": 2500, "validation": 2000}
SHOWN_SECONDS = 0.5
FRAMES = 1 + round(SHOWN_SECONDS * physics.FPS)
SEEN_STEPS = round(states.SEEN_SECONDS * physics.FPS)
# Seconds from the last frame to the outcome. Training also has balls that have all but arrived: from those
# a readout learns where to look.
SCORED_FLIGHT = (0.3, 1.5)
TRAINING_FLIGHT = (0.025, 1.5)
REVERSED_FLIGHT = (0.025, 4.0)
TABLES_AT_ONCE = 1000

Arrays = dict[str, np.ndarray]


def _twins(split: str, pairs: int) -> Scenes:
    """Each pair in a random order, so that an id does not give its label away."""
    flight = TRAINING_FLIGHT if split == "train" else SCORED_FLIGHT
    blocks = []
    for number in count():
        rng = np.random.default_rng([number, *f"{NAME} {split}".encode()])
        twins = tables.random_twins(TABLES_AT_ONCE, SHOWN_SECONDS, states.SEEN_SECONDS, flight, rng)
        order = rng.permuted(np.arange(len(twins)).reshape(-1, 2), axis=1)
        blocks.append(twins.take(order.ravel()))
        if sum(map(len, blocks)) >= 2 * pairs:
            break
    return physics.join(*blocks).take(np.arange(2 * pairs))


def _stimuli(ids: np.ndarray, groups: np.ndarray, scenes: Scenes, paths: np.ndarray) -> Arrays:
    red = physics.fly(scenes, states.LONGEST_FLIGHT).goal == physics.RED
    return {"id": ids, "group": groups, "label": red, "path": paths, **vars(scenes)}


def _played_backwards(twins: Arrays, scenes: Scenes) -> Arrays:
    """Each twin with its last moments reversed, where that ball too reaches a goal in time.

    It heads wherever chance takes it, as in the people's scenes. It costs an image model nothing, because the
    two frames that the model sees are the twin's own.
    """
    seen = twins["path"][:, -1 - SEEN_STEPS :]
    unseen = physics.paths(scenes, FRAMES - SEEN_STEPS)[:, 1:]
    paths = np.concatenate([seen, unseen], 1)[:, ::-1]
    # A twin flies straight while it is seen, so its heading then is its heading now.
    reversed_scenes = Scenes(scenes.boxes, seen[:, 0], -scenes.velocity)
    usable = tables.outcomes(reversed_scenes, SHOWN_SECONDS, REVERSED_FLIGHT) != physics.NO_GOAL
    ids = np.char.add(twins["id"][usable], "-reversed")
    return _stimuli(ids, twins["group"][usable], reversed_scenes.take(usable), paths[usable])


def _generate(split: str, pairs: int) -> Arrays:
    scenes = _twins(split, pairs)
    groups = np.array([f"{split}-{number:05}" for number in range(pairs)]).repeat(2)
    ids = np.char.add(groups, ["a", "b"] * pairs)
    twins = _stimuli(ids, groups, scenes, physics.paths(scenes.backwards(), FRAMES)[:, ::-1])
    if split == "test":
        return twins | {"noisy_simulator": predictors.simulate_noisily(scenes)}
    if split == "validation":
        return twins
    others = _played_backwards(twins, scenes)
    return {name: np.concatenate([twins[name], others[name]]) for name in twins}


def _split(split: str, pairs: int) -> tuple[pd.DataFrame, dict[str, Film]]:
    def write(draft: Path) -> None:
        np.savez(draft, **_generate(split, pairs))  # type: ignore[arg-type]

    key = digest(split, pairs, code_digest(__name__), package_version("numpy"))
    with np.load(cached_file(NAME, f"{key}.npz", write)) as stored:
        arrays = dict(stored)
    scenes = Scenes(arrays.pop("boxes"), arrays.pop("place"), arrays.pop("velocity"))
    films = map(Film, scenes.boxes, arrays.pop("path"))
    table = pd.DataFrame({**arrays, **states.as_columns(scenes), "split": split})
    return table, dict(zip(table["id"], films, strict=True))


def _dataset(counts: Mapping[str, int], settings: Settings) -> Dataset:
    splits = [_split(split, pairs) for split, pairs in counts.items()]
    table = pd.concat([rows for rows, _ in splits], ignore_index=True)
    films = {name: film for _, own in splits for name, film in own.items()}
    return Dataset(
        NAME,
        VERSION,
        table.assign(scenario="all", n_frames=FRAMES, fps=physics.FPS),
        films.__getitem__,
        ranked=settings.size != "tiny",
        conditions={"size": settings.size},
        facts=states.FACTS,
        generated=True,
        locate=find_ball,
    )


def for_search(settings: Settings) -> Dataset:
    return _dataset(SIZES["tiny"] if settings.size == "tiny" else SEARCH_SIZE, settings)


def load(settings: Settings) -> Dataset:
    return replace(_dataset(SIZES[settings.size], settings), search=lambda: for_search(settings))
