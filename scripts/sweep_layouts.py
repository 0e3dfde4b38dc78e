"""Check the layouts that we find against timm's and transformers' own, for many families with random weights.

    python scripts/sweep_layouts.py [FAMILY...]

Each main stage must be a grid. Its tokens must then equal, cell for cell, a map that the library itself hands
out in rows and columns, wherever it hands out one of that layer.
"""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import timm
import torch
import transformers

from readoutbench import Batch
from readoutbench.models.devices import seeded
from readoutbench_plugins.hf import HuggingFaceModel
from readoutbench_plugins.timm_models import TimmModel

NARROW = {"embed_dim": 48, "depth": 6, "num_heads": 2}
STAGED = {"depths": (1, 1, 1, 1)}
# Families, and the arguments that make them small.
TIMM: dict[str, dict[str, Any]] = {
    **{f"test_{name}": {} for name in ("resnet", "efficientnet", "convnext", "nfnet", "byobnet", "mambaout")},
    **{name: {} for name in ("mobilenetv3_small_050", "regnetx_002", "ghostnet_050", "efficientvit_b0")},
    **{name: {} for name in ("mobilevit_xxs", "edgenext_xx_small", "levit_128s", "pvt_v2_b0", "pit_ti_224")},
    "vit_tiny_patch16_224": NARROW,
    "vit_small_patch14_reg4_dinov2": NARROW,
    "deit_tiny_distilled_patch16_224": NARROW,
    "beit_base_patch16_224": NARROW,
    "eva02_tiny_patch14_224": NARROW,
    "cait_xxs24_224": NARROW,
    "xcit_nano_12_p16_224": {"depth": 6},
    "mixer_s32_224": {},
    "hiera_tiny_224": {"embed_dim": 16},
    "swin_tiny_patch4_window7_224": STAGED | {"embed_dim": 24},
    "poolformer_s12": {},
    "davit_tiny": STAGED,
    "twins_svt_small": STAGED,
}
TINY = {"hidden_size": 24, "num_hidden_layers": 6, "num_attention_heads": 2, "intermediate_size": 32}
PATCHES = {"image_size": 64, "patch_size": 8, **TINY}
PYRAMID = {"hidden_sizes": [8, 16, 24, 32], "depths": [1, 1, 1, 1]}
WINDOWS = {"embed_dim": 8, "depths": [1, 1, 1, 1], "num_heads": [1, 1, 2, 2], "image_size": 224}
TRANSFORMERS: dict[str, dict[str, Any]] = {
    **dict.fromkeys(("vit", "deit", "beit", "dinov2", "ijepa", "vit_mae", "vit_msn"), PATCHES),
    **dict.fromkeys(("clip_vision_model", "siglip_vision_model", "data2vec-vision"), PATCHES),
    **dict.fromkeys(("dinov2_with_registers", "dinov3_vit"), PATCHES | {"num_register_tokens": 4}),
    **dict.fromkeys(("resnet", "convnext", "convnextv2", "dinov3_convnext", "poolformer"), PYRAMID),
    **dict.fromkeys(("swin", "swinv2"), WINDOWS),
    "hiera": WINDOWS | {"image_size": [224, 224]},
    "segformer": PYRAMID | {"num_attention_heads": [1, 1, 2, 2]},
    "yolos": PATCHES | {"image_size": [64, 64]},
}
WHOLE = 64  # a grid so fine that no stage is pooled


def _timm(name: str) -> Any:
    class Small(TimmModel):
        def _module(self) -> Any:
            return timm.create_model(name, **TIMM[name])

        def identity(self) -> object:
            return "sweep", name, TIMM[name]

    return Small(name, untrained=True)


def _transformers(name: str, folder: str) -> Any:
    config = transformers.AutoConfig.for_model(name, **TRANSFORMERS[name])
    side = int(np.ravel(TRANSFORMERS[name].get("image_size", 224))[0])
    config.save_pretrained(folder)
    transformers.ViTImageProcessor(size={"height": side, "width": side}).save_pretrained(folder)
    return HuggingFaceModel(folder, untrained=True)


def _library_maps(module: Any, pixels: torch.Tensor) -> Iterator[torch.Tensor]:
    """What the library gives as (batch, cells, width), with the cells row by row."""
    if hasattr(module, "forward_intermediates"):
        yield from (
            one.flatten(2).mT for one in module.forward_intermediates(pixels, intermediates_only=True)
        )
    elif isinstance(module, transformers.PreTrainedModel):
        config = module.config
        output = module(pixel_values=pixels, output_hidden_states=True)
        states = getattr(output, "reshaped_hidden_states", None) or output.hidden_states or ()
        if config.model_type == "vit_mae":
            states = [torch.take_along_dim(one[:, 1:], output.ids_restore[..., None], 1) for one in states]
        for one in states:
            if one.ndim == 4:
                yield one.flatten(1, 2) if config.model_type == "hiera" else one.flatten(2).mT
            else:
                patches = one[:, : one.shape[1] - getattr(config, "num_detection_tokens", 0)]
                yield patches[:, -((pixels.shape[-1] // config.patch_size) ** 2) :]


@torch.no_grad()
def sweep(name: str) -> tuple[dict[str, str], int]:
    """A family's main stages with their layouts, and how many of them equal one of the library's own maps."""
    with tempfile.TemporaryDirectory() as folder, seeded(0):
        rep = _timm(name) if name in TIMM else _transformers(name, folder)
        image = np.random.default_rng(0).integers(0, 256, (rep.size, rep.size, 3), np.uint8)
        with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):  # fusing would only take time
            ours = rep.encode(Batch([image], rep.layers, grid=WHOLE))
        pixels = torch.tensor(rep.network.preprocessing(image))[None]
        theirs = [one.numpy() for one in _library_maps(rep.network.module, pixels)]
    same = 0
    for layer, tokens in ours.items():
        assert "cells" in rep.layouts[layer], f"{layer} is {rep.layouts[layer]}"
        cells = tokens.values[:, np.isfinite(tokens.coordinates[:, 1])]
        for one in (one for one in theirs if one.shape == cells.shape):
            close = {"rtol": 0, "atol": 1e-3 * np.abs(cells).max()}
            if np.allclose(np.sort(cells, 1), np.sort(one, 1), **close):
                assert np.allclose(cells, one, **close), f"the cells of {layer} are out of order"
                same += 1
                break
    return {layer: rep.layouts[layer] for layer in rep.layers}, same


if __name__ == "__main__":
    failed = []
    for family in sys.argv[1:] or [*TIMM, *TRANSFORMERS]:
        try:
            layouts, equal = sweep(family)
            print(f"{family}: {equal} of {len(layouts)} equal the library's maps; {layouts}", flush=True)
        except Exception as error:
            print(f"{family}: FAILS, {type(error).__name__}: {error}", flush=True)
            failed.append(family)
    sys.exit(f"Failed: {' '.join(failed)}" if failed else 0)
