"""Where a readout looked when it made its worst mistakes."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from readoutbench.evaluation.fitting import Fit
from readoutbench.store import Examples, FeatureFile
from readoutbench.targets import target_of

MISTAKES_SHOWN = 6
TOKENS_SHOWN = 24


def _badness(wrong: pd.DataFrame, fit: Fit) -> pd.Series:
    if "threshold" in fit.validation:
        return (wrong["prediction"] - fit.validation["threshold"]).abs()
    if target_of(wrong["label"]).classes:
        return 1 - wrong["prediction"]
    return (wrong["decision"] - wrong["label"]).abs()


def looks(fit: Fit, features: FeatureFile) -> list[dict[str, Any]]:
    """For the worst mistakes: the item that decided, and its top tokens' time, row, column and weight."""
    wrong = fit.test[fit.test["decision"] != fit.test["label"].astype(object)]
    worst = list(wrong.loc[_badness(wrong, fit).nlargest(MISTAKES_SHOWN).index, "id"])
    deciding_row = fit.rows.groupby("stimulus")["score"].idxmax()
    rows = fit.rows.loc[deciding_row[worst]]
    if rows.empty or not fit.predictor.attend:
        return []
    ids = list(rows["id"])
    weights = fit.predictor.attend(Examples(features, ids))
    places = features.coordinates(ids)[..., :3]
    cells = np.dstack([places, weights]).astype(float).round(4)
    return [
        {"id": row.stimulus, "first": row.first, "last": row.last, "seconds": row.seconds, "cells": _top(own)}
        for row, own in zip(rows.itertuples(), cells, strict=True)
    ]


def _top(cells: np.ndarray) -> list[list[float]]:
    """Of one item's (tokens, 4) cells, those with the most weight that have a place in the picture."""
    top = cells[np.argsort(-cells[:, 3])[:TOKENS_SHOWN]]
    return top[np.isfinite(top).all(1)].tolist()
