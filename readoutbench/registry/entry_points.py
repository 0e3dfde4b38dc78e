"""Plugins by their registered names, or in a user's file. One is imported only when it is asked for."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from readoutbench.errors import UserError, unknown
from readoutbench.registry.python_files import load_from_file

KINDS = ("representation", "task", "dataset", "readout")


@dataclass(frozen=True)
class Entry:
    """A name that can be typed. If its plugin is broken, `summary` says how."""

    name: str
    summary: str
    broken: bool = False


def installed(kind: str) -> metadata.EntryPoints:
    return metadata.entry_points(group=f"readoutbench.{kind}s")


def load(kind: str, name: str, known: metadata.EntryPoints | None = None) -> Callable[..., Any]:
    """Reading every package's entry points is slow, so a caller that loads many passes them in."""
    known = known or installed(kind)
    points = {point.value: point for point in known.select(name=name)}
    if not points:
        raise unknown(kind, name, sorted(known.names))
    if len(points) > 1:
        raise UserError(
            f"The {kind} {name!r} is registered twice ({', '.join(points)}); uninstall or rename one."
        )
    (point,) = points.values()
    try:
        return point.load()
    except Exception as error:
        raise UserError(
            f"The {kind} {name!r} ({point.value}) fails to load: {type(error).__name__}: {error}. "
            "Mend or uninstall its package."
        ) from error


def takes_argument(factory: Callable[..., Any]) -> bool:
    first = next(iter(inspect.signature(factory).parameters.values()), None)
    return first is not None and first.default is first.empty and first.kind <= first.POSITIONAL_OR_KEYWORD


def load_all(kind: str) -> Iterator[tuple[str, Callable[..., Any] | UserError]]:
    """Each registered name with its factory or, if the plugin is broken, its error."""
    known = installed(kind)
    for name in sorted(known.names):
        try:
            yield name, load(kind, name, known)
        except UserError as error:
            yield name, error


def summary(thing: Any) -> str:
    return inspect.cleandoc(thing.__doc__ or "").partition("\n")[0]


def entries(kind: str) -> list[Entry]:
    return [
        Entry(name, str(found), broken=True)
        if isinstance(found, UserError)
        else Entry(f"{name}:MODEL" if takes_argument(found) else name, summary(found))
        for name, found in load_all(kind)
    ]


def in_file(spec: object) -> Callable[..., Any] | None:
    """What `FILE.py:NAME` names, where the name is by default `build`. None for any other spec."""
    text = str(spec) if isinstance(spec, str | Path) else ""
    if text.endswith(".py"):
        text += ":build"
    file, _, name = text.rpartition(":")
    return load_from_file(Path(file).expanduser(), name) if file.endswith(".py") else None
