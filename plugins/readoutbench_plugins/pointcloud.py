"""The idealised representation: points on each object's surface, from the scene's meshes and poses."""

from itertools import product

import numpy as np

from readoutbench.cache.code import code_digest
from readoutbench.datasets import SNIPPET_SECONDS, frame_count
from readoutbench.protocols import Batch, Tokens
from readoutbench.scene import Mesh, Scene

POINTS = 20
CHANNELS = 6
# Towards a cube's corners and faces. The vertices furthest along them outline the shape.
DIRECTIONS = np.array([d for d in product((-1, 0, 1), repeat=3) if np.count_nonzero(d) in (1, 3)], np.float32)
SPREAD = POINTS - len(DIRECTIONS)
ALONG = (np.arange(SPREAD) + 0.5) / SPREAD
BARYCENTRIC = np.random.default_rng(0).dirichlet(np.ones(3), SPREAD)


def surface_points(mesh: Mesh) -> np.ndarray:
    """(20, 3): a shape's extreme vertices, then points spread over it in proportion to area."""
    extremes = mesh.vertices[(mesh.vertices @ DIRECTIONS.T).argmax(0)]
    if not len(mesh.faces):
        return np.concatenate([extremes, mesh.vertices[(ALONG * len(mesh.vertices)).astype(int)]])
    corners = mesh.vertices[mesh.faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas = np.linalg.norm(normals, axis=1).cumsum()
    chosen = corners[np.searchsorted(areas, ALONG * areas[-1])]
    return np.concatenate([extremes, (BARYCENTRIC[..., None] * chosen).sum(1)])


class PointCloud:
    """The idealised input: each object's surface points, with x, y, z, r, g, b."""

    needs = "scenes"
    layers = ("points",)
    point_channels = CHANNELS
    batch_size = 256

    def __init__(self, *, frames: int | str | None = None) -> None:
        self.frames = frame_count(frames, "--rep-option frames")
        self.frame_step = None if self.frames else SNIPPET_SECONDS

    def fingerprint(self) -> str:
        return code_digest(__name__)

    def provenance(self) -> dict[str, str]:
        return {"weights": "none"}

    def encode(self, batch: Batch) -> Tokens:
        """One token for each object and moment, object by object: the agent, the patient, the rest."""
        scenes: list[Scene] = list(batch.inputs)
        moments = len(batch.times)
        most = max(len(scene.objects()) for scene in scenes)
        cloud = np.zeros((len(scenes), most, moments, POINTS, CHANNELS), np.float32)
        mask = np.zeros(cloud.shape[:2], bool)
        shapes: dict[int, np.ndarray] = {}
        for row, scene in enumerate(scenes):
            objects = scene.objects()
            bodies = [scene.bodies[n] for n in objects]
            shapes |= {id(b.mesh): surface_points(b.mesh) for b in bodies if id(b.mesh) not in shapes}
            local = np.stack([shapes[id(body.mesh)] for body in bodies])
            world = local @ scene.rotations[:, objects].swapaxes(2, 3) + scene.positions[:, objects, None]
            own = cloud[row, : len(objects)]
            own[..., :3] = world.swapaxes(0, 1)
            own[..., 3:] = np.array([body.colour for body in bodies])[:, None, None]
            mask[row, : len(objects)] = True
        coordinates = np.full((most, moments, 4), np.nan, np.float32)
        coordinates[..., 0] = batch.times
        coordinates[..., 3] = np.arange(most)[:, None]
        values = cloud.reshape(len(scenes), most * moments, -1)
        return Tokens(values, coordinates.reshape(-1, 4), mask.repeat(moments, 1))
