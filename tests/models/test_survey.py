"""Each model here lays out the picture's own pixels in some way, so the right tokens are known."""

from collections import namedtuple

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from readoutbench import UserError, from_torch
from scripts.sweep_layouts import sweep
from tests.tiny_inputs import distance, encode, pictures

IMAGES = pictures(2, 32, 32)
PIXELS = torch.tensor(IMAGES).permute(0, 3, 1, 2) / 255
Pair = namedtuple("Pair", "mean spread")


def cells(pixels, rows=4, columns=None, width=6):
    """(batch, width, rows, columns): each cell's mean colours, repeated."""
    return nn.functional.adaptive_avg_pool2d(pixels, (rows, columns or rows))[:, torch.arange(width) % 3]


def tokens(*arguments, **options):
    return cells(*arguments, **options).flatten(2).mT


def slots(pixels, count):
    return (pixels.mean((2, 3)).repeat(1, 2)[:, None] * torch.arange(1, count + 1)[:, None]).sin()


class Returns(nn.Module):
    def __init__(self, result, **learned):
        super().__init__()
        self.result = result
        for name, count in learned.items():
            setattr(self, name, nn.Parameter(torch.zeros(1, count, 6)))

    def forward(self, pixels):
        return self.result(pixels)


def wrap(module, **options):
    module = module if isinstance(module, nn.Module) else Returns(module)
    return from_torch(module, size=32, mean=0, std=1, **options)


@pytest.fixture(autouse=True)
def unfused(monkeypatch):
    monkeypatch.setattr("readoutbench.models.inference.fused", lambda *_: None)


ARRANGEMENTS = {
    "channels first": lambda maps: maps,
    "channels last": lambda maps: maps.movedim(1, -1),
    "transposed": lambda maps: maps.mT,
    "tokens": lambda maps: maps.flatten(2).mT,
    "channels before tokens": lambda maps: maps.flatten(2),
    "tokens before the batch": lambda maps: maps.flatten(2).permute(2, 0, 1),
    "column by column": lambda maps: maps.mT.flatten(2).mT,
}


@pytest.mark.parametrize("name", ARRANGEMENTS)
@settings(max_examples=4)
@given(side=st.sampled_from([2, 4, 7]), width=st.sampled_from([4, 7, 16, 64]))
def test_a_grid_is_found_however_its_shape_misleads(name, side, width):
    rep = wrap(lambda x: ARRANGEMENTS[name](cells(x, side, width=width)))
    assert rep.layouts["output"] == f"{side} x {side} cells, {width} wide"
    assert distance(encode(rep, IMAGES, grid=16).values, tokens(PIXELS, side, width=width)) < 1e-6


def test_a_wide_map_with_channels_last():
    rep = wrap(lambda x: cells(x, 2, 4, 40).movedim(1, -1))
    assert distance(encode(rep, IMAGES, grid=4).values, tokens(PIXELS, 2, 4, 40)) < 1e-6


def test_a_map_that_follows_nothing_is_refused_until_its_axes_are_declared():
    def mixed(pixels):
        return slots(pixels, 8).unflatten(1, (2, 4))

    with pytest.raises(UserError, match=r"\(2, 4, 6\).*axes="):
        encode(wrap(mixed), IMAGES)
    assert (
        distance(encode(wrap(mixed, axes={"output": "NHWC"}), IMAGES, grid=4).values, slots(PIXELS, 8)) < 1e-6
    )
    for axes, message in [
        ({"output": "NLC"}, "is not NLC"),
        ({"outptu": "NHWC"}, "Unknown"),
        ("NHWC", "dictionary"),
    ]:
        with pytest.raises(UserError, match=message):
            encode(wrap(mixed, axes=axes), IMAGES)


@pytest.mark.parametrize("count", [4, 5, 7, 16, 17])
def test_slots_stay_object_tokens(count):
    rep = wrap(lambda x: slots(x, count))
    found = encode(rep, IMAGES)
    assert rep.layouts["output"] == f"{count} object tokens, 6 wide"
    assert distance(found.values, slots(PIXELS, count)) < 1e-6
    assert found.coordinates[:, 3].tolist() == list(range(count))


def test_a_backbones_class_token_costs_no_slot():
    assert wrap(Returns(lambda x: slots(x, 7), cls_token=1)).layouts["output"] == "7 object tokens, 6 wide"


def test_slots_after_their_channels_are_refused_until_that_is_declared():
    module = nn.Sequential(Returns(lambda x: slots(x, 7).mT), nn.Conv1d(6, 10, 1))
    with pytest.raises(UserError, match="either axis"):
        encode(wrap(module), IMAGES)
    assert wrap(module, axes={"output": "NCL"}).layouts["output"] == "7 object tokens, 10 wide"


@pytest.mark.parametrize("declared", [{}, {"prefix_tokens": 0}])
def test_tokens_in_an_unknown_order_get_no_false_places(declared):
    order = np.random.default_rng(0).permutation(64)
    assert wrap(lambda x: tokens(x, 8)[:, order], **declared).layouts["output"] == "64 object tokens, 6 wide"


@pytest.mark.parametrize("count", [1, 5, 9])
@pytest.mark.parametrize("known_by", ["argument", "parameter", "stillness", None])
def test_only_known_class_and_register_tokens_are_left_out(count, known_by):
    def result(pixels):
        return torch.cat([slots(pixels * (known_by != "stillness"), count) + 5, tokens(pixels)], 1)

    module = Returns(result, **{"cls_token": 1, "reg_token": count - 1} if known_by == "parameter" else {})
    rep = wrap(module, prefix_tokens=count if known_by == "argument" else None)
    kept = [tokens(PIXELS, 2)] + [result(PIXELS)[:, :count]] * (known_by is None)
    assert distance(encode(rep, IMAGES, grid=2).values, torch.cat(kept, 1)) < 1e-6
    assert distance(encode(rep, IMAGES, "output.cls").values, result(PIXELS)[:, 0]) < 1e-6
    assert ("left out" in rep.layouts["output"]) == bool(known_by)


@pytest.mark.parametrize(
    ("result", "parts"),
    [
        (lambda x: (0.9 * x, cells(x)), [":0", ":1"]),
        (lambda x: {"loss": x.mean((1, 2, 3)), "z": [cells(x)], "step": 3}, [":loss", ":z:0"]),
        (lambda x: (cells(x), cells(x, 8)), [":0", ":1"]),
    ],
)
def test_each_part_is_a_layer_and_the_default_is_the_deepest_features(result, parts):
    rep = wrap(result)
    assert rep.all_layers == ("output", *(f"output{part}" for part in parts))
    assert distance(encode(rep, IMAGES, grid=16).values, tokens(PIXELS)) < 1e-6


def test_a_list_of_maps_is_the_main_stages():
    assert wrap(lambda x: [cells(x, n) for n in (8, 4, 4)]).layers == ("output:0", "output:1", "output:2")


def test_parts_that_could_each_be_meant_must_be_named():
    module = Returns(lambda x: Pair(slots(x, 2)[:, 0], slots(x, 2)[:, 1]))
    with pytest.raises(UserError, match=r"output:mean, output:spread.*--layer"):
        encode(wrap(module), IMAGES)
    assert (
        distance(encode(wrap(module, layers="output:spread"), IMAGES).values, slots(PIXELS, 2)[:, 1]) < 1e-6
    )


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.area = nn.Identity()

    def forward(self, pixels):
        return [self.area(step * cells(pixels)) for step in (1, 2, 3)][-1].mean((2, 3))


def test_a_repeated_layer_is_read_at_its_last_call_or_any_other():
    for layer, step in {"area": 3, "area@1": 1, "area@2": 2}.items():
        assert distance(encode(wrap(Recurrent()), IMAGES, layer, grid=4).values, step * tokens(PIXELS)) < 1e-6


@pytest.mark.parametrize(
    "family", ["hiera_tiny_224", "pit_ti_224", "cait_xxs24_224", "hiera", "dinov3_convnext", "yolos"]
)
def test_a_sample_of_families_agrees_with_their_libraries(family):
    layouts, equal = sweep(family)
    assert 3 <= equal <= len(layouts) <= 4
    assert all(("object" in layout) == (family == "yolos") for layout in layouts.values())


class Mixing(nn.Module):
    """A class token before a grid, and then a step after which the grid cannot be found."""

    def __init__(self):
        super().__init__()
        self.embed = Returns(lambda x: torch.cat([slots(x, 1), tokens(x, 8)], 1), cls_token=1)

    def forward(self, pixels):
        return self.embed(pixels)[:, [0, *1 + np.random.default_rng(0).permutation(64)]]


@pytest.mark.parametrize("declared", [{}, {"prefix_tokens": 1}])
def test_a_class_token_is_left_out_of_a_layer_that_has_no_grid(declared):
    rep = wrap(Mixing(), **declared)
    assert rep.layouts["output"] == "64 object tokens, 6 wide; 1 class token left out"
    assert distance(encode(rep, IMAGES).values, Mixing()(PIXELS)[:, 1:]) < 1e-6
    assert distance(encode(rep, IMAGES, "output.cls").values, slots(PIXELS, 1)) < 1e-6
