"""What many cameras would show of one trial, from a few hundred rays each and with no renderer.

Places in a picture run from -1 to 1, rightwards and upwards. C is the number of cameras.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from readoutbench_benchmarks.contact.datasets.close_calls.trials import Cameras, Trial, inset
from readoutbench_benchmarks.contact.datasets.simulated.physics import Thing, rotations
from readoutbench_benchmarks.contact.datasets.simulated.shapes import SHAPES, Part

SIDE = 12
STEPS = (np.arange(SIDE, dtype=np.float32) + 0.5) * 2 / SIDE - 1
GRID = np.stack(np.meshgrid(STEPS, STEPS)).reshape(2, -1)
# Anticlockwise, in four runs: below, to the right, above, to the left.
ANGLES = (np.arange(16, dtype=np.float32) - 5.5) * np.float32(np.pi / 8)
SPOKES = np.stack([np.cos(ANGLES), np.sin(ANGLES)])
SLANT = 1 / np.maximum(SPOKES.T @ SPOKES, 1e-3)
BESIDE = (0.006, 0.03, 0.08)  # how far outside the agent's outline its surroundings are looked at
WALLS = 3.5, 5.5  # metres behind the camera's target, at the nearest and the furthest
MEASURES = 95
# Boxes stand in for a body's parts. A ramp is a flight of steps.
BOXES = {name: shape.parts for name, shape in SHAPES.items()} | {
    "ramp": tuple(Part("box", (1 / 3, 1, top), (x, 0, top - 1)) for x, top in ((-2 / 3, 0.8), (0, 0.45))),
}


def landing(patient: Thing, starts: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """(C, 3, P): where (C, 3, P) rays from (C, 3) starts come down to the height of the patient's top."""
    depth = (2 * patient.half[2] - starts[:, 2:]) / np.minimum(rays[:, 2], -1e-3)
    return np.asarray(starts[..., None] + depth[:, None] * rays)


def _blocked(others: Sequence[Thing], poses: np.ndarray, eyes: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """(C, P): the depth at which (C, 3, P) rays meet a body at its (C, N, 7) pose, or infinity."""
    owners = [n for n, thing in enumerate(others) for _ in BOXES[thing.shape]]
    parts = [part for thing in others for part in BOXES[thing.shape]]
    sizes = np.array([others[n].half for n in owners])
    centres = (sizes * [part.centre for part in parts]).astype("f4")
    halves = (sizes * [part.half for part in parts]).astype("f4")
    turns = rotations(poses[..., 3:])[:, owners].swapaxes(2, 3)
    start = turns @ (eyes[:, None] - poses[:, owners, :3])[..., None] - centres[..., None]
    slowness = 1 / (turns @ rays[:, None] + 1e-12)
    middle = -start * slowness
    span = halves[..., None] * np.abs(slowness)
    enter = (middle - span).max(2)
    leave = (middle + span).min(2)
    return np.where((enter < leave) & (leave > 0), enter, np.inf).min(1)


def _blob(weights: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(C, 7): the area, centre and corners of (C, 2, P) places that each cover (C, P) of the picture."""
    area = weights.sum(1, keepdims=True)
    there = weights[:, None] > 0
    centre = (weights[:, None] * places).sum(2) / np.maximum(area, 1e-6)
    lower_left = np.where(there, places, 1).min(2)
    upper_right = np.where(there, places, -1).max(2)
    return np.hstack([area, centre, lower_left, upper_right])


@dataclass(frozen=True)
class Sketch:
    """One moment from each camera."""

    measures: np.ndarray  # (C, MEASURES): of both blobs, what lies round the red one, and the backdrop
    overlap: np.ndarray  # (C,): the share of the agent that has the patient behind it
    border: np.ndarray  # (C,): the share of the agent's outline that has yellow beside it
    hidden: np.ndarray  # (C,): the share of the agent behind other bodies
    mark_seen: np.ndarray  # (C,): whether no other body stands before the marked point


def sketch(trial: Trial, frames: np.ndarray, cameras: Cameras, marks: np.ndarray) -> Sketch:
    """Of (C,) frames. `marks` is a (C, 3, 1) projected point."""
    _, patient, *others = trial.things
    poses = trial.poses[frames, 2:]
    vertices = trial.vertices[frames]
    count = len(frames)
    agent = cameras.project(vertices)
    lamps = cameras.lamps

    # Rays go through rings in and round the agent, through the mark, and through a grid over the picture.
    centre = (agent[:, :2].min(2, keepdims=True) + agent[:, :2].max(2, keepdims=True)) / 2
    reach = ((agent[:, :2] - centre).swapaxes(1, 2) @ SPOKES).max(1)
    radii = (np.maximum(reach, 0.01)[:, None] * SLANT).min(2)
    # The first two rings stand for equal areas.
    rings = [0.5 * radii, 0.87 * radii, *(radii + beside for beside in BESIDE)]
    circles = [centre + ring[:, None] * SPOKES for ring in rings]
    places = np.concatenate([*circles, marks[:, :2], np.broadcast_to(GRID, (count, *GRID.shape))], 2)
    inside = slice(32)
    outside = slice(32, 80)
    mark = 80
    whole = slice(81, None)

    rays = cameras.rays(places)
    depth = _blocked(others, poses, cameras.eyes, rays)
    ground = landing(patient, cameras.eyes, rays)
    yellow = (inset(patient, ground) > 0) & np.isinf(depth)

    # The red blob and the yellow one.
    areas = np.tile(np.square(radii), 2) * np.float32(np.pi / 128)
    agent_depth = agent[:, 2].min(1) * 0.75 + agent[:, 2].max(1) * 0.25
    covered = depth[:, inside] < agent_depth[:, None]
    shares = areas / areas.sum(1, keepdims=True)
    overlap = (shares * yellow[:, inside]).sum(1)
    red = _blob(areas * ~covered, places[..., inside])
    mat = _blob(yellow[:, whole] / SIDE**2, GRID)
    mat[:, 0] -= overlap * areas.sum(1)
    thumbnail = yellow[:, whole].reshape(count, 4, SIDE // 4, 4, -1).mean((2, 4)).reshape(count, -1)

    # How much of each band of the picture is wall, and how much is other bodies.
    ahead = cameras.axes[:, 2:, :2] / np.linalg.norm(cameras.axes[:, 2:, :2], axis=2, keepdims=True)
    behind_target = ahead @ (ground[:, :2, whole] - cameras.targets[:, :2, None])
    wall = np.interp(behind_target, WALLS, (0, 1))[:, 0]
    rows = np.hstack([wall, np.isfinite(depth[:, whole])]).reshape(count, 8, -1).mean(2)
    backdrop = np.c_[rows, cameras.axes[:, 2, 2], cameras.eyes[:, 2]]

    # What lies on each side of the agent: yellow, shadow or another body.
    near = ground[..., outside]
    bare = np.isinf(depth[:, outside])
    shadow = landing(patient, lamps, vertices - lamps[..., None])[:, :2].swapaxes(1, 2) @ SPOKES
    shaded = (near[:, :2].swapaxes(1, 2) @ SPOKES < shadow.max(1, keepdims=True)).all(2)
    shaded |= _blocked(others, poses, lamps, near - lamps[..., None]) < 1
    kinds = yellow[:, outside], yellow[:, outside] & shaded, bare & shaded, ~bare
    sides = np.hstack(kinds).reshape(count, -1, 4).mean(2)

    measures = [red, mat, np.abs(red - mat), thumbnail, np.sqrt(sides), backdrop]
    return Sketch(
        measures=np.hstack(measures, dtype=np.float32),
        overlap=overlap,
        border=sides[:, 4:8].mean(1),
        hidden=(shares * covered).sum(1),
        mark_seen=depth[:, mark] > marks[:, 2, 0] - 0.03,
    )
