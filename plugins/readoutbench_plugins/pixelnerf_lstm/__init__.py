"""PixelNeRF (Yu et al., 2021), and an LSTM that predicts its encoder's next latent."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from readoutbench.training.learned import Learned
from readoutbench_plugins.citations import PIXELNERF

if TYPE_CHECKING:
    from readoutbench.datasets import Dataset

DESIGNS: dict[str, dict[str, Any]] = {
    "small": {
        "frame_step": 0.15,
        "width": 16,
        "cells": [4, 4],
        "field": {"width": 64, "blocks": 2, "conditioned": 1, "coarse": 24, "fine": 0},
        "lstm": {"width": 256, "context": 4, "incremental": True},
    },
    # The published latent averages each two rows of the 512 x 32 x 32 map: 16 bands, or 8,192 numbers.
    "published": {
        "frame_step": 0.06,
        "width": 64,
        "cells": [16, 1],
        "field": {"width": 512, "blocks": 5, "conditioned": 3, "coarse": 64, "fine": 32},
        "lstm": {"width": 1024, "context": 7, "incremental": True},
    },
}


class PixelNerfLstm(Learned):
    """PixelNeRF's pixel-aligned encoder, with an LSTM that imagines its next latents."""

    name = "pixelnerf-lstm"
    default_task = "contact"
    package = __name__
    citations = (PIXELNERF,)
    needs = "clips"
    layers = ("latent", "grid")
    size = 64
    batch_size = 16

    def plan(self, data: Dataset | None) -> dict[str, Any]:
        stills = data is not None and "fps" not in data.table
        return DESIGNS[self.preset] | ({"lstm": None} if stills else {})

    def published_design(self) -> dict[str, Any]:
        design = DESIGNS["published"]
        return design | {"field": None, "lstm": design["lstm"] | {"incremental": False}}

    def refusal(self, dataset: Dataset, training: bool) -> str | None:
        if training and not (dataset.has_scene and "renderer" in dataset.conditions):
            return (
                "it learns from new views of generated scenes, and this has none; "
                "give --weights, from `readoutbench train pixelnerf-lstm` or a published checkpoint"
            )
        return None
