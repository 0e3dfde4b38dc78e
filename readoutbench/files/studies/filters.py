"""The options `keep.COLUMN=A,B` and `drop.COLUMN=A,B`, and how results record those that name people."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

from readoutbench.files.cells import Cell
from readoutbench.files.studies.programs import KNOWN
from readoutbench.files.tables import titled

CODED = "code-"


def _coded(name: str) -> str:
    name = name.strip().casefold()
    return name if name.startswith(CODED) else CODED + hashlib.sha256(name.encode()).hexdigest()[:10]


@dataclass(frozen=True)
class Filter:
    key: str  # such as `drop.block`
    codes: frozenset[str]  # of the values that it lists

    @property
    def column(self) -> str:
        return self.key.partition(".")[2]

    @property
    def reason(self) -> str:
        return f"by {self.key}"

    def lists(self, cell: Cell) -> bool:
        return _coded(str(cell)) in self.codes

    def removes(self, cell: Cell) -> bool:
        return self.lists(cell) == self.key.startswith("drop.")


def filters(options: Mapping[str, str]) -> list[Filter]:
    return [
        Filter(key, frozenset(map(_coded, str(values).split(","))))
        for key, values in options.items()
        if key.startswith(("keep.", "drop."))
    ]


def without_names(options: Mapping[str, str]) -> dict[str, str]:
    """The options with a code in place of each person's name. They filter the same rows."""
    of_programs = [title for program in KNOWN for title in program.names.get("participant", ())]
    titles = ["participant", *of_programs, *str(options.get("participant", "")).split(",")]
    coded = {one.key: ",".join(sorted(one.codes)) for one in filters(options) if titled(one.column, titles)}
    return {**options, **coded}
