"""FitVid (Babaeizadeh et al., 2021): variational next-frame prediction."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from readoutbench.training.learned import Learned
from readoutbench_plugins.citations import FITVID

if TYPE_CHECKING:
    from readoutbench.datasets import Dataset

DESIGNS: dict[str, dict[str, Any]] = {
    "small": {
        "frame_step": 0.05,
        "context": 3,
        "patch": 2,
        "widths": [16, 32, 64],
        "blocks": 1,
        "expansion": 1,
        "kernel": 3,
        "memory": 128,
        "incremental": True,
        "sees_change": True,
        "port": False,
    },
    "published": {
        "frame_step": 0.06,
        "context": 7,
        "patch": 1,
        "widths": [64, 128, 256, 512],
        "blocks": 2,
        "expansion": 4,
        "kernel": 5,
        "memory": 256,
        "incremental": False,
        "sees_change": False,
        "port": False,
    },
}


class FitVid(Learned):
    """FitVid, a recurrent video predictor: its state after each frame, seen or imagined."""

    name = "fitvid"
    default_task = "contact"
    package = __name__
    citations = (FITVID,)
    small_limit = "Small FitVid imagines a fraction of a second at best: see its held-out scores."
    unstated_design: ClassVar = {"sees_change": False}
    needs = "clips"
    size = 64
    batch_size = 16

    @property
    def all_layers(self) -> tuple[str, ...]:
        stages = [f"stage{number + 1}" for number in range(len(self.design["widths"]))]
        return (*stages, "encoder", "predictor")

    @property
    def layers(self) -> tuple[str, ...]:
        return self.all_layers[-4:]

    def plan(self, data: Dataset | None) -> dict[str, Any]:
        return DESIGNS[self.preset]

    def published_design(self) -> dict[str, Any]:
        return DESIGNS["published"] | {"port": True}

    def refusal(self, dataset: Dataset, training: bool) -> str | None:
        if "fps" not in dataset.table:
            return "it predicts video, and these are still images; use a task with videos, or an image model"
        return None
