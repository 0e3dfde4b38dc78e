"""What `--task all` stands for."""

from __future__ import annotations

from readoutbench.progress import say
from readoutbench.registry import find_task, list_tasks
from readoutbench.registry.data import datasets_with_people, find_provider
from readoutbench.settings import Settings

ALL = "all"
# Each belongs to one task or dataset.
NOT_WITH_ALL = ("data", "data_option", "humans", "humans_option", "question", "protocol", "criterion")


def tasks_and_datasets() -> list[tuple[str, str | None]]:
    """Every task on its default dataset (None), and on each fetched one that has people.

    Those that are not fetched are named, with the command that fetches them.
    """
    found: list[tuple[str, str | None]] = []
    missing = []
    for entry in list_tasks():
        if entry.broken:
            say(f"Passing over {entry.name}. {entry.summary}")
            continue
        task = find_task(entry.name)
        default = task.default_data or next(iter(task.datasets), None)
        if default is not None:
            found.append((entry.name, None))
        for name in datasets_with_people(entry.name):
            settings = Settings(data=name)
            if name == default:
                continue
            if find_provider(task, settings).estimate(settings).get("download_bytes"):
                missing.append(name)
            else:
                found.append((entry.name, name))
    if missing:
        names = list(dict.fromkeys(missing))
        say(
            f"Not fetched, and so not run: {', '.join(names)}. "
            f"To fetch: readoutbench data fetch {' '.join(names)}"
        )
    return found
