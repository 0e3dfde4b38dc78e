"""What every dataset of a yes/no task must have: two classes, and stimuli to fit and to choose on."""

from __future__ import annotations

from dataclasses import replace

import pandas as pd

from readoutbench.cache import digest
from readoutbench.datasets import Dataset
from readoutbench.errors import UserError
from readoutbench.evaluation.answers import find_answers
from readoutbench.evaluation.declaration import Declaration
from readoutbench.settings import Settings

VALIDATION_SHARE = 0.15
FOLDS = 5


def with_labels(task: Declaration, dataset: Dataset, settings: Settings) -> Dataset:
    """With true and false for labels, and with scenarios. A bad `--humans` shows before any long work."""
    dataset.require("label")
    table = dataset.table
    dataset.refuse(~table["label"].isin([True, False, 0, 1]), "the label must be true or false, or 1 or 0")
    if not dataset.ids("test"):
        raise UserError(f"{dataset.name} has no test stimuli; mark some with the split `test`.")
    table = table.assign(label=table["label"].astype(bool), scenario=table.get("scenario", "all"))
    dataset.refuse(table["scenario"].isna(), "the scenario is missing; fill it in")
    dataset = replace(dataset, table=table.astype({"scenario": str, "split": str}))
    if settings.humans:
        find_answers(task, dataset, settings)
    return dataset


def with_validation(table: pd.DataFrame) -> pd.DataFrame:
    """Move whole groups of training stimuli to validation, evenly over scenarios and labels."""
    if (table["split"] == "validation").any():
        return table
    groups = table[table["split"] == "train"].drop_duplicates("group")
    groups = groups.assign(order=groups["group"].map(digest)).sort_values(["scenario", "order"])
    held = {
        group
        for _, same in groups.groupby("label")
        for group in same["group"].iloc[:: round(1 / VALIDATION_SHARE)]
    }
    moved = (table["split"] == "train") & table["group"].isin(held)
    return table.assign(split=table["split"].mask(moved, "validation"))


def require_both_labels(dataset: Dataset, split: str, least: int) -> Dataset:
    counts = dataset.table[dataset.table["split"] == split].groupby("label")["group"].nunique()
    yes = counts.get(True, 0)
    no = counts.get(False, 0)
    if min(yes, no) < least:
        raise UserError(
            f"{dataset.name} has too few {split} stimuli to fit a readout ({yes} groups with the label yes, "
            f"{no} with no); give at least {max(least, 3)} independent stimuli of each kind to learn from."
        )
    return dataset


def folds(dataset: Dataset) -> list[Dataset]:
    """The dataset itself or, if all of it is for testing, a copy for each fold of its groups."""
    table = dataset.table
    if (table["split"] != "test").any():
        return [dataset]
    groups = table.drop_duplicates("group").assign(order=lambda rows: rows["group"].map(digest))
    groups = groups.sort_values(["label", "scenario", "order"])["group"]
    fold = table["group"].map({group: n % FOLDS for n, group in enumerate(groups)})
    splits = (table["split"].where(fold == n, "train") for n in range(FOLDS))
    return [with_training(replace(dataset, table=table.assign(split=split))) for split in splits]


def with_training(dataset: Dataset) -> Dataset:
    if len(dataset.ids("test")) == len(dataset.table):
        folds(require_both_labels(dataset, "test", FOLDS))
        return dataset
    dataset = replace(dataset, table=with_validation(dataset.table))
    return require_both_labels(require_both_labels(dataset, "train", 2), "validation", 1)
