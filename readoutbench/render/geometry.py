"""Cameras, and the parts of an image that a body can change."""

from __future__ import annotations

from itertools import product

import numpy as np

from readoutbench.errors import UserError
from readoutbench.scene import Camera, Scene

CORNERS = np.array(list(product((False, True), repeat=3)))


def camera_axes(camera: Camera) -> np.ndarray:
    """(3, 3): the rows are the image's right and up, and the direction of view."""
    forward = np.subtract(camera.target, camera.position, dtype=float)
    right = np.cross(forward, camera.up)
    if not np.linalg.norm(right) > 0:
        raise UserError("The camera looks along its own `up`, or at itself; give another target or `up`.")
    axes = np.stack([right, np.cross(right, forward), forward])
    return axes / np.linalg.norm(axes, axis=1, keepdims=True)


def project(camera: Camera, points: np.ndarray) -> np.ndarray:
    """(..., 3) points as (..., 2) column and row, 0 to 1 from the top left. NaN behind the camera."""
    seen = (points - np.asarray(camera.position)) @ camera_axes(camera).T
    depth = np.where(seen[..., 2:] > 1e-6, seen[..., 2:], np.nan)
    return 0.5 + seen[..., :2] * (0.5, -0.5) / (depth * np.tan(np.radians(camera.fov) / 2))


def box_corners(scene: Scene) -> np.ndarray:
    """(T, N, 8, 3): the corners of each body's own bounding box."""
    vertices = [body.mesh.vertices for body in scene.bodies]
    own = np.reshape([np.where(CORNERS, v.max(0), v.min(0)) for v in vertices], (-1, 8, 3))
    return own @ scene.rotations.swapaxes(-1, -2) + scene.positions[:, :, None]


def rectangles(camera: Camera, points: np.ndarray, size: int) -> np.ndarray:
    """(..., 4) left, top, right and bottom of the pixels that the hull of (..., P, 3) points can touch."""
    pixels = project(camera, points) * size
    low = np.nan_to_num(np.floor(pixels.min(-2) - 0.01), nan=0)
    high = np.nan_to_num(np.ceil(pixels.max(-2) + 0.01), nan=size)
    return np.concatenate([low, high], -1).clip(0, size).astype(int)


def with_shadows(scene: Scene, corners: np.ndarray) -> np.ndarray:
    """(T, N, P, 3) points whose hull holds each body and its shadows. NaN where a shadow has no end."""
    lowest = corners[..., 2:].min(axis=(1, 2), keepdims=True, initial=np.inf)
    points = [corners]
    for light in scene.lights:
        rays = corners - np.asarray(light.position)
        fall = np.where(rays[..., 2:] < 0, rays[..., 2:], np.nan)
        points.append(corners + rays * (lowest - corners[..., 2:]) / fall)
    return np.concatenate(points, axis=2)
