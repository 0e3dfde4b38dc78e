"""What a result says beyond its scores: slopes, and distances within and between objects."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform

from readoutbench import statistics

MOST_PICTURES = 1000
HISTOGRAM_BINS = 24


def slopes(items: pd.DataFrame, responses: pd.DataFrame | None) -> dict[str, dict[str, float]]:
    """Milliseconds for each degree, on same and on mirror pairs: the line through the mean at each angle.

    Given single trials, every participant counts equally at every angle.
    """
    times = {"model": items.set_index(["label", "angle"])["prediction"]}
    if responses is not None:
        times["human"] = responses.merge(items).groupby(["label", "angle", "participant"])["rt_ms"].mean()
    elif "human" in items:
        times["human"] = items.set_index(["label", "angle"])["human"].dropna()
    return {whose: _slope_by_label(values) for whose, values in times.items()}


def _slope_by_label(times: pd.Series) -> dict[str, float]:
    found = {}
    for same, some in times.groupby("label"):
        means = some.groupby("angle").mean()
        if len(means) > 1:
            slope, _ = np.polyfit(means.index, means, 1)
            found["same" if same else "mirror"] = round(float(slope), 4)
    return found


def object_distances(vectors: np.ndarray, objects: np.ndarray) -> dict[str, Any]:
    """Distances between all pictures of one object, and of two: their means, and shares in common bins."""
    step = math.ceil(len(vectors) / MOST_PICTURES)
    distance = squareform(pdist(vectors[::step]))
    objects = objects[::step]
    names = np.unique(objects)
    member = (objects[:, None] == names).astype(float)
    other_picture = ~np.eye(len(objects), dtype=bool)
    within = objects[:, None] == objects
    bins = np.linspace(0, distance.max() or 1, HISTOGRAM_BINS + 1)
    found: dict[str, Any] = {"distance_histogram": {"edges": bins.round(4).tolist()}}
    for name, chosen in (("same_object", within & other_picture), ("different_object", ~within)):
        totals = [member.T @ values @ member for values in (distance * chosen, chosen)]

        def mean(weights: np.ndarray, totals: list[np.ndarray] = totals) -> np.ndarray:
            # An object that is drawn twice counts twice, and makes no new pair with itself.
            top, bottom = (
                (weights @ t * weights).sum(1) + (weights - weights**2) @ t.diagonal() for t in totals
            )
            return top / np.where(bottom > 0, bottom, np.nan)

        found[f"{name}_distance"] = statistics.mean_estimate(mean, names).model_dump()
        shares = np.histogram(distance[chosen], bins)[0] / max(chosen.sum(), 1)
        found["distance_histogram"][name] = shares.round(4).tolist()
    return found
