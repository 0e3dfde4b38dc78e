"""A user's own question. Its parts are imported when used, so that listing it is quick."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from readoutbench.evaluation import LabelledTask

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from readoutbench.datasets import Dataset
    from readoutbench.evaluation.design import Design
    from readoutbench.settings import Settings

CAPTIONS = {
    "thumbnail": "A thumbnail of 8 by 8 pixels",
    "mean_colour": "The mean colour",
    "duration": "The duration of what is shown",
}


class Question(LabelledTask):
    """Your own question, about a folder of pictures or videos."""

    name = "question"
    version = "1"
    needs_question = True
    captions = CAPTIONS
    stimulus_baselines = tuple(CAPTIONS)

    def load(self, settings: Settings) -> Dataset:
        from readoutbench.files.stimulus_folder import read_stimulus_folder

        return read_stimulus_folder(settings)

    def labels(self, settings: Settings) -> Dataset:
        from readoutbench.files.stimulus_folder import read_stimulus_folder

        return read_stimulus_folder(settings, files=False)

    def ideal(self, stimuli: pd.DataFrame) -> pd.DataFrame:
        """The columns whose titles start with `ideal.`."""
        from readoutbench.files.stimulus_folder import IDEAL

        return stimuli[[title for title in stimuli if title.startswith(IDEAL)]]

    def has_ideal(self, dataset: Dataset) -> bool:
        return not self.ideal(dataset.table).empty

    def cut(self, table: pd.DataFrame, searching: bool = False) -> Design:
        """A picture, or a video up to its `cutoff_frame`."""
        from readoutbench.evaluation.design import FRAMES_OF_A_VIDEO, Design

        if "n_frames" not in table:
            return Design.whole(table)
        shown = table.reindex(columns=["cutoff_frame", "n_frames"]).min(axis=1).astype(int)
        return Design.whole(table, shown - 1, frames=FRAMES_OF_A_VIDEO)

    def trials(self, dataset: Dataset, settings: Settings) -> pd.DataFrame:
        shown = self.cut(dataset.table).rows["n_frames"]
        return super().trials(dataset, settings).assign(frames=shown.map(range))

    def shortcut_features(self, dataset: Dataset, design: Design) -> Mapping[str, np.ndarray]:
        from readoutbench_benchmarks.question import baselines

        return baselines.measure(dataset, design)
