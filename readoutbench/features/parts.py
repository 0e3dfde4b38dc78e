"""How items are divided: into parts, which are cached one by one, and shards, which are encoded one by one.

The order is fixed, and owes nothing to how files were listed.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, islice

from readoutbench.cache import digest
from readoutbench.datasets import Item, items_digest
from readoutbench.features.pca import FEWEST_ITEMS

Shard = Sequence[Item]
# Of pixels: 128 frames of 224 x 224. A network's features take about ten times as much.
SHARD_BYTES = 128 * 3 * 224**2
MOST_SHARD_FRAMES = 1024
SAMPLED_OF_A_STIMULUS = 4
# The leading part is this share of the training stimuli, and at least this many.
LEADING_SHARE = 1 / 3
FEWEST_LEADING = 768
# A group of up to so many stimuli is encoded together, since twins and the like share frames.
SMALL_GROUP = 4


@dataclass(frozen=True)
class Part:
    """Items of one split. The first of a dataset's parts leads: PCA is fitted on it."""

    key: str  # changes with its items, with the leading part's, and with whatever else shapes their features
    shards: Sequence[Shard]

    @property
    def items(self) -> list[Item]:
        return [item for shard in self.shards for item in shard]


def _by_stimulus(items: Sequence[Item]) -> list[list[Item]]:
    """Each stimulus's items, with the stimuli shuffled."""
    sizes = Counter({item.stimulus: item.group for item in items}.values())

    def place(item: Item) -> tuple[object, ...]:
        together = item.group if item.group and sizes[item.group] <= SMALL_GROUP else item.stimulus
        return digest(together), item.stimulus, item.frames, item.id

    return [list(same) for _, same in groupby(sorted(items, key=place), lambda item: item.stimulus)]


def _sample_first(stimuli: Sequence[Sequence[Item]]) -> list[Item]:
    """PCA's sample is the first items, so those are a few from each of many stimuli, however long these are.

    The item with the most frames is the very first, because it sets the length of a history.
    """
    items = [item for own in stimuli for item in own]
    longest = max(items, key=lambda item: len(item.frames))
    sampled: set[str] = set()
    for own in islice(stimuli, FEWEST_ITEMS):
        step = math.ceil(len(own) / SAMPLED_OF_A_STIMULUS)
        sampled.update(item.id for item in own[::step])
    return sorted(items, key=lambda item: (item is not longest, item.id not in sampled))


def _group(item: Item) -> str:
    return item.group or item.stimulus


def cut_shards(items: Sequence[Item], frame_bytes: int) -> list[list[Item]]:
    """Runs of items, cut between groups unless one is long, since neighbouring items share frames."""
    most_frames = min(SHARD_BYTES / frame_bytes, MOST_SHARD_FRAMES)
    shards: list[list[Item]] = [[]]
    frames = 0
    for item in items:
        continues = bool(shards[-1]) and _group(item) == _group(shards[-1][-1])
        if frames >= (2 * most_frames if continues else most_frames):
            shards.append([])
            frames = 0
        shards[-1].append(item)
        frames += len(item.frames)
    return shards


def cut_parts(items: Sequence[Item], key: str, frame_bytes: int, trial: bool) -> list[Part]:
    """The training items and then each other split's or, without training items, all as one.

    So datasets that differ only in their test stimuli share all other parts. With `trial`, a large training
    split is two parts, and layers can be tried on the first.
    """
    train = _by_stimulus([item for item in items if item.split == "train"])
    if not train:
        groups = [_sample_first(_by_stimulus(items))]
    else:
        count = max(FEWEST_LEADING, math.ceil(len(train) * LEADING_SHARE))
        if not trial or len(train) - count < count / 2:
            count = len(train)
        others = sorted({item.split for item in items} - {"train"}, reverse=True)
        later = [train[count:]]
        later += [_by_stimulus([item for item in items if item.split == split]) for split in others]
        groups = [_sample_first(train[:count])]
        groups += [[item for own in stimuli for item in own] for stimuli in later if stimuli]
    contents = [[items_digest(group), digest([item.id for item in group])] for group in groups]
    return [
        Part(digest(key, contents[0], content), cut_shards(group, frame_bytes))
        for group, content in zip(groups, contents, strict=True)
    ]
