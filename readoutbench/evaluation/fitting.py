"""Fitting a readout on each layer, and choosing one layer on validation stimuli."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from readoutbench.errors import UserError
from readoutbench.evaluation.climbing import side_by_side
from readoutbench.evaluation.design import Design
from readoutbench.prefetch import prefetch
from readoutbench.protocols import Predictor, Readout
from readoutbench.readouts import TransformerReadout
from readoutbench.settings import Settings
from readoutbench.store import Examples, FeatureFile

NEAR_TIE = 0.005  # in AUC, or in the share of variance explained


@dataclass(frozen=True)
class Fit:
    """A readout on one layer."""

    layer: str
    predictor: Predictor
    rows: pd.DataFrame  # the design's validation and test rows, with their `score`; for a choice, the highest
    validation: dict[str, float]
    held: pd.DataFrame  # the validation stimuli's answers
    test: pd.DataFrame


def fit(readout: Readout, design: Design, layer: str, features: FeatureFile, settings: Settings) -> Fit:
    predictor = readout.fit(design.problem(features, settings))
    rows = design.asked
    predictions = np.asarray(predictor.predict(Examples(features, list(rows["id"]))), float).round(10)
    if not design.target.accepts(predictions, len(rows)):
        raise UserError(f"The readout {readout.name} must give {design.target.expects}.")
    scores = design.scores(predictions)
    validation = design.validate(scores)
    threshold = validation.get("threshold", 0.5)
    held = design.decide(scores, threshold, "validation")
    test = design.decide(scores, threshold, "test")
    scored = rows.assign(score=predictions.reshape(len(rows), -1).max(axis=1))
    return Fit(layer, predictor, scored[scored["split"] != "train"], validation, held, test)


def fit_layers(
    readout: Readout, design: Design, features: Mapping[str, FeatureFile], settings: Settings
) -> list[Fit]:
    """Two layers at a time, where the readout is ours and its steps are too small to share between cores."""

    def one(layer: str) -> Fit:
        return fit(readout, design, layer, features[layer], settings)

    if not isinstance(readout.given, TransformerReadout):
        return list(map(one, features))
    with side_by_side(settings) as threads:
        return list(prefetch(one, features, threads))


def best_of(figures: Sequence[float]) -> int:
    """The first that nearly ties with the highest. Otherwise the seed would decide between equal layers."""
    return next(n for n, figure in enumerate(figures) if figure >= max(figures) - NEAR_TIE)


def best_layer(fits: Sequence[Fit]) -> Fit:
    """By the validation figure, which moves far less between seeds than an accuracy does."""
    return fits[best_of([fit.validation["figure"] for fit in fits])]
