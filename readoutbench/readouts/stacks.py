"""Several small networks as one: each weight has a first axis with an entry for each of them.

They share every batch, which makes them far quicker to train than one after another.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

# The quintic iteration of Muon (Jordan et al., 2024), as in torch.optim.Muon.
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
ITERATIONS = 5
MOMENTUM = 0.95


class Linear(nn.Module):
    def __init__(self, fits: int, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__()
        self.weight = nn.Parameter((2 * torch.rand(fits, inputs, outputs) - 1) * inputs**-0.5)
        self.bias = nn.Parameter(torch.zeros(fits, 1, outputs)) if bias else None

    def forward(self, x: Tensor) -> Tensor:
        """(fits or 1, ..., inputs) to (fits, ..., outputs)."""
        rows = x.flatten(1, -2).expand(len(self.weight), -1, -1)
        found = rows @ self.weight if self.bias is None else torch.baddbmm(self.bias, rows, self.weight)
        return found.unflatten(1, x.shape[1:-1])

    def backwards(self, y: Tensor) -> Tensor:
        """(fits, ..., outputs) to (fits, ..., inputs), through the transposed weights."""
        return (y.flatten(1, -2) @ self.weight.mT).unflatten(1, y.shape[1:-1])


class LayerNorm(nn.Module):
    def __init__(self, fits: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(fits, 1, 1, width))
        self.bias = nn.Parameter(torch.zeros(fits, 1, 1, width))

    def forward(self, x: Tensor) -> Tensor:
        return torch.addcmul(self.bias, nn.functional.layer_norm(x, x.shape[-1:]), self.weight)


def _orthogonalised(matrices: Tensor) -> Tensor:
    """A matrix, or a stack of them, with every singular value brought near to 1."""
    if matrices.shape[-2] > matrices.shape[-1]:
        return _orthogonalised(matrices.mT).mT
    a, b, c = NEWTON_SCHULZ
    x = matrices.reshape(-1, *matrices.shape[-2:])
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        x = torch.baddbmm(x, polynomial, x, beta=a)
    return x.reshape(matrices.shape)


class Muon(torch.optim.Optimizer):
    """Steps along each matrix's orthogonalised momentum. torch's own takes no stack of matrices."""

    def __init__(self, matrices: list[Tensor], rate: float, decay: float) -> None:
        super().__init__(matrices, {"lr": rate, "decay": decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:
        (group,) = self.param_groups
        for weight in group["params"]:
            if weight.grad is None:
                continue
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 1 - MOMENTUM)
            direction = _orthogonalised(weight.grad.lerp(momentum, MOMENTUM))
            # A stack is (fits, inputs, outputs), and torch's own matrices are (outputs, inputs).
            inputs, outputs = weight.shape[1:] if weight.ndim == 3 else weight.shape[::-1]
            weight.mul_(1 - group["lr"] * group["decay"])
            weight.sub_(direction, alpha=group["lr"] * max(1, outputs / inputs) ** 0.5)
