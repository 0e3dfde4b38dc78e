import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score

from readoutbench_benchmarks.sameness import evaluation, scores


def made_up(rng, shapes=12):
    """Beyond angle and position, the two sides correlate at 0.4, half of it through the shape."""
    group, angle = np.repeat(np.arange(shapes), 8), np.tile([0.0, 50, 100, 150], 2 * shapes)
    shared = [[1, 0.4], [0.4, 1]]
    noise = rng.multivariate_normal([0, 0], shared, shapes)[group] + rng.multivariate_normal(
        [0, 0], shared, len(group)
    )
    trial = rng.permutation(len(group))
    return pd.DataFrame(
        {
            "id": np.arange(len(group)).astype(str),
            "split": "test",
            "group": group.astype(str),
            "angle": angle,
            "label": np.arange(len(group)) % 8 < 4,
            "trial": trial,
            "prediction": noise[:, 0] + angle / 40,
            "distance": rng.random(len(group)) + angle / 100,
            "human": noise[:, 1] + np.sqrt(angle) / 3 - trial / 50,
        }
    )


def test_metrics_match_scikit_learn():
    items = made_up(np.random.default_rng(0))
    same, turned = items[items["label"]], items[items["angle"] > 0]
    removed = np.column_stack([pd.get_dummies(same["angle"]), same["trial"]])
    sides = same[["prediction", "human"]]
    expected = {
        "rt_r_beyond_angle": (sides - LinearRegression().fit(removed, sides).predict(removed))
        .corr()
        .iloc[0, 1],
        "rt_r": same["prediction"].corr(same["human"]),
        "angle_r": same["prediction"].corr(same["angle"]),
        "distance_angle_r": same["distance"].corr(same["angle"]),
        "mirror_auc": roc_auc_score(~turned["label"], turned["distance"]),
    }
    found = scores.metrics(items)
    assert list(found) == list(expected)
    assert {name: one.value for name, one in found.items()} == pytest.approx(expected)
    assert next(iter(scores.metrics(items.drop(columns="human")))) == "angle_r"


@pytest.mark.parametrize("shapes", [10, 12])
def test_intervals_over_few_shapes_cover(shapes):
    rng, covered = np.random.default_rng(shapes), []
    for _ in range(300):
        items = made_up(rng, shapes)
        beyond = scores.correlate(scores.human_statistics(items)["rt_r_beyond_angle"], items)
        auc = scores.mirror_auc(items)
        covered.append([beyond.low <= 0.4 <= beyond.high, auc.low <= 0.5 <= auc.high])
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.035)


def test_the_ceiling_is_the_reliability_of_the_mean():
    rng = np.random.default_rng(0)
    items = made_up(rng, 40).assign(human=lambda table: rng.normal(size=len(table)))
    responses = items[["id", "human"]].merge(pd.DataFrame({"participant": range(20)}), how="cross")
    responses["rt_ms"] = responses["human"] + rng.normal(0, 5**0.5, len(responses))
    found = scores.ceilings(items, responses)
    assert found["split_half_rt_r"].value == pytest.approx(1 / (1 + 5 / 20), abs=0.04)
    assert found["rt_r"].value == pytest.approx(0.8**0.5, abs=0.03)
    assert scores.ceilings(items, None)["rt_r"].value is None


def test_object_distances_by_hand():
    found = scores.object_distances(np.array([[0.0], [1], [10], [13]]), np.array(list("aabb")))
    assert found["same_object_distance"]["value"] == 2
    assert found["different_object_distance"]["value"] == 11


def test_an_object_has_no_say_in_its_own_layer():
    items = made_up(np.random.default_rng(1))
    steady = items.assign(prediction=items["angle"] + 20 * items["prediction"])
    spoilt = items.assign(prediction=items["angle"].mask(items["group"] == "3", -9 * items["angle"]))
    chosen = evaluation.choose_layers({"steady": steady, "spoilt": spoilt})
    assert chosen == dict.fromkeys(items["group"], "steady") | {"3": "spoilt"}

    split = np.where(items["group"].isin(["3", "4"]), "test", "validation")
    chosen = evaluation.choose_layers(
        {"spoilt": spoilt.assign(split=split), "steady": steady.assign(split=split)}
    )
    assert chosen == {"3": "spoilt", "4": "spoilt"}
