"""Messages between particles of different objects, then between objects, then within each object."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from readoutbench.protocols import Batch
from readoutbench.tokens import COORDINATES, Tokens
from readoutbench.training.examples import imagined_times
from readoutbench_plugins.sgnn.geometric import scatter
from readoutbench_plugins.sgnn.particles import Graph, join, particles
from readoutbench_plugins.sgnn.passing import VECTORS, Layer, Rounds, Subequivariant, pack, unpack

FASTEST = 30.0  # metres a second: a rollout that goes wrong stays finite
TOKEN_STEP = 0.1  # seconds, about, between the imagined moments that become tokens


class Network(nn.Module):
    """Positions are in metres, with the floor at height 0, and velocities in metres a second.

    Particles lie about `spacing` apart. Each hears other objects' particles within `radius`, and the nearest
    `bonds` of its own. The network is not told which object is the agent or the patient.
    """

    def __init__(
        self,
        frame_step: float,
        spacing: float,
        radius: float,
        bonds: int,
        width: int,
        layers: int,
        steps: int,
    ) -> None:
        super().__init__()
        self.frame_step = frame_step
        self.spacing = spacing
        self.radius = radius
        self.bonds = bonds
        self.embed = nn.Sequential(nn.Linear(3, width), nn.SiLU(), nn.Linear(width, width))
        self.between_particles = Rounds(width, layers, steps, 1, 0)
        self.contact = Layer(width, 1, 0).send
        self.summarise = nn.Linear(2 * width + 1, width)
        self.between_objects = Rounds(width, layers, steps, VECTORS + 1, width + 1)
        self.inform = Subequivariant(2 * VECTORS, 2 * width, VECTORS, width)
        self.within_objects = Rounds(width, layers, steps, 1, 0)
        self.accelerate = Subequivariant(VECTORS, width, 1, width)

    @property
    def device(self) -> torch.device:
        return self.summarise.weight.device

    def _offsets(self, positions: Tensor, edges: Tensor) -> Tensor:
        return ((positions[edges[0]] - positions[edges[1]]) / self.radius)[:, :, None]

    def states(self, graph: Graph, positions: Tensor, velocities: Tensor) -> tuple[Tensor, Tensor]:
        """The particles' states after the first stage, and the objects' after the second."""
        centres = graph.per_object(positions)
        arms = (positions - graph.per_particle(centres)) / self.radius
        spins = velocities - graph.per_particle(graph.per_object(velocities))
        # The floor is no object: a particle knows its height, and its next, only when it is close.
        height = positions[:, 2]
        coming = positions[:, 2] + self.frame_step * velocities[:, 2]
        floor = torch.stack([height / self.radius, height / 0.03, coming / 0.06], 1).clamp(-2, 2)
        state = pack(torch.stack([arms, spins, velocities], 2), self.embed(floor))

        edges = graph.contacts(positions, self.radius)
        along = self._offsets(positions, edges)
        state = self.between_particles(state, edges, along, along[:, 0, :0])
        sent, said = unpack(state.index_select(0, edges[0]))
        vectors, scalars = unpack(state.index_select(0, edges[1]))
        touches = pack(*self.contact([vectors, sent, along], [scalars, said]))

        # Each two objects that touch get one link, which holds the mean of their particles' touches.
        pair_numbers = graph.owner[edges[0]] * graph.objects + graph.owner[edges[1]]
        pairs, pair, counts = pair_numbers.unique(return_inverse=True, return_counts=True)
        links = torch.stack([pairs // graph.objects, pairs % graph.objects])
        link_vectors, link_scalars = unpack(scatter(touches, pair, 0, len(pairs), "mean"))
        vectors, scalars = unpack(graph.per_object(state))
        sizes = graph.per_object(torch.ones_like(positions[:, :1]), "sum").log()
        highest = graph.per_object(unpack(state)[1], "max")
        scalars = self.summarise(torch.cat([scalars, highest, sizes], 1))
        along = torch.cat([link_vectors, self._offsets(centres, links) * self.radius], 2)
        about = torch.cat([link_scalars, counts.log()[:, None]], 1)
        return state, self.between_objects(pack(vectors, scalars), links, along, about)

    def forward(self, graph: Graph, positions: Tensor, velocities: Tensor) -> tuple[Tensor, Tensor]:
        """Each particle's velocity over the next step, and the objects' states now."""
        state, objects = self.states(graph, positions, velocities)
        vectors, scalars = unpack(state)
        whole_vectors, whole_scalars = unpack(graph.per_particle(objects))
        state = state + pack(*self.inform([vectors, whole_vectors], [scalars, whole_scalars]))
        along = self._offsets(positions, graph.bonds)
        vectors, scalars = unpack(self.within_objects(state, graph.bonds, along, along[:, 0, :0]))
        change, _ = self.accelerate([vectors], [scalars])
        return velocities + change[:, :, 0], objects

    def simulate(
        self, graph: Graph, positions: Tensor, velocities: Tensor
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Without end: the objects' states at one moment, and the positions at the next."""
        while True:
            velocities, objects = self(graph, positions, velocities)
            velocities = velocities * (FASTEST / velocities.norm(dim=1, keepdim=True)).clamp(max=1)
            moved = graph.move_rigidly(positions, positions + self.frame_step * velocities)
            velocities = (moved - positions) / self.frame_step
            positions = moved
            yield objects, positions

    def encode(self, batch: Batch) -> dict[str, Tokens]:
        """Tokens go object by object: the agent, the patient, then the rest."""
        scenes = [particles(scene, self.spacing, self.bonds) for scene in batch.inputs]
        graph, positions = join(scenes, self.device)
        velocities = torch.zeros_like(positions)
        if len(positions) > 1:
            # The first moment has none before it, and takes the second's velocity.
            velocities[1:] = positions.diff(dim=0) / positions.new_tensor(np.diff(batch.times))[:, None, None]
            velocities[0] = velocities[1]
        states = [self.states(graph, *moment)[1] for moment in zip(positions, velocities, strict=True)]
        times = list(batch.times)
        if future := imagined_times(batch.times, batch.rollout, self.frame_step):
            steps = self.simulate(graph, positions[-1], velocities[-1])
            next(steps)
            stride = max(1, round(TOKEN_STEP / self.frame_step))
            kept = range(len(future) - 1, -1, -stride)
            for n, (time, (objects, _)) in enumerate(zip(future, steps, strict=False)):
                if n in kept:
                    states.append(objects)
                    times.append(time)

        counts = np.array([scene.owner[-1] + 1 for scene in scenes])
        present = np.arange(counts.max()) < counts[:, None]
        features = torch.stack([unpack(state)[1] for state in states], 1).float().cpu().numpy()
        values = np.zeros((*present.shape, *features.shape[1:]), np.float32)
        values[present] = features
        coordinates = np.full((counts.max(), len(times), len(COORDINATES)), np.nan, np.float32)
        coordinates[..., 0] = times
        coordinates[..., 3] = np.arange(counts.max())[:, None]
        values = values.reshape(len(scenes), -1, values.shape[3])
        mask = present.repeat(len(times), 1)
        return {"objects": Tokens(values, coordinates.reshape(values.shape[1], -1), mask)}
