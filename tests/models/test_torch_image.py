import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn

from readoutbench import UserError, from_torch
from readoutbench.models.devices import seeded
from tests.tiny_inputs import distance, encode, fused, pictures

IMAGES = pictures(5, 16, 16)
PIXELS = torch.tensor(IMAGES).permute(0, 3, 1, 2) / 255


def wrap(module, **options):
    return from_torch(module, size=16, mean=0, std=1, **options)


@pytest.fixture
def net():
    with seeded(0):
        return nn.Sequential(
            *(nn.Conv2d(3, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.Dropout()),
            *(nn.Conv2d(4, 6, 2, 2), nn.Flatten(), nn.Linear(384, 5)),
        )


class Steps(nn.Module):
    """`steps(self, pixels)`, with some layers to hand."""

    def __init__(self, steps):
        super().__init__()
        self.steps = steps
        with seeded(0):
            self.conv = nn.Conv2d(3, 6, 3, 2, 1)
            self.grouped = nn.Conv2d(6, 6, 3, 1, 2, 2, 3, bias=False)
            self.norm = nn.BatchNorm2d(6)
            self.linear = nn.Linear(16, 16)
            self.gain = nn.Parameter(torch.randn(16))
            for values in (*self.norm.parameters(), self.norm.running_mean, self.norm.running_var):
                nn.init.uniform_(values, 0.5, 2)

    def forward(self, pixels):
        return self.steps(self, pixels).flatten(1)


def overwrite_a_viewed_tensor(m, x):
    y = m.conv(x)
    view = y[:, :3]
    y += m.grouped(y)
    return view


def write_into_zeros(m, x):
    canvas = torch.zeros(len(x), 3, 16, 16)
    canvas += x
    return m.conv(canvas)


def attend(m, x):
    return nn.functional.scaled_dot_product_attention(m.linear(x), x, x)


FUSABLE = {
    "residual": lambda m, x: (m.norm(m.grouped(y := m.conv(x))) + y).relu(),
    "residual, read again": lambda m, x: m.grouped(m.grouped(m.grouped(y := m.conv(x))) + y) + m.grouped(y),
    "residual, viewed": lambda m, x: (y := m.conv(x))[:, :1] * (m.grouped(m.grouped(y)) + y),
    "two branches": lambda m, x: (m.norm(m.conv(x)) + m.conv(x)).relu_(),
    "activation, then norm": lambda m, x: m.norm(nn.functional.silu(m.conv(x))),
    "weighted sum": lambda m, x: torch.add(m.grouped(y := m.conv(x)), y, alpha=2),
    "broadcast sum": lambda m, x: m.conv(x) + x.mean((1, 2, 3), keepdim=True),
    "layer scale": lambda m, x: nn.functional.gelu(x + m.linear(x) * m.gain, approximate="tanh"),
    "view": lambda m, x: m.conv(x).view(len(x), -1),
    "shared memory": overwrite_a_viewed_tensor,
    "attention": attend,
}
UNFUSABLE = {
    "branch on values": lambda m, x: m.conv(x if x.min() >= 0 else -x),
    "numpy": lambda m, x: m.conv(torch.from_numpy(np.sin(x.numpy()))),
    "branch in numpy": lambda m, x: m.conv(x if x.numpy().min() >= 0 else -x),
    "scratch tensor": write_into_zeros,
}


@pytest.mark.parametrize("name", FUSABLE | UNFUSABLE)
def test_features_are_the_modules_own_on_either_path(name):
    module = Steps((FUSABLE | UNFUSABLE)[name]).eval()
    rep = wrap(module)
    assert distance(encode(rep, IMAGES).values, module(PIXELS.contiguous()).detach()) < 1e-5
    assert fused(rep) == (name in FUSABLE and torch.backends.mkldnn.is_available())


@pytest.mark.parametrize(("precision", "least", "most"), [("bf16", 1e-3, 3e-2), ("fp16", 1e-5, 1e-3)])
@pytest.mark.parametrize("name", ["residual", "attention"])
def test_half_precision_is_the_one_that_is_named(name, precision, least, most):
    rep = wrap(Steps(FUSABLE[name]))
    exact = encode(rep, IMAGES).values
    assert least < distance(encode(rep, IMAGES, precision=precision).values, exact) < most


def test_the_module_is_left_as_it_was_and_the_batch_does_not_matter(net):
    state = copy.deepcopy(net.state_dict())
    random = torch.get_rng_state()
    threads = torch.get_num_threads()
    rep = wrap(net)
    together = encode(rep, IMAGES).values
    assert distance(encode(rep, IMAGES[3:4]).values, together[3:4]) < 1e-6
    assert all(part.training and not part._forward_hooks for part in net.modules())
    torch.testing.assert_close(net.state_dict(), state, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), random)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(torch.get_num_threads).result() == torch.get_num_threads() == threads
    assert distance(together, net.eval()(PIXELS).detach()) < 1e-5


def test_a_layer_is_read_before_an_in_place_relu(net):
    ours = encode(wrap(net), IMAGES, "1", "output", grid=16)["1"].values
    expected = net.eval()[:2](PIXELS).detach().flatten(2).mT
    assert expected.min() < 0
    assert distance(ours, expected) < 1e-5


def test_many_layers_cost_one_pass_which_stops_after_the_deepest(net):
    calls = []
    for number in (0, 4, 6):
        # Reading a value keeps the network on the path where its hooks run.
        net[number].register_forward_pre_hook(lambda _, x, n=number: calls.append((n, x[0].sum().item())))
    rep = wrap(net)
    encode(rep, IMAGES, "0", "4")
    calls.clear()
    encode(rep, IMAGES, "0", "4")
    assert [number for number, _ in calls] == [0, 4]


def test_a_changed_weight_changes_the_key_and_the_features(net):
    rep = wrap(net)
    key = rep.fingerprint()
    before = encode(rep, IMAGES).values
    assert key == rep.fingerprint() == wrap(net.eval()).fingerprint()
    assert key == pickle.loads(pickle.dumps(rep)).fingerprint()
    assert key != from_torch(net, size=16).fingerprint()
    net[6].bias.data[0] += 1
    assert rep.fingerprint() != key
    np.testing.assert_allclose((encode(rep, IMAGES).values - before)[:, 0], [[1, 0, 0, 0, 0]] * 5, atol=1e-5)


def test_main_stages(net):
    assert wrap(net).layers == ("0", "4", "output")
    assert wrap(net, layers=["0", "2"]).layers == ("0", "2")


def test_data_parallel_runs_wherever_its_copy_lies(net):
    parallel = nn.DataParallel(net)
    vars(parallel).update(device_ids=[0], src_device_obj=torch.device("cuda:0"))  # as on a CUDA machine
    with pytest.raises(RuntimeError, match="cuda:0"):
        parallel(PIXELS)
    rep = wrap(parallel)
    assert rep.layers == ("module.0", "module.4", "output")
    assert distance(encode(rep, IMAGES).values, net.eval()(PIXELS).detach()) < 1e-5
    assert parallel.device_ids == [0]


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError("CUDA out of memory"), RuntimeError("MPS backend out of memory")]
)
def test_a_batch_is_halved_until_it_fits(error):
    calls = []
    room = [99]

    def steps(module, pixels):
        calls.append(len(pixels.numpy()))
        if len(pixels) > room[0]:
            raise error
        return module.conv(pixels)

    rep = wrap(Steps(steps))
    images = pictures(12, 16, 16)
    assert rep.ran_as() is None
    whole = encode(rep, images).values
    calls.clear()
    room[0] = 4
    assert distance(encode(rep, images).values, whole) < 1e-6
    encode(rep, images[:5])
    assert calls == [12, 6, 3, 3, 3, 3, 3, 2]
    assert rep.ran_as() == "plain torch"
    room[0] = 0
    with pytest.raises(RuntimeError, match="out of memory"):
        encode(rep, images)


@pytest.mark.parametrize("outer", [lambda module: module, nn.DataParallel])
def test_a_checkpoint_goes_into_a_copy(net, tmp_path, outer):
    tuned = copy.deepcopy(net).eval()
    rep = wrap(outer(net))
    key = rep.fingerprint()
    before = encode(rep, IMAGES).values
    tuned[6].bias.data += 1
    torch.save({"model": tuned.state_dict()}, tmp_path / "best")
    loaded = rep.with_weights(str(tmp_path / "best"))
    assert distance(encode(loaded, IMAGES).values, tuned(PIXELS).detach()) < 1e-5
    assert loaded.provenance()["weights"].startswith("best, sha256 ")
    assert loaded.fingerprint() != key == rep.fingerprint()
    assert np.array_equal(encode(rep, IMAGES).values, before)


def test_mistakes_are_named(net):
    with pytest.raises(UserError, match=r"instance of nn\.Module"):
        from_torch(nn.Identity)
    with pytest.raises(UserError, match="Unknown layer 'outptu'"):
        wrap(net, layers="outptu")
    with pytest.raises(UserError, match="Unknown layer '9'"):
        encode(wrap(net), IMAGES, "9")
    with pytest.raises(UserError, match="fails on RGB images of 32 px"):
        encode(from_torch(net, size=32), IMAGES)
