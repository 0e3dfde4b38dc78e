"""Cached extraction: which files hold a model's features, and making those that are missing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from readoutbench.adapting import as_representation
from readoutbench.cache import cache_root, digest, is_whole, locked, package_version
from readoutbench.cache.code import code_digest
from readoutbench.cache.fingerprint import merely_running
from readoutbench.datasets import Item, items_digest
from readoutbench.features.encoding import encode_shards
from readoutbench.features.frames import JoinedFrames, frame_id
from readoutbench.features.representations import identity, provenance
from readoutbench.features.shards import LayerWriter, cut_shards, write_layers
from readoutbench.protocols import Alignment, Representation
from readoutbench.settings import Settings
from readoutbench.store import FeatureFile

SHARD_FRAMES = {"images": 128, "clips": 256, "scenes": 2048}


def reader_digest() -> str:
    """A key for what turns files into pixels."""
    return digest(code_digest("readoutbench.files.videos"), package_version("pillow"), package_version("av"))


def applied(alignment: Alignment | None, point_channels: int | None) -> Alignment | None:
    """Sets of points keep their form: the readout's point-wise MLP stands in place of PCA."""
    return None if point_channels and alignment and alignment.over == "tokens" else alignment


def stored_items(rep: Representation, items: Sequence[Item], alignment: Alignment | None) -> Sequence[Item]:
    """What has a row in the file. An image model's frames are stored once, however many items share them."""
    if (
        rep.needs != "images"
        or (alignment and alignment.over == "items")
        or all(len(i.frames) == 1 for i in items)
    ):
        return items
    frames = {frame_id(item, frame): (item, frame) for item in items for frame in item.frames}
    return [replace(item, id=name, frames=(frame,), times=(0.0,)) for name, (item, frame) in frames.items()]


def alignment_key(alignment: Alignment | None, items: Sequence[Item]) -> list[object] | None:
    """What a PCA depends on, besides the features."""
    if alignment is None:
        return None
    return [alignment.width, alignment.over, sorted(i.id for i in items if i.split == "train")]


def feature_paths(
    rep: Representation,
    items: Sequence[Item],
    layers: Sequence[str],
    grid: int,
    settings: Settings,
    alignment: Alignment | None = None,
    even: bool = False,
) -> dict[str, Path]:
    """Where each layer's features are, or will be, in the cache."""
    alignment = applied(alignment, rep.point_channels)
    pca = alignment_key(alignment, items)
    code = code_digest(__name__), reader_digest()
    key = digest(identity(rep), items_digest(items), grid, even, settings.precision, pca, code)
    return {layer: cache_root() / "features" / f"{key}-{digest(layer)[:8]}.h5" for layer in layers}


def extract_items(
    rep: Representation,
    items: Sequence[Item],
    layers: Sequence[str],
    grid: int,
    settings: Settings,
    alignment: Alignment | None = None,
    even: bool = False,
    before: Callable[[], object] = lambda: None,
) -> dict[str, FeatureFile]:
    """Each layer's features, raw or aligned. What the cache lacks comes from one pass, after `before()`."""
    rep = as_representation(rep)
    paths = feature_paths(rep, items, layers, grid, settings, alignment, even)
    alignment = applied(alignment, rep.point_channels)
    stored = stored_items(rep, items, alignment)
    if not all(map(is_whole, paths.values())):
        with locked(paths[layers[0]].stem.partition("-")[0]):
            shards = cut_shards(stored, SHARD_FRAMES[rep.needs])
            origin = {"model": provenance(rep), "grid": grid, "precision": settings.precision}
            origin["input"] = "scene" if rep.needs == "scenes" else "frames"
            writers = {
                layer: LayerWriter(path, shards, alignment, origin | {"layer": layer}, rep.point_channels)
                for layer, path in paths.items()
                if not is_whole(path)
            }
            if writers:
                with merely_running(rep.given):
                    before()
                    encode = partial(
                        encode_shards, rep, layers=list(writers), grid=grid, settings=settings, even=even
                    )
                    write_layers(writers, encode, settings.device, lambda: {"ran_as": rep.ran_as()})
    return {
        layer: FeatureFile(path) if stored is items else JoinedFrames(path, items)
        for layer, path in paths.items()
    }
