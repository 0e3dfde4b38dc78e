"""The method: fit a readout on each layer, choose one on validation stimuli, and score the test split."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from readoutbench.datasets import Dataset
from readoutbench.evaluation import searching, splits
from readoutbench.evaluation.attention import looks
from readoutbench.evaluation.climbing import climb_ladder
from readoutbench.evaluation.declaration import Declaration
from readoutbench.evaluation.design import Design
from readoutbench.evaluation.fitting import Fit, best_layer, fit_layers, steadied
from readoutbench.evaluation.scoring import ability, score_stimuli
from readoutbench.evaluation.shortcuts import all_shortcuts
from readoutbench.evaluation.strata import joined
from readoutbench.evaluation.training_noise import with_training_noise
from readoutbench.protocols import Readout
from readoutbench.registry import find_readout
from readoutbench.results import Estimate, Evaluation, ReadoutRecord, Search
from readoutbench.settings import Settings
from readoutbench.store import FeatureFile

CROSS_VALIDATED = (
    "With no training split, each fifth of the groups is scored by a readout fitted on the rest. "
    "Each readout's outputs are standardised on the stimuli that it does not score, and intervals are "
    "widened for the training stimuli that folds share. All share one PCA, which sees no label."
)


@dataclass(frozen=True)
class Fold:
    """One division into training, validation and test stimuli, and what was fitted on it.

    A dataset that has a training split is a single fold.
    """

    dataset: Dataset
    design: Design  # as the features have them
    fits: Sequence[Fit]  # one for each layer
    chosen: Fit


def _as_encoded(design: Design, features: Mapping[str, FeatureFile]) -> Design:
    """The design or, where a video's one row of features stands for all its items, that of whole stimuli."""
    [layer, *_] = features.values()
    if design.rows["id"].isin(layer.ids).all():
        return design
    return Design.whole(design.table, is_fold=design.is_fold)


def fit_folds(
    task: Declaration,
    dataset: Dataset,
    features: Mapping[str, FeatureFile],
    readout: Readout,
    settings: Settings,
) -> list[Fold]:
    folds = []
    for divided, cut in splits.designed_folds(task, dataset):
        design = _as_encoded(cut, features)
        fits = fit_layers(readout, design, features, settings)
        best = best_layer(fits)
        chosen = steadied(readout, design, best, features[best.layer], settings)
        fits = [chosen if fit is best else fit for fit in fits]
        folds.append(Fold(divided, design, fits, chosen))
    return folds


def _threshold(fit: Fit) -> dict[str, float]:
    """Only yes or no has one."""
    return {name: value for name, value in fit.validation.items() if name == "threshold"}


def _readout_record(name: str, readout: Readout, fit: Fit) -> ReadoutRecord:
    chosen_by_fitting = {**(fit.predictor.facts or {}), **_threshold(fit)}
    fixed = {"name": name, "parameters": fit.predictor.parameters, "shape": readout.shape}
    return ReadoutRecord.model_validate({**readout.shape, **chosen_by_fitting, **fixed})


def _layer_scores(folds: Sequence[Fold]) -> dict[str, dict[str, Estimate]]:
    headline = folds[0].design.target.headline
    scores = {}
    for fits in zip(*(fold.fits for fold in folds), strict=True):
        tested = ability(joined(fit.test for fit in fits), crossed=len(folds) > 1)
        validated = ability(fits[0].held)[headline]
        scores[fits[0].layer] = tested | {f"validation_{headline}": validated}
    return scores


def _scored_rows(folds: Sequence[Fold]) -> pd.DataFrame:
    """A fold's validation stimuli are another's test stimuli, so across folds only test rows are kept."""
    if len(folds) == 1:
        return folds[0].chosen.rows
    return pd.concat(fold.chosen.rows.query("split == 'test'") for fold in folds)


def _curve(
    task: Declaration, dataset: Dataset, design: Design, features: FeatureFile, settings: Settings
) -> Search:
    """The whole ladder, on the model's own features."""
    criterion = searching.shipped_search(task, dataset, settings).criterion or (lambda best: best)
    return climb_ladder(task, [design], features, settings, criterion, whole=True)


def evaluate(
    task: Declaration,
    dataset: Dataset,
    features: Mapping[str, FeatureFile],
    asked: str | Readout,
    settings: Settings,
) -> Evaluation:
    if asked == "search":
        search = searching.shipped_search(task, dataset, settings)
        readout = searching.chosen_readout(task, search, settings)
    else:
        search = None
        readout = find_readout(asked)
    folds = fit_folds(task, dataset, features, readout, settings)
    crossed = len(folds) > 1

    # Folds may choose different layers. The usual one is reported, with the facts of a fold that chose it.
    layer = statistics.mode(fold.chosen.layer for fold in folds)
    shown = next(fold for fold in folds if fold.chosen.layer == layer)
    record = _readout_record("search" if search else readout.name, readout, shown.chosen)
    test = joined(fold.chosen.test for fold in folds)
    scored = score_stimuli(task, dataset, test, record, all_shortcuts(task, dataset), settings, crossed)
    scored = with_training_noise(scored, [(fold.design, fold.fits) for fold in folds], features)

    notes = [*scored.notes, *shown.design.notes]
    details = {
        **scored.details,
        "trained_on": shown.design.trained_on,
        "looks": looks(shown.chosen, features[layer]),
    }
    if search and search.note:
        notes.append(search.note)
    if crossed:
        notes.append(CROSS_VALIDATED)
        details["folds"] = [{"layer": fold.chosen.layer, **_threshold(fold.chosen)} for fold in folds]
    update = {
        "layer": layer,
        "layers": _layer_scores(folds),
        "search": search,
        "curve": _curve(task, dataset, shown.design, features[layer], settings) if settings.curve else None,
        "details": details,
        "notes": notes,
    }
    design = replace(shown.design, rows=_scored_rows(folds))
    return task.annotate(scored.model_copy(update=update), dataset, design)
