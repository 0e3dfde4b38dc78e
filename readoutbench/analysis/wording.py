"""The facts of a result as text, for a terminal, a page or a paper."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from readoutbench.results import Estimate

LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "\N{EN DASH}": "--",
}


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def natural(name: object) -> list[Any]:
    """A sort key by which "step 10" comes before "step 100", and after "step 9"."""
    parts = re.split(r"(\d{1,30})", str(name).lower())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def rounded(value: float) -> str:
    return f"{value:z.3f}"


def interval(score: Estimate) -> str:
    if score.low is None or score.high is None:
        return ""
    return f"[{rounded(score.low)}, {rounded(score.high)}]"


def score_text(score: Estimate) -> str:
    return "undefined" if score.value is None else str(score)


def difference_text(difference: Estimate, p: float | None) -> str:
    text = score_text(difference)
    if p is None:
        return text
    return f"{text}, p < 0.001" if p < 0.001 else f"{text}, p = {p:.3f}"


def rank_words(ranks: tuple[int, int] | None) -> str:
    """Such as "3" or "2-4", with a dash."""
    return "\N{EN DASH}".join(map(str, dict.fromkeys(ranks or ())))


def listed(names: Sequence[str], most: int = 6) -> str:
    """Such as "a, b and c"."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def plain(value: Any) -> str:
    """Any fact of a result, in words."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        if not math.isfinite(value):
            return ""
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    if isinstance(value, dict):
        return ", ".join(f"{key} {plain(inner)}" for key, inner in value.items() if inner is not None)
    if isinstance(value, list):
        return " ".join(map(plain, value))
    return str(value)


def flat(scores: Mapping[str, Estimate]) -> dict[str, float | None]:
    """Each score `M` as the three columns `M`, `M_low` and `M_high`."""
    columns = {}
    for name, score in scores.items():
        columns[name] = score.value
        columns[f"{name}_low"] = score.low
        columns[f"{name}_high"] = score.high
    return columns
