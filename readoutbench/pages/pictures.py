"""Pictures of generated stimuli, kept in `stimuli/DATASET-SIZE/` beside the result files."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from readoutbench.analysis.mistakes import mistakes
from readoutbench.analysis.testbeds import Testbed, slug
from readoutbench.pages import items
from readoutbench.results import Result

TYPES = {".webp": "image/webp", ".jpg": "image/jpeg"}


def picture_path(result: Result, item: str) -> Path:
    """Without a suffix. The name changes with whatever shapes the picture, so no stale one is shown."""
    folder = re.sub(r"[^\w-]+", "-", f"{result.data}-{result.conditions.get('size', 'default')}")
    key = result.task_version, result.data_version, result.conditions
    return Path("stimuli", folder, slug(f"{result.task} {item}", key))


@dataclass(frozen=True)
class Pictures:
    folders: Sequence[Path] = ()  # those that hold result files

    def find(self, result: Result, item: str) -> Path | None:
        """Other people's stimuli are never shown, whatever the folders hold."""
        name = picture_path(result, item)
        files = (folder / name.with_suffix(suffix) for folder in self.folders for suffix in TYPES)
        return next(filter(Path.is_file, files), None) if result.generated else None

    def embedded(self, result: Result, item: str) -> str:
        """The picture as an address that holds it, or nothing."""
        file = self.find(result, item)
        return (
            f"data:{TYPES[file.suffix]};base64,{base64.b64encode(file.read_bytes()).decode()}" if file else ""
        )


def wanted(testbeds: Iterable[Testbed]) -> list[tuple[Testbed, str]]:
    """The generated items that a site shows: examples first, then each row's worst mistake, and so on."""
    generated = [testbed for testbed in testbeds if testbed.first.generated]
    first = [(testbed, name) for testbed in generated for name, _ in items.examples(testbed.first)]
    lists = [
        [(testbed, mistake.id) for mistake in listed.worst]
        for testbed in generated
        for row in testbed.rows
        for listed in mistakes(row)
    ]
    return list(dict.fromkeys([*first, *(one for turn in zip_longest(*lists) for one in turn if one)]))
