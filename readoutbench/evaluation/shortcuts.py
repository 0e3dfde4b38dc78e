"""A task's baselines, which answer without a model."""

from __future__ import annotations

import json
from pathlib import Path

import pandas as pd

from readoutbench.cache import cached_file, digest
from readoutbench.datasets import Dataset, tables_digest
from readoutbench.evaluation.declaration import Declaration
from readoutbench.evaluation.design import Design
from readoutbench.evaluation.scoring import decided
from readoutbench.features.extraction import reader_digest
from readoutbench.registry import task_identity


def _cached_baselines(task: Declaration, dataset: Dataset, design: Design) -> dict[str, pd.Series]:
    def write(draft: Path) -> None:
        found = task.baselines(dataset, design)
        draft.write_text(json.dumps({name: scores.astype(float).to_dict() for name, scores in found.items()}))

    sources = [dataset.source(name).digest for name in dataset.table["id"]]
    content = digest(dataset.name, dataset.describe(), tables_digest(dataset), sources)
    key = digest(content, reader_digest(), task_identity(task))
    stored = json.loads(cached_file("baselines", f"{key}.json", write).read_bytes())
    return {name: pd.Series(scores) for name, scores in stored.items()}


def shortcuts(task: Declaration, dataset: Dataset, design: Design) -> dict[str, pd.DataFrame]:
    """Each baseline's answers to the test stimuli, with the threshold set like any readout's."""
    found = {**_cached_baselines(task, dataset, design), **task.table_baselines(dataset.table)}
    return {
        name: decided(dataset.table, scores, design.validate(scores)["threshold"])
        for name, scores in found.items()
    }
