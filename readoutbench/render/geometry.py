"""Cameras, and the parts of an image that a body can change."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from readoutbench.errors import UserError
from readoutbench.scene import Camera, Light, Scene

# An outline is an octagon: the furthest that its points reach, in pixels, along each of these directions.
DIRECTIONS = np.array([(-1, 0), (0, -1), (1, 0), (0, 1), (1, 1), (-1, -1), (1, -1), (-1, 1)])


def _cross(a: Any, b: Any) -> np.ndarray:
    """`np.cross` for one pair, at a tenth of its cost."""
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])


def camera_axes(camera: Camera) -> np.ndarray:
    """(3, 3): the rows are the image's right and up, and the direction of view."""
    forward = np.subtract(camera.target, camera.position, dtype=float)
    right = _cross(forward, camera.up)
    if not np.linalg.norm(right) > 0:
        raise UserError("The camera looks along its own `up`, or at itself; give another target or `up`.")
    axes = np.stack([right, _cross(right, forward), forward])
    return axes / np.linalg.norm(axes, axis=1, keepdims=True)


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
    reach = (DIRECTIONS @ pixels.swapaxes(-1, -2)).max(-1)
    return np.where(np.isnan(reach), np.inf, reach)


def overlap(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(A, B): whether each of (A, 8) outlines meets each of (B, 8), to within rounding."""
    return (a[:, None] + b[:, [2, 3, 0, 1, 5, 4, 7, 6]] > -0.01).all(-1)


def rectangle(outlines: np.ndarray, within: np.ndarray) -> list[int]:
    """Left, top, right and bottom of the pixels that hold (N, 8) outlines, inside one that they meet."""
    reach = np.minimum(np.ceil(outlines[:, :4].max(0) + 0.02), within[:4])
    return [abs(int(side)) for side in reach]


def with_shadows(points: np.ndarray, lights: Sequence[Light], lowest: float) -> np.ndarray:
    """(P, 3) points and where their shadows reach the height `lowest`. NaN where a shadow never does."""
    ends = [points]
    for light in lights:
        rays = points - np.asarray(light.position)
        fall = np.where(rays[:, 2:] < -1e-9, rays[:, 2:], np.nan)
        ends.append(points + rays * (lowest - points[:, 2:]) / fall)
    return np.concatenate(ends)
