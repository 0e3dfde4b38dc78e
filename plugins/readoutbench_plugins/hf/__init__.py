"""Vision models from transformers. Their own code on the hub is never run."""

from __future__ import annotations

import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from readoutbench.cache import file_digest, package_version
from readoutbench.cache.code import code_digest
from readoutbench.datasets import frame_count
from readoutbench.errors import UserError
from readoutbench.models.hub import Repository
from readoutbench.models.preprocessing import Preprocessing
from readoutbench.models.torch_image import HubModel
from readoutbench.models.weights import Checkpoint
from readoutbench.settings import several
from readoutbench_plugins.citations import DINOV2, RESNET, TRANSFORMERS

if TYPE_CHECKING:
    from readoutbench.models.layers import Network

# Video models whose tokens are known to run through time, then rows, then columns. Each has the field of its
# configuration that counts its frames, and transformers' default for that.
FRAME_FIELDS = {
    "videomae": ("num_frames", 16),
    "vivit": ("num_frames", 32),
    "vjepa2": ("frames_per_clip", 64),
}
# V-JEPA 2's positions are rotary, so it takes a clip of any length. ViViT has learned one for each token.
ANY_LENGTH = "vjepa2"
FIXED_LENGTH = "vivit"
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


def _colours(given: Any, name: str) -> tuple[float, ...]:
    """One number or three, from Python or from text such as "0.5,0.4,0.3"."""
    try:
        return tuple(map(float, given.split(",") if isinstance(given, str) else several(given)))
    except (ValueError, TypeError) as error:
        raise UserError(f"The {name} is {given!r}; give one number, or three with commas between.") from error


class HuggingFaceModel(HubModel):
    """Any image or video model in transformers, as hf:OWNER/NAME or hf:FOLDER.

    `frames` asks a video model for fewer than its own number. `mean`, `std` and `size` stand in for the
    preprocessor of a model that was saved without one.
    """

    def __init__(
        self,
        name: str,
        weights: str | None = None,
        untrained: bool = False,
        seed: int = 0,
        transform: str = "whole",
        revision: str | None = None,
        frames: int | str | None = None,
        mean: Any = None,
        std: Any = None,
        size: int | str | None = None,
    ) -> None:
        super().__init__(name, weights, untrained, seed, transform, revision)
        self._asked_frames = frame_count(frames, "--rep-option frames")
        self._declared = {"mean": mean, "std": std, "size": size}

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
    def _config(self) -> dict[str, Any]:
        return _read_json(self._config_file())

    @property
    def _kind(self) -> str:
        return str(self._config["model_type"])

    @property
    def needs(self) -> Literal["images", "clips"]:
        return "clips" if self._kind in FRAME_FIELDS else "images"

    @property
    def _tubelet(self) -> int:
        """How many frames make one token."""
        return int(several(self._config.get("tubelet_size", 2))[0])

    @property
    def frames(self) -> int | None:
        """As many as a video model was trained on, unless fewer are asked for."""
        if self.needs == "images":
            return None
        field, usual = FRAME_FIELDS[self._kind]
        own = int(self._config.get(field, usual))
        asked = self._asked_frames or own
        if asked != own and self._kind == FIXED_LENGTH:
            raise UserError(f"Model {self.model} takes exactly {own} frames; leave out --rep-option frames.")
        if asked > own or asked % self._tubelet:
            raise UserError(
                f"Model {self.model} cannot take {asked} frames; "
                f"give a multiple of {self._tubelet}, up to {own}."
            )
        return asked

    @property
    def min_frames(self) -> int | None:
        return self._tubelet if self._kind == ANY_LENGTH else None

    def _settings_files(self) -> list[Path]:
        """The model's configuration, and its preprocessor's unless the user declares that."""
        config = self._config_file()
        processor = self.repository.find(*PROCESSORS)
        declared = [name for name, value in self._declared.items() if value is not None]
        if processor and declared:
            raise UserError(f"Model {self.model} has a preprocessor; leave out --rep-option {declared[0]}.")
        if not processor and not {"mean", "std"} <= set(declared):
            raise UserError(
                f"Model {self.model} was saved without a preprocessor, so how it takes colours is unknown. "
                "Save one beside it with processor.save_pretrained, or declare them for pixels from 0 to 1, "
                "as in --rep-option mean=0.485,0.456,0.406 --rep-option std=0.229,0.224,0.225."
            )
        return [config, processor] if processor else [config]

    def _declared_preprocessing(self) -> Preprocessing | None:
        if len(self._settings_files()) > 1:
            return None
        if self.transform == "library":
            raise UserError(f"Model {self.model} has no preprocessor; leave out --rep-option transform.")
        vision = self._config.get("vision_config", self._config)
        size = self._declared["size"] or vision.get("crop_size") or vision.get("image_size")
        if not size:
            raise UserError(f"Model {self.model} does not state its size; give --rep-option size=PIXELS.")
        mean = _colours(self._declared["mean"], "mean")
        std = _colours(self._declared["std"], "std")
        return Preprocessing(several(size)[0], mean, std)

    def _checkpoints(self) -> list[Checkpoint]:
        if self.untrained or self.weights:
            return [Checkpoint.named(self.weights)] if self.weights else []
        first = self.repository.file(*WEIGHTS)
        shards = set(_read_json(first)["weight_map"].values()) if first.suffix == ".json" else ()
        return [Checkpoint(file) for file in (first, *map(self.repository.file, sorted(shards)))]

    def download_bytes(self) -> int:
        return 0 if self.untrained or self.weights else self.repository.download_bytes(*WEIGHTS)

    def identity(self) -> object:
        settings = [file_digest(file) for file in self._settings_files()]
        inputs = [self.frames, repr(self._declared_preprocessing())]
        weights = self.seed if self.untrained else [one.identity() for one in self._checkpoints()]
        versions = [package_version(name) for name in ("transformers", "torchvision")]
        return settings, inputs, weights, code_digest(__name__), versions

    def provenance(self) -> dict[str, Any]:
        origins = [
            one.describe() if self.weights else self.repository.origin(one.file)
            for one in self._checkpoints()
        ]
        weights = "; ".join(origins) or f"random, seed {self.seed}"
        pinned = self.repository.pin(self._config_file())
        return {"weights": weights, "model": self._kind, **pinned} | super().provenance()

    def load(self) -> Network:
        from readoutbench_plugins.hf.loading import Saved, load_network

        saved = Saved(self.repository.name, self._config_file().parent, self._checkpoints(), self.seed)
        # A short clip shows the layout of a model that takes any length.
        frames = self.min_frames or self.frames
        return load_network(saved, frames, self._declared_preprocessing(), self.transform == "whole")
