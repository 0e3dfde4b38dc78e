"""Sweep files: TOML whose top-level keys are defaults for each `[[jobs]]` table."""

from __future__ import annotations

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from readoutbench.errors import UserError, unknown
from readoutbench.settings import CHOICES, Settings

MAX_BYTES = 2**20
KINDS = {"rep": str, "task": str, "readout": str} | get_type_hints(Settings) | {"layer": str, "data": str}
# Their values are our own words. The others name files, models and plugins, where case may matter.
KEYWORDS = (*CHOICES, "readout", "protocol", "device")


def read_groups(path: Path) -> dict[str, dict[str, list[Any]]]:
    """Each group of jobs, under the place that a message names. Every key has a list of values."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is larger than {MAX_BYTES >> 20} MB, the limit for a sweep file.")
        top = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"The sweep file {path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text, as TOML must be; save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path} is not valid TOML: {error}.") from error
    tables = top.pop(next((key for key in top if key.lower() == "jobs"), "jobs"), [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise UserError(f"{path}: start each group of jobs with the line [[jobs]], in double brackets.")
    defaults = _checked(top, str(path))
    places = {f"{path}, group {number}": table for number, table in enumerate(tables, 1)}
    return {place: defaults | _checked(table, place) for place, table in places.items()} or {
        str(path): defaults
    }


def _checked(table: Mapping[str, Any], place: str) -> dict[str, list[Any]]:
    checked = {}
    for typed, given in table.items():
        key = typed.lower().replace("-", "_")
        if key not in KINDS:
            raise UserError(f"{place}: {unknown('key', typed, [*KINDS, 'jobs'])}")
        if key in checked:
            raise UserError(f"{place}: {key} is set twice; keep one.")
        values = given if isinstance(given, list) else [given]
        if not values or "" in values:
            raise UserError(f"{place}: {typed} is empty; give it a value or leave it out.")
        checked[key] = [_value(key, value, place) for value in values]
    return checked


def _value(key: str, value: Any, place: str) -> Any:
    if key.endswith("_option") and isinstance(value, dict):
        # Options reach plugins as the text that would be typed on the command line.
        value = {name: _as_typed(option) for name, option in value.items()}
    if key in KEYWORDS and isinstance(value, str) and ".py" not in value:
        value = value.strip().lower()
    try:
        return TypeAdapter(KINDS[key]).validate_python(value, strict=not isinstance(value, str))
    except ValidationError as error:
        raise UserError(f"{place}: {key} cannot be {value!r}. {error.errors()[0]['msg']}.") from error


def _as_typed(option: Any) -> Any:
    return str(option).lower() if isinstance(option, bool | int | float) else option


def anchor(job: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """The values of one job, with those that are paths made relative to the sweep file's folder."""
    from readoutbench.registry import is_feature_file
    from readoutbench.registry.data import list_data

    def beside(name: str) -> str:
        return str(folder / Path(name).expanduser())

    def is_path(name: str) -> bool:
        return name.startswith((".", "~")) or Path(name).exists() or Path(beside(name)).exists()

    anchored = dict(job)
    if "rep" in job:
        head, colon, tail = job["rep"].partition(":")
        if head.endswith(".py") or is_feature_file(head):
            anchored["rep"] = beside(head) + colon + tail
        elif tail.startswith((".", "~")):
            anchored["rep"] = f"{head}:{Path(beside(tail)).absolute()}"
    if "humans" in job:
        anchored["humans"] = beside(job["humans"])
    if "weights" in job and is_path(job["weights"].partition(":")[0]):  # it may end in :KEY
        anchored["weights"] = beside(job["weights"])
    if "data" in job:
        place = job["data"].rpartition(":")[0] if ".py:" in job["data"] else job["data"]
        if is_path(place) and job["data"] not in [one.name for one in list_data()]:
            anchored["data"] = beside(job["data"])
    return anchored
