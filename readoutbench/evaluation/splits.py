"""What every labelled dataset must have: labels of one kind, and stimuli to fit and to choose on."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from readoutbench.cache import digest
from readoutbench.datasets import Dataset
from readoutbench.errors import UserError, some
from readoutbench.evaluation.answers import find_answers
from readoutbench.evaluation.declaration import Declaration
from readoutbench.evaluation.design import Design
from readoutbench.files.labels import declared_target, plain_target
from readoutbench.settings import Settings
from readoutbench.targets import Amount, Choice, YesNo, target_of

VALIDATION_STEP = 7  # one training group in so many is moved to validation
FOLDS = 5
FEWEST_AMOUNTS = 10  # groups to cross-validate an amount on


def _target_name(task: Declaration, dataset: Dataset, settings: Settings) -> str:
    """The task's; else the user's; else that of the labels' type; else the only one that they can be."""
    labels = dataset.table["label"]
    declared = task.asks or declared_target(settings.data_option)
    if declared:
        return declared
    if isinstance(labels.dtype, pd.CategoricalDtype) or labels.dtype.kind in "bf":
        return target_of(labels).name
    return plain_target(f"The dataset {dataset.name}", labels.astype(str).tolist())


def _typed_labels(dataset: Dataset, target: str) -> pd.Series:
    labels = dataset.table["label"]
    if target == YesNo.name:
        dataset.refuse(~labels.isin([True, False, 0, 1]), "the label must be true or false, or 1 or 0")
        return labels.astype(bool)
    if target == Amount.name:
        amounts = pd.to_numeric(labels.astype(object), errors="coerce").astype(float)
        dataset.refuse(~np.isfinite(amounts), "the label must be a number")
        return amounts
    assert target == Choice.name
    dataset.refuse(labels.isna(), "the label is missing; fill it in")
    return labels.astype("category").cat.remove_unused_categories().cat.rename_categories(str)


def with_labels(task: Declaration, dataset: Dataset, settings: Settings) -> Dataset:
    """With labels of the target's type, and with scenarios. A bad `--humans` shows before any long work."""
    dataset.require("label")
    labels = _typed_labels(dataset, _target_name(task, dataset, settings))
    if not dataset.ids("test"):
        raise UserError(f"{dataset.name} has no test stimuli; mark some with the split `test`.")
    table = dataset.table.assign(label=labels, scenario=dataset.table.get("scenario", "all"))
    dataset.refuse(table["scenario"].isna(), "the scenario is missing; fill it in")
    dataset = replace(dataset, table=table.astype({"scenario": str, "split": str}))
    if settings.humans:
        find_answers(task, dataset, settings)
    return dataset


def _groups(table: pd.DataFrame) -> pd.DataFrame:
    """Each group's first stimulus, in order of label and scenario, and otherwise as if shuffled."""
    groups = table.drop_duplicates("group")
    return groups.assign(order=groups["group"].map(digest)).sort_values(["label", "scenario", "order"])


def with_validation(table: pd.DataFrame) -> pd.DataFrame:
    """Move whole groups of training stimuli to validation, evenly over scenarios and labels."""
    if (table["split"] == "validation").any():
        return table
    is_train = table["split"] == "train"
    groups = _groups(table[is_train])
    if target_of(table["label"]).classes:
        held = groups[groups.groupby("label", observed=True).cumcount() % VALIDATION_STEP == 0]
    else:  # from the middle of each run, which leaves the extremes to learn from
        count = min(len(groups), max(2, round(len(groups) / VALIDATION_STEP)))
        held = groups.iloc[(2 * np.arange(count) + 1) * len(groups) // (2 * count)]
    moved = is_train & table["group"].isin(held["group"])
    return table.assign(split=table["split"].mask(moved, "validation"))


def _require_variety(dataset: Dataset) -> None:
    labels = dataset.table["label"]
    if labels.nunique() == 1:
        only = target_of(labels).words(labels).iloc[0]
        raise UserError(
            f"Every stimulus of {dataset.name} has the label {only}, so there is nothing to learn; add "
            "stimuli with another label."
        )


def require_enough(dataset: Dataset, split: str, of_a_class: int, of_amounts: int = 2) -> None:
    """Refuse a split with fewer groups than that."""
    stimuli = dataset.table[dataset.table["split"] == split]
    target = target_of(stimuli["label"])
    too_few = f"{dataset.name} has too few {split} stimuli to fit a readout"
    if not target.classes:
        groups = stimuli["group"].nunique()
        amounts = stimuli["label"].nunique()
        if groups < of_amounts or amounts < 2:
            raise UserError(
                f"{too_few} ({groups} groups, with {amounts} different labels); give at least "
                f"{max(of_amounts, 4)} independent stimuli whose labels differ."
            )
        return
    counts = stimuli["group"].groupby(target.words(stimuli["label"])).nunique()
    counts = counts.reindex(target.class_names, fill_value=0).sort_values(kind="stable")
    if counts.min() < of_a_class:
        found = some(f"{count} groups with the label {name}" for name, count in counts.items())
        raise UserError(
            f"{too_few} ({found}); give at least {max(of_a_class, 3)} independent stimuli of each kind to "
            "learn from."
        )


def is_cross_validated(dataset: Dataset) -> bool:
    return bool((dataset.table["split"] == "test").all())


def folds(dataset: Dataset) -> list[Dataset]:
    """The dataset itself or, if all of it is for testing, a copy for each fold of its groups."""
    if not is_cross_validated(dataset):
        return [dataset]
    table = dataset.table
    fold = table["group"].map({group: n % FOLDS for n, group in enumerate(_groups(table)["group"])})
    splits = (table["split"].where(fold == n, "train") for n in range(FOLDS))
    return [with_training(replace(dataset, table=table.assign(split=split))) for split in splits]


def designed_folds(task: Declaration, dataset: Dataset) -> list[tuple[Dataset, Design]]:
    """Each of the `folds`, with the items that the task cuts it into."""
    is_fold = is_cross_validated(dataset)
    return [(fold, replace(task.cut(fold.table), is_fold=is_fold)) for fold in folds(dataset)]


def with_training(dataset: Dataset) -> Dataset:
    """The dataset with validation stimuli, unless it is cross-validated. One that is too small is refused."""
    _require_variety(dataset)
    if is_cross_validated(dataset):
        require_enough(dataset, "test", FOLDS, FEWEST_AMOUNTS)
        folds(dataset)  # each must be large enough too
        return dataset
    dataset = replace(dataset, table=with_validation(dataset.table))
    require_enough(dataset, "train", 2)
    require_enough(dataset, "validation", 1, 1)
    return dataset
