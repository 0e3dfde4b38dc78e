"""Cameras, and the parts of an image that a body can cover."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from readoutbench.errors import UserError
from readoutbench.scene import Camera, Scene, Vector

# An outline is an octagon: the furthest that its points reach, in pixels, along each of these directions.
OCTAGON = np.array([(-1, 0), (0, -1), (1, 0), (0, 1), (1, 1), (-1, -1), (1, -1), (-1, 1)])
OPPOSITE = [2, 3, 0, 1, 5, 4, 7, 6]


def _cross(a: Any, b: Any) -> np.ndarray:
    """`np.cross` for one pair, at a tenth of its cost."""
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])


@lru_cache(maxsize=64)
def _axes(position: Vector, target: Vector, up: Vector) -> np.ndarray:
    forward = np.subtract(target, position, dtype=float)
    right = _cross(forward, up)
    if not np.linalg.norm(right) > 0:
        raise UserError("The camera looks along its own `up`, or at itself; give another target or `up`.")
    axes = np.stack([right, _cross(right, forward), forward])
    return axes / np.linalg.norm(axes, axis=1, keepdims=True)


def camera_axes(camera: Camera) -> np.ndarray:
    """(3, 3): the rows are the image's right and up, and the direction of view."""
    return _axes(tuple(camera.position), tuple(camera.target), tuple(camera.up)).copy()


def project(camera: Camera, points: np.ndarray) -> np.ndarray:
    """(..., 3) points as (..., 2) column and row, 0 to 1 from the top left. NaN behind the camera."""
    seen = (points - np.asarray(camera.position)) @ camera_axes(camera).T
    depth = np.where(seen[..., 2:] > 1e-6, seen[..., 2:], np.nan)
    return 0.5 + seen[..., :2] * (0.5, -0.5) / (depth * np.tan(np.radians(camera.fov) / 2))


def placed(scene: Scene, moment: int, n: int) -> np.ndarray:
    """(V, 3): where body n's vertices are."""
    rotation = scene.rotations[moment, n].astype(float)
    return scene.bodies[n].mesh.vertices @ rotation.T + scene.positions[moment, n]


def outline(pixels: np.ndarray) -> np.ndarray:
    """(..., 8): an octagon round (..., P, 2) points. It has no end if one of them is NaN."""
    reach = (OCTAGON @ pixels.swapaxes(-1, -2)).max(-1)
    return np.where(np.isnan(reach), np.inf, reach)


def rectangles(bodies: np.ndarray, tiles: np.ndarray) -> np.ndarray:
    """(tiles, 4): left, top, right and bottom of the pixels of each tile that a body may cover.

    `bodies` are (N, 8) octagons and `tiles` (tiles, 8). A tile that no body meets has zeros.
    """
    meets = (tiles[:, None] + bodies[..., OPPOSITE] > -0.01).all(-1, keepdims=True)
    furthest = np.where(meets, bodies[..., :4], -np.inf).max(-2, initial=-np.inf)
    reach = np.minimum(np.ceil(furthest + 0.02), tiles[:, :4])
    return np.where(meets.any(-2), np.abs(reach), 0).astype(int)
