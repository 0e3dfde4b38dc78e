"""A representation's layers, and what identifies it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from readoutbench.errors import unknown
from readoutbench.protocols import Alignment, Representation
from readoutbench.settings import Settings

MEAN = ".mean"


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
