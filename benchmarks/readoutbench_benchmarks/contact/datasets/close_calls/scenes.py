"""A clip as a small record, and the scene that it stands for."""

from __future__ import annotations

import zlib
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from readoutbench.scene import Body, Camera, Light, Scene, Vector
from readoutbench_benchmarks.contact.datasets.simulated import staging
from readoutbench_benchmarks.contact.datasets.simulated.physics import Thing, rotations
from readoutbench_benchmarks.contact.datasets.simulated.scenarios import MAT, SCENARIOS
from readoutbench_benchmarks.contact.datasets.simulated.shapes import SHAPES

CLIP_FRAMES = 16
MOST_SIMULATED = 6
# These never leave the floor, where the outline of red on yellow is the whole answer. They run on a platform.
RAISED = ("dominoes", "collide", "roll")
CLIP = np.dtype(
    [
        ("number", "i4"),  # the trial's
        ("contacts", "?", CLIP_FRAMES),
        ("gap", "f4"),  # the least over the clip
        ("poses", "f4", (CLIP_FRAMES, MOST_SIMULATED, 7)),
        ("eye", "f4", 3),
        ("target", "f4", 3),
        ("lamp", "f4", 3),
        ("fov", "f4"),
    ]
)


def _raised(rng: Generator, things: list[Thing]) -> list[Thing]:
    """The same action on a platform, which ends just past it and above a mat."""
    agent, patient, *others = things
    others = [thing for thing in others if thing.shape == "ramp" or not thing.fixed]
    height = rng.uniform(0.2, 0.48)
    start = min(thing.position[0] - thing.half[0] for thing in others) - 0.1
    edge = max(agent.position[0], -0.1) + rng.uniform(0.1, 0.42)
    half = ((edge - start) / 2, 0.46 if others[0].fixed else 0.3, height / 2)
    platform = Thing("box", half, (edge - half[0], 0.0, half[2]), friction=0.01, fixed=True)
    mat = replace(
        patient,
        half=(1.25 * patient.half[0], 1.25 * patient.half[1], MAT / 2),
        position=(edge + rng.uniform(0.0, 0.4), patient.position[1], MAT / 2),
    )

    def lifted(thing: Thing) -> Thing:
        x, y, z = thing.position
        return replace(thing, position=(x, y, z + height))

    return [lifted(agent), mat, *map(lifted, others), platform]


def arranged(split: str, scenario: str, number: int) -> tuple[list[Thing], Generator]:
    """A trial's bodies and its random numbers. No trial of `simulated` has the same seed."""
    words = [zlib.crc32(word.encode()) for word in ("close-calls", split, scenario)]
    rng = np.random.default_rng([*words, number])
    things = SCENARIOS[scenario](rng)
    if scenario in RAISED:
        things = _raised(rng, things)
    return things, rng


def _lighting(rng: Generator, clip: np.ndarray) -> tuple[Light, Vector]:
    """The lamp and the sky. Exposure and the depth of shadows vary, so that no one colour means shadow."""
    exposure, shade, warmth = rng.uniform((0.65, 0.2, -0.08), (1.15, 0.45, 0.08)).tolist()
    power = exposure * (1 - shade) * 4 * np.pi**2 * float(np.square(clip["lamp"] - clip["target"]).sum())
    sky = exposure * shade
    lamp = Light(tuple(clip["lamp"].tolist()), 1.25 * power, (1 + warmth, 1.0, 1 - warmth))
    return lamp, (sky, sky, sky)


def scene(split: str, scenario: str, clip: np.ndarray) -> Scene:
    """A `CLIP`'s scene, at every frame. Its colours, room and light know nothing of the label."""
    things, rng = arranged(split, scenario, int(clip["number"]))
    moving = clip["poses"][:, : len(things)]
    target = clip["target"]
    camera = Camera(tuple(clip["eye"].tolist()), tuple(target.tolist()), fov=float(clip["fov"]))
    room = staging.room(rng, camera)
    lamp, sky = _lighting(rng, clip)
    ahead = (target - clip["eye"])[:2]
    behind = [
        extra
        for extra in staging.bystanders(rng, camera, things, moving[::5])
        if (extra.position[:2] - moving[-1, 0, :2]) @ ahead > 0
    ]
    coloured = [(thing, staging.colour(rng, thing)) for thing in things + behind] + room
    poses = np.tile(np.array([thing.pose for thing, _ in coloured], np.float32), (CLIP_FRAMES, 1, 1))
    poses[:, : len(things)] = moving
    bodies = tuple(
        Body(SHAPES[thing.shape].sized(thing.half), colour, thing.role) for thing, colour in coloured
    )
    return Scene(bodies, poses[..., :3], rotations(poses[..., 3:]), camera, (lamp,), sky)
