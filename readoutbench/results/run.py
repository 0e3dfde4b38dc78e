"""What was run, and the command that runs it again."""

# ruff: noqa: RUF012 (pydantic copies each default)
from __future__ import annotations

import shlex
from typing import Any, Literal

from readoutbench.results.scores import Record


def option_words(setting: str, value: Any) -> list[Any]:
    """One setting as it is typed on a command line."""
    option = setting.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{option}" if value else f"--no-{option}"]
    if isinstance(value, dict):
        value = [f"{key}={text}" for key, text in value.items()]
    words = []
    for one in value if isinstance(value, list) else [value]:
        words += [f"--{option}", one]
    return words


class Run(Record):
    """What was run. A live Python object has no name that a command could take, and is None here."""

    action: Literal["run", "score"] = "run"
    rep: str | None  # as typed after `--rep`; for `score`, the table of predictions
    task: str
    readout: str | None = None
    settings: dict[str, Any] = {}  # the fields of `Settings` that are not at their defaults

    @property
    def command(self) -> str:
        """The command that repeats it, or nothing where a part was a live object."""
        if self.action == "score":
            words = ["readoutbench", "score", self.rep, "--task", self.task]
        else:
            words = ["readoutbench", "run", "--rep", self.rep, "--task", self.task, "--readout", self.readout]
        for name, value in self.settings.items():
            words += option_words(name, value)
        if None in words or not self.task:
            return ""
        return shlex.join(map(str, words))
