"""CUDA's flags can be read and set without a GPU. The machines here are stand-ins."""

import pytest
import torch

from readoutbench.models.devices import BatchNorm2d, arithmetic, describe_device

PARTS = torch.backends.cudnn.conv, torch.backends.cudnn.rnn, torch.backends.cuda.matmul


@pytest.mark.filterwarnings("ignore:.*CUDA")
@pytest.mark.parametrize("asked", ["medium", "high", "highest"])
def test_fp32_turns_all_of_tf32_off_and_puts_it_back(asked):
    torch.set_float32_matmul_precision(asked)
    try:
        before = [part.fp32_precision for part in PARTS]
        with arithmetic("cuda", "fp32"):
            assert [part.fp32_precision for part in PARTS] == ["ieee"] * 3
            with torch.backends.cudnn.flags():
                assert torch.get_float32_matmul_precision() == "highest"
        assert [part.fp32_precision for part in PARTS] == before
        assert torch.backends.cudnn.allow_tf32 and torch.get_float32_matmul_precision() == asked
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize(
    ("name", "has", "visible", "words"),
    [
        ("auto", "", "0", "no GPU was found"),
        ("auto", "driver", "0", "built without CUDA"),
        ("auto", "driver build", "", "CUDA_VISIBLE_DEVICES"),
        ("auto", "driver build", "0", "its driver"),
        ("cpu", "driver build gpu", "0", "--device cuda would use it"),
        ("auto", "driver build gpu", "0", "cuda (A100)"),
    ],
)
def test_the_device_is_named_with_why_a_gpu_is_passed_over(monkeypatch, name, has, visible, words):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    monkeypatch.setattr("platform.system", lambda: "Linux")
    monkeypatch.setattr("shutil.which", lambda _: "driver" in has)
    monkeypatch.setattr("torch.backends.cuda.is_built", lambda: "build" in has)
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: False)
    monkeypatch.setattr("torch.cuda.is_available", lambda: "gpu" in has)
    monkeypatch.setattr("torch.cuda.get_device_name", lambda _: "A100")
    assert words in describe_device(name)


def test_batch_norm_gets_channels_first_where_its_gradient_would_be_wrong(monkeypatch):
    maps = torch.arange(96.0).reshape(2, 3, 4, 4).contiguous(memory_format=torch.channels_last)
    elsewhere = BatchNorm2d(3)(maps)
    monkeypatch.setattr("readoutbench.models.devices.CHANNELS_FIRST_DEVICES", ("cpu",))
    there = BatchNorm2d(3)(maps)
    assert there.is_contiguous()
    assert not elsewhere.is_contiguous()
    assert torch.allclose(there, elsewhere, atol=1e-6)
