"""Image files, read as they look."""

from __future__ import annotations

import io
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NoReturn

import numpy as np
from PIL import Image, ImageCms, ImageOps

from readoutbench.cache import file_digest
from readoutbench.errors import UserError
from readoutbench.files.folders import existing_file

IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff"),
    *(".bmp", ".webp", ".avif", ".gif", ".ppm", ".pgm"),
)
# Pillow knows other formats, and hands some of them to outside programs.
FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "AVIF", "GIF", "PPM")
MAX_PIXELS = 80_000_000
# Padding to a square must stay affordable too.
MAX_SIDE = 16_384
TOO_LARGE = f"is over the limit of {MAX_PIXELS:,} pixels, or {MAX_SIDE:,} a side. Scale it down."
FAINT = 55  # a shape this close to its background all over, in grey levels, counts as hidden


def _eight_bit(image: Image.Image, name: str) -> Image.Image:
    """Deep grey, scaled by its type's range. Pillow's own conversion clips it."""
    white = 1.0 if image.mode == "F" else 65535.0
    values = np.asarray(image, dtype=np.float32)
    if not (values.min() >= 0 and values.max() <= white):
        raise UserError(
            f"{name} has grey values outside 0 to {white:g}. Save it as an 8-bit or 16-bit image."
        )
    if image.mode != "F" and 0 < values.max() < 2**12:
        raise UserError(
            f"{name} has 16 bits but no value above {values.max():g}, so it is either nearly black or holds "
            "fewer bits. Scale it to 0 to 65,535, or save it with 8 bits."
        )
    grey = Image.fromarray(np.rint(values * (255 / white)).astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    return grey


@contextmanager
def _opened(file: str | Path | bytes) -> Iterator[Image.Image]:
    """The image, upright and with 8 bits a channel."""
    name = "An embedded image" if isinstance(file, bytes) else str(file)
    stream = io.BytesIO(file) if isinstance(file, bytes) else existing_file(file)
    try:
        with Image.open(stream, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS or max(image.size) > MAX_SIDE:
                raise UserError(f"{name}, at {image.width} x {image.height}, {TOO_LARGE}")
            ImageOps.exif_transpose(image, in_place=True)
            yield _eight_bit(image, name) if image.mode.startswith(("I", "F")) else image
    except Image.DecompressionBombError:
        raise UserError(f"{name} {TOO_LARGE}") from None
    except Image.UnidentifiedImageError:
        raise UserError(f"{name} is damaged, or is none of {', '.join(FORMATS)}. Save it as a PNG.") from None
    except (OSError, ValueError, SyntaxError, RuntimeError, ImageCms.PyCMSError) as error:
        raise UserError(
            f"{name} cannot be read as an image ({error}). Replace it with a whole copy."
        ) from None


def hiding_greys(pixels: np.ndarray) -> set[int]:
    """Which of white and black would hide the shape in (H, W, 4) RGBA pixels."""
    alpha = pixels[..., 3]
    if alpha.min() == alpha.max():
        return set()
    shape = pixels[alpha > alpha.max() // 2, :3].astype(np.int16)
    return {grey for grey in (0, 255) if (np.abs(shape - grey).max(1) > FAINT).mean() < 0.005}


def showing_grey(hiding: Collection[int]) -> int:
    """White if it hides no shape, else black, else the grey between."""
    return next(grey for grey in (255, 0, 128) if grey not in hiding)


def on_background(pixels: np.ndarray, grey: int) -> np.ndarray:
    """(H, W, 4) RGBA pixels over a grey level, as (H, W, 3) RGB."""
    image = Image.fromarray(pixels)
    background = Image.new("RGBA", image.size, (grey, grey, grey))
    return np.array(Image.alpha_composite(background, image).convert("RGB"))


def common_background(files: Iterable[str | Path]) -> int:
    """The grey level, white if it will do, over which every one of these pictures shows its shape."""
    hiding: set[int] = set()
    for file in files:
        with _opened(file) as image:
            if image.has_transparency_data:
                hiding |= hiding_greys(np.asarray(image.convert("RGBA")))
    return showing_grey(hiding)


def read_image(file: str | Path | bytes, background: int | None = None) -> np.ndarray:
    """(H, W, 3) uint8 RGB, upright.

    What is transparent shows the grey level `background`: by default white, or black behind a white shape.
    """
    with _opened(file) as image:
        profile = image.info.get("icc_profile")
        if image.mode == "CMYK" and profile:
            screen = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), screen, outputMode="RGB") or image
        elif image.has_transparency_data:
            pixels = np.asarray(image.convert("RGBA"))
            grey = showing_grey(hiding_greys(pixels)) if background is None else background
            return on_background(pixels, grey)
        return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def pad_square(image: np.ndarray) -> np.ndarray:
    """(..., H, W, C) in the middle of a black square. A square is returned as it is."""
    height, width = image.shape[-3:-1]
    if height == width:
        return image
    side = max(height, width)
    top = (side - height) // 2
    left = (side - width) // 2
    square = np.zeros((*image.shape[:-3], side, side, image.shape[-1]), image.dtype)
    square[..., top : top + height, left : left + width, :] = image
    return square


@dataclass(frozen=True)
class FileSource:
    """A stimulus that is one file of pixels. `background` is that of `read_image`."""

    path: str | Path
    background: int | None = None

    @cached_property
    def digest(self) -> str:
        content = file_digest(existing_file(self.path))
        return content if self.background is None else f"{content}-on-{self.background}"

    def scene(self, indices: Sequence[int]) -> NoReturn:
        raise UserError(
            f"{self.path} holds pixels and no 3D scene. Choose a representation that takes frames."
        )


@dataclass(frozen=True)
class ImageSource(FileSource):
    """An image file as a clip in which nothing moves."""

    def frames(self, indices: Sequence[int], size: int | None = None) -> np.ndarray:
        return np.repeat(read_image(self.path, self.background)[None], len(indices), axis=0)
