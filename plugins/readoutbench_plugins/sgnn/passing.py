"""Subequivariant message passing. A node or an edge has (3, k) vectors, which turn, and scalars."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from readoutbench_plugins.sgnn.geometric import MessagePassing

VECTORS = 3  # for each node


class Subequivariant(nn.Module):
    """Mixes vectors and gravity, in amounts that depend only on their inner products and on the scalars.

    So its output follows any rotation that leaves gravity as it is, and is free to depend on the others.
    """

    def __init__(self, vectors: int, scalars: int, out_vectors: int, width: int) -> None:
        super().__init__()
        self.mixes = (vectors + 1, out_vectors)
        self.mlp = nn.Sequential(
            nn.Linear((vectors + 1) ** 2 + scalars, width),
            nn.LayerNorm(width),
            nn.SiLU(),
            nn.Linear(width, width),
            nn.SiLU(),
            nn.Linear(width, (vectors + 1) * out_vectors + width),
        )

    def forward(self, vectors: list[Tensor], scalars: list[Tensor]) -> tuple[Tensor, Tensor]:
        down = vectors[0].new_tensor([[0.0], [0.0], [-1.0]]).expand(len(vectors[0]), 3, 1)
        basis = torch.cat([*vectors, down], 2)
        products = 3 * (basis.mT @ basis).flatten(1)
        # Large products grow like a square root, so fast objects do not swamp the rest.
        softened = products * (1 + products.square()).sqrt().rsqrt()
        output = self.mlp(torch.cat([softened, *scalars], 1))
        count = self.mixes[0] * self.mixes[1]
        return basis @ output[:, :count].tanh().unflatten(1, self.mixes), output[:, count:]


class Layer(MessagePassing):
    """One round: each node takes the mean of its neighbours' messages, and adds a change to its state."""

    def __init__(self, width: int, edge_vectors: int, edge_scalars: int) -> None:
        super().__init__(aggr="mean", node_dim=0)
        self.send = Subequivariant(2 * VECTORS + edge_vectors, 2 * width + edge_scalars, VECTORS, width)
        self.receive = Subequivariant(2 * VECTORS, 2 * width, VECTORS, width)

    def forward(self, state: Tensor, edges: Tensor, along: Tensor, about: Tensor) -> Tensor:
        """`along` and `about` are the edges' vectors and scalars."""
        heard = self.propagate(edges, state=state, along=along, about=about, size=(len(state), len(state)))
        vectors, scalars = unpack(state)
        more_vectors, more_scalars = unpack(heard)
        return state + pack(*self.receive([vectors, more_vectors], [scalars, more_scalars]))

    def message(self, state_i: Tensor, state_j: Tensor, along: Tensor, about: Tensor) -> Tensor:
        own_vectors, own_scalars = unpack(state_i)
        vectors, scalars = unpack(state_j)
        return pack(*self.send([own_vectors, vectors, along], [own_scalars, scalars, about]))


class Rounds(nn.Module):
    """`layers` layers in turn, `steps` times over."""

    def __init__(self, width: int, layers: int, steps: int, edge_vectors: int, edge_scalars: int) -> None:
        super().__init__()
        self.steps = steps
        self.layers = nn.ModuleList(Layer(width, edge_vectors, edge_scalars) for _ in range(layers))

    def forward(self, state: Tensor, edges: Tensor, along: Tensor, about: Tensor) -> Tensor:
        for _ in range(self.steps):
            for layer in self.layers:
                state = layer(state, edges, along, about)
        return state


def pack(vectors: Tensor, scalars: Tensor) -> Tensor:
    """One row for each node, which is the form that torch-geometric passes about."""
    return torch.cat([vectors.flatten(1), scalars], 1)


def unpack(state: Tensor) -> tuple[Tensor, Tensor]:
    return state[:, : 3 * VECTORS].unflatten(1, (3, VECTORS)), state[:, 3 * VECTORS :]
