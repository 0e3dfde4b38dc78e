"""The feature file: one layer, one row an item."""

from __future__ import annotations

import json
import math
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from readoutbench.cache import cache_root
from readoutbench.datasets import Item
from readoutbench.errors import UserError, some
from readoutbench.store.hdf5 import member, open_plain
from readoutbench.tokens import COORDINATES, Tokens

FORMAT = 1
MAX_ITEMS = 10_000_000
MAX_NUMBERS_AN_ITEM = 2**24
BLOCK_BYTES = 32 * 2**20
IN_MEMORY_BYTES = 2**30


def check_width(tokens: int, width: int, owner: str) -> None:
    if not 0 < tokens * width <= MAX_NUMBERS_AN_ITEM:
        raise UserError(
            f"{owner} has {tokens:,} tokens of width {width:,} for each item, and the limit is 1 to "
            f"{MAX_NUMBERS_AN_ITEM:,} numbers; pool the features."
        )


def allocate(shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
    """An empty array, backed by a nameless file in the cache if it is large."""
    size = np.dtype(dtype).itemsize * math.prod(shape)
    if size <= IN_MEMORY_BYTES:
        return np.empty(shape, dtype)
    cache_root().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=cache_root()) as backing:
        # Written out, because a sparse file on a full disk ends the process with a signal, not an error.
        for _ in range(math.ceil(size / BLOCK_BYTES)):
            backing.write(bytes(BLOCK_BYTES))
        return np.memmap(backing, dtype, "r+", shape=shape)


def _pick(tokens: Any, rows: np.ndarray) -> Tokens:
    """Some rows, as float32. NumPy would take several times as long to widen half precision."""
    import torch

    values = torch.from_numpy(tokens.values).index_select(0, torch.from_numpy(rows)).float().numpy()
    return Tokens(values, tokens.coordinates[rows], tokens.mask[rows])


class FeatureFile:
    """Reads rows by id. It holds no open file, and nothing in memory but the ids."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        with open_plain(path) as file:
            version = file.attrs.get("format", FORMAT)
            if isinstance(version, int | np.integer) and version > FORMAT:
                raise UserError(
                    f"{path} has feature format {version}, and this release reads up to {FORMAT}; "
                    "upgrade readoutbench."
                )
            ids = member(file, "ids")
            values = member(file, "features")
            if not (isinstance(ids, h5py.Dataset) and isinstance(values, h5py.Dataset)):
                raise UserError(f"{path} needs the datasets `ids` and `features`, and has: {some(file)}.")
            if ids.ndim != 1 or values.ndim not in (2, 3) or len(ids) != len(values):
                raise UserError(
                    f"{path} has `ids` of shape {ids.shape} and `features` of shape {values.shape}; "
                    "give (N,) and (N, tokens, width) or (N, width)."
                )
            if not h5py.check_string_dtype(ids.dtype) or values.dtype.kind not in "fiub":
                raise UserError(f"{path}: `ids` must hold strings, and `features` real numbers.")
            if len(ids) > MAX_ITEMS or len(ids) * ids.dtype.itemsize > IN_MEMORY_BYTES:
                raise UserError(f"{path} has more than {MAX_ITEMS:,} items or 1 GB of ids, the limit.")
            self.tokens: int = values.shape[1] if values.ndim == 3 else 1
            self.width: int = values.shape[-1]
            self.dtype = np.float16 if values.dtype == np.float16 else np.float32
            check_width(self.tokens, self.width, str(path))
            self.ids: list[str] = ids.asstr("utf-8", "replace")[()].tolist()
            self.aligned = member(file, "pca") is not None
            self.has_coordinates = member(file, "coordinates") is not None
            self.point_channels = int(file.attrs.get("point_channels", 0)) or None
            self.from_scenes = str(file.attrs.get("input")) == "scene"
            self.provenance = str(file.attrs.get("provenance", "{}"))
        self._rows = {name: row for row, name in enumerate(self.ids)}
        if len(self._rows) < len(self.ids):
            repeated = [name for name, count in Counter(self.ids).items() if count > 1]
            raise UserError(f"{path} has more than one row for: {some(repeated)}.")

    def require(self, ids: Iterable[str]) -> None:
        if missing := [name for name in ids if name not in self._rows]:
            raise UserError(
                f"{self.path} lacks {len(missing):,} of the items needed: {some(missing)}. "
                "`readoutbench data export` lists every id."
            )

    def _gather(self, name: str, ids: Sequence[str], out: np.ndarray, absent: float) -> np.ndarray:
        self.require(ids)
        rows = np.array([self._rows[name] for name in ids], int)
        with open_plain(self.path) as file:
            stored = member(file, name)
            if stored is None or not len(rows):
                out[...] = absent
                return out
            if len(stored) != len(self.ids) or stored.size != len(stored) * out[0].size:
                raise UserError(
                    f"{self.path}: `{name}` has shape {stored.shape}, which does not fit `features`."
                )
            # HDF5 reads runs of rows far faster than lists of them.
            breaks = np.flatnonzero(np.diff(rows) != 1) + 1
            try:
                for start, stop in zip([0, *breaks], [*breaks, len(rows)], strict=True):
                    run = out[start:stop].reshape(stop - start, *stored.shape[1:])
                    stored.read_direct(run, np.s_[rows[start] : rows[stop - 1] + 1])
            except OSError as error:
                raise UserError(f"{self.path}: `{name}` cannot be read: {error}") from error
        return out

    def read(self, ids: Sequence[str], dtype: Any = np.float32) -> np.ndarray:
        """(items, tokens, width); on disk if that is large."""
        return self._gather("features", ids, allocate((len(ids), self.tokens, self.width), dtype), 0)

    def mask(self, ids: Sequence[str]) -> np.ndarray:
        """(items, tokens): True for real tokens, False for padding."""
        return self._gather("mask", ids, np.empty((len(ids), self.tokens), np.uint8), 1) > 0

    def coordinates(self, ids: Sequence[str]) -> np.ndarray:
        """(items, tokens, 4): time, row, column and object; NaN where there is none."""
        return self._gather("coordinates", ids, np.empty((len(ids), self.tokens, 4), np.float32), np.nan)

    def take(self, ids: Sequence[str], dtype: Any = np.float32) -> Tokens:
        return Tokens(self.read(ids, dtype), self.coordinates(ids), self.mask(ids))

    def load(self, ids: Sequence[str]) -> Callable[[np.ndarray], Tokens]:
        """Read these items once, and give any rows of them quickly."""
        self.require(ids)
        order = np.argsort([self._rows[name] for name in ids])
        whole = self.take([ids[n] for n in order], self.dtype)
        place = np.argsort(order)
        return lambda rows: _pick(whole, place[rows])

    def blocks(self, ids: Sequence[str]) -> Iterator[Sequence[str]]:
        """The ids, in parts that are small enough to read at once."""
        step = max(1, BLOCK_BYTES // (4 * self.tokens * self.width))
        return (ids[start : start + step] for start in range(0, len(ids), step))


@dataclass(frozen=True)
class Examples:
    """Some items' features, as a readout gets them. They are read once, when they are first needed."""

    features: FeatureFile
    ids: Sequence[str]

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def take(self) -> Callable[[np.ndarray], Any]:
        """From row numbers to `Tokens`, with coordinates (rows, tokens, 4) and a mask."""
        return self.features.load(self.ids)

    def flat(self, rows: np.ndarray) -> np.ndarray:
        """(rows, tokens x width): all of an item's numbers as one vector."""
        vectors = allocate((len(rows), self.features.tokens * self.features.width))
        start = 0
        for part in np.array_split(rows, math.ceil(vectors.nbytes / BLOCK_BYTES)):
            stop = start + len(part)
            vectors[start:stop] = self.take(part).values.reshape(len(part), vectors.shape[1])
            start = stop
        return vectors

    def blocks(self, numbers: int = BLOCK_BYTES // 4) -> Iterator[np.ndarray]:
        """All the rows, in parts of about that many numbers."""
        step = max(1, numbers // (self.features.tokens * self.features.width))
        return (np.arange(start, min(start + step, len(self))) for start in range(0, len(self), step))


def write_features(
    path: Path,
    items: Sequence[Item],
    blocks: Iterable[Tokens],
    shape: tuple[int, int],
    provenance: Mapping[str, Any],
    point_channels: int | None = None,
    pca: Mapping[str, np.ndarray] | None = None,
) -> None:
    """Write the items' rows, which arrive in order in blocks, padded to `shape` = (tokens, width)."""
    count = len(items)
    tokens = shape[0]
    # Through a Python file: on a full disk, HDF5's own driver fails again while closing, and can crash.
    with path.open("w+b") as stream, h5py.File(stream, "w") as file:
        file.attrs.update(
            format=FORMAT, provenance=json.dumps(provenance), point_channels=point_channels or 0
        )
        file.attrs["input"] = provenance.get("input", "frames")
        file.create_dataset("ids", data=[item.id for item in items], dtype=h5py.string_dtype())
        file.create_dataset("video", data=[item.stimulus for item in items], dtype=h5py.string_dtype())
        file["start_frame"] = [item.start for item in items]
        for name, array in (pca or {}).items():
            file[f"pca/{name}"] = array
        blocks = iter(blocks)
        first = next(blocks)
        dtype = np.float16 if first.values.dtype == np.float16 else np.float32
        values = file.create_dataset("features", (count, *shape), dtype)
        coordinates = file.create_dataset("coordinates", (count, tokens, 4), np.float32)
        coordinates.attrs["columns"] = COORDINATES
        mask = np.zeros((count, tokens), bool)
        start = 0
        for block in chain([first], blocks):
            block = pad_tokens(block, tokens)
            rows = slice(start, start + len(block.values))
            values[rows] = block.values
            coordinates[rows] = block.coordinates
            mask[rows] = block.mask
            start = rows.stop
        assert start == count
        if not mask.all():
            file["mask"] = mask


def pad_tokens(block: Tokens, tokens: int) -> Tokens:
    """A block with `tokens` tokens, a mask, and coordinates for each item. Padding is zero."""
    count, have, _ = block.values.shape
    mask = np.zeros((count, tokens), bool)
    mask[:, :have] = True if block.mask is None else block.mask
    coordinates = np.full((count, tokens, 4), np.nan, np.float32)
    coordinates[:, :have] = np.nan if block.coordinates is None else block.coordinates
    if mask.all():
        return Tokens(block.values, coordinates, mask)
    values = np.zeros((count, tokens, block.values.shape[2]), block.values.dtype)
    values[:, :have] = block.values
    values[~mask] = 0
    coordinates[~mask] = np.nan
    return Tokens(values, coordinates, mask)
