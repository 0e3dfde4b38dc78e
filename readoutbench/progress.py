"""Progress bars and messages, on standard error."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

Step = TypeVar("Step")
LOG_EVERY_SECONDS = 20.0


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@cache
def say_once(message: str) -> None:
    """For what stays true while the process lasts."""
    say(message)


def duration(seconds: float) -> str:
    """A rough length of time, in words."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield `advance(steps)`. A terminal gets a bar; a log or a notebook gets a line now and then."""
    if not sys.stderr.isatty():
        started = told = time.monotonic()
        done = 0

        def log(steps: int) -> None:
            nonlocal done, told
            done += steps
            now = time.monotonic()
            if 0 < done < total and now - told > LOG_EVERY_SECONDS:
                told = now
                seconds_left = (now - started) * (total / done - 1)
                say(f"{title}: {done}/{total}, about {duration(seconds_left)} left")

        yield log
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(title), total=total)
        yield lambda steps: bar.advance(task, steps)


def tracked(title: str, steps: Iterable[Step], total: int) -> Iterator[Step]:
    """The steps, counted as they are taken."""
    with progress(title, total) as advance:
        for step in steps:
            yield step
            advance(1)
