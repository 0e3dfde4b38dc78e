import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

from readoutbench import statistics
from readoutbench.commands.compare import compare
from readoutbench.errors import UserError
from readoutbench.results import Estimate, Metric, Statistic
from readoutbench_cli.compare import compare as command
from tests.leaderboard.examples import contact, edited, sameness

A = contact("a", 0.85, n=300)
B = contact("b", 0.7, n=300, noise=1)


def right(result):
    return np.equal(result.items["decision"], result.items["label"]).astype(float)


def test_the_difference_is_that_of_a_paired_t_test_overall_and_by_scenario():
    found = compare(A, B)
    scenario = np.array(A.items["scenario"])
    parts = [(found, scenario != ""), *((part, scenario == name) for name, part in found.by_scenario.items())]
    assert len(parts) == 4
    for part, rows in parts:
        test = stats.ttest_rel(right(A)[rows], right(B)[rows])
        assert part.difference.value == pytest.approx((right(A) - right(B))[rows].mean())
        assert (part.difference.low, part.difference.high) == pytest.approx(
            test.confidence_interval(), abs=0.01
        )
        assert stats.norm.isf(part.p / 2) == pytest.approx(stats.norm.isf(test.pvalue / 2), rel=0.08)


def test_the_disagreements_are_the_items_that_only_one_gets_right():
    expected = {
        name: "ab"[int(b)] for name, a, b in zip(A.items["id"], right(A), right(B), strict=True) if a != b
    }
    assert {line["id"]: line["right"] for line in compare(A, B).disagreements} == expected


def test_swapping_negates_and_the_order_of_items_changes_nothing():
    backwards = edited(A, **{name: column[::-1] for name, column in A.items.items()})
    ours = compare(A, B)
    theirs = compare(B, backwards)
    assert (-theirs.difference.high, theirs.p) == pytest.approx((ours.difference.low, ours.p))
    same = compare(A, backwards)
    assert (same.difference.value, same.p, same.disagreements) == (0, 1, [])


def test_intervals_of_a_difference_in_correlation_cover_and_agree_with_p():
    found = [compare(sameness(noise=2 * n), sameness(noise=2 * n + 1)) for n in range(200)]
    covered = [one.difference.low < 0 < one.difference.high for one in found]
    assert 0.92 <= np.mean(covered) < 1 and covered == [one.p > 0.05 for one in found]


@pytest.mark.parametrize(
    ("a", "b"), [(A, B), (sameness(), sameness(signal=0.5, noise=1))], ids=["share", "r"]
)
def test_what_an_interval_has_beyond_its_items_widens_the_difference(a, b):
    def with_error(error):
        interval = statistics.proportion_estimate if a is A else statistics.correlation_estimate
        score = interval(statistics.weighted(a.statistic, a.items), a.items["group"], error)
        found = compare(a.model_copy(update={"metrics": {a.headline: score}}), b).difference
        return found.high - found.low

    plain = compare(a, b).difference
    assert with_error(None) == pytest.approx(plain.high - plain.low)
    assert with_error(0.1 if a is A else 0.5) > 2 * with_error(None)


def test_another_metric_readout_and_seed():
    other = contact(
        "a", seed=1, n=300, readout={"name": "search", "parameters": 9}, conditions={"cued": False}
    )
    found = compare(A, other, "auc")
    assert found.difference.value == pytest.approx(A.metrics["auc"].value - other.metrics["auc"].value)
    assert repr(found).startswith("a, readout linear, seed 0 minus a, readout search, seed 1, auc: ")
    assert found.notes == ["Their conditions differ: cued is not set in A and False in B."]


def test_a_result_that_does_not_define_a_metric_borrows_the_others_definition():
    old = B.model_copy(update={"meanings": {}})
    assert compare(old, A, "auc").p == compare(B, A, "auc").p
    stratified = {"accuracy": Metric(label="", statistic=Statistic(kind="accuracy", strata="stratum"))}
    new = edited(A, stratum=A.items["scenario"]).model_copy(update={"meanings": stratified})
    assert compare(new, old).p == compare(A, B).p
    with pytest.raises(UserError, match=r"it states auc 0\.100"):
        compare(old.model_copy(update={"metrics": B.metrics | {"auc": Estimate(value=0.1)}}), A, "auc")


@pytest.mark.parametrize(
    ("other", "verdict"),
    [
        (B, "a does better than b."),
        (contact("b", 0.855, n=300), "No clear difference between"),
        (contact("a", 0.6, n=300, settings={"control": "still"}), "a uses motion"),
        (contact("a", 0.855, n=300, settings={"control": "still"}), "No clear sign that a uses"),
        (contact("a", 1, n=300, settings={"control": "still"}), "Motion does not help a"),
        (contact("a", 0.6, n=300, settings={"control": "still", "grid": 2}), "a does better than a (still"),
    ],
)
def test_the_verdict_is_the_same_in_either_order(other, verdict):
    assert compare(A, other).verdict.startswith(verdict)
    assert compare(other, A).verdict.startswith(verdict)


def test_what_cannot_be_tested_says_why():
    assert compare(sameness(), sameness(constant=True)).difference.note == "undefined for a model"
    few = compare(sameness(shapes=2), sameness(shapes=2, noise=1))
    assert few.p is None and few.difference.value and "too few" in few.difference.note


@pytest.mark.parametrize(
    ("other", "metric", "words"),
    [
        (sameness(), None, "one is contact on simulated, and the other sameness on lab"),
        (contact(n=299, people=True), None, "300 and 299 items; only one has video-0299"),
        (edited(B, group=["other", *B.items["group"][1:]]), None, "column group differs for video-0000"),
        (B, "acuracy", "Did you mean 'accuracy'"),
        (contact(n=300, people=True), "kappa", "Choose from: accuracy, auc, human_r"),
        ([B], None, "not a list"),
        (Path("absent.json"), None, "absent.json cannot be read"),
    ],
)
def test_refusals(other, metric, words):
    with pytest.raises(UserError, match=words):
        compare(contact(n=300, people=True), other, metric)


def test_the_command(tmp_path):
    files = [str(result.save(tmp_path)) for result in (A, B)]
    found = compare(A, B)
    printed = json.loads(CliRunner().invoke(command, [*files, "--json"]).output)
    assert (printed["metric"], printed["p"]) == ("accuracy", found.p)
    assert printed["difference"] == found.difference.model_dump()
    text = CliRunner().invoke(command, files).output
    assert all(
        words in text for words in [found.verdict, found.summary, "roll", found.disagreements[0]["id"]]
    )
    assert f"Only A is right on {(right(A) > right(B)).sum()} items" in text
