"""Each stimulus's true state at its last frame: as columns of its dataset's table, and as ideal tokens."""

from __future__ import annotations

import numpy as np
import pandas as pd

from readoutbench_benchmarks.red_green import physics
from readoutbench_benchmarks.red_green.physics import GOALS, NO_WALL, Scenes

SEEN_SECONDS = 0.3  # how much of a video's end a model is shown
COLUMNS = ("boxes", "x", "y", "velocity_x", "velocity_y")
FACTS = ("bounces", "seconds_left")
KINDS = ("ball", "red goal", "green goal", "wall")
LONGEST_FLIGHT = 60.0  # seconds; every stimulus's ball is in a goal long before


def as_columns(scenes: Scenes) -> dict[str, object]:
    """The state, and two facts about what follows from it."""
    values = [list(scenes.boxes), *scenes.place.T, *scenes.velocity.T]
    flights = physics.fly(scenes, LONGEST_FLIGHT)
    values += [flights.bounces, flights.seconds.round(3)]
    return dict(zip(COLUMNS + FACTS, values, strict=True))


def has_states(table: pd.DataFrame) -> bool:
    """A user's own videos have none."""
    return set(COLUMNS) <= set(table)


def stacked(tables: list[np.ndarray]) -> np.ndarray:
    """(N, boxes, 4), from tables that differ in their number of walls."""
    boxes = np.tile(NO_WALL, (len(tables), max(map(len, tables)), 1))
    for row, own in enumerate(tables):
        boxes[row, : len(own)] = own
    return boxes


def scenes_of(table: pd.DataFrame) -> Scenes:
    place = table[["x", "y"]].to_numpy(float)
    velocity = table[["velocity_x", "velocity_y"]].to_numpy(float)
    return Scenes(stacked(list(table["boxes"])), place, velocity)


def as_tokens(scenes: Scenes) -> np.ndarray:
    """(N, objects, 10): each object's kind, centre, sides and velocity. An absent wall is all zeros.

    Lengths are measured from the table's middle, in the distance that the ball covers in a second.
    """
    ball = np.concatenate([scenes.place - physics.RADIUS, scenes.place + physics.RADIUS], 1)
    boxes = np.concatenate([ball[:, None], scenes.boxes], 1)
    centres = (boxes[..., :2] + boxes[..., 2:] - (physics.WIDTH, physics.HEIGHT)) / 2
    sides = boxes[..., 2:] - boxes[..., :2]
    velocities = np.zeros_like(centres)
    velocities[:, 0] = scenes.velocity
    lengths = np.concatenate([centres, sides, velocities], 2) / physics.SPEED

    kind_of_object = np.arange(boxes.shape[1]).clip(max=1 + GOALS)
    kinds = np.tile(np.eye(len(KINDS))[kind_of_object], (len(scenes), 1, 1))
    present = (boxes != NO_WALL).any(2, keepdims=True)
    return np.where(present, np.concatenate([kinds, lengths], 2), 0)
