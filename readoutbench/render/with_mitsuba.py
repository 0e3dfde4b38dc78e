"""The Mitsuba back end.

An image is drawn in tiles. A tile depends only on the bodies that show or cast a shadow in it, so it is drawn
again only when one of those has moved, and comes out the same whichever other moments are drawn with it.
"""

from __future__ import annotations

import threading
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from readoutbench.cache import package_version
from readoutbench.render.geometry import box_corners, rectangles, with_shadows
from readoutbench.scene import Body, Light, Scene

TILE = 32
# Mitsuba's loader and its choice of variant are shared by all threads; drawing is not.
LOADING = threading.Lock()


def version() -> str | None:
    return package_version("mitsuba")


@cache
def _mitsuba() -> Any:
    import mitsuba

    # The only variant that needs neither LLVM nor CUDA.
    mitsuba.set_variant("scalar_rgb")
    return mitsuba


def _rgb(colour: Any) -> dict[str, Any]:
    return {"type": "rgb", "value": [float(channel) for channel in colour]}


def _sampler(size: int, lights: int) -> dict[str, Any]:
    """Small images get more samples, since more of their pixels lie on an edge."""
    side = 2 if size > 112 else 3
    if lights <= 1:
        return {"type": "stratified", "sample_count": side * side, "jitter": False}
    # A sample sees one light. These strata give each light the same share of every pixel.
    return {"type": "multijitter", "sample_count": (lights * -(-2 * side // lights)) ** 2, "jitter": False}


class Stage:
    """One scene, loaded into Mitsuba."""

    def __init__(self, scene: Scene, size: int) -> None:
        with LOADING:
            self.mi = mi = _mitsuba()
        self.scene = scene
        camera = scene.camera
        self.sensor = self._load(
            {
                "type": "perspective",
                "fov": float(camera.fov),
                "to_world": mi.ScalarTransform4f().look_at(
                    *([float(x) for x in vector] for vector in (camera.position, camera.target, camera.up))
                ),
                "film": {"type": "hdrfilm", "width": size, "height": size, "rfilter": {"type": "box"}},
                "sampler": _sampler(size, len(scene.lights)),
            }
        )
        self.window = mi.traverse(self.sensor)
        self.integrator = self._load(
            {"type": "direct", "emitter_samples": 1, "bsdf_samples": 0, "block_size": TILE}
        )
        self.parts: dict[str, Any] = {"type": "scene"}
        for n, light in enumerate(scene.lights or (Light(camera.position, 0.0),)):
            intensity = _rgb(np.multiply(light.colour, light.power / (4 * np.pi)))
            position = [float(x) for x in light.position]
            self.parts[f"light{n}"] = {"type": "point", "position": position, "intensity": intensity}
        if any(scene.ambient):
            self.parts["sky"] = {"type": "constant", "radiance": _rgb(scene.ambient), "sampling_weight": 0.0}

    def _load(self, description: dict[str, Any]) -> Any:
        with LOADING:
            return self.mi.load_dict(description, parallel=False, optimize=False)

    def _shape(self, body: Body, vertices: np.ndarray) -> Any:
        mi, mesh = self.mi, body.mesh
        properties = mi.Properties()
        properties["bsdf"] = self._load({"type": "diffuse", "reflectance": _rgb(np.clip(body.colour, 0, 1))})
        if any(self.scene.ambient):
            glow = _rgb(np.multiply(body.colour, self.scene.ambient))
            properties["emitter"] = self._load({"type": "area", "radiance": glow, "sampling_weight": 0.0})
        shape = mi.Mesh("body", len(vertices), len(mesh.faces), properties, has_vertex_normals=mesh.smooth)
        buffers = mi.traverse(shape)
        buffers["faces"] = mesh.faces.astype(np.uint32).ravel()
        buffers["vertex_positions"] = vertices.astype(np.float32).ravel()
        buffers.update()
        return shape

    def pose(self, moment: int) -> None:
        for n, body in enumerate(self.scene.bodies):
            rotation, position = self.scene.rotations[moment, n], self.scene.positions[moment, n]
            self.parts[f"body{n}"] = self._shape(body, body.mesh.vertices @ rotation.T + position)
        self.loaded = self._load(self.parts)

    def draw(self, left: int, top: int, right: int, bottom: int) -> np.ndarray:
        """(bottom - top, right - left, 3) radiance."""
        self.window["film.crop_offset"] = [left, top]
        self.window["film.crop_size"] = [right - left, bottom - top]
        self.window.update()
        return np.array(self.integrator.render(self.loaded, self.sensor))


def _srgb(radiance: np.ndarray) -> np.ndarray:
    linear = radiance.clip(0, 1)
    encoded = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return (255 * encoded + 0.5).astype(np.uint8)


def _meeting(boxes: np.ndarray, tiles: np.ndarray) -> np.ndarray:
    """(T, tiles, N): whether each of (T, N, 4) rectangles shares a pixel with each tile."""
    boxes, tiles = boxes[:, None], tiles[:, None]
    return (np.maximum(boxes[..., :2], tiles[..., :2]) < np.minimum(boxes[..., 2:], tiles[..., 2:])).all(-1)


def render(scene: Scene, size: int) -> np.ndarray:
    corners = box_corners(scene)
    outlines = rectangles(scene.camera, corners, size)
    tiles = np.array([(x, y, x + TILE, y + TILE) for y, x in product(range(0, size, TILE), repeat=2)])
    shown = _meeting(outlines, tiles)
    involved = _meeting(rectangles(scene.camera, with_shadows(scene, corners), size), tiles)

    stage = Stage(scene, size)
    frames = np.empty((len(corners), size, size, 3), np.uint8)
    frames[:] = _srgb(np.array(scene.ambient))
    drawn: dict[tuple[object, ...], np.ndarray] = {}
    for moment, frame in enumerate(frames):
        stage.pose(moment)
        poses = [
            rotation.tobytes() + position.tobytes()
            for rotation, position in zip(scene.rotations[moment], scene.positions[moment], strict=True)
        ]
        for tile in np.flatnonzero(shown[moment].any(1)):
            boxes = outlines[moment, shown[moment, tile]]
            left, top = np.maximum(boxes[:, :2].min(0), tiles[tile, :2]).tolist()
            right, bottom = np.minimum(boxes[:, 2:].max(0), tiles[tile, 2:]).tolist()
            key = (tile, *((n, poses[n]) for n in np.flatnonzero(involved[moment, tile])))
            if key not in drawn:
                drawn[key] = _srgb(stage.draw(left, top, right, bottom))
            frame[top:bottom, left:right] = drawn[key]
    return frames
