"""The search: climb a ladder of readouts, smallest first, until one is good enough."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from readoutbench.cache import cached_file
from readoutbench.prefetch import prefetch
from readoutbench.progress import say
from readoutbench.results import Rung, Search

Shape = dict[str, Any]


def describe(shape: Shape) -> str:
    return ", ".join(f"{name} {value}" for name, value in shape.items())


def climb(
    shapes: Iterable[Shape],
    parameters: Callable[[Shape], int],
    attempt: Callable[[Shape], Rung],
    *,
    metric: str,
    criterion: float | Callable[[float], float],
    trials: int,
    whole: bool = False,
    threads: int = 1,
) -> Search:
    """Try shapes in order of parameter count; equal counts keep the order given.

    A criterion that is a function of the best score needs the whole ladder, as `whole` does.
    With several `threads`, the next rungs are attempted meanwhile; that changes no outcome.
    """
    rungs = []
    ordered = sorted(shapes, key=parameters)
    attempts = prefetch(attempt, ordered, threads) if threads > 1 else map(attempt, ordered)
    for rung in attempts:
        rungs.append(rung)
        say(
            f"  {describe(rung.shape)} ({rung.parameters:,} parameters): validation {metric} {rung.score:.4f}"
        )
        if not whole and not callable(criterion) and rung.score >= criterion:
            break
    rungs.sort(key=lambda rung: rung.parameters)
    best = max(rungs, key=lambda rung: rung.score)
    needed = criterion(best.score) if callable(criterion) else criterion
    first = next((rung for rung in rungs if rung.score >= needed), None)
    unsolved = (
        f"No readout on the ladder reached {metric} {needed:.4f}. "
        f"The best ({describe(best.shape)}, at {best.score:.4f}) stands in."
    )
    return Search(
        metric=metric,
        criterion=needed,
        rungs=rungs,
        chosen=(first or best).shape,
        solved=first is not None,
        trials=trials,
        note=None if first else unsolved,
    )


def cached_search(key: str, make: Callable[[], Search]) -> Search:
    """A search that runs once for its key, in one process."""

    def write(draft: Path) -> None:
        draft.write_text(make().model_dump_json())

    path = cached_file("searches", f"{key}.json", write)
    return Search.model_validate_json(path.read_bytes())


def recorded_search(path: Path, key: str, make: Callable[[], Search]) -> Search:
    """The record that ships at `path`, so that every machine has the same readout; else a cached search."""
    if path.is_file():
        return Search.model_validate_json(path.read_bytes())
    return cached_search(key, make)
