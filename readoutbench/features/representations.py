"""A representation's layers, and what identifies it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from readoutbench.datasets import Item, Sampling, frame_count
from readoutbench.errors import UserError, unknown
from readoutbench.protocols import Alignment, Representation
from readoutbench.settings import Settings

MEAN = ".mean"
# Options of every representation, which the core serves where the model's factory does not take them.
SAMPLING_OPTIONS = ("frames", "frame_step")


def all_layers(rep: Representation) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*rep.layers, *rep.all_layers]))


def native_layer(rep: Representation, layer: str) -> str:
    """The model's own layer that a name stands for. Any layer's `.mean` is the mean of its tokens."""
    return layer if layer in all_layers(rep) else layer.removesuffix(MEAN)


def choose_layers(rep: Representation, asked: Sequence[str]) -> tuple[str, ...]:
    """The layers that `--layer` names: by default, the last main stage."""
    chosen: list[str] = []
    for name in asked:
        chosen += rep.layers if name == "all" else [name]
    known = all_layers(rep)
    for layer in chosen:
        if native_layer(rep, layer) not in known:
            raise unknown("layer", layer, known)
    return tuple(dict.fromkeys(chosen or rep.layers[-1:]))


def candidate_layers(rep: Representation, alignment: Alignment, settings: Settings) -> tuple[str, ...]:
    """The layers that a run chooses among."""
    by_default = ["all"] if alignment.stages else []
    layers = choose_layers(rep, settings.layer or by_default)
    poolings = () if settings.layer or settings.grid or rep.point_channels else alignment.poolings
    suffixes = ["", *(f".{pooling}" for pooling in poolings)]
    names = [layer + suffix for layer in layers for suffix in suffixes]
    return tuple(name for name in names if native_layer(rep, name) in all_layers(rep))


def _seconds(given: object, name: str) -> float | None:
    if given is None:
        return None
    if not re.fullmatch(r"\d*\.?\d+", str(given)) or not float(str(given)):
        raise UserError(f"{name} is {given!r}; give a number of seconds above 0, such as 0.04.")
    return float(str(given))


def sampling_of(rep: Representation | None, settings: Settings) -> Sampling:
    """Which frames a model asks for, or the user asks for on its behalf. A feature file asks for none."""
    if rep is None:
        return Sampling()
    most = frame_count(rep.frames, "The model's `frames`")
    fewest = frame_count(rep.min_frames, "The model's `min_frames`") or most
    frames = frame_count(settings.rep_option.get("frames"), "--rep-option frames") or most
    step = _seconds(settings.rep_option.get("frame_step"), "--rep-option frame_step") or rep.frame_step
    if frames and fewest and frames < fewest:
        raise UserError(f"The model takes at least {fewest} frames, and {frames} are asked for; give more.")
    if frames and most and frames > most:
        raise UserError(f"The model takes at most {most} frames, and {frames} are asked for; give fewer.")
    if rep.frame_step and step != rep.frame_step:
        raise UserError(
            f"The model takes frames {rep.frame_step:g} s apart; leave out --rep-option frame_step."
        )
    return Sampling(frames, fewest or frames or 1, step)


def as_shown(rep: Representation, items: Sequence[Item], settings: Settings) -> list[Item]:
    """The items as the model gets them: under the control, and each clip with the length that it takes."""
    if settings.control == "still":
        items = [item.held_still() for item in items]
    if rep.needs == "images":
        return list(items)
    return list(map(sampling_of(rep, settings).filled, items))


def size_of(rep: Representation) -> int | None:
    """The side, in pixels, of the frames that a model takes. None if it takes any, or takes scenes."""
    from readoutbench.models.preprocessing import parse_size

    return parse_size(rep.size) if rep.size and rep.needs != "scenes" else None


def identity(rep: Representation) -> str:
    """A key that changes with anything that shapes the features."""
    if rep.fingerprint:
        return str(rep.fingerprint())
    from readoutbench.cache.fingerprint import fingerprint

    return fingerprint(rep.given)


def provenance(rep: Representation) -> dict[str, Any]:
    """What the model says of its weights. One that says nothing is told from others by its fingerprint."""
    stated = rep.provenance() if rep.provenance else {"fingerprint": identity(rep)[:12]}
    return {"weights": "not stated", **stated}
