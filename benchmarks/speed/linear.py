"""The linear readout with its cross-validation, beside the Physion evaluator's scikit-learn grid search."""

from __future__ import annotations

import time
from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from readoutbench.readouts.linear import fit_logistic

SHAPES = ((960, 4096), (5600, 8192))
PENALTIES = (1e-6, 1e-5, 0.01, 0.1, 1, 5, 10, 20)
HELD_OUT = 2000
CAUSES = 1024


def features(rows: int, width: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Features like a network's: rectified mixtures of causes whose variances fall as a power law.

    The labels depend on those causes, with noise. The evaluator hands scikit-learn float16 features.
    """
    rng = np.random.default_rng(seed)
    strength = np.arange(1, CAUSES + 1, dtype=np.float32) ** -0.5
    causes = rng.standard_normal((rows, CAUSES), np.float32) * (strength / np.linalg.norm(strength))
    mixed = causes @ rng.standard_normal((CAUSES, width), np.float32) + rng.normal(0, 0.5, width)
    signal = causes @ rng.standard_normal(CAUSES)
    labels = signal / signal.std() + rng.normal(0, 0.5, rows) > 0
    return np.maximum(mixed, 0).astype(np.float16), labels


def _compare(rows: int, width: int) -> list[dict[str, str | float]]:
    x, y = features(rows + HELD_OUT, width)
    x, y, held_out = x[:rows], y[:rows], x[rows:]
    folds = list(StratifiedKFold(5, shuffle=True, random_state=42).split(x, y))

    started = time.perf_counter()
    steps = make_pipeline(StandardScaler(), LogisticRegression(max_iter=20_000))
    peer = GridSearchCV(steps, {"logisticregression__C": PENALTIES}, cv=folds).fit(x, y)
    peer_s = time.perf_counter() - started
    peer_c = peer.best_params_["logisticregression__C"]

    def ours(converge: bool) -> dict[str, str | float]:
        started = time.perf_counter()
        model = fit_logistic(x.astype(np.float32), y, folds, PENALTIES, converge=converge)
        ours_s = time.perf_counter() - started
        if converge:
            # The peer stops early, so the fit to agree with is scikit-learn's converged one at our C.
            tight = LogisticRegression(C=model.c, tol=1e-9, max_iter=20_000)
            reference = make_pipeline(StandardScaler(), tight).fit(x.astype(np.float64), y)
            expected = reference.predict(held_out.astype(np.float64))
        else:
            expected = peer.predict(held_out)
        same = np.mean((model.logit(held_out) > 0) == expected)
        choice = f"same C ({peer_c:g})" if model.c == peer_c else f"C {model.c:g} against {peer_c:g}"
        return {
            "work": f"Linear readout, {rows:,} x {width:,}, {'converged' if converge else 'official'}",
            "peer": "the evaluator's scikit-learn grid search",
            "target": 10,
            "ours_s": ours_s,
            "peer_s": peer_s,
            "agreement": f"{choice}; {same:.2%} same predictions" + converge * " as a converged fit at our C",
        }

    return [ours(converge=False), ours(converge=True)]


def measure(shapes: Sequence[tuple[int, int]] = SHAPES) -> list[dict[str, str | float]]:
    return [row for shape in shapes for row in _compare(*shape)]
