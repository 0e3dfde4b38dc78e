"""The stability task. Its parts are imported when used, so that listing it is quick."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from readoutbench.errors import UserError
from readoutbench.evaluation import YesNoTask
from readoutbench_benchmarks.stability.datasets import LERER

if TYPE_CHECKING:
    import pandas as pd

    from readoutbench.datasets import Dataset
    from readoutbench.evaluation.design import Design
    from readoutbench.settings import Settings

CAPTIONS = {
    "height": "The tower's height in the picture",
    "lean": "How far the tower leans to one side in the picture",
}


def _read_folder(settings: Settings, files: bool) -> Dataset:
    from readoutbench.files.stimulus_folder import read_stimulus_folder

    dataset = read_stimulus_folder(settings, label="yes-no", files=files)
    if "n_frames" in dataset.table:
        raise UserError(
            f"{dataset.name} holds videos, and stability is judged in pictures; use --task question."
        )
    return dataset


class Stability(YesNoTask):
    """Will this tower of blocks fall?"""

    name = "stability"
    version = "2"
    default_data = "towers"
    prompt = "Will this tower fall?"
    # People's accuracy is known only on the photographs that are scored, so it may not choose the readout.
    criterion = None
    citations = (LERER,)
    captions = CAPTIONS
    stimulus_baselines = ("height", "lean")

    def load(self, settings: Settings) -> Dataset:
        """A lab's own folder of pictures."""
        return _read_folder(settings, files=True)

    def labels(self, settings: Settings) -> Dataset:
        return _read_folder(settings, files=False)

    def baselines(self, dataset: Dataset, design: Design) -> Mapping[str, pd.Series]:
        from readoutbench_benchmarks.stability import silhouettes

        return silhouettes.measure(dataset)
