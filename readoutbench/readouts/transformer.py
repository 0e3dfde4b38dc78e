"""The transformer readout: encoder layers over any number of tokens, read through a class token.

The last layer computes the class token's row alone. Tensors are (fits, batch, tokens, width).
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from readoutbench.models.devices import seeded
from readoutbench.protocols import Predictor, Problem
from readoutbench.readouts.network import BLOCK_NUMBERS, fit_network
from readoutbench.readouts.recipes import recipe_for
from readoutbench.readouts.stacks import LayerNorm, Linear
from readoutbench.store import Examples

# Periods of the sines and cosines that code a token's time (s), row, column (image sides) and object number.
PERIODS = ((0.4, 1.6, 6.4), (0.5, 1.0, 2.0), (0.5, 1.0, 2.0), (3.0, 7.0, 29.0))
CODE_WIDTH = 24
HIDDEN = -1e9


def position_code(coordinates: Tensor) -> Tensor:
    """(..., 4) coordinates to (..., 24). A coordinate that is missing adds nothing."""
    phases = coordinates[..., None] * (2 * math.pi / coordinates.new_tensor(PERIODS))
    return torch.cat([phases.sin(), phases.cos()], -1).flatten(-2).nan_to_num()


class Layer(nn.Module):
    """Vaswani et al.'s encoder layer, normalised after each sum. A bias on the keys would change nothing."""

    def __init__(self, fits: int, heads: int, width: int) -> None:
        super().__init__()
        self.heads = heads
        self.scale = (width // heads) ** -0.5
        self.query, self.value, self.out = (Linear(fits, width, width) for _ in range(3))
        self.key = Linear(fits, width, width, bias=False)
        self.feed = nn.Sequential(Linear(fits, width, 4 * width), nn.ReLU(), Linear(fits, 4 * width, width))
        self.first_norm = LayerNorm(fits, width)
        self.second_norm = LayerNorm(fits, width)

    def split(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.heads, -1))

    def finish(self, state: Tensor, mixed: Tensor) -> Tensor:
        state = self.first_norm(state + self.out(mixed))
        return self.second_norm(state + self.feed(state))

    def forward(self, state: Tensor, tokens: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The new `state`, and its (fits, batch, heads, queries, tokens) attention to `tokens`."""
        query, key, value = (
            self.split(x).transpose(2, 3) for x in (self.query(state), self.key(tokens), self.value(tokens))
        )
        attention = (query * self.scale @ key.mT).masked_fill(~mask[:, None, None], HIDDEN).softmax(-1)
        return self.finish(state, (attention @ value).transpose(2, 3).flatten(-2)), attention


class Transformer(nn.Module):
    """Tokens of `inputs` numbers to one logit. With `point_channels`, each token is a set of points."""

    def __init__(
        self, inputs: int, point_channels: int | None, layers: int, heads: int, width: int, fits: int = 1
    ) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(point_channels or inputs))
        self.register_buffer("gain", torch.ones(point_channels or inputs))
        self.points = None
        if point_channels:
            self.points = nn.Sequential(
                Linear(fits, point_channels, width), nn.ReLU(), Linear(fits, width, width)
            )
        self.projection = Linear(fits, width if point_channels else inputs, width)
        self.position = Linear(fits, CODE_WIDTH, width, bias=False)
        self.start = nn.Parameter(0.1 * torch.randn(fits, 1, 1, width))
        self.encoder = nn.ModuleList(Layer(fits, heads, width) for _ in range(layers))
        self.classifier = Linear(fits, width, 1)

    def in_full(self, values: Tensor, code: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The class token's last state, and its (fits, batch, heads, tokens) attention."""
        if self.points is None:
            values = ((values - self.centre) * self.gain)[None]
        else:
            points = (values[mask].unflatten(-1, (-1, len(self.centre))) - self.centre) * self.gain
            pooled = self.points(points[None]).amax(2)
            values = pooled.new_zeros(len(pooled), *mask.shape, pooled.shape[2])
            values[:, mask] = pooled
        tokens = self.projection(values) + self.position(code[None])
        state = torch.cat([self.start.expand(-1, len(mask), -1, -1), tokens], 2)
        for layer in self.encoder[:-1]:
            state = layer(state, state, nn.functional.pad(mask, (1, 0), value=True))[0]
        state, attention = self.encoder[-1](state[:, :, :1], state[:, :, 1:], mask)
        return state, attention[:, :, :, 0]

    def folded(self, values: Tensor, code: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The same for one layer. Its query is a constant, so tokens are scored and pooled as they come."""
        (layer,) = self.encoder
        fits = len(self.start)
        wanted = layer.split(layer.key.weight * layer.query(self.start)[:, 0] * layer.scale).sum(-1)
        of_values, of_code = (
            (part.weight @ wanted).mT.flatten(0, 1) for part in (self.projection, self.position)
        )
        scores = (of_values * self.gain).expand(len(values), -1, -1).bmm(values.mT) + of_code @ code.mT
        attention = (scores if mask.all() else scores.masked_fill(~mask[:, None], HIDDEN)).softmax(-1)
        values, code, attention = (
            x.unflatten(1, (fits, -1)).transpose(0, 1)
            for x in (attention @ values, attention @ code, attention)
        )
        pooled = self.projection((values - self.centre) * self.gain) + self.position(code)
        mixed = layer.split(layer.value(pooled)).diagonal(dim1=2, dim2=3).mT.flatten(-2)
        return layer.finish(self.start, mixed[:, :, None]), attention

    def forward(self, tokens: Any) -> tuple[Tensor, Tensor]:
        """(fits, batch) logits, and the attention to each token."""
        places = tokens.coordinates.view(np.int32)
        coordinates = tokens.coordinates[:1] if (places == places[:1]).all() else tokens.coordinates
        values, coordinates, mask = (
            torch.from_numpy(x).to(self.start.device) for x in (tokens.values, coordinates, tokens.mask)
        )
        read = self.folded if self.points is None and len(self.encoder) == 1 else self.in_full
        state, attention = read(values, position_code(coordinates), mask)
        return self.classifier(state)[:, :, 0, 0], attention


def _normalise(network: Transformer, examples: Examples) -> None:
    """Centre the input, and scale it: points channel by channel, features all together."""
    count = 0
    total, squares = torch.zeros(2, len(network.centre), dtype=torch.float64)
    blocks = list(examples.blocks(BLOCK_NUMBERS))
    stride = math.ceil(len(blocks) / 8)
    for tokens in map(examples.take, blocks[::stride]):
        real = torch.from_numpy(tokens.values[tokens.mask]).reshape(-1, len(network.centre)).double()
        count = count + len(real)
        total = total + real.sum(0)
        squares = squares + real.square().sum(0)
    centre = total / count
    network.centre[:] = centre
    variance = squares / count - centre**2
    variance = variance if network.points else variance.mean()
    network.gain[:] = torch.where(variance > 1e-20, variance, 1).rsqrt()


def fit_transformer(problem: Problem, layers: int, heads: int, width: int) -> Predictor:
    features = problem.train.features
    fits = 1 if problem.quick else recipe_for(features.point_channels).fits
    with seeded(problem.seed):
        network = Transformer(features.width, features.point_channels, layers, heads, width, fits)
    _normalise(network, problem.train)
    fitted = fit_network(problem, network, lambda tokens: network(tokens)[0])

    @torch.no_grad()
    def attend(examples: Examples) -> np.ndarray:
        return network(examples.take(np.arange(len(examples))))[1].mean((0, 2)).cpu().numpy()

    facts = {**(fitted.facts or {}), "fits": fits}
    return replace(fitted, parameters=fitted.parameters // fits, facts=facts, attend=attend)
