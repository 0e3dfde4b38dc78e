"""Pictures of generated stimuli, kept in `stimuli/DATASET-SIZE/` beside the result files."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from readoutbench.analysis.mistakes import Mistake, mistakes
from readoutbench.analysis.rows import Row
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
        if file is None:
            return ""
        return f"data:{TYPES[file.suffix]};base64,{base64.b64encode(file.read_bytes()).decode()}"

    def parted(self, result: Result, found: Sequence[Mistake]) -> tuple[list[Mistake], list[Mistake]]:
        """The mistakes that have a picture, and those that have none."""
        pictured = [mistake for mistake in found if self.find(result, mistake.id)]
        return pictured, [mistake for mistake in found if mistake not in pictured]

    def worst(self, rows: Iterable[Row]) -> tuple[Mistake, str] | None:
        """The first of some rows' mistakes that has a picture, and that picture."""
        for row in rows:
            for mistake in _all_mistakes(row):
                picture = self.embedded(row.first, mistake.id)
                if picture:
                    return mistake, picture
        return None


def _all_mistakes(row: Row) -> list[Mistake]:
    return [mistake for kind in mistakes(row) for mistake in kind.worst]


def wanted(testbeds: Iterable[Testbed]) -> list[tuple[Testbed, str]]:
    """The generated items that a site shows: examples first, then each row's worst mistake, and so on."""
    examples = []
    by_row = []
    for testbed in testbeds:
        if testbed.first.generated:
            examples += [(testbed, name) for name, _ in items.examples(testbed.first)]
            by_row += [[(testbed, mistake.id) for mistake in _all_mistakes(row)] for row in testbed.rows]
    in_turns = [one for turn in zip_longest(*by_row) for one in turn if one]
    return list(dict.fromkeys(examples + in_turns))
