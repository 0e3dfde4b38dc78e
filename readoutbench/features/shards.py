"""Features on their way to the cache, shard by shard: memory stays flat, and a killed run resumes.

Training items come first. PCA is fitted on the first of them, and each shard is aligned before it is saved.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np

from readoutbench.cache import cache_root, digest, is_whole, seal_path, sealed
from readoutbench.datasets import Item
from readoutbench.errors import UserError
from readoutbench.features.encoding import one_width
from readoutbench.features.pca import FEWEST_ITEMS, fit_sample, is_enough, project
from readoutbench.progress import progress
from readoutbench.protocols import Alignment, Tokens
from readoutbench.store import FeatureFile, write_features

Shard = Sequence[Item]
SAMPLED_OF_A_STIMULUS = 4


def cut_shards(items: Sequence[Item], most_frames: int) -> list[list[Item]]:
    """Runs of items, cut between stimuli unless one is long, since neighbouring items share frames.

    Their order is fixed, and owes nothing to how files were listed.
    """
    shards: list[list[Item]] = [[]]
    frames = 0
    ordered = sorted(items, key=lambda one: (one.split != "train", digest(one.stimulus), one.frames, one.id))
    # PCA's sample is the first items, so those are a few from each of many stimuli, however long these are.
    stimuli = (list(same) for _, same in islice(groupby(ordered, lambda one: one.stimulus), FEWEST_ITEMS))
    spread = {item.id for own in stimuli for item in own[:: -(-len(own) // SAMPLED_OF_A_STIMULUS)]}
    for item in sorted(ordered, key=lambda one: (one.split != "train", one.id not in spread)):
        if shards[-1] and frames >= most_frames * (2 if item.stimulus == shards[-1][-1].stimulus else 1):
            shards = [*shards, []]
            frames = 0
        shards[-1].append(item)
        frames += len(item.frames)
    return shards


@dataclass
class LayerWriter:
    """One layer's file in the making."""

    path: Path
    shards: Sequence[Shard]
    alignment: Alignment | None
    origin: Mapping[str, Any]
    point_channels: int | None = None
    held: dict[int, Any] = field(default_factory=dict)  # shards that wait for the PCA
    pca: Mapping[str, np.ndarray] | None = None

    def __post_init__(self) -> None:
        folder = cache_root() / "shards"
        self.pca_file = folder / f"{self.path.stem}.npz"
        self.parts = [
            folder / f"{n}-{digest([i.id for i in one])}-{self.path.name}"
            for n, one in enumerate(self.shards)
        ]
        if self.alignment and is_whole(self.pca_file):
            with np.load(self.pca_file) as saved:
                self.pca = dict(saved)

    def has(self, number: int) -> bool:
        return not (self.alignment and self.pca is None) and is_whole(self.parts[number])

    def add(self, number: int, tokens: Tokens, device: str) -> None:
        self.held[number] = tokens
        if self.alignment and self.pca is None and not self._fit(self.alignment, number, device):
            return
        for waiting in sorted(self.held):
            tokens = self.held.pop(waiting)
            if self.alignment and self.pca:
                one_width(self.origin["layer"], {tokens.values.shape[2], int(self.pca["inputs"])})
                tokens = project(tokens, self.pca, self.alignment, device)
            with sealed(self.parts[waiting]) as draft:
                write_features(draft, self.shards[waiting], [tokens], tokens.values.shape[1:], {})

    def _fit(self, alignment: Alignment, latest: int, device: str) -> bool:
        """On the training items so far, once they are enough or there are no more. Without any, on any."""
        split = self.shards[0][0].split
        counts = [
            sum(split != "train" or item.split == split for item in shard)
            for shard in self.shards[: latest + 2]
        ]
        sample = [
            Tokens(one.values[: counts[n]], None, one.mask[: counts[n]]) for n, one in self.held.items()
        ]
        if any(counts[latest + 1 :]) and not is_enough(sample, alignment):
            return False
        inputs = one_width(self.origin["layer"], {tokens.values.shape[2] for tokens in sample})
        self.pca = fit_sample(sample, alignment, device) | {"inputs": np.asarray(inputs)}
        with sealed(self.pca_file) as draft:
            np.savez(draft, **self.pca)  # type: ignore[arg-type]
        return True

    def finish(self, started: float, learnt: Mapping[str, Any]) -> None:
        try:
            parts = [FeatureFile(part) for part in self.parts]
            shape = (
                max(part.tokens for part in parts),
                one_width(self.origin["layer"], {p.width for p in parts}),
            )
            blocks = (part.take(ids, part.dtype) for part in parts for ids in part.blocks(part.ids))
            items = [item for shard in self.shards for item in shard]
            pca = {name: array for name, array in (self.pca or {}).items() if name != "inputs"}
            with sealed(self.path, started) as draft:
                write_features(
                    draft, items, blocks, shape, {**self.origin, **learnt}, self.point_channels, pca
                )
        except (UserError, OSError):
            # Where locks do not span nodes, another job may have finished this file, and cleared its shards.
            if not is_whole(self.path):
                raise
        for part in (*self.parts, self.pca_file):
            seal_path(part).unlink(missing_ok=True)
            part.unlink(missing_ok=True)


def write_layers(
    writers: Mapping[str, LayerWriter],
    produce: Callable[[Sequence[Shard]], Iterator[Mapping[str, Tokens]]],
    device: str,
    learnt: Callable[[], Mapping[str, Any]] = dict,
) -> None:
    """Finish each layer's file. One shard is aligned and saved while `produce` makes the next.

    `learnt()` gives what is known of the features' origin only once they are made.
    """
    from readoutbench.models.devices import resolve_device

    started = time.monotonic()
    device = resolve_device(device)
    shards = next(iter(writers.values())).shards
    numbers = [n for n in range(len(shards)) if not all(writer.has(n) for writer in writers.values())]

    def save(number: int, found: Mapping[str, Tokens]) -> None:
        for layer, writer in writers.items():
            writer.add(number, found[layer], device)

    with (
        progress("Encoding", sum(len(shards[n]) for n in numbers)) as advance,
        ThreadPoolExecutor(1) as saver,
    ):
        saving: Future[None] = saver.submit(lambda: None)
        for number, found in zip(numbers, produce([shards[n] for n in numbers]), strict=True):
            saving.result()
            saving = saver.submit(save, number, found)
            advance(len(shards[number]))
        saving.result()
    for writer in writers.values():
        writer.finish(started, learnt())
