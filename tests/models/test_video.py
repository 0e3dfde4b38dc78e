"""Each network here lays out the clip's own pixels in some way, so the right tokens and times are known."""

import numpy as np
import pytest
import torch
from torch import nn

from readoutbench import UserError, from_torch
from readoutbench.models.devices import seeded
from tests.tiny_inputs import distance, encode, pictures

CLIPS = pictures(2, 8, 32, 32)
PIXELS = torch.tensor(CLIPS).permute(0, 4, 1, 2, 3) / 255
TIMES = tuple(np.arange(8) / 10)


@pytest.fixture(autouse=True)
def unfused(monkeypatch):
    monkeypatch.setattr("readoutbench.models.inference.fused", lambda *_: None)


def cells(pixels, moments=4, side=4, width=6):
    """(batch, width, moments, rows, columns): each block's mean colours, repeated."""
    return nn.functional.adaptive_avg_pool3d(pixels, (moments, side, side))[:, torch.arange(width) % 3]


def tokens(*arguments, **options):
    return cells(*arguments, **options).flatten(2).mT


class Returns(nn.Module):
    def __init__(self, result, time_first=False):
        super().__init__()
        self.result = result
        self.time_first = time_first

    def forward(self, clips):
        pixels = clips.transpose(1, 2) if self.time_first else clips
        assert pixels.shape[1] == 3
        return self.result(pixels)


def wrap(module, frames=8, **options):
    return from_torch(module, size=32, mean=0, std=1, frames=frames, **options)


ARRANGEMENTS = {
    "channels first": lambda maps: maps,
    "time first": lambda maps: maps.transpose(1, 2),
    "channels last": lambda maps: maps.movedim(1, -1),
    "tokens": lambda maps: maps.flatten(2).mT,
    "tokens of each moment": lambda maps: maps.flatten(3).movedim(1, -1),
}


@pytest.mark.parametrize("name", ARRANGEMENTS)
@pytest.mark.parametrize(("moments", "side", "width"), [(4, 4, 4), (2, 4, 6), (8, 2, 16)])
def test_time_rows_and_columns_are_found_however_the_shape_misleads(name, moments, side, width):
    rep = wrap(Returns(lambda x: ARRANGEMENTS[name](cells(x, moments, side, width)), time_first=moments == 2))
    found = encode(rep, CLIPS, grid=4, times=TIMES)
    assert rep.layouts["output"] == f"{side} x {side} cells at each of {moments} moments, {width} wide"
    assert distance(found.values, tokens(PIXELS, moments, side, width)) < 1e-6
    assert found.coordinates[:: side**2, 0] == pytest.approx(np.reshape(TIMES, (moments, -1)).mean(1))


def test_a_vector_or_some_slots_for_each_moment_keep_their_times():
    def slots(pixels):
        return (tokens(pixels, side=1)[:, :, None] * torch.arange(1, 6)[:, None]).sin()

    for result, count in ((lambda x: tokens(x, side=1), 1), (slots, 5)):
        found = encode(wrap(Returns(result)), CLIPS, times=TIMES)
        assert distance(found.values, result(PIXELS)) < 1e-6
        assert found.coordinates[:, 0] == pytest.approx(np.repeat([0.05, 0.25, 0.45, 0.65], count))


def test_a_map_that_runs_backwards_is_not_given_false_times():
    with pytest.raises(UserError, match="no three axes follow"):
        encode(wrap(Returns(lambda x: cells(x).flip(2))), CLIPS, times=TIMES)


def test_a_3d_convolutional_network_gives_its_own_maps_at_every_stage():
    with seeded(0):
        stages = [nn.Conv3d(3, 8, 3, (1, 4, 4), 1), nn.Conv3d(8, 8, 3, 2, 1), nn.Conv3d(8, 12, 7, 2, 3)]
    module = nn.Sequential(*stages)
    rep = wrap(module)
    found = encode(rep, CLIPS, *rep.layers, grid=8, times=TIMES)
    for depth, layer in enumerate(("0", "1", "output"), 1):
        assert distance(found[layer].values, module[:depth](PIXELS).detach().flatten(2).mT) < 1e-5
    with pytest.raises(UserError, match=r"from_torch\(module, frames=16\)"):
        encode(wrap(module, frames=None), CLIPS[:, 0])


def test_an_order_of_input_that_no_test_can_tell_must_be_declared():
    module = Returns(lambda x: cells(x, 3))
    with pytest.raises(UserError, match="input_axes"):
        encode(wrap(module, frames=3), CLIPS[:, :3], times=TIMES[:3])
    found = encode(wrap(module, frames=3, input_axes="NCTHW"), CLIPS[:, :3], grid=4, times=TIMES[:3])
    assert distance(found.values, tokens(PIXELS[:, :, :3], 3)) < 1e-6
    with pytest.raises(UserError, match="check its size and frames"):
        encode(wrap(nn.Conv2d(3, 4, 1)), CLIPS, times=TIMES)
