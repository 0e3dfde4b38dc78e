"""Cutting videos into the 150 ms snippets that a readout detects contact in."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from readoutbench import statistics
from readoutbench.cache import digest
from readoutbench.datasets import SNIPPET_SECONDS, snippet_count, snippet_start
from readoutbench.errors import UserError, some
from readoutbench.evaluation.design import Design
from readoutbench.evaluation.strata import best_threshold
from readoutbench.results import Estimate, Evaluation, Metric

# Neighbouring snippets share a frame, so a run of three costs four frames. The search draws none.
TRAINING_RUN = 3
SEARCH_RUN = 6
MAX_SNIPPETS = 2000
SUPERVISION = {
    "frames": "snippets, labelled by contact in each frame",
    "first": "snippets up to and including the first contact",
    "videos": "video labels, through the highest snippet score",
}
SNIPPET_ACCURACY = Metric(label="Snippet accuracy", sentence="Balanced accuracy on single snippets.")


def _edge(video: Any, snippet: int) -> int:
    return snippet_start(snippet, video.fps)


def _count(video: Any) -> int:
    return snippet_count(int(video.n_frames), video.fps)


def _label(video: Any, snippet: int) -> float:
    first = _edge(video, snippet)
    last = _edge(video, snippet + 1)
    if isinstance(getattr(video, "contacts", None), np.ndarray):
        return float(video.contacts[first : last + 1].any())
    if not video.label or video.contact_frame > last:
        return 0.0
    return 1.0 if video.contact_frame >= first else np.nan


def _supervision(train: pd.DataFrame) -> str:
    positive = train[train["label"]]
    if "contacts" in train and all(isinstance(cell, np.ndarray) for cell in positive["contacts"]):
        return "frames"
    return "first" if positive["contact_frame"].notna().all() else "videos"


def _training_runs(train: pd.DataFrame, length: int) -> dict[str, range]:
    """A run of snippets from each training video: one that holds contact, or one as late where none does."""

    def pick(name: str, choices: list[int]) -> int:
        return choices[int(digest(name), 16) % len(choices)]

    def run_to(end: int) -> range:
        return range(max(0, end - length + 1), end + 1)

    ends: dict[str, int] = {}
    like: dict[str, list[int]] = {}
    for video in train[train["label"]].itertuples():
        labels = [_label(video, n) for n in range(_count(video))]
        known = [end for end, label in enumerate(labels) if label >= 0]
        choices = [end for end in known if any(labels[n] == 1 for n in run_to(end))]
        ends[video.id] = pick(video.id, choices or [0])
        like.setdefault(video.scenario, []).append(ends[video.id])
    for video in train[~train["label"]].itertuples():
        last = _count(video) - 1
        ends[video.id] = min(pick(video.id, like.get(video.scenario, [last])), last)
    return {name: run_to(end) for name, end in ends.items()}


def cut(table: pd.DataFrame, run: int = TRAINING_RUN) -> Design:
    """Snippets cover every scored video. Labels choose which ones are trained on, and nothing else."""
    table = table.assign(contact_frame=table.get("contact_frame", np.nan))
    videos = list(table.sort_values("id").itertuples())
    train = table[table["split"] == "train"].sort_values("id")
    supervision = _supervision(train)
    runs = {} if supervision == "videos" else _training_runs(train, run)
    if too_long := [video.id for video in videos if _count(video) > MAX_SNIPPETS]:
        raise UserError(
            f"{some(too_long)}: longer than {MAX_SNIPPETS * SNIPPET_SECONDS:.0f} s, the limit; trim it."
        )
    rows = [
        (
            f"{video.id}@{n:03d}",
            video.id,
            video.split,
            _label(video, n),
            _edge(video, n),
            _edge(video, n + 1),
            (_edge(video, n + 1) - _edge(video, n)) / video.fps,
            int(video.n_frames),
        )
        for video in videos
        for n in runs.get(video.id, range(_count(video)))
    ]
    columns = ["id", "stimulus", "split", "label", "first", "last", "seconds", "n_frames"]
    how = {"bagged": supervision == "videos", "trained_on": SUPERVISION[supervision]}
    return Design(table, pd.DataFrame(rows, columns=columns), frames=2, **how)  # type: ignore[arg-type]


def _snippet_accuracy(design: Design) -> Estimate:
    """Balanced accuracy on the test snippets whose label is known, with its own validation threshold."""
    held = design.of("validation").dropna(subset="label")
    test = design.of("test").dropna(subset="label")
    if min(held["label"].nunique(), test["label"].nunique()) < 2:
        return Estimate(value=None, note="undefined: the time of contact is not known")
    labels = held["label"].to_numpy(bool)
    threshold, _ = best_threshold(held["score"].to_numpy(), labels, labels)
    right = (test["score"] > threshold) == test["label"].astype(bool)
    groups = test["stimulus"].map(design.table.set_index("id")["group"])
    return statistics.proportion_estimate(statistics.mean(right, test["label"]), groups)


def annotate(evaluation: Evaluation, design: Design) -> Evaluation:
    scores = design.of("test").groupby("stimulus")["score"].agg(lambda column: column.round(3).tolist())
    if scores.map(len).max() == 1:
        return evaluation
    if len(design.of("validation")):
        evaluation.metrics["snippet_accuracy"] = _snippet_accuracy(design)
        evaluation.meanings["snippet_accuracy"] = SNIPPET_ACCURACY
    evaluation.items["snippet_scores"] = scores[evaluation.items["id"]].tolist()
    test = design.table.set_index("id").loc[scores.index]
    evaluation.details["video_length_auc"] = {
        name: statistics.proportion_estimate(
            statistics.auc(rows["n_frames"] / rows["fps"], rows["label"]), rows["group"]
        ).value
        for name, rows in test.groupby("scenario")
    }
    return evaluation
