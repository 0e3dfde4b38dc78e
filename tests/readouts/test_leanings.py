import numpy as np

from readoutbench import Tokens
from readoutbench.readouts.leanings import rare_kinds
from readoutbench.store import pad_tokens
from tests.readouts.test_transformer import examples


def test_a_head_starts_on_the_small_object_and_not_on_what_marks_a_place(tmp_path):
    random = np.random.default_rng(0)
    values = random.normal(0, 0.1, (64, 50, 4)).astype(np.float32)
    values[..., 0] += 10 * random.normal(size=50)
    values[..., 3] = 0
    places = random.integers(50, size=64)
    values[np.arange(64), places, 1] += 3
    directions = rare_kinds(examples(tmp_path / "a.h5", pad_tokens(Tokens(values), 60)), 2, 1, seed=0)
    for [direction] in directions:
        scores = values @ direction
        assert (scores.argmax(1) == places).all()
        np.testing.assert_allclose(scores.max(1).mean() - scores.mean(), 1, atol=0.05)


def test_tokens_that_never_vary_give_no_leaning(tmp_path):
    same = examples(tmp_path / "a.h5", pad_tokens(Tokens(np.ones((8, 5, 4), np.float32)), 5))
    assert not rare_kinds(same, 1, 4, seed=0).any()
