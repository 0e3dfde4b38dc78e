"""Examples of a task's test items, and the commands that draw them or test another model on them."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from readoutbench.analysis.naming import SETTINGS_OF_THE_TEST
from readoutbench.results import Result
from readoutbench.results.run import option_words

EXAMPLES = 4


def examples(result: Result) -> list[tuple[str, Any]]:
    """The ids and labels of a few items from across the test set, whose labels take turns or span a range."""
    by_label = defaultdict(list)
    for name, label in zip(result.items["id"], result.items["label"], strict=True):
        by_label[label].append(str(name))
    labels = sorted(by_label, key=lambda label: (isinstance(label, str), label or 0), reverse=True)
    found = []
    for number in range(EXAMPLES):
        share = (number + 0.5) / EXAMPLES
        place = int(share * len(labels)) if len(labels) > EXAMPLES else number % len(labels)
        names = by_label[labels[place]]
        found.append((names[int(share * len(names))], labels[place]))
    return list(dict.fromkeys(found))


def _options(result: Result, settings: Iterable[str]) -> list[Any]:
    given = result.run.settings
    return [word for name in settings if given.get(name) for word in option_words(name, given[name])]


def show_command(result: Result, ids: Sequence[str]) -> str:
    """The command that draws some items, or nothing where the dataset was a live object."""
    data = result.run.settings.get("data", result.data)
    if data is None:
        return ""
    words = ["readoutbench", "data", "show", data, "--task", result.run.task or result.task]
    words += _options(result, ["size", "data_option"])
    words += option_words("item", list(ids))
    return shlex.join(map(str, words))


def same_test(result: Result) -> str:
    """The options of `run` that give another model this result's test."""
    words = ["--task", result.run.task or result.task, *_options(result, sorted(SETTINGS_OF_THE_TEST))]
    return shlex.join(map(str, words))
