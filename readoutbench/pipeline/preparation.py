"""A representation and a task's data: checked before the long work, and then encoded."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any

from readoutbench.adapting import as_representation
from readoutbench.datasets import Dataset, Item
from readoutbench.errors import Unsuited, UserError, some, unknown
from readoutbench.evaluation.declaration import short_name
from readoutbench.features import representations
from readoutbench.features.conformance import check_once
from readoutbench.features.extraction import Extraction, applied
from readoutbench.features.precision import automatic_precision
from readoutbench.features.supplied import adopt, check_match, stated_origin
from readoutbench.pipeline.planning import rep_name
from readoutbench.progress import say, say_once
from readoutbench.protocols import Alignment, Readout, Representation, Task, TaskProtocol
from readoutbench.registry import ROW_SUFFIXES, find_protocol, find_readout, find_rep, is_feature_file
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
    given_file: Path | None = None  # the user's own, where `supplied` was converted from it
    for_scores: bool = True  # False where the features themselves are wanted, so none may be cut short

    @property
    def protocol(self) -> TaskProtocol:
        return find_protocol(self.task, self.settings)

    @property
    def grid(self) -> int:
        return self.settings.grid or self.protocol.alignment.grid

    @property
    def even(self) -> bool:
        return self.protocol.alignment.even and not self.settings.grid

    @property
    def alignment(self) -> Alignment | None:
        """None where there is no PCA."""
        alignment = self.protocol.alignment
        if not (self.settings.pca and alignment.pca):
            return None
        return applied(alignment, (self.rep or self.supplied).point_channels)

    def extraction(self) -> Extraction:
        assert self.rep
        joins = self.protocol.alignment.joins
        return Extraction(self.rep, self.items, self.grid, self.settings, self.alignment, self.even, joins)

    @property
    def origin(self) -> dict[str, Any]:
        if self.rep:
            return {"model": representations.provenance(self.rep)}
        return stated_origin(self.supplied, self.given_file)


def make_features(prepared: Preparation) -> dict[str, FeatureFile]:
    """Each layer's features, aligned as they stream. A model that fails its checks is refused first."""
    rep = prepared.rep
    items = prepared.items
    settings = prepared.settings
    if rep is None:
        joins = prepared.protocol.alignment.joins
        adopted = adopt(prepared.supplied, items, settings.grid, prepared.alignment, settings.device, joins)
        return {"features": adopted}

    @cache
    def before() -> None:
        from readoutbench.models.devices import describe_device

        say_once(describe_device(settings.device))
        sample = list({item.stimulus: item for item in sorted(items, key=lambda one: one.id)}.values())[:3]
        check_once(rep, prepared.layers, settings, sample)

    extraction = prepared.extraction()
    if not prepared.for_scores:
        return extraction.features(prepared.layers, before)
    if settings.precision == "auto" and automatic_precision(extraction, prepared.layers, before) == "bf16":
        extraction = replace(prepared, settings=replace(settings, precision="bf16")).extraction()
    return extraction.features(_worth_finishing(prepared, extraction, before), before)


def _worth_finishing(
    prepared: Preparation, extraction: Extraction, before: Callable[[], None]
) -> Sequence[str]:
    """The layers that a trial on part of the training items leaves. Those that the user names all stay."""
    layers = prepared.layers
    shortlist = prepared.protocol.shortlist
    if prepared.settings.layer or len(layers) == 1 or not shortlist or not extraction.trial_parts:
        return layers
    tried = extraction.features(layers, before, extraction.trial_parts)
    kept = shortlist(prepared.dataset, tried, prepared.settings)
    dropped = [layer for layer in layers if layer not in kept]
    if dropped:
        say(f"Dropping {some(dropped)}, which clearly lost the trial; --layer all keeps every layer.")
    return kept


def prepare_folder(out: Any) -> None:
    if not isinstance(out, str | PathLike | None):
        raise UserError(f"out is {out!r}; give a folder for the results, or None.")
    if out is not None:
        Path(out).mkdir(parents=True, exist_ok=True)


def choose_readouts(task: Task, asked: Sequence[Any], settings: Settings) -> list[tuple[Any, str | Readout]]:
    """Each readout as it was asked for, and what `evaluate` gets: a name of the task's own, or a plugin."""
    protocol = find_protocol(task, settings)
    chosen: list[tuple[Any, str | Readout]] = []
    for spec in asked or protocol.default_readouts(settings):
        if spec in protocol.readouts:
            chosen.append((spec, spec))
            continue
        plugins = sorted(installed("readout").names) if protocol.any_readout else []
        is_users_own = not isinstance(spec, str) or ".py" in spec
        if spec in plugins or (protocol.any_readout and is_users_own):
            chosen.append((spec, find_readout(spec)))
        elif protocol is task:
            raise unknown(f"readout for {task.name}:", str(spec), [*protocol.readouts, *plugins])
        else:
            raise UserError(f"The {settings.protocol} protocol has no {spec} readout; leave out --readout.")
    return chosen


def prepare(spec: Any, task: Task, settings: Settings, candidates: bool = True) -> Preparation:
    """Refuse what cannot work, and train the model if it learns here and has no weights yet.

    Without `candidates`, the features are wanted for themselves: by default the last stage's, in fp32.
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
        raise Unsuited(
            f"{rep_name(spec)} needs scenes (meshes and poses), and {dataset.name} has only pixels; "
            "choose a model that takes frames, or a dataset with scenes."
        )
    if rep.trained:
        rep = as_representation(rep.trained(dataset, settings))
    protocol = find_protocol(task, settings)
    if candidates:
        layers = representations.candidate_layers(rep, protocol.alignment, settings)
    items = protocol.items(dataset, rep, settings)
    if settings.control == "still" and all(len(item.frames) == 1 for item in items):
        raise Unsuited(f"Each item of {dataset.name} is one frame, which is still; leave out --control.")
    return Preparation(task, dataset, settings, items, layers, rep=rep, for_scores=candidates)


def _prepare_rows(path: Path, task: Task, settings: Settings, dataset: Dataset) -> Preparation:
    """A table or an array with a row for each stimulus."""
    from readoutbench.evaluation.answers import match_ids
    from readoutbench.features.rows import as_feature_file, items_in

    items = find_protocol(task, settings).items(dataset, None, settings)
    ids = list(dict.fromkeys([*dataset.table["id"], *(item.id for item in items)]))
    match = partial(match_ids, ids=ids, short_name=getattr(task, "short_name", short_name))
    supplied = FeatureFile(as_feature_file(path, items, match, settings.rep_option))
    items = items_in(supplied.ids, items)
    return Preparation(task, dataset, settings, items, ("features",), supplied=supplied, given_file=path)


def _prepare_file(path: Path, task: Task, settings: Settings, dataset: Dataset) -> Preparation:
    if settings.layer or settings.weights or settings.untrained:
        raise UserError(f"{path} holds finished features: --layer, --weights and --untrained do not apply.")
    if settings.control != "none":
        raise UserError(f"{path} holds finished features; give --control to `extract`, which makes them.")
    if path.suffix.lower() in ROW_SUFFIXES:
        return _prepare_rows(path.expanduser(), task, settings, dataset)
    if settings.rep_option:
        raise UserError(f"{path} holds finished features with their ids; leave out --rep-option.")
    protocol = find_protocol(task, settings)
    converted = protocol.read_features(path, dataset, settings)
    supplied = FeatureFile(converted or path)
    items = protocol.items(dataset, None, settings)
    check_match(supplied, items, dataset)
    prepared = Preparation(task, dataset, settings, items, ("features",), supplied=supplied)
    if supplied.aligned and not prepared.alignment:
        raise UserError(f"{path} is already aligned by PCA, and this run needs raw features.")
    if supplied.aligned and supplied.width != protocol.alignment.width:
        raise UserError(
            f"{path} is aligned to width {supplied.width}, and this task needs {protocol.alignment.width}."
        )
    return prepared
