"""The default protocol, for questions whose stimuli have a label: yes or no, a choice, or an amount.

A task declares its parts: see `declaration.py`. The method's own modules are imported when used, so that
listing tasks is quick.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from readoutbench.evaluation.declaration import Declaration
from readoutbench.features.representations import sampling_of
from readoutbench.protocols import Alignment, Readout, Representation
from readoutbench.registry.data import find_provider

if TYPE_CHECKING:
    from readoutbench.datasets import Dataset, Item
    from readoutbench.results import Evaluation, Search
    from readoutbench.settings import Settings
    from readoutbench.store import FeatureFile


class LabelledTask(Declaration):
    """Subclass it, with the question as the docstring, and write the parts of a `Declaration` that differ."""

    readouts: Sequence[str] = ("search",)
    any_readout = True
    alignment = Alignment(width=128, over="tokens", grid=16, stages=True, even=True)

    def default_readouts(self, settings: Settings) -> Sequence[str]:
        return ("search", "linear")

    def labelled(self, dataset: Dataset, settings: Settings) -> Dataset:
        """The dataset, ready to score predictions on."""
        from readoutbench.evaluation import splits

        return splits.with_labels(self, dataset, settings)

    def require_columns(self, dataset: Dataset) -> None:
        """Refuse a dataset that cannot be cut into items, under any protocol."""
        dataset.require(*self.columns)

    def checked(self, dataset: Dataset, settings: Settings) -> Dataset:
        from readoutbench.evaluation import splits

        self.require_columns(dataset)
        return splits.with_training(self.labelled(dataset, settings))

    def items(self, dataset: Dataset, rep: Representation | None, settings: Settings) -> Sequence[Item]:
        return self.cut(dataset.table).items(dataset, sampling_of(rep, settings))

    def search(self, dataset: Dataset, settings: Settings) -> Search:
        from readoutbench.evaluation import searching

        return searching.search(self, dataset, settings)

    def shortlist(  # type: ignore[override]
        self, dataset: Dataset, features: Mapping[str, FeatureFile], settings: Settings
    ) -> Sequence[str]:
        from readoutbench.evaluation import shortlist

        return shortlist.shortlist(self, dataset, features, settings)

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

        labelled = self.labelled(find_provider(self, settings).labels(settings), settings)
        return labelled, predictions.score(self, path, labelled, settings)


class YesNoTask(LabelledTask):
    """A question whose labels are true or false."""

    asks = "yes-no"


class ChoiceTask(LabelledTask):
    """A question whose labels each name one of several options."""

    asks = "choice"


class AmountTask(LabelledTask):
    """A question whose labels are numbers."""

    asks = "amount"
