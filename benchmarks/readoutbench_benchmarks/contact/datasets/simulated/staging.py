"""What surrounds the action: the camera, the light, the room, bystanding objects and everyone's colour."""

from __future__ import annotations

import colorsys
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from readoutbench.render.geometry import camera_axes, project
from readoutbench.scene import Camera, Light, Vector
from readoutbench_benchmarks.contact.datasets.simulated.physics import Thing, rotations
from readoutbench_benchmarks.contact.datasets.simulated.shapes import CUBE, LIFT, SHAPES, Part

RED = (0.8, 0.015, 0.015)
YELLOW = (0.85, 0.72, 0.02)
BYSTANDERS = ("box", "ball", "cylinder", "cone", "vase", "stool", "pyramid", "bin")
FLOOR_PATTERNS = ("chequers", "boards", "joints", None)
REACH = 3.2  # metres from the camera's target: bodies stay inside this, and the walls outside it
ROOM = 18.0
# Spread through a body, as fractions of its size: how many of these the camera sees is its visibility.
PROBES = CUBE * 0.5
# Boxes stand in for a body's parts when they hide another. One round a ramp would hide whatever is on it.
BLOCKS = {"ramp": (Part("box", (0.5, 1.0, 0.5), (-0.5, 0.0, -0.5)),)}
BOUNDS = {name: CUBE * np.abs(shape.mesh.vertices).max(0) for name, shape in SHAPES.items()}


def _placed(points: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """A body's own (..., P, 3) points at (..., 7) poses."""
    return points @ rotations(poses[..., 3:]).swapaxes(-1, -2) + poses[..., None, :3]


def _either_side(rng: Generator) -> int:
    return 1 if rng.random() < 0.5 else -1


def aim(rng: Generator, things: Sequence[Thing], first: np.ndarray) -> Camera:
    """A camera that frames the (N, 7) first poses, from either side. It knows nothing of what follows."""
    corners = np.array([BOUNDS[thing.shape] * thing.half for thing in things])
    points = _placed(corners, first).reshape(-1, 3)
    target = (points.min(0) + points.max(0)) / 2
    azimuth = np.radians(rng.uniform(35, 125)) * _either_side(rng)
    elevation = np.radians(rng.uniform(22, 42))
    fov = rng.uniform(42, 55)
    back = np.array(
        [np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)]
    )
    seen = (points - target) @ camera_axes(Camera(tuple(back), (0, 0, 0))).T
    spread = np.abs(seen[:, :2]).max(1) + rng.uniform(0.12, 0.3)
    distance = (spread / np.tan(np.radians(fov) / 2) - seen[:, 2]).max()
    return Camera(tuple(target + distance * back), tuple(target), fov=fov)


def in_view(camera: Camera, things: Sequence[Thing], poses: np.ndarray) -> bool:
    """Whether the agent stays in the picture, and every body in the room, at all of (T, N, 7) poses."""
    agent = _placed(0.8 * BOUNDS[things[0].shape] * things[0].half, poses[:, 0])
    strayed = np.linalg.norm(poses[..., :2] - camera.target[:2], axis=-1).max()
    off_centre = np.abs(project(camera, agent) - 0.5).max()
    return bool(off_centre < 0.5 and strayed < REACH - 0.3)


def bystanders(rng: Generator, camera: Camera, things: Sequence[Thing], poses: np.ndarray) -> list[Thing]:
    """Up to three objects in view, in front of the action or behind it, that nothing comes near."""
    on_plan = rng.uniform(-2.0, 2.0, (32, 2)) + camera.target[:2]
    spots = np.append(on_plan, np.full((32, 1), 0.2), axis=1)
    radii = np.array([np.linalg.norm(BOUNDS[thing.shape][0] * thing.half) for thing in things])
    distances = np.linalg.norm(spots[:, None, None, :2] - poses[..., :2], axis=-1)
    clearance = (distances - radii).min(axis=(1, 2))
    in_picture = np.abs(project(camera, spots) - 0.5).max(1) < 0.48
    wanted = rng.integers(1, 4)
    placed: list[Thing] = []
    for x, y, _ in spots[(clearance > 0.38) & in_picture].tolist():
        if len(placed) == wanted:
            break
        if all(np.hypot(x - other.position[0], y - other.position[1]) > 0.7 for other in placed):
            shape = BYSTANDERS[rng.integers(len(BYSTANDERS))]
            width = rng.uniform(0.13, 0.23)
            height = width if shape == "ball" else rng.uniform(0.15, 0.38)
            placed.append(Thing(shape, (width, width, height), (x, y, height), yaw=rng.uniform(0, np.pi)))
    return placed


def visibility(camera: Camera, things: Sequence[Thing], poses: np.ndarray) -> np.ndarray:
    """(T, 2): the share of the agent and of the patient that no other body's boxes hide."""
    agent, patient, *others = things
    probes = _placed(np.array([PROBES * agent.half, 1.4 * PROBES * patient.half]), poses[:, :2])
    owners = []
    centres = []
    halves = []
    for n, thing in enumerate(others, start=2):
        for part in BLOCKS.get(thing.shape, SHAPES[thing.shape].parts):
            owners.append(n)
            centres.append(np.multiply(part.centre, thing.half))
            halves.append(np.multiply(part.half, thing.half))

    # The camera and then the probes, in each box's own frame: (T, boxes, 1 + probes, 3).
    boxes = poses[:, owners]
    eyes = np.tile(camera.position, (len(poses), 1, 1))
    ends = np.concatenate([eyes, probes.reshape(len(poses), -1, 3)], 1)
    local = (ends[:, None] - boxes[:, :, None, :3]) @ rotations(boxes[..., 3:]) - np.array(centres)[:, None]
    eye = local[:, :, :1]
    rays = local[:, :, 1:] - eye + 1e-12

    # A ray is inside a box while it is between all three pairs of faces. It reaches its probe at 1.
    middle = -eye / rays
    span = np.array(halves)[:, None] / np.abs(rays)
    enter = (middle - span).max(-1)
    leave = (middle + span).min(-1)
    hidden = ((enter < leave) & (enter < 1) & (leave > 0)).any(1)
    return 1 - hidden.reshape(len(poses), 2, -1).mean(-1)


def _cool(rng: Generator, saturation: tuple[float, float], value: tuple[float, float]) -> Vector:
    """A colour from green through blue to violet, so that none is mistaken for red or yellow."""
    return colorsys.hsv_to_rgb(rng.uniform(0.36, 0.76), rng.uniform(*saturation), rng.uniform(*value))


def colour(rng: Generator, thing: Thing) -> Vector:
    if thing.role == "agent":
        return RED
    if thing.role == "patient":
        return YELLOW
    return _cool(rng, (0.3, 0.95), (0.2, 0.8))


def _bearing(camera: Camera) -> float:
    return float(np.arctan2(camera.position[1] - camera.target[1], camera.position[0] - camera.target[0]))


def room(rng: Generator, camera: Camera) -> list[tuple[Thing, Vector]]:
    """A floor and the corner of two walls that faces the camera, with their colours."""
    yaw = _bearing(camera) - np.radians(rng.uniform(10, 80))
    axes = np.array([[np.cos(yaw), np.sin(yaw)], [-np.sin(yaw), np.cos(yaw)]])
    corner = camera.target[:2] - rng.uniform(REACH, 4.2, 2) @ axes

    def piece(shape: str, half: Vector, inset: float = 0.0, z: float = 0.0) -> Thing:
        x, y = corner + inset * axes.sum(0)
        return Thing(shape, half, (x, y, z), "scenery", yaw=yaw)

    ground = _cool(rng, (0.0, 0.55), (0.1, 0.42))
    wall = _cool(rng, (0.0, 0.25), (0.45, 0.8))
    if rng.random() < 0.25:
        ground = colorsys.hsv_to_rgb(0.07, rng.uniform(0.2, 0.4), rng.uniform(0.12, 0.3))
    r, g, b = np.multiply(ground, rng.uniform(0.7, 0.88))
    pieces = [
        (piece("floor", (ROOM, ROOM, 1), z=-LIFT), ground),
        (piece("walls", (ROOM, ROOM, 6), z=-LIFT), wall),
        (piece("walls", (ROOM, ROOM, 0.16), inset=0.01), _cool(rng, (0.0, 0.1), (0.15, 0.85))),
    ]
    pattern = FLOOR_PATTERNS[rng.integers(len(FLOOR_PATTERNS))]
    if pattern:
        cell = rng.uniform(0.7, 1.0)
        pieces.append((piece(pattern, (cell, cell, 1)), (r, g, b)))
    if rng.random() < 0.6:
        pieces.append((piece("panels", (ROOM, ROOM, 2.2), inset=0.005), _cool(rng, (0.1, 0.5), (0.3, 0.85))))
    return pieces


def lighting(rng: Generator, camera: Camera) -> tuple[Light, Vector]:
    """A lamp to one side of the camera, and the sky's radiance."""
    bearing = _bearing(camera) + np.radians(rng.uniform(20, 65)) * _either_side(rng)
    out = REACH - 0.1
    height = rng.uniform(3.5, 5.0)
    position = (camera.target[0] + out * np.cos(bearing), camera.target[1] + out * np.sin(bearing), height)
    power = rng.uniform(0.65, 0.95) * 4 * np.pi**2 * (out**2 + height**2)
    warmth = rng.uniform(-0.08, 0.08)
    sky = rng.uniform(0.22, 0.38)
    return Light(position, power, (1 + warmth, 1.0, 1 - warmth)), (sky, sky, sky)
