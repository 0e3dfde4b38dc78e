"""A representation paired with a task's data: checked before the long work, then keyed and encoded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from readoutbench.adapting import as_representation
from readoutbench.cache import digest, file_digest, package_version
from readoutbench.cache.code import code_digest
from readoutbench.cache.fingerprint import fingerprint
from readoutbench.datasets import Dataset, Item, items_digest, table_digest
from readoutbench.errors import UserError, unknown
from readoutbench.features import representations
from readoutbench.features.conformance import check_representation
from readoutbench.features.extraction import applied, extract_items
from readoutbench.features.supplied import adopt, check_match, stated_origin
from readoutbench.pipeline.planning import Job, rep_name
from readoutbench.pipeline.record import PACKAGES, describe_run
from readoutbench.progress import say
from readoutbench.protocols import Alignment, Readout, Representation, Task
from readoutbench.registry import find_readout, find_rep, is_feature_file, task_identity
from readoutbench.registry.data import find_dataset
from readoutbench.registry.entry_points import installed
from readoutbench.settings import Settings
from readoutbench.store import FeatureFile


@dataclass
class Preparation:
    """Either `rep` is a representation, or `supplied` is a file of features from elsewhere."""

    task: Task
    dataset: Dataset
    settings: Settings
    items: Sequence[Item]
    layers: tuple[str, ...]
    rep: Representation | None = None
    supplied: Any = None

    @property
    def grid(self) -> int:
        return self.settings.grid or self.task.cells(self.settings)

    @property
    def even(self) -> bool:
        return self.task.alignment.even and not self.settings.grid and self.settings.protocol == "default"

    @property
    def alignment(self) -> Alignment | None:
        """None where there is no PCA."""
        wanted = self.settings.pca and self.task.aligns(self.settings)
        return applied(self.task.alignment if wanted else None, (self.rep or self.supplied).point_channels)

    @property
    def origin(self) -> dict[str, Any]:
        return {"model": representations.provenance(self.rep)} if self.rep else stated_origin(self.supplied)

    @cached_property
    def key(self) -> str:
        """Changes with anything but the readout that shapes a result."""
        dataset = self.dataset
        humans = Path(self.settings.humans or "").expanduser()
        answers = sorted(humans.rglob("*.*")) if self.settings.humans and humans.is_dir() else [humans]
        return digest(
            representations.identity(self.rep) if self.rep else file_digest(self.supplied.path),
            self.origin,
            task_identity(self.task),
            items_digest(self.items),
            {name: table_digest(table) for name, table in {"": dataset.table, **dataset.extras}.items()},
            [
                dataset.name,
                dataset.describe(),
                dataset.notes,
                dataset.ranked,
                dataset.facts,
                dataset.citations,
            ],
            [file_digest(path) for path in answers if path.is_file()],
            vars(self.settings) | {"data": None},
            code_digest("readoutbench"),
            [package_version(name) for name in PACKAGES],
        )


def result_name(prepared: Preparation, job: Job, spec: Any, readout: str | Readout) -> str:
    """The cache's name for a result."""
    how = readout if isinstance(readout, str) else [readout.name, fingerprint(readout.given)]
    run = describe_run(job.rep, job.task, spec, job.settings).model_dump()
    return f"{digest(prepared.key, job.name, run, how)}.json"


def make_features(prepared: Preparation) -> dict[str, FeatureFile]:
    """Each layer's features, aligned as they stream. A model that fails its checks is refused first."""
    rep = prepared.rep
    items = prepared.items
    settings = prepared.settings
    if rep is None:
        return {
            "features": adopt(prepared.supplied, items, settings.grid, prepared.alignment, settings.device)
        }

    def before() -> None:
        from readoutbench.models.devices import describe_device

        say(describe_device(settings.device))
        sample = list({item.stimulus: item for item in sorted(items, key=lambda one: one.id)}.values())[:3]
        check_representation(rep, prepared.layers, settings, sample)

    return extract_items(
        rep, items, prepared.layers, prepared.grid, settings, prepared.alignment, prepared.even, before
    )


def prepare_folder(out: Any) -> None:
    if not isinstance(out, str | PathLike | None):
        raise UserError(f"out is {out!r}; give a folder for the results, or None.")
    if out is not None:
        Path(out).mkdir(parents=True, exist_ok=True)


def check_protocol(task: Task, settings: Settings) -> None:
    if settings.protocol not in task.protocols:
        raise unknown("protocol for this task", settings.protocol, task.protocols)


def choose_readouts(task: Task, asked: Sequence[Any], settings: Settings) -> list[tuple[Any, str | Readout]]:
    """Each readout as it was asked for, and what `evaluate` gets: a name of the task's own, or a plugin."""
    check_protocol(task, settings)
    known = [*task.readouts, *(sorted(installed("readout").names) if task.any_readout else ())]
    for spec in asked:
        if spec not in known and not (task.any_readout and (not isinstance(spec, str) or ".py" in spec)):
            raise unknown(f"readout for {task.name}:", str(spec), known)
        if settings.protocol != "default" and spec not in task.default_readouts(settings):
            raise UserError(f"The {settings.protocol} protocol has no {spec} readout; leave out --readout.")
    return [
        (s, s if s in task.readouts else find_readout(s)) for s in asked or task.default_readouts(settings)
    ]


def prepare(spec: Any, task: Task, settings: Settings, candidates: bool = True) -> Preparation:
    """Refuse what cannot work, and train the model if it learns here and has no weights yet.

    Without `candidates`, the default is the model's last stage alone.
    """
    if settings.humans and not Path(settings.humans).expanduser().exists():
        raise UserError(f"--humans {settings.humans} does not exist.")
    if is_feature_file(spec):
        return _prepare_file(Path(spec), task, settings, find_dataset(task, settings))
    rep = find_rep(spec, settings)
    layers = representations.choose_layers(rep, settings.layer)
    if rep.fingerprint and not rep.trained:
        rep.fingerprint()  # missing weights show now, and not after the stimuli are made
    dataset = find_dataset(task, settings)
    if rep.needs == "scenes" and not dataset.has_scene:
        raise UserError(
            f"{rep_name(spec)} needs scenes (meshes and poses), and {dataset.name} has only pixels; "
            "choose a model that takes frames, or a dataset with scenes."
        )
    if rep.trained:
        rep = as_representation(rep.trained(dataset, settings))
    if candidates and settings.protocol == "default":
        layers = representations.candidate_layers(rep, task.alignment, settings)
    return Preparation(task, dataset, settings, task.items(dataset, rep, settings), layers, rep=rep)


def _prepare_file(path: Path, task: Task, settings: Settings, dataset: Dataset) -> Preparation:
    if settings.layer or settings.weights or settings.untrained or settings.rep_option:
        raise UserError(f"{path} holds finished features: --layer, --weights and --untrained do not apply.")
    converted = task.read_features(path, dataset, settings)
    supplied = FeatureFile(converted or path)
    items = task.items(dataset, None, settings)
    check_match(supplied, items, dataset)
    prepared = Preparation(task, dataset, settings, items, ("features",), supplied=supplied)
    if supplied.aligned and not prepared.alignment:
        raise UserError(f"{path} is already aligned by PCA, and this run needs raw features.")
    if supplied.aligned and supplied.width != task.alignment.width:
        raise UserError(
            f"{path} is aligned to width {supplied.width}, and this task needs {task.alignment.width}."
        )
    return prepared
