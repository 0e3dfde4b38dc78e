"""Running a representation over items: read, encode each distinct input once, and assemble."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby, islice
from typing import Any

import numpy as np

from readoutbench.adapting import as_representation
from readoutbench.datasets import Item
from readoutbench.errors import UserError
from readoutbench.features.representations import as_shown, native_layer, size_of
from readoutbench.models.preprocessing import resize_square
from readoutbench.prefetch import prefetch
from readoutbench.protocols import Batch, Representation, Tokens
from readoutbench.settings import Settings
from readoutbench.store import check_width, pad_tokens

FRAMES_A_READ = 32


@dataclass(frozen=True)
class _Input:
    """One image, clip or scene, ready to encode."""

    place: Hashable  # (stimulus, frame) of an image; the id of any other item
    content: Hashable  # equal where the model would be given the same thing
    value: Any
    item: Item


def _read(rep: Representation, items: Sequence[Item]) -> list[_Input]:
    """The inputs of some items of one stimulus, whose frames are decoded once."""
    prepare = rep.prepare
    first = items[0]
    numbers = sorted({frame for item in items for frame in item.frames})
    if rep.needs == "scenes":
        scene = first.source.scene(numbers)
        return [_Input(i.id, i.id, prepare(scene.at([numbers.index(n) for n in i.frames])), i) for i in items]
    size = size_of(rep)
    frames = dict(zip(numbers, first.source.frames(numbers, size), strict=True))
    if size and not rep.resizes_itself:
        frames = {number: resize_square(image, size) for number, image in frames.items()}
    if rep.needs == "clips":
        return [_Input(i.id, i.id, prepare(np.stack([frames[n] for n in i.frames])), i) for i in items]
    inputs = []
    prepared = {}
    for number, image in frames.items():
        content = (image.shape, hashlib.sha256(np.ascontiguousarray(image).data).digest())
        if content not in prepared:
            prepared[content] = prepare(image)
        inputs.append(_Input((first.stimulus, number), content, prepared[content], first))
    return inputs


def _reads(items: Sequence[Item]) -> Iterator[list[Item]]:
    for _, same in groupby(items, key=lambda item: item.stimulus):
        together = list(same)
        step = max(1, FRAMES_A_READ // len(together[0].frames))
        yield from (together[start : start + step] for start in range(0, len(together), step))


def _checked(output: Any, layer: str, batch: Batch, inputs: Sequence[_Input]) -> Tokens:
    """One layer of whatever `encode` returned, as finite float32 tokens of the right shape."""
    if isinstance(output, Mapping):
        if layer not in output:
            raise UserError(
                f"The model gave no layer {layer!r}; `encode` must return each of `batch.layers`."
            )
        output = output[layer]
    elif len(batch.layers) > 1:
        raise UserError("Several layers were asked for; `encode` must return a dictionary of them.")
    tokens = output if isinstance(output, Tokens) else Tokens(output)
    values: Any = tokens.values
    values = values.detach().float().cpu().numpy() if hasattr(values, "detach") else np.asarray(values)
    # A model may write its next batch into the same memory, unless that is the array's own and read-only.
    is_frozen = values.flags.owndata and not values.flags.writeable
    values = values.astype(np.float32, copy=not is_frozen)
    if values.ndim not in (2, 3) or len(values) != len(inputs):
        raise UserError(
            f"Layer {layer!r} has shape {values.shape} for a batch of {len(inputs)}; "
            "return (batch, tokens, width) or (batch, width)."
        )
    values = values if values.ndim == 3 else values[:, None]
    check_width(values.shape[1], values.shape[2], f"Layer {layer!r}")
    coordinates = tokens.coordinates
    if coordinates is None and values.shape[1] > 1:
        coordinates = np.full((values.shape[1], 4), np.nan)
        coordinates[:, 3] = np.arange(values.shape[1])
    try:
        whole = pad_tokens(Tokens(values, coordinates, tokens.mask), values.shape[1])
    except ValueError as error:
        raise UserError(
            f"Layer {layer!r}: coordinates must be (tokens, 4), and a mask (batch, tokens)."
        ) from error
    for one, finite in zip(inputs, np.isfinite(whole.values).all((1, 2)), strict=True):
        if not finite:
            fix = "check the model's weights" if batch.precision == "fp32" else "try --precision fp32"
            raise UserError(f"Layer {layer!r} holds NaN or infinite values for {one.item.stimulus}; {fix}.")
    return whole


def _pooled(tokens: Any) -> Tokens:
    mean = tokens.values.sum(1, keepdims=True) / tokens.mask.sum(1).clip(1)[:, None, None].astype(np.float32)
    return pad_tokens(Tokens(mean), 1)


def _encode(
    rep: Representation, inputs: Iterable[_Input], template: Batch, size: int, layers: Mapping[str, str]
) -> dict[Hashable, tuple[dict[str, Tokens], int]]:
    """For each input's place, the output of the batch that held it and its row there."""
    contents: dict[Hashable, Hashable] = {}
    outputs: dict[Hashable, Any] = {}
    waiting: dict[tuple[tuple[float, ...], float], list[_Input]] = {}

    def flush(timing: tuple[tuple[float, ...], float]) -> None:
        queue = waiting.pop(timing)
        batch = replace(template, inputs=[one.value for one in queue], times=timing[0], rollout=timing[1])
        output = rep.encode(batch)
        own = {layer: _checked(output, layer, batch, queue) for layer in batch.layers}
        found = {layer: own[layer] if layer in own else _pooled(own[name]) for layer, name in layers.items()}
        outputs.update({one.content: (found, row) for row, one in enumerate(queue)})

    for one in inputs:
        contents[one.place] = one.content
        if one.content not in outputs:
            outputs[one.content] = None
            timing = ((0.0,), 0.0) if rep.needs == "images" else (one.item.times, one.item.rollout)
            waiting.setdefault(timing, []).append(one)
            if len(waiting[timing]) == size:
                flush(timing)
    for timing in list(waiting):
        flush(timing)
    return {place: outputs[content] for place, content in contents.items()}


def _outputs_of(
    item: Item, found: Mapping[Hashable, tuple[Any, int]], needs: str
) -> list[tuple[Any, int, float]]:
    """The batch's output, the row in it and the time, for each of an item's images or for the whole item."""
    if needs != "images":
        return [(*found[item.id], item.times[-1])]
    return [(*found[item.stimulus, frame], time) for frame, time in zip(item.frames, item.times, strict=True)]


def encode_shards(
    rep: Representation,
    shards: Sequence[Sequence[Item]],
    layers: Sequence[str],
    grid: int,
    settings: Settings,
    even: bool = False,
) -> Iterator[dict[str, Tokens]]:
    """For each shard, each layer's tokens for its items, with coordinates (items, tokens, 4) and a mask.

    Reading runs two batches ahead of the model, from one shard into the next.
    """
    from readoutbench.models.devices import resolve_device

    rep = as_representation(rep)
    device = resolve_device(settings.device)
    native = {layer: native_layer(rep, layer) for layer in layers}
    asked = tuple(dict.fromkeys(native.values()))
    template = Batch((), asked, grid=grid, device=device, precision=settings.arithmetic, even=even)
    size = int(rep.batch_size(device) if callable(rep.batch_size) else rep.batch_size)
    reads = [list(_reads(shard)) for shard in shards]
    every = [some for shard in reads for some in shard]
    ahead = math.ceil(2 * size * len(every) / max(1, sum(map(len, every))))
    with closing(prefetch(partial(_read, rep), every, 1 if rep.needs == "scenes" else None, ahead)) as stream:
        for items, own in zip(shards, reads, strict=True):
            found = _encode(rep, chain.from_iterable(islice(stream, len(own))), template, size, native)
            parts = [_outputs_of(item, found, rep.needs) for item in items]
            yield {layer: _assemble(layer, parts) for layer in layers}


def encode_items(
    rep: Representation,
    items: Sequence[Item],
    layers: Sequence[str],
    grid: int,
    settings: Settings,
    even: bool = False,
) -> dict[str, Tokens]:
    """`encode_shards` for a few items, as a task cuts them."""
    rep = as_representation(rep)
    (found,) = encode_shards(rep, [as_shown(rep, items, settings)], layers, grid, settings, even)
    return found


def _assemble(layer: str, parts: Sequence[Sequence[tuple[dict[str, Any], int, float]]]) -> Tokens:
    """Join each item's parts, given as (a batch's output, the row in it, the part's time), along tokens."""
    widths = {output[layer].values.shape[2] for item in parts for output, _, _ in item}
    width = one_width(layer, widths)
    tokens = max(sum(output[layer].values.shape[1] for output, _, _ in item) for item in parts)
    check_width(tokens, width, f"Layer {layer!r}")
    values = np.zeros((len(parts), tokens, width), np.float32)
    coordinates = np.full((len(parts), tokens, 4), np.nan, np.float32)
    mask = np.zeros((len(parts), tokens), bool)
    times = np.zeros((len(parts), tokens), np.float32)
    for n, item in enumerate(parts):
        start = 0
        for output, row, time in item:
            block = output[layer]
            stop = start + block.values.shape[1]
            at = n, slice(start, stop)
            start = stop
            values[at] = block.values[row]
            coordinates[at] = block.coordinates[row]
            mask[at] = block.mask[row]
            times[at] = time
    np.copyto(coordinates[..., 0], times, where=mask & np.isnan(coordinates[..., 0]))
    return Tokens(values, coordinates, mask)


def one_width(layer: str, widths: set[int]) -> int:
    if len(widths) > 1:
        raise UserError(
            f"Layer {layer!r} changes width between inputs ({min(widths)} to {max(widths)}); "
            "resize the inputs, or pool to a fixed width."
        )
    return min(widths)
