"""The sameness task. Its parts are imported when used, so that listing it is quick."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from readoutbench.datasets import Item
from readoutbench.errors import UserError
from readoutbench.protocols import Alignment, Representation

if TYPE_CHECKING:
    import pandas as pd

    from readoutbench.datasets import Dataset
    from readoutbench.results import Evaluation, Result, Search
    from readoutbench.settings import Settings
    from readoutbench.store import FeatureFile


class Sameness:
    """Mental rotation: how long does it take to see that two turned objects are the same?"""

    version = "3"
    default_data = "polycubes"
    readouts = ("search", "paper", "linear")
    alignment = Alignment(width=12, over="items", grid=4, stages=True, poolings=("mean", "cls"))
    prompt = "Are these the same object, only turned? A mirror image is not the same."
    citations = (
        """@misc{lakshminarasimhan_conwell,
  author = {Lakshminarasimhan, Kaushik and Conwell, Colin},
  title = {Unsupervised Representation Learning Facilitates Human-like Spatial Reasoning}
}""",
    )

    def default_readouts(self, settings: Settings) -> Sequence[str]:
        return ("search", "linear")

    def load(self, settings: Settings) -> Dataset:
        from readoutbench_benchmarks.sameness.datasets import lab

        folder = Path(settings.data).expanduser()
        if not folder.is_dir():
            raise UserError(
                f"{folder} is a file; give --data the folder that holds pairs.csv and the pictures."
            )
        return lab.load(folder, settings)

    def checked(self, dataset: Dataset, settings: Settings) -> Dataset:
        from readoutbench_benchmarks.sameness.datasets import lab
        from readoutbench_benchmarks.sameness.datasets.pairs import pairs_of

        pairs = pairs_of(dataset)
        if not settings.humans:
            return dataset
        # These people answer yes or no, which is not the choice between a match and a foil.
        extras = {**dataset.extras, "pairs": pairs.drop(columns="human_accuracy", errors="ignore")}
        return lab.with_humans(replace(dataset, extras=extras), self.trials(dataset, settings), settings)

    def items(self, dataset: Dataset, rep: Representation | None, settings: Settings) -> Sequence[Item]:
        rows = zip(dataset.table["id"], dataset.table["split"], strict=True)
        return [Item(name, name, dataset.source(name), split) for name, split in rows]

    def trials(self, dataset: Dataset, settings: Settings) -> pd.DataFrame:
        from readoutbench_benchmarks.sameness.datasets.pairs import shown_to_people

        return shown_to_people(dataset)

    def search(self, dataset: Dataset, settings: Settings) -> Search:
        from readoutbench_benchmarks.sameness import accumulator

        return accumulator.search(settings)

    def evaluate(
        self, dataset: Dataset, features: Mapping[str, FeatureFile], readout: str, settings: Settings
    ) -> Evaluation:
        from readoutbench_benchmarks.sameness import evaluation

        return evaluation.evaluate(dataset, features, readout, settings)

    def figures(self, result: Result, folder: str | Path) -> list[Path]:
        from readoutbench_benchmarks.sameness import figures

        return figures.draw(result, folder)
