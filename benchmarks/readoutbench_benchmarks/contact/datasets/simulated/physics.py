"""Rigid bodies on a floor, simulated by MuJoCo."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from readoutbench.scene import Role, Vector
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
    role: Role = "other"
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
        cos_yaw = np.cos(self.yaw / 2)
        sin_yaw = np.sin(self.yaw / 2)
        cos_tilt = np.cos(self.tilt / 2)
        sin_tilt = np.sin(self.tilt / 2)
        quaternion = (cos_yaw * cos_tilt, cos_yaw * sin_tilt, sin_yaw * sin_tilt, sin_yaw * cos_tilt)
        return (*self.position, *quaternion)


def rotations(quaternions: np.ndarray) -> np.ndarray:
    """(..., 4) unit quaternions, w first, as (..., 3, 3) matrices."""
    w = quaternions[..., 0, None, None]
    axis = quaternions[..., 1:]
    signs = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]], axis.dtype)
    cross_product = axis[..., [[0, 2, 1], [2, 0, 0], [1, 0, 0]]] * signs
    outer_product = axis[..., :, None] * axis[..., None, :]
    return (2 * w * w - 1) * np.eye(3, dtype=axis.dtype) + 2 * (outer_product + w * cross_product)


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
        geoms = "".join(_geom(thing, part, name) for part in shape.parts)
        bodies.append(
            f'<body name="{name}" pos="{_numbers(pose[:3])}" quat="{_numbers(pose[3:])}">'
            f"{joint}{geoms}</body>"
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


def simulate(things: Sequence[Thing], n_frames: int = N_FRAMES) -> tuple[np.ndarray, np.ndarray] | None:
    """(n_frames, N, 7) poses, and the gap between agent and patient at every step. None if it is unsound."""
    import mujoco
    from mujoco import rollout

    model = mujoco.MjModel.from_xml_string(describe(things))
    data = mujoco.MjData(model)
    moving = [n for n, thing in enumerate(things) if not thing.fixed]
    data.qvel = [speed for n in moving for speed in (*things[n].velocity, *things[n].spin)]
    mujoco.mj_forward(model, data)
    starts_inside_another = data.ncon and data.contact.dist.min() < -0.002
    if starts_inside_another:
        return None
    start = np.concatenate([[0.0], data.qpos, data.qvel])
    # A step's sensors describe the state before it.
    states, sensed = rollout.rollout(model, data, start, nstep=(n_frames - 1) * STEPS_A_FRAME + 1)
    gaps = sensed[0, :, 0]
    # A jump in the gap is a failure of the distance sensor, and would be labelled as contact.
    closing_speed = np.abs(np.diff(gaps)).max() * FPS * STEPS_A_FRAME
    if data.warning.number.any() or closing_speed > FASTEST:
        return None
    frames = np.vstack([start, states[0]])[:-1:STEPS_A_FRAME]
    poses = np.tile(np.array([thing.pose for thing in things], np.float32), (n_frames, 1, 1))
    poses[:, moving] = frames[:, 1 : 1 + model.nq].reshape(n_frames, -1, 7)
    # Rounding stills a resting body's tremor, which would have it drawn again in every frame.
    return poses.round(4), gaps
