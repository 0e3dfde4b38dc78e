"""Features that were made elsewhere, joined to a task's items by id."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from readoutbench.cache import digest, file_digest, locked
from readoutbench.cache.code import code_digest
from readoutbench.datasets import Dataset, Item
from readoutbench.errors import UserError, some
from readoutbench.features.extraction import USUAL_FRAME_BYTES, applied, has_trial
from readoutbench.features.parts import SHARD_BYTES, cut_parts
from readoutbench.features.shards import LayerWriter, Reduction, write_layers
from readoutbench.protocols import Alignment, Tokens
from readoutbench.store import FeatureFile, pad_tokens, write_features
from readoutbench.store.hdf5 import member, open_plain

MOST_SHARD_BYTES = 2**28  # of features


def _stored_pca(file: h5py.File) -> dict[str, np.ndarray]:
    return {name: array[()] for name, array in (member(file, "pca") or {}).items()}


def _is_square(count: int) -> bool:
    return count > 1 and math.isqrt(count) ** 2 == count


def _moments(item: Item, tokens: int, grid: int | None, joins: bool) -> Sequence[float]:
    """The times among which the tokens of a file without coordinates are divided."""
    count = len(item.times)
    each, left_over = divmod(tokens, count)
    if left_over or (grid and tokens == grid**2):
        return item.times[-1:]
    if grid or count == 1 or each == 1 or not _is_square(tokens):
        return item.times
    if not _is_square(each):
        return item.times[-1:]
    if joins:
        raise UserError(
            f"The file's {tokens} tokens may be one map, or a map for each of {count} frames; give --grid "
            f"{math.isqrt(tokens)} for the first, --grid {math.isqrt(each)} for the second, or `coordinates`."
        )
    return item.times


def assumed_coordinates(item: Item, tokens: int, grid: int | None, joins: bool = False) -> np.ndarray:
    """(tokens, 4) for a file that gives none: frame by frame, and a frame's grid row by row, if they fit."""
    times = _moments(item, tokens, grid, joins)
    each = tokens // len(times)
    coordinates = np.full((len(times), each, 4), np.nan, np.float32)
    coordinates[..., 0] = np.array(times)[:, None]
    # Without a grid from the user, a square number of tokens is a square of cells.
    grid = grid or math.isqrt(each)
    if each > 1 and each == grid**2:
        coordinates[..., 1:3] = (np.indices((grid, grid)).reshape(2, -1).T + 0.5) / grid
    elif each > 1:
        coordinates[..., 3] = np.arange(each)
    return coordinates.reshape(tokens, 4)


def has_separate_frames(supplied: FeatureFile) -> bool:
    """Whether the file was aligned before a place's moments were joined, which cannot be made up for."""
    if not supplied.aligned:
        return False
    times = supplied.coordinates(supplied.ids[:1])[0, :, 0]
    return len(np.unique(times[np.isfinite(times)])) > 1


def export(features: FeatureFile, items: Sequence[Item], path: Path, dataset: Dataset | None) -> None:
    """Write a file for users: float32, with a row for each item.

    It records which dataset its ids belong to, since other sizes, renderers and splits use the same ones.
    """
    items = sorted(items, key=lambda item: item.id)
    with open_plain(features.path) as file:
        pca = _stored_pca(file)
    blocks = map(features.take, features.blocks([item.id for item in items]))
    shape = (features.tokens, features.width)
    write_features(path, items, blocks, shape, json.loads(features.provenance), features.point_channels, pca)
    if dataset:
        with path.open("r+b") as stream, h5py.File(stream, "r+") as file:
            file.attrs["dataset"] = dataset.describe()


def check_match(supplied: FeatureFile, items: Sequence[Item], dataset: Dataset) -> None:
    """Refuse a file that lacks an item, or says that its rows of those ids show something else."""
    supplied.require(item.id for item in items)
    with open_plain(supplied.path) as file:
        made_for = str(file.attrs.get("dataset", dataset.describe()))
        stored = member(file, "start_frame")
        usable = isinstance(stored, h5py.Dataset) and stored.shape == (len(supplied.ids),)
        starts = dict(zip(supplied.ids, stored[()].tolist(), strict=True)) if usable else {}
    if made_for != dataset.describe():
        raise UserError(
            f"{supplied.path} was extracted for other data ({made_for}) than {dataset.name} "
            f"({dataset.describe()}); give the options that made it or, if an earlier "
            "release did, extract it again."
        )
    if moved := [item.id for item in items if starts.get(item.id, item.start) != item.start]:
        raise UserError(
            f"{supplied.path} has other frames than the task for: {some(moved)}. "
            "Extract with --task, which cuts videos as the task does."
        )


def stated_origin(supplied: FeatureFile, converted_from: Path | None = None) -> dict[str, Any]:
    """`model` and, if the file gives one, `precision`, for a result's provenance."""
    weights = f"features from a file (sha256 {file_digest(converted_from or supplied.path)[:12]})"
    try:
        stated = json.loads(supplied.provenance)
        return {
            "model": {"weights": f"{weights}: {stated['model']['weights']}"},
            "precision": str(stated["precision"]),
        }
    except (ValueError, KeyError, TypeError):
        return {"model": {"weights": weights}}


def adopt(
    supplied: FeatureFile,
    items: Sequence[Item],
    grid: int | None,
    alignment: Alignment | None = None,
    device: str = "cpu",
    joins: bool = False,
) -> FeatureFile:
    """A checked copy of the items' rows in the cache: joined and aligned, unless the file is aligned."""
    supplied.require(item.id for item in items)
    channels = supplied.point_channels
    reduction = Reduction() if supplied.aligned else Reduction(applied(alignment, channels), joins, channels)

    def checked(shard: Sequence[Item]) -> dict[str, Tokens]:
        ids = [item.id for item in shard]
        block: Any = supplied.take(ids)
        usable = (np.isfinite(block.values).all(2) | ~block.mask).all(1) & block.mask.any(1)
        if not usable.all():
            raise UserError(
                f"{supplied.path} holds NaN, infinite or wholly masked features for: "
                f"{some(np.array(ids)[~usable])}. Compute them again."
            )
        if not supplied.has_coordinates:
            assumed = [assumed_coordinates(item, supplied.tokens, grid, reduction.joins) for item in shard]
            block = replace(block, coordinates=np.stack(assumed))
        return {"features": pad_tokens(block, supplied.tokens)}

    # Shards are a model's, which gives the same PCA, unless these features are too wide for that.
    item_bytes = 4 * supplied.tokens * supplied.width
    wide_frame_bytes = item_bytes / min(len(item.frames) for item in items) * SHARD_BYTES / MOST_SHARD_BYTES
    frame_bytes = max(USUAL_FRAME_BYTES, math.ceil(wide_frame_bytes))
    key = digest(file_digest(supplied.path), grid, reduction.key(), code_digest(__name__))
    parts = cut_parts(items, key, frame_bytes, has_trial(alignment))
    with locked(parts[0].key):
        writer = LayerWriter("features", parts, reduction)
        if supplied.aligned:  # the copy must say so too, or the linear readout would whiten it
            with open_plain(supplied.path) as file:
                writer.pca = _stored_pca(file)
        if writer.missing:
            write_layers([writer], lambda shards: map(checked, shards), device)
    return writer.features()
