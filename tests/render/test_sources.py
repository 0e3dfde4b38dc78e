from dataclasses import replace

import numpy as np
import pytest

from readoutbench.render import render, sources
from readoutbench.render.sources import RenderedSource
from tests.render.blocks import over_a_floor

SCENE = over_a_floor([(x, 0, 0.5) for x in range(4)])
SOURCE = RenderedSource("cube", lambda: SCENE, "mitsuba", sizes=(16, 40))


@pytest.fixture
def drawn(empty_cache, monkeypatch):
    """How many frames each call of the renderer drew."""
    counts = []

    def counted(scene, size, renderer):
        counts.append(len(scene.positions))
        return render(scene, size, renderer)

    monkeypatch.setattr(sources, "render", counted)
    return counts


def test_each_frame_is_drawn_once_and_comes_in_the_order_asked(drawn):
    expected = render(SCENE, 40)
    assert np.array_equal(SOURCE.frames([2, 0, 2]), expected[[2, 0, 2]])
    assert np.array_equal(SOURCE.frames([0, 1, 2]), expected[:3])
    assert np.array_equal(SOURCE.frames([1]), expected[1:2])
    assert drawn == [2, 1]


@pytest.mark.parametrize(("hint", "side"), [(None, 40), (8, 16), (16, 16), (17, 40), (500, 40)])
def test_the_smallest_size_that_covers_the_hint_is_used(hint, side):
    assert SOURCE.frames([0], hint).shape == (1, side, side, 3)


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-1], lambda b: b[:99] + bytes([b[99] ^ 1]) + b[100:]]
)
def test_a_damaged_frame_is_drawn_again(drawn, empty_cache, damage):
    first = SOURCE.frames([1])
    (kept,) = empty_cache.glob("frames/*/*")
    kept.write_bytes(damage(kept.read_bytes()))
    assert np.array_equal(SOURCE.frames([1]), first)
    assert np.array_equal(SOURCE.frames([1]), first)
    assert drawn == [1, 1]


def test_another_key_or_version_of_the_renderer_is_other_content(drawn, monkeypatch):
    digests = set()
    for source, version in ((SOURCE, "1"), (replace(SOURCE, key="other"), "1"), (SOURCE, "2"), (SOURCE, "1")):
        monkeypatch.setattr(sources, "renderer_digest", lambda renderer, version=version: version)
        digests.add(source.digest)
        source.frames([0])
    assert len(digests) == len(drawn) == 3
