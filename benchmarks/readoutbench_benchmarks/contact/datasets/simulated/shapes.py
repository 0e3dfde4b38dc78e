"""Shapes, each as a mesh to draw and as convex parts to collide. A body's `half` scales both."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np

from readoutbench.scene import Mesh, Vector

AROUND = 24
CUBE = np.array(list(product((-1.0, 1.0), repeat=3)))
CUBE_QUADS = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
RING_TUBE = 0.24
BIN_WALL = 0.13
BIN_FLOOR = 0.65
POST = 0.11
LIFT = 0.0003  # between layers of flooring: too little to cast a shadow that shows


@dataclass(frozen=True)
class Part:
    """A MuJoCo geom. A capsule lies along x before it is turned by `yaw`; a `mesh` is the shape's own."""

    kind: str
    half: Vector = (1.0, 1.0, 1.0)
    centre: Vector = (0.0, 0.0, 0.0)
    yaw: float = 0.0


@dataclass(frozen=True)
class Solid:
    mesh: Mesh
    parts: tuple[Part, ...] = (Part("mesh"),)

    def sized(self, half: Vector | np.ndarray) -> Mesh:
        """The mesh of a body that reaches this far from its centre along each axis."""
        return replace(self.mesh, vertices=self.mesh.vertices * np.asarray(half, np.float32))


def _mesh(vertices: object, polygons: list[tuple[int, ...]], smooth: bool = False) -> Mesh:
    """Convex polygons, each as a fan of triangles from its first corner."""
    faces = []
    for first, *others in polygons:
        faces += [(first, second, third) for second, third in pairwise(others)]
    return Mesh(np.array(vertices, np.float32), np.array(faces, np.int32), smooth)


def _joined(meshes: list[Mesh]) -> Mesh:
    starts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes[:-1]], dtype=np.int32)
    faces = [mesh.faces + start for mesh, start in zip(meshes, starts, strict=True)]
    return Mesh(np.concatenate([mesh.vertices for mesh in meshes]), np.concatenate(faces), meshes[0].smooth)


def _boxes(*parts: Part) -> Solid:
    meshes = [_mesh(CUBE * part.half + part.centre, list(CUBE_QUADS)) for part in parts]
    return Solid(_joined(meshes), parts)


def _turned(*strokes: list[tuple[float, float]]) -> Mesh:
    """Strokes of (radius, z), bottom to top, turned about z. The surface is creased between strokes."""
    angles = np.arange(AROUND) * 2 * np.pi / AROUND
    meshes = []
    for stroke in strokes:
        vertices = [(r * np.cos(angle), r * np.sin(angle), z) for r, z in stroke for angle in angles]
        faces: list[tuple[int, ...]] = []
        for row, k in product(range(len(stroke) - 1), range(AROUND)):
            a = row * AROUND + k
            b = row * AROUND + (k + 1) % AROUND
            # A row on the axis is one point, and would give faces with no area.
            if stroke[row][0] > 1e-6:
                faces.append((a, b, b + AROUND))
            if stroke[row + 1][0] > 1e-6:
                faces.append((a, b + AROUND, a + AROUND))
        meshes.append(_mesh(vertices, faces, smooth=True))
    return _joined(meshes)


def _arc(start: float, end: float, radius: float = 1.0, middle: float = 0.0) -> list[tuple[float, float]]:
    angles = np.radians(np.linspace(start, end, 13))
    return [(middle + radius * np.cos(angle), radius * np.sin(angle)) for angle in angles]


def _drum(radius: float, low: float, high: float) -> Mesh:
    return _turned([(0, low), (radius, low)], [(radius, low), (radius, high)], [(radius, high), (0, high)])


def _ring() -> Solid:
    """A torus, which collides as eight capsules that stay within 4% of its radius."""
    middle = 1 - RING_TUBE
    apothem = middle * 2 / (1 + 1 / np.cos(np.pi / 8))
    half = (apothem * np.tan(np.pi / 8) + RING_TUBE, RING_TUBE, RING_TUBE)
    parts = [
        Part("capsule", half, (apothem * np.cos(a), apothem * np.sin(a), 0.0), a + np.pi / 2)
        for a in np.arange(8) * np.pi / 4
    ]
    return Solid(_turned(_arc(-180, 180, RING_TUBE, middle)), tuple(parts))


def _bin() -> Solid:
    wall = BIN_WALL / 2
    out = 1 - BIN_WALL / 2
    inner = 1 - BIN_WALL
    return _boxes(
        Part("box", (inner, inner, BIN_FLOOR / 2), (0, 0, BIN_FLOOR / 2 - 1)),
        *(Part("box", (wall, 1, 1), (side * out, 0, 0)) for side in (-1, 1)),
        *(Part("box", (inner, wall, 1), (0, side * out, 0)) for side in (-1, 1)),
    )


def _peg() -> Solid:
    foot = Part("box", (0.4, 0.4, 0.1), (0, 0, -0.9))
    post = Part("box", (POST, POST, 0.9), (0, 0, 0.1))
    return _boxes(foot, post)


def _flooring(cells: list[tuple[float, float, float, float]], z: float = 0.0) -> Mesh:
    """Rectangles (x, y, width, depth) that lie on the floor."""
    corners = [[(x, y, z), (x + w, y, z), (x + w, y + d, z), (x, y + d, z)] for x, y, w, d in cells]
    return _joined([_mesh(quad, [(0, 1, 2, 3)]) for quad in corners])


def _walls(spans: list[tuple[float, float]], low: float = 0.0) -> Solid:
    """Panels on the two walls that leave a room's corner along x and along y."""
    along_x = [[(a, 0, low), (a, 0, 1), (b, 0, 1), (b, 0, low)] for a, b in spans]
    along_y = [[(0, a, low), (0, b, low), (0, b, 1), (0, a, 1)] for a, b in spans]
    return Solid(_joined([_mesh(quad, [(0, 1, 2, 3)]) for quad in along_x + along_y]))


SPHERE = _turned(_arc(-90, 90))
VASE = [(0.55, -1.0), (0.85, -0.7), (1.0, -0.3), (0.9, 0.1), (0.5, 0.45), (0.38, 0.7), (0.55, 1.0)]
SHAPES = {
    "box": _boxes(Part("box")),
    "ball": Solid(SPHERE, (Part("sphere"),)),
    "egg": Solid(SPHERE, (Part("ellipsoid"),)),
    "cylinder": Solid(_drum(1, -1, 1), (Part("cylinder"),)),
    "pyramid": Solid(
        _mesh([*CUBE[::2], (0, 0, 1)], [(0, 1, 3, 2), (0, 2, 4), (2, 3, 4), (3, 1, 4), (1, 0, 4)])
    ),
    # Its slope falls towards +x.
    "ramp": Solid(
        _mesh(CUBE[[0, 1, 2, 3, 4, 6]], [(0, 1, 3, 2), (0, 2, 5, 4), (1, 4, 5, 3), (0, 4, 1), (2, 3, 5)])
    ),
    "ring": _ring(),
    "bin": _bin(),
    "peg": _peg(),
    "cone": Solid(_turned([(0, -1), (1, -1)], [(1, -1), (0, 1)])),
    "vase": Solid(_turned([(0, -1), VASE[0]], VASE, [VASE[-1], (0, 1)])),
    "stool": _boxes(
        Part("box", (1, 1, 0.12), (0, 0, 0.88)),
        *(Part("box", (0.14, 0.14, 0.88), (x, y, -0.12)) for x, y in product((-0.8, 0.8), repeat=2)),
    ),
    "floor": Solid(_flooring([(0, 0, 1, 1)])),
    "chequers": Solid(_flooring([(x, y, 1, 1) for x, y in product(range(18), repeat=2) if (x + y) % 2])),
    "boards": Solid(_flooring([(x / 2, 0, 0.25, 18) for x in range(36)])),
    "joints": Solid(
        _joined(
            [
                _flooring([(k, 0, 0.06, 18) for k in range(18)]),
                _flooring([(0, k, 18, 0.06) for k in range(18)], LIFT),
            ]
        )
    ),
    "walls": _walls([(0, 1)]),
    "panels": _walls([(k / 10 + 0.02, k / 10 + 0.08) for k in range(10)], low=0.25),
}
NAMES = tuple(SHAPES)
