"""The model here adds a known amount of noise in bf16, so the right choice is known."""

from dataclasses import dataclass, field

import numpy as np
import pytest

import readoutbench
from tests.sliding import sliding


@dataclass
class Rounding:
    noise: float
    used: list = field(default_factory=list)
    needs = "images"

    def fingerprint(self):
        return f"rounding-{self.noise}"

    def encode(self, batch):
        self.used += [batch.precision] * len(batch.inputs)
        strips = (
            np.stack(batch.inputs).transpose(0, 2, 1, 3).reshape(len(batch.inputs), 8, -1)[..., ::8] / 255
        )
        if batch.precision == "fp32":
            return strips
        if self.noise < 0:
            raise RuntimeError("not implemented for BFloat16")
        return strips + self.noise * np.sin(1000 * strips)


@pytest.fixture
def job(monkeypatch, empty_cache):
    monkeypatch.setattr("readoutbench.models.devices.has_bf16", lambda _: True)
    monkeypatch.setattr("readoutbench.features.precision.FEWEST_FRAMES", 50)
    return {"task": "contact-prediction", "data": sliding(), "device": "cpu"}


def precision_of(rep, job, **settings):
    (result,) = readoutbench.run(rep, readout="linear", out=None, **job, **settings)
    return result.provenance["precision"]


@pytest.mark.parametrize(("noise", "chosen"), [(1e-4, "bf16"), (0.3, "fp32"), (0, "fp32"), (-1, "fp32")])
def test_bf16_is_used_only_where_it_agrees(job, noise, chosen):
    rep = Rounding(noise)
    assert precision_of(rep, job) == chosen == rep.used[-1]


def test_the_cache_keeps_the_verdict_and_never_mixes_precisions(job):
    rep = Rounding(1e-4)
    precision_of(rep, job)
    rep.used.clear()
    assert precision_of(rep, job, seed=1) == precision_of(rep, job, precision="bf16") == "bf16"
    assert not rep.used
    assert precision_of(rep, job, precision="fp32") == "fp32"
    assert set(rep.used) == {"fp32"}


def test_extract_and_a_device_without_bf16_stay_in_fp32(job, monkeypatch, tmp_path):
    rep = Rounding(1e-4)
    readoutbench.extract(rep, tmp_path / "features.h5", **job)
    monkeypatch.setattr("readoutbench.models.devices.has_bf16", lambda _: False)
    assert precision_of(rep, job) == "fp32"
    assert set(rep.used) == {"fp32"}
