"""Examples of a task's test items, and the command that draws them."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import Any

from readoutbench.results import Result

EXAMPLES = 4


def examples(result: Result) -> list[tuple[str, Any]]:
    """The ids and labels of a few items from across the test set, whose labels take turns."""
    items = list(zip(map(str, result.items["id"]), result.items["label"], strict=True))
    sides = [[item for item in items if bool(item[1]) == side] or items for side in (True, False)]
    return list(
        dict.fromkeys(sides[n % 2][int((n + 0.5) / EXAMPLES * len(sides[n % 2]))] for n in range(EXAMPLES))
    )


def show_command(result: Result, ids: Sequence[str]) -> str:
    """The command that draws some items, or nothing where the dataset was a live object."""
    settings = result.run.settings
    data = settings.get("data", result.data)
    if data is None:
        return ""
    words = ["readoutbench", "data", "show", data, "--task", result.task]
    options = [("--size", settings["size"])] if "size" in settings else []
    options += [("--data-option", f"{key}={text}") for key, text in settings.get("data_option", {}).items()]
    options += [("--item", name) for name in ids]
    return shlex.join(map(str, [*words, *(word for option in options for word in option)]))
