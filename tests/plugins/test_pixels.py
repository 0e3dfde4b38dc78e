import numpy as np
import pytest

from readoutbench import Batch
from readoutbench_plugins.pixels import Pixels
from tests.tiny_inputs import pictures


@pytest.mark.parametrize(("grid", "cells"), [(1, 1), (3, 2), (4, 4), (64, 64)])
def test_each_token_is_the_pixels_of_its_cell(grid, cells):
    (image,) = pictures(1, 64, 64)
    rep = Pixels(size=64)
    side = 64 // cells
    tokens = rep.encode(Batch([image], grid=grid))
    assert tokens.values.shape == (1, cells**2, 3 * side**2)
    corners = (tokens.coordinates[:, 1:3] * 64 - side / 2).round().astype(int)
    expected = [image[top : top + side, left : left + side].ravel() / 255 for top, left in corners]
    np.testing.assert_allclose(tokens.values[0], expected, atol=1e-7)


@pytest.mark.parametrize(
    ("grid", "even", "cells", "side"),
    [(16, True, 14, 16), (16, False, 16, 14), (4, True, 4, 16), (1, True, 1, 64)],
)
def test_patches_lie_on_the_models_grid(grid, even, cells, side):
    image = np.zeros((224, 224, 3), np.uint8)
    image[:, 112:] = 255
    tokens = Pixels().encode(Batch([image], grid=grid, even=even))
    assert tokens.values.shape == (1, cells**2, 3 * side**2)
    expected = tokens.coordinates[:, 2] > 0.5 if cells > 1 else 0.5
    np.testing.assert_allclose(tokens.values[0].mean(1), expected, atol=0.02)


def test_the_size_is_part_of_the_key():
    assert Pixels(size=64).fingerprint() == Pixels(size="64").fingerprint() != Pixels(size=32).fingerprint()
    assert Pixels().fingerprint() != Pixels(size=224).fingerprint()
