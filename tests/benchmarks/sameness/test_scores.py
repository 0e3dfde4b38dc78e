import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score

from readoutbench_benchmarks.sameness import descriptions, scores
from tests.benchmarks.sameness.pictures import made_up


def test_metrics_match_scikit_learn():
    rng = np.random.default_rng(0)
    items = made_up(rng).assign(scenario=lambda table: rng.choice(["x", "y"], len(table)))
    items["human"] += (items["scenario"] == "x") * items["angle"] / 50
    turned = items[items["angle"] > 0]
    same = turned[turned["label"]]
    removed = np.column_stack([pd.get_dummies(same["scenario"] + same["angle"].astype(str)), same["trial"]])
    sides = same[["prediction", "human"]]
    left = sides - LinearRegression().fit(removed, sides).predict(removed)
    expected = {
        "rt_r": same["prediction"].corr(same["human"]),
        "rt_r_beyond_angle": left["prediction"].corr(left["human"]),
        "angle_r": same["prediction"].corr(same["angle"]),
        "distance_angle_r": same["distance"].corr(same["angle"]),
        "mirror_auc": roc_auc_score(~turned["label"], turned["distance"]),
    }
    found = scores.metrics(scores.scorable(items))
    assert list(found) == list(expected)
    assert {name: one.value for name, one in found.items()} == pytest.approx(expected, abs=1e-5)
    assert next(iter(scores.metrics(scores.scorable(items.drop(columns="human"))))) == "angle_r"


def test_a_time_that_only_knows_the_angle_earns_nothing_beyond_it():
    items = made_up(np.random.default_rng(0))
    found = scores.metrics(scores.scorable(items.assign(prediction=np.sqrt(items["angle"]))))
    assert found["rt_r_beyond_angle"].value is None and found["rt_r"].value > 0.3
    assert (
        scores.metrics(scores.scorable(items.assign(prediction=items["angle"].clip(0, 1))))["rt_r"].value
        is None
    )


def test_foil_accuracy_by_hand():
    items = made_up(np.random.default_rng(0), 2).query("label")
    items = items.assign(left=list("aaaabbbb"), foil=list("bbbbaaaa"), distance=[0.0, 1, 1, 1] * 2)
    for apart, expected in (([9, 2, 2, 0.5, 9, 2, 2, 2], 5 / 6), (1.0, 0.5)):
        found = scores.metrics(scores.scorable(items.assign(foil_distance=apart)))
        assert found["foil_accuracy"].value == pytest.approx(expected) and "mirror_auc" not in found


def test_intervals_over_few_shapes_cover():
    rng = np.random.default_rng(10)
    covered = []
    for _ in range(200):
        items = scores.scorable(made_up(rng, 10))
        beyond, auc = (
            scores.estimate(scores.defined(items)[n], items) for n in ("rt_r_beyond_angle", "mirror_auc")
        )
        covered.append([beyond.low <= 0.4 <= beyond.high, auc.low <= 0.5 <= auc.high])
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.04)


def test_the_ceiling_is_the_reliability_of_the_mean():
    rng = np.random.default_rng(0)
    items = scores.scorable(made_up(rng, 48).assign(human=lambda table: rng.normal(size=len(table))))
    responses = items[["id", "human"]].merge(pd.DataFrame({"participant": range(20)}), how="cross")
    responses["rt_ms"] = responses["human"] + rng.normal(0, 5**0.5, len(responses))
    found = scores.ceilings(items, responses)
    assert found["split_half_rt_r"].value == pytest.approx(1 / (1 + 5 / 20), abs=0.04)
    assert found["rt_r"].value == pytest.approx(0.8**0.5, abs=0.03)
    assert scores.ceilings(items, None)["rt_r"].value is None


def test_object_distances_by_hand():
    found = descriptions.object_distances(np.array([[0.0], [1], [10], [13]]), np.array(list("aabb")))
    assert found["same_object_distance"]["value"] == 2
    assert found["different_object_distance"]["value"] == 11
