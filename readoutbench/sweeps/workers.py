"""Jobs in other processes, through submitit: one for each local GPU, or a Slurm job array."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import time
import uuid
from collections.abc import Generator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import submitit

from readoutbench.cache import cache_root
from readoutbench.errors import UserError
from readoutbench.progress import say
from readoutbench.sweeps.jobs import Job, attempt

if TYPE_CHECKING:
    from readoutbench.results import Result

Finished = Generator[tuple[int, "list[Result] | str"], None, None]

MAX_ARRAY = 1000  # Slurm's default MaxArraySize
MAX_TIMEOUTS = 10
SLURM_DEFAULTS = {"time": 240, "array_parallelism": 256, "cpus_per_task": 2}
CPUS_WITH_A_GPU = 8  # to draw and decode as fast as it encodes
NO_LIMIT_MINUTES = 10**7
POLL_SECONDS = 0.2
LONGEST_POLL_SECONDS = 30.0
# A shared disk can show a job's output some time after Slurm has let the job go.
GRACE_SECONDS = 15.0


class Attempt(submitit.helpers.Checkpointable):
    """Submitit requeues a checkpointable call when its time is up. What it has done is in the cache."""

    def __call__(self, job: Job, out: str | Path | None, gpu: str | None = None) -> list[Result] | str:
        if gpu is not None:
            os.environ["CUDA_VISIBLE_DEVICES"] = gpu
        return attempt(job, out, may_exit=True)


def _log_folder() -> Path:
    """A folder for the workers' output, in the cache because every node can reach that."""
    folder = cache_root().absolute() / "sweeps" / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex}"
    folder.mkdir(parents=True)
    say(f"The jobs write their logs to {folder}")
    return folder


def _collect(handle: submitit.Job[Any]) -> list[Result] | str:
    log = f"Its log is {handle.paths.stderr}."
    if not handle.paths.result_pickle.exists():
        return f"The job was killed or ended early, perhaps out of memory; run again to resume it. {log}"
    try:
        outcome = handle.result()
    except (submitit.core.utils.FailedJobError, submitit.core.utils.UncompletedJobError):
        return f"The job's process failed. {log}"
    return f"{outcome} {log}" if isinstance(outcome, str) else outcome


def on_gpus(jobs: Mapping[int, Job], out: str | Path | None, gpus: list[str]) -> Finished:
    """Run one job at a time on each GPU, and yield each job's number and outcome as it ends."""
    waiting = list(jobs)
    running: dict[str, tuple[int, submitit.Job[Any]]] = {}
    executor = submitit.LocalExecutor(_log_folder())
    executor.update_parameters(timeout_min=NO_LIMIT_MINUTES)
    try:
        while waiting or running:
            for gpu in [gpu for gpu in gpus if gpu not in running][: len(waiting)]:
                number = waiting.pop(0)
                running[gpu] = number, executor.submit(Attempt(), jobs[number], out, gpu)
            time.sleep(POLL_SECONDS)
            for gpu, (number, handle) in list(running.items()):
                if handle.done():
                    del running[gpu]
                    yield number, _collect(handle)
    finally:
        for _, handle in running.values():
            handle.cancel()


def slurm_parameters(options: Mapping[str, Any]) -> dict[str, Any]:
    """Submitit's parameters. Options that it need not know go to `sbatch` as they are."""
    if not shutil.which("sbatch"):
        raise UserError("--executor slurm needs sbatch, which is not on PATH; run this on a login node.")
    given = {name.lstrip("-").replace("-", "_"): value for name, value in options.items()}
    defaults = dict(SLURM_DEFAULTS)
    if "cpus_per_gpu" in given:
        del defaults["cpus_per_task"]  # Slurm refuses the two together
    elif any(name.startswith("gpus") for name in given) or re.search(r"\bgpu\b", str(given.get("gres"))):
        defaults["cpus_per_task"] = CPUS_WITH_A_GPU
    counts = {name: str(given.pop(name, default)) for name, default in defaults.items()}
    for name, count in counts.items():
        if not count.isdecimal() or int(count) < 1:
            unit = " of minutes" if name == "time" else ""
            raise UserError(f"The executor option {name} is {count!r}; give a whole number{unit} above 0.")
    # Some releases of srun do not inherit the job's number of CPUs.
    cpus = counts.get("cpus_per_task")
    setup = [f"export SRUN_CPUS_PER_TASK={cpus}" if cpus else "", str(given.pop("setup", ""))]
    return {name: int(count) for name, count in counts.items()} | {
        "job_name": "readoutbench",
        "setup": setup,
        "additional_parameters": {"requeue": True} | {name: value or True for name, value in given.items()},
    }


def _queued() -> set[str] | None:
    """This user's unfinished jobs, or None if Slurm does not answer.

    Submitit's own check asks `sacct`, and so never sees a killed job on a cluster without accounting.
    """
    command = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i"]
    unfiltered = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    answer = subprocess.run(command, capture_output=True, text=True, env=unfiltered)
    return set(answer.stdout.split()) if answer.returncode == 0 else None


def on_slurm(jobs: Mapping[int, Job], out: str | Path | None, parameters: Mapping[str, Any]) -> Finished:
    """Submit the jobs as arrays, and yield each job's number and outcome as it ends."""
    numbers = list(jobs)
    running: dict[int, submitit.Job[Any]] = {}
    gone: dict[int, float] = {}
    executor = submitit.SlurmExecutor(_log_folder(), max_num_timeout=MAX_TIMEOUTS)
    executor.update_parameters(**parameters)
    try:
        for start in range(0, len(numbers), MAX_ARRAY):
            part = numbers[start : start + MAX_ARRAY]
            handles = executor.map_array(Attempt(), [jobs[n] for n in part], [out] * len(part))
            running |= zip(part, handles, strict=True)
            say(f"Submitted {len(part)} to Slurm as job {handles[0].job_id.partition('_')[0]}")
        started = time.monotonic()
        while running:
            time.sleep(min(LONGEST_POLL_SECONDS, POLL_SECONDS + (time.monotonic() - started) / 20))
            queued = _queued()
            now = time.monotonic()
            for number, handle in list(running.items()):
                if queued is None or handle.job_id in queued:
                    gone[number] = now
                if handle.paths.result_pickle.exists() or now - gone.setdefault(number, now) > GRACE_SECONDS:
                    yield number, _collect(running.pop(number))
    except submitit.core.utils.FailedJobError as error:
        raise UserError(f"Slurm refused the sweep: {' '.join(str(error).split())}") from error
    finally:
        if running:
            subprocess.run(["scancel", *(handle.job_id for handle in running.values())], check=False)
