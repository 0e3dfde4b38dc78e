import numpy as np
import pytest
import torch

from readoutbench import Item, Problem, Tokens
from readoutbench.readouts import TransformerReadout
from readoutbench.readouts.stacks import Muon
from readoutbench.readouts.transformer import Transformer, position_code
from readoutbench.store import Examples, FeatureFile, pad_tokens, write_features


def random_tokens(count, width, seed=0):
    random = np.random.default_rng(seed)
    mask = np.arange(5) < random.integers(1, 6, (count, 1))
    values = random.normal(size=(count, 5, width)).astype(np.float32)
    return pad_tokens(Tokens(values, random.random((5, 4)), mask), 5)


def examples(path, tokens, channels=None):
    ids = [f"{n:03}" for n in range(len(tokens.values))]
    items = [Item(name, name, None, "train") for name in ids]
    write_features(path, items, [tokens], tokens.values.shape[1:], {}, channels)
    return Examples(FeatureFile(path), ids)


def problem(train, bags=None, **fields):
    bags = np.arange(len(train))[:, None] if bags is None else bags
    return Problem(
        train, bags, np.arange(len(bags)) % 2 == 0, np.arange(len(bags)), train, lambda _: 0, **fields
    )


@pytest.mark.parametrize(("channels", "layers"), [(None, 1), (7, 2)])
def test_a_prediction_depends_on_neither_batch_nor_padding(tmp_path, channels, layers):
    tokens = random_tokens(32, 14)
    train = examples(tmp_path / "a.h5", tokens, channels)
    padded = examples(tmp_path / "b.h5", pad_tokens(tokens, 9), channels)
    predict = TransformerReadout(layers, 4, 16).fit(problem(train, stop=bool)).predict
    alone = [predict(Examples(train.features, [name])).item() for name in train.ids]
    np.testing.assert_allclose(predict(train), alone, atol=1e-5)
    np.testing.assert_allclose(predict(padded), alone, atol=1e-5)
    assert np.std(alone) > 1e-3


def test_the_papers_shape_has_the_hand_counted_parameters(tmp_path):
    attention = 4 * 128 * 128 + 3 * 128
    feed_forward = 2 * 128 * 512 + 512 + 128
    norms = 2 * 256
    around = (128 * 128 + 128) + 24 * 128 + 128 + 129
    fitted = TransformerReadout().fit(problem(examples(tmp_path / "a.h5", random_tokens(8, 128)), stop=bool))
    assert fitted.parameters == attention + feed_forward + norms + around


def test_it_learns_from_bag_labels_which_item_matters_and_follows_its_seed(tmp_path):
    tokens = random_tokens(240, 4)
    bags = np.arange(240).reshape(80, 3)
    marked = np.zeros(240, bool)
    marked[bags[::2][np.arange(40), np.arange(40) % 3]] = True
    tokens.values[marked, :, 0] += 6 * tokens.mask[marked]
    train = examples(tmp_path / "a.h5", tokens)

    def scores(seed):
        state = torch.get_rng_state()
        found = TransformerReadout(1, 4, 16).fit(problem(train, bags, seed=seed)).predict(train)
        assert torch.equal(state, torch.get_rng_state())
        return found

    first = scores(0)
    assert ((first > 0.5) == marked).mean() > 0.95
    assert np.array_equal(first, scores(0)) and not np.array_equal(first, scores(1))


def torch_layer(ours, fit):
    theirs = torch.nn.TransformerEncoderLayer(16, 4, 64, 0.0, batch_first=True)
    attention = theirs.self_attn
    attention.in_proj_weight.data = torch.cat(
        [part.weight[fit].T for part in (ours.query, ours.key, ours.value)]
    )
    attention.in_proj_bias.data = torch.cat(
        [ours.query.bias[fit, 0], torch.ones(16), ours.value.bias[fit, 0]]
    )
    for own, other in (
        (ours.out, attention.out_proj),
        (ours.feed[0], theirs.linear1),
        (ours.feed[2], theirs.linear2),
    ):
        other.weight.data = own.weight[fit].T
        other.bias.data = own.bias[fit, 0]
    for own, other in ((ours.first_norm, theirs.norm1), (ours.second_norm, theirs.norm2)):
        other.weight.data = own.weight[fit, 0, 0]
        other.bias.data = own.bias[fit, 0, 0]
    return theirs


@pytest.mark.parametrize("layers", [1, 2])
def test_each_layer_is_torchs_own_encoder_layer_read_at_the_class_token(layers):
    network = Transformer(6, None, layers, 4, 16, fits=3)
    tokens = random_tokens(7, 6)
    for weight in network.parameters():
        weight.data += 0.1 * torch.randn(weight.shape, generator=torch.Generator().manual_seed(0))
    values = torch.from_numpy(tokens.values)
    mask = torch.from_numpy(tokens.mask)
    code = position_code(torch.from_numpy(tokens.coordinates))
    projected = (network.projection(values[None]) + network.position(code[None]))[2]
    hidden = ~torch.nn.functional.pad(mask, (1, 0))
    expected = network.start[2].expand(7, -1, -1)
    for layer in network.encoder:
        expected = torch_layer(layer, 2)(torch.cat([expected, projected], 1), src_key_padding_mask=hidden)[
            :, :1
        ]
    torch.testing.assert_close(network.read(values, code, mask)[0][2], expected, atol=1e-4, rtol=0)


def test_no_two_times_share_a_code():
    coordinates = torch.full((751, 4), torch.nan)
    coordinates[:, 0] = torch.arange(-375, 376) * 0.08
    code = position_code(coordinates).double()
    assert torch.pdist(code).min() > 0.005


@pytest.mark.parametrize("shape", [(8, 24), (24, 8)])
def test_each_matrix_of_a_stack_moves_as_under_torchs_muon(shape):
    gradients = torch.randn(4, 2, *shape, generator=torch.Generator().manual_seed(0))
    stack = torch.zeros(2, *shape)
    single = torch.zeros(shape[::-1])
    optimisers = Muon([stack], 0.1, 0.2), torch.optim.Muon([single], 0.1, 0.2)
    for gradient in gradients:
        stack.grad = gradient
        single.grad = gradient[1].T.contiguous()
        for optimiser in optimisers:
            optimiser.step()
    # torch's rounds to bfloat16.
    assert (stack[1].T - single).norm() < 0.03 * single.norm()


def test_a_tasks_recipe_is_followed(tmp_path):
    """With no learning, attention stays as it began: its logarithm grows in step with the sharpness."""
    train = examples(tmp_path / "a.h5", pad_tokens(Tokens(random_tokens(8, 6).values), 5))
    contrasts = []
    for sharpness in (1, 8):
        recipe = {"rate": 0, "fits": 1, "sharpness": sharpness}
        fitted = TransformerReadout(1, 1, 8).fit(problem(train, stop=bool, recipe=recipe))
        contrasts.append(np.diff(np.log(fitted.attend(train))))
    np.testing.assert_allclose(contrasts[1], 8 * contrasts[0], atol=1e-4)
    assert np.abs(contrasts[0]).max() > 1e-3
