from dataclasses import replace

import mujoco
import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from readoutbench_benchmarks.contact.datasets.simulated.physics import Thing, describe, rotations, simulate
from readoutbench_benchmarks.contact.datasets.simulated.scenarios import SCENARIOS
from readoutbench_benchmarks.contact.datasets.simulated.shapes import SHAPES

BALL = Thing("ball", (0.1, 0.1, 0.1), (0, 0, 1.4), "agent")
SLAB = Thing("box", (1, 1, 0.05), (0, 0, 0.05), "patient", fixed=True)


def test_a_ball_falls_as_gravity_says_and_each_gap_belongs_to_its_frame():
    poses, gaps = simulate([BALL, SLAB])
    heights = poses[:, 0, 2]
    seconds = np.arange(151) / 100
    assert heights[:45] == pytest.approx(1.4 - 9.81 / 2 * seconds[:45] ** 2, abs=0.012)
    assert gaps[::2] == pytest.approx(np.minimum(heights - 0.2, 0.3), abs=2e-4)
    assert seconds[np.argmax(gaps[::2] <= 0)] == pytest.approx(np.sqrt(2 * 1.2 / 9.81), abs=0.01)
    assert heights[-1] == pytest.approx(0.2, abs=0.001)


def test_bodies_that_start_inside_each_other_or_a_gap_that_jumps_give_no_trial():
    assert simulate([replace(BALL, position=(0, 0, 0.15)), SLAB]) is None
    assert simulate([replace(BALL, velocity=(0, 0, -20)), SLAB]) is None


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_gap_agrees_with_the_simulators_list_of_contacts(scenario):
    touched = 0
    for seed in range(8):
        things = SCENARIOS[scenario](np.random.default_rng(seed))
        simulated = simulate(things)
        if simulated is None:
            continue
        model = mujoco.MjModel.from_xml_string(describe(things))
        data = mujoco.MjData(model)
        pair = {model.body("agent").id, model.body("patient").id}
        for poses, gap in zip(simulated[0], simulated[1][::2], strict=True):
            data.qpos = poses[[not thing.fixed for thing in things]].ravel()
            mujoco.mj_kinematics(model, data)
            mujoco.mj_collision(model, data)
            touching = pair in map(set, model.geom_bodyid[data.contact.geom].tolist())
            assert gap <= 0.002 if touching else gap > -0.001
            touched += touching
    assert touched > 10


@given(st.tuples(*[st.floats(-3, 3)] * 3))
def test_quaternions_turn_as_scipy_turns_them(turn):
    rotation = Rotation.from_rotvec(turn)
    assert rotations(np.roll(rotation.as_quat(), 1)) == pytest.approx(rotation.as_matrix(), abs=1e-9)


@pytest.mark.parametrize("shape", ["box", "ball", "egg", "cylinder", "pyramid", "ramp", "ring", "bin", "peg"])
def test_what_is_drawn_is_what_collides(shape):
    half = (0.2, 0.2, 0.2) if shape in ("ball", "ring") else (0.2, 0.2, 0.3)
    mesh = SHAPES[shape].mesh
    drawn = trimesh.Trimesh(mesh.vertices * half, mesh.faces)
    assert drawn.volume > 0, "its faces turn inwards"
    probe = Thing("ball", (0.01, 0.01, 0.01), (0, 0, 5), "agent")
    model = mujoco.MjModel.from_xml_string(
        describe([probe, Thing(shape, half, (0, 0, 2), "patient", fixed=True)])
    )
    data = mujoco.MjData(model)
    for direction in np.random.default_rng(0).normal(size=(12, 3)):
        point = 0.45 * direction / np.linalg.norm(direction)
        data.qpos[:3] = np.add(point, (0, 0, 2))
        mujoco.mj_forward(model, data)
        distance = trimesh.proximity.closest_point_naive(drawn, [point])[1][0]
        assert data.sensordata[0] == pytest.approx(min(distance - 0.01, 0.3), abs=0.01)
