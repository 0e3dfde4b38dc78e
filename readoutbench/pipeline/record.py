"""Making a result from an evaluation: names, the command that repeats it, and provenance.

Results get shared, so nothing here keeps a path that leads out of the working folder.
"""

from __future__ import annotations

import json
import platform
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from readoutbench.cache import package_version
from readoutbench.datasets import Dataset
from readoutbench.features.seen import seen_by
from readoutbench.features.supplied import has_separate_frames
from readoutbench.files.studies.filters import without_names
from readoutbench.pipeline.planning import Job, shareable
from readoutbench.pipeline.preparation import Preparation
from readoutbench.protocols import Task
from readoutbench.registry.entry_points import summary
from readoutbench.results import Evaluation, Result, Run
from readoutbench.settings import Settings
from readoutbench.store import FeatureFile

PACKAGES = ("readoutbench", "numpy", "scipy", "torch", "timm", "transformers", "mujoco", "mitsuba", "av")
SEPARATE_FRAMES = (
    "This file was aligned with its frames as separate tokens, so the readout cannot compare a place across "
    "time. Extract the features again to have them joined."
)


def describe_run(rep: Any, task: str, readout: Any, settings: Settings, action: Any = "run") -> Run:
    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: shareable(str(text)) for key, text in without_names(value).items()}
        if isinstance(value, tuple):
            return [plain(one) for one in value]
        if isinstance(value, str | Path):
            return shareable(str(value))
        return value if isinstance(value, int | float) else None

    changed = {name: plain(value) for name, value in settings.changed().items()}
    return Run(
        action=action, rep=plain(rep), task=plain(task) or "", readout=plain(readout), settings=changed
    )


def _ratios(evaluation: Evaluation) -> dict[str, float]:
    """Each metric as a share of its ceiling, where that is surely above zero."""
    ratios = {}
    for name, ceiling in evaluation.ceilings.items():
        score = evaluation.metrics.get(name)
        if score is None or score.value is None or ceiling.value is None:
            continue
        if ceiling.low is not None and ceiling.low > 0:
            ratios[name] = score.value / ceiling.value
    return ratios


def make_result(
    evaluation: Evaluation,
    task: Task,
    dataset: Dataset,
    settings: Settings,
    run: Run,
    provenance: dict[str, Any],
    cited: Sequence[str] = (),
    **identity: Any,
) -> Result:
    """`identity` gives the result's `rep`, and any other field."""
    packages = {"python": platform.python_version()} | {name: package_version(name) for name in PACKAGES}
    seeds = {"readout": settings.seed, "model": settings.weights_seed}
    notes = list(dict.fromkeys([*dataset.notes, *evaluation.notes]))
    return Result(
        **dict(evaluation.model_copy(update={"notes": notes})),
        **identity,
        task=shareable(task.name or type(task.given).__name__),
        task_version=task.version,
        question=settings.question or ("" if task.needs_question else summary(task.given)),
        generated=dataset.generated,
        citations=list(dict.fromkeys([*task.citations, *dataset.citations, *cited])),
        run=run,
        command=run.command,
        data=dataset.name,
        data_version=dataset.version,
        data_description=dataset.description,
        data_citations=list(dict.fromkeys(dataset.citations)),
        conditions=dict(dataset.conditions),
        ranked=dataset.ranked,
        protocol=settings.protocol,
        seed=settings.seed,
        ratios=_ratios(evaluation),
        provenance={"packages": packages, "precision": settings.arithmetic, "seeds": seeds, **provenance},
    )


def _with_seen(result: Result, prepared: Preparation, features: Mapping[str, FeatureFile]) -> Result:
    """Add what the model saw, and a note where that is less than it could have used."""
    rep = prepared.rep
    if rep is None:
        separate = prepared.protocol.alignment.joins and has_separate_frames(prepared.supplied)
        return result.model_copy(update={"notes": [*result.notes, SEPARATE_FRAMES]}) if separate else result
    seen = seen_by(rep, prepared.items, prepared.settings, features.values())
    notes = [*result.notes, seen.note()] if seen.short_items else result.notes
    return result.model_copy(update={"seen": seen, "notes": notes})


def run_result(
    evaluation: Evaluation,
    prepared: Preparation,
    job: Job,
    readout: Any,
    seconds: dict[str, float],
    features: Mapping[str, FeatureFile],
) -> Result:
    from readoutbench.models.devices import resolve_device

    rep = prepared.rep
    settings = job.settings
    how: dict[str, Any] = {
        "device": resolve_device(settings.device),
        "seconds": {n: round(s, 2) for n, s in seconds.items()},
    }
    if prepared.alignment:
        how["alignment"] = {"width": prepared.alignment.width, "over": prepared.alignment.over}
    if rep:
        stated = json.loads(next(iter(features.values())).provenance)
        how |= {
            "ran_as": stated.get("ran_as"),
            "precision": stated["precision"],
            "layouts": {name: rep.layouts.get(name) for name in prepared.layers if name in rep.layouts},
        }
    record = evaluation.readout.model_copy(update={"name": shareable(evaluation.readout.name)})
    result = make_result(
        evaluation.model_copy(update={"readout": record}),
        prepared.task,
        prepared.dataset,
        settings,
        describe_run(job.rep, job.task, readout, settings),
        prepared.origin | how,
        rep.citations if rep else (),
        rep=job.name,
        input="scene" if (rep.needs == "scenes" if rep else prepared.supplied.from_scenes) else "frames",
        pca=prepared.alignment is not None,
        grid=prepared.grid if rep else None,
        dropped_layers=[layer for layer in prepared.layers if layer not in features],
    )
    return _with_seen(result, prepared, features)
