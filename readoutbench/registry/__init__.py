"""Representations, tasks and readouts from a registered name, `FILE.py:FUNCTION` or a live object."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, cast

from readoutbench.adapting import Adapted, adapt, as_representation
from readoutbench.cache import digest
from readoutbench.cache.code import code_digest, package_of
from readoutbench.errors import UserError, unknown
from readoutbench.features.representations import SAMPLING_OPTIONS
from readoutbench.protocols import Readout, Representation, Task, TaskProtocol
from readoutbench.registry.entry_points import (
    Entry,
    entries,
    in_file,
    load,
    load_all,
    summary,
    takes_argument,
)
from readoutbench.settings import Settings

FEATURE_SUFFIXES = (".h5", ".hdf5")
ROW_SUFFIXES = (".csv", ".tsv", ".xlsx", ".npy", ".npz", ".mat")  # of features with a row for each stimulus
PROTOCOL_MEMBERS = ("readouts", "alignment", "items", "evaluate")


def list_reps() -> list[Entry]:
    """Every installed representation."""
    return entries("representation")


def list_tasks() -> list[Entry]:
    """Every installed task."""
    return entries("task")


def list_readouts() -> list[Entry]:
    """Every installed readout."""
    return entries("readout")


def _made(kind: str, spec: Any) -> Any:
    if not isinstance(spec, str | Path):
        return spec
    factory = in_file(spec) or load(kind, str(spec))
    return factory()


def find_task(spec: Any) -> Task:
    given = _made("task", spec)
    task = adapt(given, Task, "version", *PROTOCOL_MEMBERS)
    if isinstance(spec, str) and not task.name:
        task.name = spec
        with suppress(AttributeError):
            given.name = spec
    return cast(Task, task)


def find_protocol(task: Task, settings: Settings) -> TaskProtocol:
    """The way of measuring that `--protocol` names. A task is its own default one."""
    protocols = {"default": task, **task.protocols}
    if settings.protocol not in protocols:
        raise unknown("protocol for this task", settings.protocol, protocols)
    return cast(TaskProtocol, adapt(protocols[settings.protocol], TaskProtocol, *PROTOCOL_MEMBERS))


def task_identity(task: Task) -> str:
    """A key for a task's code and settings, and for what it names in other files."""
    from readoutbench.cache.fingerprint import fingerprint

    kind = type(task.given)
    is_installed = not kind.__module__.startswith(("readoutbench_file_", "__main__"))
    if not is_installed or "<" in kind.__qualname__:
        return digest(fingerprint(task.given), task.fingerprint())
    # By name: running a model file unloads the modules beside it, and the task's may be one.
    code = code_digest(package_of(kind.__module__))
    state = fingerprint(getattr(task.given, "__dict__", None))
    return digest(kind.__qualname__, code, state, task.fingerprint())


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
    return isinstance(spec, str | Path) and Path(spec).suffix.lower() in FEATURE_SUFFIXES + ROW_SUFFIXES


def _keywords(spec: str, accepted: list[str], settings: Settings) -> dict[str, Any]:
    """The settings that a factory takes. One that the user gave and it does not take is an error."""
    offered = {"seed": settings.weights_seed, "preset": settings.preset}
    offered |= {name: getattr(settings, name) for name in ("weights", "untrained") if getattr(settings, name)}
    if settings.untrained and "untrained" not in accepted:
        raise UserError(f"{spec} does not take --untrained; leave it out.")
    options = [name for name in accepted if name not in {"weights", "untrained", *offered}]
    for name in settings.rep_option:
        if name not in (*options, *SAMPLING_OPTIONS):
            raise unknown(f"option of {spec}:", name, dict.fromkeys([*options, *SAMPLING_OPTIONS]))
    return {name: value for name, value in (offered | {**settings.rep_option}).items() if name in accepted}


def foreign_factory(found: Any) -> Callable[..., Any] | None:
    """For a class written for another tool: a factory of representations, if an installed adapter has one."""
    for _, adapter in load_all("adapter"):
        factory = adapter(found) if callable(adapter) else None
        if factory:
            return factory
    return None


def _rep_factory(spec: Any) -> Callable[..., Any]:
    """What makes the representation from its options."""
    if not isinstance(spec, str | Path):
        return lambda: spec
    found = in_file(spec)
    if found:
        return foreign_factory(found) or found
    family, _, model = str(spec).partition(":")
    factory = load("representation", family)
    if takes_argument(factory) and not model:
        raise UserError(f"Write {family}:MODEL, with a model's name.")
    if model and not takes_argument(factory):
        raise UserError(f"Write {family} alone, without {':' + model!r}.")
    return partial(factory, model) if model else factory


def find_rep(spec: Any, settings: Settings | None = None) -> Representation:
    """`NAME:MODEL` also serves, for a registered family of models."""
    settings = settings or Settings()
    if is_feature_file(spec):
        raise UserError(f"{spec} holds finished features, and this needs a model.")
    name = str(spec) if isinstance(spec, str | Path) else type(getattr(spec, "given", spec)).__name__
    factory = _rep_factory(spec)
    accepted = list(inspect.signature(factory).parameters)
    rep = as_representation(factory(**_keywords(name, accepted, settings)), name)
    if not settings.weights or "weights" in accepted:
        return rep
    if not rep.with_weights:
        raise UserError(f"{name} does not take --weights; leave it out, or give it an argument `weights`.")
    return as_representation(rep.with_weights(settings.weights), name)


def question_of(task: Task, settings: Settings) -> str:
    """The question as someone is asked it: the user's wording, else the task's, else its docstring's."""
    return settings.question or task.prompt or summary(task.given)
