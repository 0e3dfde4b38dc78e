import threading
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from readoutbench import Item, Settings, UserError
from readoutbench.features import encoding, parts, shards
from readoutbench.features.extraction import extract_items
from readoutbench.protocols import Alignment
from readoutbench.store import FeatureFile
from tests.sliding import Noise, Slide, Strips, images

pytestmark = pytest.mark.usefixtures("empty_cache")


def extract(rep, items, layers=("strips",), grid=4, **settings):
    return extract_items(rep, items, layers, grid, Settings(**settings))


def test_only_what_shapes_features_misses_the_cache():
    items = images(5)
    extract(Strips(), items)

    def runs(items=items, version=1, **how):
        rep = Strips(version)
        extract(rep, items, **how)
        return bool(rep.seen)

    assert not runs() and not runs(items[::-1]) and not runs(seed=3) and not runs(pca=False)
    assert runs(version=2) and runs(grid=2) and runs(precision="bf16") and runs(layers=("blank",))
    assert runs([replace(items[0], source=Noise(99)), *items[1:]])


def test_layers_share_a_pass_and_identical_frames_are_encoded_once():
    rep = Strips()
    items = [
        Item(f"v@{n}", "v", Slide(1), "test", frames=(n, n + 100), times=(0.0, 0.15)) for n in (0, 100, 200)
    ]
    files = extract(rep, items, ("blank", "strips"))
    assert sum(rep.seen) == 2  # the square has come to rest by frame 100
    assert files["strips"].tokens == 8 and files["blank"].tokens == 2
    np.testing.assert_allclose(files["strips"].coordinates(["v@100"])[0, :, 0], [0] * 4 + [0.15] * 4)


def test_an_interrupted_run_resumes_to_the_same_features(monkeypatch):
    monkeypatch.setattr(parts, "MOST_SHARD_FRAMES", 16)
    items = images(50)
    with pytest.raises(KeyboardInterrupt):
        extract(Strips(fail_after=40), items)
    rep = Strips()
    resumed = extract(rep, items)["strips"]
    assert sum(rep.seen) == 50 - 32
    whole = extract(Strips(version=2), items)["strips"]
    np.testing.assert_array_equal(resumed.read(whole.ids), whole.read(whole.ids))


def test_raw_features_never_reach_the_disk_and_a_resumed_run_aligns_alike(monkeypatch, empty_cache):
    monkeypatch.setattr(parts, "MOST_SHARD_FRAMES", 16)
    monkeypatch.setattr("readoutbench.features.pca.MOST_ITEMS", 20)
    items = [replace(item, split="train") for item in images(70)]

    def aligned(rep):
        return extract_items(rep, items, ["strips"], 4, Settings(), Alignment(5, "tokens", 4))["strips"]

    with pytest.raises(KeyboardInterrupt):
        aligned(Strips(fail_after=56))
    assert {FeatureFile(path).width for path in empty_cache.rglob("*.h5")} == {5}
    rep = Strips()
    resumed = aligned(rep)
    whole = aligned(Strips(version=2))
    assert sum(rep.seen) == 70 - 48
    np.testing.assert_array_equal(resumed.read(whole.ids), whole.read(whole.ids))


def test_a_job_whose_shards_another_has_finished_and_cleared_goes_on(monkeypatch):
    finish = shards.LayerWriter.finish
    monkeypatch.setattr(shards.LayerWriter, "finish", lambda *given: [finish(*given), finish(*given)])
    assert len(extract(Strips(), images(5))["strips"].ids) == 5


def test_reading_and_saving_go_on_while_the_model_works(monkeypatch):
    """The model waits, as for a GPU, until the next batch is read and the shard before last is saved."""
    monkeypatch.setattr(parts, "MOST_SHARD_FRAMES", 8)
    read = threading.Semaphore(0)
    saved = threading.Semaphore(1)
    add = shards.LayerWriter.add
    monkeypatch.setattr(shards.LayerWriter, "add", lambda *given: [add(*given), saved.release()])

    class Waiting(Strips):
        def prepare(self, image):
            read.release()
            return image

        def encode(self, batch):
            wanted = 16 if not self.seen else 8 * (len(self.seen) < 4)
            assert all(read.acquire(timeout=20) for _ in range(wanted)) and saved.acquire(timeout=20)
            return super().encode(batch)

    rep = Waiting()
    extract(rep, images(40))
    assert rep.seen == [8] * 5


def test_a_damaged_file_is_made_again():
    file = extract(Strips(), images(5))["strips"]
    before = file.read(file.ids)
    content = bytearray(file.path.read_bytes())
    content[content.index(before.tobytes()[:64]) + 2] ^= 0x40
    file.path.write_bytes(content)
    np.testing.assert_array_equal(extract(Strips(), images(5))["strips"].read(file.ids), before)


def test_memory_does_not_grow_with_the_dataset(monkeypatch):
    monkeypatch.setattr(parts, "MOST_SHARD_FRAMES", 100)
    extract(Strips(), images(2))

    def peak(count):
        items = images(count)
        tracemalloc.start()
        extract(Strips(), items)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(2000) < 1.5 * peak(200)


class Lazy:
    """Loads its weights on first use, and has no fingerprint of its own."""

    needs = "images"
    weights = None
    calls = 0

    def encode(self, batch):
        self.weights = np.ones(3) if self.weights is None else self.weights
        self.calls += 1
        return np.stack(batch.inputs).mean((1, 2)) * self.weights


def test_a_live_object_that_changes_by_running_is_cached_until_a_weight_changes():
    rep = Lazy()
    items = images(3)
    first, again = (extract(rep, items, ["output"])["output"] for _ in range(2))
    assert rep.calls == 1 and first.path == again.path
    rep.weights[0] = 2
    changed = extract(rep, items, ["output"])["output"]
    np.testing.assert_allclose(changed.read(first.ids), first.read(first.ids) * (2, 1, 1))


class Gives:
    needs = "images"

    def __init__(self, function):
        self.encode = lambda batch: function(len(batch.inputs))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda n: np.full((n, 3), np.nan), "NaN or infinite values for 00000"),
        (lambda n: np.zeros((n + 1, 3)), "for a batch of 8"),
        (lambda n: np.zeros((n, 3, 7, 7)), r"return \(batch, tokens, width\)"),
        (lambda n: np.zeros((n, n)), "changes width"),
        (lambda n: {"other": np.zeros((n, 3))}, "no layer 'output'"),
    ],
)
def test_bad_output_is_named(function, message):
    with pytest.raises(UserError, match=message):
        encoding.encode_items(Gives(function), images(9), ["output"], 1, Settings())
