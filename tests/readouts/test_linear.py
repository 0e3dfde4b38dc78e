import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from readoutbench import store
from readoutbench.errors import UserError
from readoutbench.readouts import linear
from readoutbench.readouts.linear import PENALTIES, fit_logistic
from readoutbench.readouts.logistic_problems import FeatureMatrix

# The reference is asked for more precision than its line search can always give.
pytestmark = pytest.mark.filterwarnings("ignore:.*line search")


def features(rows, width, seed=0):
    """Features like a network's: rectified mixtures of causes whose variances fall as a power law.

    The labels depend on those causes, with noise. The evaluator hands scikit-learn float16 features.
    """
    rng = np.random.default_rng(seed)
    count = 1024
    strength = np.arange(1, count + 1, dtype=np.float32) ** -0.5
    causes = rng.standard_normal((rows, count), np.float32) * (strength / np.linalg.norm(strength))
    mixed = causes @ rng.standard_normal((count, width), np.float32) + rng.normal(0, 0.5, width)
    signal = causes @ rng.standard_normal(count)
    labels = signal / signal.std() + rng.normal(0, 0.5, rows) > 0
    return np.maximum(mixed, 0).astype(np.float16), labels


def problem(rows, width):
    x, y = features(rows + 200, width)
    x = x.astype(np.float32)
    return x[:rows], y[:rows], list(StratifiedKFold(3).split(y[:rows], y[:rows])), x[rows:]


def pipeline(**options):
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=20_000, **options))


def exact(**options):
    return pipeline(solver="newton-cg", tol=1e-11, **options)


@pytest.mark.parametrize("converge", [True, False])
@pytest.mark.parametrize("shape", [(300, 20), (210, 1100), (45, 4200)])
def test_it_matches_the_grid_search(shape, converge):
    x, y, folds, new = problem(*shape)
    search = GridSearchCV(exact() if converge else pipeline(), {"logisticregression__C": PENALTIES}, cv=folds)
    search.fit(x.astype(float), y)
    ours = fit_logistic(x, y, folds, converge=converge)
    assert ours.c == search.best_params_["logisticregression__C"]
    assert list(ours.scores.values()) == pytest.approx(
        search.cv_results_["mean_test_score"], abs=1.1 / len(y)
    )
    assert ours.probability(new) == pytest.approx(search.predict_proba(new)[:, 1], abs=2e-3)
    assert ours.parameters == shape[1] + 1


@given(
    rows=st.integers(6, 80),
    width=st.integers(1, 60),
    c=st.sampled_from([1e-6, 0.01, 1, 100]),
    seed=st.integers(0, 99),
)
def test_one_weighted_fit_matches_scikit_learn(rows, width, c, seed):
    rng = np.random.default_rng(seed)
    scales = 10.0 ** rng.integers(-6, 6, width)
    x = ((rng.standard_normal((rows, width)) + rng.normal(0, 100, width)) * scales).astype(np.float32)
    y = np.arange(rows) % 3 == 0
    weights = rng.uniform(0.1, 5, rows)
    reference = exact(C=c).fit(x.astype(float), y, logisticregression__sample_weight=weights)
    ours = fit_logistic(x, y, penalties=[c], weights=weights)
    assert ours.probability(x) == pytest.approx(reference.predict_proba(x.astype(float))[:, 1], abs=1e-3)


@pytest.mark.parametrize("width", [30, 800])
def test_folds_are_weighted_and_standardised_on_their_own_rows(width):
    x, y, folds, _ = problem(120, width)
    x[:, 0] = 7.1
    x[:, 1] = 0
    x[folds[0][1], 1] = 50 * y[folds[0][1]]  # constant in the first fold's training rows
    x[folds[1][1], 2:9] *= 1000
    weights = np.random.default_rng(0).uniform(0.1, 5, len(y))
    scores = []
    for train, test in folds:
        model = exact(C=0.1).fit(
            x[train].astype(float), y[train], logisticregression__sample_weight=weights[train]
        )
        scores.append(model.score(x[test], y[test], sample_weight=weights[test]))
    assert fit_logistic(x, y, folds, [0.1], weights).scores[0.1] == pytest.approx(np.mean(scores))


@pytest.mark.parametrize("converge", [True, False])
@pytest.mark.parametrize("width", [3, 1100])
def test_constant_features_give_the_base_rate_and_the_first_penalty(width, converge):
    x = np.ones((40, width), np.float32)
    y = np.arange(40) % 4 == 0
    model = fit_logistic(x, y, list(StratifiedKFold(2).split(x, y)), converge=converge)
    assert model.c == PENALTIES[0]
    assert model.probability(x) == pytest.approx(0.25, abs=1e-3)


def test_a_prediction_does_not_depend_on_its_batch():
    x, y, _, new = problem(60, 333)
    model = fit_logistic(x, y, penalties=[1])
    assert np.array_equal(model.logit(np.asfortranarray(new)), [model.logit(row[None])[0] for row in new])


def test_features_on_disk_and_problems_in_groups_give_the_same_fit(tmp_path, monkeypatch):
    x, y, folds, new = problem(90, 200)
    expected = fit_logistic(x, y, folds)
    np.save(tmp_path / "x.npy", x)
    monkeypatch.setattr(store, "IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(linear, "BLOCK_NUMBERS", 1000)
    monkeypatch.setattr(linear, "WEIGHTS_AT_ONCE", 1000)
    model = fit_logistic(np.load(tmp_path / "x.npy", mmap_mode="r"), y, folds)
    assert model.scores == expected.scores
    assert model.probability(new) == pytest.approx(expected.probability(new), abs=1e-3)


def test_products_through_torch():
    z = np.arange(12, dtype=np.float32).reshape(3, 4)
    design = FeatureMatrix(z, "cpu:0")
    assert design.tensor is not None
    assert np.array_equal(design.back(design.forward(z[:2])), z[:2] @ z.T @ z)


def test_one_label_and_nan_are_refused():
    x, y, folds, _ = problem(30, 4)
    with pytest.raises(UserError, match="only one label"):
        fit_logistic(x, np.arange(30) == 0, folds)
    x[5, 1] = np.nan
    with pytest.raises(UserError, match="NaN"):
        fit_logistic(x, y, folds)
