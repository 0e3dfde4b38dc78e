"""Representations, tasks and readouts from a registered name, `FILE.py:FUNCTION` or a live object."""

from __future__ import annotations

import inspect
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from readoutbench.adapting import Adapted, adapt, as_representation
from readoutbench.cache import digest
from readoutbench.cache.code import code_digest, package_of
from readoutbench.errors import UserError, unknown
from readoutbench.protocols import Readout, Representation, Task
from readoutbench.registry.entry_points import Entry, entries, in_file, load, load_all, takes_argument
from readoutbench.settings import Settings

FEATURE_SUFFIXES = (".h5", ".hdf5")


def list_reps() -> list[Entry]:
    return entries("representation")


def list_tasks() -> list[Entry]:
    return entries("task")


def list_readouts() -> list[Entry]:
    return entries("readout")


def _made(kind: str, spec: Any) -> Any:
    return (in_file(spec) or load(kind, str(spec)))() if isinstance(spec, str | Path) else spec


def find_task(spec: Any) -> Task:
    given = _made("task", spec)
    task = adapt(given, Task, "version", "readouts", "alignment", "items", "evaluate")
    if isinstance(spec, str) and not task.name:
        task.name = spec
        with suppress(AttributeError):
            given.name = spec
    return cast(Task, task)


def task_identity(task: Task) -> str:
    """A key for a task's code and settings."""
    from readoutbench.cache.fingerprint import fingerprint

    kind = type(task.given)
    given = task.given
    if kind.__module__.startswith(("readoutbench_file_", "__main__")) or "<" in kind.__qualname__:
        return fingerprint(given)
    # By name: running a model file unloads the modules beside it, and the task's may be one.
    code = code_digest(package_of(kind.__module__))
    return digest(kind.__qualname__, code, fingerprint(getattr(given, "__dict__", None)), task.fingerprint())


def find_readout(spec: Any) -> Readout:
    given = _made("readout", spec)
    if hasattr(given, "get_params"):
        from readoutbench.readouts.estimator import Estimator

        given = Estimator(given)
    elif hasattr(given, "state_dict") and not hasattr(given, "fit"):
        raise UserError("The readout is a bare torch module; wrap its class in readoutbench.TorchReadout.")
    readout = adapt(given, Readout, "fit")
    if not isinstance(spec, Adapted):
        readout.name = str(spec) if isinstance(spec, str | Path) else readout.name or type(given).__name__
    return cast(Readout, readout)


def is_feature_file(spec: object) -> bool:
    return isinstance(spec, str | Path) and Path(spec).suffix.lower() in FEATURE_SUFFIXES


def _keywords(spec: str, accepted: list[str], settings: Settings) -> dict[str, Any]:
    """The settings that a factory takes. One that the user gave and it does not take is an error."""
    offered = {"seed": settings.weights_seed, "preset": settings.preset}
    offered |= {name: getattr(settings, name) for name in ("weights", "untrained") if getattr(settings, name)}
    if settings.untrained and "untrained" not in accepted:
        raise UserError(f"{spec} does not take --untrained; leave it out.")
    options = [name for name in accepted if name not in {"weights", "untrained", *offered}]
    for name in settings.rep_option:
        if name not in options:
            raise unknown(f"option of {spec}:", name, options or ["none"])
    return {name: value for name, value in offered.items() if name in accepted} | {**settings.rep_option}


def foreign(factory: Any, weights: str | None = None) -> Any:
    """A class written for another tool as a representation, if a `readoutbench.adapters` plugin knows it."""
    adapters = (adapter for _, adapter in load_all("adapter") if callable(adapter))
    return next(filter(None, (adapter(factory, weights) for adapter in adapters)), None)


def find_rep(spec: Any, settings: Settings | None = None) -> Representation:
    """`NAME:MODEL` also serves, for a registered family of models."""
    settings = settings or Settings()
    if is_feature_file(spec):
        raise UserError(f"{spec} holds finished features, and this needs a model.")
    arguments: list[str] = []
    if not isinstance(spec, str | Path):
        name = type(getattr(spec, "given", spec)).__name__
        factory = lambda: spec
    elif found := in_file(name := str(spec)):
        adapted = foreign(found, settings.weights)
        factory = (lambda weights=None: adapted) if adapted else found  # type: ignore[misc]
    else:
        family, *arguments = name.split(":", 1)
        factory = load("representation", family)
        if takes_argument(factory) != any(arguments):
            raise UserError(
                f"Write {family} alone, without {':' + arguments[0]!r}."
                if any(arguments)
                else f"Write {family}:MODEL, with a model's name."
            )
    accepted = list(inspect.signature(factory).parameters)[len(arguments) :]
    rep = as_representation(factory(*arguments, **_keywords(name, accepted, settings)), name)
    if not settings.weights or "weights" in accepted:
        return rep
    if not rep.with_weights:
        raise UserError(f"{name} does not take --weights; leave it out, or give it an argument `weights`.")
    return as_representation(rep.with_weights(settings.weights), name)
