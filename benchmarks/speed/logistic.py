"""The linear readouts on real features, beside the Physion evaluator's grid search and LogisticRegressionCV.

All three get the same rows, the same values of C and the same folds.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.speed.rows import show
from benchmarks.speed.watching import watch
from readoutbench.readouts.linear import PENALTIES, Logistic, fit_logistic
from readoutbench.readouts.linear_path import linear_path
from readoutbench.readouts.vectors import Vectors
from readoutbench.store import FeatureFile
from readoutbench.targets import YesNo
from readoutbench_benchmarks.contact.official import protocol


def grid_search(penalties: Sequence[float], folds: Any, **options: Any) -> GridSearchCV:
    steps = make_pipeline(StandardScaler(), LogisticRegression(max_iter=20_000))
    return GridSearchCV(steps, {"logisticregression__C": penalties}, cv=folds, **options)


def _compare(
    title: str,
    fit: Callable[[], Logistic],
    known: tuple[np.ndarray, np.ndarray],
    test: np.ndarray,
    penalties: Sequence[float],
    folds: Sequence[tuple[np.ndarray, np.ndarray]],
    scoring: str,
) -> None:
    """With one fold, nobody fits again on every row."""
    (x, y) = known
    refit = len(folds) > 1
    with watch(tick=0.02) as cost:
        ours = fit()

    started = time.perf_counter()
    grid = grid_search(penalties, folds, scoring=scoring, refit=refit).fit(x, y)
    grid_seconds = time.perf_counter() - started
    train = folds[0][0]
    best = grid if refit else grid.estimator.set_params(**grid.best_params_).fit(x[train], y[train])

    started = time.perf_counter()
    options = {"l1_ratios": (0,), "max_iter": 20_000, "use_legacy_attributes": False}
    path = LogisticRegressionCV(Cs=penalties, cv=folds, scoring=scoring, refit=refit, **options)
    scaler = StandardScaler().fit(x if refit else x[train])
    path.fit(scaler.transform(x), y)
    path_seconds = time.perf_counter() - started

    ratios = grid_seconds / cost.seconds, path_seconds / cost.seconds
    same = [
        np.mean((ours.logit(test) > 0) == one)
        for one in (best.predict(test), path.predict(scaler.transform(test)))
    ]
    show(
        f"{title}, {len(x)} x {x.shape[1]:,}",
        f"{cost.seconds:.2f} s: {ratios[0]:.1f}x and {ratios[1]:.1f}x; "
        f"{same[0]:.1%} and {same[1]:.1%} same answers",
        f"{cost.profile}. The ratios are to the grid search and to LogisticRegressionCV. "
        f"C is {ours.c:g} against {grid.best_params_['logisticregression__C']:g} and {path.C_:g}.",
    )


def measure(files: Mapping[str, FeatureFile], table: pd.DataFrame) -> None:
    """`table` has each id's split and label. The official protocol gets the stage that has few cells."""
    known = table[table["split"] != "test"]
    test = table[table["split"] == "test"]
    y = known["label"].to_numpy(bool)
    train, held = (np.flatnonzero(known["split"] == split) for split in ("train", "validation"))

    def vectors(layer: str, rows: pd.DataFrame) -> np.ndarray:
        return files[layer].read(list(rows.index)).reshape(len(rows), -1)

    def by_validation() -> Logistic:
        validation = x[held]
        training = Vectors(lambda rows: x[train[rows]], (len(train), x.shape[1]), aligned=False)
        path = [fit.outputs[0] for fit in linear_path(training, y[train], YesNo())]
        return max(path, key=lambda one: roc_auc_score(y[held], one.logit(validation)))

    x = vectors("layer3", known)
    _compare(
        "The linear readout",
        by_validation,
        (x, y),
        vectors("layer3", test),
        PENALTIES,
        [(train, held)],
        "roc_auc",
    )

    x = vectors("layer4", known)
    folds = list(StratifiedKFold(protocol.FOLDS, shuffle=True, random_state=protocol.FOLD_SEED).split(x, y))
    _compare(
        "The official protocol's readout",
        lambda: fit_logistic(x.copy(), y, folds, protocol.PENALTIES, converge=False),
        (x, y),
        vectors("layer4", test),
        protocol.PENALTIES,
        folds,
        "accuracy",
    )
