import numpy as np
import pytest
import torch

from readoutbench import Tokens
from readoutbench.features.store import pad_tokens
from readoutbench.readouts.transformer import Schedule, Transformer, count_parameters, fit_transformer

SHAPE = {"layers": 1, "heads": 4, "width": 16}


def random_tokens(count, width, seed=0):
    random = np.random.default_rng(seed)
    mask = np.arange(5) < random.integers(1, 6, (count, 1))
    values = random.normal(size=(count, 5, width)).astype(np.float32)
    return pad_tokens(Tokens(values, random.random((5, 4)), mask), 5)


@pytest.mark.parametrize("channels", [None, 7])
def test_a_prediction_depends_on_neither_batch_nor_padding(channels):
    network, tokens = Transformer(14, channels, 2, 4, 16), random_tokens(32, 14)
    alone = [network.on_rows(tokens, np.array([row])).item() for row in range(32)]
    np.testing.assert_allclose(network.logits(tokens), alone, atol=1e-5)
    np.testing.assert_allclose(network.logits(pad_tokens(tokens, 9)), alone, atol=1e-5)
    assert np.std(alone) > 1e-3


def test_the_papers_shape_has_the_hand_counted_parameters():
    attention, feed_forward, norms = 4 * (128 * 128 + 128), 2 * 128 * 512 + 512 + 128, 3 * 256
    around = (128 * 128 + 128) + 24 * 128 + 129
    paper = {"layers": 1, "heads": 4, "width": 128}
    assert count_parameters(128, None, paper) == attention + feed_forward + norms + around


def test_it_learns_from_bag_labels_which_item_matters_and_follows_its_seed():
    tokens, labels = random_tokens(240, 4), np.arange(80) % 2 == 0
    bags, marked = np.arange(240).reshape(80, 3), np.zeros(240, bool)
    marked[bags[labels, np.arange(40) % 3]] = True
    tokens.values[marked, :, 0] += 6 * tokens.mask[marked]

    def logits(seed):
        state = torch.get_rng_state()
        fit = fit_transformer(tokens, bags, labels, SHAPE, Schedule(60, 0.02, 0, 1), lambda _: 0, seed=seed)
        assert torch.equal(state, torch.get_rng_state())
        return fit.network.logits(tokens)

    first = logits(0)
    assert ((first > 0) == marked).mean() > 0.95
    assert np.array_equal(first, logits(0)) and not np.array_equal(first, logits(1))
