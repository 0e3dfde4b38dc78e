"""The encoder, the LSTM over its latents, and the keys of the published checkpoints."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, interpolate
from torchvision.models.resnet import BasicBlock

from readoutbench.errors import UserError
from readoutbench.models.devices import BatchNorm2d
from readoutbench.models.pooling import grid_tokens
from readoutbench.protocols import Batch, Tokens
from readoutbench.training.examples import imagined_times, map_moments, moment_tokens
from readoutbench_plugins.pixelnerf_lstm.field import Field

# In published checkpoints, and with no part in the features.
UNUSED = ("encoder.model.layer4.", "mlp_coarse.", "mlp_fine.", "code.")


def _stage(inputs: int, width: int, blocks: int) -> nn.Module:
    first = BasicBlock(width, width)
    if inputs != width:
        shortcut = nn.Sequential(nn.Conv2d(inputs, width, 1, 2, bias=False), BatchNorm2d(width))
        first = BasicBlock(inputs, width, 2, shortcut)
    return nn.Sequential(first, *(BasicBlock(width, width) for _ in range(blocks - 1)))


class Encoder(nn.Module):
    """ResNet34 up to its third stage, without the first pooling. `width` is 64 in the original."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.model = nn.ModuleDict(
            {
                "conv1": nn.Conv2d(3, width, 7, 2, 3, bias=False),
                "bn1": BatchNorm2d(width),
                "layer1": _stage(width, width, 3),
                "layer2": _stage(width, 2 * width, 4),
                "layer3": _stage(2 * width, 4 * width, 6),
            }
        ).to(memory_format=torch.channels_last)

    def forward(self, images: np.ndarray) -> Tensor:
        """(N, 64, 64, 3) uint8 to (N, 8 x width, 32, 32): the stem and each stage, at the stem's size."""
        pixels = torch.from_numpy(images).to(self.model["conv1"].weight.device).movedim(3, 1) / 127.5 - 1
        maps = [self.model["bn1"](self.model["conv1"](pixels)).relu()]
        for name in ("layer1", "layer2", "layer3"):
            maps.append(self.model[name](maps[-1]))
        larger = [
            interpolate(one, maps[0].shape[2:], mode="bilinear", align_corners=True) for one in maps[2:]
        ]
        return torch.cat(maps[:2] + larger, 1)


class Dynamics(nn.Module):
    """Predicts the next latent from the last `context`.

    The published LSTM reads latents and gives a latent. An `incremental` one reads each latent's change from
    the one before, and gives the next change: what stays still then needs no room in its state.
    """

    def __init__(self, latent: int, width: int, context: int, incremental: bool) -> None:
        super().__init__()
        self.context = context
        self.incremental = incremental
        self.lstm = nn.LSTM(latent, width, batch_first=True)
        self.regressor = nn.Linear(width, latent)
        if incremental:
            self.register_buffer("unit", torch.ones(()))  # the size of a typical change

    def forward(self, latents: Tensor) -> Tensor:
        """After each of (B, T, latent), the one that comes next."""
        if not self.incremental:
            return self.regressor(self.lstm(latents)[0])
        changes = latents.diff(dim=1, prepend=latents[:, :1]) / self.unit
        return latents + self.unit * self.regressor(self.lstm(changes)[0])

    def roll_out(self, latents: Tensor, steps: int) -> Tensor:
        """(B, T + steps, latent). The window slides over its own predictions."""
        for _ in range(steps):
            latents = torch.cat([latents, self(latents[:, -self.context :])[:, -1:]], 1)
        return latents


class Network(nn.Module):
    """A latent is the encoder's map averaged over `cells` (rows, columns), flattened channel first."""

    def __init__(
        self,
        frame_step: float,
        width: int,
        cells: Sequence[int],
        field: dict[str, Any] | None,
        lstm: dict[str, Any] | None,
    ) -> None:
        super().__init__()
        self.frame_step = frame_step
        self.cells = tuple(cells)
        self.encoder = Encoder(width)
        self.field = Field(8 * width, **field) if field else None
        self.dynamics = Dynamics(8 * width * cells[0] * cells[1], **lstm) if lstm else None

    def latents(self, maps: Tensor) -> Tensor:
        return adaptive_avg_pool2d(maps, self.cells).flatten(1)

    def encode(self, batch: Batch) -> dict[str, Tokens]:
        future = imagined_times(batch.times, batch.rollout, self.frame_step)
        seen = []
        cells = []
        kept = map_moments(batch)
        kept_times = [batch.times[n] for n in kept]
        for clip in batch.inputs:
            maps = self.encoder(clip)
            seen.append(self.latents(maps))
            cells.append(grid_tokens(maps[None, kept], batch.grid, kept_times, batch.even))
        latents = torch.stack(seen)
        parts = [Tokens(np.concatenate([one.values for one in cells]), cells[0].coordinates)]
        if future:
            if self.dynamics is None:
                raise UserError(
                    "These pixelnerf-lstm weights hold no LSTM, so they cannot imagine what comes next; "
                    "give weights that were trained on videos, or leave out --weights."
                )
            latents = self.dynamics.roll_out(latents, len(future))
            imagined = latents[:, -len(future) :].unflatten(2, (-1, *self.cells))
            parts.append(grid_tokens(imagined, batch.grid, future))
        outputs = {
            "latent": moment_tokens(latents, [*batch.times, *future]),
            "grid": Tokens(
                np.concatenate([part.values for part in parts], 1),
                np.concatenate([np.asarray(part.coordinates) for part in parts]),
            ),
        }
        return {name: outputs[name] for name in batch.layers}


def adopt(design: dict[str, Any], tensors: dict[str, Tensor]) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """PixelNeRF's own checkpoint, or PixelNeRF-LSTM's, which holds one under `encoder.net.`."""
    if not any(key.startswith(("dynamics.", "encoder.net.")) for key in tensors):
        design = design | {"lstm": None}
    renamed = {key.removeprefix("encoder.net."): tensor for key, tensor in tensors.items()}
    return design, {key: tensor for key, tensor in renamed.items() if not key.startswith(UNUSED)}
