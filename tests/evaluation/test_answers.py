import json
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from readoutbench import Settings, UserError
from readoutbench.datasets import Dataset
from readoutbench.evaluation.answers import find_answers
from readoutbench.files.stimuli import data_tag, stimulus_code
from readoutbench.pipeline.record import describe_run
from readoutbench_benchmarks.contact.tasks import Detection
from tests.files.logs import WRITERS, disguised, write_logs

IDS = [f"clips/{number:02}.mp4" for number in range(40)]
TABLE = pd.DataFrame({"id": IDS, "group": IDS, "split": "test", "label": np.arange(40) % 2 == 0})
DATASET = Dataset("lab", "1", TABLE, None)
SAID = pd.DataFrame(
    (np.random.default_rng(0).random((40, 4)) < 0.85) == TABLE[["label"]].to_numpy(),
    IDS,
    ["p0", "p1", "p2", "p3"],
)
ROWS = SAID.rename_axis(index="stimulus", columns="participant").stack().rename("response").reset_index()


TRUTH = TABLE["label"].repeat(4).to_numpy()
TRIALS = ROWS.assign(correct=ROWS["response"] == TRUTH, rt=500 + 7 * ROWS.index)
YES = ROWS["response"]


def read(path, table=None, dataset=DATASET, **options):
    if table is not None:
        path = path / "people.csv"
        table.to_csv(path, index=False)
    return find_answers(Detection(), dataset, Settings(humans=path, humans_option=options))


@pytest.mark.parametrize("writer", WRITERS)
def test_each_programs_files_give_what_people_said_whichever_key_was_yes(tmp_path, writer):
    trials = ROWS.rename(columns={"response": "yes"}).assign(
        correct=ROWS["response"] == TABLE["label"].repeat(4).to_numpy(), rt_ms=500 + 7 * ROWS.index
    )
    answers = read(tmp_path, **write_logs(writer, tmp_path, trials))
    assert np.array_equal(answers.each, SAID)
    assert answers.notes[0].startswith("Used 160 trials from 4 of 4 people.")
    assert "12 for practice" in answers.notes[0] and "4 without a response" in answers.notes[0]
    assert answers.notes[-1] == "Answers cover 40 of 40 test stimuli, with 4 to 4 each (median 4)."


def test_keys_need_a_meaning_and_a_swapped_one_stops_the_run(tmp_path):
    keys = ROWS.assign(response=ROWS["response"].map({True: "left", False: "right"}), time=1)
    assert np.array_equal(read(tmp_path, keys, yes="Left").each, SAID)
    with pytest.raises(UserError, match="Say which means yes"):
        read(tmp_path, keys)
    with pytest.raises(UserError, match="far below chance"):
        read(tmp_path, keys, yes="right")
    with pytest.raises(UserError, match="one key means both"):
        read(tmp_path, keys.assign(correct=1))
    swapped = ROWS.assign(response=ROWS["response"] ^ (ROWS["participant"] == "p2"))
    with pytest.raises(UserError, match=r"accuracy of p2 \(\d+%\) is far below"):
        read(tmp_path, swapped)
    assert list(read(tmp_path, swapped, **{"drop.participant": "p2"}).each) == ["p0", "p1", "p3"]
    assert read(tmp_path, swapped, below_chance="keep").each.shape == (40, 4)


def test_a_log_keeps_the_first_of_repeated_answers(tmp_path):
    twice = pd.concat([ROWS, ROWS[:30].assign(response=True)], ignore_index=True)
    answers = read(tmp_path, twice.assign(rt=300 + twice.index))
    assert np.array_equal(answers.each, SAID) and "30 that repeat" in answers.notes[0]


BUTTONS = TRIALS.assign(trial_type="video-button-response")
COIN = np.random.default_rng(1).random(len(ROWS)) < 0.5
BY_PERSON = ROWS["participant"] < "p2"
WORDS = TRIALS.drop(columns="correct").assign(response=np.where(TRIALS["correct"], "correct", "incorrect"))
WARM_UP = TRIALS[:12].assign(response=True, correct=TRUTH[:12], block="Practice 1")
AGAIN = pd.concat([TRIALS.assign(speed="slow"), TRIALS.assign(speed="fast", rt=TRIALS["rt"] + 1)])


def psychopy_like(**columns):
    names = {"stimulus": "movie", "response": "key_resp.keys", "rt": "key_resp.rt"}
    keys = TRIALS.drop(columns="correct").assign(response=np.where(YES, "y", "n"), **columns)
    return keys.rename(columns=names)


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (ROWS.assign(response=YES * 1), {}),
        (BUTTONS.assign(response=(YES ^ BY_PERSON) * 1), {}),
        (BUTTONS.assign(response=(YES ^ COIN) * 1), {"response": ""}),
        (BUTTONS.drop(columns="correct").assign(response=~YES * 1), {"yes": "0"}),
        (TRIALS.assign(correct=COIN), {"correct": ""}),
        (WORDS, {"correct": "response"}),
        (TRIALS.rename(columns={"participant": "session_id"}), {"participant": "session_id"}),
        (TRIALS.assign(group=np.where(BY_PERSON, "practice", "control")), {}),
        (TRIALS.assign(condition=np.where(COIN, "practice", "new")), {"ignore": "condition"}),
        (pd.concat([WARM_UP, TRIALS.assign(block="main")]), {}),
        (pd.concat([TRIALS.assign(practice="no"), WARM_UP.drop(columns="block").assign(practice="yes")]), {}),
        (AGAIN, {"keep.speed": "slow"}),
        (AGAIN, {"ignore": "speed"}),
        (TRIALS.assign(label=TRUTH), {}),
        (psychopy_like(), {}),
        (psychopy_like().rename(columns=str.upper), {}),
        (psychopy_like(**{"pause.keys": "space", "pause.rt": 2 + ROWS.index}), {}),
        (ROWS.assign(response=np.where(YES, '{"Q0":"Yes"}', '{"Q0":"No"}'), trial_index=ROWS.index), {}),
        (SAID.reset_index(names="stimulus").assign(label=TABLE["label"]), {"wide": "people"}),
        (SAID.T.reset_index(names="participant").assign(hand="left"), {"wide": "stimuli"}),
        (SAID.T, {"wide": "stimuli", "participant": ""}),
    ],
)
def test_the_same_answers_in_another_form(tmp_path, table, options):
    assert np.array_equal(read(tmp_path, table, **options).each, SAID)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (BUTTONS.assign(response=(YES ^ COIN) * 1), "one key means both.*--humans-option response="),
        (BUTTONS.drop(columns="correct").assign(response=YES * 1), "Say which means yes"),
        (ROWS.assign(response=(TRUTH ^ (ROWS.index % 12 < 7)) * 1), "Say which means yes"),
        (
            ROWS.assign(response=(YES ^ (ROWS["participant"] == "p0")) * 1, acc=TRIALS["correct"]),
            "correct=acc",
        ),
        (ROWS.assign(response=ROWS.index % 7), "answers=ratings"),
        (TRIALS.assign(correct=TRIALS["correct"] ^ (ROWS.index == 3)), "row 5: .* in 1 of 160 trials"),
        (TRIALS.assign(label=TRUTH ^ (ROWS.index < 4)), "label differs from the dataset's"),
        (WORDS, "correct=response"),
        (TRIALS.rename(columns={"participant": "session_id"}), "tells apart.*participant=session_id"),
        (TRIALS.drop(columns="participant"), "no column names people"),
        (AGAIN, "keep.speed=VALUE.*ignore=speed"),
        (TRIALS.assign(condition=np.where(COIN, "practice", "new")), "may be a condition.*practice=drop"),
        (TRIALS.assign(practice=BY_PERSON), "may be a condition"),
        (TRIALS.assign(response=YES.mask(BY_PERSON)), "no response at all for p0, p1"),
        (ROWS.rename(columns={"response": "said"}), "no responses.*'said'.*response=COLUMN"),
        (ROWS.rename(columns={"stimulus": "clip"}), "has 'clip'.*--humans-option stimulus=COLUMN"),
        (psychopy_like(**{"sure.response": ROWS.index % 7}), "several columns.*response=key_resp.keys"),
        (SAID.reset_index(names="stimulus"), "wide=people"),
        (SAID.T, "wide=stimuli"),
    ],
)
def test_what_could_change_the_score_stops_the_run(tmp_path, table, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, table)


def test_old_jspsych_s_time_outs_are_counted(tmp_path):
    late = ROWS.index % 17 == 0
    log = TRIALS.drop(columns="response").assign(
        key_press=np.where(late, -1, np.where(YES, 74, 70)),
        rt=TRIALS["rt"].mask(late, -1),
        correct=TRIALS["correct"] & ~late,
    )
    answers = read(tmp_path, log)
    assert np.array_equal(answers.each, SAID.astype(float).mask(late.reshape(40, 4)), equal_nan=True)
    assert "10 without a response" in answers.notes[0]


def test_no_file_of_a_folder_is_lost_in_silence(tmp_path):
    for person, rows in TRIALS.groupby("participant"):
        rows.assign(participant="001").to_csv(tmp_path / f"{person}.csv", index=False)
    with pytest.raises(UserError, match=r"All 4 files .* name the participant '001'"):
        read(tmp_path)
    assert np.array_equal(read(tmp_path, participant="").each, SAID)
    with pytest.raises(UserError, match=r"in another file.*repeats=first"):
        read(tmp_path, participant="participant")
    assert np.array_equal(read(tmp_path, participant="participant", repeats="first").each, SAID[["p0"]])
    rows.rename(columns={"stimulus": "clip"}).to_csv(tmp_path / "p3.csv", index=False)
    with pytest.raises(UserError, match=r"p3\.csv has no column 'stimulus'"):
        read(tmp_path, participant="")


def test_a_person_s_blocks_do_not_pass_for_two_people(tmp_path):
    for (person, block), rows in TRIALS.groupby(["participant", ROWS.index // 80]):
        rows.rename(columns={"participant": "who"}).to_csv(tmp_path / f"{person}-{block}.csv", index=False)
    with pytest.raises(UserError, match=r"joins files.*participant=who"):
        read(tmp_path)
    assert np.array_equal(read(tmp_path, participant="who").each, SAID)


KEYS = [("yes", "no"), ("Y", "N"), (1, 0), (0, 1), ("f", "j"), ("t", "f"), ("f", "t"), (74, 70)]


def recoded(rng):
    """With any keys, which may change sides by person or by trial where correctness is logged."""
    yes_key, no_key = KEYS[rng.integers(len(KEYS))]
    swapped = False if yes_key in ("yes", "Y") else [False, BY_PERSON, COIN][rng.integers(3)]
    table = TRIALS.assign(response=np.where(YES ^ swapped, yes_key, no_key))
    right, wrong = [(True, False), (1, 0), ("correct", "wrong"), (0, 1)][rng.integers(4)]
    table["correct"] = np.where(TRIALS["correct"], right, wrong)
    return table.drop(columns="correct") if swapped is False and rng.random() < 0.5 else table


def test_renaming_recoding_and_permuting_give_the_clean_answers_or_a_refusal(tmp_path):
    outcomes = Counter()
    for seed in range(80):
        rng = np.random.default_rng(seed)
        try:
            answers = read(tmp_path, disguised(recoded(rng), rng))
        except UserError:
            outcomes["refused"] += 1
        else:
            assert np.array_equal(answers.each, SAID), seed
            outcomes["read"] += 1
    assert min(outcomes["read"], outcomes["refused"]) >= 10


SHAPES = pd.Categorical(np.resize(["ball", "cup", "none"], 40))
THREE = replace(DATASET, table=TABLE.assign(label=SHAPES))
PLACES = (SHAPES.codes.repeat(4) + (ROWS.index % 5 == 0)) % 3


def test_choices_by_name_or_by_declared_keys(tmp_path):
    named = ROWS.assign(response=np.array(["Ball", "cup", "none"])[PLACES])
    assert np.array_equal(read(tmp_path, named, THREE).each, np.reshape(PLACES, (40, 4)))
    keyed = ROWS.assign(response=3 - PLACES)
    keys = {"key.ball": "3", "key.cup": "2", "key.none": "1"}
    assert np.array_equal(read(tmp_path, keyed, THREE, **keys).each, np.reshape(PLACES, (40, 4)))
    with pytest.raises(UserError, match=r"options are ball, cup, none.*key\.ball=KEY"):
        read(tmp_path, keyed, THREE)
    with pytest.raises(UserError, match="far below chance"):
        read(tmp_path, keyed, THREE, **{"key.ball": "1", "key.cup": "3", "key.none": "2"})
    with pytest.raises(UserError, match="contradict"):
        read(tmp_path, named.assign(correct=True), THREE)


def test_ratings_of_an_amount_or_of_a_yes_no_question(tmp_path):
    given = pd.DataFrame(np.random.default_rng(0).integers(-4, 5, (40, 4)) / 2, IDS, SAID.columns)
    rows = ROWS.assign(response=given.to_numpy().ravel())
    amounts = replace(DATASET, table=TABLE.assign(label=np.arange(40.0)))
    rows.to_csv(tmp_path / "people.csv", sep=";", decimal=",", index=False)
    of_amounts = read(tmp_path, dataset=amounts)
    of_classes = read(tmp_path, answers="ratings")
    assert np.array_equal(of_amounts.each, given) and np.array_equal(of_classes.each, given)
    assert list(of_amounts.means["yes"]) == list(given.mean(axis=1)) and of_classes.rated
    with_mean = given.assign(M=given.mean(axis=1).round(1)).reset_index(names="stimulus")
    with pytest.raises(UserError, match="'M' is the mean of the others"):
        read(tmp_path, with_mean, amounts, wide="people")
    assert np.array_equal(read(tmp_path, with_mean, amounts, wide="people", ignore="M").each, given)
    with pytest.raises(UserError, match="'M' has no answer in common"):
        read(tmp_path, with_mean.assign(M="checked"), amounts, wide="people")
    with pytest.raises(UserError, match="row 2: response 'high' is not a number"):
        read(tmp_path, rows.assign(response=["high", *rows["response"][1:]]), amounts)


def session(folder, name, said, file, day=1, missed=0, rows=None, **columns):
    """One file of our browser experiment."""
    trials = pd.DataFrame({"stimulus": map(stimulus_code, IDS), "response": np.where(said, "yes", "no")})
    trials = trials.assign(phase="test", trial=range(1, 41), rt_ms=range(400, 440))
    checks = pd.DataFrame({"phase": "check", "attention_passed": np.arange(4) >= missed})
    everywhere = {"participant": name, "session": f"s{day}", "started": f"2030-01-{day:02}T09:00:00.000Z"}
    everywhere |= {"task": "contact", "shown_data": data_tag(DATASET), "trial_type": "button"}
    pd.concat([trials, checks]).assign(**everywhere | columns)[:rows].to_csv(folder / file, index=False)


def test_the_first_attempt_counts_and_similar_names_stay_apart(tmp_path):
    session(tmp_path, "'1-12", SAID["p0"], "z.csv")
    session(tmp_path, "'1-12", SAID["p1"], "a.csv", day=2)
    assert np.array_equal(read(tmp_path).each, SAID[["p0"]])
    session(tmp_path, "'11-2", SAID["p1"], "b.csv")
    session(tmp_path, "'11-2", SAID["p1"], "b-first-9.csv", rows=9)
    session(tmp_path, "Zoe", SAID["p2"], "c.csv")
    session(tmp_path, "Zoe", SAID["p3"], "d.csv", PROLIFIC_PID="Zoë")
    answers = read(tmp_path)
    assert list(answers.each) == ["1-12", "11-2", "Zoe", "Zoë"] and np.array_equal(answers.each, SAID)
    assert "40 from a person's later attempt; 9 that were saved twice" in answers.notes[0]


def test_the_user_decides_on_inattentive_people_and_no_name_is_recorded(tmp_path):
    for missed, name in enumerate(["ann", "bea", "cyd", "dov"]):
        session(tmp_path, name, SAID[f"p{missed}"], f"{name}.csv", missed=missed)
    (tmp_path / "eve.csv").write_text("")
    with pytest.raises(UserError, match=r"2 of 4 people missed .*\(cyd, dov\).*inattentive=drop"):
        read(tmp_path)
    assert np.array_equal(read(tmp_path, inattentive="keep").each, SAID)
    options = {"inattentive": "drop", "drop.participant": "Ann"}
    recorded = describe_run("pixels", "contact", "linear", Settings(humans_option=options)).settings
    for given in (options, recorded["humans_option"]):
        answers = read(tmp_path, **given)
        assert np.array_equal(answers.each, SAID[["p1"]])
        assert not re.search(r"(?i)\b(ann|bea|cyd|dov|eve)\b", json.dumps([answers.notes, recorded]))


def test_answers_about_another_dataset_are_refused(tmp_path):
    session(tmp_path, "ann", SAID["p0"], "ann.csv", shown_data="lab; version 2")
    with pytest.raises(UserError, match="people saw 'lab; version 2'"):
        read(tmp_path)
    assert np.array_equal(read(tmp_path, shown_data="").each, SAID[["p0"]])


def test_a_code_never_changes():
    # The first 15 digits of the SHA-256 of "abc", from FIPS 180-2.
    assert stimulus_code("abc") == "sba7816bf8f01cfe"
