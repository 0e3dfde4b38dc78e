"""Training in stages. A run that is killed resumes, and on a CPU ends with the same weights."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from readoutbench.cache import is_whole, seal_path, sealed
from readoutbench.errors import UserError
from readoutbench.progress import progress
from readoutbench.training.descent import descend

SAVE_EVERY_SECONDS = 30.0
CURVE_POINTS = 100


@dataclass(frozen=True)
class Stage:
    """Steps of Adam on one loss."""

    name: str
    steps: int
    rate: float
    weight_decay: float = 0.0
    anneal: bool = True  # a short warm-up, then a cosine to zero; otherwise the rate is constant
    clip: float | None = 1.0  # the largest norm of a gradient

    def share(self, step: int) -> float:
        """The share of `rate` at which a step is taken."""
        if not self.anneal:
            return 1.0
        warmth = min(1.0, (step + 1) / (0.03 * self.steps))
        return float(warmth * (1 + np.cos(np.pi * step / self.steps)) / 2)


def _curve(losses: list[float]) -> list[list[float]]:
    """At most CURVE_POINTS points: a step, and the mean loss since the point before."""
    spans = np.array_split(np.arange(len(losses)), min(len(losses), CURVE_POINTS))
    return [[int(span[-1]) + 1, float(np.take(losses, span).mean())] for span in spans]


@dataclass
class Training:
    """One model's training: its settings, its checkpoints, and the losses of the stages run so far."""

    stem: Path  # checkpoints lie beside this name
    seed: int = 0
    device: str = "cpu"
    preset: str = "small"
    size: str = "default"
    losses: dict[str, list[list[float]]] = field(default_factory=dict)

    def amount(self, tiny: int, small: int, published: int) -> int:
        """The count, of steps or examples, for this size and preset."""
        if self.size == "tiny":
            return tiny
        return small if self.preset == "small" else published

    def fit(
        self, network: torch.nn.Module, loss: Callable[[np.random.Generator], torch.Tensor], stage: Stage
    ) -> None:
        """Minimise `loss`, which draws a batch, and any noise, from the generator that it is given.

        Each step has a generator of its own, so a checkpoint needs no random state.
        """
        optimiser = torch.optim.Adam(
            network.parameters(), stage.rate, weight_decay=stage.weight_decay, fused=True
        )
        checkpoint = self._checkpoint(stage.name)
        losses: list[float] = []
        if is_whole(checkpoint):
            saved = torch.load(checkpoint, "cpu", weights_only=True)
            network.load_state_dict(saved["network"])
            optimiser.load_state_dict(saved["optimiser"])
            losses = saved["losses"]
        network.train()
        saved_at = time.monotonic()
        steps = range(len(losses), stage.steps)

        def drawn(step: int) -> torch.Tensor:
            return loss(np.random.default_rng([self.seed, step]))

        with progress(f"Training the {stage.name}", len(steps)) as advance:
            for step, value in descend(drawn, [optimiser], stage.share, steps, stage.clip):
                losses.append(value.item())
                if not np.isfinite(losses[-1]):
                    raise UserError(f"The {stage.name} diverged at step {step}; try another --model-seed.")
                advance(1)
                if len(losses) == stage.steps or time.monotonic() - saved_at > SAVE_EVERY_SECONDS:
                    state = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
                    with sealed(checkpoint) as draft:
                        torch.save({**state, "losses": losses}, draft)
                    saved_at = time.monotonic()
        network.eval()
        self.losses[stage.name] = _curve(losses)

    def discard_checkpoints(self) -> None:
        for checkpoint in map(self._checkpoint, self.losses):
            checkpoint.unlink(missing_ok=True)
            seal_path(checkpoint).unlink(missing_ok=True)

    def _checkpoint(self, stage: str) -> Path:
        return self.stem.with_name(f"{self.stem.name}-{stage.replace(' ', '-')}.checkpoint")
