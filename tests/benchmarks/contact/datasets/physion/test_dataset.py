import json
import shutil

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import readoutbench
from readoutbench import Settings, UserError
from readoutbench_benchmarks.contact.datasets import physion
from readoutbench_benchmarks.contact.datasets.physion import names
from tests import physion_files as made

DOMINOES = made.CONFIGS["dominoes"]


@pytest.fixture(autouse=True)
def no_downloads(tmp_path, monkeypatch):
    monkeypatch.setenv("READOUTBENCH_DATA", str(tmp_path / "data"))


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    # The folder above a copy has words in it that mean scenarios and splits inside one.
    root = tmp_path_factory.mktemp("drop-link-readout-training")
    return made.write_v1_videos(root / "v1"), made.write_v15_videos(root / "v15")


@pytest.fixture
def v1(originals, tmp_path):
    return shutil.copytree(originals[0], tmp_path / "v1")


@pytest.fixture
def v15(originals, tmp_path):
    return shutil.copytree(originals[1], tmp_path / "v15")


def load(folder, videos=True, size="default", **options):
    return physion.load(
        physion.recognise(folder), Settings(data=folder, size=size, data_option=options), videos
    )


@given(
    st.sampled_from(
        ["pilot_dominoes_tdwroom_2", "pilot-containment-bowl", "test14", "pilot_linking_mg0.5_img_x"]
    ),
    st.sampled_from(["", "-redyellow"]),
    st.sampled_from(["", "_img", "_img.mp4", ".MP4", ".hdf5", "_map.png"]),
    st.sampled_from(["", "/home/drop/", "C:\\link\\"]),
)
def test_every_form_of_a_name_is_one_stimulus(config, twin, ending, folder):
    assert names.canonical(f"{folder}{config}{twin}_0024{ending}") == f"{config}_0024"


def test_v1_videos_have_their_own_splits_labels_and_cued_twins(originals):
    dataset = load(originals[0])
    table = dataset.table.set_index("id")
    assert dataset.name == "physion-v1"
    assert dataset.ids("test") == sorted(made.names(4))
    assert dataset.ids("train") == sorted(f"train/{name}" for name in made.names(6))
    for name in made.names(4):
        assert table.label[name] == made.label(name, "test") != table.label[f"train/{name}"]
    assert set(table.n_frames) == {made.FRAMES}  # neither the uncued twins nor the dynamics set
    assert set(table.fps) == {100}  # simulated time, though the files play at 30
    assert table.groupby("scenario").cutoff_frame.max().to_dict() == {"collide": 15, "dominoes": 45}
    assert table.contact_frame.isna().all()
    assert dataset.conditions["cued"] is True and not dataset.has_scene


def test_uncued_videos_are_used_only_without_twins_and_say_so(v1):
    for folder in v1.glob("Physion/*/mp4s-redyellow"):
        shutil.rmtree(folder)
    dataset = load(v1)
    assert dataset.conditions["cued"] is False
    assert any("lack the red and yellow cue" in note for note in dataset.notes)


def test_v15_gives_first_contacts_and_never_gets_v1s_people(v15):
    (v15 / "human_accuracy-dominoes.csv").write_text(f"stim_ID,correct,c\n{DOMINOES}_0000,0.9,50\n")
    dataset = load(v15)
    table = dataset.table
    assert dataset.name == "physion-v1.5" and dataset.conditions["cued"] == "unknown"
    assert set(table.contact_frame[table.label]) == {made.CONTACT}
    assert table.contact_frame[~table.label].isna().all()
    assert "human_yes" not in table
    with pytest.raises(UserError, match=r"holds physion-v1\.5, not physion-v1;"):
        physion.load("physion-v1", Settings(data="physion-v1", data_option={"folder": str(v15)}))


def test_exclusions_apply_to_the_test_split_alone(v15):
    assert any("exclusions are not applied" in note for note in load(v15).notes)
    (v15 / "excluded_test_stimuli.txt").write_text(f"{DOMINOES}_0001\n")
    for videos in (True, False):
        assert set(made.names(6)) - set(load(v15, videos).ids("test")) == {f"{DOMINOES}_0001"}
    assert f"train/{DOMINOES}_0001" in load(v15).ids("train")


def test_only_a_whole_copy_is_ranked_and_each_subset_has_its_own_name(v15, monkeypatch):
    release = names.Release(("collide", "dominoes"), {"train": 20, "test": 12}, {})
    monkeypatch.setitem(names.RELEASES, "physion-v1.5", release)
    whole = load(v15)
    one = load(v15, scenario="Dominoes")
    assert whole.ranked and "subset" not in whole.conditions
    assert not one.ranked and one.conditions["subset"].startswith("dominoes, 10 train, 6 test")
    subsets = set()
    for number in (0, 1):
        video = v15 / f"physion_mp4s/test/{DOMINOES}_000{number}.mp4"
        aside = video.rename(video.with_suffix(".aside"))
        subsets.add(load(v15).conditions["subset"])
        aside.rename(video)
    assert len(subsets) == 2


def test_tiny_takes_a_few_of_each_scenario(tmp_path):
    dataset = load(made.write_v15_videos(tmp_path / "copy", train=17, test=9), size="tiny")
    assert (len(dataset.ids("train")), len(dataset.ids("test")), dataset.ranked) == (32, 16, False)


def test_a_warm_load_opens_no_video_until_one_changes(v15, monkeypatch):
    load(v15)
    opened = []
    open_video = av.open
    monkeypatch.setattr(av, "open", lambda *given, **how: opened.append(given) or open_video(*given, **how))
    load(v15)
    assert not opened
    made.write_mp4(v15 / f"physion_mp4s/test/{DOMINOES}_0000.mp4", frames=70)
    assert load(v15).table.n_frames.max() == 70


def test_labels_alone_need_no_videos(v15):
    for video in v15.rglob("*.mp4"):
        video.unlink()
    assert load(v15, videos=False).ids("test") == sorted(made.names(6))
    with pytest.raises(UserError, match=r"no MP4 test stimuli.*data fetch"):
        load(v15)


def test_mistakes_in_a_copy_are_named(v1, v15):
    with pytest.raises(UserError, match="Did you mean 'dominoes'"):
        load(v1, scenario="dominos")
    with pytest.raises(UserError, match="Unknown data option"):
        load(v1, from_="x")
    twice = made.write_mp4(v1 / "more_readout" / f"{DOMINOES}_0000_img.mp4", frames=5)
    with pytest.raises(UserError, match="differ, but are both the train stimulus"):
        load(v1)
    loose = twice.rename(v1 / twice.name)
    with pytest.raises(UserError, match="could be a training or a test stimulus"):
        load(v1)
    loose.rename(twice.with_name(f"{DOMINOES}_0999_img.mp4"))
    with pytest.raises(UserError, match=f"no label for {DOMINOES}_0999"):
        load(v1)
    (v15 / "physion_mp4s/test/all_video_labels.json").write_text(json.dumps({"a": {"label": 1}}))
    with pytest.raises(UserError, match=r"damaged \(a\.contact_frame_label"):
        load(v15)


def test_other_folders_are_not_taken_for_physion(v1, tmp_path):
    made.write_mp4(tmp_path / "lab" / "trial_0001_img.mp4", frames=2)
    assert physion.recognise(tmp_path / "lab") is None
    (v1 / "videos.csv").touch()
    assert physion.recognise(v1) is None


@pytest.mark.parametrize(("which", "task"), [(0, "contact"), (0, "contact-prediction"), (1, "contact")])
def test_videos_run_end_to_end(originals, which, task):
    [result] = readoutbench.run("pixels", task, "linear", None, data=originals[which])
    assert result.data == ("physion-v1", "physion-v1.5")[which] and not result.ranked
    assert result.items["label"] == [made.label(name, "test") for name in result.items["id"]]
    assert np.isfinite(result.items["prediction"]).all()
    assert str(originals[which].parent) not in result.model_dump_json()
