"""A token is a place's history: the tokens of one cell or object at several times become one.

The joined token holds the place's features at the last moment seen. Beside them stands how much they have
changed since each earlier moment, and how much a dynamics model expects them to change by each imagined one.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from readoutbench.datasets import Item
from readoutbench.models.pooling import cell_shares
from readoutbench.store import check_width
from readoutbench.tokens import COORDINATES, Tokens

# Beyond so many changes, neighbouring moments are averaged, which keeps tokens narrow.
MOST_EARLIER = 3
MOST_IMAGINED = 2
TIME_ROUNDING = 1e-4  # seconds


class Changes(NamedTuple):
    """How many changes stand beside the last moment seen. It is the same for all of a layer's items."""

    earlier: int = 0
    imagined: int = 0

    @property
    def blocks(self) -> int:
        """How many times wider a joined token is than the model's own."""
        return 1 + self.earlier + self.imagined


@dataclass(frozen=True)
class _Histories:
    """The places of an item that have equally many moments. Arrays hold token numbers, a row for a place."""

    places: np.ndarray  # (places,): the number of each one's joined token
    earlier: np.ndarray  # (places, moments)
    last: np.ndarray  # (places,)
    imagined: np.ndarray  # (places, moments)


@lru_cache(maxsize=32)
def _trace(coordinates: bytes, mask: bytes, now: float) -> list[_Histories]:
    """Follow each place through an item's tokens. Moments after `now` are imagined."""
    rows = np.frombuffer(coordinates, np.float32).reshape(-1, len(COORDINATES))
    rows = np.nan_to_num(rows, nan=-1.0).tolist()
    tokens_at: dict[tuple[float, ...], list[int]] = defaultdict(list)
    turns: Counter[tuple[float, float]] = Counter()
    for token in np.flatnonzero(np.frombuffer(mask, bool)).tolist():
        time, row, column, thing = rows[token]
        # Outside a grid, tokens that their coordinates do not tell apart are told apart by their order.
        turn = turns[time, thing] if row < 0 else 0
        turns[time, thing] += row < 0
        tokens_at[row, column, thing, turn].append(token)

    alike: dict[tuple[int, int], dict[int, list[int]]] = defaultdict(dict)
    for place, tokens in enumerate(tokens_at.values()):
        tokens.sort(key=lambda token: rows[token][0])
        seen = sum(rows[token][0] <= now for token in tokens)
        # A place that is only ever imagined has its history there.
        alike[seen or len(tokens), len(tokens)][place] = tokens
    found = []
    for (seen, _), by_place in alike.items():
        moments = np.array(list(by_place.values()))
        places = np.array(list(by_place))
        found.append(_Histories(places, moments[:, : seen - 1], moments[:, seen - 1], moments[:, seen:]))
    return found


def _traced(tokens: Any, items: Sequence[Item]) -> list[list[_Histories]]:
    found = []
    for coordinates, mask, item in zip(tokens.coordinates, tokens.mask, items, strict=True):
        now = item.times[-1] + TIME_ROUNDING if item.rollout else math.inf
        found.append(_trace(coordinates.astype(np.float32).tobytes(), mask.tobytes(), now))
    return found


def _longest(traced: Sequence[Sequence[_Histories]]) -> Changes:
    every = [histories for item in traced for histories in item]
    earlier = max((histories.earlier.shape[1] for histories in every), default=0)
    imagined = max((histories.imagined.shape[1] for histories in every), default=0)
    return Changes(earlier, imagined)


def changes_in(tokens: Tokens, items: Sequence[Item]) -> Changes:
    """As many changes as the longest history among these items has, up to the limits."""
    longest = _longest(_traced(tokens, items))
    return Changes(min(longest.earlier, MOST_EARLIER), min(longest.imagined, MOST_IMAGINED))


def _resampled(changes: np.ndarray, count: int) -> np.ndarray:
    """(places, moments, width) to (places, count, width). Together they weigh as much as one would."""
    if changes.shape[1] == count == 1:
        return changes
    return cell_shares(changes.shape[1], count) / np.float32(math.sqrt(count)) @ changes


def join(
    tokens: Tokens, items: Sequence[Item], changes: Changes, point_channels: int | None = None
) -> Tokens:
    """One token for each place, `changes.blocks` times as wide, with the coordinates of its last moment seen.

    `tokens` has a mask, and coordinates for each item. Where a token is a set of points, each point's
    history stays together.
    """
    traced = _traced(tokens, items)
    if changes.blocks == 1 and _longest(traced) == Changes():
        return tokens
    most = max(sum(len(histories.places) for histories in item) for item in traced)
    width = tokens.values.shape[2]
    check_width(most, changes.blocks * width, "With its moments joined, the layer")
    values = np.zeros((len(items), most, changes.blocks, width), np.float32)
    coordinates = np.full((len(items), most, len(COORDINATES)), np.nan, np.float32)
    mask = np.zeros((len(items), most), bool)
    first_imagined = 1 + changes.earlier
    for row, item in enumerate(traced):
        own = tokens.values[row]
        for histories in item:
            places = histories.places
            last = own[histories.last][:, None]
            values[row, places, :1] = last
            if changes.earlier and histories.earlier.size:
                since = last - own[histories.earlier]
                values[row, places, 1:first_imagined] = _resampled(since, changes.earlier)
            if changes.imagined and histories.imagined.size:
                until = own[histories.imagined] - last
                values[row, places, first_imagined:] = _resampled(until, changes.imagined)
            coordinates[row, places] = np.asarray(tokens.coordinates)[row, histories.last]
            mask[row, places] = True
    if point_channels:
        values = values.reshape(len(items), most, changes.blocks, -1, point_channels).swapaxes(2, 3)
    return Tokens(values.reshape(len(items), most, -1), coordinates, mask)
