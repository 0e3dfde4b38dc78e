"""One view of one shape, as a scene. The camera stands on the -y axis, and the object turns."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from readoutbench.errors import UserError, unknown
from readoutbench.scene import Body, Camera, Light, Scene
from readoutbench_benchmarks.sameness.datasets import shapes

FOV = math.degrees(2 * math.atan(36 / 2 / 50))  # a 50 mm lens on a 36 mm sensor
LIGHT_WATTS = 2000.0
LIGHT_METRES = 10.0
CHOICES = {"lighting": ("axes", "fixed", "random"), "texture": ("edges", "plain", "checker", "random")}
NEAREST = 10.0
FARTHEST = 100.0
X, Y, Z = range(3)


@dataclass(frozen=True)
class Look:
    """The options of the dataset. The defaults are the paper's set-up."""

    lighting: str = "axes"
    texture: str = "edges"
    distance: tuple[float, float] = (25.0, 25.0)  # metres; each view draws its own from this range

    @classmethod
    def parse(cls, options: Mapping[str, str]) -> Look:
        for name, value in options.items():
            if name not in (*CHOICES, "distance"):
                raise unknown("polycubes option", name, [*CHOICES, "distance"])
            if name in CHOICES and value not in CHOICES[name]:
                raise unknown(name, str(value), CHOICES[name])
        text = str(options.get("distance", cls.distance[0]))
        try:
            first, _, second = text.partition("-")
            near = float(first)
            far = float(second or first)
        except ValueError:
            near = far = math.nan
        if not NEAREST <= near <= far <= FARTHEST:
            raise UserError(
                f"The distance is {text!r}; give metres from {NEAREST:g} to {FARTHEST:g}, as 25 or 20-30."
            )
        return cls(options.get("lighting", cls.lighting), options.get("texture", cls.texture), (near, far))

    def conditions(self) -> dict[str, str]:
        """The options that differ from the defaults."""
        distance = "-".join(f"{metres:g}" for metres in dict.fromkeys(self.distance))
        texts = {"lighting": self.lighting, "texture": self.texture, "distance": distance}
        return {name: text for name, text in texts.items() if getattr(self, name) != getattr(Look, name)}


@dataclass(frozen=True)
class View:
    shape: shapes.Polycube
    rotation: np.ndarray  # (3, 3)
    mirror: bool = False  # the shape is reflected in its own x before it is turned


def turn(axis: int, degrees: float) -> np.ndarray:
    """The right-handed rotation about X, Y or Z."""
    cos = math.cos(math.radians(degrees))
    sin = math.sin(math.radians(degrees))
    return np.roll(np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]]), (axis, axis), (0, 1))


def on_the_grid(rng: np.random.Generator) -> np.ndarray:
    """One of the 24 rotations that leave a cube where it was."""
    matrix = np.eye(3)[rng.permutation(3)] * rng.choice([-1, 1], 3)
    return matrix * round(np.linalg.det(matrix))


def from_any_direction(rng: np.random.Generator) -> np.ndarray:
    """The pose of an object on the grid, as an upright camera sees it from a uniformly random direction."""
    elevation = math.degrees(math.asin(rng.uniform(-1, 1)))
    return turn(X, elevation) @ turn(Z, rng.uniform(0, 360)) @ on_the_grid(rng)


def _bodies(view: View, texture: str, rng: np.random.Generator) -> tuple[Body, ...]:
    bodies = [Body(shapes.surface(view.shape), (0.8, 0.8, 0.8), "agent")]
    if texture != "plain":
        bodies.append(Body(shapes.edges(view.shape), (0.02, 0.02, 0.02), "scenery"))
    if texture in ("checker", "random"):
        dark = np.arange(sum(view.shape.arms) + 1) % 2 == 1
        dark = rng.permutation(dark) if texture == "random" else dark
        bodies.append(Body(shapes.panels(view.shape, dark), (0.2, 0.2, 0.2), "scenery"))
    return tuple(replace(body, mesh=shapes.reflect(body.mesh)) if view.mirror else body for body in bodies)


def _lights(view: View, lighting: str, rng: np.random.Generator) -> tuple[Light, ...]:
    places = LIGHT_METRES * np.concatenate([np.eye(3), -np.eye(3)])
    watts = np.full(6, LIGHT_WATTS)
    if lighting == "axes":
        # The paper's camera moves round a lit object: the same as turning object and lights together.
        places = places @ view.rotation.T
    elif lighting == "random":
        places = places @ from_any_direction(rng).T
        watts = watts * rng.uniform(0.2, 1.8, 6)
    return tuple(
        Light((x, y, z), power) for (x, y, z), power in zip(places.tolist(), watts.tolist(), strict=True)
    )


def stage(view: View, look: Look, rng: np.random.Generator) -> Scene:
    # Each option has its own stream, so that varying one leaves the others as they were.
    for_texture, for_lighting, for_distance = rng.spawn(3)
    bodies = _bodies(view, look.texture, for_texture)
    return Scene(
        bodies,
        positions=np.zeros((1, len(bodies), 3)),
        rotations=np.tile(view.rotation, (1, len(bodies), 1, 1)),
        camera=Camera((0.0, -for_distance.uniform(*look.distance), 0.0), (0.0, 0.0, 0.0), fov=FOV),
        lights=_lights(view, look.lighting, for_lighting),
    )
