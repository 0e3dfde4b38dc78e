"""A user's object, seen through its protocol: checked once, and with a default for each optional member."""

from __future__ import annotations

import inspect
from difflib import get_close_matches
from typing import Any, cast

from readoutbench.errors import UserError
from readoutbench.progress import say
from readoutbench.protocols import Representation

ABSENT = object()
NEEDS = ("images", "clips", "scenes")
# How alike two names are, from 0 to 1, when one is surely a slip for the other, and when it may be.
SLIP = 0.95
ALIKE = 0.88


class Adapted:
    def __init__(self, given: Any, protocol: type) -> None:
        self.given = given
        self._protocol = protocol

    def __getattr__(self, name: str) -> Any:
        if "given" not in vars(self):  # while it is being copied
            raise AttributeError(name)
        default: Any = inspect.getattr_static(self._protocol, name, ABSENT)
        # A fault inside the object's own property must not pass for a missing member.
        if default is ABSENT or _has(self.given, name):
            return getattr(self.given, name)
        return default.__get__(self) if hasattr(default, "__get__") else default


def _has(given: Any, name: str) -> bool:
    return inspect.getattr_static(given, name, ABSENT) is not ABSENT or hasattr(given, name)


def _check_spelling(given: Any, members: set[str], name: str) -> None:
    """A misspelt member would silently get its default."""
    lacking = {member.replace("_", ""): member for member in members if not _has(given, member)}
    for own in sorted(set(dir(given)) - members):
        plain = own.lower().replace("_", "")
        near = get_close_matches(plain, lacking, 1, ALIKE)
        if own.startswith("_") or not near:
            continue
        message = f"{name} has `{own}`, which readoutbench does not read. Did you mean `{lacking[near[0]]}`?"
        if get_close_matches(plain, near, 1, SLIP):
            raise UserError(f"{message} Rename it, or start its name with an underscore.")
        say(message)


def adapt(given: Any, protocol: Any, *required: str, name: str = "") -> Any:
    """`given` as a `protocol`, of which it must have the `required` members."""
    if isinstance(given, Adapted):
        return given
    name = name or type(given).__name__
    members = {member for member in [*dir(protocol), *required] if not member.startswith("_")}
    _check_spelling(given, members, name)
    missing = [member for member in required if not _has(given, member)]
    if missing:
        raise UserError(f"{name} is not a {protocol.__name__.lower()}: it needs `{'`, `'.join(missing)}`.")
    return Adapted(given, protocol)


def as_representation(given: Any, name: str = "") -> Representation:
    name = name or type(given).__name__
    if hasattr(given, "state_dict") and not hasattr(given, "needs"):
        raise UserError(
            f"{name} is a bare torch module. Wrap it, so that its preprocessing is known: "
            "readoutbench.from_torch(module, size=, mean=, std=)."
        )
    rep = cast(Representation, adapt(given, Representation, "needs", "encode", name=name))
    if rep.needs not in NEEDS:
        raise UserError(f"{name} needs {rep.needs!r}; `needs` must be one of {', '.join(NEEDS)}.")
    return rep
