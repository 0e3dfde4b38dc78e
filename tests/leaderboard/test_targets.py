"""Real runs of a yes or no, a choice and an amount: their comparison, their pages and their board."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import readoutbench
from readoutbench_cli.main import main
from tests.discs import ask, write_discs

QUESTIONS = {"is_left": "Is it on the left?", "colour": "Which colour is it?", "radius": "How large is it?"}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return tmp_path_factory.mktemp("study")


@pytest.fixture(scope="module")
def results(study):
    """By label: the results of pixels, and of features that are noise."""
    found = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(study)
        for label, question in QUESTIONS.items():
            table = write_discs(Path(label))
            ask(Path(label), table, label)
            noise = np.random.default_rng(0).normal(size=(len(table), 3))
            table[["file"]].assign(**dict(zip("abc", noise.T, strict=True))).to_csv("noise.csv", index=False)
            settings = {"task": "question", "readout": "linear", "data": label, "question": question}
            found[label] = [
                *readoutbench.run("pixels", out="results", grid=4, **settings),
                *readoutbench.run("noise.csv", out="results", **settings),
            ]
    return found


@pytest.fixture(scope="module")
def index(results, study):
    return readoutbench.build_leaderboard(study / "results", study / "site")


@pytest.mark.parametrize("label", QUESTIONS)
def test_every_metric_is_compared_in_its_own_direction(results, label):
    pixels, noise = results[label]
    for metric in pixels.metrics:
        found = readoutbench.compare(noise, pixels, metric)
        assert found.difference.value == pytest.approx(
            noise.metrics[metric].value - pixels.metrics[metric].value
        )
        assert found.verdict.startswith("pixels (grid 4) does better"), metric


def test_the_disagreements_in_a_choice_name_the_options(results):
    lines = readoutbench.compare(*results["colour"]).disagreements
    assert lines and all(line[f"{line['right']}_says"] == line["label"] for line in lines)


@pytest.mark.parametrize("label", ["colour", "radius"])
def test_a_results_page_gives_mistakes_in_the_questions_own_terms(results, study, label):
    _, noise = results[label]
    page = (study / "results" / f"{noise.stem()}.html").read_text()
    item, said, truth = re.search(
        r"<code>(disc\S+)</code><b>Said (\S+); the answer is (\S+)\.</b>", page
    ).groups()
    items = noise.items
    place = items["id"].index(item)
    if label == "colour":
        assert said == items["decision"][place] != items["label"][place] == truth
    else:
        errors = np.abs(np.subtract(items["decision"], items["label"]))
        assert place == errors.argmax() and abs(float(said) - float(truth)) == pytest.approx(
            errors.max(), abs=0.02
        )


def test_each_question_has_its_card_and_its_leader(reader, index):
    cards = reader.open(index).texts(".tasks article")
    assert len(cards) == 3 and reader.texts(".overall") == []
    for label, question in QUESTIONS.items():
        assert any(question in card and f"on {label}. pixels (grid 4) leads." in card for card in cards)
    reader.click(".tasks a", "radius")
    reader.click("[data-sort]", "Error")
    assert reader.texts("[aria-sort]") == ["Error lower is better"] and reader.names()[0] == "pixels (grid 4)"


def test_a_rows_command_gives_its_score(reader, index, study, empty_cache, monkeypatch, tmp_path):
    reader.open(index).click("a[href*='rows/pixels-grid-4-question-radius']")
    score, command = reader.texts("#score b, #command")
    monkeypatch.chdir(study)
    ran = CliRunner().invoke(main, [*shlex.split(command)[1:], "--out", str(tmp_path / "again")])
    assert ran.exit_code == 0, ran.output
    [file] = (tmp_path / "again").glob("*.json")
    assert str(readoutbench.load_result(file).metrics["r"]) == score
