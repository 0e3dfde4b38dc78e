"""What a run would cost: what the cache lacks, from the dataset's own figures and a timed sample of items."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from readoutbench.cache import cache_root, is_whole
from readoutbench.datasets import Item
from readoutbench.errors import UserError
from readoutbench.features.encoding import encode_items
from readoutbench.features.histories import changes_in, join
from readoutbench.features.representations import as_shown
from readoutbench.models.hub import Repository
from readoutbench.models.weights import HUB_REFERENCE
from readoutbench.pipeline.keys import result_names
from readoutbench.pipeline.planning import Job
from readoutbench.pipeline.preparation import Preparation, choose_readouts, prepare
from readoutbench.protocols import Alignment
from readoutbench.registry import find_rep, find_task, is_feature_file
from readoutbench.registry.data import find_provider
from readoutbench.settings import Settings, several

SAMPLE_ITEMS = 24
COORDINATE_BYTES = 16  # for each token
# One readout on one layer: a start, and a time for each number, between our linear readout and transformer.
FIT_SECONDS = 0.5
FIT_SECONDS_A_NUMBER = 7e-8


@dataclass(frozen=True)
class Cost:
    seconds: float
    disk_bytes: int
    download_bytes: int
    notes: tuple[str, ...] = ()


def _frames(items: Sequence[Item]) -> int:
    return len({(item.stimulus, frame) for item in items for frame in item.frames})


def _file(rows: int, shape: Sequence[int], alignment: Alignment | None, parts: int) -> tuple[int, int]:
    """A layer's bytes, and its count of numbers. Aligned tokens are kept in half precision."""
    tokens, width = shape
    each = 4
    pca = 0
    if alignment:
        if alignment.over == "tokens":
            each = 2
        else:
            width *= tokens
            tokens = 1
        pca = 4 * width * alignment.width * parts
        width = alignment.width
    return rows * tokens * (width * each + COORDINATE_BYTES) + pca, rows * tokens * width


def _encoding(prepared: Preparation, layers: Sequence[str]) -> tuple[float, int, list[int]]:
    """Seconds, bytes, and each layer's count of numbers, scaled up from a few items."""
    rep = prepared.rep
    alignment = prepared.alignment
    assert rep
    items = as_shown(rep, prepared.items, prepared.settings)
    for sample in (items[:2], items[-SAMPLE_ITEMS:]):  # the first loads the model
        started = time.monotonic()
        found = encode_items(rep, sample, layers, prepared.grid, prepared.settings, prepared.even)
    seconds = (time.monotonic() - started) * _frames(items) / _frames(sample)
    if prepared.protocol.alignment.joins:
        found = {layer: join(one, sample, changes_in(one, sample)) for layer, one in found.items()}
    parts = len(prepared.extraction().parts)
    sizes, numbers = zip(
        *(_file(len(items), one.values.shape[1:], alignment, parts) for one in found.values()), strict=True
    )
    # A layer's shards and its finished file are on disk together for a moment.
    return seconds, sum(sizes) + max(sizes), list(numbers)


def _work(prepared: Preparation, readouts: int, making: Cost, known: bool) -> Cost:
    """Features and fits. `making` is the dataset's cost; `known`, whether the weights are the run's own."""
    rep = prepared.rep
    files = {"features": prepared.supplied}
    if rep:
        extraction = prepared.extraction()
        cached = {layer: extraction.cached(layer) for layer in prepared.layers} if known else {}
        files = {layer: file for layer, file in cached.items() if file}
    seconds = 0.0
    disk = 0
    numbers = list[int]()
    if missing := [layer for layer in prepared.layers if layer not in files]:
        seconds, disk, numbers = _encoding(prepared, missing)
    elif rep:
        making = Cost(0, 0, 0, ("Where features are cached, only the fitting of readouts is counted.",))
    numbers += [len(file.ids) * file.tokens * file.width for file in files.values()]
    seconds += readouts * sum(FIT_SECONDS + FIT_SECONDS_A_NUMBER * count for count in numbers)
    return replace(making, seconds=making.seconds + seconds, disk_bytes=making.disk_bytes + disk)


def _cost(figures: Mapping[str, float], notes: Sequence[str]) -> Cost:
    disk, download = (int(figures.get(name, 0)) for name in ("disk_bytes", "download_bytes"))
    return Cost(figures.get("seconds", 0), disk, download, tuple(notes))


def estimate(rep: Any, task: str, readout: Any = (), **settings: Any) -> Cost:
    """Rough time, disk and downloads for what a run has left to do. It fetches and trains nothing."""
    found = find_task(task)
    chosen = Settings.of(**settings)
    readouts = choose_readouts(found, several(readout), chosen)
    notes = []
    weights = 0
    learns = False
    if hub := HUB_REFERENCE.fullmatch(chosen.weights or ""):
        weights = Repository(hub["repo"] + (hub["revision"] or "")).download_bytes(hub["file"])
    if not (weights or is_feature_file(rep)):
        model = find_rep(rep, chosen)
        weights = model.download_bytes()
        learns = bool(model.trained and not (chosen.weights or chosen.untrained))
        if learns:
            notes.append(
                "A model that learns here is trained once; neither that time nor its cache is counted."
            )

    cost = _cost(find_provider(found, chosen).estimate(chosen), notes)
    if cost.download_bytes:
        unknown = "The model's time is not counted, because the dataset is still to be fetched."
        cost = replace(cost, notes=(*notes, unknown))
    elif weights or learns:
        # Random weights take as long as real ones, and need no download.
        chosen = replace(chosen, weights=None)
        with suppress(UserError):
            random = replace(chosen, untrained=True)
            find_rep(rep, random)
            chosen = random
        cost = _work(prepare(rep, found, chosen), len(readouts), cost, known=False)
    else:
        prepared = prepare(rep, found, chosen)
        job = Job(rep, task, (), chosen)
        names = result_names(prepared, job, readouts)
        left = sum(not is_whole(cache_root() / "scores" / name) for name in names)
        if not left:
            return Cost(0, 0, 0, ("A run whose results are cached costs nothing.",))
        cost = _work(prepared, left, cost, known=True)
    return replace(cost, disk_bytes=cost.disk_bytes + weights, download_bytes=cost.download_bytes + weights)
