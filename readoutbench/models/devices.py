"""Where torch runs, with what arithmetic, and from what seed."""

import os
import platform
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch

from readoutbench.errors import UserError

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
# Before mid-2026, torch's batch norm on these gave wrong gradients for channels-last input, or failed:
# https://github.com/pytorch/pytorch/issues/175189
CHANNELS_FIRST_DEVICES = ("mps",)
_seeding = threading.RLock()


class BatchNorm2d(torch.nn.BatchNorm2d):
    """For networks that are trained with channels last in memory."""

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return super().forward(maps.contiguous() if maps.device.type in CHANNELS_FIRST_DEVICES else maps)


def has_bf16(device: str) -> bool:
    """Whether the device multiplies in bf16 itself. Elsewhere torch emulates that, which is slower."""
    if device.startswith("cuda"):
        return bool(torch.cuda.get_device_capability(device)[0] >= 8)
    return device == "cpu" and torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()


def resolve_device(name: str) -> str:
    """A torch device name. `auto` is CUDA, else MPS, else the CPU."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        return next(kind for kind, there in present.items() if there)
    kind, _, index = name.partition(":")
    count = torch.cuda.device_count() if kind == "cuda" else 1
    index_exists = not index or (index.isdigit() and int(index) < count)
    if not present.get(kind) or not index_exists:
        here = ", ".join(kind for kind, there in present.items() if there)
        raise UserError(f"Device {name!r} is not available; this machine has: {here}.")
    return name


def describe_device(name: str) -> str:
    """A sentence on the device that `--device name` gives, and on why any GPU is passed over."""
    device = resolve_device(name)
    best = resolve_device("auto")
    if device != "cpu":
        kind = "Apple's GPU" if device.startswith("mps") else torch.cuda.get_device_name(device)
        return f"Running on {device} ({kind})."
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if best != "cpu":
        why = f"--device {name} was given; --device {best} would use it"
    elif (platform.system(), platform.machine()) == ("Darwin", "arm64"):
        why = "this torch cannot use MPS on this macOS; update both"
    elif not shutil.which("nvidia-smi"):
        return "Running on the CPU; no GPU was found."
    elif not torch.backends.cuda.is_built():
        why = "this torch was built without CUDA; install a CUDA build (pytorch.org/get-started)"
    elif visible in ("", "-1"):
        why = f"CUDA_VISIBLE_DEVICES is {visible!r}, which hides it"
    else:
        why = f"CUDA {torch.version.cuda} cannot reach it; check it and its driver with nvidia-smi"
    return f"Running on the CPU, and not the GPU: {why}."


@contextmanager
def _without_tf32() -> Iterator[None]:
    """CUDA's convolutions and RNNs keep 10 bits of a fraction by default, and its products if a script asks.

    Torch has two sets of flags for this, and raises on reading the older set if they disagree. So both are
    set, and the older is restored from the newer.
    """
    cudnn = torch.backends.cudnn
    products = torch.backends.cuda.matmul
    on_cpu = torch.backends.mkldnn.matmul
    before = {part: part.fp32_precision for part in (cudnn.conv, cudnn.rnn, products, on_cpu)}
    cudnn.allow_tf32 = False
    torch.set_float32_matmul_precision("highest")
    for part in before:
        part.fp32_precision = "ieee"
    try:
        yield
    finally:
        cudnn.allow_tf32 = before[cudnn.conv] == "tf32"
        if before[products] == "tf32":
            torch.set_float32_matmul_precision("medium" if before[on_cpu] == "bf16" else "high")
        for part, precision in before.items():
            part.fp32_precision = precision


@contextmanager
def arithmetic(device: str, precision: str) -> Iterator[None]:
    """Inference at a precision: autocast for the half ones, and all of its bits for fp32."""
    half = precision != "fp32"
    with (
        torch.no_grad(),
        torch.autocast(torch.device(device).type, dtype=DTYPES[precision] if half else None, enabled=half),
        _without_tf32() if device.startswith("cuda") else nullcontext(),
    ):
        yield


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Let layers draw their first weights from torch's own generator, and put that back as it was."""
    with _seeding, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
