"""The two contact tasks. Their parts are imported when used, so that listing them is quick."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from readoutbench.errors import UserError, some
from readoutbench.evaluation import YesNoTask
from readoutbench.protocols import TaskProtocol
from readoutbench_benchmarks.contact.datasets import PHYSION, read_folder
from readoutbench_benchmarks.contact.official import Official

if TYPE_CHECKING:
    import pandas as pd

    from readoutbench.datasets import Dataset
    from readoutbench.evaluation.design import Design
    from readoutbench.results import Evaluation
    from readoutbench.settings import Settings

READOUT_PAPER = """@misc{jedoui_readouts,
  title = {Towards Task-Appropriate Readout Mechanisms For Physical Scene Understanding},
  author = {Jedoui Al-Karkari, Khaled and Venkatesh, Rahul and Wang, Haoliang and O'Connell, Thomas and
    Bai, Yoon H. and Tenenbaum, Joshua B. and Fan, Judith E. and Smith, Kevin A. and Yamins, Daniel L. K.}
}"""
CAPTIONS = {
    "first_frame": "The first frame's red and yellow pixels, and a thumbnail",
    "last_frame": "The last frame's red and yellow pixels, and a thumbnail",
    "red_motion": "How the red pixels moved, in the picture and towards the yellow ones",
    "pixel_gap": "The least distance between red and yellow pixels",
    "least_gap": "The least gap between the two objects, in metres",
    "contact_frame": "The first frame with contact",
    "snippet_scores": "The probability of contact in each snippet",
    "video_length": "The video's duration",
    "opening_length": "The opening's duration",
}


class Contact(YesNoTask):
    """What the two share: Physion's names and files, and the official evaluator's protocol."""

    version = "3"
    citations = (READOUT_PAPER, PHYSION)
    columns = ("n_frames", "fps")
    captions = CAPTIONS
    stimulus_baselines = ("first_frame", "last_frame", "red_motion", "pixel_gap")
    official_mode: str  # the evaluator's name for the task
    predicting = False  # whether only a video's opening is shown

    @property
    def protocols(self) -> Mapping[str, TaskProtocol]:  # type: ignore[override]
        return {"official": Official(self, self.official_mode)}

    def load(self, settings: Settings) -> Dataset:
        return read_folder(settings, predicting=self.predicting)

    def labels(self, settings: Settings) -> Dataset:
        return read_folder(settings, videos=False, predicting=self.predicting)

    def short_name(self, name: str) -> str:
        from readoutbench_benchmarks.contact.datasets.physion.names import canonical

        return super().short_name(canonical(name))

    def frame_facts(self, stimulus: Mapping[str, Any], frame: int) -> Sequence[str]:
        import numpy as np

        contacts = stimulus.get("contacts")
        is_touching = isinstance(contacts, np.ndarray) and contacts[frame]
        return ["touching"] if is_touching else []

    def read_predictions(self, path: Path, dataset: Dataset) -> pd.DataFrame:
        from readoutbench_benchmarks.contact.official import predictions

        return predictions.read(path, dataset)

    def table_baselines(self, table: pd.DataFrame) -> Mapping[str, pd.Series]:
        from readoutbench_benchmarks.contact import baselines

        return baselines.lengths(table, video_length="n_frames")

    def read_features(self, path: Path, dataset: Dataset, settings: Settings) -> Path | None:
        if self.protocols["official"].read_features(path, dataset, settings):
            raise UserError(f"{path} holds the official evaluator's frames; add --protocol official.")
        return None


class Detection(Contact):
    """Did the red and the yellow object touch?"""

    name = "contact"
    default_data = "close-calls"
    prompt = "Did the red object touch the yellow one? They can overlap in the picture without touching."
    official_mode = "ocd"
    # People's accuracy on Physion v1.5 in the readout paper. It is no human figure for any other dataset.
    criterion = 0.9422

    def cut(self, table: pd.DataFrame, searching: bool = False) -> Design:
        from readoutbench_benchmarks.contact import snippets

        return snippets.cut(table, snippets.SEARCH_RUN if searching else snippets.TRAINING_RUN)

    def baselines(self, dataset: Dataset, design: Design) -> Mapping[str, pd.Series]:
        from readoutbench_benchmarks.contact import baselines

        return baselines.of_snippets(dataset, design)

    def annotate(self, evaluation: Evaluation, dataset: Dataset, design: Design) -> Evaluation:
        from readoutbench_benchmarks.contact import snippets

        return snippets.annotate(evaluation, design)

    def read_features(self, path: Path, dataset: Dataset, settings: Settings) -> Path | None:
        from readoutbench.store import FeatureFile

        converted = super().read_features(path, dataset, settings)
        if settings.data is None and any(name.endswith("@009") for name in FeatureFile(path).ids):
            raise UserError(
                f"{path} holds whole videos, as `simulated` has, and the default is now `close-calls`; "
                "add --data simulated, or extract the features again."
            )
        return converted

    def labelled(self, dataset: Dataset, settings: Settings) -> Dataset:
        """The answers that come with Physion are predictions."""
        if dataset.name == "physion-v1":
            table = dataset.table.drop(columns=["human_yes", "human_n"], errors="ignore")
            dataset = replace(dataset, table=table)
        return super().labelled(dataset, settings)

    def read_answers(self, path: Path, dataset: Dataset) -> None:
        from readoutbench_benchmarks.contact.datasets.physion import responses

        if responses.find(path)[0]:
            raise UserError(f"{path} holds predictions, not detections; use --task contact-prediction.")


class Prediction(Contact):
    """Will the red and the yellow object touch? A model sees only a video's opening."""

    name = "contact-prediction"
    default_data = "simulated"
    prompt = "Will the red object touch the yellow one? They can overlap in the picture without touching."
    official_mode = "ocp"
    predicting = True

    def require_columns(self, dataset: Dataset) -> None:
        super().require_columns(dataset)
        dataset.require("cutoff_frame")
        dataset.refuse(
            dataset.table["cutoff_frame"].isna(), "prediction needs a cutoff_frame for every video"
        )

    def cut(self, table: pd.DataFrame, searching: bool = False) -> Design:
        from readoutbench.evaluation.design import Design

        last = table[["cutoff_frame", "n_frames"]].min(axis=1).astype(int) - 1
        return Design.whole(table, last, frames=2, rollout=1.0, trained_on="video labels, from the opening")

    def trials(self, dataset: Dataset, settings: Settings) -> pd.DataFrame:
        shown = self.cut(dataset.table).rows["n_frames"]
        return super().trials(replace(dataset, table=dataset.table.assign(n_frames=shown)), settings)

    def baselines(self, dataset: Dataset, design: Design) -> Mapping[str, pd.Series]:
        from readoutbench_benchmarks.contact import baselines

        return baselines.of_openings(dataset, design)

    def annotate(self, evaluation: Evaluation, dataset: Dataset, design: Design) -> Evaluation:
        test = dataset.table[dataset.table["split"] == "test"]
        shown = test.loc[test["cutoff_frame"] > test.get("contact_frame", float("nan")), "id"]
        if len(shown):
            evaluation.notes.append(
                f"In {len(shown)} test videos, the opening already shows the contact: {some(shown)}."
            )
        return evaluation

    def read_answers(self, path: Path, dataset: Dataset) -> tuple[pd.DataFrame, str] | None:
        from readoutbench_benchmarks.contact.datasets.physion import names, responses

        files, excluded = responses.find(path)
        if files and dataset.name != names.V1:
            raise UserError(
                f"{path} is about {names.V1}'s trials, and {dataset.name} has others; leave out --humans."
            )
        return responses.read_responses(files, excluded) if files else None
