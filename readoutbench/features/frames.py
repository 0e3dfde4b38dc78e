"""Items' features, put together from a file that holds each of their frames once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from readoutbench.datasets import Item
from readoutbench.protocols import Tokens
from readoutbench.store import FeatureFile, pad_tokens


def frame_id(item: Item, frame: int) -> str:
    return f"{item.stimulus}#{frame}"


class JoinedFrames(FeatureFile):
    """An item's tokens are those of its frames, one frame after another, each with its time."""

    def __init__(self, path: str | Path, items: Sequence[Item]) -> None:
        super().__init__(path)
        self._frames = FeatureFile(path)
        most = max(len(item.frames) for item in items)
        # An item with fewer frames than the others is filled up with masked ones, which have no time.
        self._places = np.zeros((len(items), most), int)
        self._times = np.full((len(items), most), np.nan, np.float32)
        for row, item in enumerate(items):
            self._places[row, : len(item.frames)] = [
                self._rows[frame_id(item, frame)] for frame in item.frames
            ]
            self._times[row, : len(item.frames)] = item.times
        self.ids, self.tokens = [item.id for item in items], most * self.tokens
        self._rows = {name: row for row, name in enumerate(self.ids)}

    def load(self, ids: Sequence[str]) -> Callable[[np.ndarray], Tokens]:
        self.require(ids)
        items = [self._rows[name] for name in ids]
        needed, places = np.unique(self._places[items].ravel(), return_inverse=True)
        frames = self._frames.load([self._frames.ids[n] for n in needed])
        times = self._times[items]

        def take(rows: np.ndarray) -> Tokens:
            found: Any = frames(places.reshape(times.shape)[rows].ravel())
            found.coordinates[..., 0] = times[rows].reshape(-1, 1)
            mask = found.mask & np.isfinite(found.coordinates[..., 0])
            parts = (
                part.reshape(len(rows), self.tokens, *part.shape[2:])
                for part in (found.values, found.coordinates, mask)
            )
            return pad_tokens(Tokens(*parts), self.tokens)

        return take

    def _gather(self, name: str, ids: Sequence[str], out: np.ndarray, absent: float) -> np.ndarray:
        start = 0
        for some in self.blocks(ids):
            tokens = self.load(some)(np.arange(len(some)))
            out[start : start + len(some)] = getattr(tokens, "values" if name == "features" else name)
            start += len(some)
        return out
