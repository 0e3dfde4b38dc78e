"""Several views of one moment of a generated scene."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from readoutbench.datasets import Source
from readoutbench.render import render
from readoutbench.render.geometry import camera_axes
from readoutbench.scene import Camera
from readoutbench.training.examples import SIDE, read_clip

ORBIT_DEGREES = (10, 30)
RISE_DEGREES = (-5, 15)


@dataclass(frozen=True)
class Views:
    """The stimulus's own view, then one from either side of it."""

    cameras: tuple[Camera, ...]
    images: np.ndarray  # (views, 64, 64, 3) uint8
    reach: float  # of the scene from what the cameras look at, as a share of their distance


def _moved(camera: Camera, orbit: float, rise: float) -> Camera:
    up = np.divide(camera.up, np.linalg.norm(camera.up))
    round_up, round_right = Rotation.from_rotvec([orbit * up, -rise * camera_axes(camera)[0]], degrees=True)
    turn = round_up * round_right
    position = camera.target + turn.apply(np.subtract(camera.position, camera.target))
    return replace(camera, position=tuple(position), up=tuple(turn.apply(up)))


def read_views(source: Source, frames: list[int], renderer: str) -> Views:
    """The moment and the cameras depend on the scene alone: a digest changes with library versions."""
    whole = source.scene(frames)
    pose = np.r_[whole.camera.position, whole.positions[0].ravel(), whole.rotations[0].ravel()]
    rng = np.random.default_rng(zlib.crc32(np.rint(1000 * pose).astype("<i8").tobytes()))
    moment = int(rng.integers(len(frames)))
    frame = [frames[moment]]
    scene = whole.at([moment])
    others = [
        _moved(scene.camera, side * rng.uniform(*ORBIT_DEGREES), rng.uniform(*RISE_DEGREES))
        for side in (-1, 1)
    ]
    images = [render(replace(scene, camera=camera), SIDE, renderer) for camera in others]
    poses = zip(scene.bodies, scene.rotations[0], scene.positions[0], strict=True)
    vertices = np.concatenate([body.mesh.vertices @ turn.T + shift for body, turn, shift in poses])
    radius = np.linalg.norm(vertices - scene.camera.target, axis=1).max()
    reach = float(radius / np.linalg.norm(np.subtract(scene.camera.position, scene.camera.target)))
    return Views((scene.camera, *others), np.concatenate([read_clip(source, frame), *images]), reach)
