"""Training a torch readout: one recipe for every network."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from scipy.special import expit
from torch import nn

from readoutbench.models.devices import seeded
from readoutbench.protocols import Predictor, Problem
from readoutbench.readouts.recipes import Recipe, recipe_for
from readoutbench.readouts.stacks import Muon
from readoutbench.store import Examples
from readoutbench.training.descent import descend

BATCH = 64
CHECKS = 10
# Which row of a bag is highest is settled once an epoch, and at most about this many times.
MOST_REFRESHES = 30
BLOCK_NUMBERS = 2**21


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _is_matrix(weight: torch.Tensor) -> bool:
    return weight.ndim in (2, 3) and min(weight.shape[-2:]) > 1


def _optimisers(weights: list[torch.Tensor], recipe: Recipe) -> list[torch.optim.Optimizer]:
    """Matrices follow Muon, which needs about half of AdamW's steps here, and the rest AdamW."""
    matrices = [weight for weight in weights if _is_matrix(weight)]
    others = [weight for weight in weights if not _is_matrix(weight)]
    # A module without matrices has only AdamW to move it.
    rate = recipe.rate / 4 if matrices else recipe.rate * 2
    optimisers: list[torch.optim.Optimizer] = []
    if others:
        optimisers.append(torch.optim.AdamW(others, rate, (0.9, 0.98), weight_decay=0, fused=True))
    if matrices:
        optimisers.append(Muon(matrices, recipe.rate, recipe.decay))
    return optimisers


def fit_network(problem: Problem, network: Any, forward: Callable[[Any], torch.Tensor]) -> Predictor:
    """Minimise the cross-entropy of each bag's highest logit, in batches with equal classes.

    `forward(tokens)` gives (fits, batch) logits, of which a prediction is the mean. The network is left as it
    was at the best of ten checks on validation data.
    """
    train = problem.train
    bags = problem.bags
    recipe = recipe_for(problem.train.features.point_channels)
    steps = int(np.clip(recipe.epochs * len(bags) / BATCH, recipe.fewest_steps, recipe.most_steps))
    weights = list(network.to(problem.device).parameters())
    random = np.random.default_rng(problem.seed)
    highest = bags[:, 0].copy()
    classes = np.flatnonzero(~problem.labels), np.flatnonzero(problem.labels)
    # Each class is dealt out in whole rounds, so that every example is seen equally often.
    half = BATCH // 2
    orders = [
        np.concatenate([random.permutation(rows) for _ in range(steps * half // len(rows) + 1)])
        for rows in classes
    ]
    targets = torch.arange(2.0, device=problem.device).repeat_interleave(half)

    @torch.no_grad()
    def predict(examples: Examples) -> np.ndarray:
        logits = [forward(examples.take(rows)).mean(0) for rows in examples.blocks(BLOCK_NUMBERS)]
        return expit(torch.cat(logits).cpu().numpy().astype(float))

    def share(step: int) -> float:
        done = (step + 0.5) / steps
        return min(done / 0.05, (1 + math.cos(math.pi * done)) / 2)

    def loss(step: int) -> torch.Tensor:
        if bags.shape[1] > 1 and step % max(math.ceil(len(bags) / BATCH), steps // MOST_REFRESHES) == 0:
            highest[:] = bags[np.arange(len(bags)), predict(train)[bags].argmax(1)]
        batch = np.concatenate([order[step * half : (step + 1) * half] for order in orders])
        logits = forward(train.take(highest[batch]))
        return nn.functional.binary_cross_entropy_with_logits(logits, targets.expand_as(logits))

    checks = {round(steps * (n + 1) / CHECKS) for n in range(CHECKS)}
    figures = list[float]()
    for step, _ in descend(loss, _optimisers(weights, recipe), share, range(steps)):
        if step + 1 in checks:
            figures.append(problem.judge(predict(problem.validation)))
            if figures[-1] == max(figures):
                best = deepcopy(network.state_dict())
            if problem.stop(figures):
                break
    network.load_state_dict(best)
    facts = {"stopped_early": True} if step + 1 < steps else {}
    return Predictor(predict, sum(weight.numel() for weight in weights), facts)


def fit_module(problem: Problem, build: Callable[[int, int], Any]) -> Predictor:
    def forward(tokens: Any) -> torch.Tensor:
        values = torch.from_numpy(tokens.values).to(problem.device)
        return module.train(torch.is_grad_enabled())(values).reshape(1, len(values))

    with seeded(problem.seed):
        module = build(problem.train.features.tokens, problem.train.features.width)
        return fit_network(problem, module, forward)
