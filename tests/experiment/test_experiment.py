import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from readoutbench import Settings, UserError
from readoutbench.experiment import lists, write_experiment
from readoutbench.files.images import read_image
from readoutbench.files.stimuli import stimulus_code, write_stimulus
from readoutbench.files.videos import VideoInfo, VideoSource
from readoutbench.registry import find_task
from readoutbench.registry.data import find_dataset
from readoutbench_cli.experiment import experiment
from tests.benchmarks.sameness.pictures import write_lab
from tests.discs import ask, write_discs
from tests.sliding import Slide, sliding


def design_of(page):
    return json.loads(re.search(r'application/json">(.*?)</script>', page.read_text())[1])


@given(
    st.lists(st.tuples(st.booleans(), st.sampled_from("abc")), min_size=1, max_size=60), st.integers(1, 20)
)
def test_every_trial_is_in_one_list_and_each_list_has_its_share_of_every_kind(kinds, most):
    trials = pd.DataFrame(kinds, columns=["label", "scenario"]).assign(id=lambda table: table.index.map(str))
    trials["group"] = trials["id"]
    dealt = lists.deal(lists.balanced(trials, None, 0), most)
    assert sorted(name for one in dealt for name in one) == sorted(trials["id"])
    assert max(map(len, dealt)) <= most and (len(dealt) - 1) * most < len(trials)
    for by in (["label"], ["label", "scenario"]):
        for _, kind in trials.groupby(by):
            assert np.ptp([kind["id"].isin(one).sum() for one in dealt]) <= 1


def test_moments_of_one_scene_go_to_different_people():
    trials = pd.DataFrame({"id": map(str, range(40)), "group": np.arange(40) // 4, "scenario": "all"})
    trials["label"] = trials["group"] % 2 == 0
    for names in lists.deal(lists.balanced(trials, None, 0), 10):
        assert sorted(int(name) // 4 for name in names) == list(range(10))


def test_the_links_give_each_sampled_stimulus_its_answers_and_only_openings_are_written(tmp_path):
    dataset = sliding(12, 4, 16)
    page = write_experiment("contact-prediction", tmp_path, answers=3, trials=4, stimuli=8, data=dataset)
    design = design_of(page)
    table = dataset.table.set_index(dataset.table["id"].map(stimulus_code))
    shown = pd.Series(
        [file for n in pd.read_csv(tmp_path / "links.csv")["list"] for file in design["lists"][n - 1]]
    )
    assert shown.value_counts().tolist() == [3] * 8
    rows = table.loc[shown.str[8:-4]]
    assert set(rows["split"]) == {"test"} and rows.value_counts(["label", "scenario"]).tolist() == [6] * 4
    practice = table.loc[[one["file"][8:-4] for one in design["practice"]]]
    assert "test" not in set(practice["split"]) and practice["label"].sum() == 4
    assert list(practice["label"]) == [one["right"]["value"] == "yes" for one in design["practice"]]
    assert {VideoSource(file).info for file in tmp_path.glob("stimuli/*")} == {VideoInfo(16, 30, 32, 32)}


def test_the_folder_is_the_same_whatever_the_test_labels_are(tmp_path):
    dataset = sliding(12, 4, 6, 16)
    table = dataset.table.assign(label=dataset.table.index % 2 == 0)
    other = table.assign(label=table["label"] ^ table["id"].isin(["0016", "0017", "0020"]))
    for name, one in {"a": table, "b": other}.items():
        write_experiment("contact", tmp_path / name, data=replace(dataset, table=one))
    a, b = ({file.name: file.read_bytes() for file in (tmp_path / n).rglob("*.*")} for n in "ab")
    assert a.keys() == b.keys() and not any("0016" in name for name in a)
    for name in (name for name in a if a[name] != b[name]):
        # H.264 is lossy, and its encoder does not always give the same bytes.
        one, two = (VideoSource(tmp_path / n / "stimuli" / name).frames(range(16)) for n in "ab")
        assert abs(one.astype(int) - two).mean() < 2


def test_the_command_keeps_users_text_as_text_and_never_replaces_a_page(tmp_path):
    lab = tmp_path / "=<b>lab"
    write_lab(lab)
    words = ["--task", "sameness", "--data", lab, "--out", tmp_path / "study", "--datapipe", "</script><b>"]
    done = CliRunner().invoke(experiment, list(map(str, words)), catch_exceptions=False)
    assert "25 people are needed" in done.stderr and "no practice" in done.stderr
    page = tmp_path / "study/index.html"
    assert design_of(page)["datapipe"]["id"] == "</script><b>" and design_of(page)["data"].startswith(
        "'=<b>lab"
    )
    assert page.read_text().count('integrity="sha384-') == 2 and "<b>lab" not in page.read_text()
    with pytest.raises(UserError, match="already exists"):
        write_experiment("sameness", page.parent, data=lab)
    with pytest.raises(UserError, match="whole number"):
        write_experiment("sameness", tmp_path, answers="3", data=lab)


@pytest.mark.parametrize(
    ("label", "keywords", "message"),
    [
        ("colour", {"question": None}, "--question"),
        ("colour", {"scale": (1, 5)}, "labels are classes"),
        ("radius", {"scale": (0, 100)}, "2 to 11 points"),
        ("radius", {"scale": (7, 1)}, "lowest and highest"),
        ("radius", {"ends": "ab"}, "words for the low end"),
        ("is_left", {"completion_url": "C1A2B3"}, "not a web address"),
        ("is_left", {"completion_url": "javascript:void(0)"}, "not a web address"),
    ],
)
def test_a_study_that_could_not_be_run_is_refused_before_it_is_written(tmp_path, label, keywords, message):
    discs = ask(tmp_path / "discs", write_discs(tmp_path / "discs", 18), label)
    with pytest.raises(UserError, match=message):
        write_experiment("question", tmp_path / "study", data=discs, **{"question": "Well?"} | keywords)
    assert not (tmp_path / "study").exists()


@pytest.mark.parametrize(("label", "count"), [("colour", 6), ("radius", 8)])
def test_practice_has_every_option_with_its_answer_and_a_rating_has_no_answer(tmp_path, label, count):
    table = write_discs(tmp_path / "discs").assign(split=["train"] * 36 + ["test"] * 9)
    discs = ask(tmp_path / "discs", table, label, "split")
    page = write_experiment("question", tmp_path / "study", data=discs, question="<b>Well?")
    practice = design_of(page)["practice"]
    rows = table.set_index(table["file"].map(stimulus_code)).loc[[one["file"][8:-4] for one in practice]]
    assert list(rows["split"]) == ["train"] * count
    if label == "colour":
        assert [one["right"]["label"] for one in practice] == list(rows["colour"])
        assert rows["colour"].value_counts().tolist() == [2, 2, 2]
    else:
        assert not any(one["right"] for one in practice)
    assert "<b>Well?" not in page.read_text()


def test_red_green_shows_each_video_up_to_its_cutoff(tmp_path):
    page = write_experiment("red-green", tmp_path, size="tiny", stimuli=2)
    design = design_of(page)
    table = find_dataset(find_task("red-green"), Settings(size="tiny")).table
    cutoffs = table.reindex(columns=["cutoff_frame", "n_frames"]).min(axis=1)
    shown = dict(zip(table["id"].map(stimulus_code), cutoffs, strict=True))
    assert "red goal" in design["prompt"] and len(design["practice"]) == 8
    [files] = design["lists"]
    assert [VideoSource(tmp_path / file).info.n_frames for file in files] == [shown[f[8:-4]] for f in files]


class Odd(Slide):
    def frames(self, indices, size=None):
        return super().frames(indices)[:, 2:-3, 1:]


def test_sources_lie_side_by_side_and_a_video_has_the_even_sides_that_browsers_need(tmp_path):
    picture = read_image(write_stimulus(tmp_path / "a.5", [Slide(1), Odd(2)], range(9, 10), 1))
    assert np.array_equal(picture[:, :32], Slide(1).frames([9])[0])
    assert np.array_equal(picture[2:-3, 32:], Odd(2).frames([9])[0]) and not picture[:2, 32:].any()
    video = VideoSource(write_stimulus(tmp_path / "a.5", [Odd(1)], range(40), 25))
    assert video.info == VideoInfo(40, 25, 28, 32)
    assert np.abs(video.frames(range(40))[:, :27, :31] - Odd(1).frames(range(40)).astype(int)).mean() < 6
