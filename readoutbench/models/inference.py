"""Running a network on batches."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch

from readoutbench.models.taps import Network
from readoutbench.protocols import Batch, Tokens

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class Runner:
    def __init__(self, network: Network, layers: Sequence[str], device: str, precision: str) -> None:
        self.network, self.layers, self.device, self.dtype = network, layers, device, DTYPES[precision]
        network.module.to(device)

    def __call__(self, batch: Batch) -> dict[str, Tokens]:
        pixels = np.stack(batch.inputs)
        if pixels.dtype == np.uint8:
            pixels = self.network.preprocessing.normalise(pixels)
        with torch.no_grad():
            with torch.autocast(self.device.partition(":")[0], self.dtype, self.dtype != torch.float32):
                outputs = self.network.read(torch.from_numpy(pixels).to(self.device), self.layers)
            return {
                n: self.network.tokens(n, o, batch.grid, (np.nan,))
                for n, o in zip(self.layers, outputs, strict=True)
            }
