"""Vision models from transformers. Their own code on the hub is never run."""

from __future__ import annotations

import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from readoutbench.cache import code_digest, file_digest, package_version
from readoutbench.errors import UserError
from readoutbench.models.hub import Repository, describe_file
from readoutbench.models.torch_image import TorchModel
from readoutbench.models.weights import locate

if TYPE_CHECKING:
    from readoutbench.models.taps import Network

# Those whose tokens are known to run through time, then rows, then columns.
VIDEO_MODELS = ("videomae", "vivit", "vjepa2")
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


class HuggingFaceModel(TorchModel):
    """Any image or video model in transformers, as hf:OWNER/NAME or hf:FOLDER."""

    def __init__(
        self,
        name: str,
        weights: str | None = None,
        untrained: bool = False,
        seed: int = 0,
        transform: str = "whole",
    ) -> None:
        super().__init__(transform)
        self.repository, self.weights, self.untrained, self.seed = Repository(name), weights, untrained, seed

    @cached_property
    def _config(self) -> dict[str, Any]:
        config = _read_json(self.repository.file("config.json"))
        if "model_type" not in config:
            raise UserError(
                f"Model {self.repository.name} has no model_type in its config.json, so is not for "
                "transformers; for a timm model, give timm:MODEL."
            )
        return config

    @property
    def needs(self) -> Literal["images", "clips"]:
        return "clips" if self._config["model_type"] in VIDEO_MODELS else "images"

    def _settings_files(self) -> list[Path]:
        self._config  # noqa: B018 (a model of the wrong kind is refused before anything else is fetched)
        return [self.repository.file("config.json"), self.repository.file(*PROCESSORS)]

    def _weights_files(self) -> list[Path]:
        if self.untrained or self.weights:
            return [locate(self.weights)] if self.weights else []
        first = self.repository.file(*WEIGHTS)
        shards = set(_read_json(first)["weight_map"].values()) if first.suffix == ".json" else ()
        return [first, *map(self.repository.file, sorted(shards))]

    def identity(self) -> object:
        files = [file_digest(file) for file in self._settings_files() + self._weights_files()]
        versions = [package_version(name) for name in ("transformers", "torchvision")]
        return files, self.seed if self.untrained else None, code_digest(__name__), versions

    def provenance(self) -> dict[str, Any]:
        describe = describe_file if self.weights else self.repository.origin
        weights = "; ".join(map(describe, self._weights_files())) or f"random, seed {self.seed}"
        return {"weights": weights, "model": self._config["model_type"]} | super().provenance()

    def load(self) -> Network:
        from readoutbench_plugins.hf.loading import load_network

        folder = self._settings_files()[0].parent
        return load_network(
            self.repository.name, folder, self._weights_files(), self.seed, self.needs == "clips"
        )
