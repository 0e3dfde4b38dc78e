"""The process in which Mitsuba draws.

An image is drawn in tiles. A tile depends only on the bodies that show or cast a shadow in it, so it is drawn
again only when one of those has moved, and comes out the same whichever other moments are drawn with it.
"""

from __future__ import annotations

import os
import pickle
import sys
from contextlib import suppress
from functools import cache
from itertools import pairwise, product
from typing import Any

import mitsuba as mi
import numpy as np

from readoutbench.errors import UserError
from readoutbench.render.film import develop
from readoutbench.render.geometry import outline, overlap, placed, project, rectangle, with_shadows
from readoutbench.scene import Body, Light, Scene

LARGEST_TILE = 32
# The only kind of variant that needs neither LLVM nor CUDA.
mi.set_variant("scalar_rgb")


def _rgb(colour: Any) -> dict[str, Any]:
    return {"type": "rgb", "value": [float(channel) for channel in colour]}


def _samples(size: int, lights: int) -> int:
    """Samples in a pixel. Small images get more, since more of their pixels lie on an edge."""
    if lights <= 1:
        return 2 if size > 112 else 4
    # A sample sees one light. A square of strata whose side the lights divide gives each the same share.
    return (lights * -(-4 // lights)) ** 2


class Stage:
    """One scene, loaded into Mitsuba."""

    def __init__(self, scene: Scene, size: int) -> None:
        self.ambient = scene.ambient
        camera = scene.camera
        look = ([float(x) for x in vector] for vector in (camera.position, camera.target, camera.up))
        samples = _samples(size, len(scene.lights))
        self.sensor = self._load(
            {
                "type": "perspective",
                "fov": float(camera.fov),
                "to_world": mi.ScalarTransform4f().look_at(*look),
                "film": {"type": "hdrfilm", "width": size, "height": size, "rfilter": {"type": "box"}},
                "sampler": {"type": "multijitter", "sample_count": samples, "jitter": False},
            }
        )
        self.window = mi.traverse(self.sensor)
        # One block a tile keeps the work in this thread, and the samples the same on any number of cores.
        self.integrator = self._load(
            {"type": "direct", "emitter_samples": 1, "bsdf_samples": 0, "block_size": LARGEST_TILE}
        )
        self.parts: dict[str, Any] = {"type": "scene"}
        for n, light in enumerate(scene.lights or (Light(camera.position, 0.0),)):
            intensity = _rgb(np.multiply(light.colour, light.power / (4 * np.pi)))
            position = [float(x) for x in light.position]
            self.parts[f"light{n}"] = {"type": "point", "position": position, "intensity": intensity}
        if any(scene.ambient):
            self.parts["sky"] = {"type": "constant", "radiance": _rgb(scene.ambient), "sampling_weight": 0.0}
        self.loaded = None

    def _load(self, description: dict[str, Any]) -> Any:
        return mi.load_dict(description, parallel=False, optimize=False)

    def place(self, n: int, body: Body, vertices: np.ndarray) -> None:
        mesh = body.mesh
        properties = mi.Properties()
        properties["bsdf"] = self._load({"type": "diffuse", "reflectance": _rgb(np.clip(body.colour, 0, 1))})
        if any(self.ambient):
            glow = _rgb(np.multiply(body.colour, self.ambient))
            properties["emitter"] = self._load({"type": "area", "radiance": glow, "sampling_weight": 0.0})
        shape = mi.Mesh("body", len(vertices), len(mesh.faces), properties, has_vertex_normals=mesh.smooth)
        buffers = mi.traverse(shape)
        buffers["faces"] = mesh.faces.astype(np.uint32).ravel()
        buffers["vertex_positions"] = vertices.astype(np.float32).ravel()
        buffers.update()
        self.parts[f"body{n}"] = shape
        self.loaded = None

    def draw(self, left: int, top: int, right: int, bottom: int) -> np.ndarray:
        """(bottom - top, right - left, 3) radiance."""
        if self.loaded is None:
            self.loaded = self._load(self.parts)
        self.window["film.crop_offset"] = [left, top]
        self.window["film.crop_size"] = [right - left, bottom - top]
        self.window.update()
        return np.array(self.integrator.render(self.loaded, self.sensor))


@cache
def _tiles(size: int) -> np.ndarray:
    """(tiles, 8) outlines."""
    edges = np.linspace(0, size, -(-size // LARGEST_TILE) + 1).round()
    spans = list(pairwise(edges))
    return outline(np.array([list(product(across, down)) for down, across in product(spans, repeat=2)]))


def render(scene: Scene, size: int) -> np.ndarray:
    stage = Stage(scene, size)
    tiles = _tiles(size)
    count = len(scene.bodies)
    frames = np.empty((len(scene.positions), size, size, 3), np.uint8)
    sky = np.full((size, size, 3), scene.ambient, np.float32)
    poses = [b""] * count
    vertices = [np.empty(0)] * count
    seen, shaded = np.empty((2, count, 8))
    drawn: dict[tuple[object, ...], np.ndarray] = {}
    lowest = np.inf
    for moment, frame in enumerate(frames):
        before = poses
        poses = [
            scene.rotations[moment, n].tobytes() + scene.positions[moment, n].tobytes() for n in range(count)
        ]
        moved = [n for n in range(count) if poses[n] != before[n]]
        for n in moved:
            vertices[n] = placed(scene, moment, n)
            stage.place(n, scene.bodies[n], vertices[n])
            seen[n] = shaded[n] = outline(size * project(scene.camera, vertices[n]))
        if len(frames) > 1:
            floor = min((vertices[n][:, 2].min() for n in moved), default=np.inf)
            # Every shadow grows when there is something lower for it to fall on.
            lowest, stale = (floor, list(range(count))) if floor < lowest else (lowest, moved)
            for n in stale:
                shaded[n] = outline(
                    size * project(scene.camera, with_shadows(vertices[n], scene.lights, lowest))
                )
        shown = overlap(tiles, seen)
        involved = overlap(tiles, shaded)
        radiance = sky.copy()
        for tile in np.flatnonzero(shown.any(1)):
            key = (tile, *((n, poses[n]) for n in np.flatnonzero(involved[tile])))
            left, top, right, bottom = rectangle(seen[shown[tile]], tiles[tile])
            if key not in drawn:
                drawn[key] = stage.draw(left, top, right, bottom)
            radiance[top:bottom, left:right] = drawn[key]
        frame[:] = develop(radiance)
    return frames


def serve() -> None:
    """Answer each scene and size on standard input with its frames, until the asker has gone."""
    # Replies keep the pipe to themselves; Mitsuba's log goes with the errors.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    with suppress(EOFError, BrokenPipeError), replies:
        while True:
            try:
                pickle.dump(render(*pickle.load(sys.stdin.buffer)), replies)
            except UserError as error:
                pickle.dump(error, replies)
            replies.flush()


if __name__ == "__main__":
    serve()
