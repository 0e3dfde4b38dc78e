"""Results in format 1, brought to today's format."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from typing import Any

# Format 1 marked its headline by the order of keys alone, which other programs do not keep.
HEADLINES = ("rt_r_beyond_angle", "angle_r", "accuracy")
SHAPE_FIELDS = ("layers", "heads", "width", "units")
FLAGS = {"--no-pca": ("pca", False), "--untrained": ("untrained", True), "--curve": ("curve", True)}
NUMBERS: dict[str, Callable[[str], Any]] = {"grid": int, "seed": int, "model_seed": int, "criterion": float}


def _run(command: str) -> dict[str, Any]:
    """Format 1 kept what was run as a command alone."""
    _, action, *rest = shlex.split(command)
    words = iter(["--rep", *rest] if action == "score" else rest)
    found: dict[str, Any] = {}
    for word in words:
        name = word.removeprefix("--").replace("-", "_")
        if word in FLAGS:
            found.update([FLAGS[word]])
        elif name == "layer":
            found.setdefault(name, []).append(next(words, ""))
        elif name.endswith("_option"):
            key, _, value = next(words, "").partition("=")
            found.setdefault(name, {})[key] = value
        else:
            found[name] = NUMBERS.get(name, str)(next(words, ""))
    named = {name: found.pop(name, None) for name in ("rep", "task", "readout")}
    return {"action": action, **named, "settings": found}


def upgrade(record: dict[str, Any]) -> dict[str, Any]:
    readout = record.get("readout", {})
    metrics = record.get("metrics", {})
    builtin = record.get("task") in ("contact", "contact-prediction", "sameness")
    return record | {
        "format": 2,
        "headline": next((name for name in HEADLINES if builtin and name in metrics), ""),
        "readout": readout | {"shape": {name: readout[name] for name in SHAPE_FIELDS if name in readout}},
        "run": _run(record["command"]),
    }
