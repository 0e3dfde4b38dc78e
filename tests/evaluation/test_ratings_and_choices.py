"""Simulated people who rate or choose, against scikit-learn, NumPy and what their true means would earn."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.metrics import cohen_kappa_score

from readoutbench import statistics
from readoutbench.evaluation.answers import Answers
from readoutbench.evaluation.people import compare
from readoutbench.evaluation.strata import decided

OPTIONS = np.array(["cup", "floor", "shelf"])


@pytest.fixture(autouse=True)
def fewer_draws(monkeypatch):
    monkeypatch.setattr(statistics, "DRAWS", 100)


def study(labels, predictions, said, rated=False):
    ids = [f"{number:04}" for number in range(len(said))]
    table = pd.DataFrame({"id": ids, "group": ids, "split": "test", "scenario": "all", "label": labels})
    scores = pd.Series(predictions, ids) if predictions.ndim == 1 else pd.DataFrame(predictions, ids)
    test = decided(table, scores)
    each = pd.DataFrame(said, ids, dtype=float).dropna(how="all")
    means = pd.DataFrame({"yes": each.mean(axis=1), "n": each.count(axis=1)})
    return test, compare(Answers(means, each, rated=rated), test)


def choices(stimuli, people):
    """Labels, each stimulus's true shares, and (stimuli, people) choices."""
    random = np.random.default_rng(0)
    labels = np.arange(stimuli) % 3
    logits = np.eye(3)[labels] + random.normal(size=(stimuli, 3))
    said = (logits[:, None] + random.gumbel(size=(stimuli, people, 3))).argmax(axis=2)
    return pd.Categorical(OPTIONS[labels]), softmax(logits, axis=1), said.astype(float)


def test_choices_are_compared_as_distributions_and_by_kappa():
    labels, truth, said = choices(30, 5)
    said[0] = np.nan
    test, scores = study(labels, truth, said)
    shares = np.stack([(said[1:] == option).mean(axis=1) for option in range(3)], axis=1)
    centred = [(one - one.mean(axis=0)).ravel() for one in (truth[1:], shares)]
    assert scores.metrics["human_r"].value == pytest.approx(np.corrcoef(centred)[0, 1])
    people = said[1:].T
    kappas = [cohen_kappa_score(truth[1:].argmax(axis=1), person) for person in people]
    assert scores.metrics["kappa"].value == pytest.approx(np.median(kappas))
    between = [cohen_kappa_score(*pair) for pair in combinations(people, 2)]
    assert scores.ceilings["kappa"].value == pytest.approx(np.median(between))

    items = test.to_dict("list") | scores.columns
    again = statistics.weighted(scores.meanings["human_r"].statistic, items)
    assert statistics.value_of(again, 30) == pytest.approx(scores.metrics["human_r"].value)
    assert scores.columns["human"][:2] == [None, shares[0, 1]]


def test_the_ceiling_of_choices_is_what_the_true_shares_earn():
    _, scores = study(*choices(600, 6))
    for name in ("human_r", "human_r_within_label"):
        assert scores.ceilings[name].value == pytest.approx(scores.metrics[name].value, abs=0.03)
        assert scores.ceilings[name].value < 0.9


@pytest.mark.parametrize("is_amount", [True, False])
def test_ratings_are_correlated_and_their_ceiling_is_what_the_true_means_earn(is_amount):
    random = np.random.default_rng(1)
    amounts = random.normal(size=600)
    truth = 0.5 + (amounts + random.normal(size=600)) / 20
    said = 20 * truth[:, None] + 2 * random.normal(size=(600, 12))
    said[random.random(said.shape) < 0.4] = np.nan
    _, scores = study(amounts if is_amount else amounts > 0, truth, said, rated=not is_amount)
    assert list(scores.metrics) == list(scores.ceilings) == ["human_r", "human_r_within_label"]
    assert scores.metrics["human_r"].value == pytest.approx(
        np.corrcoef(truth, np.nanmean(said, axis=1))[0, 1]
    )
    for name, score in scores.metrics.items():
        assert scores.ceilings[name].value == pytest.approx(score.value, abs=0.03)


def test_a_ceilings_interval_reaches_zero_where_people_share_nothing():
    random = np.random.default_rng(2)
    lows = []
    for _ in range(12):
        amounts, predictions = random.normal(size=(2, 40))
        _, scores = study(amounts, predictions, random.normal(size=(40, 6)))
        lows.append(scores.ceilings["human_r"].low)
    assert lows.count(0) >= 11
