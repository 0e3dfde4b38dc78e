"""Small datasets for the models that learn: a box glides past another, and drawing a frame costs nothing."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from readoutbench.datasets import Dataset
from readoutbench.scene import Body, Camera, Light, Mesh, Scene

FPS = 100


def box(side=0.4):
    import trimesh

    mesh = trimesh.creation.box((side, side, side))
    return Mesh(np.asarray(mesh.vertices, np.float32), np.asarray(mesh.faces, np.int32))


@dataclass(frozen=True)
class Glide:
    """The red box starts at a random speed, which friction takes away."""

    number: int

    @property
    def digest(self):
        return f"glide-{self.number}"

    def path(self, indices):
        speed, lane = np.random.default_rng(self.number).uniform([1.5, -0.6], [2.5, 0.6])
        return -1 + speed * (1 - np.exp(-2 * np.array(indices) / FPS)) / 2, lane

    def frames(self, indices, size=None):
        xs, lane = self.path(indices)
        frames = np.full((len(xs), 64, 64, 3), 60, np.uint8)
        row = round(26 + 25 * lane)
        for frame, x in zip(frames, xs, strict=True):
            frame[row : row + 14, round(34 + 30 * x) : round(48 + 30 * x)] = (240, 120, 40)
        return frames

    def scene(self, indices):
        xs, lane = self.path(indices)
        positions = np.array([[[0.0, 1.0, 0.2], [x, lane, 0.2]] for x in xs])
        bodies = (Body(box(), (0.9, 0.9, 0.1), "patient"), Body(box(), (0.9, 0.1, 0.1), "agent"))
        rotations = np.broadcast_to(np.eye(3), (len(xs), 2, 3, 3))
        camera = Camera((0.5, -3.0, 2.0), (0.0, 0.0, 0.2))
        light = Light((1.0, -2.0, 4.0), 300.0)
        return Scene(bodies, positions, rotations, camera, (light,), (0.3, 0.3, 0.3))


def toy_data(videos=True, count=12, first=0, **fields):
    """The last four stimuli are two for validation and two for the test."""
    table = pd.DataFrame({"id": [f"{first + n:03}" for n in range(count)]})
    table["split"] = ["train"] * (count - 4) + ["validation"] * 2 + ["test"] * 2
    table["group"] = table["id"]
    table["label"] = np.arange(count) % 2 == 0
    if videos:
        table["n_frames"] = 61
        table["fps"] = FPS
    return Dataset("toy", "1", table, lambda name: Glide(int(name)), **{"has_scene": True, **fields})
