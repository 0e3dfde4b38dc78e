"""Fit a readout on each layer, choose one on validation stimuli, and score the test split."""

from __future__ import annotations

import json
import statistics
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from readoutbench.cache import cached_file, digest
from readoutbench.datasets import Dataset, table_digest
from readoutbench.errors import UserError
from readoutbench.evaluation import searching, splits
from readoutbench.evaluation.design import Design, with_strata
from readoutbench.evaluation.scoring import ability, decided, score_stimuli
from readoutbench.features.extraction import reader_digest
from readoutbench.prefetch import prefetch
from readoutbench.protocols import Predictor, Readout
from readoutbench.readouts import TransformerReadout
from readoutbench.registry import find_readout, task_identity
from readoutbench.results import Evaluation, ReadoutRecord
from readoutbench.settings import Settings
from readoutbench.store import Examples, FeatureFile

if TYPE_CHECKING:
    from readoutbench.evaluation import YesNoTask


CROSS_VALIDATED = (
    "With no training split, each fifth of the groups is scored by a readout fitted on the rest. "
    "All share one PCA, which sees no label."
)
MISTAKES_SHOWN = 6
TOKENS_SHOWN = 24


@dataclass(frozen=True)
class Fit:
    """A readout on one layer."""

    layer: str
    predictor: Predictor
    rows: pd.DataFrame  # the design's validation and test rows, with their `score`
    validation: dict[str, float]
    held: pd.DataFrame  # the validation stimuli's answers
    test: pd.DataFrame


def fit(readout: Readout, design: Design, layer: str, features: FeatureFile, settings: Settings) -> Fit:
    predictor = readout.fit(design.problem(features, settings))
    rows = design.rows[design.rows["split"] != "train"]
    scores = np.asarray(predictor.predict(Examples(features, list(rows["id"]))), float).round(10)
    if scores.shape != (len(rows),) or not ((scores >= 0) & (scores <= 1)).all():
        raise UserError(f"The readout {readout.name} must give one probability, 0 to 1, for each item.")
    stimuli = design.pooled(pd.Series(scores, rows.index))
    validation = design.validate(stimuli)
    held, test = (
        decided(design.table, stimuli, validation["threshold"], split) for split in ("validation", "test")
    )
    return Fit(layer, predictor, rows.assign(score=scores), validation, held, test)


def fit_layers(
    readout: Readout, design: Design, features: Mapping[str, FeatureFile], settings: Settings
) -> list[Fit]:
    """Two layers at a time, where the readout is ours and its steps are too small to share between cores."""

    def one(layer: str) -> Fit:
        return fit(readout, design, layer, features[layer], settings)

    if not isinstance(readout.given, TransformerReadout):
        return list(map(one, features))
    with searching.side_by_side(settings) as threads:
        return list(prefetch(one, features, threads))


def looks(best: Fit, features: FeatureFile) -> list[dict[str, Any]]:
    """For the worst mistakes: the item that decided, and its top tokens' time, row, column and weight."""
    wrong = best.test[best.test["decision"] != best.test["label"]]
    worst = (wrong["prediction"] - best.validation["threshold"]).abs().nlargest(MISTAKES_SHOWN).index
    rows = best.rows.loc[best.rows.groupby("stimulus")["score"].idxmax()[list(wrong.loc[worst, "id"])]]
    if rows.empty or not best.predictor.attend:
        return []
    weights = best.predictor.attend(Examples(features, ids := list(rows["id"])))
    cells = np.dstack([features.coordinates(ids)[..., :3], weights]).astype(float).round(4)
    return [
        {
            "id": row.stimulus,
            "first": row.first,
            "last": row.last,
            "seconds": row.seconds,
            "cells": top[np.isfinite(top).all(1)].tolist(),
        }
        for row, top in zip(
            rows.itertuples(), (one[np.argsort(-one[:, 3])[:TOKENS_SHOWN]] for one in cells), strict=True
        )
    ]


def shortcuts(task: YesNoTask, dataset: Dataset, design: Design) -> dict[str, pd.DataFrame]:
    """Each baseline's answers to the test stimuli, with the threshold set like any readout's."""

    def write(draft: Path) -> None:
        found = task.baselines(dataset, design)
        draft.write_text(json.dumps({name: scores.astype(float).to_dict() for name, scores in found.items()}))

    sources = [dataset.source(name).digest for name in dataset.table["id"]]
    key = digest(
        table_digest(dataset.table), sources, dataset.describe(), reader_digest(), task_identity(task)
    )
    stored = json.loads(cached_file("baselines", f"{key}.json", write).read_bytes())
    found = {name: pd.Series(scores) for name, scores in stored.items()} | dict(
        task.table_baselines(dataset.table)
    )
    return {
        name: decided(dataset.table, one, design.validate(one)["threshold"]) for name, one in found.items()
    }


def _joined(folds: Iterable[pd.DataFrame]) -> pd.DataFrame:
    return with_strata(pd.concat(folds).sort_values("id"))


def evaluate(
    task: YesNoTask,
    dataset: Dataset,
    features: Mapping[str, FeatureFile],
    asked: str | Readout,
    settings: Settings,
) -> Evaluation:
    found = searching.shipped_search(task, dataset, settings) if asked == "search" else None
    readout = searching.chosen_readout(task, found, settings) if found else find_readout(asked)
    designs = [(fold, task.cut(fold.table)) for fold in splits.folds(dataset)]
    fits = [fit_layers(readout, design, features, settings) for _, design in designs]
    chosen = [
        max(layers, key=lambda one: one.validation["auc"] + one.validation["accuracy"]) for layers in fits
    ]
    best = chosen[0]
    design = designs[0][1]
    curve = None
    if settings.curve:
        criterion = searching.shipped_search(task, dataset, settings).criterion or (lambda top: top)
        curve = searching.climb_ladder(task, design, features[best.layer], settings, criterion, whole=True)

    facts = {**readout.shape, **(best.predictor.facts or {}), "threshold": best.validation["threshold"]}
    named = {"name": "search" if found else readout.name, "parameters": best.predictor.parameters}
    record = ReadoutRecord.model_validate(facts | named | {"shape": readout.shape})
    cuts = [shortcuts(task, *fold) for fold in designs]
    baselines = {name: _joined(cut[name] for cut in cuts) for name in cuts[0]}
    scored = score_stimuli(task, dataset, _joined(one.test for one in chosen), record, baselines, settings)
    notes = [
        *scored.notes,
        *design.notes,
        found and found.note,
        CROSS_VALIDATED if len(designs) > 1 else None,
    ]
    update = {
        "layer": statistics.mode(one.layer for one in chosen),
        "layers": {
            same[0].layer: ability(_joined(one.test for one in same))
            | {"validation_accuracy": ability(same[0].held)["accuracy"]}
            for same in zip(*fits, strict=True)
        },
        "search": found,
        "curve": curve,
        "details": scored.details
        | {"trained_on": design.trained_on, "looks": looks(best, features[best.layer])},
        "notes": list(filter(None, notes)),
    }
    # A fold's validation stimuli are another's test stimuli, so across folds only test rows are passed on.
    rows = (
        best.rows if len(chosen) == 1 else pd.concat(one.rows[one.rows["split"] == "test"] for one in chosen)
    )
    return task.annotate(scored.model_copy(update=update), dataset, replace(design, rows=rows))
