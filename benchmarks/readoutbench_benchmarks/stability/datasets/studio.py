"""A stack, framed, painted and lit like the blocks in Lerer, Gross and Fergus's photographs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from PIL import Image

from readoutbench.render.geometry import project
from readoutbench.render.sources import RenderedSource
from readoutbench.scene import Body, Camera, Light, Mesh, Scene
from readoutbench_benchmarks.stability.datasets.stacks import Stack

_QUADS = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
CUBE = Mesh(
    np.array(list(product((-0.5, 0.5), repeat=3)), np.float32),
    _QUADS[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3).astype(np.int32),
)
# The photographs' top faces catch the ceiling's light, which a matt surface shows only by a paler coat.
SHEEN = Mesh(
    CUBE.vertices[_QUADS[-1]] + np.array([0, 0, 0.002], np.float32),
    np.array([(0, 1, 2), (0, 2, 3)], np.int32),
)
# Red, yellow, green and blue. A tower has each at most once.
PAINTS = np.array([(0.22, 0.003, 0.005), (0.55, 0.53, 0.05), (0.011, 0.068, 0.022), (0.013, 0.033, 0.15)])
CLOTH = np.array([0.44, 0.39, 0.34])  # also the sky, which lights the cubes
PAINT_GREY = 100  # every paint has a channel below this level, and the cloth has none
LAMP_DISTANCE = 20.0


def stage(stack: Stack, rng: np.random.Generator) -> Scene:
    """The cubes alone, each a metre wide. It is the camera that moves them about the picture."""
    paints = rng.permutation(PAINTS)[: len(stack.yaws)]
    paints = paints * rng.uniform(0.85, 1.15, (len(paints), 1))
    distance = rng.uniform(12, 17)
    elevation = np.radians(rng.uniform(12, 20))
    target = np.array([rng.uniform(-1.4, 1.4), 0, rng.uniform(2.1, 2.6)])
    position = target + distance * np.array([0, -np.cos(elevation), np.sin(elevation)])
    fov = np.degrees(2 * np.arctan(rng.uniform(3.3, 3.65) / distance))
    lamp = np.array([rng.uniform(-0.9, 0.1), -1, rng.uniform(0.6, 1.2)])
    lamp *= LAMP_DISTANCE / np.linalg.norm(lamp)
    cubes = [Body(CUBE, tuple(paint)) for paint in paints.tolist()]
    paler = np.minimum(1.9 * paints, paints + 0.2) + 0.02
    tops = [Body(SHEEN, tuple(paint), "scenery") for paint in paler.tolist()]
    return Scene(
        (*cubes, *tops),
        np.concatenate([stack.positions] * 2)[None],
        np.concatenate([stack.rotations] * 2)[None],
        Camera(tuple(position.tolist()), tuple(target.tolist()), fov=float(fov)),
        (Light(tuple(lamp.tolist()), rng.uniform(6_000, 8_000)),),
        tuple((CLOTH * rng.uniform(0.82, 1.2)).tolist()),
    )


def _blotches(rng: np.random.Generator, side: int, across: int, down: int, slant: float = 0) -> np.ndarray:
    """(side, side) smooth noise of about unit size. The same draws give the same picture at any side."""
    widths = 1 + math.ceil(abs(slant))
    knots = Image.fromarray(rng.standard_normal((down, widths * across), np.float32))
    wide = np.asarray(knots.resize((widths * side, side), Image.Resampling.BICUBIC))
    starts = np.rint(slant * np.arange(side) - min(slant, 0) * side).astype(int)
    return np.lib.stride_tricks.sliding_window_view(wide, side, axis=1)[np.arange(side), starts]


def cloth(rng: np.random.Generator, side: int, foot: np.ndarray) -> np.ndarray:
    """(side, side) brightness, about 1: a creased sheet that runs onto the floor, and a shadow at `foot`."""
    across = (np.arange(side, dtype=np.float32) + 0.5) / side
    down = across[:, None]
    floor = ((down - rng.uniform(0.58, 0.68)) / 0.12).clip(0, 1)
    folds = _blotches(rng, side, 14, 4, rng.uniform(-1.5, -0.4))
    creases = np.abs(_blotches(rng, side, 9, 7, rng.uniform(-1, 1))).clip(0, 0.3) - 0.26
    wrinkles = (0.15 * creases + 0.012 * _blotches(rng, side, 50, 60, 0.5)) * _blotches(rng, side, 6, 6)
    wall = 0.025 * folds + wrinkles + 0.1 * (down - 0.5)
    ground = rng.uniform(0.12, 0.2) + 0.008 * _blotches(rng, side, 8, 60)
    column, row = foot.tolist()
    shadow = np.exp(-(((across - column - 0.04) / 0.08) ** 2)) * np.exp(-(((down - row) / 0.025) ** 2))
    return (1 + 0.02 * _blotches(rng, side, 4, 4) + wall + floor * (ground - wall)) * (1 - 0.4 * shadow)


@dataclass(frozen=True)
class Photographed:
    """A render of `stage`, with cloth in place of its plain sky and grain on its cubes."""

    render: RenderedSource
    seed: tuple[int, ...]

    @property
    def digest(self) -> str:
        return self.render.digest

    def scene(self, indices: Sequence[int]) -> Scene:
        return self.render.scene(indices)

    def frames(self, indices: Sequence[int], size: int | None = None) -> np.ndarray:
        frame = self.render.frames([0], size)[0]
        rng = np.random.default_rng(self.seed)
        side = len(frame)
        grey = np.minimum(frame[..., 0], np.minimum(frame[..., 1], frame[..., 2])).astype(np.float32)
        sky = ((grey - PAINT_GREY) / (grey.max() - PAINT_GREY)).clip(0, 1)
        backdrop = cloth(rng, side, project(self.scene([0]).camera, np.zeros(3)))
        wood = _blotches(rng, side, *rng.permutation([12, 130]).tolist())
        grain = 1 + 0.025 * wood - 0.5 * (wood - 1.7).clip(0, 1)  # with a crack here and there
        brightness = grain + sky * (backdrop - grain)
        picture = np.rint(frame * brightness[..., None]).clip(0, 255).astype(np.uint8)
        return np.repeat(picture[None], len(indices), axis=0)
