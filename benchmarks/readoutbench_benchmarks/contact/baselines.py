"""Shortcuts: what can be scored with no model at all."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from scipy.spatial import KDTree

from readoutbench.cache import digest
from readoutbench.datasets import Dataset, Source
from readoutbench.evaluation.design import Design
from readoutbench.features.encoding import FRAMES_A_READ
from readoutbench.prefetch import prefetch
from readoutbench.progress import tracked
from readoutbench.readouts.linear import grouped_logistic

MOST_TRAINING_VIDEOS = 1000
SMALL = 64
LARGE = 224
# In image sides: further than any two pixels, for frames in which a cued object cannot be seen.
UNSEEN_GAP = 1.5
MOTION_NUMBERS = 12


def _shrunk(frame: np.ndarray, side: int) -> np.ndarray:
    return np.asarray(Image.fromarray(frame).resize((side, side), Image.Resampling.BOX), np.int16)


def cue_pixels(frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the red and the yellow pixels are: (n, 2) each, in image sides."""
    red, green, blue = frame.transpose(2, 0, 1).astype(np.int16)
    strong = (red > 70) & (blue * 2 < red)
    masks = strong & (green * 5 < red * 2), strong & (green * 5 > red * 4) & (green * 5 < red * 6)
    return np.argwhere(masks[0]) / len(frame), np.argwhere(masks[1]) / len(frame)


def gap(red: np.ndarray, yellow: np.ndarray) -> float:
    """The least distance between two sets of pixels."""
    if not len(red) or not len(yellow):
        return UNSEEN_GAP
    return float(KDTree(yellow, balanced_tree=False).query(red)[0].min())


def describe_frame(frame: np.ndarray) -> np.ndarray:
    """A thumbnail, and the size, place and separation of the two cued objects."""
    small = _shrunk(frame, SMALL)
    red, yellow = cue_pixels(small)
    shapes = [np.r_[len(p), p.mean(0), p.min(0), p.max(0)] if len(p) else np.zeros(7) for p in (red, yellow)]
    apart = np.abs(shapes[0] - shapes[1])
    return np.r_[_shrunk(frame, 4).ravel(), *shapes, apart, gap(red, yellow), gap(red, yellow) < 2 / SMALL]


def describe_motion(first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """How the red blob moved between two frames: in the picture, and towards or past the yellow one."""
    before, _ = cue_pixels(_shrunk(first, LARGE))
    after, yellow = cue_pixels(_shrunk(last, LARGE))
    if not len(before) or not len(after):
        return np.zeros(MOTION_NUMBERS)
    shift = after.mean(0) - before.mean(0)
    growth = np.log(len(after) / len(before))
    to_yellow = yellow.mean(0) - after.mean(0) if len(yellow) else np.zeros(2)
    heading = to_yellow / max(float(np.linalg.norm(to_yellow)), 1 / LARGE)
    towards = shift @ heading
    past = shift[0] * heading[1] - shift[1] * heading[0]
    signed = np.r_[shift, growth, towards, past]
    speed = np.linalg.norm(shift)
    return np.r_[signed, np.abs(signed), speed, np.sqrt(speed)]


def lengths(table: pd.DataFrame, **columns: str) -> dict[str, pd.Series]:
    """Within each scenario, how far a number of frames lies towards that of the videos with contact."""
    found = {}
    known = table["split"] != "test"
    for name, column in columns.items():
        if column not in table:
            continue
        seconds = table[column] / table["fps"]
        if seconds.isna().any():
            continue
        medians = seconds[known].groupby([table["scenario"], table["label"]]).median().unstack()
        medians = medians.reindex(columns=[False, True])
        direction = table["scenario"].map(np.sign(medians[True] - medians[False]))
        beyond = (seconds - table["scenario"].map(medians.mean(axis=1))) * direction
        found[name] = beyond.fillna(0).set_axis(table["id"])
    return found


def _measure(dataset: Dataset, seen: Mapping[str, list[int]], last: pd.Series) -> dict[str, pd.Series]:
    """By id, `seen` has the frames in which the gap is measured, and `last` the last frame."""
    train = dataset.table[dataset.table["split"] == "train"]
    videos = dataset.table.drop(train.index[np.argsort(train["id"].map(digest))[MOST_TRAINING_VIDEOS:]])
    cued = dataset.conditions.get("cued") is not False

    def least_gap(source: Source, wanted: Sequence[int]) -> float:
        gaps = []
        for start in range(0, len(wanted), FRAMES_A_READ):
            frames = source.frames(wanted[start : start + FRAMES_A_READ], LARGE)
            gaps += [gap(*cue_pixels(_shrunk(frame, LARGE))) for frame in frames]
        return min(gaps)

    def look(video: pd.Series) -> dict[str, Any]:
        source = dataset.source(video.id)
        final = int(video.n_frames) - 1
        start, end = source.frames([0, min(int(last[video.id]), final)], LARGE)
        found: dict[str, Any] = {"first_frame": describe_frame(start), "last_frame": describe_frame(end)}
        if cued:
            found["red_motion"] = describe_motion(start, end)
            wanted = [min(frame, final) for frame in seen[video.id]]
            found["gap"] = UNSEEN_GAP if video.split == "train" else least_gap(source, wanted)
        return found

    looks = list(tracked("Shortcut baselines", prefetch(look, videos.itertuples()), len(videos)))
    measured = {name: np.array([one[name] for one in looks], np.float32) for name in looks[0]}
    gaps = measured.pop("gap", None)
    fitted = (videos["split"] == "train").to_numpy()
    labels = videos["label"].to_numpy(bool)[fitted]
    groups = videos["group"].to_numpy()[fitted]
    scores = {name: grouped_logistic(x[fitted], labels, groups).logit(x) for name, x in measured.items()}
    if gaps is not None:
        scores["pixel_gap"] = -gaps
    return {name: pd.Series(score, videos["id"]) for name, score in scores.items()}


def of_snippets(dataset: Dataset, design: Design) -> dict[str, pd.Series]:
    seen = {name: [0, *map(int, ends)] for name, ends in design.rows.groupby("stimulus")["last"]}
    fps = dataset.table.set_index("id")["fps"]
    test = design.of("test")
    return _measure(dataset, seen, ((test["last"] / test["stimulus"].map(fps)).max() * fps).round())


def of_openings(dataset: Dataset, design: Design) -> dict[str, pd.Series]:
    last = design.rows.set_index("id")["last"]
    found = _measure(dataset, {name: [int(frame)] for name, frame in last.items()}, last)
    return found | (lengths(dataset.table, opening_length="cutoff_frame") if last.nunique() > 1 else {})
