"""Renderers' worker processes: at most one busy on each core, kept up between frames."""

from __future__ import annotations

import atexit
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from readoutbench.prefetch import cores

SLOTS = threading.BoundedSemaphore(cores())
# By kind and by process, since a forked child must not share its parent's pipes.
IDLE: dict[tuple[object, int], list[Any]] = defaultdict(list)


@atexit.register
def close_workers() -> None:
    for (_, owner), idle in list(IDLE.items()):
        while idle and owner == os.getpid():
            idle.pop().close()


@contextmanager
def borrowed(kind: Callable[[], Any]) -> Iterator[Any]:
    """An idle worker of this kind, or a new one. A worker has a method `close`."""
    idle = IDLE[kind, os.getpid()]
    with SLOTS:
        try:
            worker = idle.pop()
        except IndexError:
            worker = kind()
        try:
            yield worker
        except BaseException:
            # It may owe a reply, which the next caller would take for its own.
            worker.close()
            raise
        idle.append(worker)
