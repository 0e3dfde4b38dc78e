"""A GPU agrees with the CPU. Each test skips on a machine without its device."""

import numpy as np
import pytest
import torch

import readoutbench
from readoutbench.store import FeatureFile
from tests.lab_videos import make_lab

PRESENT = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}


@pytest.fixture(params=PRESENT)
def on_both(request, tmp_path, monkeypatch):
    """Calls a function with each device. They get a cache each, since its keys leave out the device."""
    if not PRESENT[request.param]:
        pytest.skip(f"there is no {request.param} device")

    def call(work):
        for device in ("cpu", request.param):
            monkeypatch.setenv("READOUTBENCH_CACHE", str(tmp_path / f"cache-{device}"))
            yield work(device)

    return call


def test_features_agree(on_both, tmp_path):
    videos = make_lab(tmp_path)["data"]

    def features(device):
        readoutbench.extract("resnet50", path := tmp_path / f"{device}.h5", [videos], device=device)
        file = FeatureFile(path)
        return torch.from_numpy(file.read(file.ids))

    assert torch.cosine_similarity(*on_both(features), dim=-1).min() > 0.9999


@pytest.mark.parametrize("readout", ["linear", "paper"])
def test_readouts_agree(on_both, tmp_path, readout):
    job = make_lab(tmp_path) | {"readout": readout, "out": None}
    [cpu], [other] = on_both(lambda device: readoutbench.run(**job, device=device))
    assert other.provenance["device"] != "cpu"
    assert np.mean(np.equal(cpu.items["decision"], other.items["decision"])) > 0.8
