"""Features of images that are in memory."""

from __future__ import annotations

import io
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from readoutbench.commands.extract import pixel_model
from readoutbench.datasets import Item
from readoutbench.errors import UserError, unknown
from readoutbench.features.encoding import encode_items, one_width
from readoutbench.files.images import ImageSource, read_image
from readoutbench.protocols import Tokens
from readoutbench.settings import Settings
from readoutbench.store import pad_tokens

SETTINGS = ("layer", "grid", "weights", "untrained", "preset", "rep_option", "device", "precision", "seed")
CHANNELS = (1, 3, 4)
IMAGES_AT_ONCE = 128


@dataclass(frozen=True)
class _Held:
    pixels: np.ndarray

    def frames(self, indices: Sequence[int], size: int | None = None) -> np.ndarray:
        return self.pixels[None]


def _from_pillow(image: Image.Image) -> np.ndarray:
    """As the same picture would be read from a file."""
    image = ImageOps.exif_transpose(image) or image
    image = image.convert("RGB") if image.mode in ("YCbCr", "HSV") else image
    if image.mode == "RGB" and not image.has_transparency_data:
        return np.array(image)
    file = io.BytesIO()
    image.save(file, "TIFF" if image.mode in ("CMYK", "F", "I") else "PNG", compress_level=0)
    return read_image(file.getvalue())


def _from_array(image: Any, name: str) -> np.ndarray:
    if hasattr(image, "detach"):
        image = (image.float() if image.is_floating_point() else image).detach().cpu()
    values = np.asarray(image)
    if values.ndim == 3 and (values.shape[0] in CHANNELS) != (values.shape[2] in CHANNELS):
        values = values if values.shape[2] in CHANNELS else values.transpose(1, 2, 0)
        values = values[..., 0] if values.shape[2] == 1 else values
    elif values.ndim != 2 or not values.size:
        raise UserError(
            f"{name} has the shape {values.shape}, which does not say where its channels are. Give (height, "
            "width), or 1, 3 or 4 channels on either the first or the last of three axes, or a PIL image."
        )
    # Resizing may overshoot by a rounding error.
    if values.dtype.kind == "f" and values.min() > -1e-3 and values.max() < 1 + 1e-3:
        values = np.rint(255 * values.astype(np.float32)).astype(np.uint8)
    if values.dtype != np.uint8:
        raise UserError(
            f"{name} is {values.dtype}, from {values.min()} to {values.max()}, so its scale is unknown. Give "
            "uint8 from 0 to 255, or floats from 0 to 1, and leave out Normalize: the model does its own."
        )
    return _from_pillow(Image.fromarray(values))


def _source(image: Any, name: str) -> Any:
    image = image[0] if isinstance(image, tuple | list) and len(image) == 2 else image
    if isinstance(image, str | PathLike):
        if Path(image).is_dir():
            raise UserError(f"{image} is a folder. Give a list of its image files, or use `extract`.")
        return ImageSource(Path(image))
    if isinstance(image, Image.Image):
        return _Held(_from_pillow(image))
    if not hasattr(image, "ndim"):
        raise UserError(
            f"{name} is a {type(image).__name__}. Give an array, a tensor, a PIL image or a path, "
            "alone or in a pair (image, label)."
        )
    return _Held(_from_array(image, name))


def _each(images: Any) -> Iterable[Any]:
    if isinstance(images, str | PathLike | Image.Image):
        return [images]
    if hasattr(images, "ndim") and images.ndim in (2, 3) and images.dtype != object:
        if images.ndim == 3 and images.shape[2] in CHANNELS:
            return [images]
        raise UserError(
            f"An array of shape {tuple(images.shape)} may be one image or several. Give [array] for one, "
            "and list(array) for several."
        )
    if isinstance(images, Iterable) and not isinstance(images, Mapping | set):
        return images
    if hasattr(images, "__len__") and hasattr(images, "__getitem__") and not isinstance(images, Mapping):
        return (images[number] for number in range(len(images)))
    raise UserError(f"The images are a {type(images).__name__}. Give a list, an array or a torch Dataset.")


def _parts(images: Any) -> Iterator[list[Item]]:
    names = (f"Image {number}" for number in itertools.count())
    items = (
        Item(name, name, _source(one, name), "test") for one, name in zip(_each(images), names, strict=False)
    )
    return iter(lambda: list(itertools.islice(items, IMAGES_AT_ONCE)), [])


def encode(rep: Any, images: Any, **settings: Any) -> dict[str, np.ndarray]:
    """For each layer, the images' raw features as (images, tokens, width) float32, in the order given.

    `images` holds paths, PIL images, arrays or tensors (uint8, or floats from 0 to 1), alone or in pairs
    (image, label); a torch `Dataset` will do. `layer` is by default the model's last stage, and `grid` is 1,
    which averages a spatial map into one token. Nothing is cached.
    """
    for name in settings.keys() - set(SETTINGS):
        raise unknown("setting of encode", name, SETTINGS)
    chosen = Settings.of(**settings)
    parts = _parts(images)
    model, layers = pixel_model(rep, chosen)
    found = [encode_items(model, items, layers, chosen.grid or 1, chosen) for items in parts]
    if not found:
        raise UserError("There are no images to encode.")

    def joined(layer: str) -> np.ndarray:
        blocks = [part.pop(layer).values for part in found]
        one_width(layer, {block.shape[2] for block in blocks})
        tokens = max(block.shape[1] for block in blocks)
        return np.concatenate([pad_tokens(Tokens(block), tokens).values for block in blocks])

    return {layer: joined(layer) for layer in layers}
