"""Which parts of a picture can differ from one moment to the next.

Light does not bounce, so a body changes only the pixels in which it shows, and those in which its shadow
does. Both are bounded by convex outlines, which err only by being too large.
An outline is how far a shape reaches in each of `DIRECTIONS`, in a picture that runs from 0 to 1.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from readoutbench.render.geometry import camera_axes
from readoutbench.scene import Scene

# The second half are the opposites of the first. None is upright, so each bounds a row to the left or right.
HALF = 16
ANGLES = (np.arange(2 * HALF) + 0.5) * np.pi / HALF
DIRECTIONS = np.stack([np.cos(ANGLES), np.sin(ANGLES)], axis=1)
RIGHTWARD = DIRECTIONS[:, 0] > 0
# A ray to a light starts a little off its surface: under this many metres, within 10 m of the origin.
RAY_OFFSET = 1e-3
MARGIN = 1 / 1500  # of the picture's width, for that offset and for rounding
# A smooth body with more faces than this takes shadows anywhere in its outline, and not plane by plane.
MOST_SMOOTH_FACES = 100


def changed_cells(scene: Scene, size: int, cell: int) -> np.ndarray:
    """(T - 1, rows, columns): whether each square of `cell` pixels can differ from the moment before."""
    count = len(scene.positions)
    side = -(-size // cell)
    changed = np.zeros((count - 1, side, side), bool)
    moved = np.array([scene.moved(moment) for moment in range(1, count)])
    moving: np.ndarray = np.any(moved, axis=0)
    if not moving.any():
        return changed
    reach = _Reach(scene, moving)
    for n in np.flatnonzero(moving).tolist():
        touched = np.zeros((count, side, side), bool)
        moments, outlines = map(np.concatenate, zip(*reach.of(n), strict=True))
        for moment, cells in zip(moments, _cells(outlines, side, cell / size), strict=True):
            touched[moment] |= cells
        changed |= (touched[:-1] | touched[1:]) & moved[:, n, None, None]
    return changed


def _cells(outlines: np.ndarray, side: int, width: float) -> np.ndarray:
    """(K, side, side): the cells that each of K outlines meets. `width` is a cell's share of the picture."""
    across, down = DIRECTIONS.T
    centres = (np.arange(side) + 0.5) * width
    # A cell meets an outline if its centre is inside the outline widened by half a cell.
    widened = outlines + np.abs(DIRECTIONS).sum(1) * width / 2 + MARGIN
    limits = (widened[:, :, None] - down[:, None] * centres) / across[:, None]
    left = limits[:, ~RIGHTWARD].max(1)
    right = limits[:, RIGHTWARD].min(1)
    return (left[..., None] <= centres) & (centres <= right[..., None])


def _meet(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Whether two outlines may overlap."""
    return (first + np.roll(second, HALF, axis=-1) > -2 * MARGIN).all(-1)


@dataclass(frozen=True)
class _Planes:
    """K flat parts of still bodies that a light may fall on. Each normal is on the light's side."""

    normals: np.ndarray  # (K, 3)
    offsets: np.ndarray  # (K,): a point's height above a plane is `normal @ point - offset`
    outlines: np.ndarray  # (K, directions)


class _Reach:
    """Outlines of what the moving bodies of a scene can touch. Points are columns: (..., 3, P)."""

    def __init__(self, scene: Scene, moving: np.ndarray) -> None:
        camera = scene.camera
        self.eye = np.array(camera.position, float)
        scale = 0.5 / np.tan(np.radians(camera.fov) / 2)
        self.lens = np.diag([scale, -scale, 1]) @ camera_axes(camera)

        self.vertices = []  # (T, 3, V) for a moving body, and (1, 3, V) for a still one
        self.shown = {}  # (T, directions), for the bodies that are not taken plane by plane
        triangles = [np.empty((0, 3, 3))]
        smooth = [np.empty(0, bool)]
        for n, body in enumerate(scene.bodies):
            mesh = body.mesh
            moments = slice(None) if moving[n] else slice(1)
            turned = scene.rotations[moments, n].astype(float) @ mesh.vertices.T
            vertices = turned + scene.positions[moments, n, :, None]
            self.vertices.append(vertices)
            if moving[n] or (mesh.smooth and len(mesh.faces) > MOST_SMOOTH_FACES):
                self.shown[n] = np.broadcast_to(self._outline(vertices), (len(scene.positions), 2 * HALF))
            else:
                triangles.append(vertices[0].T[mesh.faces])
                smooth.append(np.full(len(mesh.faces), mesh.smooth))
        self.lowest = min(vertices[:, 2].min() for vertices in self.vertices) - RAY_OFFSET
        self.lights = [np.array(light.position, float) for light in scene.lights]
        self.planes = [
            self._planes(np.concatenate(triangles), np.concatenate(smooth), light) for light in self.lights
        ]

    def _outline(self, points: np.ndarray) -> np.ndarray:
        """(..., directions). It has no end if a point is NaN, or behind the camera."""
        seen = self.lens @ (points - self.eye[:, None])
        depth = np.where(seen[..., 2:, :] > 1e-6, seen[..., 2:, :], np.nan)
        along = DIRECTIONS[:HALF] @ (0.5 + seen[..., :2, :] / depth)
        reach = np.concatenate([along.max(-1), -along.min(-1)], axis=-1)
        return np.where(np.isnan(reach), np.inf, reach)

    def _planes(self, triangles: np.ndarray, smooth: np.ndarray, light: np.ndarray) -> _Planes:
        """From (faces, corners, 3) points, and whether each face is shaded as part of a curved surface."""
        corner = triangles[:, 0]
        normals = np.cross(triangles[:, 1] - corner, triangles[:, 2] - corner)
        faces_light = (normals * (light - corner)).sum(1) > 0
        faces_camera = (normals * (self.eye - corner)).sum(1) > 0
        # A flat face shows no shadow unless it is turned to both.
        kept = (faces_light & faces_camera) | (smooth & normals.any(1))
        normals = np.where(faces_light[:, None], normals, -normals)[kept]
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        equations = np.c_[normals, (normals * corner[kept]).sum(1)].round(5)

        distinct, plane_of_face = np.unique(equations, axis=0, return_inverse=True)
        outlines = np.full((len(distinct), 2 * HALF), -np.inf)
        np.maximum.at(outlines, plane_of_face.ravel(), self._outline(triangles[kept].swapaxes(1, 2)))
        return _Planes(distinct[:, :3], distinct[:, 3], outlines)

    def of(self, n: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """(K,) moments with (K, directions) outlines: of body n itself, and then of its shadows."""
        vertices = self.vertices[n]
        yield np.arange(len(vertices)), self.shown[n]
        for light, planes in zip(self.lights, self.planes, strict=True):
            # The space that it shades runs from the body down to the lowest point of the scene.
            rays = vertices - light[:, None]
            fall = np.where(rays[:, 2:] < -1e-9, rays[:, 2:], np.nan)
            ends = vertices + rays * ((self.lowest - vertices[:, 2:]) / fall)
            sweep = np.maximum(self.shown[n], self._outline(ends))
            for other, shown in self.shown.items():
                if other != n:
                    moments = np.flatnonzero(_meet(sweep, shown))
                    yield moments, np.minimum(sweep, shown)[moments]

            moments, hit = np.nonzero(_meet(sweep[:, None], planes.outlines))
            shaded = np.concatenate([vertices, ends], axis=2)
            heights = (planes.normals[hit, None] @ shaded[moments])[:, 0] - planes.offsets[hit, None]
            misses = (heights.min(1) > RAY_OFFSET) | (heights.max(1) < -RAY_OFFSET)
            moments = moments[~misses]
            hit = hit[~misses]
            shadows = self._shadows(rays[moments], light, planes.normals[hit], planes.offsets[hit])
            yield moments, np.minimum(shadows, np.minimum(sweep[moments], planes.outlines[hit]))

    def _shadows(
        self, rays: np.ndarray, light: np.ndarray, normals: np.ndarray, offsets: np.ndarray
    ) -> np.ndarray:
        """(K, directions): outlines of where (K, 3, V) rays from a light meet each of K planes."""
        descent = -(normals[:, None] @ rays)
        descent[descent < 1e-9] = np.nan
        steps = rays / descent
        light_height = (normals @ light - offsets)[:, None, None]
        on_plane = light[:, None] + steps * light_height
        just_above = on_plane - steps * RAY_OFFSET
        return np.maximum(self._outline(on_plane), self._outline(just_above))
