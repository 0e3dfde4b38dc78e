"""FitVid's residual encoder and decoder. Attribute names are those of the published checkpoints' keys."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, pixel_shuffle, pixel_unshuffle, silu

from readoutbench.models.devices import BatchNorm2d
from readoutbench.training.examples import SIDE

CODE = 128  # numbers for one frame


def _convolution(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)


class SqueezeExcite(nn.Module):
    """Scales each channel by a gate that sees the whole map."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.squeeze = nn.Conv2d(width, max(width // 16, 4), 1)
        self.expand = nn.Conv2d(self.squeeze.out_channels, width, 1)

    def forward(self, maps: Tensor) -> Tensor:
        squeezed = self.squeeze(maps.mean((2, 3), keepdim=True)).relu()
        return maps * self.expand(squeezed).sigmoid()


class Block(nn.Module):
    """What both kinds of block have. Checkpoints hold a shortcut even where the width stays the same."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.projects = inputs != outputs
        self.normalize_input = BatchNorm2d(inputs)
        self.normalize_residual = BatchNorm2d(outputs)
        self.shortcut = _convolution(inputs, outputs, 1, stride)
        self.se = SqueezeExcite(outputs)

    def bypass(self, maps: Tensor) -> Tensor:
        return self.normalize_residual(self.shortcut(maps)) if self.projects else maps


class EncoderBlock(Block):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__(inputs, outputs, stride)
        self.conv1 = _convolution(inputs, outputs, 3, stride)
        self.conv2 = _convolution(outputs, outputs, 3)
        self.normalize_hidden = BatchNorm2d(outputs)

    def forward(self, maps: Tensor) -> Tensor:
        inner = self.conv1(silu(self.normalize_input(maps)))
        inner = self.conv2(silu(self.normalize_hidden(inner)))
        return silu(self.se(inner) + self.bypass(maps))


class DecoderBlock(Block):
    """A block that changes the width also doubles the map's side."""

    def __init__(self, inputs: int, outputs: int, expansion: int, kernel: int, port: bool) -> None:
        super().__init__(inputs, outputs, 1)
        self.port = port
        wide = outputs * expansion
        self.conv1 = _convolution(inputs, wide, 1)
        self.normalize_hidden1 = BatchNorm2d(wide)
        self.conv2 = _convolution(wide, wide, kernel)
        self.normalize_hidden2 = BatchNorm2d(wide)
        self.conv3 = _convolution(wide, outputs, 1)
        self.normalize_output = BatchNorm2d(outputs)

    def forward(self, maps: Tensor) -> Tensor:
        if self.projects:
            maps = interpolate(maps, scale_factor=2.0)
        inner = silu(self.normalize_hidden1(self.conv1(self.normalize_input(maps))))
        inner = silu(self.normalize_hidden2(self.conv2(inner)))
        inner = self.se(self.normalize_output(self.conv3(inner)))
        # The PyTorch port normalises the block's own output where it means the shortcut's.
        bypass = self.normalize_residual(inner) if self.port and self.projects else self.bypass(maps)
        return silu(inner + bypass)


class Encoder(nn.Module):
    """Squares of `patch` pixels become channels first, which makes the small preset cheap."""

    def __init__(self, widths: Sequence[int], blocks: int, patch: int, channels: int) -> None:
        super().__init__()
        self.patch = patch
        self.blocks = nn.ModuleList()
        before = channels * patch**2
        for stage, width in enumerate(widths):
            first = EncoderBlock(before, width, stride=2 if stage else 1)
            rest = [EncoderBlock(width, width, stride=1) for _ in range(blocks - 1)]
            self.blocks.append(nn.ModuleList([first, *rest]))
            before = width
        self.linear = nn.Linear(widths[-1], CODE)

    def forward(self, frames: Tensor) -> tuple[Tensor, list[Tensor]]:
        """For (N, channels, 64, 64) frames, their (N, 128) codes and every block's map."""
        maps = [pixel_unshuffle(frames, self.patch).contiguous(memory_format=torch.channels_last)]
        for stage in self.blocks:
            for block in stage:
                maps.append(block(maps[-1]))
        return self.linear(maps[-1].mean((2, 3))), maps[1:]


class Decoder(nn.Module):
    def __init__(
        self, widths: Sequence[int], blocks: int, patch: int, expansion: int, kernel: int, port: bool
    ) -> None:
        super().__init__()
        self.patch = patch
        self.side = SIDE // patch // 2 ** (len(widths) - 1)
        self.linear = nn.Linear(CODE, widths[-1] * self.side**2)
        self.blocks = nn.ModuleList()
        before = widths[-1]
        for width in reversed(widths):
            first = DecoderBlock(before, width, expansion, kernel, port)
            rest = [DecoderBlock(width, width, expansion, kernel, port) for _ in range(blocks - 1)]
            self.blocks.append(nn.ModuleList([first, *rest]))
            before = width
        self.output_conv = _convolution(widths[0], 3 * patch**2, 3)

    def forward(self, codes: Tensor, skips: Sequence[Tensor]) -> Tensor:
        """(N, 3, 64, 64), unbounded. `skips` are the encoder's maps for a frame that was seen."""
        maps = self.linear(codes).unflatten(1, (-1, self.side, self.side))
        maps = maps.contiguous(memory_format=torch.channels_last)
        blocks = [block for stage in self.blocks for block in stage]
        for block, skip in zip(blocks, reversed(skips), strict=True):
            maps = block(maps) + skip
        return pixel_shuffle(self.output_conv(maps), self.patch)
