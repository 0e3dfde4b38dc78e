"""Stimuli that are rendered when first asked for, and kept."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from readoutbench.cache import atomic, cache_root, digest
from readoutbench.render import render, renderer_digest
from readoutbench.scene import Scene


@dataclass(frozen=True)
class RenderedSource:
    """A `Source` that draws a scene. `key` must change with anything that shapes the scene."""

    key: str
    make_scene: Callable[[], Scene]
    renderer: str
    sizes: Sequence[int] = (64, 224)

    @property
    def digest(self) -> str:
        return digest(self.key, renderer_digest(self.renderer), sorted(self.sizes))

    def scene(self, indices: Sequence[int]) -> Scene:
        return self.make_scene().at(indices)

    def frames(self, indices: Sequence[int], size: int | None = None) -> np.ndarray:
        """(T, side, side, 3) uint8, at the smallest listed side that covers `size`, or else the largest."""
        large_enough = [side for side in self.sizes if size and side >= size]
        side = min(large_enough, default=max(self.sizes))
        name = digest(self.key, renderer_digest(self.renderer), side)
        paths = {index: cache_root() / "frames" / name[:2] / f"{name}-{index}.rgb.z" for index in indices}
        found = {index: _read(path, side) for index, path in paths.items()}
        missing = [index for index, frame in found.items() if frame is None]
        if missing:
            drawn = render(self.scene(missing), side, self.renderer)
            for index, frame in zip(missing, drawn, strict=True):
                with atomic(paths[index]) as draft:
                    draft.write_bytes(zlib.compress(frame.tobytes(), level=1))
                found[index] = frame
        return np.array([found[index] for index in indices], np.uint8).reshape(-1, side, side, 3)


def _read(path: Path, side: int) -> np.ndarray | None:
    """A kept frame, unless it is missing or fails zlib's checksum."""
    try:
        return np.frombuffer(zlib.decompress(path.read_bytes()), np.uint8).reshape(side, side, 3)
    except (OSError, ValueError, zlib.error):
        return None
