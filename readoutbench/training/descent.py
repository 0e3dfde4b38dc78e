"""The one loop of gradient descent."""

from collections.abc import Callable, Iterator, Sequence

import torch


def descend(
    loss: Callable[[int], torch.Tensor],
    optimisers: Sequence[torch.optim.Optimizer],
    share: Callable[[int], float],
    steps: range,
    clip: float | None = None,
) -> Iterator[tuple[int, torch.Tensor]]:
    """Take each step on `loss(step)`, at `share(step)` of the initial learning rates, and yield its loss.

    `clip` is the largest norm of the gradient, over all the optimisers' parameters together.
    """
    groups = [group for optimiser in optimisers for group in optimiser.param_groups]
    parameters = [parameter for group in groups for parameter in group["params"]]
    for group in groups:
        group.setdefault("initial_lr", group["lr"])
    for step in steps:
        for group in groups:
            group["lr"] = group["initial_lr"] * share(step)
        for optimiser in optimisers:
            optimiser.zero_grad()
        with torch.enable_grad():
            value = loss(step)
            value.backward()
        if clip:
            torch.nn.utils.clip_grad_norm_(parameters, clip)
        for optimiser in optimisers:
            optimiser.step()
        yield step, value.detach()
