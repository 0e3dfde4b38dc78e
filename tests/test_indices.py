"""Ability and Likeness, against sums worked by hand on made-up results."""

import math

import numpy as np
import pytest

import readoutbench
from readoutbench import UserError
from readoutbench.analysis.testbeds import make_testbeds
from readoutbench.indices import indices
from readoutbench.results import Estimate
from readoutbench.suite import Part, Suite
from readoutbench_cli.report import print_suite
from tests.leaderboard import examples

IDEAL = {"easy": 1.0, "hard": 0.9}
SUITE = Suite(
    "1",
    ability=tuple(Part("contact", "1", data, "accuracy") for data in IDEAL),
    likeness=(Part("contact", "1", "hard", "human_r"), Part("sameness", "1", "lab", "rt_r")),
)
SEARCHED = {"name": "search", "parameters": 1000}


@pytest.fixture(autouse=True)
def small_suite(monkeypatch):
    monkeypatch.setattr("readoutbench.indices.installed_suite", lambda: SUITE)


def contact(rep, data, right, noise=0, **changes):
    changes = {"readout": SEARCHED, "search": examples.curve([0.6, IDEAL[data]])} | changes
    result = examples.contact(rep, right, noise=noise, people=data == "hard", data=data, **changes)
    accuracy = result.meanings["accuracy"].model_copy(update={"floor": 0.5})
    return result.model_copy(update={"meanings": result.meanings | {"accuracy": accuracy}})


def whole(rep, right=0.8, noise=0, **changes):
    return [
        contact(rep, "easy", right, 2 * noise, **changes),
        contact(rep, "hard", right, 2 * noise + 1, **changes),
        examples.sameness(rep, noise=noise, readout=SEARCHED, **changes),
    ]


def test_each_index_is_the_mean_of_its_scaled_parts():
    easy, hard, sameness = whole("model")
    ability, likeness = indices(make_testbeds([easy, hard, sameness]))

    shares = [(easy.metrics["accuracy"].value - 0.5) / 0.5, (hard.metrics["accuracy"].value - 0.5) / 0.4]
    margin = math.hypot(0.01 / 0.5, 0.01 / 0.4) / 2
    score = ability.scores["model"]
    assert [score.low, score.value, score.high] == pytest.approx(
        np.mean(shares) + np.array([-1, 0, 1]) * margin
    )
    assert ability.shortcut.value == pytest.approx((0.02 / 0.5 + 0.02 / 0.4) / 2)

    shares = [hard.metrics["human_r"].value / 0.95, sameness.metrics["rt_r"].value / 0.9]
    assert likeness.scores["model"].value == pytest.approx(np.mean(shares))
    assert likeness.shortcut.value == 0


@pytest.mark.parametrize(
    "other",
    [
        {"task_version": "2"},
        {"readout": {"name": "linear", "parameters": 129}},
        {"settings": {"size": "tiny"}},
        {"settings": {"renderer": "blender"}},
        {"provenance": {"model": {"weights": "public", "weights_sha256": "another checkpoint"}}},
    ],
)
def test_a_model_that_lacks_a_part_has_no_index(other):
    results = [contact("model", "easy", 0.8), contact("model", "hard", 0.8, **other)]
    ability, _ = indices(make_testbeds(results))
    assert ability.scores == {}
    assert ability.missing == {"model": SUITE.ability[1:]}


def test_the_paired_test_tells_a_better_model_from_an_equal_one():
    results = whole("good", 0.95) + whole("poor", 0.6, noise=1) + whole("as poor", 0.6, noise=2)
    ability, _ = indices(make_testbeds(results))
    assert next(iter(ability.scores)) == "good"
    difference, p = ability.differences.between(0, 1)
    assert p < 0.001 and difference.low > 0
    difference, p = ability.differences.between(1, 2)
    assert p > 0.05 and difference.low < 0 < difference.high


def test_the_interval_covers_the_true_index():
    rng = np.random.default_rng(0)
    templates = [contact("model", data, 0.8, n=6) for data in IDEAL]
    truth = (0.3 / 0.5 + 0.3 / 0.4) / 2
    covered = []
    for _ in range(300):
        drawn = []
        for template in templates:
            accuracy = rng.binomial(400, 0.8) / 400
            margin = 1.96 * math.sqrt(accuracy * (1 - accuracy) / 400)
            score = Estimate(value=accuracy, low=accuracy - margin, high=accuracy + margin)
            drawn.append(template.model_copy(update={"metrics": {"accuracy": score}}))
        index = indices(make_testbeds(drawn))[0].scores["model"]
        covered.append(index.low <= truth <= index.high)
    assert 0.92 <= np.mean(covered) <= 0.98


def test_a_summary_is_flat_and_reads_a_folder(tmp_path):
    results = whole("model", settings={"size": "tiny"})
    linear = examples.contact("model", 0.55, data="easy", settings={"size": "tiny"})
    for result in [*results, linear]:
        result.save(tmp_path)
    summary = readoutbench.summarise(tmp_path)
    assert summary == readoutbench.summarise(results)
    assert all(type(value) is float and math.isfinite(value) for value in summary.values())
    assert summary["contact/easy/accuracy"] == results[0].metrics["accuracy"].value
    assert list(summary)[:2] == ["ability", "likeness"] and "sameness/lab/rt_r" in summary

    incomplete = readoutbench.summarise(results[:2])
    assert incomplete["ability"] == summary["ability"] and math.isnan(incomplete["likeness"])


def test_a_summary_of_two_models_is_refused():
    with pytest.raises(UserError, match=r"several models \(a, b\)"):
        readoutbench.summarise([contact("a", "easy", 0.8), contact("b", "easy", 0.8)])


def test_the_terminal_leads_with_the_indices_and_fits_100_columns(capsys):
    print_suite([*whole("whole"), contact("a name that goes on " * 6, "easy", 0.7)])
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("whole has Ability 0.")
    assert "has no Ability: it lacks contact on hard" in " ".join(" ".join(lines).split())
    assert max(map(len, lines)) <= 100
