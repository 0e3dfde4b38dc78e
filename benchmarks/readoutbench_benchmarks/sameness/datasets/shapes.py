"""Shepard-Metzler shapes: chains of unit cubes that bend at right angles."""

from __future__ import annotations

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from readoutbench.scene import Mesh

ARM_STEPS = (2, 3, 4)
# Decals float this far above a face, in metres, so that no renderer has to break a tie.
LIFT = 0.005
EDGE_WIDTH = 0.05  # on each side of an edge
SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


class Polycube(NamedTuple):
    """Arm lengths in steps, and the quarter turns by which each arm after the second leaves the plane."""

    arms: tuple[int, ...]
    twists: tuple[int, ...]

    @property
    def name(self) -> str:
        return "-".join("".join(map(str, part)) for part in self)

    def canonical(self) -> Polycube:
        """One description for a chain, whichever end it is read from."""
        return min(self, Polycube(self.arms[::-1], self.twists[::-1]))

    def mirrored(self) -> Polycube:
        return Polycube(self.arms, tuple(-twist % 4 for twist in self.twists)).canonical()

    def cubes(self) -> np.ndarray:
        """(cubes, 3) whole-number centres, from one end to the other."""
        directions = [np.array([1, 0, 0]), np.array([0, 1, 0])]
        for twist in self.twists:
            back = -directions[-2]
            across = np.cross(directions[-2], directions[-1])
            directions.append((back, across, -back, -across)[twist])
        return np.cumsum([(0, 0, 0), *np.repeat(directions, self.arms, axis=0)], axis=0)


def _touches_itself(cubes: np.ndarray) -> bool:
    """Whether cubes that are not near each other along the chain share as much as a corner."""
    return bool(np.triu(np.abs(cubes[:, None] - cubes).max(-1) <= 1, k=3).any())


@cache
def catalogue(arms: int) -> tuple[Polycube, ...]:
    """Every shape of 3 arms (10 cubes) or 4 arms (13 cubes), once. A mirror image is a shape of its own."""
    lengths = [steps for steps in product(ARM_STEPS, repeat=arms) if sum(steps) == 3 * arms]
    shapes = {Polycube(*parts).canonical() for parts in product(lengths, product(range(4), repeat=arms - 2))}
    return tuple(shape for shape in sorted(shapes) if not _touches_itself(shape.cubes()))


@cache
def _faces(shape: Polycube) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each exposed face: its cube's number, its centre about the centroid, and rows (u, v, normal)."""
    cubes = shape.cubes()
    frames = np.array(
        [np.roll(np.diag([1, sign, sign]), turn, axis=1) for turn in range(3) for sign in (1, -1)]
    )
    beyond = cubes[:, None] + frames[:, 2]
    covered = (beyond[:, :, None] == cubes).all(-1).any(-1)
    cube, side = np.nonzero(~covered)
    return cube, cubes[cube] - cubes.mean(0) + frames[side, 2] / 2, frames[side]


def _on_faces(
    shape: Polycube, corners: np.ndarray, triangles: np.ndarray, lift: float, cubes: np.ndarray | None = None
) -> Mesh:
    """One flat pattern on every exposed face, or on those of the cubes that a mask picks."""
    cube, centres, frames = _faces(shape)
    if cubes is not None:
        centres = centres[cubes[cube]]
        frames = frames[cubes[cube]]
    vertices = centres[:, None] + np.column_stack([corners, np.full(len(corners), lift)]) @ frames
    faces = triangles + len(corners) * np.arange(len(centres))[:, None, None]
    return Mesh(vertices.reshape(-1, 3).astype(np.float32), faces.reshape(-1, 3).astype(np.int32))


@cache
def surface(shape: Polycube) -> Mesh:
    return _on_faces(shape, SQUARE / 2, np.array([(0, 1, 2), (0, 2, 3)]), 0)


@cache
def edges(shape: Polycube) -> Mesh:
    """A thin frame round each face."""
    corners = np.concatenate([SQUARE * (0.5 + LIFT), SQUARE * (0.5 - EDGE_WIDTH)])
    sides = [(one, (one + 1) % 4) for one in range(4)]
    triangles = []
    for start, end in sides:  # an outer corner's inner one is 4 places on
        triangles += [(start, end, end + 4), (start, end + 4, start + 4)]
    return _on_faces(shape, corners, np.array(triangles), LIFT)


def panels(shape: Polycube, cubes: np.ndarray) -> Mesh:
    """What lies inside those frames, on the cubes that a mask picks."""
    return _on_faces(shape, SQUARE * (0.5 - EDGE_WIDTH), np.array([(0, 1, 2), (0, 2, 3)]), LIFT, cubes)


def reflect(mesh: Mesh) -> Mesh:
    """The mirror image in x."""
    return Mesh(mesh.vertices * np.array([-1, 1, 1], np.float32), mesh.faces[:, ::-1].copy())
