"""Labs' tables of trials, read as a folder of pairs."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from readoutbench import Settings, UserError
from readoutbench_benchmarks.sameness.datasets import lab
from tests.files.logs import WRITERS, disguised, edataaid, psychopy, write_logs


def made_up():
    """6 people, each with 24 pairs in an order of their own. Errors are slow, and so show if they count."""
    rng = np.random.default_rng(0)
    pairs = [
        {"left": f"{n}.png", "right": f"{n}_{angle}_{same}.png", "angle": angle, "same": same}
        for n in range(3)
        for angle in (20, 60, 100, 140)
        for same in (0, 1)
    ]
    table = pd.DataFrame(
        [pairs[k] | {"participant": f"p{person}"} for person in range(6) for k in rng.permutation(24)]
    )
    correct = table.index % 11 != 5
    times = np.where(correct, 700 + 8 * table["angle"] + rng.integers(0, 400, len(table)), 2900)
    return table.assign(rt_ms=times, correct=correct.astype(int))


TRIALS = made_up()


def means(trials):
    right = trials[trials["correct"] == 1]
    return right.groupby(right["left"] + " | " + right["right"])["rt_ms"].mean().to_dict()


@pytest.fixture
def folder(tmp_path):
    for number, name in enumerate(sorted({*TRIALS["left"], *TRIALS["right"]})):
        Image.new("L", (4, 4), number).save(tmp_path / name)
    return tmp_path


def load(folder, table=None, **options):
    if table is not None:
        table.to_csv(folder / "pairs.csv", index=False)
    return lab.load(folder, Settings(data_option=options))


def read_means(dataset):
    return pytest.approx(dataset.extras["responses"].groupby("id")["rt_ms"].mean().to_dict())


@pytest.mark.parametrize("writer", WRITERS)
def test_each_programs_files_are_read_as_they_are_saved(folder, writer):
    TRIALS[["left", "right", "angle", "same"]].to_csv(folder / "conditions.csv")
    (folder / "aborted.csv").write_text("")
    options = write_logs(writer, folder / "data", TRIALS.assign(yes=TRIALS["same"] == TRIALS["correct"]))
    if options:
        (folder / "conditions.csv").unlink()
    dataset = load(folder, **options)
    assert means(TRIALS) == read_means(dataset)
    assert dataset.notes[0].startswith(f"Used {TRIALS['correct'].sum()} trials from 6 of 6 people.")
    assert "18 for practice" in dataset.notes[0] and "Files passed over" in " ".join(dataset.notes)
    right = TRIALS.assign(place=TRIALS.index % 24).query("correct == 1")
    places = right.groupby(["left", "right"])["place"].mean()
    assert np.corrcoef(dataset.extras["pairs"]["trial"], places)[0, 1] > 0.999


def test_a_refusal_names_the_encoding(folder):
    write_logs(edataaid, folder, TRIALS.assign(yes=True))
    with pytest.raises(UserError, match=r"p0\.txt is not UTF-8.*encoding=utf-16"):
        load(folder)


def renamed(**names):
    return TRIALS.rename(columns=names)


ANSWER = np.where(TRIALS["same"] == TRIALS["correct"], "same", "different")
KEYS = TRIALS.drop(columns="correct").assign(response=np.where(ANSWER == "same", "M", "z"))
LATE = TRIALS.index % 24 >= 12
SECOND_LOOP = TRIALS.drop(columns="rt_ms").assign(
    **{"a.rt": TRIALS["rt_ms"].mask(LATE) / 1000, "b.rt": TRIALS["rt_ms"].where(LATE) / 1000}
)
WITH_CONFIDENCE = renamed(correct="key.corr", rt_ms="key.rt").assign(
    **{"key.rt": TRIALS["rt_ms"] / 1000, "sure.response": TRIALS.index % 7, "sure.rt": 1 + TRIALS.index % 5}
)
CLOCK = TRIALS.groupby("participant")["rt_ms"].cumsum()


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (renamed(rt_ms="RT (ms)", correct="Correct", participant="PARTICIPANT"), {}),
        (renamed(rt_ms="RT [s]").assign(**{"RT [s]": TRIALS["rt_ms"] / 1000}), {"rt": "RT [s]"}),
        (renamed(rt_ms="k.rt").assign(**{"k.rt": [f"[{t / 1000}, 9.5]" for t in TRIALS["rt_ms"]]}), {}),
        (WITH_CONFIDENCE, {}),
        (renamed(rt_ms="Slide1.RT", correct="Slide1.ACC", participant="Subject", angle="Angle[Trial]"), {}),
        (renamed(rt_ms="Slide1.RT", left="LeftPicture", right="RightPicture"), {}),
        (TRIALS.sort_values("rt_ms"), {"rising": "keep"}),
        (TRIALS.assign(rt_ms=TRIALS["rt_ms"] / 1000), {"rt_unit": "s"}),
        (renamed(correct="error").assign(error=1 - TRIALS["correct"]), {"error": "error"}),
        (TRIALS.assign(correct=TRIALS["correct"].map({1: "Correct", 0: "Incorrect"})), {}),
        (KEYS.assign(response=ANSWER), {}),
        (KEYS, {"yes": "m"}),
        (KEYS.assign(corrAns=TRIALS["same"].map({1: "m", 0: "z"})), {"expected": "corrAns"}),
        (renamed(left="A", rt_ms="Zeit", correct="score"), {"left": "A", "rt": "zeit", "correct": "score"}),
        (SECOND_LOOP, {"rt": "a.rt,b.rt"}),
        (pd.concat([TRIALS.assign(part=1, rt_ms=999), TRIALS.assign(part=2)]), {"keep.part": "2,3"}),
        (pd.concat([TRIALS, TRIALS.assign(participant="me", rt_ms=999)]), {"drop.participant": "ME"}),
        (pd.concat([TRIALS, TRIALS.assign(participant=TRIALS["participant"].str.upper())]), {}),
        (pd.concat([TRIALS, TRIALS.assign(participant=TRIALS["participant"] + " (1)")]), {}),
    ],
)
def test_the_same_trials_in_another_form(folder, table, options):
    dataset = load(folder, table, **options)
    assert means(TRIALS) == read_means(dataset) and dataset.extras["responses"]["participant"].nunique() == 6


FIRST_TWO = TRIALS["participant"] < "p2"


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TRIALS.assign(rt_ms=TRIALS["rt_ms"] / np.where(FIRST_TWO, 1000, 1)), {}, "seconds for p0, p1, and"),
        (
            TRIALS.assign(rt_ms=TRIALS["rt_ms"] / np.where(FIRST_TWO & LATE, 1000, 1)),
            {},
            "seconds for p0, p1,",
        ),
        (TRIALS.assign(correct=TRIALS["correct"].mask(FIRST_TWO)), {}, "correct is missing, in 48 timed"),
        (TRIALS.assign(correct=TRIALS["correct"] ^ FIRST_TWO), {}, r"p0 \(8%\), p1 .* far below chance"),
        (KEYS, {"yes": "z"}, "far below chance"),
        (KEYS, {}, "Say which means yes"),
        (KEYS, {"yes": "x"}, "does not part them"),
        (renamed(correct="score"), {}, "which trials were errors.*correct=score.*ignore=score"),
        (
            KEYS.assign(correct=TRIALS["correct"], response=ANSWER[::-1]),
            {},
            "contradict the stimulus's label",
        ),
        (TRIALS.assign(wrong=0), {"error": "wrong"}, "correct and error disagree"),
        (TRIALS.assign(order=TRIALS.index % 24), {}, "place in the session.*trial=order"),
        (TRIALS.assign(plane=TRIALS["right"].str.contains("0_20|1_60")), {}, "groups the pairs.*axis=plane"),
        (TRIALS.assign(rt_ms=CLOCK), {}, "like a clock"),
        (TRIALS.assign(rt_ms=CLOCK, trial=TRIALS.index).sort_values("right"), {}, "like a clock"),
        (TRIALS.assign(rt_ms=CLOCK + 60_000).sort_values("right"), {}, "may come from a clock"),
        (TRIALS.assign(rt_ms=TRIALS["rt_ms"].mask(FIRST_TWO)), {}, "no response time at all for p0, p1"),
        (TRIALS, {"drop.participant": "p9"}, "no row that drop.participant=p9 would drop"),
        (TRIALS, {"ignore": "age"}, "no column 'age' to ignore"),
        (renamed(left="A"), {}, "row 1 has 'A', 'right'.*--data-option left=COLUMN"),
        (renamed(rt_ms="time"), {}, "could hold the response times.*rt=time"),
        (renamed(participant="ID"), {}, "tells apart.*participant=ID"),
        (SECOND_LOOP, {}, "could be rt: a.rt, b.rt"),
        (TRIALS, {"rt": "nothing"}, "no column 'nothing' for rt"),
        (TRIALS, {"keep.block": "1"}, "no column 'block'"),
        (TRIALS, {"keep.angle": "1"}, "no trial to use.*144 by keep.angle"),
        (TRIALS, {"units": "s"}, "Unknown --data-option 'units'"),
        (TRIALS, {"encoding": "zip"}, "no text encoding"),
    ],
)
def test_what_can_be_read_two_ways_is_refused(folder, table, options, message):
    with pytest.raises(UserError, match=message):
        load(folder, table, **options)


def test_columns_that_are_passed_over_are_named(folder):
    notes = load(folder, TRIALS.assign(confidence_rt=5, subject_age=20, colour="red")).notes
    assert "Columns not used: colour, confidence_rt, subject_age." in notes


def test_a_file_for_each_person_tells_who_used_another_unit(folder):
    slow = TRIALS.assign(
        yes=TRIALS["same"] == TRIALS["correct"], rt_ms=TRIALS["rt_ms"] * np.where(FIRST_TWO, 1, 1000)
    )
    write_logs(psychopy, folder, slow)
    with pytest.raises(UserError, match="seconds for p0, p1, and"):
        load(folder)


def test_one_wild_time_is_left_out_and_counted(folder):
    @given(st.sampled_from(list(TRIALS.index[TRIALS["correct"] == 1])), st.sampled_from([90, 7000, 120_000]))
    def check(row, time):
        dataset = load(folder, TRIALS.assign(rt_ms=TRIALS["rt_ms"].mask(TRIALS.index == row, time)))
        assert means(TRIALS.drop(row)) == read_means(dataset) and "; 1 wild" in dataset.notes[0]

    check()
    wild = TRIALS.assign(rt_ms=TRIALS["rt_ms"].mask(TRIALS.index == 0, 120_000))
    assert means(wild) == read_means(load(folder, wild, wild="keep"))


def test_a_slow_person_and_a_hard_pair_are_not_wild(folder):
    factor = np.where(TRIALS["participant"] == "p0", 6, 1) * np.where(TRIALS["right"] == "0_140_1.png", 6, 1)
    slow = TRIALS.assign(rt_ms=TRIALS["rt_ms"] * factor)
    assert means(slow) == read_means(load(folder, slow))


def test_no_mean_is_wild_however_steeply_the_means_rise(folder):
    table = TRIALS.groupby(["left", "right", "angle", "same"], as_index=False)["rt_ms"].mean()
    table["rt_ms"] *= np.where(table["angle"] == 140, 8, 1)
    assert list(load(folder, table).extras["pairs"]["human"]) == pytest.approx(list(table["rt_ms"]))


def test_a_column_of_times_for_each_person(folder):
    right = TRIALS.query("correct == 1")
    wide = right.pivot(index=["left", "right", "angle", "same"], columns="participant", values="rt_ms")
    assert means(TRIALS) == read_means(load(folder, wide.reset_index(), wide="people"))


def test_renaming_and_permuting_give_the_clean_pairs_or_a_refusal(folder):
    axis = np.where(TRIALS["right"].str.contains("0_20|1_60|2_100"), "depth", "plane")
    study = TRIALS.assign(trial=TRIALS.index % 24, object=TRIALS["left"].isin(["0.png", "1.png"]), axis=axis)
    clean = load(folder, study).extras["pairs"]
    outcomes = Counter()
    for seed in range(40):
        rng = np.random.default_rng(seed)
        try:
            pairs = load(folder, disguised(study, rng)).extras["pairs"]
        except UserError:
            outcomes["refused"] += 1
        else:
            pd.testing.assert_frame_equal(pairs, clean, obj=f"seed {seed}")
            outcomes["read"] += 1
    assert min(outcomes["read"], outcomes["refused"]) >= 5


def test_a_folders_pictures_share_one_background(folder):
    for name, grey in {"0.png": 255, "1.png": 120}.items():
        Image.fromarray(np.array([[[grey, 255], [255, 0]]], np.uint8)).save(folder / name)
    for options, behind in (({}, 0), ({"background": "255"}, 255)):
        dataset = load(folder, TRIALS, **options)
        shown = [dataset.source(name).frames([0])[0, 0, :, 0].tolist() for name in ("0.png", "1.png")]
        assert shown == [[255, behind], [120, behind]]
