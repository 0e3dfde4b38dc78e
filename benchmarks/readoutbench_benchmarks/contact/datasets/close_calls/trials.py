"""One trial: the moments at which its label is clear, and the cameras that may film them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from readoutbench.scene import Mesh
from readoutbench_benchmarks.contact.datasets.close_calls.scenes import CLIP, CLIP_FRAMES, arranged
from readoutbench_benchmarks.contact.datasets.simulated.physics import (
    N_FRAMES,
    STEPS_A_FRAME,
    Thing,
    rotations,
    simulate,
)
from readoutbench_benchmarks.contact.datasets.simulated.shapes import SHAPES
from readoutbench_benchmarks.contact.datasets.simulated.trials import TOUCHING

SPAN = CLIP_FRAMES - 1
NEAREST_MISS = 0.06  # metres
# An agent that rises or falls must end this far off, for its shadow to part from it.
NEAREST_IN_FLIGHT = 0.13
LEAST_INSET = 0.08  # how far inside the patient's edge a touch must lie
VIEWS = 256
# A view: azimuth, elevation and field of view in degrees; half the picture's width at the agent, in metres;
# the agent's place in the last frame, rightwards and upwards from -1 to 1; and the lamp's azimuth from the
# camera's, and its elevation.
VIEW_RANGES = (0, 14, 38, 0.8, -0.45, -0.15, -110, 52), (360, 36, 50, 1.3, 0.45, 0.45, 110, 80)
LAMP_DISTANCE = 4.5
MOST_VERTICES = 80


def _some_vertices(mesh: Mesh) -> np.ndarray:
    distinct = np.unique(mesh.vertices, axis=0)
    return distinct[:: 1 + len(distinct) // MOST_VERTICES]


VERTICES = {name: _some_vertices(shape.mesh) for name, shape in SHAPES.items()}


@dataclass(frozen=True)
class Cameras:
    eyes: np.ndarray  # (C, 3)
    axes: np.ndarray  # (C, 3, 3): the rows are right and up, each as long as tan(fov / 2), and forward
    targets: np.ndarray  # (C, 3)
    lamps: np.ndarray  # (C, 3)

    def project(self, points: np.ndarray) -> np.ndarray:
        """(C, 3, P) points as (C, 3, P): their places in the picture, then their depths."""
        seen = self.axes @ (points - self.eyes[..., None]) / np.square(self.axes).sum(2, keepdims=True)
        seen[:, :2] /= seen[:, 2:]
        return seen

    def rays(self, places: np.ndarray) -> np.ndarray:
        """(C, 3, P) directions through (C, 2, P) places, each of depth 1."""
        return self.axes[:, :2].swapaxes(1, 2) @ places + self.axes[:, 2, :, None]


def inset(patient: Thing, points: np.ndarray) -> np.ndarray:
    """(..., P): how far (..., 3, P) points lie inside the patient's edge, seen from above."""
    x = points[..., 0, :] - patient.position[0]
    y = points[..., 1, :] - patient.position[1]
    if patient.shape == "cylinder":
        return patient.half[0] - np.sqrt(x * x + y * y)
    c = float(np.cos(patient.yaw))
    s = float(np.sin(patient.yaw))
    return np.minimum(patient.half[0] - np.abs(c * x + s * y), patient.half[1] - np.abs(c * y - s * x))


@dataclass(frozen=True)
class Trial:
    """T frames, at M of which a clip can start. A clip is named by its first frame and its view's number."""

    number: int
    things: list[Thing]
    poses: np.ndarray  # (T, N, 7)
    vertices: np.ndarray  # (T, 3, V): the agent's
    feet: np.ndarray  # (T, V): those that are down on the patient, well inside its edge
    contacts: np.ndarray  # (M, CLIP_FRAMES)
    gaps: np.ndarray  # (M,): the least over each clip
    misses: np.ndarray  # (M,): the clips that plainly have no contact
    views: np.ndarray  # (VIEWS, 8)
    rng: Generator

    def clear(self, label: bool) -> np.ndarray:
        """(M,): the clips that end in a plain touch, or else those that plainly have none."""
        if label:
            return self.contacts[:, -1] & self.feet[SPAN:].any(1)
        return self.misses

    def cameras(self, first: np.ndarray, views: np.ndarray) -> Cameras:
        """The cameras of (C,) clips."""
        azimuth, elevation, fov, half_width, across, up, lamp_turn, lamp_elevation = self.views[views].T
        cos, cos_up = np.cos(np.radians([azimuth, elevation]))
        sin, sin_up = np.sin(np.radians([azimuth, elevation]))
        rightwards = [-sin, cos, 0 * cos]
        upwards = [-cos * sin_up, -sin * sin_up, cos_up]
        forwards = [-cos * cos_up, -sin * cos_up, -sin_up]
        axes = np.array([rightwards, upwards, forwards]).transpose(2, 0, 1)

        aside = half_width[:, None] * (across[:, None] * axes[:, 0] + up[:, None] * axes[:, 1])
        targets = self.poses[first + SPAN, 0, :3] - aside
        slope = np.tan(np.radians(fov / 2))
        eyes = targets - (half_width / slope)[:, None] * axes[:, 2]
        axes[:, :2] *= slope[:, None, None]

        lamp_angles = np.radians([azimuth + lamp_turn, lamp_elevation])
        cos, cos_up = np.cos(lamp_angles)
        sin, sin_up = np.sin(lamp_angles)
        lamps = targets + LAMP_DISTANCE * np.c_[cos * cos_up, sin * cos_up, sin_up]
        return Cameras(*(one.astype(np.float32) for one in (eyes, axes, targets, lamps)))

    def clip(self, first: int, view: int) -> np.ndarray:
        """A `CLIP`."""
        clip = np.zeros((), CLIP)
        camera = self.cameras(np.array([first]), np.array([view]))
        clip["number"] = self.number
        clip["contacts"] = self.contacts[first]
        clip["gap"] = self.gaps[first]
        clip["poses"][:, : len(self.things)] = self.poses[first : first + CLIP_FRAMES]
        clip["eye"] = camera.eyes[0]
        clip["target"] = camera.targets[0]
        clip["fov"] = self.views[view, 2]
        clip["lamp"] = camera.lamps[0]
        return clip


def trial(split: str, scenario: str, number: int, n_frames: int = N_FRAMES) -> Trial | None:
    """Its first `n_frames`, or None if their simulation is unsound."""
    things, rng = arranged(split, scenario, number)
    simulated = simulate(things, n_frames)
    if simulated is None:
        return None
    poses, gaps = simulated
    agent, patient = things[:2]
    rng = rng.spawn(1)[0]

    own = (VERTICES[agent.shape] * np.array(agent.half, "f4")).T
    vertices = rotations(poses[:, 0, 3:]) @ own + poses[:, 0, :3, None]
    down = vertices[:, 2] < 2 * patient.half[2] + 0.02
    feet = down & (inset(patient, vertices) > LEAST_INSET)

    frame_gaps = gaps[::STEPS_A_FRAME]
    contacts = sliding_window_view(frame_gaps <= TOUCHING, CLIP_FRAMES)
    steps_of_clips = sliding_window_view(gaps, SPAN * STEPS_A_FRAME + 1)[::STEPS_A_FRAME]
    least = steps_of_clips.min(1).clip(0)
    level = np.ptp(sliding_window_view(poses[:, 0, 2], CLIP_FRAMES), axis=1) < 0.01
    ends_far_off = frame_gaps[SPAN:] >= NEAREST_IN_FLIGHT
    misses = (least >= NEAREST_MISS) & (level | ends_far_off)
    views = rng.uniform(*VIEW_RANGES, (VIEWS, 8))
    return Trial(number, things, poses, vertices, feet, contacts, least, misses, views, rng)
