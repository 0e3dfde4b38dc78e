import shutil

import pandas as pd
import pytest

import readoutbench
from readoutbench import Settings, UserError
from readoutbench_benchmarks.contact.datasets import lab
from readoutbench_benchmarks.contact.tasks import Detection, Prediction
from tests.physion_files import CONTACT, write_mp4


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    for number in range(14):
        write_mp4(folder / f"day 1/trial_{number}.5.mp4", number % 2 == 0, fps=50, seed=number)
    return folder


@pytest.fixture
def folder(videos, tmp_path):
    return shutil.copytree(videos, tmp_path / "my lab")


def listed(folder, change=None, **columns):
    rows = pd.DataFrame(
        {
            "file": [f"day 1/trial_{number}.5.mp4" for number in range(14)],
            "split": ["train"] * 10 + ["Test"] * 4,
            "label": ["yes", "no"] * 7,
        }
        | columns
    ).astype(object)
    for (row, column), value in (change or {}).items():
        rows.loc[row, column] = value
    rows.to_csv(folder / "videos.csv", index=False)
    return folder


def test_three_columns_are_enough(folder):
    dataset = lab.load(listed(folder), Settings())
    table = dataset.table
    assert dataset.name == "my lab" and list(table.id) == sorted(table.id) == list(table.group)
    assert (set(table.n_frames), set(table.fps), set(table.scenario)) == ({48}, {50}, {"all"})
    assert dataset.source("day 1/trial_0.5.mp4").frames([3]).shape == (1, 32, 32, 3)


def test_without_a_split_every_video_is_scored_and_a_scenario_has_one_spelling(tmp_path):
    listed(tmp_path, scenario=["Roll  Down", "roll_down", *["roll down"] * 11, None])
    pd.read_csv(tmp_path / "videos.csv").drop(columns="split").to_csv(tmp_path / "videos.csv")
    table = lab.load(tmp_path, Settings(), videos=False).table
    assert set(table.split) == {"test"} and table.scenario.value_counts().to_dict() == {
        "roll down": 13,
        "all": 1,
    }


def test_scoring_needs_only_the_table(tmp_path):
    table = lab.load(listed(tmp_path), Settings(), videos=False).table
    assert table.label.sum() == 7 and table.n_frames.isna().all()


def test_the_version_follows_content_and_not_row_order(folder):
    first = lab.load(listed(folder), Settings()).version
    pd.read_csv(folder / "videos.csv")[::-1].to_csv(folder / "videos.csv", sep=";", index=False)
    assert lab.load(folder, Settings()).version == first
    write_mp4(folder / "day 1/trial_3.5.mp4", False, fps=50, seed=40)
    assert lab.load(folder, Settings()).version != first


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({(1, "file"): "day 1/trial_0.5.mp4"}, "more than once"),
        ({(13, "file"): "day 1/../day 1/trial_1.5.mp4"}, "same stimulus is listed more than once"),
        ({(1, "file"): "gone.mp4"}, r"row 3 \(gone.mp4\): there is no such file"),
        ({(1, "file"): "/videos/a.mp4"}, "absolute"),
        ({(0, "group"): "g", (12, "group"): "g"}, "one group lies in two splits"),
        ({(0, "split"): "dev"}, "train, validation or test"),
        ({(1, "contact_frame"): 3}, "without contact has a contact_frame"),
        ({(0, "contact_frame"): 48}, "outside the video"),
        ({(0, "cutoff_frame"): 0}, "cutoff_frame must be"),
        ({(0, "simulated_fps"): 0}, "above 0"),
    ],
)
def test_mistakes_are_refused_with_their_row(folder, change, message):
    with pytest.raises(UserError, match=message):
        lab.load(listed(folder, change), Settings())


def test_an_opening_that_shows_the_contact_is_refused_for_prediction_alone(tmp_path):
    settings = Settings(data=listed(tmp_path, contact_frame=[9, None] * 7, cutoff_frame=[9] * 12 + [10, 10]))
    assert len(Detection().labels(settings).table) == 14
    with pytest.raises(UserError, match=r"videos.csv, row 14 \(day 1/trial_12.5.mp4\): the opening shows"):
        Prediction().labels(settings)


def test_a_size_is_not_passed_over_in_silence(tmp_path):
    whole, tiny = (lab.load(listed(tmp_path), Settings(size=size), False) for size in ("default", "tiny"))
    assert whole.ranked and not whole.notes
    assert not tiny.ranked and "uses all of its stimuli" in tiny.notes[0] and len(tiny.table) == 14


def test_a_labs_videos_and_people_run_end_to_end(folder):
    listed(folder, contact_frame=[CONTACT, None] * 7, simulated_fps=100, cutoff_frame=20)
    answers = [(f"trial_{n}.5.mp4", person, n % 2 == 0) for n in range(10, 14) for person in "ab"]
    pd.DataFrame(answers, columns=["stimulus", "participant", "response"]).to_csv(folder / "people.csv")
    for task in ("contact", "contact-prediction"):
        [result] = readoutbench.run("pixels", task, "linear", None, data=folder, humans=folder / "people.csv")
        assert result.items["human"] == [1, 0, 1, 0] and result.ceilings["kappa"].value == 1
        assert result.ratios["kappa"] == result.metrics["kappa"].value
        assert result.metrics["kappa"].value == pytest.approx(2 * result.metrics["accuracy"].value - 1)
