"""What a task declares, so that the shared method can measure it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from readoutbench.cache import digest
from readoutbench.features.representations import identity
from readoutbench.protocols import Representation, Task
from readoutbench.readouts import TransformerReadout
from readoutbench.registry import find_readout, find_rep
from readoutbench.registry.entry_points import load

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike

    from readoutbench.datasets import Dataset
    from readoutbench.evaluation.design import Design
    from readoutbench.results import Evaluation, Metric

# Layers, heads and width, in order of size.
SIZES = ((1, 1, 8), (1, 4, 16), (1, 4, 32), (1, 4, 64), (1, 8, 64), (2, 8, 64))
LADDER = tuple(TransformerReadout(*size) for size in SIZES)


def short_name(name: str) -> str:
    """What stays the same when a table names a stimulus with its folder or extension."""
    return re.sub(r"^.*[/\\]|\.[A-Za-z][A-Za-z0-9]{1,3}$", "", name)


class Declaration(Task):
    """The parts in which tasks differ. Most write only `version`, `ideal`, `criterion` and `baselines`."""

    version = "1"
    # The idealised input: a representation, or a method from items' rows of the table to their features.
    # With None, a dataset that has scenes is idealised as their geometry.
    ideal: Any = None
    criterion: float | None = None  # validation accuracy; None is within one standard error of the best rung

    def baselines(self, dataset: Dataset, design: Design) -> Mapping[str, pd.Series]:
        """Shortcuts that use no model: each a score for every validation and test id. They are cached."""
        return {}

    def shortcut_features(self, dataset: Dataset, design: Design) -> Mapping[str, ArrayLike]:
        """Further baselines, for any target: simple measures, to each of which a linear readout is fitted.

        Each has a row for each of the table's stimuli, in its order. They are cached.
        """
        return {}

    # Finer points of the method.

    asks: str | None = None  # the target's name; with None, the labels or the user say which it is
    metrics: Mapping[str, Metric] = {}  # beside the target's own; each has a `statistic` of the test items
    columns: Sequence[str] = ()  # that a dataset needs, beside `label`
    ladder: Sequence[Any] = LADDER  # readouts, smallest first
    captions: Mapping[str, str] = {}  # a few words on each baseline, and on each of the dataset's `facts`

    # The baselines that look at the stimuli. `score` names them where it has only the labels.
    stimulus_baselines: Sequence[str] = ()
    answer_words: Mapping[
        str, Any
    ] = {}  # further words that `score` reads, each with the label that it means

    def cut(self, table: pd.DataFrame, searching: bool = False) -> Design:
        """The items of a table of stimuli. By default, each is one item: a picture, or a whole video."""
        from readoutbench.evaluation.design import Design

        return Design.full_length(table)

    def table_baselines(self, table: pd.DataFrame) -> Mapping[str, pd.Series]:
        """Shortcuts that need only the table, and so also stand beside predictions from elsewhere."""
        return {}

    def references(self, dataset: Dataset) -> Mapping[str, pd.Series]:
        """Answers that are no shortcut, such as a simulator's: a probability or an amount for each test id.

        They are scored as they are, beside the model's, and show how much room is left.
        """
        return {}

    def annotate(self, evaluation: Evaluation, dataset: Dataset, design: Design) -> Evaluation:
        """Add the task's own metrics and notes. The design's rows are those scored, with their `score`."""
        return evaluation

    def has_ideal(self, dataset: Dataset) -> bool:
        """Whether the dataset holds what the idealised input is made from."""
        return dataset.has_scene or callable(self.ideal) or self.ideal_representation().needs != "scenes"

    def ideal_representation(self) -> Representation:
        """The idealised input, where that is no method."""
        return find_rep(load("ideal", "scenes")() if self.ideal is None else self.ideal)

    def fingerprint(self) -> str:
        """The idealised input and the ladder decide the searched readout. Each may lie in another file."""
        ideal = "" if callable(self.ideal) else identity(self.ideal_representation())
        named_rungs = [find_readout(rung).given for rung in self.ladder if isinstance(rung, str | Path)]
        if not named_rungs:
            return ideal
        from readoutbench.cache.fingerprint import fingerprint

        return digest(ideal, fingerprint(named_rungs))

    # For a task whose field has file formats of its own.

    def short_name(self, name: str) -> str:
        """The task's own reading of the names that tables give its stimuli."""
        return short_name(name)

    def read_answers(self, path: Path, dataset: Dataset) -> tuple[pd.DataFrame, str] | None:
        """People's answers in a form of the task's own, with a note on them. None for any other file."""
        return None

    def read_predictions(self, path: Path, dataset: Dataset) -> pd.DataFrame:
        """`stimulus` and `probability`, by the file's row numbers."""
        from readoutbench.files.tables import read_table

        return read_table(path, {"stimulus": "text", "probability": "probability"})
