"""A saved transformers model as a network: its vision tower, its stages and its preprocessing."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from readoutbench.errors import UserError, some
from readoutbench.models.devices import seeded
from readoutbench.models.layers import Network
from readoutbench.models.layouts import OUTPUT
from readoutbench.models.preprocessing import Preprocessing
from readoutbench.models.weights import Checkpoint, read_tensors

LOCAL = {"local_files_only": True, "trust_remote_code": False}
TOWERS = ("vision_model", "vision_tower", "vision_encoder")
TRIAL_COLOUR = (200, 110, 30)
PIXELS = ("pixel_values_videos", "pixel_values")
OWN_CODE = "Wrap it yourself, in a file that you give as --rep FILE.py:build."


@dataclass(frozen=True)
class Saved:
    name: str
    folder: Path
    checkpoints: Sequence[Checkpoint]  # shards and their index; none for an untrained model
    seed: int


@contextmanager
def _quietly() -> Iterator[None]:
    """transformers lists a checkpoint's unused weights at length. Missing ones are checked here."""
    log = transformers.logging
    verbosity = log.get_verbosity()
    bars = log.is_progress_bar_enabled()
    log.set_verbosity_error()
    log.disable_progress_bar()
    try:
        yield
    finally:
        log.set_verbosity(verbosity)
        if bars:
            log.enable_progress_bar()


def _restore_biases(model: Any, tensors: Mapping[str, torch.Tensor], missing: set[str]) -> set[str]:
    """Load the attention biases of a published VideoMAE, and return the names that are still missing.

    Its files have `q_bias`, `v_bias` and no bias for keys. transformers 5.5 to 5.17 look for
    `query.bias`, `value.bias` and `key.bias` instead.
    """
    saved = {name.removeprefix("videomae."): tensor for name, tensor in tensors.items()}
    restored = {}
    for name in saved:
        if name.endswith(".q_bias"):
            attention = name.removesuffix("q_bias")
            restored[f"{attention}query.bias"] = saved[name]
            restored[f"{attention}key.bias"] = torch.zeros_like(saved[name])
        elif name.endswith(".v_bias"):
            restored[name.removesuffix("v_bias") + "value.bias"] = saved[name]
    model.load_state_dict({name: restored[name] for name in missing & restored.keys()}, strict=False)
    return missing - restored.keys()


def _model(saved: Saved, frames: int | None) -> tuple[Any, set[str]]:
    """The model without its task's head, and the names of any weights that the files lack."""
    config = transformers.AutoConfig.from_pretrained(saved.folder, **LOCAL)
    if hasattr(config, "mask_ratio"):
        config.mask_ratio = 0.0  # a masked autoencoder would hide most of the image
    is_videomae = config.model_type == "videomae"
    if is_videomae:
        config.num_frames = frames  # its codes of position are computed, so fewer frames get the first ones
    paired = config.model_type == "vision-encoder-decoder"
    kind = transformers.VisionEncoderDecoderModel if paired else transformers.MODEL_MAPPING[type(config)]
    with seeded(saved.seed):
        if not saved.checkpoints:
            return kind(config).float().eval(), set()
        files = [one.file for one in saved.checkpoints if one.file.suffix != ".json"]
        tensors = read_tensors(*files, key=saved.checkpoints[0].key)
        model, report = kind.from_pretrained(
            None, config=config, state_dict=dict(tensors), dtype=torch.float32, output_loading_info=True
        )
    missing = set(report["missing_keys"])
    return model.eval(), _restore_biases(model, tensors, missing) if is_videomae else missing


def _tower(model: Any) -> tuple[str, Any]:
    """The part that sees, and the start of its weights' names."""
    for name in ("encoder",) if model.config.model_type == "vision-encoder-decoder" else TOWERS:
        if hasattr(model, name):
            return f"{name}.", getattr(model, name)
    return "", model


def _processor(folder: Path, video: bool) -> Any:
    has_own = video and (folder / "video_preprocessor_config.json").is_file()
    kind = transformers.AutoVideoProcessor if has_own else transformers.AutoImageProcessor
    return kind.from_pretrained(folder, **LOCAL)


def _library_transform(processor: Any, video: bool) -> Callable[[np.ndarray], np.ndarray]:
    options = {"do_sample_frames": False} if hasattr(processor, "do_sample_frames") else {}

    def transform(frames: np.ndarray) -> np.ndarray:
        pictures = [[Image.fromarray(frame) for frame in frames]] if video else Image.fromarray(frames)
        output = processor(pictures, return_tensors="pt", **options)
        return np.asarray(next(output[key] for key in PIXELS if key in output)[0], np.float32)

    return transform


def _preprocessing(processor: Any, size: int) -> Preprocessing:
    """The processor's own statistics, restated for pixels on a scale of 0 to 1."""
    normalises = getattr(processor, "do_normalize", False)
    mean = np.array(processor.image_mean if normalises else 0.0)
    std = np.array(processor.image_std if normalises else 1.0)
    scale = 255 * (processor.rescale_factor if getattr(processor, "do_rescale", False) else 1)
    if getattr(processor, "offset", False):
        mean = mean + 1  # ViViT moves pixels to -1 to 1 first
    resample = getattr(processor, "resample", Image.Resampling.BILINEAR)
    interpolation = Image.Resampling(resample).name.lower()
    return Preprocessing(size, tuple(np.ravel(mean / scale)), tuple(np.ravel(std / scale)), interpolation)


def _stages(tower: Any) -> list[str]:
    """The members of the first list of blocks or stages."""
    for name, part in tower.named_modules():
        if isinstance(part, torch.nn.ModuleList) and "embed" not in name:
            return [f"{name}.{number}" for number in range(len(part))]
    return []


def _tested_preprocessing(name: str, processor: Any, frames: int | None, whole: bool) -> Preprocessing:
    """What the processor does to a picture or a short clip. With `whole`, we must be able to do the same."""
    shape = (frames, 256, 256, 3) if frames else (256, 256, 3)
    example = _library_transform(processor, bool(frames))(np.full(shape, TRIAL_COLOUR, np.uint8))
    if example.ndim != len(shape) or example.shape[-3] != 3:
        raise UserError(f"Model {name} does not take whole RGB images. {OWN_CODE}")
    size = example.shape[-1]
    preprocessing = _preprocessing(processor, size)
    ours = preprocessing.normalise(np.array([[TRIAL_COLOUR]], np.uint8)).ravel()
    if whole and not np.allclose(ours, example[..., size // 2, size // 2], atol=1e-3):
        raise UserError(
            f"Model {name} does more to colours than normalise them; give --rep-option transform=library."
        )
    return preprocessing


def load_network(saved: Saved, frames: int | None, declared: Preprocessing | None, whole: bool) -> Network:
    """`frames` is None for an image model. `declared` stands in for a preprocessor that was not saved."""
    name = saved.name
    video = frames is not None
    kind = json.loads((saved.folder / "config.json").read_bytes())["model_type"]
    if kind not in transformers.CONFIG_MAPPING:
        raise UserError(
            f"Model {name} ({kind}) is not part of transformers, and remote code is not run. {OWN_CODE}"
        )
    try:
        with _quietly():
            processor = None if declared else _processor(saved.folder, video)
            model, missing = _model(saved, frames)
    except (OSError, ValueError, KeyError, RuntimeError, ImportError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise UserError(f"Model {name} cannot be loaded ({cause}); check its files.") from error
    prefix, tower = _tower(model)
    config = tower.config
    takes = inspect.signature(tower.forward).parameters
    argument = next((key for key in PIXELS if key in takes), None)
    # A detector's outputs are queries, which would be mistaken for patches.
    if (
        argument is None
        or getattr(config, "is_encoder_decoder", False)
        or (hasattr(config, "num_frames") and not video)
    ):
        raise UserError(f"Model {name} ({kind}) is not an image or video encoder of a known kind. {OWN_CODE}")
    lacking = sorted(key for key in missing if key.startswith(prefix) and "pooler" not in key)
    if lacking:
        raise UserError(f"The weights of {name} lack {some(lacking, 3)}; give a checkpoint of this model.")
    # A classifier's checkpoint leaves the pooler at random, which is no part of the model that was trained.
    has_pooler = not any("pooler" in key for key in missing)
    projection = getattr(model, "visual_projection", None)
    tower.projection_to_embedding = projection  # so that it goes to the tower's device

    tubelet = int(np.ravel(config.tubelet_size)[0]) if video else None
    preprocessing = declared or _tested_preprocessing(name, processor, tubelet, whole)
    size = preprocessing.size
    patch: Any = getattr(config, "patch_size", None)

    def results(pixels: torch.Tensor) -> Iterator[tuple[str, Any]]:
        options: dict[str, Any] = {"skip_predictor": True} if "skip_predictor" in takes else {}
        if "noise" in takes and kind == "vit_mae":
            # A masked autoencoder orders its patches by this, and otherwise at random.
            options["noise"] = torch.arange((size // patch) ** 2.0).to(pixels).expand(len(pixels), -1)
        output = tower(**{argument: pixels}, **options)
        yield OUTPUT, output.last_hidden_state
        pooled = getattr(output, "pooler_output", None)
        if has_pooler and pooled is not None:
            yield "pooled", pooled
            if projection is not None:
                yield "embedding", projection(pooled)

    return Network(
        tower,
        results,
        preprocessing,
        _stages(tower),
        library_transform=None if declared else _library_transform(processor, video),
        from_library=True,
        # DINOv3's ConvNeXt has no learned class token, and puts the mean of its map in that place.
        prefix_tokens=1 if kind == "dinov3_convnext" else None,
        frames=frames,
        tubelet=tubelet,
    )
