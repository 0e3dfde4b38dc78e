"""Scoring a table of predictions that were made elsewhere."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from readoutbench.datasets import Dataset
from readoutbench.errors import UserError, some
from readoutbench.evaluation.answers import stimulus_ids
from readoutbench.evaluation.declaration import Declaration
from readoutbench.evaluation.scoring import score_stimuli
from readoutbench.evaluation.strata import decided
from readoutbench.progress import say
from readoutbench.results import Evaluation, ReadoutRecord
from readoutbench.settings import Settings


def read(task: Declaration, path: Path, dataset: Dataset) -> pd.Series:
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
    task: Declaration,
    dataset: Dataset,
    predictions: pd.Series,
    readout: ReadoutRecord,
    settings: Settings,
    plain_mean: bool = False,
) -> Evaluation:
    """Score probabilities at a threshold of 0.5, and the baselines that need only the table at 0.

    With `plain_mean`, the headline is the mean over scenarios, whatever their sizes and labels.
    """
    table = dataset.table
    shortcuts = {name: decided(table, scores, 0) for name, scores in task.table_baselines(table).items()}
    readout = ReadoutRecord.model_validate(readout.model_dump() | {"threshold": 0.5})
    test = decided(table, predictions, 0.5)
    if plain_mean:
        test = test.assign(part=test["scenario"], stratum=test["scenario"])
    return score_stimuli(task, dataset, test, readout, shortcuts, settings)


def score(
    task: Declaration, path: Path, dataset: Dataset, settings: Settings, plain_mean: bool = False
) -> Evaluation:
    readout = ReadoutRecord(name="supplied", parameters=None)
    return score_fixed(task, dataset, read(task, path, dataset), readout, settings, plain_mean)
