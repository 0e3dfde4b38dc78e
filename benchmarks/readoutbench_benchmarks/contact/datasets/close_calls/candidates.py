"""The clips that one trial could give: a label that shows, from a camera that puts red over yellow."""

from __future__ import annotations

import numpy as np

from readoutbench_benchmarks.contact.datasets.close_calls.sketches import MEASURES, landing, sketch
from readoutbench_benchmarks.contact.datasets.close_calls.trials import SPAN, VIEWS, Trial, inset

SKETCHED = 64
LEAST_OVERLAP = 0.15
MOST_HIDDEN = 0.25
# The measures in the first and in the last frame, the overlap in the last, and the agent's motion.
CANDIDATE = np.dtype(
    [
        ("number", "i4"),
        ("first", "i4"),
        ("view", "i4"),
        ("label", "?"),
        ("measures", "f4", (2, MEASURES)),
        ("overlap", "f4"),
        ("motion", "f4"),
    ]
)


def _proposals(trial: Trial) -> tuple[np.ndarray, np.ndarray]:
    """First frames and views that are worth a sketch, half with each label if the trial has both."""
    kinds = [kind for kind in (trial.clear(False), trial.clear(True)) if kind.any()]
    if not kinds:
        return np.empty(0, int), np.empty(0, int)
    # A long rest counts for little.
    moved = np.linalg.norm(trial.poses[SPAN:, 0] - trial.poses[:-SPAN, 0], axis=1)
    weights = np.minimum(moved, 0.15) + 0.02
    chances = np.mean([weights * kind / (weights @ kind) for kind in kinds], axis=0, dtype=float)
    first = trial.rng.choice(len(moved), VIEWS, p=chances / chances.sum())
    eyes = trial.cameras(first, np.arange(VIEWS)).eyes
    # Most cameras put the patient nowhere near the agent, which one ray shows.
    rays = (trial.poses[first + SPAN, 0, :3] - eyes)[..., None]
    patient = trial.things[1]
    near = inset(patient, landing(patient, eyes, rays))[:, 0] > -0.25
    each = SKETCHED // len(kinds)
    views = np.concatenate([np.flatnonzero(near & kind[first])[:each] for kind in kinds])
    return first[views], views


def candidates(trial: Trial | None) -> np.ndarray:
    """(C,) `CANDIDATE`s. A clip with contact shows it in its last frame."""
    if trial is None:
        return np.zeros(0, CANDIDATE)
    first, views = _proposals(trial)
    found = np.zeros(len(views), CANDIDATE)
    if not len(views):
        return found
    cameras = trial.cameras(first, views)
    label = trial.clear(True)[first]
    last = first + SPAN
    before = cameras.project(trial.vertices[first])
    after = cameras.project(trial.vertices[last])

    # What must be in the picture: the touch that is lowest in it, or else the agent's shadow.
    heights = np.where(trial.feet[last], after[:, 1], np.inf)
    foot = trial.vertices[last, :, heights.argmin(1)][..., None]
    lamp_to_agent = (trial.poses[last, 0, :3] - cameras.lamps)[..., None]
    shadow = landing(trial.things[1], cameras.lamps, lamp_to_agent)
    marks = cameras.project(np.where(label[:, None, None], foot, shadow))
    start = sketch(trial, first, cameras, marks)
    end = sketch(trial, last, cameras, marks)
    needed = np.concatenate([before, after, 1.08 * marks], 2)
    framed = np.abs(needed[:, :2]).max((1, 2)) < 0.97

    # Unless the touch is at the bottom of its outline, the agent itself hides it.
    touch_shown = end.mark_seen & (heights.min(1) < after[:, 1].min(1) + 0.03)
    if trial.things[0].shape == "box":
        # One that stands on an edge and leans over the camera's side casts its shadow as if it hovered.
        overhang = cameras.axes[:, 2:, :2] @ (foot - trial.vertices[last])[:, :2]
        touch_shown &= overhang.max((1, 2)) < 0.1
    agent_shown = np.maximum(start.hidden, end.hidden) <= MOST_HIDDEN
    overlapping = np.minimum(end.overlap, end.border) >= LEAST_OVERLAP

    found["number"] = trial.number
    found["first"] = first
    found["view"] = views
    found["label"] = label
    found["measures"] = np.stack([start.measures, end.measures], 1)
    found["overlap"] = end.overlap
    found["motion"] = np.linalg.norm(after[:, :2] - before[:, :2], axis=1).mean(1)
    return found[framed & (touch_shown | ~label) & agent_shown & overlapping]
