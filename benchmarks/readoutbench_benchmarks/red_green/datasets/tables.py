"""Random tables, by the rules of the generator that made the people's scenes, and twins on them."""

from __future__ import annotations

import numpy as np

from readoutbench_benchmarks.red_green import physics
from readoutbench_benchmarks.red_green.physics import GOALS, GREEN, NO_GOAL, NO_WALL, RED, Scenes

SIDES = (50, 300)  # of a goal or a wall
MOST_WALLS = 5
TABLE = np.array([physics.WIDTH, physics.HEIGHT])
HEADINGS_TRIED = 12  # on each table

Span = tuple[float, float]  # the fewest and the most seconds from the last frame to the outcome


def _random_boxes(count: int, rng: np.random.Generator) -> np.ndarray:
    sides = rng.integers(*SIDES, (count, 2), endpoint=True)
    corners = rng.integers(TABLE - sides, endpoint=True)
    return np.concatenate([corners, corners + sides], 1)


def _overlaps(boxes: np.ndarray, one: np.ndarray) -> np.ndarray:
    """(N,): whether each of (N, 4) boxes overlaps any of its row of (N, boxes, 4)."""
    one = one[:, None]
    along_axes = (one[..., :2] < boxes[..., 2:]) & (boxes[..., :2] < one[..., 2:])
    overlapping = along_axes[..., 0] & along_axes[..., 1]
    return np.asarray(overlapping.any(axis=1))


def random_tables(count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, boxes, 4): two goals and 1 to 5 walls, none of which overlap."""
    boxes = np.tile(NO_WALL, (count, GOALS + MOST_WALLS, 1))
    wanted = GOALS + rng.integers(1, MOST_WALLS, count, endpoint=True)
    for number in range(GOALS + MOST_WALLS):
        waiting = np.flatnonzero(number < wanted)
        while len(waiting):
            drawn = _random_boxes(len(waiting), rng)
            fits = ~_overlaps(boxes[waiting], drawn)
            boxes[waiting[fits], number] = drawn[fits]
            waiting = waiting[~fits]
    # The goal that is placed first has more room, and so is larger. That must not tell its colour.
    swapped = rng.random(count) < 0.5
    boxes[swapped, :GOALS] = boxes[swapped, :GOALS][:, ::-1]
    return boxes


def _free_places(boxes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(N, 2): for each table, a place where the ball touches nothing."""
    places = np.zeros((len(boxes), 2))
    waiting = np.arange(len(boxes))
    while len(waiting):
        places[waiting] = rng.uniform(physics.RADIUS, TABLE - physics.RADIUS, (len(waiting), 2))
        distances = physics.lengths(physics.offsets(boxes[waiting], places[waiting]))
        waiting = waiting[distances.min(1) <= physics.RADIUS]
    return places


def _launched(boxes: np.ndarray, headings: int, rng: np.random.Generator) -> Scenes:
    """So many scenes in a row on each table. They share the ball's place, and differ in its heading."""
    places = _free_places(boxes, rng)
    angles = rng.uniform(0, 2 * np.pi, len(boxes) * headings)
    velocity = physics.SPEED * np.stack([np.cos(angles), np.sin(angles)], 1)
    return Scenes(boxes.repeat(headings, 0), places.repeat(headings, 0), velocity)


def outcomes(scenes: Scenes, shown: float, flight: Span) -> np.ndarray:
    """(N,): the goal that each ball reaches after such a `flight`, or else NO_GOAL.

    So too for a ball that would have been in a goal in the `shown` seconds before.
    """
    shortest, longest = flight
    future = physics.fly(scenes, longest)
    past = physics.fly(scenes.backwards(), shown)
    usable = (future.seconds >= shortest) & (past.goal == NO_GOAL)
    return np.where(usable, future.goal, NO_GOAL)


def random_twins(
    tables: int, shown: float, straight: float, flight: Span, rng: np.random.Generator
) -> Scenes:
    """Two scenes in a row, the red first, for each of so many tables on which a ball can reach either goal.

    Neither ball has bounced in its last `straight` seconds, so that any two frames of those tell its heading.
    """
    scenes = _launched(random_tables(tables, rng), HEADINGS_TRIED, rng)
    bounced = physics.fly(scenes.backwards(), straight).bounces > 0
    goals = np.where(bounced, NO_GOAL, outcomes(scenes, shown, flight)).reshape(tables, HEADINGS_TRIED)
    reaches = np.stack([goals == RED, goals == GREEN], 1)
    rows = HEADINGS_TRIED * np.arange(tables)[:, None] + reaches.argmax(2)
    return scenes.take(rows[np.all(reaches.any(2), axis=1)].ravel())
