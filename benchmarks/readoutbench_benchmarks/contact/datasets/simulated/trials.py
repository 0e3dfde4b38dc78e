"""One trial: arranged, simulated, judged fit for use, and kept as a record of fixed size."""

from __future__ import annotations

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from readoutbench.scene import Body, Camera, Light, Role, Scene
from readoutbench_benchmarks.contact.datasets.simulated import staging
from readoutbench_benchmarks.contact.datasets.simulated.physics import (
    N_FRAMES,
    STEPS_A_FRAME,
    Thing,
    rotations,
    simulate,
)
from readoutbench_benchmarks.contact.datasets.simulated.scenarios import SCENARIOS
from readoutbench_benchmarks.contact.datasets.simulated.shapes import NAMES, SHAPES

CUTOFF_FRAME = 46
TOUCHING = 0.002  # metres
NEAREST_MISS = 0.03  # metres: about two pixels at 224 px
BRIEFEST_CONTACT = 5  # frames
CAMERA_TRIES = 3
MOST_SIMULATED = 5
MOST_BODIES = 13
ROLES: tuple[Role, ...] = ("agent", "patient", "other", "scenery")

BODY = np.dtype([("shape", "u1"), ("role", "u1"), ("half", "f4", 3), ("colour", "f4", 3), ("pose", "f4", 7)])
RECORD = np.dtype(
    [
        ("number", "i4"),
        ("contacts", "?", N_FRAMES),
        ("gap", "f4"),  # the least over the video
        ("n_bodies", "u1"),
        ("bodies", BODY, MOST_BODIES),
        ("n_simulated", "u1"),
        ("poses", "f4", (N_FRAMES, MOST_SIMULATED, 7)),
        ("view", "f4", (5, 3)),  # camera, target, lamp, lamp's colour, sky
        ("fov", "f4"),
        ("power", "f4"),
    ]
)


def _framed(rng: Generator, things: list[Thing], poses: np.ndarray) -> tuple[Camera, list[Thing]] | None:
    """A camera and bystanders that leave the agent and the patient in sight, if a few tries find them."""
    for _ in range(CAMERA_TRIES):
        camera = staging.aim(rng, things, poses[0])
        if not staging.in_view(camera, things, poses[::5]):
            continue
        extras = staging.bystanders(rng, camera, things, poses[::3])
        moving = poses[::15]
        extra_poses = np.reshape([extra.pose for extra in extras], (-1, 7))
        still = np.tile(extra_poses, (len(moving), 1, 1))
        seen = staging.visibility(camera, things + extras, np.concatenate([moving, still], axis=1))
        if seen.min() >= 0.25 and seen.mean(0).min() >= 0.6:
            return camera, extras
    return None


def trial(
    split: str, scenario: str, number: int, labels: Sequence[bool] = (False, True)
) -> np.ndarray | None:
    """A `RECORD`. None if the outcome is unclear, too early or hidden, or is not among `labels`."""
    rng = np.random.default_rng([zlib.crc32(split.encode()), zlib.crc32(scenario.encode()), number])
    things = SCENARIOS[scenario](rng)
    simulated = simulate(things)
    if simulated is None:
        return None
    poses, gaps = simulated
    contacts = gaps[::STEPS_A_FRAME] <= TOUCHING
    clear = contacts.sum() >= BRIEFEST_CONTACT or gaps.min() >= NEAREST_MISS
    too_early = gaps[: CUTOFF_FRAME * STEPS_A_FRAME].min() <= TOUCHING
    if not clear or too_early or contacts.any() not in labels:
        return None

    framed = _framed(rng, things, poses)
    if framed is None:
        return None
    camera, extras = framed
    bodies = [(thing, staging.colour(rng, thing)) for thing in things + extras]
    bodies += staging.room(rng, camera)
    lamp, sky = staging.lighting(rng, camera)

    record = np.zeros((), RECORD)
    record["number"] = number
    record["contacts"] = contacts
    record["gap"] = max(gaps.min(), 0)
    record["n_bodies"] = len(bodies)
    record["n_simulated"] = len(things)
    record["bodies"][: len(bodies)] = [
        (NAMES.index(thing.shape), ROLES.index(thing.role), thing.half, colour, thing.pose)
        for thing, colour in bodies
    ]
    record["poses"][:, : len(things)] = poses
    record["view"] = (camera.position, camera.target, lamp.position, lamp.colour, sky)
    record["fov"] = camera.fov
    record["power"] = lamp.power
    return record


def scene(record: np.ndarray) -> Scene:
    """A record's scene, at every frame."""
    rows = record["bodies"][: record["n_bodies"]]
    simulated = record["n_simulated"]
    poses = np.tile(rows["pose"], (N_FRAMES, 1, 1))
    moved = record["poses"][:, :simulated]
    turns = np.tile(rotations(rows["pose"][:, 3:]), (N_FRAMES, 1, 1, 1))
    poses[:, :simulated] = moved
    turns[:, :simulated] = rotations(moved[..., 3:])
    bodies = []
    for row in rows:
        mesh = SHAPES[NAMES[row["shape"]]].sized(row["half"])
        bodies.append(Body(mesh, tuple(row["colour"].tolist()), ROLES[row["role"]]))
    eye, target, lamp, tint, sky = map(tuple, record["view"].tolist())
    camera = Camera(eye, target, fov=float(record["fov"]))
    light = Light(lamp, float(record["power"]), tint)
    return Scene(tuple(bodies), poses[..., :3], turns, camera, (light,), sky)
