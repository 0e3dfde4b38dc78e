import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from readoutbench.models.pooling import grid_tokens


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 6), st.sampled_from([np.asarray, torch.tensor]))
def test_a_cell_is_the_mean_of_its_area(high, wide, grid, kind):
    maps = np.random.default_rng(0).normal(size=(2, 3, high, wide))
    rows = min(grid, high)
    columns = min(grid, wide)
    fine = maps.repeat(rows, 2).repeat(columns, 3).reshape(2, 3, rows, high, columns, wide)
    expected = fine.mean((3, 5)).reshape(2, 3, -1).swapaxes(1, 2)
    assert grid_tokens(kind(maps), grid).values == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("side", "cells"), [(56, 14), (28, 14), (16, 16), (7, 7), (37, 16), (24, 12), (22, 16)]
)
def test_cells_divide_the_map_unless_a_grid_is_asked_for(side, cells):
    maps = np.zeros((1, 1, side, side))
    assert len(grid_tokens(maps, 16, even=True).coordinates) == cells**2
    assert len(grid_tokens(maps, 16).coordinates) == min(side, 16) ** 2


def test_a_token_knows_its_time_and_cell():
    maps = np.zeros((1, 2, 1, 4, 4))
    maps[0, 1, 0, 0, 3] = 4
    tokens = grid_tokens(maps, 2, times=(0.0, 0.5))
    (lit,) = np.flatnonzero(tokens.values)
    assert tokens.values[0, lit, 0] == 1
    np.testing.assert_array_equal(tokens.coordinates[lit], [0.5, 0.25, 0.75, np.nan])
