"""The readout that was fitted, and the search that chose its size."""

# ruff: noqa: RUF012 (pydantic copies each default)
from __future__ import annotations

from pydantic import ConfigDict

from readoutbench.results.scores import Record


class ReadoutRecord(Record):
    """A fitted readout. Further fields say what fitting chose, such as a penalty and a threshold."""

    model_config = ConfigDict(extra="allow")
    name: str
    parameters: int | None  # None for predictions from elsewhere, which had no readout here
    shape: dict[str, int | str] = {}  # what was fixed before fitting; results compare only where it agrees


class Rung(Record):
    """One readout of a ladder, and how it did on validation data."""

    shape: dict[str, int | str]
    parameters: int
    score: float
    stopped_early: bool = False


class Search(Record):
    """A climb up a ladder. If `solved` is false, `chosen` is a stand-in and `note` says which."""

    metric: str
    criterion: float | None
    rungs: list[Rung]
    chosen: dict[str, int | str]
    solved: bool
    trials: int  # how many validation trials scored each rung
    needed: float | None = None  # the score that a rung needs, where it must clear the criterion by a margin
    shipped: dict[str, int | str] | None = None  # of a repeated search: the choice that runs use
    used: dict[str, int | str] | None = None  # a larger rung than `chosen`, if the data suit one
    note: str | None = None
