"""The transformer readout: a class token that reads any number of tokens, through one layer or several.

A layer updates the class token alone, so the cost grows with the number of tokens and not with its square.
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
from readoutbench.readouts.leanings import rare_kinds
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
    # Time has no end, so its slowest phase slows down and never completes a turn: no two times share a code.
    phases[..., 0, -1] = 2 * torch.atan(phases[..., 0, -1] / 2)
    return torch.cat([phases.sin(), phases.cos()], -1).flatten(-2).nan_to_num()


class Layer(nn.Module):
    """The class token's row of Vaswani et al.'s encoder layer. A bias on the keys would change nothing.

    The class token's `state` is (fits, batch, 1, width), with a batch of 1 until it has read anything.
    """

    def __init__(self, fits: int, heads: int, width: int) -> None:
        super().__init__()
        self.heads = heads
        self.scale = (width // heads) ** -0.5
        self.query = Linear(fits, width, width)
        self.value = Linear(fits, width, width)
        self.out = Linear(fits, width, width)
        self.key = Linear(fits, width, width, bias=False)
        self.feed = nn.Sequential(Linear(fits, width, 4 * width), nn.ReLU(), Linear(fits, 4 * width, width))
        self.first_norm = LayerNorm(fits, width)
        self.second_norm = LayerNorm(fits, width)

    def _by_head(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.heads, -1))

    def sought(self, state: Tensor) -> Tensor:
        """(fits, batch, heads, width): the vector whose product with a token is that token's score."""
        query = self._by_head(self.query(state)[:, :, 0]) * self.scale
        return torch.einsum("fbhk,fwhk->fbhw", query, self._by_head(self.key.weight))

    def forward(self, state: Tensor, pooled: Tensor) -> Tensor:
        """The new state, given (fits, batch, heads, width): each head's weighted mean of the tokens."""
        by_head = torch.einsum("fbhw,fwhk->fbhk", pooled, self._by_head(self.value.weight))
        mixed = by_head.flatten(-2) + self.value.bias
        state = self.first_norm(state + self.out(mixed[:, :, None]))
        return self.second_norm(state + self.feed(state))


class Transformer(nn.Module):
    """Tokens of `inputs` numbers to `outputs`. With `point_channels`, each token is a set of points."""

    def __init__(
        self,
        inputs: int,
        point_channels: int | None,
        layers: int,
        heads: int,
        width: int,
        fits: int = 1,
        outputs: int = 1,
    ) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(point_channels or inputs))
        self.register_buffer("gain", torch.ones(point_channels or inputs))
        # What each head of the first layer seeks in the values, beside what it learns to seek.
        self.register_buffer("leaning", torch.zeros(fits, 1, heads, 1), persistent=False)
        self.points = None
        if point_channels:
            self.points = nn.Sequential(Linear(1, point_channels, width), nn.ReLU(), Linear(1, width, width))
        self.projection = Linear(fits, width if point_channels else inputs, width)
        self.position = Linear(fits, CODE_WIDTH, width, bias=False)
        self.start = nn.Parameter(0.1 * torch.randn(fits, 1, 1, width))
        self.encoder = nn.ModuleList(Layer(fits, heads, width) for _ in range(layers))
        self.classifier = Linear(fits, width, outputs)

    def _of_points(self, values: Tensor, mask: Tensor) -> Tensor:
        """Each set of points as one vector: the highest of each of the point-wise MLP's outputs."""
        assert self.points is not None
        points = values[mask].unflatten(-1, (-1, len(self.centre)))
        highest = self.points(((points - self.centre) * self.gain)[None])[0].amax(1)
        vectors = highest.new_zeros(*mask.shape, highest.shape[1])
        vectors[mask] = highest
        return vectors

    def read(self, values: Tensor, code: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The class token's last state, and its last (fits, batch, heads, tokens) attention.

        A token is a linear function of its values and its code. So these are scored and pooled as they come,
        and only what each head has pooled is projected.
        """
        centre: Tensor | float = self.centre
        gain: Tensor | float = self.gain
        if self.points is not None:
            values = self._of_points(values, mask)
            centre = 0.0
            gain = 1.0
        state = self.start
        for layer in self.encoder:
            sought = layer.sought(state)
            leaning = self.leaning if layer is self.encoder[0] else 0.0
            in_values = _side_by_side(self.projection.backwards(sought) * gain + leaning)
            in_code = _side_by_side(self.position.backwards(sought))
            scores = in_values.expand(len(values), -1, -1).bmm(values.mT) + in_code @ code.mT
            if not mask.all():
                scores = scores.masked_fill(~mask[:, None], HIDDEN)
            attention = scores.softmax(-1)
            pooled_values = _by_fit(attention @ values, len(state))
            pooled_code = _by_fit(attention @ code, len(state))
            pooled = self.projection((pooled_values - centre) * gain) + self.position(pooled_code)
            state = layer(state, pooled)
        return state, _by_fit(attention, len(state))

    def forward(self, tokens: Any) -> tuple[Tensor, Tensor]:
        """(fits, batch, outputs), and the attention to each token."""
        places = tokens.coordinates.view(np.int32)
        coordinates = tokens.coordinates[:1] if (places == places[:1]).all() else tokens.coordinates
        values, coordinates, mask = (
            torch.from_numpy(x).to(self.start.device) for x in (tokens.values, coordinates, tokens.mask)
        )
        state, attention = self.read(values, position_code(coordinates), mask)
        return self.classifier(state)[:, :, 0], attention


def _side_by_side(x: Tensor) -> Tensor:
    """(fits, batch, heads, n) to (batch, fits x heads, n), so that one pass over a batch serves every fit."""
    return x.transpose(0, 1).flatten(1, 2)


def _by_fit(x: Tensor, fits: int) -> Tensor:
    """The reverse of `_side_by_side`."""
    return x.unflatten(1, (fits, -1)).transpose(0, 1)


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
    recipe = recipe_for(problem)
    fits = 1 if problem.quick else recipe.fits
    with seeded(problem.seed):
        network = Transformer(
            features.width, features.point_channels, layers, heads, width, fits, problem.target.outputs
        )
    # Only the first query is small enough to leave attention even: later ones come from a normalised state.
    network.encoder[0].scale *= recipe.sharpness
    if recipe.leaning and not features.point_channels:
        directions = rare_kinds(problem.train, fits, heads, problem.seed)
        network.leaning = recipe.leaning * torch.from_numpy(directions)[:, None]
    _normalise(network, problem.train)
    fitted = fit_network(problem, network, lambda tokens: network(tokens)[0])

    @torch.no_grad()
    def attend(examples: Examples) -> np.ndarray:
        return network(examples.take(np.arange(len(examples))))[1].mean((0, 2)).cpu().numpy()

    facts = {**(fitted.facts or {}), "fits": fits}
    return replace(fitted, parameters=fitted.parameters // fits, facts=facts, attend=attend)
