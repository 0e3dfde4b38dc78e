"""Fully connected layers of 128, 64 and 12 rectified units, and their mirror image."""

from __future__ import annotations

import numpy as np
import torch
from torch import nn

from readoutbench.protocols import Batch
from readoutbench.training.examples import SIDE

LUMA = (0.299, 0.587, 0.114)  # ITU-R 601, which Pillow and torchvision use for grey


def _rectified(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.ReLU())


class Network(nn.Module):
    def __init__(self, grey: bool, bottleneck: int) -> None:
        super().__init__()
        self.grey = grey
        pixels = SIDE * SIDE * (1 if grey else 3)
        # Taking off the mean training image only moves the first layer's biases. Without it the common
        # background pushes all of a unit's weights one way, and the first steps silence most units for good.
        self.register_buffer("mean", torch.zeros(pixels))
        middle = {"bottleneck": _rectified(64, 12)}
        if bottleneck == 3:
            middle = {
                "encoder3": middle["bottleneck"],
                "bottleneck": nn.Linear(12, 3),
                "decoder3": _rectified(3, 12),
            }
        self.stages = nn.ModuleDict(
            {
                "encoder1": _rectified(pixels, 128),
                "encoder2": _rectified(128, 64),
                **middle,
                "decoder2": _rectified(12, 64),
                "decoder1": _rectified(64, 128),
                "reconstruction": nn.Sequential(nn.Linear(128, pixels), nn.Tanh()),
            }
        )

    def flatten(self, images: np.ndarray) -> torch.Tensor:
        """(N, 64, 64, 3) uint8 to (N, pixels) uint8, grey or colour."""
        pixels = torch.from_numpy(images)
        if self.grey:
            pixels = (pixels * torch.tensor(LUMA)).sum(3).round().to(torch.uint8)
        return pixels.flatten(1)

    def scale(self, pixels: torch.Tensor) -> torch.Tensor:
        """Bytes to numbers from -1 to 1, on the network's device."""
        return pixels.to(self.mean.device).float().div_(127.5).sub_(1)

    def forward(self, pixels: torch.Tensor) -> dict[str, torch.Tensor]:
        """Every layer's output, for scaled pixels."""
        outputs = {"input": pixels}
        state = pixels - self.mean
        for name, stage in self.stages.items():
            state = stage(state)
            outputs[name] = state
        return outputs

    def encode(self, batch: Batch) -> dict[str, np.ndarray]:
        outputs = self(self.scale(self.flatten(np.stack(batch.inputs))))
        return {name: outputs[name].float().cpu().numpy() for name in batch.layers}
