"""Scoring a table of predictions that were made elsewhere."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from readoutbench.datasets import Dataset
from readoutbench.errors import UserError, some
from readoutbench.evaluation.answers import stimulus_ids
from readoutbench.evaluation.scoring import decided, score_stimuli
from readoutbench.progress import say
from readoutbench.registry.data import find_provider
from readoutbench.results import Evaluation, ReadoutRecord
from readoutbench.settings import Settings

if TYPE_CHECKING:
    from readoutbench.evaluation import YesNoTask


def read(task: YesNoTask, path: Path, dataset: Dataset) -> pd.Series:
    """The probability of yes for every test stimulus, by id."""
    rows = task.read_predictions(path, dataset)
    wanted = pd.Index(dataset.ids("test"))
    rows["id"] = stimulus_ids(task, rows["stimulus"], dataset)
    strange = rows.loc[rows["id"].isna(), "stimulus"]
    rows = rows.dropna(subset="id").drop_duplicates(["id", "probability"])
    twice = rows.loc[rows["id"].duplicated(keep=False), "id"]
    if len(twice):
        raise UserError(
            f"{path}, rows {some(twice.index)}: different probabilities for one stimulus "
            f"({some(twice.unique(), 3)}); keep one row for each."
        )
    missing = wanted.difference(rows["id"])
    if len(missing):
        hint = f" It has unknown names, such as {some(strange, 2)}." if len(strange) else ""
        raise UserError(
            f"{path} lacks {len(missing)} of the {len(wanted)} test stimuli of {dataset.name}: "
            f"{some(missing)}. Add a row for each.{hint}"
        )
    if len(strange):
        say(f"{len(strange)} rows are outside the scored test set, and unused: {some(strange, 2)}.")
    return rows.set_index("id").loc[wanted, "probability"]


def score_fixed(
    task: YesNoTask, dataset: Dataset, predictions: pd.Series, readout: ReadoutRecord, settings: Settings
) -> Evaluation:
    """Score probabilities at a threshold of 0.5, and the baselines that need only the table at 0."""
    table = dataset.table
    shortcuts = {name: decided(table, scores, 0) for name, scores in task.table_baselines(table).items()}
    readout = ReadoutRecord.model_validate(readout.model_dump() | {"threshold": 0.5})
    test = decided(table, predictions, 0.5)
    if settings.protocol != "default":
        # Another tool's headline is its plain mean over scenarios.
        test = test.assign(part=test["scenario"], stratum=test["scenario"])
    return score_stimuli(task, dataset, test, readout, shortcuts, settings)


def score(task: YesNoTask, path: Path, settings: Settings) -> tuple[Dataset, Evaluation]:
    dataset = task.labelled(find_provider(task, settings).labels(settings), settings)
    readout = ReadoutRecord(name="supplied", parameters=None)
    return dataset, score_fixed(task, dataset, read(task, path, dataset), readout, settings)
