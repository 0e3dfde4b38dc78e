"""The method for questions that have a yes or a no for an answer. A task declares its parts.

The method's own modules are imported when used, so that listing tasks is quick.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from readoutbench.features.representations import identity
from readoutbench.protocols import Alignment, Readout, Representation, Task
from readoutbench.readouts import TransformerReadout
from readoutbench.registry import find_rep

if TYPE_CHECKING:
    import pandas as pd

    from readoutbench.datasets import Dataset, Item
    from readoutbench.evaluation.design import Design
    from readoutbench.results import Evaluation, Search
    from readoutbench.settings import Settings
    from readoutbench.store import FeatureFile

# Layers, heads and width, in order of size. One layer reads 400 tokens as quickly at any width.
SIZES = ((1, 1, 8), (1, 4, 16), (1, 4, 32), (1, 4, 64), (1, 4, 128))
LADDER = tuple(TransformerReadout(*size) for size in SIZES)


class YesNoTask(Task):
    """Subclass it, with the question as the docstring, and replace what differs."""

    version = "1"
    readouts: Sequence[str] = ("search",)
    any_readout = True
    alignment = Alignment(width=128, over="tokens", grid=16, stages=True, even=True)
    columns: Sequence[str] = ()  # that a dataset needs, beside `label`
    # The idealised input: a representation, or a method from items' rows of the table to their features.
    ideal: Any = "pointcloud"
    ladder: Sequence[Any] = LADDER  # readouts, smallest first
    criterion: float | None = None  # validation accuracy; None is within one standard error of the best rung
    captions: Mapping[str, str] = {}  # a few words on each baseline, and on each of the dataset's `facts`

    def cut(self, table: pd.DataFrame, searching: bool = False) -> Design:
        """The items of a table of stimuli. By default, each stimulus is one picture."""
        from readoutbench.evaluation.design import Design

        return Design.whole(table)

    def baselines(self, dataset: Dataset, design: Design) -> Mapping[str, pd.Series]:
        """Shortcuts that use no model: each a score for every validation and test id. They are cached."""
        return {}

    def table_baselines(self, table: pd.DataFrame) -> Mapping[str, pd.Series]:
        """Those that need only the table, and so also stand beside predictions from elsewhere."""
        return {}

    def annotate(self, evaluation: Evaluation, dataset: Dataset, design: Design) -> Evaluation:
        """Add the task's own metrics and notes. The design's rows are those scored, with their `score`."""
        return evaluation

    def short_name(self, name: str) -> str:
        """What stays the same when a table names a stimulus with its folder or extension."""
        return re.sub(r"^.*[/\\]|\.[A-Za-z][A-Za-z0-9]{1,3}$", "", name)

    def read_answers(self, path: Path, dataset: Dataset) -> tuple[pd.DataFrame, str] | None:
        """People's answers in a form of the task's own, with a note on them. None for any other file."""
        return None

    def read_predictions(self, path: Path, dataset: Dataset) -> pd.DataFrame:
        """`stimulus` and `probability`, by the file's row numbers."""
        from readoutbench.files.tables import read_table

        return read_table(path, {"stimulus": "text", "probability": "probability"})

    def default_readouts(self, settings: Settings) -> Sequence[str]:
        return ("search", "linear")

    def fingerprint(self) -> str:
        """The idealised input decides the searched readout."""
        return "" if callable(self.ideal) else identity(find_rep(self.ideal))

    def labelled(self, dataset: Dataset, settings: Settings) -> Dataset:
        """The dataset, ready to score predictions on."""
        from readoutbench.evaluation import splits

        return splits.with_labels(self, dataset, settings)

    def checked(self, dataset: Dataset, settings: Settings) -> Dataset:
        from readoutbench.evaluation import splits

        dataset.require(*self.columns)
        return splits.with_training(self.labelled(dataset, settings))

    def items(self, dataset: Dataset, rep: Representation | None, settings: Settings) -> Sequence[Item]:
        return self.cut(dataset.table).items(dataset, rep.frame_step if rep else None)

    def search(self, dataset: Dataset, settings: Settings) -> Search:
        from readoutbench.evaluation import searching

        return searching.search(self, dataset, settings)

    def evaluate(
        self,
        dataset: Dataset,
        features: Mapping[str, FeatureFile],
        readout: str | Readout,
        settings: Settings,
    ) -> Evaluation:
        from readoutbench.evaluation import method

        return method.evaluate(self, dataset, features, readout, settings)

    def score(self, path: Path, settings: Settings) -> tuple[Dataset, Evaluation]:
        from readoutbench.evaluation import predictions

        return predictions.score(self, path, settings)
