"""From the light that falls on each pixel to an 8-bit sRGB image."""

import numpy as np

LEVELS = np.linspace(0, 1, 2**14)
ENCODED = 255 * np.where(LEVELS < 0.0031308, 12.92 * LEVELS, 1.055 * LEVELS ** (1 / 2.4) - 0.055)
TO_SRGB = np.rint(ENCODED).astype(np.uint8)
TO_LINEAR = np.interp(np.arange(256), ENCODED, LEVELS).astype(np.float32)


def develop(radiance: np.ndarray) -> np.ndarray:
    """(H, W, 3) radiance, in which 1 is white, as uint8. A slight blur takes the steps off edges."""
    light = radiance.clip(0, 1)
    for axis in (0, 1):
        lines = light.swapaxes(0, axis)
        flow = (lines[1:] - lines[:-1]) / 12
        lines[:-1] += flow
        lines[1:] -= flow
    return TO_SRGB.take((light * (len(LEVELS) - 1) + 0.5).astype(np.intp), mode="clip")


def redevelop(image: np.ndarray, radiance: np.ndarray, rows: slice, columns: slice) -> None:
    """Bring a developed image up to date, where the radiance has changed only in these rows and columns."""
    # The blur spreads a change by one pixel, and the pixels that it reaches read their own neighbours.
    changed = tuple(slice(max(span.start - 1, 0), span.stop + 1) for span in (rows, columns))
    read = tuple(slice(max(span.start - 2, 0), span.stop + 2) for span in (rows, columns))
    fresh = np.empty_like(image)
    fresh[read] = develop(radiance[read])
    image[changed] = fresh[changed]
