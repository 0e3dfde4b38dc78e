"""Vision models from transformers. Their own code on the hub is never run."""

from __future__ import annotations

import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from readoutbench.cache import file_digest, package_version
from readoutbench.cache.code import code_digest
from readoutbench.errors import UserError
from readoutbench.models.hub import Repository, describe_file
from readoutbench.models.torch_image import HubModel
from readoutbench.models.weights import locate
from readoutbench_plugins.citations import DINOV2, RESNET, TRANSFORMERS

if TYPE_CHECKING:
    from readoutbench.models.layers import Network

# Those whose tokens are known to run through time, then rows, then columns.
VIDEO_MODELS = ("videomae", "vivit", "vjepa2")
PAPERS = {"dinov2": (DINOV2,), "resnet": (RESNET,)}
PROCESSORS = ("preprocessor_config.json", "video_preprocessor_config.json", "processor_config.json")
WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise UserError(f"{path} is damaged; save or download the model again.") from error


class HuggingFaceModel(HubModel):
    """Any image or video model in transformers, as hf:OWNER/NAME or hf:FOLDER."""

    @property
    def citations(self) -> tuple[str, ...]:
        return (*PAPERS.get(self._kind, ()), TRANSFORMERS)

    @property
    def repository(self) -> Repository:
        return Repository(self.model + self.at)

    def _config_file(self) -> Path:
        file = self.repository.file("config.json")
        if "model_type" not in _read_json(file):
            raise UserError(
                f"Model {self.repository.name} has no model_type in its config.json, so is not for "
                "transformers; for a timm model, give timm:MODEL."
            )
        return file

    @cached_property
    def _kind(self) -> str:
        return str(_read_json(self._config_file())["model_type"])

    @property
    def needs(self) -> Literal["images", "clips"]:
        return "clips" if self._kind in VIDEO_MODELS else "images"

    def _settings_files(self) -> list[Path]:
        return [self._config_file(), self.repository.file(*PROCESSORS)]

    def _weights_files(self) -> list[Path]:
        if self.untrained or self.weights:
            return [locate(self.weights)] if self.weights else []
        first = self.repository.file(*WEIGHTS)
        shards = set(_read_json(first)["weight_map"].values()) if first.suffix == ".json" else ()
        return [first, *map(self.repository.file, sorted(shards))]

    def download_bytes(self) -> int:
        return 0 if self.untrained or self.weights else self.repository.download_bytes(*WEIGHTS)

    def identity(self) -> object:
        files = [file_digest(file) for file in self._settings_files() + self._weights_files()]
        versions = [package_version(name) for name in ("transformers", "torchvision")]
        return files, self.seed if self.untrained else None, code_digest(__name__), versions

    def provenance(self) -> dict[str, Any]:
        describe = describe_file if self.weights else self.repository.origin
        weights = "; ".join(map(describe, self._weights_files())) or f"random, seed {self.seed}"
        pinned = self.repository.pin(self._config_file())
        return {"weights": weights, "model": self._kind, **pinned} | super().provenance()

    def load(self) -> Network:
        from readoutbench_plugins.hf.loading import load_network

        folder = self._settings_files()[0].parent
        video = self.needs == "clips"
        whole = self.transform == "whole"
        return load_network(self.repository.name, folder, self._weights_files(), self.seed, video, whole)
