"""Fitting a readout on each layer, and choosing one layer on validation stimuli."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from readoutbench.errors import UserError
from readoutbench.evaluation.climbing import side_by_side
from readoutbench.evaluation.design import Design
from readoutbench.prefetch import prefetch
from readoutbench.protocols import Predictor, Readout
from readoutbench.readouts import TransformerReadout
from readoutbench.readouts.recipes import recipe_for
from readoutbench.settings import Settings
from readoutbench.store import Examples, FeatureFile
from readoutbench.targets import Target

NEAR_TIE = 0.005  # in AUC, or in the share of variance explained
# With fewer training examples, intervals are far wider than what further fits could take off the noise.
STEADIED_FROM = 1000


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
    return _answered(readout, predictor, design, layer, features)


def _answered(
    readout: Readout, predictor: Predictor, design: Design, layer: str, features: FeatureFile
) -> Fit:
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


def _together(groups: Sequence[Predictor], target: Target) -> Predictor:
    """One readout from all the fits of several groups. The first group shows where it looks."""

    def each_fit(examples: Examples) -> np.ndarray:
        return np.concatenate([group.each_fit(examples) for group in groups if group.each_fit])

    def predict(examples: Examples) -> np.ndarray:
        return target.predictions(each_fit(examples).mean(0))

    facts = [group.facts or {} for group in groups]
    fits = sum(own["fits"] for own in facts)
    return replace(groups[0], predict=predict, each_fit=each_fit, facts={**facts[0], "fits": fits})


def steadied(readout: Readout, design: Design, chosen: Fit, features: FeatureFile, settings: Settings) -> Fit:
    """Our transformer on the chosen layer, with the recipe's further groups of fits."""
    if not isinstance(readout.given, TransformerReadout):
        return chosen
    problem = design.problem(features, settings)
    recipe = recipe_for(problem)
    if not recipe.further_groups or len(problem.bags) < STEADIED_FROM:
        return chosen
    larger = replace(problem, recipe={**problem.recipe, "fits": recipe.further_fits})
    seeds = np.random.SeedSequence(problem.seed).generate_state(recipe.further_groups).tolist()
    with side_by_side(settings) as threads:
        further = list(prefetch(readout.fit, [replace(larger, seed=seed) for seed in seeds], threads))
    predictor = _together([chosen.predictor, *further], design.target)
    return _answered(readout, predictor, design, chosen.layer, features)
