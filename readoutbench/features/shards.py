"""Features on their way to the cache, shard by shard: memory stays flat, and a killed run resumes.

The leading part's first shards set the *basis*: the length of a history, and the PCA. Each shard is joined
and aligned on that basis before it is saved.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from readoutbench.cache import cache_root, digest, file_digest, is_whole, seal_path, sealed
from readoutbench.errors import UserError
from readoutbench.features.encoding import one_width
from readoutbench.features.histories import Changes, changes_in, join
from readoutbench.features.parts import Part, Shard
from readoutbench.features.pca import fit_sample, is_enough, project
from readoutbench.prefetch import prefetch
from readoutbench.progress import progress
from readoutbench.protocols import Alignment
from readoutbench.store import FeatureFile, write_features
from readoutbench.store.stacked import Stacked
from readoutbench.tokens import Tokens


@dataclass(frozen=True)
class Reduction:
    """What is done to a model's tokens before they are stored."""

    alignment: Alignment | None = None  # None where there is no PCA
    joins: bool = False  # whether each place's moments become one token
    point_channels: int | None = None

    def key(self) -> list[object]:
        pca = [self.alignment.width, self.alignment.over] if self.alignment else None
        return [pca, self.joins, self.point_channels]


class LayerWriter:
    """One layer's files, one for each part, in the cache or in the making."""

    def __init__(self, layer: str, parts: Sequence[Part], reduction: Reduction) -> None:
        self.layer = layer
        self.parts = parts
        self.reduction = reduction
        self.changes: Changes | None = None
        self.pca: Mapping[str, np.ndarray] = {}
        self._held: list[tuple[Shard, Tokens]] = []  # shards that wait for the PCA
        self._basis_file = cache_root() / "features" / f"{parts[0].key}-{digest(layer)[:8]}.npz"
        # It is in every file's name, because a PCA that is fitted again elsewhere may differ.
        self._basis_key: str | None = None
        if not (reduction.alignment or reduction.joins):
            self.changes = Changes()
            self._basis_key = ""
        elif is_whole(self._basis_file):
            with np.load(self._basis_file) as saved:
                self.pca = dict(saved)
            self.changes = Changes(*self.pca.pop("changes").tolist())
            self._basis_key = file_digest(self._basis_file)
        known = self._basis_key is not None
        self.missing = {part.key: part for part in parts if not (known and is_whole(self._path(part)))}

    def _path(self, part: Part) -> Path:
        return cache_root() / "features" / f"{part.key}-{digest(self.layer, self._basis_key)[:12]}.h5"

    def _shard_path(self, part: Part, shard: Shard) -> Path:
        return cache_root() / "shards" / f"{digest([item.id for item in shard])}-{self._path(part).name}"

    def features(self) -> FeatureFile:
        """The finished files, as one."""
        files = [FeatureFile(self._path(part)) for part in self.parts]
        one_width(self.layer, {file.width for file in files})
        return files[0] if len(files) == 1 else Stacked(files)

    def lacks(self, part: Part, shard: Shard) -> bool:
        if part.key not in self.missing:
            return False
        return self._basis_key is None or not is_whole(self._shard_path(part, shard))

    def add(self, part: Part, shard: Shard, tokens: Tokens, device: str) -> None:
        if part.key not in self.missing:
            return
        if self.changes is None:
            self.changes = changes_in(tokens, shard) if self.reduction.joins else Changes()
        if self.reduction.joins:
            tokens = join(tokens, shard, self.changes, self.reduction.point_channels)
        self._held.append((shard, tokens))
        if self._basis_key is None:
            alignment = self.reduction.alignment
            sample = [tokens for _, tokens in self._held]
            if alignment and shard is not part.shards[-1] and not is_enough(sample, alignment):
                return
            self._set_basis(sample, device)
        while self._held:
            self._save(part, *self._held.pop(0), device)

    def _set_basis(self, sample: Sequence[Tokens], device: str) -> None:
        if self.reduction.alignment:
            inputs = one_width(self.layer, {tokens.values.shape[2] for tokens in sample})
            self.pca = fit_sample(sample, self.reduction.alignment, device) | {"inputs": np.asarray(inputs)}
        with sealed(self._basis_file) as draft:
            np.savez(draft, changes=np.array(self.changes), **self.pca)  # type: ignore[arg-type]
        self._basis_key = file_digest(self._basis_file)

    def _save(self, part: Part, shard: Shard, tokens: Tokens, device: str) -> None:
        if self.reduction.alignment:
            one_width(self.layer, {tokens.values.shape[2], int(self.pca["inputs"])})
            tokens = project(tokens, self.pca, self.reduction.alignment, device)
        with sealed(self._shard_path(part, shard)) as draft:
            write_features(draft, shard, [tokens], tokens.values.shape[1:], {})

    def finish(self, started: float, origin: Mapping[str, Any]) -> None:
        """Gather each missing part's shards into its file."""
        for part in self.missing.values():
            paths = [self._shard_path(part, shard) for shard in part.shards]
            try:
                self._gather(part, paths, started, origin)
            except (UserError, OSError):
                # Where locks do not span nodes, another job may have finished it, and cleared its shards.
                if not is_whole(self._path(part)):
                    raise
            for path in paths:
                seal_path(path).unlink(missing_ok=True)
                path.unlink(missing_ok=True)
            started = time.monotonic()

    def _gather(self, part: Part, paths: Sequence[Path], started: float, origin: Mapping[str, Any]) -> None:
        assert self.changes is not None
        files = [FeatureFile(path) for path in paths]
        shape = max(file.tokens for file in files), one_width(self.layer, {file.width for file in files})
        blocks = (file.take(ids, file.dtype) for file in files for ids in file.blocks(file.ids))
        provenance = {**origin, "layer": self.layer, "changes": self.changes._asdict()}
        channels = self.reduction.point_channels
        joined_channels = channels * self.changes.blocks if channels else None
        pca = {name: array for name, array in self.pca.items() if name != "inputs"}
        with sealed(self._path(part), started) as draft:
            write_features(draft, part.items, blocks, shape, provenance, joined_channels, pca)


def write_layers(
    writers: Sequence[LayerWriter],
    produce: Callable[[Sequence[Shard]], Iterator[Mapping[str, Tokens]]],
    device: str,
    origin: Callable[[], Mapping[str, Any]] = dict,
) -> None:
    """Finish each layer's files. One shard is aligned and saved while `produce` makes the next.

    `origin()` says where the features come from, some of which is known only once they are made.
    """
    from readoutbench.models.devices import resolve_device

    started = time.monotonic()
    device = resolve_device(device)
    every = [(part, shard) for part in writers[0].parts for shard in part.shards]
    needed = [(part, shard) for part, shard in every if any(one.lacks(part, shard) for one in writers)]
    shards = [shard for _, shard in needed]

    def save(part: Part, shard: Shard, found: Mapping[str, Tokens]) -> None:
        for writer in writers:
            writer.add(part, shard, found[writer.layer], device)

    with progress("Encoding", sum(map(len, shards))) as advance, ThreadPoolExecutor(1) as saver:
        saving: Future[None] = saver.submit(lambda: None)
        for (part, shard), found in zip(needed, produce(shards), strict=True):
            saving.result()
            saving = saver.submit(save, part, shard, found)
            advance(len(shard))
        saving.result()
    stated = origin()
    list(prefetch(lambda writer: writer.finish(started, stated), writers))
