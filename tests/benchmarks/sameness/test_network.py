import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from readoutbench import Settings, UserError
from readoutbench_benchmarks.sameness import accumulator, network


def test_the_gradient_is_autograds_for_the_papers_equations():
    rng = np.random.default_rng(0)
    weights = {k: v + rng.normal(0, 0.1, v.shape) for k, v in network.initial_weights(9, rng).items()}
    weights["offset"] += 0.8  # so that some outputs pass the bound
    left, right = rng.normal(0, 0.2, (2, 6, 12))
    right[0] = left[0]
    loss, gradient = network.loss_and_gradient(weights, (left, right))

    w = {name: torch.tensor(value, requires_grad=True) for name, value in weights.items()}
    x = torch.tensor(np.hstack([left, right]))
    distance = torch.tensor(left - right).norm(dim=1)
    h = torch.zeros(6, 9, dtype=torch.float64)
    errors = []
    absorbed = 0
    for step in range(1, 151):
        h = h + 10 / 100 * (-h + torch.tanh(h @ w["recurrent"] + x @ w["input"] + w["bias"]))
        y = h @ w["output"] + w["offset"]
        wanted = (0.95 / 0.6 * step / 100 / distance).clamp(max=1)
        errors.append(torch.where(wanted == 1, y.clamp(max=1), y) - wanted)
        absorbed += int(((wanted == 1) & (y > 1)).sum())
    expected = torch.stack(errors).square().mean()
    expected.backward()
    assert absorbed and loss == pytest.approx(expected.item())
    for name, value in w.items():
        np.testing.assert_allclose(gradient[name], value.grad, atol=1e-10)
    assert network.count_parameters(9) == sum(value.numel() for value in w.values())


@given(st.floats(0.05, 3))
def test_the_target_crosses_at_a_time_proportional_to_distance(distance):
    crossing = network.first_crossing(network.target(np.array([distance]), 200))
    assert crossing[0] == pytest.approx(0.6 * distance, abs=0.005)


def test_first_crossing_by_hand():
    traces = np.array([[0.5, 0.9, 1.0, 0.2, 1.0], [0.1, 0.9, 0.94, 0.9, 0.9], [1.0, 1, 1, 1, 1]]).T
    np.testing.assert_allclose(network.first_crossing(traces), [0.025, np.nan, 0.0095])


def test_a_pair_that_never_crosses_gets_the_deadline():
    silent = network.initial_weights(4, np.random.default_rng(0)) | {"output": np.zeros(4, np.float32)}
    times, crossed = accumulator.Timer(silent, {}).times(tuple(np.ones((2, 3, 12), np.float32)))
    assert times.tolist() == [2.0] * 3 and not crossed.any()


def test_the_searched_size_follows_distance_on_unseen_pairs():
    """The real training schedule, at the size that the search finds."""
    rng = np.random.default_rng(5)
    vectors = 7 + 30 * rng.normal(size=(900, 12)) * np.arange(1, 13) ** -0.4
    scale = accumulator.Scale.of(vectors[:500])
    timer = accumulator.fit(scale(vectors[:500]), 24, Settings())
    left = vectors[500:700]
    right = vectors[700:]
    times, crossed = timer.times((scale(left), scale(right)))
    assert crossed.all()
    assert np.corrcoef(times, np.linalg.norm(left - right, axis=1))[0, 1] > 0.95
    assert times.mean() == pytest.approx(0.6, abs=0.05)
    assert timer.times((scale(left), scale(left)))[0].max() < 0.25
    np.testing.assert_allclose(timer.times((scale(left[:1]), scale(right[:1])))[0], times[:1], atol=1e-4)


def test_the_shipped_record_is_what_its_last_rung_scores():
    record = accumulator.search(Settings())
    assert record.solved and record.chosen == {"units": 24} and record.rungs[-2].score < record.criterion
    training, validation = accumulator.poses()
    pairs = accumulator.random_pairs(validation, 1000, np.random.default_rng(1000))
    times = accumulator.fit(training, 24, Settings()).times(pairs)[0]
    r = np.corrcoef(times, np.linalg.norm(pairs[0] - pairs[1], axis=1))[0, 1]
    assert r == pytest.approx(record.rungs[-1].score, abs=0.02)


def test_the_search_stops_at_the_first_rung_that_meets_the_criterion():
    whole = accumulator.search(Settings(size="tiny", criterion=1))
    assert not whole.solved and [rung.parameters for rung in whole.rungs] == [121, 273, 673]
    best = max(whole.rungs, key=lambda rung: rung.score)
    found = accumulator.search(Settings(size="tiny", criterion=best.score, seed=3))
    assert found.solved and found.chosen == best.shape and found.rungs[-1] == best


def test_an_accumulator_too_large_to_train_is_refused():
    with pytest.raises(UserError, match="drop --no-pca"):
        accumulator.fit(np.zeros((2, 100_000), np.float32), 200, Settings())
