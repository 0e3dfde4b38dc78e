import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from readoutbench.readouts.linear_path import logistic_path


@pytest.mark.parametrize("width", [20, 900])
def test_each_penalty_matches_a_converged_scikit_learn_fit(width):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(400, width)) * rng.uniform(1, 9, width) + 50).astype(np.float32)
    x[:, 3], y = 7, x[:, 0] + rng.normal(size=400) > 51
    for ours in logistic_path(x[:300].copy(), y[:300], (1e-4, 0.01, 1)):
        classifier = LogisticRegression(C=ours.c, class_weight="balanced", tol=1e-8, max_iter=5000)
        theirs = make_pipeline(StandardScaler(), classifier).fit(x[:300].astype(float), y[:300])
        np.testing.assert_allclose(ours.probability(x[300:]), theirs.predict_proba(x[300:])[:, 1], atol=5e-3)


def test_a_speck_on_a_still_background_does_not_decide():
    rng = np.random.default_rng(0)
    y = np.arange(100) % 2 == 1
    x = (rng.normal(size=(100, 200)) * 1e-6).astype(np.float32)
    x[:, 0] = y + rng.normal(0, 0.1, 100)
    (fitted,) = logistic_path(x[:60].copy(), y[:60], [1.0])
    x[60:, 1:] += rng.normal(0, 0.01, (40, 199))
    assert ((fitted.probability(x[60:]) > 0.5) == y[60:]).all()
