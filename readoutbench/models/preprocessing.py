"""The whole frame, padded to square, at a model's own size and statistics."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from readoutbench.errors import UserError, unknown
from readoutbench.files.images import pad_square

INTERPOLATIONS = {method.name.lower(): method for method in Image.Resampling}
LARGEST_SIZE = 4096


def parse_size(size: int | str) -> int:
    """A side in pixels, from Python or from `--rep-option`."""
    if not str(size).isdecimal() or not 1 <= int(size) <= LARGEST_SIZE:
        raise UserError(f"The size is {size!r}; give one whole number of pixels, from 1 to {LARGEST_SIZE}.")
    return int(size)


def resize_square(image: np.ndarray, size: int, interpolation: str = "bilinear") -> np.ndarray:
    """(H, W, 3) uint8 to (size, size, 3) uint8, padded and never cropped. A clip is done frame by frame."""
    if image.ndim == 4:
        return np.stack([resize_square(frame, size, interpolation) for frame in image])
    if image.shape[:2] == (size, size):
        return image
    method = INTERPOLATIONS[interpolation]
    height, width = image.shape[:2]
    if width > height:  # Pillow narrows the rows first, and those of the padding would only stay black
        square = Image.new("RGB", (size, width))
        square.paste(Image.fromarray(image).resize((size, height), method), (0, (width - height) // 2))
    else:
        square = Image.fromarray(pad_square(image))
    return np.array(square.resize((size, size), method))


@dataclass(frozen=True)
class Preprocessing:
    """What a model expects. `mean` and `std` are for red, green and blue, on a scale of 0 to 1."""

    size: int
    mean: tuple[float, ...] = (0.0, 0.0, 0.0)
    std: tuple[float, ...] = (1.0, 1.0, 1.0)
    interpolation: str = "bilinear"

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", parse_size(self.size))
        if self.interpolation not in INTERPOLATIONS:
            raise unknown("interpolation", self.interpolation, INTERPOLATIONS)
        for name in ("mean", "std"):
            values = np.asarray(getattr(self, name), float).ravel()
            if len(values) not in (1, 3) or not np.isfinite(values).all():
                raise UserError(f"The {name} is {values.tolist()}; give one number, or one for each colour.")
            object.__setattr__(self, name, tuple(np.broadcast_to(values, 3).tolist()))
        if min(self.std) <= 0 or max(self.mean) > 1:
            raise UserError(
                f"The mean is {self.mean} and the std {self.std}; give both for pixels on a scale of 0 to 1, "
                "with the std above 0."
            )

    def resize(self, image: np.ndarray) -> np.ndarray:
        return resize_square(image, self.size, self.interpolation)

    def normalise(self, pixels: Any) -> Any:
        """(..., H, W, 3) uint8 to (..., 3, H, W) float32: an array, or a tensor on its own device."""
        planes = pixels.swapaxes(-1, -2).swapaxes(-2, -3)
        is_array = isinstance(planes, np.ndarray)
        planes = planes.astype(np.float32, order="C") if is_array else planes.contiguous().float()
        like = np.asarray if is_array else planes.new_tensor
        mean = like(np.array(self.mean, np.float32)[:, None, None])
        std = like(np.array(self.std, np.float32)[:, None, None])
        return (planes / 255 - mean) / std

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """An image or a clip, resized and normalised."""
        return np.asarray(self.normalise(self.resize(image)))
