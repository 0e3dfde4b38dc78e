"""From lists of values, given as arguments or in a file, to the jobs of a sweep."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from readoutbench.errors import UserError, some, unknown
from readoutbench.pipeline.all_tasks import ALL, NOT_WITH_ALL, tasks_and_datasets
from readoutbench.settings import Settings, several

MAX_JOBS = 20_000
# One job serves all of these: its layers share a forward pass, and its readouts share features.
TOGETHER = ("readout", "layer")
DEFAULTS = asdict(Settings()) | {"rep": (), "task": (), "readout": (), "seed": ()}


def shareable(text: str) -> str:
    """A name or path, with a path from outside the working folder cut to its last part."""
    prefix, colon, rest = text.partition(":")
    if colon and len(prefix) > 1 and prefix.isalnum():
        return f"{prefix}:{shareable(rest)}"
    path = Path(text)
    return path.name if path.is_absolute() or text.startswith("~") or ".." in path.parts else text


def rep_name(rep: Any) -> str:
    return (
        shareable(str(rep)) if isinstance(rep, str | Path) else str(getattr(rep, "name", type(rep).__name__))
    )


@dataclass(frozen=True)
class Job:
    """One representation on one task, with one seed. No readouts means the task's default ones."""

    rep: Any
    task: str
    readouts: tuple[Any, ...]
    settings: Settings
    optional: bool = False  # whether it is passed over if the model cannot take the dataset

    @property
    def name(self) -> str:
        return self.settings.name or rep_name(self.rep)

    def __str__(self) -> str:
        changed = [
            f"{name}={','.join(v) if isinstance(v, tuple) else v}"
            for name, v in self.settings.changed().items()
            if name != "name"
        ]
        return f"{self.name} on {self.task}" + (f" ({', '.join(changed)})" if changed else "")


def plan(
    file: str | Path | None = None,
    rep: Any = (),
    task: Any = (),
    readout: Any = (),
    seed: Any = (),
    **settings: Any,
) -> list[Job]:
    """The jobs that `sweep` would run for the same values, each one once.

    An argument that differs from its default replaces the file's value in every group.
    """
    given = {}
    for key, value in ({"rep": rep, "task": task, "readout": readout, "seed": seed} | settings).items():
        if key not in DEFAULTS:
            raise unknown("setting", key, DEFAULTS)
        values = several(value)
        is_default = values == [DEFAULTS[key]] and type(values[0]) is type(DEFAULTS[key])
        if values and value is not None and not is_default:
            given[key] = values
    if file is None:
        jobs = list(_expand(given, {}, None))
    else:
        from readoutbench.pipeline.sweep_file import read_groups

        jobs = []
        for place, group in read_groups(Path(file)).items():
            try:
                jobs += _expand(given, group, Path(file).parent)
                _within_limit(len(jobs))
            except UserError as error:
                raise UserError(f"{place}: {error}") from error
    return list({_identity(job): job for job in jobs}.values())


def _key(given: Any) -> str | int:
    """A live object need not be hashable."""
    return str(given) if isinstance(given, str | Path) else id(given)


def _identity(job: Job) -> tuple[object, ...]:
    return *map(_key, (job.rep, job.task, *job.readouts)), repr(job.settings)


def _within_limit(count: int) -> None:
    if count > MAX_JOBS:
        raise UserError(f"The sweep has more than {MAX_JOBS:,} jobs, the limit; split it.")


def _in_natural_order(name: object) -> list[Any]:
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", str(name)))]


def _without_extension(file: Any) -> Path:
    """A suffix that starts with a digit, as in `loss-0.25`, is part of the name."""
    path = Path(str(file))
    return path.with_suffix("") if path.suffix[1:2].isalpha() else path


def _file_names(files: list[Any]) -> list[str]:
    """Each file's name without its extension, with as many of its folders as tell the files apart."""
    parts = [_without_extension(file).parts for file in files]
    for depth in range(1, max(map(len, parts)) + 1):
        names = ["/".join(one[-depth:]) for one in parts]
        if len(set(names)) == len(files):
            return names
    return [shareable(str(file)) for file in files]


def _models(reps: list[Any], weights: list[Any], names: list[Any]) -> list[dict[str, Any]]:
    """The `rep`, `weights` and `name` of each model. Files are sorted, unless names are given for them."""
    named: list[tuple[Any, Any]] = []
    for rep in reps:
        named += rep.items() if isinstance(rep, Mapping) else [(None, rep)]
    if not named:
        raise UserError("The dictionary of representations is empty; give each model under its name.")
    files = list(dict.fromkeys(weights)) if names else sorted(set(weights), key=_in_natural_order)
    labels = _file_names(files) if len(files) > 1 else [None]
    models = []
    for (name, rep), (label, file) in product(named, zip(labels, files, strict=True)):
        if name is None and label and len(named) > 1:
            name = rep_name(rep)
        words = [str(word) for word in (name, label) if word is not None]
        models.append({"rep": rep, "weights": file, "name": " ".join(words) or None})
    if not names:
        return models
    if len(names) != len(models) or len(set(names)) < len(names):
        raise UserError(
            f"There are {len(models)} models, and the names {some(names)}; give each model one of its own."
        )
    return [model | {"name": name} for model, name in zip(models, names, strict=True)]


def _expand(given: dict[str, list[Any]], group: dict[str, list[Any]], folder: Path | None) -> Iterator[Job]:
    """One job for each combination of values. Seeds vary fastest, and representations slowest."""
    lists = group | given
    for key, words in (("rep", "representation"), ("task", "task")):
        if key not in lists:
            fix = f'set {key} = "NAME"' if folder else f"give --{key}"
            raise UserError(f"No {words} is named; {fix}. `readoutbench list {key}s` shows the names.")
    if any(lists.get("humans", ())) and len(set(map(_key, lists["task"]))) > 1:
        raise UserError("People's answers belong to one question; give --humans with one task at a time.")
    wrong = [task for task in lists["task"] if not isinstance(task, str) and not hasattr(task, "evaluate")]
    if wrong:
        raise UserError(
            f"The task is {wrong[0]!r}; give its name. `readoutbench list tasks` shows the names."
        )
    whole_suite = []
    if ALL in lists["task"]:
        _refuse_settings_of_one_task(lists)
        whole_suite = tasks_and_datasets()
    lists["rep"] = _models(lists["rep"], lists.pop("weights", [None]), lists.pop("name", []))
    together = {key: tuple({_key(one): one for one in lists.pop(key, ())}.values()) for key in TOGETHER}
    keys = sorted(lists, key=lambda key: (key != "rep", key != "task", key == "seed"))
    _within_limit(prod(map(len, lists.values())))
    for combination in product(*(lists[key] for key in keys)):
        values = dict(zip(keys, combination, strict=True))
        values |= values.pop("rep")
        if folder is not None:
            from readoutbench.pipeline.sweep_file import anchor

            values |= anchor(
                {key: one for key, one in values.items() if key not in given and one is not None}, folder
            )
        rep = values.pop("rep")
        task = values.pop("task")
        readouts = together["readout"]
        if folder is not None and "readout" not in given:
            readouts = tuple(str(folder / one) if ".py" in one else one for one in readouts)
        settings = Settings(layer=together["layer"], **values)
        if task != ALL:
            yield Job(rep, task, readouts, settings)
            continue
        for name, data in whole_suite:
            yield Job(rep, name, readouts, replace(settings, data=data), optional=True)


def _refuse_settings_of_one_task(lists: Mapping[str, list[Any]]) -> None:
    for name in NOT_WITH_ALL:
        if any(value != DEFAULTS[name] for value in lists.get(name, ())):
            option = name.replace("_", "-")
            raise UserError(f"--{option} belongs to one task; name that task in place of --task all.")
