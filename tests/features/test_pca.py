from dataclasses import replace

import numpy as np
import pytest
from sklearn.decomposition import PCA

from readoutbench import Item, Settings
from readoutbench.features import pca
from readoutbench.features.extraction import extract_items
from readoutbench.features.parts import cut_parts
from readoutbench.protocols import Alignment
from tests.sliding import Noise, Strips, images


def project(fit, x):
    return (x - fit["mean"]) @ fit["components"].T * fit["scale"]


@pytest.mark.parametrize(
    ("rows", "columns"), [(400, 30), (40, 300), (400, 300)], ids=["tall", "wide", "iterated"]
)
def test_each_route_matches_scikit_learn(monkeypatch, rows, columns):
    monkeypatch.setattr(pca, "EXACT_COLUMNS", 100)
    monkeypatch.setattr(pca, "EXACT_ROWS", 100)
    random = np.random.default_rng(0)
    x = (random.normal(size=(rows, columns)) / np.arange(1, columns + 1) + 5).astype(np.float32)
    ours = project(pca.fit_pca(lambda: iter(np.array_split(x, 3)), 6), x)
    theirs = PCA(6, svd_solver="full").fit_transform(x.astype(float))
    np.testing.assert_allclose(np.abs(ours), np.abs(theirs) / theirs.std(), atol=2e-3)


def test_narrow_and_constant_features_are_padded_with_zeros():
    x = np.random.default_rng(0).normal(size=(50, 2)).astype(np.float32)[:, [0, 1, 1]]
    aligned = project(pca.fit_pca(lambda: iter([x]), 8), x)
    assert aligned.shape == (50, 8) and aligned[:, :2].all() and not aligned[:, 2:].any()
    assert not project(pca.fit_pca(lambda: iter([x * 0 + 3]), 8), x).any()


@pytest.mark.parametrize(("over", "tokens"), [("tokens", 4), ("items", 1)])
def test_only_training_items_shape_it(over, tokens):
    train = [replace(item, split="train") for item in images(20)]

    def aligned(test_source):
        items = [*train, replace(images(1, 50)[0], source=test_source)]
        return extract_items(Strips(), items, ["strips"], 4, Settings(), Alignment(12, over, 4))["strips"]

    one = aligned(Noise(70))
    other = aligned(Noise(71))
    assert (one.tokens, one.width, one.aligned) == (tokens, 12, True)
    np.testing.assert_array_equal(one.read(one.ids[:20]), other.read(one.ids[:20]))
    assert not np.allclose(one.read(["00050"]), other.read(["00050"]))


def test_the_sample_takes_a_few_frames_from_each_of_many_long_videos():
    items = [Item(f"{v}#{f}", str(v), Noise(v), "train", (f,)) for v in range(100) for f in range(200)]
    [part] = cut_parts(items, "key", 3 * 224**2, trial=False)
    first = [item for shard in part.shards[:2] for item in shard]
    assert len({item.stimulus for item in first}) == 64 and {item.frames[0] for item in first} == {
        0,
        50,
        100,
        150,
    }
