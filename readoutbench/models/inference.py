"""Running a network on batches: as fused streams on a CPU, and as it is written anywhere else."""

from __future__ import annotations

import functools
import os
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby

import numpy as np
import torch

from readoutbench.errors import NO_MEMORY
from readoutbench.models.devices import arithmetic
from readoutbench.models.fusion import Program, fused
from readoutbench.models.layers import Network, layer_tokens
from readoutbench.models.layouts import Layout
from readoutbench.protocols import Batch, Tokens

# More streams than this would queue for the interpreter's lock, so each gets several cores instead.
MOST_STREAMS = 8
# Weights are read from memory once a call, which takes as long as one image's arithmetic. Many images at
# once, or large ones, would push each other out of the processor's cache.
IMAGES_A_CALL = 4
NUMBERS_A_CALL = 2**20
# Each fused shape holds a copy of the weights.
MOST_SHAPES = 2


@functools.cache
def _streams(threads: int, _process: int) -> ThreadPoolExecutor:
    """Workers that share out torch's threads. Each takes its own images, so none waits for another.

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

    def __init__(self, network: Network, layouts: Mapping[str, Layout], device: str, precision: str) -> None:
        self.network = network
        self.layouts = layouts
        self.device = device
        self.precision = precision
        self.read = functools.partial(network.read, layouts=list(layouts.values()))
        self.programs: dict[tuple[int, ...], Program | None] = {}
        self.paths: set[str] = set()  # how the network has run, in words
        self.most = sys.maxsize  # inputs that the device has room for
        network.module.to(device)

    def serves(self, batch: Batch) -> bool:
        same_layers = tuple(self.layouts) == tuple(batch.layers)
        return same_layers and self.device == batch.device and self.precision == batch.precision

    def __call__(self, batch: Batch) -> dict[str, Tokens]:
        """The inputs are uint8 (..., H, W, 3), or normalised float32 (..., 3, H, W)."""
        parts: list[list[Tokens]] = []
        for _, alike in groupby(batch.inputs, key=lambda one: one.shape):
            group = list(alike)
            size = max(1, min(IMAGES_A_CALL, NUMBERS_A_CALL // group[0].size))
            program = self._program(group[0], size)
            if program:
                work = functools.partial(self._run_padded, program, size, batch)
                calls = (group[start : start + size] for start in range(0, len(group), size))
                parts += _streams(torch.get_num_threads(), os.getpid()).map(work, calls)
            else:
                parts += self._run_within_memory(batch, group)
            self.paths.add("fused oneDNN calls" if program else "plain torch")
        joined = {}
        for number, layer in enumerate(self.layouts):
            values = np.concatenate([part[number].values for part in parts])
            values.flags.writeable = False  # which spares it a copy
            joined[layer] = replace(parts[0][number], values=values)
        return joined

    def _pixels(self, inputs: Sequence[np.ndarray]) -> torch.Tensor:
        pixels = torch.from_numpy(np.stack(inputs)).to(self.device)
        return self.network.preprocessing.normalise(pixels) if pixels.dtype == torch.uint8 else pixels

    def _run(self, program: Program, batch: Batch, inputs: Sequence[np.ndarray]) -> list[Tokens]:
        with arithmetic(self.device, self.precision):
            outputs = program(self._pixels(inputs))
        return [layer_tokens(*pair, batch) for pair in zip(outputs, self.layouts.values(), strict=True)]

    def _run_within_memory(self, batch: Batch, inputs: list[np.ndarray]) -> Iterator[list[Tokens]]:
        """Halve the number of inputs in a call until they fit, and keep to that number."""
        while inputs:
            some = inputs[: self.most]
            try:
                yield self._run(self.read, batch, some)
                inputs = inputs[len(some) :]
            except RuntimeError as error:  # only CUDA's allocator has an error type of its own
                if len(some) == 1 or not NO_MEMORY.search(str(error)):
                    raise
                self.most = len(some) // 2

    def _run_padded(
        self, program: Program, size: int, batch: Batch, inputs: list[np.ndarray]
    ) -> list[Tokens]:
        """A fused network takes exactly `size` inputs, so a short call repeats its last."""
        padding = [inputs[-1]] * (size - len(inputs))
        found = self._run(program, batch, inputs + padding)
        return [replace(tokens, values=tokens.values[: len(inputs)]) for tokens in found]

    def _program(self, example: np.ndarray, size: int) -> Program | None:
        usable = (
            self.device == "cpu" and torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled
        )
        if usable and example.shape not in self.programs and len(self.programs) < MOST_SHAPES:
            shape = self._pixels([example] * size).shape
            self.programs[example.shape] = fused(self.read, shape, self.precision)
        return self.programs.get(example.shape)
