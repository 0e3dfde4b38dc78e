"""The whole of FitVid: a prior, a posterior and a predictor between the encoder and the decoder."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from readoutbench.models.pooling import grid_tokens
from readoutbench.protocols import Batch, Tokens
from readoutbench.training.examples import imagined_times, map_moments, moment_tokens
from readoutbench_plugins.fitvid.blocks import CODE, Decoder, Encoder

NOISE = 10  # numbers in the latent variable

Memory = dict[nn.Module, tuple[Tensor, Tensor]]  # each LSTM cell's state; empty at a clip's start


class GaussianLstm(nn.Module):
    def __init__(self, inputs: int, width: int, outputs: int, cells: int, port: bool) -> None:
        super().__init__()
        self.port = port
        self.embed = nn.Linear(inputs, width)
        self.layers = nn.ModuleList(nn.LSTMCell(width, width) for _ in range(cells))
        self.mean = nn.Linear(width, outputs)
        self.logvar = nn.Linear(width, outputs)

    def forward(self, inputs: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
        """One step's mean and log variance. It updates `memory`."""
        state = self.embed(inputs)
        # The PyTorch port never reads its cells' output, so its checkpoints hold no recurrence.
        if not self.port:
            for cell in self.layers:
                memory[cell] = cell(state, memory.get(cell))
                state = memory[cell][0]
        return self.mean(state), self.logvar(state)


class Network(nn.Module):
    """An `incremental` network draws each frame as a change to the one before, with that frame's skips.

    Otherwise, as in the paper, it draws whole frames, with the skips of the last frame that it saw. `port`
    computes what the PyTorch port does, whose checkpoints are the published ones.

    With `sees_change`, the encoder gets each frame beside its change from the one before. Without it, motion
    can reach the decoder only through a code of the whole frame, which a small network does not learn to use.
    """

    def __init__(
        self,
        frame_step: float,
        context: int,
        patch: int,
        widths: Sequence[int],
        blocks: int,
        expansion: int,
        kernel: int,
        memory: int,
        incremental: bool,
        sees_change: bool,
        port: bool,
    ) -> None:
        super().__init__()
        self.frame_step = frame_step
        self.context = context
        self.incremental = incremental
        self.sees_change = sees_change
        self.encoder = Encoder(widths, blocks, patch, channels=6 if sees_change else 3)
        self.decoder = Decoder(widths, blocks, patch, expansion, kernel, port)
        self.prior = GaussianLstm(CODE, memory, NOISE, 1, port)
        self.posterior = GaussianLstm(CODE, memory, NOISE, 1, port)
        self.frame_predictor = GaussianLstm(CODE + NOISE, memory, CODE, 2, port)
        self.to(memory_format=torch.channels_last)

    def scale(self, clips: np.ndarray) -> Tensor:
        """(B, T, 64, 64, 3) uint8 to (B, T, 3, 64, 64) from 0 to 1, on the network's device."""
        return torch.from_numpy(clips).to(self.encoder.linear.weight.device).movedim(-1, 2) / 255

    def shown(self, frames: Tensor, before: Tensor) -> Tensor:
        """What the encoder gets of (N, 3, 64, 64) frames."""
        return torch.cat([frames, frames - before], 1) if self.sees_change else frames

    def predict(self, code: Tensor, noise: Tensor, memory: Memory) -> Tensor:
        """The state from which the next frame is drawn."""
        return self.frame_predictor(torch.cat([code, noise], 1), memory)[0].sigmoid()

    def draw(self, state: Tensor, skips: Sequence[Tensor], before: Tensor) -> Tensor:
        drawn = self.decoder(state, skips)
        return before + drawn if self.incremental else drawn.sigmoid()

    def forward(self, clips: Tensor, imagined: int) -> tuple[Tensor, Tensor, list[Tensor]]:
        """Codes and predictor states, each (B, T + imagined, 128), and the imagined frames.

        The latent variable is the prior's mean, so nothing is random.
        """
        memory: Memory = {}
        states: list[Tensor] = []
        codes = []
        frames = []
        frame = clips[:, 0]
        for moment in range(clips.shape[1] + imagined):
            before = frame
            if moment < clips.shape[1]:
                frame = clips[:, moment]
                code, skips = self.encoder(self.shown(frame, before))
            else:
                frame = self.draw(states[-1], skips, before).clamp(0, 1)
                frames.append(frame)
                code, maps = self.encoder(self.shown(frame, before))
                skips = maps if self.incremental else skips
            codes.append(code)
            prior_mean, _ = self.prior(code, memory)
            states.append(self.predict(code, prior_mean, memory))
        return torch.stack(codes, 1), torch.stack(states, 1), frames

    def encode(self, batch: Batch) -> dict[str, Tokens]:
        future = imagined_times(batch.times, batch.rollout, self.frame_step)
        times = [*batch.times, *future]
        clips = self.scale(np.stack(batch.inputs))
        codes, states, imagined = self(clips, len(future))
        outputs = {"encoder": moment_tokens(codes, times), "predictor": moment_tokens(states, times)}
        if set(batch.layers) - set(outputs):
            kept = map_moments(batch)
            if future:
                kept.append(len(times) - 1)
            frames = [*clips.unbind(1), *imagined]
            shown = [self.shown(frames[n], frames[max(n - 1, 0)]) for n in kept]
            _, maps = self.encoder(torch.stack(shown, 1).flatten(0, 1))
            blocks = len(self.encoder.blocks[0])
            for stage, one in enumerate(maps[blocks - 1 :: blocks], 1):
                one = one.unflatten(0, (len(clips), -1))
                outputs[f"stage{stage}"] = grid_tokens(one, batch.grid, [times[n] for n in kept], batch.even)
        return {name: outputs[name] for name in batch.layers}


def adopt(design: dict[str, Any], tensors: dict[str, Tensor]) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The port's keys are ours."""
    return design, tensors
