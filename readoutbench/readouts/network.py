"""Training a torch readout: one recipe for every network."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from readoutbench.errors import UserError
from readoutbench.models.devices import seeded
from readoutbench.protocols import Predictor, Problem, never_stop
from readoutbench.readouts.recipes import Recipe, recipe_for
from readoutbench.readouts.stacks import Muon
from readoutbench.store import Examples
from readoutbench.training.descent import descend

BATCH = 64
CHECKS = 10  # on validation data, where a search may stop the training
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


def _dealt(problem: Problem, steps: int, random: np.random.Generator) -> np.ndarray:
    """(steps, BATCH) examples. Classes take turns, and each is dealt out in whole rounds."""
    kinds = problem.labels if problem.target.classes else np.zeros(len(problem.labels))
    classes = [np.flatnonzero(kinds == kind) for kind in np.unique(kinds)]
    each = math.ceil(steps * BATCH / len(classes))
    orders = []
    for rows in classes:
        rounds = [random.permutation(rows) for _ in range(math.ceil(each / len(rows)))]
        orders.append(np.concatenate(rounds)[:each])
    return np.column_stack(orders).ravel()[: steps * BATCH].reshape(steps, BATCH)


def fit_network(problem: Problem, network: Any, forward: Callable[[Any], torch.Tensor]) -> Predictor:
    """Minimise the target's loss on each bag's highest row, in batches with equal classes.

    `forward(tokens)` gives (fits, batch, outputs), and a prediction comes from the mean over fits. The
    learning rate falls to zero and the last weights are kept, since a best checkpoint is a noisy choice.
    """
    train = problem.train
    bags = problem.bags
    target = problem.target
    recipe = recipe_for(problem)
    steps = int(np.clip(recipe.epochs * len(bags) / BATCH, recipe.fewest_steps, recipe.most_steps))
    weights = list(network.to(problem.device).parameters())
    batches = _dealt(problem, steps, np.random.default_rng(problem.seed))
    labels = torch.tensor(problem.labels, dtype=torch.float32, device=problem.device)
    highest = bags[:, 0].copy()
    steps_between_refreshes = max(math.ceil(len(bags) / BATCH), steps // MOST_REFRESHES)

    @torch.no_grad()
    def each_fit(examples: Examples) -> np.ndarray:
        outputs = [forward(examples.take(rows)) for rows in examples.blocks(BLOCK_NUMBERS)]
        return torch.cat(outputs, 1).cpu().numpy()

    def predict(examples: Examples) -> np.ndarray:
        return target.predictions(each_fit(examples).mean(0))

    def share(step: int) -> float:
        done = (step + 0.5) / steps
        return min(done / 0.05, (1 + math.cos(math.pi * done)) / 2)

    def loss(step: int) -> torch.Tensor:
        if bags.shape[1] > 1 and step % steps_between_refreshes == 0:
            highest[:] = bags[np.arange(len(bags)), predict(train)[bags].argmax(1)]
        batch = batches[step]
        outputs = forward(train.take(highest[batch]))
        return target.loss(outputs.flatten(0, 1), labels[batch].repeat(len(outputs)))

    checks = {round(steps * (n + 1) / CHECKS) for n in range(CHECKS)}
    figures = list[float]()
    for step, _ in descend(loss, _optimisers(weights, recipe), share, range(steps)):
        if step + 1 in checks and problem.stop is not never_stop:
            figures.append(problem.judge(predict(problem.validation)))
            if problem.stop(figures):
                break
    facts = {"stopped_early": True} if step + 1 < steps else {}
    return Predictor(predict, sum(weight.numel() for weight in weights), facts, each_fit=each_fit)


def fit_module(problem: Problem, build: Callable[..., Any]) -> Predictor:
    features = problem.train.features
    outputs = problem.target.outputs
    takes_outputs = "outputs" in inspect.signature(build).parameters

    def forward(tokens: Any) -> torch.Tensor:
        values = torch.from_numpy(tokens.values).to(problem.device)
        found = module.train(torch.is_grad_enabled())(values)
        if found.numel() != len(values) * outputs:
            raise UserError(
                f"The readout's module gave the shape {tuple(found.shape)} for {len(values)} items, and this "
                f"question needs {outputs} for each. Let its constructor take `outputs`, and give that many."
            )
        return found.reshape(1, len(values), outputs)

    with seeded(problem.seed):
        further = {"outputs": outputs} if takes_outputs else {}
        module = build(features.tokens, features.width, **further)
        return fit_network(problem, module, forward)
