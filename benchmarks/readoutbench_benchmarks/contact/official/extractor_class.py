"""Classes written for the official Physion evaluator's extractor interface, as representations."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import cached_property, partial
from numbers import Real
from pathlib import Path
from typing import Any, Literal

import numpy as np

from readoutbench.cache import digest, file_digest
from readoutbench.cache.code import code_digest
from readoutbench.errors import UserError, some
from readoutbench.protocols import Batch, Tokens

WINDOW_MS = 450


def window_length(gap_ms: float, least: int) -> int:
    """How many frames the evaluator gives a model that asks for this gap, and at least this many."""
    return max(least, int(WINDOW_MS // gap_ms) + 1)


class ExtractorClass:
    """`transform()` gives (image transform, gap in ms, least frames), and `extract_features` takes clips."""

    needs: Literal["clips"] = "clips"

    def __init__(self, kind: type, arguments: dict[str, str]) -> None:
        self.kind = kind
        self.arguments = arguments

    @cached_property
    def _parts(self) -> tuple[Any, Any, float, int, str]:
        """The model, its transform, its gap, its clip length, and a key for them before they are used."""
        from readoutbench.cache.fingerprint import fingerprint

        name = self.kind.__name__
        try:
            model = self.kind(**self.arguments)
            declared = model.transform()
        except Exception as error:
            raise UserError(f"{name} fails to start: {type(error).__name__}: {error}") from error
        match declared:
            case (transform, Real() as gap, Real() as least) if 0 < float(gap) <= WINDOW_MS:
                # These classes load their own weights, so only the built model shows what it holds.
                key = digest(fingerprint((model, transform), training_mode=False), code_digest(__name__))
                return model, transform, float(gap), window_length(float(gap), int(float(least))), key
        raise UserError(
            f"{name}.transform() must return an image transform, a frame gap of 1 to {WINDOW_MS} ms, "
            "and the least number of frames."
        )

    @property
    def frame_step(self) -> float:
        return self._parts[2] / 1000

    @property
    def min_frames(self) -> int:
        return self._parts[3]

    @property
    def frames(self) -> int:
        return self.min_frames

    def fingerprint(self) -> str:
        return digest(self._parts[2:])

    def provenance(self) -> dict[str, str]:
        weights = Path(self.arguments.get("weights_path", ""))
        given = f"{weights.name} (sha256 {file_digest(weights)[:12]})" if weights.is_file() else None
        origin = given or f"loaded by the extractor class {self.kind.__name__}"
        return {"weights": origin, "fingerprint": self.fingerprint()[:12]}

    def _places(self, count: int) -> np.ndarray:
        """The last frames of a clip, with the first repeated in front if there are too few."""
        return np.arange(count - self.min_frames, count).clip(0)

    def prepare(self, clip: np.ndarray) -> Any:
        """(T, H, W, 3) uint8 to the (T, 3, H, W) tensor that the evaluator's loader would give."""
        import torch
        from PIL import Image

        clip = clip[self._places(len(clip))]
        transform = self._parts[1]
        if transform is None:
            return torch.from_numpy(clip)
        tensor = transform([Image.fromarray(frame) for frame in clip])
        return tensor.reshape(len(clip), 3, *tensor.shape[-2:])

    def encode(self, batch: Batch) -> Tokens:
        import torch

        from readoutbench.models.devices import arithmetic

        model = self._parts[0]
        if isinstance(model, torch.nn.Module):
            model.to(batch.device).eval()
        # A transform that keeps the aspect ratio gives videos of different shapes different sizes.
        alike = len({clip.shape for clip in batch.inputs}) == 1
        with arithmetic(batch.device, batch.precision):
            groups = [list(batch.inputs)] if alike else [[clip] for clip in batch.inputs]
            features = torch.cat(
                [model.extract_features(torch.stack(group).to(batch.device)) for group in groups]
            )
        values = features.float().cpu().numpy().reshape(len(features), -1, features.shape[-1])
        if values.shape[1] != self.min_frames:
            return Tokens(values)
        coordinates = np.full((self.min_frames, 4), np.nan)
        coordinates[:, 0] = np.array(batch.times)[self._places(len(batch.times))]
        return Tokens(values, coordinates)


def adapt(found: Any) -> Callable[..., ExtractorClass] | None:
    """A factory for a class with `transform` and `extract_features`. None for anything else."""

    def has(method: str) -> bool:
        return callable(getattr(found, method, None))

    is_extractor = has("transform") and has("extract_features") and not has("encode")
    return partial(_wrapped, found) if inspect.isclass(found) and is_extractor else None


def _wrapped(obj: type, weights: str | None = None) -> ExtractorClass:
    parameters = inspect.signature(obj).parameters
    arguments = {}
    if weights is not None:
        if "weights_path" not in parameters:
            raise UserError(f"{obj.__name__} has no argument weights_path to take --weights; leave it out.")
        from readoutbench.models.weights import locate

        arguments["weights_path"] = weights if Path(weights).is_dir() else str(locate(weights))
    unfilled = [
        name
        for name, one in parameters.items()
        if one.default is one.empty
        and one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
        and name not in arguments
    ]
    if unfilled:
        raise UserError(
            f"{obj.__name__} needs the arguments {some(unfilled)}; --weights gives weights_path, and any "
            "other needs a default or a subclass that fills it in."
        )
    return ExtractorClass(obj, arguments)
