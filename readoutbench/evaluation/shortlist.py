"""Dropping a network's deepest layers, where a trial on part of the training stimuli shows them to have lost.

Only the deepest are dropped. A shallower one costs no more of the network, and often needs more training
stimuli before it shows what it holds.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from readoutbench import statistics
from readoutbench.cache import cached_file, digest, package_version
from readoutbench.cache.code import code_digest
from readoutbench.datasets import Dataset, table_digest
from readoutbench.evaluation import searching
from readoutbench.evaluation.climbing import side_by_side
from readoutbench.evaluation.declaration import Declaration
from readoutbench.evaluation.design import Design
from readoutbench.prefetch import prefetch
from readoutbench.progress import say
from readoutbench.protocols import Readout
from readoutbench.registry import task_identity
from readoutbench.settings import Settings
from readoutbench.store import FeatureFile

# A layer has clearly lost if it trails the leader by the margin, and by so many standard errors beyond that.
MARGIN = 0.02
STANDARD_ERRORS = 2


def _trial_design(task: Declaration, dataset: Dataset, features: FeatureFile) -> Design:
    """The design of the items that have features so far."""
    design = task.cut(dataset.table)
    rows = design.rows[design.rows["id"].isin(features.ids)]
    return replace(design, table=design.table[design.table["id"].isin(rows["stimulus"])], rows=rows)


def _validation_answers(
    readout: Readout, design: Design, features: FeatureFile, settings: Settings
) -> pd.DataFrame:
    # The run's seed is left out, so that every seed chooses among the same layers.
    problem = replace(design.problem(features, settings), quick=True, seed=0)
    return design.answers(readout.fit(problem).predict(problem.validation))


def contenders(scores: Mapping[str, statistics.Weighted], groups: pd.Series) -> list[str]:
    """The layers, which come shallowest first, down to the last that has not clearly lost."""
    values = {layer: statistics.value_of(score, len(groups)) for layer, score in scores.items()}
    leader = max(values, key=lambda layer: np.nan_to_num(values[layer], nan=-np.inf))

    def has_lost(layer: str) -> bool:
        error = statistics.standard_error(lambda w: scores[leader](w) - scores[layer](w), groups)
        return values[leader] - values[layer] > MARGIN + STANDARD_ERRORS * error

    kept = list(scores)
    while kept[-1] != leader and has_lost(kept[-1]):
        kept.pop()
    return kept


def shortlist(
    task: Declaration, dataset: Dataset, features: Mapping[str, FeatureFile], settings: Settings
) -> list[str]:
    """The task's searched readout is the judge, so every readout of a run chooses among the same layers."""
    design = _trial_design(task, dataset, next(iter(features.values())))
    target = design.target
    training_labels = design.table["label"][design.table["split"] == "train"]
    if training_labels.nunique() < max(2, target.classes):
        return list(features)
    search = searching.shipped_search(task, dataset, settings)
    readout = searching.chosen_readout(task, search, settings)

    def answers_from(layer: str) -> pd.DataFrame:
        return _validation_answers(readout, design, features[layer], settings)

    def try_layers(draft: Path) -> None:
        say(f"Trying {len(features)} layers on {len(training_labels):,} of the training stimuli")
        with side_by_side(settings) as threads:
            answers = list(prefetch(answers_from, features, threads))
        headline = target.metrics[target.headline].statistic
        assert headline
        scores = [statistics.weighted(headline, table) for table in answers]
        kept = contenders(dict(zip(features, scores, strict=True)), answers[0]["group"])
        draft.write_text(json.dumps(kept))

    # The first file's name stands for the model and the training items.
    files = [(layer, file.path.name) for layer, file in features.items()]
    validation = [dataset.source(name).digest for name in dataset.ids("validation")]
    code = task_identity(task), code_digest(__name__), package_version("torch")
    key = digest(files, validation, table_digest(design.table), search.used or search.chosen, code)
    return list(json.loads(cached_file("layers", f"{key}.json", try_layers).read_bytes()))
