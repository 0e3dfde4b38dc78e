"""One job of a sweep, and running it so that its failure stops no other."""

from __future__ import annotations

import traceback
from pathlib import Path
from typing import TYPE_CHECKING

from readoutbench import errors
from readoutbench.pipeline.planning import Job

if TYPE_CHECKING:
    from readoutbench.results import Result


def attempt(job: Job, out: str | Path | None, may_exit: bool = False) -> list[Result] | str:
    """The job's results, or one line that says why it failed.

    A worker `may_exit`, as submitit does after it requeues a job. Elsewhere, exiting is a model's failure.
    """
    from readoutbench.pipeline import flow

    try:
        return flow.run_job(job, out)
    except (Exception, SystemExit) as error:
        if may_exit and isinstance(error, SystemExit):
            raise
        message = errors.explain(error)
        if message is None:
            traceback.print_exc()
        return message or f"{type(error).__name__}: {error}".splitlines()[0]


def needs_work(job: Job) -> bool:
    """Whether the job is worth a worker. One that is cached, or cannot start, is over at once."""
    from readoutbench import registry
    from readoutbench.pipeline import flow

    settings = job.settings
    try:
        ready = registry.is_feature_file(job.rep) or settings.weights or settings.untrained
        # Asking the cache about a model that learns would train it here, perhaps on a login node.
        if not ready and registry.find_rep(job.rep, settings).trained:
            return True
        return not flow.is_done(job)
    except (Exception, SystemExit) as error:
        return not isinstance(error, errors.UserError)
