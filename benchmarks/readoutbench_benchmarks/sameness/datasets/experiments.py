"""What real experiments share: from a table of trials to a dataset of pictures, pairs and response times."""

from __future__ import annotations

import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd

from readoutbench.datasets import Dataset, Source
from readoutbench.errors import UserError, some
from readoutbench.files.images import read_image
from readoutbench.settings import Settings
from readoutbench_benchmarks.sameness.datasets.pairs import pairs_and_responses, pictures_of


@dataclass(frozen=True)
class Archived:
    """A picture in a zip file of ours."""

    archive: Path
    name: str
    digest: str

    def frames(self, indices: Sequence[int], size: int | None = None) -> np.ndarray:
        picture = read_image(zipfile.Path(self.archive, self.name).read_bytes())
        return np.repeat(picture[None], len(indices), axis=0)

    def scene(self, indices: Sequence[int]) -> NoReturn:
        raise UserError(f"{self.name} has no 3D scene. Choose a representation that takes frames.")


def refuse_options(name: str, settings: Settings) -> None:
    if settings.data_option:
        raise UserError(f"{name} takes no data options; leave out {some(settings.data_option)}.")


def experiment(
    name: str,
    version: str,
    trials: pd.DataFrame,
    source: Callable[[str], Source],
    settings: Settings,
    notes: Sequence[str] = (),
    whole: bool = True,
) -> Dataset:
    """A dataset with no training split, whose rows are the pictures that the trials name."""
    extras = pairs_and_responses(trials)
    if "foil" in trials and "correct" in trials:
        chose_the_match = trials["correct"].astype(float).groupby(trials["id"]).mean()
        extras["pairs"]["human_accuracy"] = extras["pairs"]["id"].map(chose_the_match)
    tiny = settings.size == "tiny"
    dataset = Dataset(
        name,
        version,
        pictures_of(extras["pairs"]),
        source,
        ranked=whole and not tiny,
        conditions={"size": "tiny"} if tiny else {},
        notes=tuple(notes),
        extras=extras,
    )

    def unlabelled() -> Dataset:
        from readoutbench_benchmarks.sameness.datasets.lookalikes import like

        return like(dataset, settings)

    return replace(dataset, unlabelled=unlabelled)
