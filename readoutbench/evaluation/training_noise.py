"""How far a score would move under another seed, where the readout is the mean of several fits.

The fits are resampled, and the layer and the threshold are chosen again for each resample.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from readoutbench import statistics
from readoutbench.evaluation.design import Design
from readoutbench.evaluation.fitting import NEAR_TIE, Fit, best_of
from readoutbench.evaluation.strata import Scores
from readoutbench.results import Estimate, Evaluation
from readoutbench.store import Examples, FeatureFile

DRAWS = 20
# No seed is taken to save a layer whose validation figure is further than this behind the best.
WITHIN_REACH = 3 * NEAR_TIE
ANSWER_COLUMNS = ("prediction", "decision", "probabilities")
LIMITS = {"proportion": (0, 1), "correlation": (-1, 1), "unbounded": (-math.inf, math.inf)}


def _outputs_in_reach(
    design: Design, fits: Sequence[Fit], features: Mapping[str, FeatureFile]
) -> list[np.ndarray]:
    """(fits, rows, outputs) for each layer that might have been chosen."""
    best = max(fit.validation["figure"] for fit in fits)
    ids = list(design.asked["id"])
    return [
        fit.predictor.each_fit(Examples(features[fit.layer], ids))
        for fit in fits
        if fit.predictor.each_fit and fit.validation["figure"] >= best - WITHIN_REACH
    ]


def _resampled_answers(
    design: Design, by_layer: Sequence[np.ndarray], random: np.random.Generator
) -> pd.DataFrame:
    def drawn(outputs: np.ndarray, fits: int) -> Scores:
        # With one fit fewer, a resample's mean varies as much as a new mean of all of them would.
        mean = outputs[random.integers(len(outputs), size=fits - 1)].mean(0)
        return design.scores(design.target.predictions(mean))

    chosen = by_layer[0]
    if len(by_layer) > 1:
        # The choice was made before the chosen layer got its further fits.
        fewest = min(map(len, by_layer))
        figures = [design.validate(drawn(outputs, fewest))["figure"] for outputs in by_layer]
        chosen = by_layer[best_of(figures)]
    scores = drawn(chosen, len(chosen))
    return design.decide(scores, design.validate(scores).get("threshold", 0.5), "test")


def _widened(score: Estimate, noise: float, scale: str) -> Estimate:
    """With the variance of training added to that of sampling the stimuli, on each side of the value."""
    if score.value is None or score.low is None or score.high is None:
        return score
    margin = float(ndtri(0.975)) * noise
    lowest, highest = LIMITS[scale]
    low = max(lowest, score.value - math.hypot(score.value - score.low, margin))
    high = min(highest, score.value + math.hypot(score.high - score.value, margin))
    return score.model_copy(update={"low": min(low, score.low), "high": max(high, score.high)})


def with_training_noise(
    evaluation: Evaluation,
    folds: Sequence[tuple[Design, Sequence[Fit]]],
    features: Mapping[str, FeatureFile],
) -> Evaluation:
    """With each metric's standard deviation between seeds, and with intervals that include it.

    `folds` has each fold's design and its fit on each layer. A readout of a single fit is left as it is.
    """
    outputs = [_outputs_in_reach(design, fits, features) for design, fits in folds]
    if not outputs[0] or len(outputs[0][0]) == 1:
        return evaluation
    measured = {name: evaluation.meaning(name).statistic for name in evaluation.metrics}
    ids = evaluation.items["id"]
    random = np.random.default_rng(0)
    resamples = []
    for _ in range(DRAWS):
        by_fold = [_resampled_answers(fold[0], own, random) for fold, own in zip(folds, outputs, strict=True)]
        answers = pd.concat(by_fold).set_index("id").loc[ids]
        changed = {column: answers[column].tolist() for column in ANSWER_COLUMNS if column in answers}
        resamples.append(evaluation.items | changed)

    noise = {}
    metrics = dict(evaluation.metrics)
    for name, statistic in measured.items():
        if statistic is None:
            continue
        values = [statistics.value_of(statistics.weighted(statistic, items), len(ids)) for items in resamples]
        if np.isfinite(values).all():
            noise[name] = float(np.std(values, ddof=1))
            metrics[name] = _widened(metrics[name], noise[name], statistics.kind_of(statistic).scale)
    return evaluation.model_copy(update={"metrics": metrics, "training_noise": noise})
