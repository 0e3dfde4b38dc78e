from itertools import permutations, product

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.transform import Rotation

from readoutbench import Settings, UserError
from readoutbench.registry import find_task
from readoutbench.registry.data import find_dataset
from readoutbench_benchmarks.sameness.datasets import polycubes, shapes

MATRICES = [
    np.eye(3)[list(order)] * signs for order in permutations(range(3)) for signs in product((1, -1), repeat=3)
]
ROTATIONS = np.array([matrix for matrix in MATRICES if np.linalg.det(matrix) > 0])
SHAPES = shapes.catalogue(3) + shapes.catalogue(4)


def up_to_rotation(cubes):
    return min(sorted((turned - turned.min(0)).tolist()) for turned in cubes @ ROTATIONS).__repr__()


def points(scene):
    return scene.bodies[0].mesh.vertices @ scene.rotations[0, 0].T + scene.positions[0, 0]


def test_shapes_are_distinct_chains_with_two_free_ends():
    assert len({up_to_rotation(shape.cubes()) for shape in SHAPES}) == len(SHAPES)
    for shape in SHAPES:
        cubes = shape.cubes()
        neighbours = (np.abs(cubes[:, None] - cubes).sum(-1) == 1).sum(1)
        assert len(np.unique(cubes, axis=0)) == {3: 10, 4: 13}[len(shape.arms)]
        assert neighbours.tolist() == [1, *[2] * (len(cubes) - 2), 1]
        assert up_to_rotation(shape.mirrored().cubes()) == up_to_rotation(-cubes)


@given(st.sampled_from(SHAPES), st.booleans())
def test_a_surface_encloses_its_cubes_about_their_centroid(shape, mirror):
    mesh = shapes.reflect(shapes.surface(shape)) if mirror else shapes.surface(shape)
    solid = trimesh.Trimesh(mesh.vertices, mesh.faces)
    assert solid.volume == pytest.approx(len(shape.cubes()), abs=1e-3)
    np.testing.assert_allclose(solid.center_mass, 0, atol=1e-4)


def test_test_shapes_are_handed_and_never_trained_on_in_either_hand():
    paired = [shape.cubes() for some in polycubes.objects().values() for shape in some]
    hands = {up_to_rotation(sign * cubes) for cubes in paired for sign in (1, -1)}
    trained = {up_to_rotation(shape.cubes()) for arms in (3, 4) for shape in polycubes.training_shapes(arms)}
    assert len(hands) == 2 * len(paired) and not hands & trained


def test_the_default_size_is_the_papers():
    dataset = polycubes.load(Settings())
    same = dataset.extras["pairs"].query("split == 'test' and same")
    assert same.melt("group", ["left", "right"]).groupby("group")["value"].nunique().tolist() == [20] * 10
    assert len(dataset.ids("train")) == 500 and len(dataset.for_training().ids("train")) == 25_000
    scene = dataset.source("train-00000").scene([0])
    assert np.linalg.norm(scene.camera.position) == 25 and scene.camera.fov == pytest.approx(39.6, abs=0.01)
    in_its_own_frame = np.array([light.position for light in scene.lights]) @ scene.rotations[0, 0]
    np.testing.assert_allclose(in_its_own_frame, 10 * np.vstack([np.eye(3), -np.eye(3)]), atol=1e-9)
    assert [light.power for light in scene.lights] == [2000] * 6


def test_pairs_differ_by_their_angle_and_mirror_pairs_by_a_reflection():
    dataset = polycubes.load(Settings(size="tiny"))
    for pair in dataset.extras["pairs"].itertuples():
        left, right = (points(dataset.source(name).scene([0])) for name in (pair.left, pair.right))
        half = np.array([0, 0, 1] if pair.axis == "horizontal plane" else [1, 0, 0]) * pair.angle / 2
        turn = Rotation.from_rotvec(half, degrees=True)
        upright = turn.apply(left) * [1 if pair.same else -1, 1, 1]
        np.testing.assert_allclose(turn.apply(upright), right, atol=1e-5)
        np.testing.assert_allclose((upright - upright[0] + 0.5) % 1, 0.5, atol=1e-4)


def test_training_directions_are_uniform_on_the_sphere():
    towards = np.array([polycubes.view(f"train-{n:05}").rotation[1] for n in range(1000)])
    for axis in ([1, 0, 0], [0, 0, 1], [0.6, 0.8, 0]):
        assert stats.kstest(towards @ axis, "uniform", (-1, 2)).pvalue > 0.01


def test_each_option_changes_the_picture_its_key_and_the_conditions():
    options = [{}, {"distance": "15"}, {"distance": "20-30"}, {"lighting": "fixed"}, {"lighting": "random"}]
    options += [{"texture": name} for name in ("plain", "checker", "random")]
    pictures = set()
    keys = set()
    for option in options:
        dataset = polycubes.load(Settings(size="tiny", data_option=option))
        assert dataset.conditions == {"size": "tiny", "renderer": "mitsuba", "grey": True, **option}
        source = dataset.source("train-00001")
        frame = source.frames([0], 64)[0]
        assert frame.max() > 100 and not frame[[0, -1]].any() and (frame == frame[..., :1]).all()
        pictures.add(frame.tobytes())
        keys.add(source.digest)
    assert len(pictures) == len(keys) == len(options)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"data_option": {"lightning": "fixed"}}, "Did you mean 'lighting'"),
        ({"data_option": {"texture": "wood"}}, "Unknown texture"),
        *(({"data_option": {"distance": text}}, "give metres") for text in ("far", "nan", "2", "30-20", "")),
        ({"data": "polycube"}, "Did you mean 'polycubes'"),
        ({"data": "ganis-kievit", "data_option": {"distance": "20"}}, "takes no data options"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(UserError, match=message):
        find_dataset(find_task("sameness"), Settings(**settings))
