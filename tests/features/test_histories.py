import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from readoutbench import Item, Tokens
from readoutbench.features.histories import Changes, changes_in, join
from readoutbench.models.pooling import grid_coordinates
from readoutbench.store import pad_tokens

NAN = np.nan


def joined(values, coordinates, times, rollout=0.0, mask=None, changes=None, point_channels=None):
    """One item's tokens, joined."""
    values = np.array(values, np.float32).reshape(1, len(coordinates), -1)
    mask = None if mask is None else np.array([mask])
    tokens = pad_tokens(Tokens(values, np.array(coordinates, np.float32), mask), len(coordinates))
    items = [Item("a", "a", None, "test", tuple(range(len(times))), times, rollout)]
    found = join(tokens, items, changes or changes_in(tokens, items), point_channels)
    return found.values[0], found.coordinates[0]


@given(st.permutations(range(8)))
def test_a_cell_stands_beside_its_own_change_in_any_order_of_tokens(order):
    first, last = np.random.default_rng(0).normal(size=(2, 4, 3))
    every = np.concatenate([first, last])
    values, coordinates = joined(every[order], grid_coordinates(2, 2, (0, 0.15))[order], (0, 0.15))
    by_cell = np.lexsort((coordinates[:, 2], coordinates[:, 1]))
    np.testing.assert_allclose(values[by_cell], np.hstack([last, last - first]), atol=1e-6)
    np.testing.assert_array_equal(coordinates[by_cell], grid_coordinates(2, 2, (0.15,)))


def test_many_slices_of_time_are_averaged_into_three_changes():
    times = tuple(np.arange(7) / 10)
    values, _ = joined([1, 3, 5, 7, 9, 11, 20], grid_coordinates(1, 1, times), times)
    np.testing.assert_allclose(values, [[20, *np.array([18, 14, 10]) / np.sqrt(3)]], rtol=1e-6)


def test_an_imagined_moment_is_a_change_from_the_last_one_seen():
    coordinates = [[time, NAN, NAN, 0] for time in (0, 0.25, 1.25)]
    values, coordinates = joined([1, 3, 10], coordinates, (0, 0.25), rollout=1.0)
    assert values.tolist() == [[3, 2, 7]] and coordinates[0, 0] == 0.25


def test_objects_are_followed_by_number_and_padding_is_left_out():
    coordinates = [[time, NAN, NAN, thing] for thing in range(3) for time in (0, 1)]
    values, _ = joined([1, 2, 9, 30, 7, 7], coordinates, (0, 1), mask=[True, True, False, True, False, False])
    assert values.tolist() == [[2, 1], [30, 0]]


def test_each_point_keeps_its_own_history():
    coordinates = [[time, NAN, NAN, 0] for time in (0, 1)]
    values, _ = joined([[1, 2, 3, 4], [11, 22, 33, 44]], coordinates, (0, 1), point_channels=2)
    assert values.tolist() == [[11, 22, 10, 20, 33, 44, 30, 40]]


@pytest.mark.parametrize(("changes", "expected"), [(Changes(), [[5]]), (Changes(1), [[5, 3]])])
def test_an_item_longer_than_the_training_items_gets_their_width(changes, expected):
    values, _ = joined([1, 3, 5], grid_coordinates(1, 1, (0, 1, 2)), (0, 1, 2), changes=changes)
    assert values.tolist() == expected
