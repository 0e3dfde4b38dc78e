"""The autoencoder stands in for every model that learns here."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from readoutbench import Batch, Settings, UserError, check
from readoutbench.training.loop import Training
from readoutbench_plugins.autoencoder import Autoencoder, learning
from tests.toy_videos import Glide, toy_data

TINY = Settings(size="tiny", device="cpu")
DATA = toy_data(videos=False, conditions={"grey": True})


def features(rep):
    return rep.encode(Batch([Glide(90).frames([0])[0]], ("bottleneck",)))["bottleneck"]


@pytest.fixture
def trainings(monkeypatch, empty_cache):
    """What each training was given. Each takes two steps."""
    given = []
    learn = learning.learn
    monkeypatch.setattr(Training, "amount", lambda *_, **__: 2)
    monkeypatch.setattr(learning, "learn", lambda *args: (given.append(args[1]), learn(*args)))
    return given


def test_training_sees_no_label_and_no_test_stimulus(trainings):
    Autoencoder().trained(DATA, TINY)
    assert list(trainings[0].table) == ["id", "split", "group"]
    assert set(trainings[0].table["split"]) == {"train", "validation"}


def test_weights_are_keyed_on_content_and_seed_alone(trainings, empty_cache):
    first = Autoencoder().trained(DATA, TINY)
    relabelled = replace(DATA, name="other", table=DATA.table.assign(label=True).iloc[:-1])
    borrowing = replace(toy_data(first=50), unlabelled=lambda: DATA)
    for same in (relabelled, borrowing):
        assert Autoencoder().trained(same, TINY).fingerprint() == first.fingerprint()
    assert len(trainings) == 1
    edited = replace(DATA, source=lambda name: Glide(77 if name == "003" else int(name)))
    others = [Autoencoder().trained(edited, TINY), Autoencoder(seed=1).trained(DATA, TINY)]
    assert len({rep.fingerprint() for rep in [first, *others]}) == 3
    assert {path.suffix for path in (empty_cache / "weights").iterdir()} == {".safetensors", ".seal"}


def test_damaged_weights_are_trained_again_to_the_same_bytes(trainings):
    file = Autoencoder().trained(DATA, TINY).file
    whole = file.read_bytes()
    file.write_bytes(whole[:-9])
    assert Autoencoder().trained(DATA, TINY).file.read_bytes() == whole


def test_cached_weights_are_found_without_torch():
    fingerprint = Autoencoder().trained(DATA, TINY).fingerprint()
    script = """
import sys
from readoutbench import Settings
from readoutbench_plugins.autoencoder import Autoencoder
from tests.toy_videos import toy_data
rep = Autoencoder().trained(toy_data(videos=False, conditions={"grey": True}), Settings(size="tiny"))
print(rep.fingerprint(), rep.layers[-1], "held_out" in rep.provenance(), "torch" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[2], text=True)
    assert output.split() == [fingerprint, "bottleneck", "True", "False"]


def test_a_report_holds_weights_that_load_and_tell_their_origin(tmp_path):
    Autoencoder().trained(DATA, TINY)
    rep = Autoencoder().trained(DATA, TINY, tmp_path)
    (file,) = tmp_path.glob("*.safetensors")
    assert {path.stem.split("-")[-1] for path in tmp_path.glob("*.png")} == {"loss", "reconstructions"}
    assert json.loads(file.with_suffix(".json").read_text()) == rep.provenance()
    given = Autoencoder(weights=file).trained(toy_data(first=50), TINY)
    np.testing.assert_array_equal(features(given), features(rep))
    assert given.fingerprint() == rep.fingerprint()
    assert "trained by readoutbench on toy" in given.provenance()["weights"]
    assert str(tmp_path) not in json.dumps(given.provenance())


def test_random_weights_are_used_only_on_request(trainings):
    with pytest.raises(UserError, match="no weights"):
        features(Autoencoder())
    state = torch.random.get_rng_state()
    one, again, other = (Autoencoder(untrained=True, seed=seed).trained(DATA, TINY) for seed in (1, 1, 2))
    np.testing.assert_array_equal(features(one), features(again))
    assert not np.array_equal(features(one), features(other))
    assert one.fingerprint() != other.fingerprint()
    assert one.provenance()["weights"].startswith("untrained")
    assert torch.equal(state, torch.random.get_rng_state())
    assert not trainings


def test_wrong_weights_and_data_are_refused(tmp_path):
    with pytest.raises(UserError, match="are for line"):
        Autoencoder(weights=Path(__file__).parents[1] / "fixtures/weights-format-1.safetensors").fingerprint()
    torch.save({"weight": torch.ones(1)}, tmp_path / "w.pt")
    with pytest.raises(UserError, match="no published checkpoint"):
        Autoencoder(weights=tmp_path / "w.pt").fingerprint()
    with pytest.raises(UserError, match="lacks training or validation"):
        Autoencoder().trained(replace(DATA, table=DATA.table.assign(split="test")), TINY)


@pytest.mark.parametrize("name", ["autoencoder", "fitvid", "pixelnerf-lstm", "sgnn"])
def test_each_model_passes_the_conformance_checks(name):
    assert "batch independence" in check(name, device="cpu")
