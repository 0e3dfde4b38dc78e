"""The record, for a result, of what a model was shown."""

from __future__ import annotations

import json
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence

from readoutbench.datasets import Item
from readoutbench.features.representations import as_shown, sampling_of, size_of
from readoutbench.protocols import Representation
from readoutbench.results.seen import Seen
from readoutbench.settings import Settings
from readoutbench.store import FeatureFile


def _imagines(features: FeatureFile) -> bool:
    return bool(json.loads(features.provenance)["changes"]["imagined"])


def _frames_by_stimulus(items: Iterable[Item]) -> dict[str, tuple[int, ...]]:
    frames: dict[str, set[int]] = defaultdict(set)
    for item in items:
        frames[item.stimulus].update(item.frames)
    return {stimulus: tuple(sorted(own)) for stimulus, own in frames.items()}


def seen_by(
    rep: Representation, items: Sequence[Item], settings: Settings, features: Iterable[FeatureFile]
) -> Seen:
    """`items` are as the task cut them, before any control."""
    sampling = sampling_of(rep, settings)
    wanted = sampling.frames or sampling.fewest
    shown = as_shown(rep, items, settings)
    frames = max(len(item.frames) for item in shown)
    by_stimulus = _frames_by_stimulus(item for item in shown if item.split == "test")
    usual = statistics.mode(by_stimulus.values()) if by_stimulus else ()
    clips = [item.times for item in items if len(item.times) > 1]
    gaps = [(times[-1] - times[0]) / (len(times) - 1) for times in clips]
    distinct = [len(set(item.frames)) for item in items]
    # On a task of pictures, no model could be given more.
    short_items = sum(count < wanted for count in distinct) if clips else 0
    return Seen(
        frames=frames,
        seconds_apart=round(statistics.median_low(gaps), 6) if gaps else None,
        size=size_of(rep),
        imagined_seconds=max(item.rollout for item in items) if any(map(_imagines, features)) else 0.0,
        still=frames > 1 and (settings.control == "still" or not clips),
        short_items=short_items,
        fewest_frames=min(distinct),
        usual_frames=list(usual),
        other_frames={stimulus: list(own) for stimulus, own in by_stimulus.items() if own != usual},
    )
