"""Particles on the surfaces of a scene's objects, and the graphs that join them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from readoutbench.scene import Scene
from readoutbench_plugins.sgnn.geometric import scatter

MOST_CELLS = 48  # along one side of an object: a larger one gets a wider spacing
SAMPLES_A_CELL = 40


@lru_cache(maxsize=256)
def _shape(
    vertex_bytes: bytes, face_bytes: bytes, spacing: float, bonds: int
) -> tuple[np.ndarray, np.ndarray]:
    """A mesh's (P, 3) particles, and (2, E) edges into each from its nearest `bonds`.

    A lattice spans the mesh's bounding box, and each of its nodes near the surface gives one particle: the
    point of the surface that lies closest.
    """
    points = np.frombuffer(vertex_bytes, np.float32).reshape(-1, 3)
    low = points.min(0)
    extent = np.ptp(points, axis=0)
    spacing = max(spacing, float(extent.max()) / MOST_CELLS)
    corners = points[np.frombuffer(face_bytes, np.int32).reshape(-1, 3)]
    if len(corners):
        sides = corners[:, 1:] - corners[:, :1]
        areas = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1).cumsum() / 2
        count = min(int(SAMPLES_A_CELL * areas[-1] / spacing**2) + 1, 500_000)
        chosen = corners[np.searchsorted(areas, (np.arange(count) + 0.5) / count * areas[-1])]
        mixes = np.random.default_rng(0).dirichlet(np.ones(3), count)
        points = np.concatenate([points, np.einsum("nc,ncx->nx", mixes, chosen)])
    cells = np.round(extent / spacing)
    where = (points - low) * cells / np.maximum(extent, 1e-9)
    order = np.square(where - where.round()).sum(1).argsort(kind="stable")
    nodes = where.round()[order] @ (MOST_CELLS + 1.0) ** np.arange(3)
    _, closest = np.unique(nodes, return_index=True)
    particles = points[order[closest]].astype(np.float32)
    wanted = min(bonds + 1, len(particles))
    _, nearest = KDTree(particles).query(particles, range(1, wanted + 1))
    neighbours = nearest[:, 1:]  # the very nearest is the particle itself
    receivers = np.arange(len(particles)).repeat(neighbours.shape[1])
    return particles, np.stack([neighbours.ravel(), receivers])


@dataclass(frozen=True)
class Particles:
    """One scene. Objects are numbered as `Scene.objects` lists them."""

    positions: np.ndarray  # (T, P, 3)
    owner: np.ndarray  # (P,) object numbers, ascending
    bonds: np.ndarray  # (2, E) within objects, fixed because they are rigid


def particles(scene: Scene, spacing: float, bonds: int) -> Particles:
    clouds = []
    edges = []
    first = 0
    for n in scene.objects():
        mesh = scene.bodies[n].mesh
        vertices = np.asarray(mesh.vertices, np.float32)
        faces = np.asarray(mesh.faces, np.int32)
        local, joins = _shape(vertices.tobytes(), faces.tobytes(), spacing, bonds)
        clouds.append(local @ scene.rotations[:, n].swapaxes(1, 2) + scene.positions[:, n, None])
        edges.append(joins + first)
        first += len(local)
    owner = np.arange(len(clouds)).repeat([cloud.shape[1] for cloud in clouds])
    return Particles(np.concatenate(clouds, 1).astype(np.float32), owner, np.concatenate(edges, 1))


@dataclass(frozen=True)
class Graph:
    """Several scenes side by side. No edge joins two of them."""

    owner: Tensor  # (P,) object numbers, running on across scenes
    bonds: Tensor  # (2, E)
    scene: np.ndarray  # (P,)
    objects: int

    def per_object(self, values: Tensor, reduce: str = "mean") -> Tensor:
        return scatter(values, self.owner, 0, self.objects, reduce)

    def per_particle(self, values: Tensor) -> Tensor:
        return values.index_select(0, self.owner)

    def contacts(self, positions: Tensor, radius: float) -> Tensor:
        """(2, E) edges, both ways, between particles of different objects that lie within `radius`."""
        apart = np.column_stack([positions.float().cpu().numpy(), self.scene * 2.0 * radius])
        pairs = KDTree(apart, balanced_tree=False).query_pairs(radius, output_type="ndarray").T
        owner = self.owner.cpu().numpy()
        pairs = pairs[:, owner[pairs[0]] != owner[pairs[1]]]
        return torch.from_numpy(np.concatenate([pairs, pairs[::-1]], 1)).to(self.owner)

    def move_rigidly(self, positions: Tensor, targets: Tensor) -> Tensor:
        """Turn and shift each object so that its particles come closest to `targets` (Kabsch's method)."""
        centres = self.per_particle(self.per_object(targets))
        arms = positions - self.per_particle(self.per_object(positions))
        covariance = self.per_object(arms[:, :, None] * (targets - centres)[:, None]).cpu().double()
        left, _, right = torch.linalg.svd(covariance)
        left[:, :, 2] *= torch.linalg.det(left @ right)[:, None]
        return centres + (arms[:, :, None] * self.per_particle((left @ right).to(arms))).sum(1)


def join(scenes: Sequence[Particles], device: torch.device) -> tuple[Graph, Tensor]:
    """The scenes' graph, and the (T, P, 3) positions of all their particles."""
    sizes = [len(scene.owner) for scene in scenes]
    firsts = np.cumsum([0, *sizes])
    objects = np.cumsum([0, *(scene.owner[-1] + 1 for scene in scenes)])
    owner = np.concatenate([scene.owner + objects[n] for n, scene in enumerate(scenes)])
    bonds = np.concatenate([scene.bonds + firsts[n] for n, scene in enumerate(scenes)], 1)
    positions = np.concatenate([scene.positions for scene in scenes], 1)
    graph = Graph(
        owner=torch.from_numpy(owner).to(device),
        bonds=torch.from_numpy(bonds).to(device),
        scene=np.arange(len(scenes)).repeat(sizes),
        objects=int(objects[-1]),
    )
    return graph, torch.from_numpy(positions).to(device)
