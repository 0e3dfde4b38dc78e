import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from readoutbench import statistics


@given(st.integers(0, 10**6))
def test_weighted_statistics_match_the_libraries(seed):
    random = np.random.default_rng(seed)
    labels = np.arange(40) % 2 == 0
    scores = random.integers(0, 6, 40)
    counts = random.integers(1, 4, 40)
    weights = counts[None].astype(float)
    assert statistics.auc(scores, labels)(weights)[0] == pytest.approx(
        roc_auc_score(labels, scores, sample_weight=counts)
    )
    assert statistics.mean((scores > 2) == labels, labels)(weights)[0] == pytest.approx(
        balanced_accuracy_score(labels, scores > 2, sample_weight=counts)
    )
    x, y, position = random.normal(size=(3, 40))
    angle = np.arange(40) % 4 * 50
    design = np.column_stack([pd.get_dummies(angle), position]).astype(float).repeat(counts, 0)
    left = [
        v - design @ np.linalg.lstsq(design, v, rcond=None)[0] for v in (x.repeat(counts), y.repeat(counts))
    ]
    ours = statistics.correlation(x, y, [angle], [position])(weights)[0]
    assert ours == pytest.approx(np.corrcoef(left)[0, 1])


def covered(estimates, truth):
    return np.mean([one.low <= truth <= one.high for one in estimates])


@pytest.fixture
def fewer_draws(monkeypatch):
    monkeypatch.setattr(statistics, "DRAWS", 200)


@pytest.mark.parametrize(("videos", "truth"), [(210, 0.75), (210, 0.96), (30, 0.8)])
def test_accuracy_intervals_cover(fewer_draws, videos, truth):
    random = np.random.default_rng(0)
    ids = np.arange(videos)
    samples = (statistics.mean(random.random(videos) < truth, ids % 3) for _ in range(600))
    assert 0.92 <= covered([statistics.proportion_estimate(one, ids) for one in samples], truth) <= 0.98


def test_intervals_cover_when_snippets_of_a_video_go_together(fewer_draws):
    random = np.random.default_rng(1)
    videos = np.arange(60).repeat(10)
    samples = (statistics.mean(random.random(600) < random.beta(1.6, 0.4, 60)[videos]) for _ in range(500))
    assert 0.92 <= covered([statistics.proportion_estimate(one, videos) for one in samples], 0.8) <= 0.98


def test_auc_intervals_cover(fewer_draws):
    random = np.random.default_rng(2)
    ids = np.arange(210)
    samples = (statistics.auc(random.normal(ids % 2 * 2**0.5), ids % 2) for _ in range(500))
    assert 0.92 <= covered([statistics.proportion_estimate(one, ids) for one in samples], 0.8413) <= 0.98


def test_correlation_intervals_cover_with_twelve_shapes():
    random = np.random.default_rng(3)
    shapes = np.arange(12).repeat(4)

    def sample():
        shared, x, y = (random.normal(size=12)[shapes] * 0.5 + random.normal(size=48) for _ in range(3))
        return statistics.correlation_estimate(statistics.correlation(shared + x, shared + y), shapes)

    assert 0.92 <= covered([sample() for _ in range(800)], 0.5) <= 0.98


def test_degenerate_data_has_a_stated_outcome():
    ids = np.arange(10)
    assert "one class" in statistics.proportion_estimate(statistics.auc(ids, ids >= 0), ids).note
    assert "constant" in statistics.correlation_estimate(statistics.correlation(ids * 0 + 0.1, ids), ids).note
    two = statistics.proportion_estimate(statistics.mean([1, 0]), [0, 1])
    assert (two.value, two.low) == (0.5, None) and "too few" in two.note
    perfect = statistics.proportion_estimate(statistics.mean(np.ones(100)), np.arange(100))
    assert perfect.value == 1 and perfect.low == pytest.approx(0.962, abs=0.002)  # Wilson's limit


def test_the_order_of_items_changes_no_interval():
    random = np.random.default_rng(4)
    right = random.random(80) < 0.7
    ids = np.arange(80)
    order = random.permutation(80)
    one, other = (statistics.proportion_estimate(statistics.mean(right[o]), ids[o]) for o in (ids, order))
    assert (one.low, one.high) == pytest.approx((other.low, other.high))
