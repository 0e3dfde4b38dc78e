"""The cache's name for a result: a hash of everything that shapes it, and of nothing else."""

from __future__ import annotations

import inspect
from contextlib import suppress
from pathlib import Path
from typing import Any

from readoutbench.cache import digest, file_digest, package_version
from readoutbench.cache.code import code_digest
from readoutbench.cache.fingerprint import fingerprint
from readoutbench.datasets import items_digest, tables_digest
from readoutbench.features import representations
from readoutbench.pipeline.planning import Job
from readoutbench.pipeline.preparation import Preparation
from readoutbench.pipeline.record import PACKAGES, describe_run
from readoutbench.protocols import Readout, Task
from readoutbench.registry import task_identity

# With all that they import. Commands, figures and the leaderboard only present what these have measured.
MEASURING_CODE = (
    "readoutbench.evaluation",
    "readoutbench.features",
    "readoutbench.files",
    "readoutbench.pipeline.record",
    "readoutbench.readouts",
    "readoutbench.results",
    "readoutbench.statistics",
)


def _answer_files(humans: str | None) -> list[Path]:
    if not humans:
        return []
    path = Path(humans).expanduser()
    paths = sorted(path.rglob("*.*")) if path.is_dir() else [path]
    return [one for one in paths if one.is_file()]


def _shipped_searches(task: Task) -> list[Path]:
    with suppress(OSError, TypeError):  # a task that was typed at a prompt has no file
        source = Path(inspect.getfile(type(task.given)))
        records = source.with_name("searches").glob("*.json")
        return sorted(path for path in records if path.name.startswith(f"{task.name}-v{task.version}-"))
    return []


def measurement_key(prepared: Preparation) -> str:
    """Changes with anything but the readout that shapes a result."""
    dataset = prepared.dataset
    model = representations.identity(prepared.rep) if prepared.rep else file_digest(prepared.supplied.path)
    about_dataset = [
        dataset.name,
        dataset.describe(),
        dataset.notes,
        dataset.ranked,
        dataset.generated,
        dataset.facts,
        dataset.citations,
        dataset.description,
        dataset.searched_on,
    ]
    files = [*_answer_files(prepared.settings.humans), *_shipped_searches(prepared.task)]
    return digest(
        model,
        prepared.origin,
        task_identity(prepared.task),
        items_digest(prepared.items),
        tables_digest(dataset),
        about_dataset,
        [file_digest(path) for path in files],
        vars(prepared.settings) | {"data": None},
        code_digest(*MEASURING_CODE),
        [package_version(name) for name in PACKAGES],
    )


def result_names(prepared: Preparation, job: Job, readouts: list[tuple[Any, str | Readout]]) -> list[str]:
    """The cache's name for each readout's result. `readouts` are as `choose_readouts` gives them."""
    measurement = measurement_key(prepared)
    names = []
    for spec, readout in readouts:
        how = readout if isinstance(readout, str) else [readout.name, fingerprint(readout.given)]
        run = describe_run(job.rep, job.task, spec, job.settings).model_dump()
        names.append(f"{digest(measurement, job.name, run, how)}.json")
    return names
