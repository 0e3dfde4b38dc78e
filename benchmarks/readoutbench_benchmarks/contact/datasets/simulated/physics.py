"""Rigid bodies on a floor, simulated by MuJoCo."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from readoutbench.scene import Vector
from readoutbench_benchmarks.contact.datasets.simulated.shapes import SHAPES, Part

FPS = 100
N_FRAMES = 151
STEPS_A_FRAME = 2
FAR = 0.3  # metres: larger gaps are reported as this
FASTEST = 10.0  # metres a second: well above any body's speed
ROLLING = {"ball", "egg", "cylinder"}


@dataclass(frozen=True)
class Thing:
    """A body at the first frame. Metres, seconds and radians."""

    shape: str
    half: Vector
    position: Vector
    role: str = "other"
    yaw: float = 0.0
    tilt: float = 0.0  # about its own x axis
    velocity: Vector = (0.0, 0.0, 0.0)
    spin: Vector = (0.0, 0.0, 0.0)  # about its own axes
    density: float = 500.0
    friction: float = 0.5
    fixed: bool = False

    @property
    def pose(self) -> tuple[float, ...]:
        """Position, then a quaternion with w first."""
        c = np.cos(self.yaw / 2)
        s = np.sin(self.yaw / 2)
        ct = np.cos(self.tilt / 2)
        st = np.sin(self.tilt / 2)
        return (*self.position, c * ct, c * st, s * st, s * ct)


def rotations(quaternions: np.ndarray) -> np.ndarray:
    """(..., 4) unit quaternions, w first, as (..., 3, 3) matrices."""
    w = quaternions[..., 0, None, None]
    v = quaternions[..., 1:]
    cross = v[..., [[0, 2, 1], [2, 0, 0], [1, 0, 0]]] * np.array(
        [[0, -1, 1], [1, 0, -1], [-1, 1, 0]], v.dtype
    )
    return (2 * w * w - 1) * np.eye(3, dtype=v.dtype) + 2 * (v[..., :, None] * v[..., None, :] + w * cross)


def _numbers(values: Any) -> str:
    return " ".join(f"{value:.6f}" for value in values)


def _geom(thing: Thing, part: Part, name: str) -> str:
    x, y, z = (a * b for a, b in zip(part.half, thing.half, strict=True))
    centre = [a * b for a, b in zip(part.centre, thing.half, strict=True)]
    size = {"sphere": (x,), "cylinder": (x, z), "capsule": (y, x - y)}.get(part.kind, (x, y, z))
    form = f'mesh="{name}"' if part.kind == "mesh" else f'size="{_numbers(size)}"'
    if part.kind == "capsule":
        form += f' zaxis="{_numbers((np.cos(part.yaw), np.sin(part.yaw), 0))}"'
    rolling = 'condim="6"' if thing.shape in ROLLING and not thing.fixed else ""
    return (
        f'<geom type="{part.kind}" {form} pos="{_numbers(centre)}" density="{thing.density:.1f}" {rolling} '
        f'friction="{thing.friction:.4f} 0.01 0.018"/>'
    )


def describe(things: Sequence[Thing]) -> str:
    """The MJCF model. A contact has the larger of its two frictions, so the floor leaves that to the body."""
    meshes = []
    bodies = []
    for n, thing in enumerate(things):
        shape = SHAPES[thing.shape]
        name = thing.role if thing.role in ("agent", "patient") else f"body{n}"
        if shape.parts[0].kind == "mesh":
            corners = shape.mesh.vertices * thing.half
            meshes.append(f'<mesh name="{name}" vertex="{_numbers(corners.flat)}"/>')
        pose = thing.pose
        joint = "" if thing.fixed else "<freejoint/>"
        bodies.append(
            f'<body name="{name}" pos="{_numbers(pose[:3])}" quat="{_numbers(pose[3:])}">'
            f"{joint}{''.join(_geom(thing, p, name) for p in shape.parts)}</body>"
        )
    step = 1 / FPS / STEPS_A_FRAME
    return f"""<mujoco>
        <option timestep="{step}" tolerance="1e-4" ls_tolerance="0.1" ccd_tolerance="1e-4"/>
        <size memory="2M"/>
        <default><geom solref="{2.5 * step} 0.8"/></default>
        <asset>{"".join(meshes)}</asset>
        <worldbody><geom type="plane" size="0 0 1" friction="0.01 0 0"/>{"".join(bodies)}</worldbody>
        <sensor><distance body1="agent" body2="patient" cutoff="{FAR}"/></sensor>
    </mujoco>"""


def simulate(things: Sequence[Thing]) -> tuple[np.ndarray, np.ndarray] | None:
    """(N_FRAMES, N, 7) poses, and the gap between agent and patient at every step. None if it is unsound."""
    import mujoco
    from mujoco import rollout

    model = mujoco.MjModel.from_xml_string(describe(things))
    data = mujoco.MjData(model)
    moving = [n for n, thing in enumerate(things) if not thing.fixed]
    data.qvel = [speed for n in moving for speed in (*things[n].velocity, *things[n].spin)]
    mujoco.mj_forward(model, data)
    if data.ncon and data.contact.dist.min() < -0.002:
        return None
    start = np.concatenate([[0.0], data.qpos, data.qvel])
    # A step's sensors describe the state before it.
    states, gaps = rollout.rollout(model, data, start, nstep=(N_FRAMES - 1) * STEPS_A_FRAME + 1)
    # A jump in the gap is a failure of the distance sensor, and would be labelled as contact.
    if data.warning.number.any() or np.abs(np.diff(gaps[0, :, 0])).max() * FPS * STEPS_A_FRAME > FASTEST:
        return None
    frames = np.vstack([start, states[0]])[:-1:STEPS_A_FRAME]
    poses = np.tile(np.array([thing.pose for thing in things], np.float32), (N_FRAMES, 1, 1))
    poses[:, moving] = frames[:, 1 : 1 + model.nq].reshape(N_FRAMES, -1, 7)
    # Rounding stills a resting body's tremor, which would have it drawn again in every frame.
    return poses.round(4), gaps[0, :, 0]
