"""Stacks of equal cubes, and whether they stand. Lengths are in cube sides."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

# From one cube to the next. As in the photographs, a tower steps out mostly sideways or mostly in depth,
# so its lean in the picture does not settle its fate.
MAIN_STEP = (0.15, 0.72)
OTHER_STEP = (0.0, 0.35)
# Nearer to its tipping point than this, a real tower's fate hangs on flaws in its blocks.
LEAST_MARGIN = 0.02


class Stack(NamedTuple):
    """N cubes, from the bottom up, each lying flat on the last."""

    centres: np.ndarray  # (N, 2), on the floor's plan
    yaws: np.ndarray  # (N,) radians

    @property
    def positions(self) -> np.ndarray:
        """(N, 3)."""
        return np.column_stack([self.centres, np.arange(len(self.yaws)) + 0.5])

    @property
    def rotations(self) -> np.ndarray:
        """(N, 3, 3)."""
        cos = np.cos(self.yaws)
        sin = np.sin(self.yaws)
        zero = np.zeros_like(self.yaws)
        return np.array([[cos, -sin, zero], [sin, cos, zero], [zero, zero, zero + 1]]).transpose(2, 0, 1)

    @property
    def margin(self) -> float:
        """Above 0 if it stands: at every joint, the load's centre of mass is over both faces that meet."""
        axes = self.rotations[:, :2, :2]
        margins = []
        for joint in range(1, len(self.yaws)):
            load = self.centres[joint:].mean(0)
            margins += [0.5 - np.abs((load - self.centres[n]) @ axes[n]).max() for n in (joint - 1, joint)]
        return float(min(margins))


def random_stack(cubes: int, falls: bool, rng: np.random.Generator) -> Stack:
    """The first random stack with this outcome. Its bottom cube is at the origin."""
    least, most = rng.permutation([MAIN_STEP, OTHER_STEP]).T
    while True:
        steps = rng.uniform(least, most, (cubes - 1, 2)) * rng.choice([-1, 1], (cubes - 1, 2))
        yaws = rng.triangular(-1, 0, 1, cubes)
        stack = Stack(np.vstack([(0, 0), steps.cumsum(0)]), yaws)
        margin_for_outcome = -stack.margin if falls else stack.margin
        if margin_for_outcome > LEAST_MARGIN:
            return stack
