"""Cached extraction: which files hold a model's features, and making those that are missing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from readoutbench.adapting import as_representation
from readoutbench.cache import digest, locked, package_version
from readoutbench.cache.code import code_digest
from readoutbench.cache.fingerprint import merely_running
from readoutbench.datasets import Item
from readoutbench.features.encoding import encode_shards
from readoutbench.features.parts import Part, cut_parts
from readoutbench.features.representations import as_shown, identity, provenance, size_of
from readoutbench.features.shards import LayerWriter, Reduction, write_layers
from readoutbench.protocols import Alignment, Representation
from readoutbench.settings import Settings
from readoutbench.store import FeatureFile

# What a frame counts for in a shard's budget: one of a model that declares no size, and a scene's moment.
USUAL_FRAME_BYTES = 3 * 224**2
SCENE_BYTES = 2**14


def reader_digest() -> str:
    """A key for what turns files into pixels."""
    return digest(code_digest("readoutbench.files.videos"), package_version("pillow"), package_version("av"))


def applied(alignment: Alignment | None, point_channels: int | None) -> Alignment | None:
    """Sets of points keep their form: the readout's point-wise MLP stands in place of PCA."""
    return None if point_channels and alignment and alignment.over == "tokens" else alignment


def has_trial(alignment: Alignment | None) -> bool:
    """Whether layers may be tried on a part of the training items. PCA over whole items needs them all."""
    return alignment is None or alignment.over == "tokens"


def _frame_bytes(rep: Representation) -> int:
    if rep.needs == "scenes":
        return SCENE_BYTES
    size = size_of(rep)
    return 3 * size**2 if size else USUAL_FRAME_BYTES


class Extraction:
    """A model's features of some items: raw or, with `alignment`, aligned; and with `joins`, as histories."""

    def __init__(
        self,
        rep: Representation,
        items: Sequence[Item],
        grid: int,
        settings: Settings,
        alignment: Alignment | None = None,
        even: bool = False,
        joins: bool = False,
    ) -> None:
        self.rep = rep = as_representation(rep)
        self.grid = grid
        self.settings = settings
        self.even = even
        self.reduction = Reduction(applied(alignment, rep.point_channels), joins, rep.point_channels)
        self.items = as_shown(rep, items, settings)
        model = identity(rep), size_of(rep), rep.resizes_itself
        code = code_digest(__name__), reader_digest()
        key = digest(model, grid, even, settings.arithmetic, self.reduction.key(), code)
        self.parts = cut_parts(self.items, key, _frame_bytes(rep), has_trial(alignment))

    @property
    def trial_parts(self) -> list[Part]:
        """The leading part and the validation items. None of them if the training items are one part."""
        splits = [part.shards[0][0].split for part in self.parts]
        return [self.parts[0], self.parts[2]] if splits[:3] == ["train", "train", "validation"] else []

    def cached(self, layer: str, parts: Sequence[Part] = ()) -> FeatureFile | None:
        """The layer's features, if the cache has them."""
        writer = LayerWriter(layer, parts or self.parts, self.reduction)
        return None if writer.missing else writer.features()

    def features(
        self, layers: Sequence[str], before: Callable[[], object] = lambda: None, parts: Sequence[Part] = ()
    ) -> dict[str, FeatureFile]:
        """Each layer's features, of all the parts or of some that start with the leading one.

        What the cache lacks comes from one pass, after `before()`.
        """
        parts = parts or self.parts
        writers = [LayerWriter(layer, parts, self.reduction) for layer in layers]
        if any(writer.missing for writer in writers):
            with locked(parts[0].key):
                # Another process may have made them meanwhile.
                writers = [LayerWriter(layer, parts, self.reduction) for layer in layers]
                self._write([writer for writer in writers if writer.missing], before)
        return {writer.layer: writer.features() for writer in writers}

    def _write(self, writers: Sequence[LayerWriter], before: Callable[[], object]) -> None:
        if not writers:
            return
        rep = self.rep
        settings = self.settings
        layers = [writer.layer for writer in writers]
        encode = partial(encode_shards, rep, layers=layers, grid=self.grid, settings=settings, even=self.even)
        origin: dict[str, Any] = {
            "model": provenance(rep),
            "grid": self.grid,
            "precision": settings.arithmetic,
            "input": "scene" if rep.needs == "scenes" else "frames",
        }
        with merely_running(rep.given):
            before()
            write_layers(writers, encode, settings.device, lambda: origin | {"ran_as": rep.ran_as()})


def extract_items(
    rep: Representation,
    items: Sequence[Item],
    layers: Sequence[str],
    grid: int,
    settings: Settings,
    alignment: Alignment | None = None,
    even: bool = False,
    joins: bool = False,
) -> dict[str, FeatureFile]:
    """Each layer's features, in one call."""
    return Extraction(rep, items, grid, settings, alignment, even, joins).features(layers)
