"""The flow: dataset, representation, feature file, PCA, readout, metrics, result."""

from __future__ import annotations

import time
from functools import cache, partial
from pathlib import Path
from typing import Any

from readoutbench.cache import cache_root, cached_file, is_whole
from readoutbench.errors import Unsuited
from readoutbench.pages.result import write_result_page
from readoutbench.pipeline.keys import result_names
from readoutbench.pipeline.planning import Job, plan
from readoutbench.pipeline.preparation import (
    choose_readouts,
    make_features,
    prepare,
    prepare_folder,
)
from readoutbench.pipeline.record import run_result
from readoutbench.progress import say
from readoutbench.registry import find_task
from readoutbench.results import Result, load_result


def run(
    rep: Any, task: Any, readout: Any = (), out: str | Path | None = "results", **settings: Any
) -> list[Result]:
    """Score representations on tasks: one result for each readout, saved in `out` unless that is None.

    `rep` and `readout` are what their options take, or live objects, or lists of them. `rep` may also be a
    dictionary of them by name. Other keywords are `Settings` fields.
    """
    return [result for job in plan(None, rep, task, readout, **settings) for result in run_job(job, out)]


def run_job(job: Job, out: str | Path | None, again: bool = False) -> list[Result]:
    """One representation on one task. Only what the cache lacks is computed or, `again`, every fit."""
    task = find_task(job.task)
    readouts = choose_readouts(task, job.readouts, job.settings)
    prepare_folder(out)
    try:
        prepared = prepare(job.rep, task, job.settings)  # the dataset, the representation and the items
    except Unsuited as cause:
        if not job.optional:
            raise
        say(f"Passing over {job}: {cause}")
        return []
    features = cache(partial(make_features, prepared))  # encoded and aligned, once for all the readouts

    def measure(spec: Any, readout: Any, draft: Path) -> None:
        started = time.monotonic()
        files = features()
        encoded = time.monotonic()
        say(f"Fitting the {getattr(readout, 'name', spec)} readout for {job}")
        evaluation = prepared.protocol.evaluate(prepared.dataset, files, readout, job.settings)
        seconds = {"features": encoded - started, "readout": time.monotonic() - encoded}
        result = run_result(evaluation, prepared, job, spec, seconds, files)
        draft.write_text(result.model_dump_json(), "utf-8")

    results = []
    for (spec, readout), name in zip(readouts, result_names(prepared, job, readouts), strict=True):
        path = cached_file("scores", name, partial(measure, spec, readout), again)
        results.append(load_result(path))
    if out is not None:
        for result in results:
            write_result_page(result, result.save(out).with_suffix(".html"))
    return results


def is_done(job: Job) -> bool:
    """Whether the cache holds every result. Finding out makes the dataset and trains a learning model."""
    task = find_task(job.task)
    prepared = prepare(job.rep, task, job.settings)
    readouts = choose_readouts(task, job.readouts, job.settings)
    return all(is_whole(cache_root() / "scores" / name) for name in result_names(prepared, job, readouts))
