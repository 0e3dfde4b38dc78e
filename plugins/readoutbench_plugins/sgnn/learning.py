"""Training on each particle's next velocity."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from readoutbench.datasets import Dataset, Source
from readoutbench.training.examples import gather
from readoutbench.training.learned import Assessment, score
from readoutbench.training.loop import Stage, Training
from readoutbench.training.pictures import error_curves
from readoutbench_plugins.sgnn.network import Network
from readoutbench_plugins.sgnn.particles import Particles, join, particles

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Metres a second. Errors above this count by their size, not its square: most objects are at rest, and must
# stay there through a rollout whatever a few collisions do.
SMALL_ERROR = 0.05
CHECKED_STEPS = 10


def _trials(network: Network, data: Dataset, split: str, most: int) -> list[Particles]:
    def read(source: Source, frames: list[int]) -> Particles:
        return particles(source.scene(frames), network.spacing, network.bonds)

    return gather(data, split, network.frame_step, most, read)


def _run(trial: Particles, first: int, length: int) -> Particles:
    """Consecutive moments of a trial. A short trial holds its last."""
    return replace(trial, positions=trial.positions.take(first + np.arange(length), 0, mode="clip"))


def learn(network: Network, data: Dataset, training: Training) -> None:
    trials = _trials(network, data, "train", training.amount(16, 700, 6000))
    count = training.amount(2, 8, 4)
    # Little happens at most moments, so those with more acceleration are drawn more often.
    moments = [(trial, first) for trial in trials for first in range(max(len(trial.positions) - 2, 1))]
    bends = (np.diff(_run(trial, first, 3).positions, 2, 0) for trial, first in moments)
    change = np.array([np.linalg.norm(bend, axis=2).mean() for bend in bends], float) + 1e-9
    chances = 0.75 * change / change.sum() + 0.25 / len(moments)
    torch.nn.init.zeros_(network.accelerate.mlp[-1].weight)
    torch.nn.init.zeros_(network.accelerate.mlp[-1].bias)

    def loss(rng: np.random.Generator) -> Tensor:
        chosen = rng.choice(len(moments), count, p=chances)
        graph, positions = join([_run(*moments[int(n)], 3) for n in chosen], network.device)
        before, after = positions.diff(dim=0) / network.frame_step
        predicted, _ = network(graph, positions[1], before)
        errors = (predicted - after).square().sum(1)
        return graph.per_object((errors + SMALL_ERROR**2).sqrt()).mean()

    rate = 2e-3 if training.preset == "small" else 1e-4
    steps = training.amount(tiny=30, small=1600, published=500_000)
    training.fit(network, loss, Stage("particle simulator", steps, rate, clip=0.2))


def _paths(paths: dict[str, np.ndarray], start: np.ndarray, scene: np.ndarray) -> Callable[[Figure], None]:
    """The three scenes that move most, from the side: each one's (P, 3) particles at the end of each path."""

    def draw(figure: Figure) -> None:
        figure.set_size_inches(11, 6.5)
        figure.suptitle(f"Held-out trials from the side, in metres: {CHECKED_STEPS} steps on from the grey")
        moved = np.bincount(scene, np.linalg.norm(paths["true"] - start, axis=1))
        panels = figure.subplots(3, len(paths), sharex="row", sharey="row")
        liveliest_first = moved.argsort()[::-1]
        shown = liveliest_first[:: max(1, len(moved) // 12)]
        for row, number in zip(panels, shown, strict=False):
            for axes, (name, end) in zip(row, paths.items(), strict=True):
                axes.scatter(*start[scene == number].T[::2], s=4, color="lightgrey")
                axes.scatter(*end[scene == number].T[::2], s=4)
                axes.axhline(0, color="black", linewidth=0.5)
                axes.set(title=name, aspect="equal")

    return draw


@torch.no_grad()
def assess(network: Network, data: Dataset, training: Training) -> Assessment:
    """Errors are root mean squares over objects of their particles' distance from the truth, in metres."""
    trials = _trials(network, data, "validation", training.amount(8, 140, 140))
    trials = [*trials, *trials]  # each is checked from two moments
    length = 2 + CHECKED_STEPS
    possible_starts = [max(len(trial.positions) - length, 0) + 1 for trial in trials]
    firsts = np.random.default_rng(0).integers(possible_starts)
    runs = [_run(trial, first, length) for trial, first in zip(trials, firsts, strict=True)]
    squares: dict[str, list[Tensor]] = {"SGNN": [], "constant velocity": [], "standing still": []}
    ends = []
    scenes = []
    for first in range(0, len(trials), 4):
        graph, positions = join(runs[first : first + 4], network.device)
        start = positions[1]
        stride = positions[1] - positions[0]
        truth = positions[2:]
        steps = islice(network.simulate(graph, start, stride / network.frame_step), CHECKED_STEPS)
        ours = torch.stack([moved for _, moved in steps])
        steady = torch.stack([start + stride * (n + 1) for n in range(CHECKED_STEPS)])
        for errors, guess in zip(squares.values(), (ours, steady, start), strict=True):
            errors.append(graph.per_object((guess - truth).square().sum(2).T))
        ends.append(torch.stack([start, truth[-1], ours[-1], steady[-1]]))
        scenes.append(graph.scene + first)
    curves = {name: torch.cat(errors).mean(0).sqrt().tolist() for name, errors in squares.items()}
    scores = {
        name: score(curves["SGNN"][step], curves[baseline][step], baseline)
        for name, step, baseline in (
            ("next_step_rmse", 0, "constant velocity"),
            ("tenth_step_rmse", CHECKED_STEPS - 1, "constant velocity"),
            ("tenth_step_rmse_against_still", CHECKED_STEPS - 1, "standing still"),
        )
    }
    begin, *finals = torch.cat(ends, 1).cpu().numpy()
    paths = dict(zip(("true", "SGNN", "constant velocity"), finals, strict=True))
    pictures = {
        "particles": _paths(paths, begin, np.concatenate(scenes)),
        "errors": error_curves("error of position (m)", network.frame_step, curves),
    }
    return Assessment(scores, pictures)
