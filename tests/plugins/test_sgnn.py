from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from readoutbench import Batch, Settings, UserError
from readoutbench.scene import Body, Camera, Mesh, Scene
from readoutbench_plugins.sgnn import Sgnn
from readoutbench_plugins.sgnn.particles import join, particles
from tests.toy_videos import Glide, box, toy_data

REP = Sgnn(untrained=True)
TIMES = (0.0, 0.05)


def collision(height=0.25, gap=0.1):
    """Two tumbling boxes that close in on each other, at two moments."""
    bodies = (Body(box(), (1, 0, 0), "agent"), Body(box(0.3), (1, 1, 0), "patient"))
    start = np.array([[0, 0, height], [0.35 + gap, 0.03, height + 0.07]])
    positions = np.stack([start, start + np.array([[0.04, 0.01, 0.02], [-0.02, 0, -0.03]])])
    turns = Rotation.from_rotvec(np.random.default_rng(0).normal(0, 0.1, (4, 3))).as_matrix()
    return Scene(bodies, positions, turns.reshape(2, 2, 3, 3), Camera((3, 0, 1), (0, 0, 0)))


def moved(scene, turn, shift):
    return replace(scene, positions=scene.positions @ turn.T + shift, rotations=turn @ scene.rotations)


@torch.no_grad()
def future(scene, steps=2):
    network = REP.network()
    graph, positions = join([particles(scene, network.spacing, network.bonds)], "cpu")
    simulation = network.simulate(graph, positions[1], (positions[1] - positions[0]) / 0.05)
    return list(islice(simulation, steps))[-1][1].numpy()


def mismatch(scene, turn, shift):
    return np.abs(future(moved(scene, turn, shift)) - (future(scene) @ turn.T + shift)).max()


@settings(max_examples=12)
@given(st.floats(-np.pi, np.pi), st.tuples(*[st.floats(-3, 3)] * 3))
def test_dynamics_follow_translations_and_turns_about_gravity(angle, shift):
    turn = Rotation.from_euler("z", angle).as_matrix()
    assert mismatch(collision(), turn, np.array([*shift[:2], 0])) < 1e-4
    assert mismatch(collision(height=5), turn, np.array(shift)) < 1e-4


@settings(max_examples=12)
@given(st.floats(-np.pi, np.pi), st.floats(0.5, 3))
def test_dynamics_do_not_follow_turns_about_other_axes(bearing, angle):
    turn = Rotation.from_rotvec(angle * np.array([np.cos(bearing), np.sin(bearing), 0])).as_matrix()
    centre = np.array([0, 0, 5])  # far above the floor, so that gravity alone breaks the symmetry
    assert mismatch(collision(height=5), turn, centre - turn @ centre) > 2e-3


def test_bodies_stay_rigid():
    start = particles(collision(), 0.18, 3)
    before = start.positions[1, start.owner == 0]
    after = future(collision(), 10)[start.owner == 0]
    spans = [np.linalg.norm(points[:, None] - points, axis=2) for points in (before, after)]
    np.testing.assert_allclose(*spans, atol=1e-4)
    assert np.abs(after - before).max() > 0.05


def test_the_rigid_fit_recovers_a_known_motion():
    graph, positions = join([particles(collision(), 0.18, 3)], "cpu")
    np.testing.assert_allclose(graph.move_rigidly(*positions), positions[1], atol=1e-5)


def test_particles_cover_a_surface_and_contacts_match_brute_force():
    cube = particles(Glide(0).scene([0]), 0.2, 3)
    local = cube.positions[0, cube.owner == 1] - [0, 1, 0.2]
    assert len(local) == 3**3 - 1
    np.testing.assert_allclose(np.abs(local).max(1), 0.2, atol=1e-6)
    graph, positions = join([particles(collision(), 0.18, 3)] * 2, "cpu")
    near = (torch.cdist(positions[0], positions[0]) < 0.27) & (graph.owner[:, None] == graph.owner ^ 1)
    assert near.any()
    assert sorted(graph.contacts(positions[0], 0.27).T.tolist()) == near.nonzero().tolist()


def test_tokens_are_for_each_object_and_moment_and_feel_their_neighbours():
    point = Body(Mesh(np.zeros((1, 3), np.float32), np.zeros((0, 3), np.int32)), (0, 0, 1))
    close = collision()
    crowded = Scene(
        (point, *close.bodies),
        close.positions[:, [0, 0, 1]] + [[5], [0], [0]],
        close.rotations[:, [0, 0, 1]],
        close.camera,
    )
    scenes = [close, crowded, collision(gap=2), collision(gap=3)]
    tokens = REP.encode(Batch(scenes, ("objects",), TIMES, rollout=0.2))["objects"]
    np.testing.assert_allclose(tokens.coordinates[:4, 0], [0, 0.05, 0.15, 0.25], atol=1e-6)
    assert tokens.coordinates[:, 3].tolist() == [0] * 4 + [1] * 4 + [2] * 4
    assert tokens.mask.sum(1).tolist() == [8, 12, 8, 8]
    agent = tokens.values[:, :4]
    np.testing.assert_allclose(agent[0], agent[1], atol=1e-4)
    np.testing.assert_allclose(agent[2], agent[3], atol=1e-4)
    assert np.abs(agent[0] - agent[2]).max() > 0.01


def test_it_learns_friction(tmp_path):
    rep = Sgnn().trained(toy_data(), Settings(size="tiny", device="cpu"), tmp_path)
    score = rep.provenance()["held_out"]["next_step_rmse"]
    assert score["value"] < score["baseline"]
    assert len(list(tmp_path.glob("*.png"))) == 3


@pytest.mark.parametrize(
    ("data", "cause"), [({"videos": False}, "still"), ({"has_scene": False}, "frames alone")]
)
def test_data_without_moving_scenes_is_refused(data, cause):
    with pytest.raises(UserError, match=cause):
        REP.trained(toy_data(**data), Settings())
