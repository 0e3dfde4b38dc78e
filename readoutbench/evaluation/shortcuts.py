"""A task's baselines, which answer without a model."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from readoutbench.cache import cached_file, digest
from readoutbench.datasets import Dataset, tables_digest
from readoutbench.errors import UserError
from readoutbench.evaluation.declaration import Declaration
from readoutbench.evaluation.design import Design
from readoutbench.evaluation.fitting import fit
from readoutbench.evaluation.splits import designed_folds
from readoutbench.evaluation.strata import decided, joined
from readoutbench.features.extraction import reader_digest
from readoutbench.registry import find_readout, task_identity
from readoutbench.settings import Settings
from readoutbench.store.memory import FeatureArray
from readoutbench.targets import Choice


def looks_at_stimuli(task: Declaration) -> bool:
    """Whether any of the task's baselines needs more than the table."""
    own = type(task)
    return (
        own.baselines is not Declaration.baselines
        or own.shortcut_features is not Declaration.shortcut_features
    )


def _key(task: Declaration, dataset: Dataset) -> str:
    sources = [dataset.source(name).digest for name in dataset.table["id"]]
    content = digest(dataset.name, dataset.describe(), tables_digest(dataset), sources)
    return digest(content, reader_digest(), task_identity(task))


def _cached_baselines(task: Declaration, dataset: Dataset, design: Design) -> dict[str, pd.Series]:
    if type(task).baselines is Declaration.baselines:
        return {}

    def write(draft: Path) -> None:
        found = task.baselines(dataset, design)
        draft.write_text(json.dumps({name: scores.astype(float).to_dict() for name, scores in found.items()}))

    stored = json.loads(cached_file("baselines", f"{_key(task, dataset)}.json", write).read_bytes())
    return {name: pd.Series(scores) for name, scores in stored.items()}


def shortcut_features(task: Declaration, dataset: Dataset) -> dict[str, FeatureArray]:
    """The task's simple measures of each stimulus. They serve every fold."""
    if type(task).shortcut_features is Declaration.shortcut_features:
        return {}

    def write(draft: Path) -> None:
        found = task.shortcut_features(dataset, task.cut(dataset.table))
        arrays: dict[str, Any] = {name: np.asarray(values, np.float32) for name, values in found.items()}
        with draft.open("wb") as file:
            np.savez(file, **arrays)

    ids = list(dataset.table["id"])
    with np.load(cached_file("baselines", f"{_key(task, dataset)}.npz", write)) as stored:
        return {name: FeatureArray(ids, values) for name, values in stored.items()}


def shortcuts(
    task: Declaration, dataset: Dataset, design: Design, features: Mapping[str, FeatureArray] = {}
) -> dict[str, pd.DataFrame]:
    """Each baseline's answers to the test stimuli. Thresholds and linear readouts are fitted as a model's."""
    found = {**_cached_baselines(task, dataset, design), **task.table_baselines(dataset.table)}
    if found and isinstance(design.target, Choice):
        raise UserError(f"One score cannot choose among {task.name}'s options; write `shortcut_features`.")
    answers = {
        name: decided(dataset.table, scores, design.validate(scores).get("threshold", 0.5))
        for name, scores in found.items()
    }
    whole = Design.whole(dataset.table, is_fold=design.is_fold)
    for name, values in features.items():
        answers[name] = fit(find_readout("linear"), whole, name, values, Settings(device="cpu")).test
    return answers


def all_shortcuts(task: Declaration, dataset: Dataset) -> dict[str, pd.DataFrame]:
    """Each baseline's answers to every test stimulus, over all folds."""
    features = shortcut_features(task, dataset)
    by_fold = [shortcuts(task, fold, design, features) for fold, design in designed_folds(task, dataset)]
    return {name: joined(found[name] for found in by_fold) for name in by_fold[0]}
