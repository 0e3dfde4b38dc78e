from dataclasses import replace

import numpy as np
import pytest

from readoutbench import Item, Settings
from readoutbench.features.extraction import extract_items
from readoutbench.features.parts import SHARD_BYTES, cut_parts
from readoutbench.protocols import Alignment
from tests.sliding import Noise, Strips, images

pytestmark = pytest.mark.usefixtures("empty_cache")


def test_datasets_with_the_same_training_items_encode_them_once():
    train = [replace(item, split="train") for item in images(20)]

    def aligned(rep, test):
        alignment = Alignment(5, "tokens", 4)
        return extract_items(rep, [*train, *test], ["strips"], 4, Settings(), alignment)["strips"]

    aligned(Strips(), images(4, first=100))
    rep = Strips()
    shared = aligned(rep, images(3, first=200))
    assert sum(rep.seen) == 3
    afresh = aligned(Strips(version=2), images(3, first=200))
    np.testing.assert_array_equal(shared.read(afresh.ids[::-1]), afresh.read(afresh.ids[::-1]))


def test_twins_share_their_last_frame_wherever_shards_end(monkeypatch):
    monkeypatch.setattr("readoutbench.features.parts.MOST_SHARD_FRAMES", 5)
    twins = [
        Item(f"{pair}-{first}", f"{pair}-{first}", Noise(pair), "test", (first, 9), (0, 1), group=str(pair))
        for first in (0, 1)
        for pair in range(10)
    ]
    rep = Strips()
    extract_items(rep, twins, ["strips"], 4, Settings())
    assert sum(rep.seen) == 10 * 3


@pytest.mark.parametrize(("frames", "side"), [(2, 224), (16, 224), (64, 256), (16, 112)])
def test_a_shard_holds_about_as_many_bytes_whatever_the_model_takes(frames, side):
    clips = [replace(item, frames=tuple(range(frames))) for item in images(200)]
    [part] = cut_parts(clips, "key", 3 * side**2, trial=False)
    clip_bytes = frames * 3 * side**2
    assert SHARD_BYTES <= max(map(len, part.shards)) * clip_bytes < SHARD_BYTES + clip_bytes
