"""Answers from the true state of a scene, with no model of vision: two shortcuts and a noisy simulator."""

from __future__ import annotations

import numpy as np

from readoutbench_benchmarks.red_green import physics
from readoutbench_benchmarks.red_green.physics import GOALS, GREEN, RED, Scenes

# The simulator's noise is a round figure, and is fitted to nothing.
NOISE_DEGREES = 10
RUNS = 64
RUN_SECONDS = 10.0
NOISY_BOUNCES = 32  # after which a run's errors repeat
SCENES_AT_ONCE = 128


def nearer(scenes: Scenes) -> np.ndarray:
    """(N,): how much nearer to the ball the red goal is than the green, in widths of the table."""
    distances = physics.lengths(physics.offsets(scenes.boxes[:, :GOALS], scenes.place))
    return (distances[:, GREEN] - distances[:, RED]) / physics.WIDTH


def ahead(scenes: Scenes) -> np.ndarray:
    """(N,): the cosine between the ball's heading and the way to the red goal's centre, less the green's."""
    goals = scenes.boxes[:, :GOALS]
    ways = (goals[..., :2] + goals[..., 2:]) / 2 - scenes.place[:, None]
    headings = scenes.velocity / physics.lengths(scenes.velocity)[:, None]
    cosines = (ways * headings[:, None]).sum(2) / physics.lengths(ways)
    return cosines[:, RED] - cosines[:, GREEN]


def simulate_noisily(scenes: Scenes) -> np.ndarray:
    """(N,): the share of runs that end in red, with an error in the heading at first and after each bounce.

    A run that reaches no goal counts as half. Every scene gets the same errors, so none depends on another.
    """
    errors = np.random.default_rng(0).normal(0, np.radians(NOISE_DEGREES), (RUNS, 1 + NOISY_BOUNCES))
    shares = []
    for first in range(0, len(scenes), SCENES_AT_ONCE):
        rows = np.arange(first, min(first + SCENES_AT_ONCE, len(scenes)))
        runs = scenes.take(rows.repeat(RUNS))
        angles = np.tile(errors, (len(rows), 1))
        misjudged = Scenes(runs.boxes, runs.place, physics.turned(runs.velocity, angles[:, 0]))
        goal = physics.fly(misjudged, RUN_SECONDS, angles[:, 1:]).goal
        votes = np.select([goal == RED, goal == GREEN], [1.0, 0.0], 0.5)
        shares.append(votes.reshape(len(rows), RUNS).mean(1))
    return np.concatenate(shares)
