"""How near the networks run to this processor's limit.

Our side goes from resized frames to the pooled tokens of the four main stages.
Sides take turns, and each one's quickest turn counts. A profile of one thread's calls follows each figure.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.speed.rows import show
from readoutbench import Batch
from readoutbench.models.fusion import fused
from readoutbench.models.inference import IMAGES_A_CALL, _streams
from readoutbench.registry import find_rep

FRAMES = 32
TURNS = 3
# Channels and side of ResNet50's 3 x 3 convolutions, which are its quickest.
CONVOLUTIONS = ((64, 56), (128, 28), (256, 14))


def _quickest(turns: int, *works: Callable[[], Any]) -> list[float]:
    seconds = np.zeros((1 + turns, len(works)))
    for turn, n in np.ndindex(seconds.shape):
        started = time.perf_counter()
        works[n]()
        seconds[turn, n] = time.perf_counter() - started
    return seconds[1:].min(0).tolist()


def _batch(rep: Any, precision: str) -> Batch:
    frames = np.random.default_rng(0).integers(0, 256, (FRAMES, rep.size, rep.size, 3), np.uint8)
    return Batch(list(frames), rep.layers, (np.nan,), 16, precision=precision, even=True)


def _profile(rep: Any, batch: Batch) -> str:
    """The operators that take most of one stream's time."""
    runner = rep._runner
    threads = torch.get_num_threads()
    (program,) = runner.programs.values()
    torch.set_num_threads(1)
    work = partial(runner._run, program, batch, batch.inputs[:IMAGES_A_CALL])
    work()
    with torch.profiler.profile() as profile:
        work()
    torch.set_num_threads(threads)
    times = {event.key.partition("::")[2]: event.self_cpu_time_total for event in profile.key_averages()}
    most = sorted(times, key=times.__getitem__, reverse=True)[:7]
    return ", ".join(f"{name} {times[name] / sum(times.values()):.0%}" for name in most)


def _convolutions(width: int, side: int, precision: str) -> tuple[Callable[[], Any], float]:
    """Many runs of one convolution on every stream, and their operations."""
    layer = torch.nn.Conv2d(width, width, 3, padding=1)
    pixels = torch.randn(IMAGES_A_CALL, width, side, side)
    program = fused(lambda x: [layer(x)], pixels.shape, precision)
    assert program, "This torch has no oneDNN."
    pixels = pixels.to(
        torch.bfloat16 if precision == "bf16" else torch.float32, memory_format=torch.channels_last
    )
    streams = _streams(torch.get_num_threads(), 0)
    calls = 128
    operations = 2.0 * 9 * width * pixels.numel() * calls
    return lambda: list(streams.map(torch.no_grad()(program), [pixels] * calls)), operations


def resnet(turns: int) -> None:
    rep = find_rep("resnet50")
    image = torch.zeros(1, 3, rep.size, rep.size)
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        rep.network.module.forward_features(image)
    for precision in ("fp32", "bf16"):
        works, operations = zip(*(_convolutions(*shape, precision) for shape in CONVOLUTIONS), strict=True)
        batch = _batch(rep, precision)
        seconds, *others = _quickest(turns, partial(rep.encode, batch), *works)
        ours = counter.get_total_flops() * FRAMES / seconds
        best = max(np.divide(operations, others))
        show(
            f"ResNet50 in {precision}, of the best convolution's rate",
            f"{ours / best:.0%}; {FRAMES / seconds:.0f} images/s",
            f"{_profile(rep, batch)}. The best convolution runs at {best / 1e9:.0f} GFLOP/s.",
        )


def dino(turns: int) -> None:
    import transformers

    rep = find_rep("hf:facebook/dinov2-small")
    batch = _batch(rep, "bf16")
    network = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    frames = torch.from_numpy(np.stack(batch.inputs))

    def loop(size: int) -> list[np.ndarray]:
        with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16):
            pixels = map(rep.network.preprocessing.normalise, frames.split(size))
            states = (network(pixel_values=one, output_hidden_states=True).hidden_states for one in pixels)
            return [state[:, 1:].float().numpy() for every in states for state in every[3::3]]

    seconds, *loops = _quickest(turns, partial(rep.encode, batch), partial(loop, 4), partial(loop, 16))
    show(
        "DINOv2-small in bf16, against an autocast loop",
        f"{min(loops) / seconds:.2f}x; {FRAMES / seconds:.0f} images/s",
        _profile(rep, batch),
    )


def measure(tiny: bool) -> None:
    for part in (resnet, dino):
        part(1 if tiny else TURNS)
