"""A scene description that no renderer owns. Metres and seconds; right-handed, with z up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

Vector = tuple[float, float, float]
Role = Literal["agent", "patient", "other", "scenery"]


@dataclass(frozen=True)
class Mesh:
    """A shape in its body's own frame. With no faces it is a set of surface points, and cannot be drawn."""

    vertices: np.ndarray  # (V, 3) float32
    faces: np.ndarray  # (F, 3) int32, counter-clockwise from outside
    smooth: bool = False


@dataclass(frozen=True)
class Body:
    """A rigid object. Scenery (floor, walls) is drawn, but is no object to a scene model."""

    mesh: Mesh
    colour: Vector  # linear RGB, 0 to 1
    role: Role = "other"


@dataclass(frozen=True)
class Camera:
    """A pinhole camera with a square image."""

    position: Vector
    target: Vector
    up: Vector = (0.0, 0.0, 1.0)
    fov: float = 55.0  # degrees


@dataclass(frozen=True)
class Light:
    """A point light."""

    position: Vector
    power: float  # watts, as Blender counts them
    colour: Vector = (1.0, 1.0, 1.0)


@dataclass(frozen=True)
class Scene:
    """N bodies at T moments. A vertex v of body n is at `rotations[t, n] @ v + positions[t, n]`."""

    bodies: tuple[Body, ...]
    positions: np.ndarray  # (T, N, 3)
    rotations: np.ndarray  # (T, N, 3, 3)
    camera: Camera
    lights: tuple[Light, ...] = ()
    ambient: Vector = (0.0, 0.0, 0.0)  # radiance of the sky

    def at(self, frames: Sequence[int]) -> Scene:
        """The same scene at some of its moments."""
        return replace(self, positions=self.positions[list(frames)], rotations=self.rotations[list(frames)])

    def moved(self, moment: int) -> np.ndarray:
        """(N,): whether each body's pose differs from that of the moment before."""
        shifted = (self.positions[moment] != self.positions[moment - 1]).any(1)
        turned = (self.rotations[moment] != self.rotations[moment - 1]).any((1, 2))
        return shifted | turned

    def objects(self) -> list[int]:
        """Body numbers without the scenery: the agent, the patient, then the rest."""
        roles = ("agent", "patient", "other")
        return [n for role in roles for n, body in enumerate(self.bodies) if body.role == role]
