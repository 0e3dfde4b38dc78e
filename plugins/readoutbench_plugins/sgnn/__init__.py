"""SGNN (Han et al., 2022): a subequivariant graph network over particles."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from readoutbench.training.learned import Learned
from readoutbench_plugins.citations import SGNN

if TYPE_CHECKING:
    from readoutbench.datasets import Dataset

DESIGNS: dict[str, dict[str, Any]] = {
    "small": {
        "frame_step": 0.05,
        "spacing": 0.18,
        "radius": 0.27,
        "bonds": 3,
        "width": 48,
        "layers": 1,
        "steps": 1,
    },
    "published": {
        "frame_step": 0.04,
        "spacing": 0.05,
        "radius": 0.08,
        "bonds": 12,
        "width": 512,
        "layers": 3,
        "steps": 4,
    },
}


class Sgnn(Learned):
    """SGNN, a particle simulator that is given the scene: one token for each object and moment."""

    name = "sgnn"
    default_task = "contact"
    package = __name__
    citations = (SGNN,)
    needs = "scenes"
    layers = ("objects",)

    @property
    def batch_size(self) -> int:
        return 32 if self.design["width"] < 128 else 2

    def plan(self, data: Dataset | None) -> dict[str, Any]:
        return DESIGNS[self.preset]

    def refusal(self, dataset: Dataset, training: bool) -> str | None:
        if "fps" not in dataset.table:
            return "it models motion, and these are still images; use a contact task, or `pointcloud`"
        if not dataset.has_scene:
            return "it needs each object's shape and pose, and this has frames alone; use --data simulated"
        return None
