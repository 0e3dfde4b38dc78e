import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from readoutbench.analysis import ranking
from readoutbench.comparison import Differences, paired
from readoutbench.results import Statistic

ACCURACY = Statistic(kind="accuracy")
PARTIAL = Statistic(kind="correlation", against="human", factors=["angle"], covariates=["trial"])


def ranges(statistic, models):
    return list(ranking.rank_ranges(paired(statistic, models), list(range(len(models)))).values())


def best_ranks(statistic, models):
    return [best for best, _ in ranges(statistic, models)]


def answering(rng, groups, size, skills, seeds=1, seed_spread=0.0):
    """Models that share hard items, and that each have good and bad groups of their own."""
    count = groups * size
    group = np.repeat(np.arange(groups), size)
    label = np.arange(count) % 2 == 0
    shared = {"id": np.arange(count), "group": group, "label": label, "scenario": group % 3}
    shared["prediction"] = np.zeros(count)
    ease = rng.normal(0, 0.7, count)

    def seeds_of(skill):
        own = skill + ease + rng.normal(0, 0.5, groups)[group] + rng.normal(0, 0.5, count)
        runs = own + rng.normal(0, seed_spread, (seeds, 1)) + rng.normal(0, 0.5, (seeds, count))
        return [shared | {"decision": label == (run > 0)} for run in runs]

    return [seeds_of(skill) for skill in skills]


def timing(rng, groups, signals):
    group = np.repeat(np.arange(groups), 4)
    angle = np.tile(np.arange(4), groups)

    def noise():
        return rng.normal(0, 0.7, groups)[group] + rng.normal(size=len(group))

    difficulty = noise()
    shared = {"id": np.arange(len(group)), "group": group, "angle": angle, "trial": noise()}
    shared["scenario"] = 0 * group
    shared["human"] = angle + difficulty + noise() / 2
    return [[shared | {"prediction": angle + signal * difficulty + noise()}] for signal in signals]


@pytest.mark.parametrize(
    ("statistic", "draw", "tables"),
    [
        (ACCURACY, lambda rng: answering(rng, 10, 4, [1, 1]), 600),
        (ACCURACY, lambda rng: answering(rng, 8, 1, [1] * 6), 300),
        (ACCURACY, lambda rng: answering(rng, 12, 20, [1] * 6), 300),
        (ACCURACY, lambda rng: answering(rng, 60, 2, [1] * 4), 200),
        (ACCURACY, lambda rng: answering(rng, 30, 6, [1] * 3, seeds=3, seed_spread=0.2), 300),
        (PARTIAL, lambda rng: timing(rng, 10, [0.5, 0.5]), 600),
        (PARTIAL, lambda rng: timing(rng, 12, [1] * 4), 400),
    ],
)
def test_equal_models_get_different_ranks_in_at_most_5_percent_of_tables(statistic, draw, tables):
    rng = np.random.default_rng(0)
    drawn = (draw(rng) for _ in range(tables))
    split = [ranking.beats(paired(statistic, one), list(range(len(one)))).any() for one in drawn]
    assert np.mean(split) <= 0.05


def test_clearly_better_models_are_found():
    rng = np.random.default_rng(0)
    found = [best_ranks(ACCURACY, answering(rng, 300, 1, [0, 2, 1])) == [3, 1, 2] for _ in range(20)]
    assert np.mean(found) >= 0.9
    assert np.mean([best_ranks(PARTIAL, timing(rng, 12, [0, 3])) == [2, 1] for _ in range(50)]) >= 0.8


def test_two_models_are_split_when_a_paired_t_test_splits_them():
    rng = np.random.default_rng(1)
    outcomes = []
    for _ in range(60):
        models = answering(rng, 12, 30, [1.5, 1])
        for [items] in models:
            items["scenario"] = np.zeros(360)
        a, b = ((items["decision"] == items["label"]).reshape(12, 30).mean(1) for [items] in models)
        p = stats.ttest_rel(a, b).pvalue
        if abs(p - ranking.ALPHA) > 0.005:
            outcomes.append(p < ranking.ALPHA)
            assert (best_ranks(ACCURACY, models) != [1, 1]) == outcomes[-1]
    assert 0.2 < np.mean(outcomes) < 0.8


def test_pairing_finds_a_small_steady_gain():
    [[items]] = answering(np.random.default_rng(0), 400, 1, [0.5])
    mended = items["decision"].copy()
    mended[np.flatnonzero(mended != items["label"])[:14]] ^= True
    assert best_ranks(ACCURACY, [[items], [items | {"decision": mended}]]) == [2, 1]


def test_a_higher_score_never_ranks_below_a_noisier_one():
    value = np.subtract.outer(*[[0.9, 0.5, 0.4]] * 2)
    p = np.array([[1, 0, 0.5], [0, 1, 0.5], [0.5, 0.5, 1]])
    found = ranking.rank_ranges(Differences(value, value, value, p), [0, 1, 2])
    assert found == {0: (1, 2), 1: (1, 3), 2: (1, 3)}


def test_one_lucky_seed_does_not_win():
    rng = np.random.default_rng(0)
    [plain], [same], [lucky], *others = answering(rng, 2000, 1, [0, 0, 1.5, 0, 0, 0])
    steady = [items for [items] in others]
    assert best_ranks(ACCURACY, [[plain, same, lucky], steady]) == [1, 1]


@given(st.lists(st.floats(-1, 3), min_size=1, max_size=5), st.integers(8, 70), st.randoms())
def test_copies_tie_and_order_changes_nothing(skills, groups, random):
    models = answering(np.random.default_rng(0), groups, 3, skills)
    models.append(models[0])
    ranks = ranges(ACCURACY, models)
    assert ranks[0] == ranks[-1] and min(ranks)[0] == 1
    # Each range holds the model's place by score.
    ahead = paired(ACCURACY, models).value
    assert all(best <= 1 + (ahead[n] < 0).sum() <= worst for n, (best, worst) in enumerate(ranks))
    order = random.sample(range(len(models)), len(models))
    assert ranges(ACCURACY, [models[place] for place in order]) == [ranks[place] for place in order]
