"""The scores that make up the two indices. The core knows no task, so a plugin lists them."""

from __future__ import annotations

from dataclasses import dataclass

from readoutbench.registry.entry_points import load


@dataclass(frozen=True)
class Part:
    """One metric of one version of a task, on one dataset."""

    task: str
    task_version: str
    data: str
    metric: str

    def __str__(self) -> str:
        return f"{self.task} on {self.data}"


@dataclass(frozen=True)
class Suite:
    """Any change of a part makes a new `version`, whose indices do not compare with the old."""

    version: str
    ability: tuple[Part, ...]
    likeness: tuple[Part, ...]


def installed_suite() -> Suite:
    return load("suite", "default")()
