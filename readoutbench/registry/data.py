"""Datasets from a registered name, a folder, `FILE.py:FUNCTION` or a live object."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from readoutbench.adapting import Adapted, adapt
from readoutbench.datasets import Dataset
from readoutbench.errors import UserError, unknown
from readoutbench.protocols import Provider, Task
from readoutbench.registry import find_protocol, find_task
from readoutbench.registry.entry_points import Entry, in_file, load_all, summary, takes_argument
from readoutbench.settings import Settings


@dataclass(frozen=True)
class _Loader:
    """The provider of a dataset that was given as a function."""

    load: Callable[[Settings], Dataset]


def _provider(given: Any) -> Provider:
    """A provider, or a dataset, or a function that gives either and may take the settings."""
    made = given() if callable(given) and not takes_argument(given) else given
    if isinstance(made, Dataset):
        provider = _Loader(lambda _: made)
    elif callable(made):
        provider = _Loader(made)
    else:
        provider = made
    return cast(Provider, adapt(provider, Provider, "load"))


def _registered() -> list[tuple[str, Any, list[str]]]:
    """Each dataset's name, its factory or its error, and its tasks. A name may differ between tasks."""
    return [
        (getattr(found, "name", "") or name, found, list(getattr(found, "tasks", ())))
        for name, found in load_all("dataset")
    ]


@dataclass(frozen=True)
class Listing:
    """What is known of a dataset without loading it."""

    summary: str
    tasks: list[str]  # that it serves; with none, any


def _listings() -> dict[str, Listing]:
    found: dict[str, Listing] = {}
    for name, factory, tasks in _registered():
        text = str(factory) if isinstance(factory, UserError) else summary(factory)
        found.setdefault(name, Listing(text, [])).tasks.extend(tasks)
    for task, factory in load_all("task"):
        own = getattr(factory(), "datasets", {}) if callable(factory) else {}
        for name, text in own.items():
            found.setdefault(name, Listing(text, [])).tasks.append(task)
    return found


def list_data() -> list[Entry]:
    """Every registered dataset, and every task's own."""
    return [
        Entry(name, f"{listing.summary} ({', '.join(listing.tasks) or 'any task'})")
        for name, listing in _listings().items()
    ]


def datasets_with_people(task: str) -> list[str]:
    return [name for name, factory, _ in _registered() if task in getattr(factory, "people", ())]


def task_of(data: Any, task: str | None = None) -> Task:
    """The task that is named or, if none is, the first that a dataset serves."""
    if task is not None:
        return find_task(task)
    listings = _listings()
    listing = listings.get(str(data))
    if listing and listing.tasks:
        return find_task(listing.tasks[0])
    is_live = not isinstance(data, str | Path)
    if listing or is_live or Path(str(data).partition(":")[0]).exists():
        raise UserError(f"Say with --task which task's data {data} holds.")
    raise unknown("dataset", str(data), listings)


def find_provider(task: Task, settings: Settings) -> Provider:
    spec = settings.data or task.default_data or next(iter(task.datasets), None)
    if spec is None:
        raise UserError(f"{task.name} has no default dataset; give --data.")
    if not isinstance(spec, str):
        return _provider(spec)
    if factory := in_file(spec):
        return _provider(factory)
    serving = {name: found for name, found, tasks in _registered() if task.name in tasks or not tasks}
    if spec in serving and spec not in task.datasets:
        if isinstance(serving[spec], UserError):
            raise serving[spec]
        return _provider(serving[spec])
    may_be_its_own = task.datasets or Path(spec).expanduser().exists()
    if not (may_be_its_own and hasattr(task.given, "load")):
        raise unknown(f"dataset or folder for {task.name}:", spec, [*task.datasets, *serving])
    return cast(Provider, Adapted(task.given, Provider))


def find_dataset(task: Task, settings: Settings) -> Dataset:
    """The dataset that `settings.data` names, made ready for the task."""
    protocol = find_protocol(task, settings)
    provider = find_provider(task, settings)
    dataset = provider.load(settings)
    if not isinstance(dataset, Dataset):
        raise UserError(
            f"{settings.data} gives a {type(dataset).__name__}; it must give a readoutbench.Dataset."
        )
    described = replace(
        dataset,
        citations=(*dataset.citations, *provider.citations),
        description=dataset.description or provider.description,
    )
    return protocol.checked(described, settings)
