import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from readoutbench.readouts import linear_path as module
from readoutbench.readouts import vectors
from readoutbench.readouts.linear_path import linear_path
from readoutbench.targets import Amount, Choice, YesNo

PENALTIES = (1e-4, 0.01, 1)


def path(x, labels, target, penalties=PENALTIES, read=None):
    training = vectors.Vectors(read or (lambda rows: x[rows].copy()), x.shape, aligned=False)
    return linear_path(training, labels, target, penalties)


def planted(width):
    """Features far from zero, one of them constant, and an amount that the first one tells of."""
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(400, width)) * rng.uniform(1, 9, width) + 50).astype(np.float32)
    x[:, 3] = 7
    return x, (x[:, 0] - 50 + rng.normal(size=400)) / x[:, 0].std()


def scikit_learn(estimator, x, labels):
    return make_pipeline(StandardScaler(), estimator).fit(x.astype(float), labels)


def converged(c):
    return LogisticRegression(C=c, class_weight="balanced", tol=1e-8, max_iter=5000)


@pytest.mark.parametrize("width", [20, 900])
def test_each_penalty_matches_a_converged_scikit_learn_fit(width):
    x, amounts = planted(width)
    labels = amounts[:300] > 0.2
    for c, ours in zip(PENALTIES, path(x[:300], labels, YesNo()), strict=True):
        theirs = scikit_learn(converged(c), x[:300], labels)
        np.testing.assert_allclose(ours.predict(x[300:]), theirs.predict_proba(x[300:])[:, 1], atol=5e-3)


@pytest.mark.parametrize("width", [20, 900])
def test_a_choice_matches_one_against_the_rest(width):
    x, amounts = planted(width)
    labels = np.digitize(amounts[:300], [-0.5, 0.8])
    for c, ours in zip(PENALTIES, path(x[:300], labels, Choice(("a", "b", "c"))), strict=True):
        theirs = scikit_learn(OneVsRestClassifier(converged(c)), x[:300], labels)
        np.testing.assert_allclose(ours.predict(x[300:]), theirs.predict_proba(x[300:]), atol=5e-3)


@pytest.mark.parametrize("width", [20, 900])
def test_an_amount_matches_ridge_regression(width):
    x, amounts = planted(width)
    for c, ours in zip(PENALTIES, path(x[:300], amounts[:300], Amount()), strict=True):
        theirs = scikit_learn(Ridge(alpha=1 / c), x[:300], amounts[:300])
        np.testing.assert_allclose(ours.predict(x[300:]), theirs.predict(x[300:]), atol=5e-3)


@pytest.mark.parametrize("most_gram_rows", [1000, 10])
def test_many_rows_are_read_in_blocks_and_give_the_same_fit(monkeypatch, most_gram_rows):
    x, amounts = planted(500)
    (whole,) = path(x, amounts > 0, YesNo(), [0.1])
    monkeypatch.setattr(vectors, "HELD_NUMBERS", 150 * 500)
    monkeypatch.setattr(vectors, "BLOCK_NUMBERS", 40 * 500)
    monkeypatch.setattr(vectors, "PANEL_ROWS", 32)
    monkeypatch.setattr(module, "MOST_GRAM_ROWS", most_gram_rows)

    def read(rows):
        assert len(x[rows]) <= 75
        return x[rows].copy()

    (in_blocks,) = path(x, amounts > 0, YesNo(), [0.1], read)
    np.testing.assert_allclose(in_blocks.predict(x), whole.predict(x), atol=5e-3)


def test_a_speck_on_a_still_background_does_not_decide():
    rng = np.random.default_rng(0)
    y = np.arange(100) % 2 == 1
    x = (rng.normal(size=(100, 200)) * 1e-6).astype(np.float32)
    x[:, 0] = y + rng.normal(0, 0.1, 100)
    (fitted,) = path(x[:60], y[:60], YesNo(), [1.0])
    x[60:, 1:] += rng.normal(0, 0.01, (40, 199))
    assert ((fitted.predict(x[60:]) > 0.5) == y[60:]).all()
