"""`score` on answers in words, and its baselines."""

import numpy as np
import pandas as pd
import pytest

import readoutbench
from readoutbench import UserError
from readoutbench.evaluation.worded import read_worded
from readoutbench.targets import Choice, YesNo
from tests.discs import ask, write_discs


def read(tmp_path, answers, target=None, own_words=None):
    path = tmp_path / "answers.csv"
    pd.DataFrame({"Stimulus": range(len(answers)), "Answer": answers}).to_csv(path, sep=";", index=False)
    return read_worded(path, target or YesNo(), own_words or {})


def test_an_answer_is_its_opening_word(tmp_path):
    answers = {
        "Yes": True,
        "no.": False,
        "**Yes**, although there is no gap.": True,
        "Answer: No\nThe tower stands, yes.": False,
        "NO - it is stable": False,
        "Red.": True,
        "0": False,
    }
    rows = read(tmp_path, list(answers), own_words={"red": True})
    assert rows["answer"].tolist() == list(answers.values())


def test_refusals_and_blanks_are_told_from_answers(tmp_path):
    refusals = ["No idea.", "I\u2019m sorry, but I can't help with that.", "I cannot tell from this", "N/A"]
    rows = read(tmp_path, ["no", *refusals, ""])
    assert rows["reply"].tolist() == ["answered", *["refused"] * 4, "blank"]
    assert rows["answer"].notna().tolist() == [True, *[False] * 5]


@pytest.mark.parametrize(
    "unclear", ["The tower will fall.", "Yes and no", "I can't be sure, but yes.", "0.7"]
)
def test_an_unclear_answer_stops_the_scoring(tmp_path, unclear):
    with pytest.raises(UserError, match="rows 3: the answer is not clear"):
        read(tmp_path, ["yes", unclear])


def test_an_option_with_punctuation_is_read_whole(tmp_path):
    rows = read(tmp_path, ["Left, up", "left, I think"], Choice(("left", "left, up")))
    assert rows["answer"].tolist() == ["left, up", "left"]


@pytest.mark.parametrize("label", ["is_left", "colour"])
def test_a_missing_answer_counts_as_wrong_and_the_baselines_are_those_of_a_run(tmp_path, label):
    discs = write_discs(tmp_path / "discs", 30)
    folder = ask(tmp_path / "discs", discs, label)
    answers = pd.DataFrame({"stimulus": discs["file"], "answer": discs[label].astype(str)})
    answers.loc[:5, "answer"] = ["I can't tell."] * 4 + [""] * 2

    result = readoutbench.score(answers, "question", data=folder)
    assert result.details["replies"] == {"answered": 24, "refused": 4, "blank": 2}
    assert result.metrics["accuracy"].value == pytest.approx(0.8)
    assert result.metrics["answered_accuracy"].value == 1
    assert readoutbench.summarise(result)["question/discs/accuracy"] == pytest.approx(0.8)

    [run] = readoutbench.run("pixels", "question", "linear", None, data=folder)
    values = [{name: one["accuracy"].value for name, one in each.baselines.items()} for each in (result, run)]
    assert values[0] == values[1] and "thumbnail" in values[0]

    for picture in folder.glob("*.png"):
        picture.unlink()
    without = readoutbench.score(answers, "question", data=folder)
    assert list(without.baselines) == ["chance"] and "thumbnail, mean_colour" in " ".join(without.notes)


def test_amounts_are_scored_as_numbers(tmp_path):
    discs = write_discs(tmp_path / "discs", 30)
    folder = ask(tmp_path / "discs", discs, "radius")
    guesses = discs["radius"] + np.random.default_rng(0).normal(size=30)
    result = readoutbench.score(
        pd.DataFrame({"stimulus": discs["file"], "answer": guesses}), "question", data=folder
    )
    assert result.metrics["r"].value == pytest.approx(guesses.corr(discs["radius"]))


def test_an_export_holds_the_question(tmp_path):
    folder = ask(tmp_path / "discs", write_discs(tmp_path / "discs", 30), "colour")
    readoutbench.export_data(folder, tmp_path / "export", "question", question="Which colour?")
    written = (tmp_path / "export/question.txt").read_text()
    assert written == "Which colour?\nStart your answer with one of: blue, green, red.\n"
