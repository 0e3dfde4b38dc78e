import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from readoutbench import statistics
from readoutbench_benchmarks.sameness import scores
from readoutbench_benchmarks.sameness.choice import choose
from tests.benchmarks.sameness.pictures import made_up


def candidates(items, distances):
    return {
        name: scores.scorable(items.assign(prediction=one, distance=one)) for name, one in distances.items()
    }


def headline(timed, draws=20):
    """The estimate with the choice made anew in each resample, the one with it frozen, and the choice."""
    statistic = scores.defined(next(iter(timed.values())))["rt_r_beyond_angle"]
    choice = choose(timed, statistic, draws)
    stacked = pd.concat(timed.values(), ignore_index=True)
    items = stacked[np.concatenate([choice.chosen == name for name in timed])]
    nested = scores.estimate(statistic, items, choice.error(statistic, stacked))
    return nested, scores.estimate(statistic, items), choice


@settings(max_examples=5, deadline=None)
@given(st.integers(0, 1000))
def test_each_object_gets_the_candidate_that_a_refit_on_the_others_prefers(seed):
    rng = np.random.default_rng(seed)
    items = made_up(rng, 7)
    items.loc[2, "human"] = np.nan
    timed = candidates(items, {name: rng.normal(size=len(items)) for name in "abcd"})
    statistic = scores.defined(timed["a"])["rt_r_beyond_angle"]
    choice = headline(timed)[2]
    for weights, picks in zip(choice.weights[:3], choice.picks, strict=False):
        others = statistics.jackknife_weights(items["group"]) * weights[choice.fold]
        r = [statistics.weighted(statistic, table)(others) for table in timed.values()]
        assert picks.tolist() == np.argmax(r, axis=0).tolist()


def test_an_object_has_no_say_in_its_own_layer():
    items = made_up(np.random.default_rng(1)).drop(columns="human")
    distances = {
        "spoilt": items["angle"].mask(items["group"] == "3", -9 * items["angle"]),
        "steady": items["angle"] + 20 * items["prediction"],
    }
    chosen = choose(candidates(items, distances), scores.ANGLE).chosen
    assert (chosen == np.where(items["group"] == "3", "spoilt", "steady")).all()
    items["split"] = np.where(items["group"].isin(["3", "4"]), "test", "validation")
    assert choose(candidates(items, distances), scores.ANGLE).chosen.tolist() == ["spoilt"] * 16


def test_a_candidates_scale_and_its_curve_over_angle_change_no_score():
    rng = np.random.default_rng(3)
    items = made_up(rng)
    distances = {name: rng.normal(size=len(items)) for name in "abcdef"}
    plain, _, choice = headline(candidates(items, distances))
    distances[choice.chosen[0]] = 7 * distances[choice.chosen[0]] + (items["angle"] - 80) ** 2 / 100
    scaled = headline(candidates(items, distances))[0]
    assert len(set(choice.chosen)) > 1
    assert scaled.model_dump() == pytest.approx(plain.model_dump(), abs=1e-4)


def test_noise_scores_zero_and_only_the_nested_interval_covers_it():
    """Eight candidates of noise on 16 objects. A quarter of every variance lies between objects."""
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(16), 8)
    angle = np.tile([45.0, 90, 135, 180], 32)

    def noise():
        return rng.normal(size=16)[group] + 3**0.5 * rng.normal(size=len(group)) + angle / 45

    pairs = pd.DataFrame({"group": group, "angle": angle, "label": True, "split": "test", "scenario": "all"})
    # Standardising reads no human time, so one pool of candidates serves every experiment.
    pool = list(candidates(pairs.assign(human=0.0), {name: noise() for name in range(60)}).values())
    found = []
    for _ in range(150):
        human = noise()
        timed = {str(one): pool[one].assign(human=human) for one in rng.choice(len(pool), 8, replace=False)}
        nested, frozen, _ = headline(timed, draws=60)
        found.append([nested.value, nested.low <= 0 <= nested.high, frozen.low <= 0 <= frozen.high])
    mean, nested, frozen = np.mean(found, axis=0)
    assert mean == pytest.approx(0, abs=0.035)  # three standard errors
    assert 0.92 <= nested < 1 and frozen < 0.88


def test_a_layer_that_quickens_with_angle_is_not_chosen_however_well_it_does_beyond_angle():
    items = made_up(np.random.default_rng(2))
    distances = {
        "quickens": items["human"] / items["human"].std() - items["angle"],
        "slows": items["angle"] + np.random.default_rng(3).normal(0, 80, len(items)),
    }
    timed = candidates(items, distances)
    beyond = {name: scores.metrics(table)["rt_r_beyond_angle"].value for name, table in timed.items()}
    assert beyond["quickens"] > 0.9 > beyond["slows"]
    first_statistic = next(iter(scores.human_statistics(items).values()))
    assert set(choose(timed, first_statistic, draws=2).chosen) == {"slows"}
