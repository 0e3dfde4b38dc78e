"""Datasets from a registered name, a folder, `FILE.py:FUNCTION` or a live object."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

from readoutbench.adapting import adapt
from readoutbench.datasets import Dataset
from readoutbench.errors import UserError, unknown
from readoutbench.protocols import Provider, Task
from readoutbench.registry import find_task
from readoutbench.registry.entry_points import Entry, in_file, load_all, summary, takes_argument
from readoutbench.settings import Settings


def _provider(given: Any) -> Provider:
    """A provider, or a dataset, or a function that gives either and may take the settings."""
    if callable(given) and not takes_argument(given):
        given = given()
    if isinstance(given, Dataset) or callable(given):
        given = SimpleNamespace(load=given if callable(given) else lambda _, dataset=given: dataset)
    return cast(Provider, adapt(given, Provider, "load"))


def _registered() -> list[tuple[str, Any, list[str]]]:
    """Each dataset's name, its factory or its error, and its tasks. A name may differ between tasks."""
    return [
        (getattr(found, "name", "") or name, found, list(getattr(found, "tasks", ())))
        for name, found in load_all("dataset")
    ]


def list_data() -> list[Entry]:
    """Every registered dataset, and every task's own."""
    return [
        Entry(name, f"{text} ({', '.join(tasks) or 'any task'})") for name, (text, tasks) in _all().items()
    ]


def _all() -> dict[str, tuple[str, list[str]]]:
    found: dict[str, tuple[str, list[str]]] = {}
    for name, factory, tasks in _registered():
        text = str(factory) if isinstance(factory, UserError) else summary(factory)
        found.setdefault(name, (text, []))[1].extend(tasks)
    for task, factory in load_all("task"):
        for name, text in getattr(factory(), "datasets", {}).items() if callable(factory) else ():
            found.setdefault(name, (text, []))[1].append(task)
    return found


def task_of(data: Any, task: str | None = None) -> Task:
    """The task that is named or, if none is, the first that a dataset serves."""
    if task is None and not (tasks := _all().get(str(data), ("", []))[1]):
        if (
            str(data) in _all()
            or not isinstance(data, str | Path)
            or Path(str(data).partition(":")[0]).exists()
        ):
            raise UserError(f"Say with --task which task's data {data} holds.")
        raise unknown("dataset", str(data), _all())
    return find_task(task or tasks[0])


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
    if not (task.datasets or Path(spec).expanduser().exists()):
        raise unknown(f"dataset or folder for {task.name}:", spec, serving)
    own = {"load": task.load, "labels": task.labels, "stimuli": task.stimuli, "estimate": task.estimate}
    own["fetch"] = task.fetch and partial(task.fetch, spec)  # type: ignore[assignment]
    return _provider(SimpleNamespace(**{name: method for name, method in own.items() if method}))


def find_dataset(task: Task, settings: Settings) -> Dataset:
    """The dataset that `settings.data` names, made ready for the task."""
    provider = find_provider(task, settings)
    dataset = provider.load(settings)
    if not isinstance(dataset, Dataset):
        raise UserError(
            f"{settings.data} gives a {type(dataset).__name__}; it must give a readoutbench.Dataset."
        )
    return task.checked(replace(dataset, citations=(*dataset.citations, *provider.citations)), settings)
