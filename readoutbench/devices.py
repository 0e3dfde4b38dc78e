"""Choosing where torch runs."""

import torch

from readoutbench.errors import UserError


def resolve_device(name: str) -> str:
    """A torch device name. `auto` is CUDA, else MPS, else the CPU."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        return next(kind for kind, there in present.items() if there)
    kind, _, index = name.partition(":")
    count = torch.cuda.device_count() if kind == "cuda" else 1
    if not present.get(kind) or (index and not (index.isdigit() and int(index) < count)):
        here = ", ".join(kind for kind, there in present.items() if there)
        raise UserError(f"Device {name!r} is not available; this machine has: {here}.")
    return name
