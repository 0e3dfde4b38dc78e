"""The generated dataset: as many towers that fall as that stand, at each height."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import pandas as pd

from readoutbench.datasets import Dataset
from readoutbench.settings import Settings
from readoutbench_benchmarks.stability.datasets import stimuli

VERSION = "1"
# Multiples of the six kinds of tower.
SIZES = {
    "tiny": {"train": 60, "validation": 24, "test": 24},
    "default": {"train": 2100, "validation": 402, "test": 1002},
    "full": {"train": 12_000, "validation": 1500, "test": 3000},
}
# The search draws nothing, so it can afford the validation towers that tell its rungs apart.
SEARCH_SIZE = {"train": 2100, "validation": 1500}


def _towers(counts: Mapping[str, int], settings: Settings) -> Dataset:
    rows = []
    for split, count in counts.items():
        for number in range(count):
            name = f"{split}-{number:05}"
            cubes, falls = stimuli.kind(name)
            rows.append((name, split, f"{cubes} cubes", falls))
    return Dataset(
        "towers",
        VERSION,
        pd.DataFrame(rows, columns=["id", "split", "scenario", "label"]),
        partial(stimuli.source, settings.renderer),
        has_scene=True,
        ranked=settings.size != "tiny",
        conditions={"size": settings.size, "renderer": settings.renderer},
        generated=True,
    )


def load(settings: Settings) -> Dataset:
    search = partial(_towers, SIZES["tiny"] if settings.size == "tiny" else SEARCH_SIZE, settings)
    return replace(_towers(SIZES[settings.size], settings), search=search)
