"""Many runs as one: every combination of representations, tasks, seeds and settings."""

from __future__ import annotations

import os
import shutil
from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from readoutbench.errors import UserError, unknown
from readoutbench.pipeline.planning import Job, plan
from readoutbench.progress import say
from readoutbench.sweeps.jobs import attempt, needs_work

if TYPE_CHECKING:
    from readoutbench.results import Result

__all__ = ["EXECUTORS", "Job", "Outcome", "plan", "sweep"]

EXECUTORS = ("local", "slurm")


@dataclass(frozen=True)
class Outcome:
    """Results in the order of the plan, and each failed job's description with one line on the cause."""

    results: list[Result]
    failures: list[tuple[str, str]]


def sweep(
    file: str | Path | None = None,
    rep: Any = (),
    task: Any = (),
    readout: Any = (),
    seed: Any = (),
    executor: str = "local",
    out: str | Path | None = "results",
    executor_option: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Outcome:
    """Run every combination of the values given here, or of those in each group of a TOML `file`.

    One job's failure stops no other, and finished work is cached, so a repeat does only what is missing.
    `executor_option` holds `sbatch` options for the `slurm` executor.
    """
    if executor not in EXECUTORS:
        raise unknown("executor", executor, EXECUTORS)
    if executor_option and executor != "slurm":
        raise UserError("Executor options are for Slurm; add --executor slurm, or leave them out.")
    jobs = plan(file, rep, task, readout, seed, **settings)
    outcomes: dict[int, list[Result] | str] = {}
    with closing(_run(jobs, out, executor, executor_option or {})) as finished:
        for number, outcome in finished:
            outcomes[number] = outcome
            if len(jobs) > 1:
                state = f"failed. {outcome}" if isinstance(outcome, str) else "done"
                say(f"[{len(outcomes)}/{len(jobs)}] {jobs[number]}: {state}")
    ordered = [(job, outcomes[number]) for number, job in enumerate(jobs)]
    return Outcome(
        results=[result for _, outcome in ordered if not isinstance(outcome, str) for result in outcome],
        failures=[(str(job), outcome) for job, outcome in ordered if isinstance(outcome, str)],
    )


def _run(
    jobs: list[Job], out: str | Path | None, executor: str, options: Mapping[str, Any]
) -> Generator[tuple[int, list[Result] | str], None, None]:
    """Yield each job's number and outcome. Only work that gains from it leaves this process."""
    # Seeds of one model share its features, so side by side they would only wait for each other.
    by_seed = sorted(enumerate(jobs), key=lambda entry: entry[1].settings.seed)
    sent: dict[int, Job] = {}
    gpus = _gpus_if_needed(jobs) if executor == "local" and len(jobs) > 1 else []
    if executor == "slurm":
        from readoutbench.sweeps import workers

        parameters = workers.slurm_parameters(options)
        if sent := {number: job for number, job in by_seed if needs_work(job)}:
            yield from workers.on_slurm(sent, out, parameters)
    elif len(gpus) > 1:
        from readoutbench.sweeps import workers

        sent = {number: job for number, job in by_seed if _takes_any_gpu(job) and needs_work(job)}
        yield from workers.on_gpus(sent, out, gpus)
    for number, job in enumerate(jobs):
        if number not in sent:
            yield number, attempt(job, out)


def _gpus_if_needed(jobs: list[Job]) -> list[str]:
    """Counting GPUs imports torch, which a sweep that is already done has no use for."""
    return visible_gpus() if any(_takes_any_gpu(job) and needs_work(job) for job in jobs) else []


def _takes_any_gpu(job: Job) -> bool:
    return isinstance(job.rep, str | Path) and job.settings.device in ("auto", "cuda")


def visible_gpus() -> list[str]:
    """The CUDA devices that this process may use, as `CUDA_VISIBLE_DEVICES` names them."""
    if not shutil.which("nvidia-smi"):
        return []
    import torch

    count = torch.cuda.device_count()
    names = os.environ.get("CUDA_VISIBLE_DEVICES") or ",".join(map(str, range(count)))
    return [name.strip() for name in names.split(",")][:count]
