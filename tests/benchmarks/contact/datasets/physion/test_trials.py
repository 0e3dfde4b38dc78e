import shutil

import h5py
import numpy as np
import pytest
import trimesh
from scipy.ndimage import binary_dilation

import readoutbench
from readoutbench import Settings, UserError
from readoutbench_benchmarks.contact.datasets import physion
from tests import physion_files as made

NAME = made.names(1)[0]
LAYOUTS = {
    "v1": ("Dominoes_readout_training_HDF5s", "Dominoes/hdf5s-redyellow", {"depth": False}),
    "v1.5": ("readout/dominoes_all_movies", "test/dominoes_all_movies", {"meshes": False}),
}


@pytest.fixture(autouse=True)
def no_downloads(tmp_path, monkeypatch):
    monkeypatch.setenv("READOUTBENCH_DATA", str(tmp_path / "data"))


def load(folder, **options):
    return physion.load(physion.recognise(folder), Settings(data=folder, data_option=options))


def one_trial(folder, release="v1", **how):
    return made.write_trial(folder / "test" / f"{NAME}.hdf5", True, release, **{"frames": 16} | how)


def world(scene, moment, body):
    return scene.bodies[body].mesh.vertices @ scene.rotations[moment, body].T + scene.positions[moment, body]


def pixels(camera, points):
    """Rows and columns, in a right-handed world: a mirrored scene would land on the wrong side."""
    ahead = np.subtract(camera.target, camera.position)
    ahead /= np.linalg.norm(ahead)
    right = np.cross(ahead, camera.up)
    x, y, z = ((points - camera.position) @ np.array([right, np.cross(right, ahead), ahead]).T).T
    scale = made.SIDE / 2 / np.tan(np.radians(camera.fov / 2)) / z
    return (made.SIDE / 2 - y * scale).astype(int), (made.SIDE / 2 + x * scale).astype(int)


def true_mask(frame, row):
    return (made.picture(*made.poses(frame, True))[1] == made.SEGMENTS[row]).all(-1)


@pytest.mark.parametrize("release", ["v1", "v1.5"])
@pytest.mark.parametrize("meshes", [True, False])
def test_projected_points_fall_on_their_objects_mask(tmp_path, release, meshes):
    one_trial(tmp_path, release, meshes=meshes)
    dataset = load(tmp_path)
    assert dataset.name == f"physion-{release}" and dataset.has_scene
    assert dataset.conditions["shapes"] == ("meshes" if meshes else "depth")
    scene = dataset.source(NAME).scene([2, 11])
    assert scene.objects() == [made.TARGET, made.ZONE, 0]
    assert [body.colour for body in scene.bodies] == [(0.5, 0.5, 0.5), (1, 1, 0), (1, 0, 0)]
    for moment, frame in enumerate([2, 11]):
        positions, quaternions = made.poses(frame, True)
        for row in range(3):
            points = world(scene, moment, row)
            # A little way in from the surface, since a corner itself may be thinner than a pixel.
            inner = 0.85 * points + 0.15 * points.mean(0)
            assert binary_dilation(true_mask(frame, row))[pixels(scene.camera, inner)].all()
            # And in three dimensions, every point is on the surface of the true box.
            local = made.rotate(quaternions[row] * [-1, -1, -1, 1], points[:, [0, 2, 1]] - positions[row])
            assert np.abs(local / made.SCALES[row] - [0, 0.5, 0]).max(1) == pytest.approx(0.5, abs=1e-3)
            assert len(points) >= 8


def test_faces_point_outwards_and_wrong_scales_are_mended(tmp_path):
    with h5py.File(one_trial(tmp_path), "r+") as file:
        file["static/scale"][...] = made.SCALES[[0, 2, 1]]
    for body, scale in zip(load(tmp_path).source(NAME).scene([0]).bodies, made.SCALES, strict=True):
        assert trimesh.Trimesh(body.mesh.vertices, body.mesh.faces).volume == pytest.approx(
            scale.prod(), 1e-4
        )


def test_cloth_follows_its_particles_and_a_shapeless_object_its_box(tmp_path):
    cloud = np.random.default_rng(0).normal(size=(20, 4))
    with h5py.File(one_trial(tmp_path), "r+") as file:
        del file["static/mesh/vertices_1"]
        for frame in range(16):
            file[f"frames/{frame:04d}/particles/2"] = cloud * (1 + frame)
    scene = load(tmp_path).source(NAME).scene([0, 3])
    assert world(scene, 1, made.TARGET) == pytest.approx(4 * cloud[:, [0, 2, 1]], abs=1e-5)
    assert np.ptp(world(scene, 0, made.ZONE), axis=0) == pytest.approx(made.SCALES[made.ZONE, [0, 2, 1]])


def test_the_cue_is_painted_on_the_masks_and_nowhere_else(tmp_path):
    one_trial(tmp_path, "v1.5")
    cued = load(tmp_path)
    plain = load(tmp_path, cue="no")
    assert (cued.conditions["cued"], plain.conditions["cued"]) == (True, "unknown")
    assert cued.source(NAME).digest != plain.source(NAME).digest
    [painted] = cued.source(NAME).frames([5])
    [stored] = plain.source(NAME).frames([5])
    assert (stored == made.picture(*made.poses(5, True))[0]).all()
    bystander, zone, target = (true_mask(5, row) for row in range(3))
    assert painted[target][:, 0].min() > 120 and not painted[target][:, 1:].any()
    assert len(np.unique(painted[target][:, 0])) > 1  # shading survives
    assert (painted[zone][:, 0] == painted[zone][:, 1]).all() and not painted[zone][:, 2].any()
    assert not np.ptp(painted[bystander], axis=1).any()  # it was nearly red
    assert (painted == stored)[~(bystander | zone | target)].all()


def test_training_trials_filed_as_test_are_refused(tmp_path):
    for name in made.names(2)[:2]:
        made.write_trial(tmp_path / "test" / f"{name}.hdf5", False, frames=1)
    (tmp_path / "labels.csv").write_text(
        ",ground truth outcome\n" + "".join(f"{n},True\n" for n in made.names(2))
    )
    with pytest.raises(UserError, match="probably training trials"):
        load(tmp_path)


def test_bad_trials_are_refused_by_name(tmp_path):
    path = one_trial(tmp_path, frames=3)
    other = made.write_trial(path.with_name(f"{NAME[:-1]}1.hdf5"), True, "v1.5", frames=1)
    with pytest.raises(UserError, match=r"0001\.hdf5: not of physion-v1;"):
        load(tmp_path)
    outside = other.rename(tmp_path / "elsewhere.h5")
    with h5py.File(path, "r+") as file:
        del file["frames/0001/labels"]
    with pytest.raises(UserError, match="no frames/0001/labels/target_contacting_zone"):
        load(tmp_path)
    with h5py.File(path, "r+") as file:
        file["frames/0001/labels"] = h5py.ExternalLink(str(outside), "frames/0000/labels")
    with pytest.raises(UserError, match="is an HDF5 link"):
        load(tmp_path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(UserError, match="not a whole HDF5 file"):
        load(tmp_path)


@pytest.mark.parametrize("release", LAYOUTS)
def test_trials_run_end_to_end(tmp_path, release):
    train, test, how = LAYOUTS[release]
    kinds = {t: made.write_trial(tmp_path / f"{t}.h5", t, release, frames=32, **how) for t in (True, False)}
    copy = tmp_path / "copy"
    for place, split, count in ((train, "train", 8), (test, "test", 2)):
        (copy / place).mkdir(parents=True)
        for name in made.names(count)[:count]:
            shutil.copy(kinds[made.label(name, split)], copy / place / f"{name}.hdf5")
    (copy / test / f"{NAME[:-5]}_temp_0009.hdf5").touch()

    touching = load(copy).table.set_index("id").loc[NAME]
    assert (touching.label, touching.contact_frame, touching.n_frames) == (True, made.CONTACT, 32)
    assert list(np.flatnonzero(touching.contacts)) == list(range(made.CONTACT, 32))
    for result in readoutbench.run(["pointcloud", "pixels"], "contact", "linear", None, data=copy):
        assert result.metrics["accuracy"].value == 1
        assert result.conditions["cued"] is True
    assert readoutbench.search("contact", data=copy).solved
