"""Image models from timm."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from readoutbench.cache import cached_file, digest, package_version
from readoutbench.cache.code import code_digest
from readoutbench.errors import UserError, unknown
from readoutbench.models.hub import Repository
from readoutbench.models.layouts import OUTPUT
from readoutbench.models.preprocessing import Preprocessing
from readoutbench.models.torch_image import HubModel
from readoutbench.models.weights import Checkpoint, load_tensors
from readoutbench_plugins.citations import RESNET, RESNET_RECIPE, TIMM

if TYPE_CHECKING:
    from readoutbench.models.layers import Network


def _look_up(name: str) -> dict[str, str | None]:
    """A model's full name, and where timm keeps its weights."""
    import timm

    architecture, _, tag = name.partition(".")
    tagged = timm.list_pretrained(f"{architecture}.*")
    if not timm.is_model(architecture) or (tag and name not in tagged):
        raise unknown("timm model", name, tagged or timm.list_models())
    card = timm.models.get_pretrained_cfg(name)
    if card is None:
        return {"name": name, "repository": None, "file": None}
    full = f"{architecture}.{card.tag}" if card.tag else architecture
    return {"name": full, "repository": card.hf_hub_id, "file": card.hf_hub_filename}


class TimmModel(HubModel):
    """Any image model in timm, as timm:MODEL."""

    @cached_property
    def _card(self) -> dict[str, Any]:
        key = digest(self.model, package_version("timm"), code_digest(__name__))
        path = cached_file(
            "layers", f"{key}.json", lambda to: to.write_text(json.dumps(_look_up(self.model)))
        )
        return dict(json.loads(path.read_bytes()))

    def _on_hub(self) -> tuple[Repository, list[str]]:
        if not self._card["repository"]:
            raise UserError(
                f"timm has no weights for {self.model} on the hub; give --weights or --untrained."
            )
        names = [self._card["file"]] if self._card["file"] else ["model.safetensors", "pytorch_model.bin"]
        return Repository(self._card["repository"] + self.at), names

    def _checkpoint(self) -> Checkpoint:
        if self.weights:
            return Checkpoint.named(self.weights)
        repository, names = self._on_hub()
        return Checkpoint(repository.file(*names))

    def download_bytes(self) -> int:
        if self.weights or self.untrained:
            return 0
        repository, names = self._on_hub()
        return repository.download_bytes(*names)

    def identity(self) -> object:
        weights = self.seed if self.untrained else self._checkpoint().identity()
        versions = [package_version(name) for name in ("timm", "torchvision")]
        return self._card["name"], weights, code_digest(__name__), versions

    def provenance(self) -> dict[str, Any]:
        if self.untrained or self.weights:
            found = {
                "weights": self._checkpoint().describe() if self.weights else f"random, seed {self.seed}"
            }
        else:
            repository = self._on_hub()[0]
            file = self._checkpoint().file
            found = {"weights": repository.origin(file), **repository.pin(file)}
        return found | {"model": self._card["name"]} | super().provenance()

    @property
    def citations(self) -> tuple[str, ...]:
        architecture, _, recipe = self._card["name"].partition(".")
        is_resnet = architecture.removeprefix("resnet").isdigit()
        is_a1 = is_resnet and recipe == "a1_in1k" and not (self.untrained or self.weights)
        if is_a1:
            return (RESNET, RESNET_RECIPE, TIMM)
        return (RESNET, TIMM) if is_resnet else (TIMM,)

    def _module(self) -> Any:
        import timm
        import torch

        name = self._card["name"]
        if self.untrained:
            module = timm.create_model(name)
            for part in module.modules():
                # timm starts a residual branch at zero, which would leave a control of shortcuts alone.
                if isinstance(part, torch.nn.BatchNorm2d) and part.affine:
                    torch.nn.init.ones_(part.weight)
            return module
        tensors = self._checkpoint().tensors()
        if not self.weights:
            overlay = {"state_dict": tensors, "custom_load": False}
            return timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay)
        # A fine-tuned checkpoint has its own number of classes, or none.
        heads = getattr(timm.models.get_pretrained_cfg(name), "classifier", None)
        head = heads[0] if isinstance(heads, tuple | list) else heads
        head_weight = tensors.get(f"{head}.weight", tensors.get(f"model.{head}.weight", ()))
        module = timm.create_model(name, num_classes=len(head_weight))
        load_tensors(module, tensors, f"Weights {self.weights} for {name}")
        return module

    def load(self) -> Network:
        from timm.data import create_transform, resolve_model_data_config

        from readoutbench.models.devices import seeded
        from readoutbench.models.layers import Network

        with seeded(self.seed):
            module = self._module().eval()
        config = resolve_model_data_config(module)
        transform = create_transform(**config)
        size = max(config["input_size"][1:])
        stages = getattr(module, "feature_info", ())
        sides = {stage["module"]: math.ceil(size / np.max(stage["reduction"])) for stage in stages}

        def results(pixels: Any) -> Iterator[tuple[str, Any]]:
            features = module.forward_features(pixels)
            yield OUTPUT, features
            yield "pooled", module.forward_head(features, pre_logits=True)
            yield "logits", module.forward_head(features)

        return Network(
            module,
            results,
            Preprocessing(size, config["mean"], config["std"], config["interpolation"]),
            stages=list(sides),
            sides=sides | {OUTPUT: min(sides.values(), default=0)},
            from_library=True,
            library_transform=lambda image: np.asarray(transform(Image.fromarray(image))),
            stage_is_default=True,
            prefix_tokens=getattr(module, "num_prefix_tokens", None),
            class_token=getattr(module, "cls_token", None) is not None,
        )


def resnet50(
    weights: str | None = None,
    untrained: bool = False,
    seed: int = 0,
    transform: str = "whole",
    revision: str | None = None,
) -> TimmModel:
    """ResNet50 trained on ImageNet (timm's resnet50.a1_in1k)."""
    return TimmModel("resnet50.a1_in1k", weights, untrained, seed, transform, revision)
