"""One scene in Mitsuba, which traces any patch of it with the very rays that its whole tile would get."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import drjit
import mitsuba as mi
import numpy as np

from readoutbench.render.patches import CELL, TILE, Patch
from readoutbench.scene import Body, Light, Scene

# The only kind of variant that needs neither LLVM nor CUDA.
mi.set_variant("scalar_rgb")
# There is a process for each core, and waking threads for each small job only costs time.
drjit.set_thread_count(1)


def _load(description: dict[str, Any]) -> Any:
    return mi.load_dict(description, parallel=False, optimize=False)


def _floats(vector: Any) -> list[float]:
    return [float(value) for value in vector]


def _rgb(colour: Any) -> dict[str, Any]:
    return {"type": "rgb", "value": _floats(colour)}


def _samples(size: int, lights: int) -> int:
    """Samples in a pixel. Small images get more, since more of their pixels lie on an edge."""
    if lights <= 1:
        return 2 if size > 112 else 4
    # A sample sees one light. A square of strata whose side the lights divide gives each the same share.
    return (lights * -(-4 // lights)) ** 2


def _setter(parameters: Any, name: str) -> Callable[[float], None]:
    """Sets a number, without the bookkeeping of `parameters[name] = ...`, which costs as much as a cell."""
    place, kind, *_ = parameters.properties[name]
    return partial(parameters.set_property, place, kind)


@cache
def _integrator(longest_side: int) -> Any:
    """One block a patch keeps the samples the same on any number of cores."""
    block_size = 1 << (longest_side - 1).bit_length()
    return _load({"type": "direct", "emitter_samples": 1, "bsdf_samples": 0, "block_size": block_size})


@cache
def _pixel_number(across: int, down: int) -> int:
    """A pixel's place in Mitsuba's order for a tile, in which the bits of its column and row alternate."""
    number = 0
    for bit in range(TILE.bit_length()):
        number |= (across >> bit & 1) << 2 * bit
        number |= (down >> bit & 1) << 2 * bit + 1
    return number


@cache
def can_shift(size: int) -> bool:
    """Whether a patch can start inside its tile: single precision must hold each such shift exactly."""
    shifts = np.arange(0, TILE, CELL, dtype=np.float32)
    return size % TILE == 0 and np.array_equal(shifts / size * size, shifts)


class Stage:
    """A scene's camera, lights and bodies. A body shows once it has been placed."""

    def __init__(self, scene: Scene, size: int) -> None:
        self.size = size
        camera = scene.camera
        view = mi.ScalarTransform4f().look_at(*map(_floats, (camera.position, camera.target, camera.up)))
        samples = _samples(size, len(scene.lights))
        self.sensor = _load(
            {
                "type": "perspective",
                "fov": float(camera.fov),
                "to_world": view,
                "film": {"type": "hdrfilm", "width": size, "height": size, "rfilter": {"type": "box"}},
                "sampler": {"type": "multijitter", "sample_count": samples, "jitter": False},
            }
        )
        lens = mi.traverse(self.sensor)
        self.crop_offset = lens["film.crop_offset"]
        self.crop_size = lens["film.crop_size"]
        self.shift_across = _setter(lens, "principal_point_offset_x")
        self.shift_down = _setter(lens, "principal_point_offset_y")

        self.parts: dict[str, Any] = {"type": "scene"}
        for n, light in enumerate(scene.lights or (Light(camera.position, 0.0),)):
            intensity = _rgb(np.multiply(light.colour, light.power / (4 * np.pi)))
            position = _floats(light.position)
            self.parts[f"light{n}"] = _load({"type": "point", "position": position, "intensity": intensity})
        if any(scene.ambient):
            sky = {"type": "constant", "radiance": _rgb(scene.ambient), "sampling_weight": 0.0}
            self.parts["sky"] = _load(sky)
        self.shapes = [_shape(body, scene) for body in scene.bodies]
        self.buffers = [mi.traverse(shape) for shape in self.shapes]
        for buffers, body in zip(self.buffers, scene.bodies, strict=True):
            buffers["faces"] = body.mesh.faces.astype(np.uint32).ravel()
        self.loaded = None

    def place(self, n: int, vertices: np.ndarray) -> None:
        """Give body n these (V, 3) vertices."""
        shape = self.shapes[n]
        self.buffers[n]["vertex_positions"] = vertices.astype(np.float32).ravel()
        shape.parameters_changed(["faces", "vertex_positions"])
        self.parts[f"body{n}"] = shape
        self.loaded = None

    def draw(self, patch: Patch) -> np.ndarray:
        """(height, width, 3) radiance."""
        if self.loaded is None:
            self.loaded = _load(self.parts)
        # Moving the crop would round its rays differently. Shifting the lens, and halving the crop, do not.
        self.crop_offset.x = patch.window_left
        self.crop_offset.y = patch.window_top
        self.crop_size.x = patch.width
        self.crop_size.y = patch.height
        self.shift_across(patch.across / self.size)
        self.shift_down(patch.down / self.size)
        self.sensor.parameters_changed([])
        # A pixel's samples follow from its number, and Mitsuba counts on from the seed times the crop's area.
        seed = _pixel_number(patch.across, patch.down) // (patch.width * patch.height)
        integrator = _integrator(max(patch.width, patch.height))
        return integrator.render(self.loaded, self.sensor, seed).numpy()


def _shape(body: Body, scene: Scene) -> Any:
    """A matt mesh, which glows with the sky's light. Its faces and vertices are yet to come."""
    mesh = body.mesh
    properties = mi.Properties()
    properties["bsdf"] = _load({"type": "diffuse", "reflectance": _rgb(np.clip(body.colour, 0, 1))})
    if any(scene.ambient):
        glow = _rgb(np.multiply(body.colour, scene.ambient))
        properties["emitter"] = _load({"type": "area", "radiance": glow, "sampling_weight": 0.0})
    return mi.Mesh("body", len(mesh.vertices), len(mesh.faces), properties, has_vertex_normals=mesh.smooth)
