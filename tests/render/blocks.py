"""Small scenes whose images can be worked out by hand."""

import numpy as np
import trimesh

from readoutbench.scene import Body, Camera, Light, Mesh, Scene

# From 10 m up, it sees 8 m of floor, with x to the right and y up the image.
OVERHEAD = Camera((0, 0, 10), (0, 0, 0), up=(0, 1, 0), fov=float(np.degrees(2 * np.arctan(0.4))))


def block(extents, colour, role="other"):
    box = trimesh.creation.box(extents)
    return Body(Mesh(box.vertices.astype(np.float32), box.faces.astype(np.int32)), colour, role)


def scene_of(bodies, positions, camera=OVERHEAD, lights=(), ambient=(0.0, 0.0, 0.0)):
    positions = np.array(positions, float).reshape(-1, len(bodies), 3)
    rotations = np.tile(np.eye(3), (*positions.shape[:2], 1, 1))
    return Scene(tuple(bodies), positions, rotations, camera, tuple(lights), ambient)


def over_a_floor(path, lamp=(0, 0, 4), camera=OVERHEAD):
    """A red cube of 1 m that follows a path above a grey floor."""
    bodies = [block((20, 20, 1), (0.5, 0.5, 0.5), "scenery"), block((1, 1, 1), (0.8, 0.0, 0.0))]
    return scene_of(
        bodies, [[(0, 0, -0.5), at] for at in path], camera, [Light(lamp, 600.0)], (0.1, 0.1, 0.1)
    )


def six_lamps(eye):
    bodies = [block((4, 1, 1), (0.8, 0.8, 0.8)), block((1, 1, 3), (0.4, 0.4, 0.4))]
    lamps = [Light(tuple(10 * sign * axis), 2000.0) for axis in np.eye(3) for sign in (1, -1)]
    return scene_of(bodies, [(0, 0, 0), (1.5, 0, 2)], Camera(eye, (0, 0, 0), fov=40), lamps)


def linear(image):
    value = np.asarray(image) / 255
    return np.where(value <= 0.04045, value / 12.92, ((value + 0.055) / 1.055) ** 2.4)
