"""The seven scenarios, each as a random arrangement of bodies. The action runs towards +x.

None is told the outcome. Speeds, directions and frictions, which one frame cannot show, vary widely enough to
decide most trials. The order in which random numbers are drawn is part of the dataset.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from readoutbench_benchmarks.contact.datasets.simulated.physics import Thing
from readoutbench_benchmarks.contact.datasets.simulated.shapes import BIN_FLOOR, RING_TUBE

MAT = 0.006  # metres thick
SOLIDS = ("box", "box", "ball", "egg", "cylinder", "pyramid")


def _pick(rng: Generator, options: tuple[str, ...]) -> str:
    return options[rng.integers(len(options))]


def _solid(rng: Generator, x: float, y: float, floor: float = 0.0, shapes: tuple[str, ...] = SOLIDS) -> Thing:
    """A body of about 30 cm that stands on `floor`."""
    shape = _pick(rng, shapes)
    a, b, c = rng.uniform(0.13, 0.19, 3).tolist()
    halves = {"ball": (a, a, a), "egg": (1.3 * a, a, a), "cylinder": (a, a, c), "box": (a, b, c)}
    half = halves.get(shape, (1.2 * a, 1.2 * a, 1.1 * c))
    position = (x, y, floor + half[2])
    return Thing(shape, half, position, yaw=rng.uniform(0, np.pi), friction=rng.uniform(0.25, 0.6))


def _agent(thing: Thing) -> Thing:
    return replace(thing, role="agent")


def _patient(rng: Generator, edge: float, y: float, low_objects: float = 0.2) -> Thing:
    """A mat, or at that rate a low block or disc, whose near edge is at x = `edge`."""
    shape = _pick(rng, ("box", "box", "cylinder"))
    a = rng.uniform(0.36, 0.55)
    b = rng.uniform(0.4, 0.62)
    height = rng.uniform(0.05, 0.1) if rng.random() < low_objects else MAT
    half = (a, b, height / 2) if shape == "box" else (b, b, height / 2)
    position = (edge + half[0], y, height / 2)
    return Thing(shape, half, position, "patient", yaw=rng.normal(0, 0.12), friction=0.6, fixed=True)


def _mat_beneath(rng: Generator, x: float, y: float) -> Thing:
    a, b = rng.uniform(0.65, 0.85, 2).tolist()
    return Thing("box", (a, b, MAT / 2), (x, y, MAT / 2), "patient", friction=0.6, fixed=True)


def _heading(speed: float, angle: float, up: float = 0.0) -> tuple[float, float, float]:
    return (speed * np.cos(angle), speed * np.sin(angle), up)


def _thrown(rng: Generator, thing: Thing, x: float, y: float, seconds: float) -> Thing:
    """The body, tumbling on a path that comes down to 30 cm at (x, y) after that long."""
    start = thing.position
    velocity = (
        (x - start[0]) / seconds,
        (y - start[1]) / seconds,
        (0.3 - start[2]) / seconds + 4.9 * seconds,
    )
    a, b, c = rng.normal(0, 1.5, 3).tolist()
    return replace(thing, velocity=velocity, spin=(a, b, c), tilt=rng.normal(0, 0.3))


def _pushed(thing: Thing, rate: float) -> Thing:
    """The body, turning about the bottom edge of its own +x face."""
    forward, _, up = thing.half
    return replace(thing, spin=(0.0, rate, 0.0), velocity=_heading(rate * up, thing.yaw, rate * forward))


def dominoes(rng: Generator) -> list[Thing]:
    """A push runs down a row of dominoes, or dies out. The agent is the last."""
    half = (rng.uniform(0.045, 0.06), rng.uniform(0.13, 0.18), rng.uniform(0.25, 0.31))
    row = []
    x = 0.0
    for _ in range(rng.integers(3, 5)):
        position = (x, rng.normal(0, 0.05), half[2])
        row.append(Thing("box", half, position, yaw=rng.normal(0, 0.15), friction=rng.uniform(0.3, 0.5)))
        x += half[2] * rng.uniform(1.0, 1.55)
    gently = rng.random() < 0.4
    rate = rng.uniform(0.4, 1.0) if gently else rng.uniform(1.8, 4.5)
    row[0] = _pushed(row[0], rate)
    last = row.pop()
    patient = _patient(rng, last.position[0] + rng.uniform(0.3, 0.66), rng.normal(0, 0.28))
    return [_agent(last), patient, *row]


def support(rng: Generator) -> list[Thing]:
    """The agent tops a tower, which a ball may bring down. The tower stands on the mat or beside it."""
    on_mat = rng.random() < 0.5
    patient = _mat_beneath(rng, rng.uniform(0, 0.4), rng.normal(0, 0.15))
    if not on_mat:
        patient = _patient(rng, rng.uniform(0.25, 0.4), rng.normal(0, 0.2))
    tower = []
    x = 0.0
    top = MAT if on_mat else 0.0
    for _ in range(2):
        a = rng.uniform(0.1, 0.13)
        c = rng.uniform(0.14, 0.2)
        tower.append(Thing("box", (a, a, c), (x, 0.0, top + c), yaw=rng.normal(0, 0.3), friction=0.7))
        x = x + rng.normal(0.02, 0.025)
        top = top + 2 * c
    agent = _agent(_solid(rng, x, rng.normal(0, 0.02), top))
    ball = _solid(rng, -rng.uniform(0.7, 0.9), rng.normal(0, 0.15), rng.uniform(0.4, 0.6), ("ball",))
    aim = np.arctan2(-ball.position[1], -ball.position[0]) + rng.normal(0, 0.12)
    ball = replace(ball, velocity=_heading(rng.uniform(1.5, 2.8), aim, rng.uniform(0.6, 1.7)), density=700.0)
    return [agent, patient, *tower, ball]


def collide(rng: Generator) -> list[Thing]:
    """A sliding or rolling body strikes the agent, squarely, glancingly or not at all."""
    agent = replace(_agent(_solid(rng, 0.0, 0.0)), friction=rng.uniform(0.12, 0.3))
    probe = _solid(rng, -rng.uniform(0.75, 1.0), rng.normal(0, 0.12), shapes=("ball", "box", "cylinder"))
    aim = np.arctan2(-probe.position[1], -probe.position[0]) + rng.normal(0, 0.14)
    probe = replace(probe, velocity=_heading(rng.uniform(1.6, 3.1), aim), density=900.0, friction=0.15)
    return [agent, _patient(rng, rng.uniform(0.55, 0.75), rng.normal(0, 0.25)), probe]


def contain(rng: Generator) -> list[Thing]:
    """The agent is thrown at a bin on the mat, or rides in one that slides off a platform."""
    a = rng.uniform(0.33, 0.38)
    c = rng.uniform(0.11, 0.13)
    if rng.random() < 0.5:
        container = Thing("bin", (a, a, c), (0.0, 0.0, MAT + c), yaw=rng.uniform(0, np.pi))
        agent = _agent(_solid(rng, -rng.uniform(0.9, 1.2), rng.normal(0, 0.3), rng.uniform(0.5, 0.8)))
        agent = _thrown(rng, agent, rng.normal(-0.05, 0.33), rng.normal(0, 0.33), rng.uniform(0.52, 0.68))
        return [agent, _mat_beneath(rng, rng.normal(0.1, 0.1), rng.normal(0, 0.1)), container]
    height = rng.uniform(0.5, 0.7)
    platform = Thing("box", (0.5, 0.45, height / 2), (-0.5, 0.0, height / 2), friction=0.1, fixed=True)
    velocity = _heading(rng.uniform(0.9, 2.3), rng.normal(0, 0.12))
    position = (-rng.uniform(0.35, 0.5), 0.0, height + c)
    container = Thing("bin", (a, a, c), position, yaw=rng.normal(0, 0.2), velocity=velocity, friction=0.12)
    agent = _agent(_solid(rng, position[0] + rng.normal(0, 0.03), 0.0, height + BIN_FLOOR * c))
    patient = _patient(rng, rng.uniform(0.25, 0.6), rng.normal(0, 0.15), low_objects=0)
    return [replace(agent, velocity=velocity), patient, container, platform]


def drop(rng: Generator) -> list[Thing]:
    """The agent falls on or near an obstacle beside the patient."""
    obstacle = _solid(
        rng, rng.normal(0, 0.1), rng.normal(0, 0.15), shapes=("box", "pyramid", "ramp", "cylinder")
    )
    agent = _agent(_solid(rng, rng.normal(0.1, 0.25), rng.normal(0, 0.2), rng.uniform(1.0, 1.3)))
    agent = _thrown(rng, agent, rng.normal(0.2, 0.38), rng.normal(0, 0.38), rng.uniform(0.5, 0.62))
    return [agent, _patient(rng, rng.uniform(0.35, 0.5), rng.normal(0, 0.2)), obstacle]


def link(rng: Generator) -> list[Thing]:
    """The agent is a ring round a peg, which is pushed and may topple and shed it."""
    size = rng.uniform(0.4, 0.48)
    radius = rng.uniform(0.2, 0.25)
    on_mat = rng.random() < 0.4
    floor = MAT if on_mat else 0.0
    peg = Thing("peg", (size, size, size), (0.0, 0.0, floor + size), yaw=rng.normal(0, 0.6), friction=0.6)
    rate = rng.uniform(0.8, 3.2 if on_mat else 4.0)
    peg = replace(peg, spin=(0.0, rate, 0.0), velocity=_heading(rate * size, peg.yaw, rate * 0.4 * size))
    lift = rng.uniform(1.0, 1.8) * size
    position = (rng.normal(0, 0.01), rng.normal(0, 0.01), floor + lift + RING_TUBE * radius)
    velocity = _heading(rate * lift, peg.yaw, rng.uniform(0.5, 2.2))
    ring = Thing("ring", (radius, radius, radius), position, "agent", tilt=rng.normal(0, 0.15), friction=0.25)
    patient = _patient(rng, rng.uniform(0.3, 0.6), rng.normal(0, 0.2))
    if on_mat:
        patient = _mat_beneath(rng, rng.uniform(0.2, 0.45), rng.normal(0, 0.1))
    return [replace(ring, velocity=velocity, density=200.0), patient, peg]


def roll(rng: Generator) -> list[Thing]:
    """The agent rolls or slides down a ramp, sometimes towards a ledge."""
    length = rng.uniform(0.45, 0.55)
    height = rng.uniform(0.14, 0.22)
    ramp = Thing("ramp", (length, 0.45, height), (-length, 0.0, height), friction=0.05, fixed=True)
    slope = np.arctan(height / length)
    agent = _agent(_solid(rng, 0.0, 0.0, shapes=("ball", "ball", "egg", "box", "cylinder")))
    along = rng.uniform(1.4, 1.75) * length
    clear = agent.half[2] + 0.001
    position = (
        -along + clear * np.sin(slope),
        rng.normal(0, 0.1),
        along * np.tan(slope) + clear * np.cos(slope),
    )
    speed = rng.uniform(-0.9, 1.6)
    velocity = (speed * np.cos(slope), rng.normal(0, 0.55), -speed * np.sin(slope))
    # A quarter turn lays its own x axis across the ramp, so that `tilt` follows the slope.
    agent = replace(
        agent,
        position=position,
        velocity=velocity,
        yaw=np.pi / 2,
        tilt=slope,
        friction=rng.uniform(0.05, 0.24),
    )
    things = [agent, _patient(rng, rng.uniform(0.35, 0.55), rng.normal(0, 0.2)), ramp]
    if rng.random() < 0.3:
        half = (0.04, rng.uniform(0.2, 0.35), rng.uniform(0.02, 0.05))
        things.append(Thing("box", half, (0.18, rng.normal(0, 0.3), half[2]), friction=0.1, fixed=True))
    return things


# Each gives the agent, the patient, then at most three more.
SCENARIOS: dict[str, Callable[[Generator], list[Thing]]] = {
    arrange.__name__: arrange for arrange in (dominoes, support, collide, contain, drop, link, roll)
}
