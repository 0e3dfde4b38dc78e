import pandas as pd
import pytest
import trimesh

from readoutbench.errors import UserError
from readoutbench.settings import Settings
from readoutbench_benchmarks.contact.baselines import cue_pixels, gap
from readoutbench_benchmarks.contact.datasets import CloseCalls, Simulated
from readoutbench_benchmarks.contact.datasets.close_calls import dataset as module

TINY = Settings(size="tiny")


@pytest.fixture(scope="module")
def dataset():
    return CloseCalls().load(TINY)


def test_clips_are_150_ms_and_balanced_in_each_scenario_and_split(dataset):
    table = dataset.table
    assert table["split"].value_counts().to_dict() == {"train": 56, "validation": 28, "test": 28}
    assert table.groupby(["split", "scenario"])["label"].mean().tolist() == [0.5] * 21
    assert ((table["n_frames"] - 1) / table["fps"] == 0.15).all()
    assert [row[-1] for row in table["contacts"]] == list(table["label"]) == list(table["least_gap"] < 0.06)
    assert not dataset.notes and not dataset.ranked


def test_the_list_fills_every_size_and_uses_each_trial_once():
    listed = pd.read_csv(module.LIST)
    for (split, _), pairs in listed.groupby(["split", "scenario"]):
        assert len(pairs) == module.SIZES["default"][split]
        assert pd.concat([pairs["miss_number"], pairs["touch_number"]]).is_unique
    assert listed.groupby(["split", "scenario"]).ngroups == 21


def test_models_learn_from_simulateds_videos_which_hold_no_clips_trial(dataset):
    videos = dataset.for_training()
    own = Simulated().load(TINY)
    pd.testing.assert_frame_equal(videos.table, own.table)
    assert videos.describe() == own.describe()
    assert all(videos.source(name).digest == own.source(name).digest for name in own.table["id"])

    def agents(data):
        return {data.source(name).scene([0]).bodies[0].mesh.vertices.tobytes() for name in data.table["id"]}

    assert len(agents(dataset) | agents(videos)) == len(dataset.table) + len(videos.table)


def test_the_drawn_surfaces_meet_in_the_last_frame_when_the_label_says_so(dataset):
    for row in dataset.table.itertuples():
        scene = dataset.source(row.id).scene([15])
        agent, patient = (
            trimesh.Trimesh(
                body.mesh.vertices @ scene.rotations[0, n].T + scene.positions[0, n], body.mesh.faces
            )
            for n, body in enumerate(scene.bodies[:2])
        )
        nearest = trimesh.proximity.closest_point_naive(
            patient, agent.vertices[agent.vertices[:, 2].argsort()[:30]]
        )[1]
        assert nearest.min() < 0.02 if row.label else nearest.min() > 0.045, row.id


def test_red_meets_yellow_in_every_picture(dataset):
    for name in dataset.ids("validation"):
        red, yellow = cue_pixels(dataset.source(name).frames([15], 224)[0])
        assert len(red) > 200 and gap(red, yellow) <= 3 / 224, name


def test_clips_that_this_machine_does_not_repeat_are_left_out_or_refused(empty_cache, tmp_path, monkeypatch):
    listed = pd.read_csv(module.LIST).query("scenario == 'drop' and split == 'test'").head(12)
    monkeypatch.setattr(module, "LIST", tmp_path / "clips.csv")
    listed.to_csv(module.LIST, index=False)
    assert CloseCalls().estimate(Settings())["seconds"] > 0
    assert CloseCalls().load(Settings()).ranked
    assert CloseCalls().estimate(Settings())["seconds"] == 0

    # Nothing has landed in a trial's first 150 ms.
    listed.assign(touch_first=[0, *listed["touch_first"][1:]]).to_csv(module.LIST, index=False)
    short = CloseCalls().load(Settings())
    assert short.table["label"].value_counts().tolist() == [11, 11]
    assert not short.ranked and "2 of 24 clips" in short.notes[0]
    listed.assign(touch_first=0).to_csv(module.LIST, index=False)
    with pytest.raises(UserError, match="24 of 24 clips here; install mujoco=="):
        CloseCalls().load(Settings())


def test_options_and_the_full_size_are_refused(dataset):
    assert CloseCalls().load(Settings(size="tiny", data_option={"train": "search"})).ids(
        "train"
    ) == dataset.ids("train")
    with pytest.raises(UserError, match="no size full; use --size default"):
        CloseCalls().load(Settings(size="full"))
    with pytest.raises(UserError, match="only --data-option of `close-calls`"):
        CloseCalls().load(Settings(size="tiny", data_option={"cued": "no"}))
