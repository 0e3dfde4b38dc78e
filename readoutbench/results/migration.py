"""Results of earlier formats, brought to today's. Each step adds facts, and changes none.

Earlier formats left some facts to names and sentences. The tables here say what those meant when written.
"""

from __future__ import annotations

import shlex
from collections.abc import Callable
from typing import Any

Fields = dict[str, Any]

# Format 1 marked its headline by the order of keys alone, which other programs do not keep.
TASKS_OF_FORMAT_1 = ("contact", "contact-prediction", "sameness")
HEADLINES = ("rt_r_beyond_angle", "angle_r", "accuracy")
SHAPE_FIELDS = ("layers", "heads", "width", "units")
FLAGS = {"--no-pca": ("pca", False), "--untrained": ("untrained", True), "--curve": ("curve", True)}
NUMBERS: dict[str, Callable[[str], Any]] = {"grid": int, "seed": int, "model_seed": int, "criterion": float}

# Up to format 2, every question had two answers.
FLOORS_OF_STATISTICS = {"accuracy": 0.5, "auc": 0.5, "correlation": 0.0}
FLOORS_OF_OTHER_METRICS = {"kappa": 0.0, "snippet_accuracy": 0.5}
# What a perfect model would have scored on each held-out check of its training.
PERFECT_SCORES = {
    "r2": 1.0,
    "next_frame_mse": 0.0,
    "fifth_frame_mse": 0.0,
    "new_view_mse": 0.0,
    "new_view_mse_against_copy": 0.0,
    "next_latent_mse": 0.0,
    "fifth_latent_mse": 0.0,
    "next_step_rmse": 0.0,
    "tenth_step_rmse": 0.0,
    "tenth_step_rmse_against_still": 0.0,
}


def upgrade(record: Fields) -> Fields:
    """A result's fields as they were read, in today's format."""
    if record["format"] < 2:
        record = _to_format_2(record)
    if record["format"] < 3:
        record = _to_format_3(record)
    return record


def _to_format_2(record: Fields) -> Fields:
    """Adds the headline, the readout's shape and the run."""
    headline = ""
    if record.get("task") in TASKS_OF_FORMAT_1:
        headline = next((name for name in HEADLINES if name in record.get("metrics", {})), "")
    readout = record.get("readout", {})
    shape = {name: readout[name] for name in SHAPE_FIELDS if name in readout}
    return record | {
        "format": 2,
        "headline": headline,
        "readout": readout | {"shape": shape},
        "run": _run(record["command"]),
    }


def _run(command: str) -> Fields:
    """Format 1 kept what was run as a command alone."""
    _, action, *rest = shlex.split(command)
    words = iter(["--rep", *rest] if action == "score" else rest)
    settings: Fields = {}
    for word in words:
        name = word.removeprefix("--").replace("-", "_")
        if word in FLAGS:
            settings.update([FLAGS[word]])
        elif name == "layer":
            settings.setdefault(name, []).append(next(words, ""))
        elif name.endswith("_option"):
            key, _, value = next(words, "").partition("=")
            settings.setdefault(name, {})[key] = value
        else:
            settings[name] = NUMBERS.get(name, str)(next(words, ""))
    parts = {name: settings.pop(name, None) for name in ("rep", "task", "readout")}
    return {"action": action, **parts, "settings": settings}


def _to_format_3(record: Fields) -> Fields:
    """Adds each metric's floor, and the perfect score of each check of a model's training."""
    meanings = {}
    for name, metric in record.get("meanings", {}).items():
        meanings[name] = metric | {"floor": _floor(name, metric)}
    provenance = _with_perfect_scores(record.get("provenance", {}))
    return record | {"format": 3, "meanings": meanings, "provenance": provenance}


def _floor(name: str, metric: Fields) -> float | None:
    if metric.get("statistic"):
        return FLOORS_OF_STATISTICS.get(metric["statistic"]["kind"])
    return FLOORS_OF_OTHER_METRICS.get(name)


def _with_perfect_scores(provenance: Fields) -> Fields:
    model = provenance.get("model")
    if not isinstance(model, dict) or not isinstance(model.get("held_out"), dict):
        return provenance
    checks = dict(model["held_out"])
    for name, check in checks.items():
        if name in PERFECT_SCORES and isinstance(check, dict):
            checks[name] = check | {"perfect": PERFECT_SCORES[name]}
    return provenance | {"model": model | {"held_out": checks}}
