"""The official Physion evaluator: its protocol, its files and its extractor classes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from readoutbench.errors import UserError
from readoutbench.evaluation import YesNoTask
from readoutbench.features.representations import SAMPLING_OPTIONS
from readoutbench.protocols import Alignment, Representation, TaskProtocol
from readoutbench.registry.data import find_provider

if TYPE_CHECKING:
    from readoutbench.datasets import Dataset, Item
    from readoutbench.results import Evaluation
    from readoutbench.settings import Settings
    from readoutbench.store import FeatureFile


@dataclass(frozen=True)
class Official(TaskProtocol):
    """The evaluator's frames, raw features of the last stage, and its classifier."""

    task: YesNoTask
    mode: str  # the evaluator's name for the task: `ocd` or `ocp`

    alignment = Alignment(width=0, over="tokens", grid=4, pca=False, histories=False)
    readouts = ("linear",)

    def checked(self, dataset: Dataset, settings: Settings) -> Dataset:
        from readoutbench.evaluation.splits import require_enough

        self.task.require_columns(dataset)
        labelled = self.task.labelled(dataset, settings)
        require_enough(labelled, "train", 2)
        return labelled

    def items(self, dataset: Dataset, rep: Representation | None, settings: Settings) -> Sequence[Item]:
        from readoutbench_benchmarks.contact.official import protocol

        if settings.rep_option.keys() & SAMPLING_OPTIONS and not (rep and rep.frames):
            raise UserError("The official protocol chooses its own frames; leave out that --rep-option.")
        return protocol.items(dataset, rep, self.mode)

    def read_features(self, path: Path, dataset: Dataset, settings: Settings) -> Path | None:
        from readoutbench_benchmarks.contact.official.features import read_features

        return read_features(path, dataset, self.mode)

    def evaluate(
        self, dataset: Dataset, features: Mapping[str, FeatureFile], readout: Any, settings: Settings
    ) -> Evaluation:
        from readoutbench_benchmarks.contact.official import protocol

        return protocol.evaluate(self.task, self.mode, dataset, features, settings)

    def score(self, path: Path, settings: Settings) -> tuple[Dataset, Evaluation]:
        from readoutbench.evaluation import predictions

        dataset = self.task.labelled(find_provider(self.task, settings).labels(settings), settings)
        return dataset, predictions.score_with_plain_mean(self.task, path, dataset, settings)
