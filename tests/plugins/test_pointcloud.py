import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

import readoutbench
from readoutbench.scene import Body, Camera, Mesh, Scene
from readoutbench_plugins.pointcloud import PointCloud


def test_points_lie_on_each_posed_object_and_carry_its_colour():
    box = trimesh.creation.box((2, 4, 6))
    mesh = Mesh(box.vertices, box.faces)
    bodies = (
        Body(mesh, (0, 0, 1), "scenery"),
        Body(mesh, (1, 1, 0), "patient"),
        Body(mesh, (1, 0, 0), "agent"),
    )
    positions = np.random.default_rng(0).normal(size=(2, 3, 3))
    rotations = Rotation.from_rotvec(positions.reshape(-1, 3)).as_matrix().reshape(2, 3, 3, 3)
    scene = Scene(bodies, positions, rotations, Camera((9, 9, 9), (0, 0, 0)))
    tokens = PointCloud().encode(readoutbench.Batch([scene], times=(0.0, 0.15)))
    np.testing.assert_allclose(tokens.coordinates[:, [0, 3]], [[0, 0], [0.15, 0], [0, 1], [0.15, 1]])
    cloud = tokens.values.reshape(2, 2, -1, 6)
    for token, body in enumerate([2, 1]):
        local = (cloud[token, 1, :, :3] - positions[1, body]) @ rotations[1, body]
        np.testing.assert_allclose(np.abs(local / (1, 2, 3)).max(1), 1, atol=1e-5)
        np.testing.assert_allclose(np.ptp(local, axis=0), (2, 4, 6), atol=1e-5)
        np.testing.assert_allclose(cloud[token, 1, :, 3:] - bodies[body].colour, 0, atol=1e-6)


def test_it_passes_the_checks():
    assert "batch independence" in readoutbench.check("pointcloud")
