"""Running a network on batches: as fused streams on a CPU, and as it is written anywhere else."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby

import numpy as np
import torch

from readoutbench.devices import DTYPES, arithmetic
from readoutbench.models.fusion import fuse
from readoutbench.models.taps import Network
from readoutbench.protocols import Tokens

# More streams than this would queue for the interpreter's lock, so each gets several cores instead.
MOST_STREAMS = 8
# Each fused shape holds a copy of the weights.
MOST_SHAPES = 2
# How far a fused layer may lie from the original, as a share of its length, before it is taken to be wrong.
# In half precision it may also lie a few times as far as the original does under autocast.
TOLERANCE, TIMES_AUTOCAST = 1e-3, 3

Program = Callable[[torch.Tensor], Sequence[torch.Tensor]]


@functools.cache
def _streams(threads: int, _process: int) -> ThreadPoolExecutor:
    """Workers that share out torch's threads. One image each stays in a core's cache, and none waits.

    A forked process inherits no threads, so the process's id is part of the key.
    """
    count = max(n for n in range(1, MOST_STREAMS + 1) if threads // n * n >= 0.9 * threads)
    started = threading.Barrier(count)

    def start(_: int) -> None:
        torch.get_num_threads()  # torch sets up a thread on first use, which would undo the next line
        torch.set_num_threads(threads // count)
        started.wait()

    pool = ThreadPoolExecutor(count, "inference")
    list(pool.map(start, range(count)))
    torch.set_num_threads(threads)  # the count that threads made later start with
    return pool


class Runner:
    """Some layers of a network, on one device and at one precision."""

    def __init__(self, network: Network, layers: Sequence[str], device: str, precision: str) -> None:
        self.network, self.layers, self.device, self.dtype = network, layers, device, DTYPES[precision]
        self.arithmetic = functools.partial(arithmetic, device, precision)
        self.read = functools.partial(network.read, layers=layers)
        self.programs: dict[tuple[int, ...], Program | None] = {}
        network.module.to(device)

    def __call__(self, inputs: Sequence[np.ndarray], grid: int, times: Sequence[float]) -> dict[str, Tokens]:
        """`inputs` are uint8 (..., H, W, 3), or normalised float32 (..., 3, H, W)."""
        parts: list[list[Tokens]] = []
        for _, alike in groupby(inputs, key=lambda one: one.shape):
            group = list(alike)
            if program := self._program(group[0]):
                work = functools.partial(self._run, program, grid, times)
                parts += _streams(torch.get_num_threads(), os.getpid()).map(work, ([one] for one in group))
            else:
                parts.append(self._run(self.read, grid, times, group))
        return {
            layer: replace(tokens[0], values=np.concatenate([one.values for one in tokens]))
            for layer, tokens in zip(self.layers, zip(*parts, strict=True), strict=True)
        }

    def _pixels(self, inputs: Sequence[np.ndarray]) -> torch.Tensor:
        pixels = torch.from_numpy(np.stack(inputs)).to(self.device)
        return self.network.preprocessing.normalise(pixels) if pixels.dtype == torch.uint8 else pixels

    def _run(
        self, program: Program, grid: int, times: Sequence[float], inputs: Sequence[np.ndarray]
    ) -> list[Tokens]:
        with torch.no_grad():
            with self.arithmetic():
                outputs = program(self._pixels(inputs))
            pairs = zip(self.layers, outputs, strict=True)
            return [self.network.tokens(layer, output, grid, times) for layer, output in pairs]

    def _program(self, example: np.ndarray) -> Program | None:
        """The fused network for one input of this shape, if there is one that agrees with the original."""
        usable = self.device == "cpu" and torch.backends.mkldnn.is_available()
        if usable and example.shape not in self.programs and len(self.programs) < MOST_SHAPES:
            self.programs[example.shape] = self._fused(self._pixels([example]).shape)
        return self.programs.get(example.shape)

    @torch.no_grad()
    def _fused(self, shape: torch.Size) -> Program | None:
        # Noise, so that the choice is the same whatever the stimuli are.
        recorded, trial = torch.randn(2, *shape, generator=torch.Generator().manual_seed(0))
        try:
            program = fuse(self.read, recorded, self.dtype)
            exact = self.read(trial.clone())
            with self.arithmetic():
                ours = program(trial.clone())
                rounded = exact if self.dtype == torch.float32 else self.read(trial)
            for fast, slow, true in zip(ours, rounded, exact, strict=True):
                allowed = TOLERANCE * true.norm() + TIMES_AUTOCAST * (slow - true).norm()
                if fast.shape != true.shape or not (fast - true).norm() <= allowed:
                    return None
        except Exception:  # whatever recording trips on, the network still runs as it is written
            return None
        return program
