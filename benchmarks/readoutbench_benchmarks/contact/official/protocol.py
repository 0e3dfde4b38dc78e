"""The official evaluator's protocol: its choice of frames, its classifier and its headline."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from readoutbench.datasets import Dataset, Item
from readoutbench.errors import UserError, some
from readoutbench.evaluation.declaration import Declaration
from readoutbench.evaluation.predictions import score_fixed
from readoutbench.protocols import Representation
from readoutbench.readouts.linear import Logistic, fit_logistic
from readoutbench.results import Estimate, Evaluation, ReadoutRecord
from readoutbench.settings import Settings
from readoutbench.store import FeatureFile, allocate
from readoutbench_benchmarks.contact.official.extractor_class import WINDOW_MS, window_length

PENALTIES = (1e-6, 1e-5, 0.01, 0.1, 1, 5, 10, 20)
FOLDS = 5
FOLD_SEED = 42
GAP_MS = 150
MIN_FRAMES = 4
# The evaluator counts in frames of 10 ms. For detection, its window ends 15 of them after contact.
TICK_MS = 10
AFTER_CONTACT = 15
LEAK = (
    "The official window is placed with the true contact frame, so it gives away part of the label; "
    "compare this score only with others of the official protocol."
)


def _sampling(rep: Representation | None) -> tuple[int, int]:
    """Ticks between frames, and frames in an item."""
    gap = max(1, round(1000 * rep.frame_step)) if rep and rep.frame_step else GAP_MS
    return math.ceil(gap / TICK_MS), window_length(
        gap, rep.min_frames if rep and rep.min_frames else MIN_FRAMES
    )


def _anchors(dataset: Dataset, mode: str) -> pd.Series:
    """The frame that each video's window hangs on."""
    table = dataset.table.assign(contact_frame=dataset.table.get("contact_frame", np.nan))
    if mode == "ocp":
        anchors = table["cutoff_frame"]
        column = "cutoff_frame"
    elif "window_frame" in table:
        anchors = table["window_frame"]
        column = "contact_frame"
    else:
        anchors = table["contact_frame"].where(table["label"], table["n_frames"] // 2)
        column = "contact_frame"
    if anchors.isna().any():
        raise UserError(
            f"--protocol official places its window by {column}, which {dataset.name} lacks for "
            f"{some(table.loc[anchors.isna(), 'id'], 2)}; use the default protocol, or data that has it."
        )
    return anchors.astype(int)


def items(dataset: Dataset, rep: Representation | None, mode: str) -> list[Item]:
    """One window for each video, under the video's own id."""
    stride, length = _sampling(rep)
    times = tuple(turn * stride * TICK_MS / 1000 for turn in range(length))
    back = np.arange(0, WINDOW_MS // TICK_MS + 1, stride)
    windows = []
    for row, anchor in zip(dataset.table.itertuples(), _anchors(dataset, mode), strict=True):
        frames_a_tick = row.fps * TICK_MS / 1000
        if mode == "ocp":
            frames = anchor - np.rint(back * frames_a_tick)[::-1]
            frames = frames[frames >= 0]
        else:
            # Latest first, and without the earliest: the evaluator never turns this list round.
            frames = anchor + np.rint((AFTER_CONTACT - back[: max(1, len(back) - 1)]) * frames_a_tick)
        chosen = np.pad(frames.clip(0, row.n_frames - 1).astype(int), (length - len(frames), 0), "edge")
        windows.append(Item(row.id, row.id, dataset.source(row.id), row.split, tuple(chosen.tolist()), times))
    return windows


def _flat(features: FeatureFile, ids: Sequence[str]) -> np.ndarray:
    """(videos, numbers), rounded to half precision as the evaluator's are."""
    flat = allocate((len(ids), features.tokens * features.width))
    start = 0
    for block in features.blocks(ids):
        with np.errstate(over="ignore"):
            half = features.read(block).astype(np.float16).reshape(len(block), -1)
        finite = np.isfinite(half).all(axis=1)
        if not finite.all():
            raise UserError(
                f"The features of {some(np.array(block)[~finite], 2)} are NaN or above 65,504, which the "
                "official protocol's half precision cannot hold; rescale them, or use the default protocol."
            )
        flat[start : start + len(block)] = half
        start += len(block)
    return flat


def fit(features: FeatureFile, ids: Sequence[str], labels: np.ndarray) -> Logistic:
    """The evaluator's grid search, on videos in the order of `ids`."""
    from sklearn.model_selection import StratifiedKFold

    if min(labels.sum(), (~labels).sum()) < FOLDS:
        raise UserError(
            f"--protocol official needs at least {FOLDS} training videos of each label for its folds, "
            f"and there are {labels.sum()} with contact and {(~labels).sum()} without; add training videos."
        )
    folds = list(StratifiedKFold(FOLDS, shuffle=True, random_state=FOLD_SEED).split(labels, labels))
    return fit_logistic(_flat(features, ids), labels, folds, PENALTIES, converge=False)


def evaluate(
    task: Declaration, mode: str, dataset: Dataset, features: Mapping[str, FeatureFile], settings: Settings
) -> Evaluation:
    """Fit on all but the test split. Of several layers, the best in cross-validation is scored."""
    train = dataset.table[dataset.table["split"] != "test"]
    test = dataset.ids("test")
    fits = {
        name: fit(file, list(train["id"]), train["label"].to_numpy(bool)) for name, file in features.items()
    }
    scores = {name: model.scores[model.c] for name, model in fits.items()}
    layer = max(scores, key=scores.__getitem__)
    model = fits[layer]
    predictions = pd.Series(model.probability(_flat(features[layer], test)), index=test)
    readout = ReadoutRecord.model_validate({"name": "linear", "parameters": model.parameters, "c": model.c})
    evaluation = score_fixed(task, dataset, predictions, readout, settings)
    layers = {name: {"validation_accuracy": Estimate(value=score)} for name, score in scores.items()}
    notes = evaluation.notes + ([LEAK] if mode == "ocd" else [])
    return evaluation.model_copy(update={"layer": layer, "layers": layers, "notes": notes})
