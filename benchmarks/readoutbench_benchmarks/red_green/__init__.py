"""The red-or-green task. Its parts are imported when used, so that listing it is quick."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from readoutbench import Dataset, Settings, UserError, YesNoTask
from readoutbench_benchmarks.red_green.datasets import SMITH

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from readoutbench.evaluation.design import Design

REFERENCES = ("noisy_simulator", "authors_simulation")
CAPTIONS = {
    "nearer": "The goal that is nearer to the ball",
    "ahead": "The goal that lies more nearly ahead of the ball",
    "noisy_simulator": "The true physics, with errors in the ball's heading",
    "authors_simulation": "The authors' noisy simulation",
    "bounces": "How often the ball will bounce before it reaches a goal",
    "seconds_left": "The time until the ball reaches a goal, in seconds",
}
ANSWER_WORDS = {"red": True, "green": False}
ROLLOUT = 1.0  # seconds that a dynamics model imagines
# Twins teach a readout nothing until its heads have found the ball and both goals. Under the usual recipe
# they never do, and a model scores 0.5. These were set on validation twins.
# The training set is large, so fewer fits are averaged, to save time.
RECIPE = {"rate": 0.02, "decay": 0.05, "sharpness": 4.0, "leaning": 6.0, "fits": 4, "further_groups": 0}


def _shown_frames(table: pd.DataFrame) -> pd.Series:
    return table.reindex(columns=["cutoff_frame", "n_frames"]).min(axis=1).astype(int)


class RedGreen(YesNoTask):
    """Will the ball reach the red goal before the green one?"""

    name = "red-green"
    version = "1"
    default_data = "bounces"
    prompt = "Will the ball reach the red goal before the green one?"
    # People's accuracy is known only on the scenes that are scored, so it may not choose the readout.
    criterion = None
    citations = (SMITH,)
    captions = CAPTIONS
    answer_words = ANSWER_WORDS

    def load(self, settings: Settings) -> Dataset:
        from readoutbench.files.stimulus_folder import read_stimulus_folder

        return read_stimulus_folder(settings, label="yes-no")

    def labels(self, settings: Settings) -> Dataset:
        from readoutbench.files.stimulus_folder import read_stimulus_folder

        return read_stimulus_folder(settings, label="yes-no", files=False)

    def require_columns(self, dataset: Dataset) -> None:
        if not {"n_frames", "fps"} <= set(dataset.table):
            raise UserError(
                f"{self.name} is judged in videos, and {dataset.name} has no `n_frames` and `fps`. "
                "For pictures, use --task question."
            )

    def checked(self, dataset: Dataset, settings: Settings) -> Dataset:
        """Videos that come without their scenes get the readout of `bounces`."""
        from readoutbench_benchmarks.red_green import states
        from readoutbench_benchmarks.red_green.datasets import bounces

        dataset = super().checked(dataset, settings)
        if states.has_states(dataset.table):
            return dataset
        return replace(dataset, search=lambda: bounces.for_search(settings), searched_on=bounces.FULL_NAME)

    def cut(self, table: pd.DataFrame, searching: bool = False) -> Design:
        """A model sees the end of each video. What came before says nothing more about the ball's future."""
        from readoutbench.evaluation.design import Design
        from readoutbench_benchmarks.red_green.states import SEEN_SECONDS

        last = _shown_frames(table) - 1
        seen = (SEEN_SECONDS * table["fps"]).round().clip(lower=1).astype(int)
        first = (last - seen).clip(lower=0)
        return Design.whole(table, last, first=first, frames=2, rollout=ROLLOUT, recipe=RECIPE)

    def trials(self, dataset: Dataset, settings: Settings) -> pd.DataFrame:
        """A person sees each video from its start."""
        return super().trials(dataset, settings).assign(frames=_shown_frames(dataset.table).map(range))

    def ideal(self, stimuli: pd.DataFrame) -> np.ndarray:
        from readoutbench_benchmarks.red_green import states

        return states.as_tokens(states.scenes_of(stimuli))

    def table_baselines(self, table: pd.DataFrame) -> Mapping[str, pd.Series]:
        import pandas as pd

        from readoutbench_benchmarks.red_green import predictors, states

        if not states.has_states(table):
            return {}
        scenes = states.scenes_of(table)
        return {
            "nearer": pd.Series(predictors.nearer(scenes), table["id"]),
            "ahead": pd.Series(predictors.ahead(scenes), table["id"]),
        }

    def references(self, dataset: Dataset) -> Mapping[str, pd.Series]:
        table = dataset.table.set_index("id")
        return {name: table[name] for name in REFERENCES if name in table}
