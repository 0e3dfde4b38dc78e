"""A ball on a table with walls and two goals. Lengths are pixels of the table, with y downwards.

The ball moves in steps of 1 ms, reflects off the nearest point of a wall, and stops when it touches a goal.
Everything is in float64: in float32, four of the 196 scenes that people saw end in the wrong goal.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

WIDTH = 1000
HEIGHT = 620
RADIUS = 20.0
SPEED = 300.0  # pixels a second
STEP = 0.001  # seconds
FPS = 40

# A scene's boxes are the red goal, the green goal, and then its walls.
RED = 0
GREEN = 1
GOALS = 2
NO_GOAL = -1
# Stands in for a wall where a scene has fewer than the others. The ball never comes near it.
NO_WALL = np.full(4, -1e4)
EDGES = np.array(
    [(0, 0, 0, HEIGHT), (WIDTH, 0, WIDTH, HEIGHT), (0, 0, WIDTH, 0), (0, HEIGHT, WIDTH, HEIGHT)], float
)


@dataclass(frozen=True)
class Scenes:
    """N scenes, each at one moment."""

    boxes: np.ndarray  # (N, boxes, 4): left, top, right and bottom
    place: np.ndarray  # (N, 2): the ball's centre
    velocity: np.ndarray  # (N, 2), in pixels a second

    def __len__(self) -> int:
        return len(self.place)

    def take(self, rows: np.ndarray) -> Scenes:
        return Scenes(self.boxes[rows], self.place[rows], self.velocity[rows])

    def backwards(self) -> Scenes:
        """The same scenes with time reversed."""
        return replace(self, velocity=-self.velocity)


@dataclass(frozen=True)
class Flights:
    """What became of the ball in N scenes."""

    end: Scenes
    goal: np.ndarray  # (N,): RED, GREEN or NO_GOAL
    seconds: np.ndarray  # (N,) until it stopped
    bounces: np.ndarray  # (N,)


def join(*parts: Scenes) -> Scenes:
    return Scenes(
        np.concatenate([part.boxes for part in parts]),
        np.concatenate([part.place for part in parts]),
        np.concatenate([part.velocity for part in parts]),
    )


def turned(velocity: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """(N, 2) velocities, each turned by its angle in radians."""
    x, y = velocity.T
    return np.stack([x * np.cos(angles) - y * np.sin(angles), x * np.sin(angles) + y * np.cos(angles)], 1)


def offsets(boxes: np.ndarray, place: np.ndarray) -> np.ndarray:
    """(N, boxes, 2): from the nearest point of each box to the ball's centre."""
    centre = place[:, None]
    return centre - np.minimum(np.maximum(centre, boxes[..., :2]), boxes[..., 2:])


def lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(_dot(vectors, vectors))


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first[..., 0] * second[..., 0] + first[..., 1] * second[..., 1]


def _reflect(velocity: np.ndarray, normals: np.ndarray, touching: np.ndarray) -> np.ndarray:
    """Turn back, in place, each ball that moves into a wall that it touches. Returns (N,) which those are."""
    bounced = np.zeros(len(velocity), bool)
    for wall in np.flatnonzero(touching.any(0)):
        rows = np.flatnonzero(touching[:, wall])
        inwards = np.minimum(_dot(velocity[rows], normals[rows, wall]), 0)
        velocity[rows] -= 2 * inwards[:, None] * normals[rows, wall]
        bounced[rows] |= inwards < 0
    return bounced


def _free_steps(gaps: np.ndarray, normals: np.ndarray, velocity: np.ndarray) -> np.ndarray:
    """(N,): how many steps each ball can take at once, and miss no contact.

    Along a straight line, the gap to a box never closes faster than it does now.
    """
    closing = -_dot(normals, velocity[:, None])
    seconds = np.divide(gaps, closing, out=np.full_like(gaps, np.inf), where=closing > 0)
    return np.maximum(np.floor(seconds.min(1) / STEP), 1)


def fly(scenes: Scenes, seconds: float | np.ndarray, errors: np.ndarray | None = None) -> Flights:
    """Move each ball until it touches a goal, or for `seconds` at most.

    `errors` (N, k) are angles in radians, by which a ball is turned after each of its bounces in turn.
    """
    count = len(scenes)
    boxes = np.concatenate([scenes.boxes, np.broadcast_to(EDGES, (count, *EDGES.shape))], 1)
    place = scenes.place.astype(float)
    velocity = scenes.velocity.astype(float)
    allowed = np.broadcast_to(np.round(np.divide(seconds, STEP)), count)
    taken = np.zeros(count)
    goal = np.full(count, NO_GOAL)
    bounces = np.zeros(count, int)

    moving = np.arange(count)
    while len(moving):
        away = offsets(boxes[moving], place[moving])
        distances = lengths(away)
        normals = away / np.maximum(distances, 1e-9)[..., None]
        gaps = distances - RADIUS

        arrived = gaps[:, :GOALS].min(1) <= 0
        goal[moving[arrived]] = gaps[arrived, :GOALS].argmin(1)
        going = ~arrived & (taken[moving] < allowed[moving])

        heading = velocity[moving]
        bounced = _reflect(heading, normals[:, GOALS:], (gaps[:, GOALS:] < 0) & going[:, None])
        if errors is not None:
            rows = moving[bounced]
            heading[bounced] = turned(heading[bounced], errors[rows, bounces[rows] % errors.shape[1]])
        velocity[moving] = heading
        bounces[moving] += bounced

        steps = np.minimum(_free_steps(gaps, normals, heading), allowed[moving] - taken[moving])
        moving = moving[going]
        place[moving] += heading[going] * steps[going, None] * STEP
        taken[moving] += steps[going]
    return Flights(Scenes(scenes.boxes, place, velocity), goal, taken * STEP, bounces)


def paths(scenes: Scenes, frames: int) -> np.ndarray:
    """(N, frames, 2): the ball's place in each frame, from this moment on."""
    places = [scenes.place]
    for _ in range(frames - 1):
        scenes = fly(scenes, 1 / FPS).end
        places.append(scenes.place)
    return np.stack(places, 1)
