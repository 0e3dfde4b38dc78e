"""What a piece of work costs: seconds, memory, disk, and where the cores' time goes."""

from __future__ import annotations

import os
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from multiprocessing import get_context
from pathlib import Path
from traceback import walk_stack
from typing import Any
from unittest import mock

import psutil

from readoutbench.prefetch import cores

# A thread is in the first of these stages for which its stack holds one of the `FILE:FUNCTION` fragments.
STAGES = {
    "imports": ("importlib._bootstrap",),
    "loading and checking the model": (
        "survey.py",
        "conformance.py",
        "precision.py",
        "torch_image.py:network",
        "py:fused",
    ),
    "trial of layers": ("shortlist.py",),
    "network": ("models/inference.py",),
    "PCA": ("features/pca.py",),
    "joining frames": ("features/histories.py",),
    "baselines": ("baselines.py", "silhouettes.py"),
    "drawing": ("/render/",),
    "resizing": ("preprocessing.py",),
    "reading stimuli": ("encoding.py:_read",),
    "transformer readout": ("readouts/transformer.py",),
    "Gram matrices": ("py:_root_of_gram",),
    "logistic solver": ("logistic_solver.py",),
    "rest of the readout": ("/readouts/",),
    "making the dataset": ("registry/data.py", "/datasets/"),
    "copying and storing features": ("/features/",),
}
# Listing a process's children costs far more than reading its threads.
TICKS_A_LISTING = 10


@dataclass
class Cost:
    seconds: float = 0.0
    memory: int = 0  # the most bytes seen, in the process and its workers together
    disk: int = 0  # the most bytes seen in the folder
    stages: Counter[str] = field(default_factory=Counter)  # processor seconds

    @property
    def profile(self) -> str:
        whole = self.seconds * cores()
        shares = self.stages + Counter(idle=whole - self.stages.total())
        return ", ".join(
            f"{name} {part / whole:.0%}" for name, part in shares.most_common() if part > whole / 100
        )


def folder_bytes(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += Path(parent, name).stat().st_size
    return total


def _stage(frame: Any) -> str:
    stack = " ".join(f"{one.f_code.co_filename}:{one.f_code.co_name}" for one, _ in walk_stack(frame))
    return next((name for name, marks in STAGES.items() if any(mark in stack for mark in marks)), "other")


@contextmanager
def watch(folder: Path | None = None, tick: float = 0.1) -> Iterator[Cost]:
    """The block's cost, sampled every `tick` seconds. Libraries' own threads count with the main thread."""
    cost = Cost()
    process = psutil.Process()
    done = threading.Event()
    workers = process.children(recursive=True)
    spent = {one.id: one.user_time + one.system_time for one in process.threads()}
    spent |= {one.pid: sum(one.cpu_times()[:2]) for one in workers}

    def charge(stage: str, number: int, seconds: float) -> None:
        cost.stages[stage] += seconds - spent.get(number, 0)
        spent[number] = seconds

    def sample() -> None:
        frames = sys._current_frames()
        memory = process.memory_info().rss
        # Our own frame would close a cycle, which keeps other threads' arrays alive until it is collected.
        del frames[threading.get_ident()]
        stages = {
            one.native_id: _stage(frames[one.ident]) for one in threading.enumerate() if one.ident in frames
        }
        stages[threading.get_native_id()] = "this sampling"
        for one in process.threads():
            stage = stages.get(one.id) or stages[threading.main_thread().native_id]
            charge(stage, one.id, one.user_time + one.system_time)
        for worker in workers:
            with suppress(psutil.NoSuchProcess):
                charge("drawing, in other processes", worker.pid, sum(worker.cpu_times()[:2]))
                memory += worker.memory_info().rss
        cost.memory = max(cost.memory, memory)
        cost.disk = max(cost.disk, folder_bytes(folder) if folder else 0)

    def keep_sampling() -> None:
        while not done.is_set():
            workers[:] = process.children(recursive=True)
            for _ in range(TICKS_A_LISTING):
                sample()
                if done.wait(tick):
                    break
        sample()

    sampler = threading.Thread(target=keep_sampling)
    sampler.start()
    started = time.perf_counter()
    try:
        yield cost
    finally:
        cost.seconds = time.perf_counter() - started
        done.set()
        sampler.join()


def whole_process(command: Sequence[str | Path], cache: Path) -> Cost:
    """A program from start to end, seen from outside. It runs in the folder above its cache."""
    environment = os.environ | {"READOUTBENCH_CACHE": str(cache)}
    with watch() as cost:
        subprocess.run(command, env=environment, cwd=cache.parent, stdout=sys.stderr, check=True)
    cost.memory -= psutil.Process().memory_info().rss
    return cost


def apart(cache: Path, work: Callable[..., Any], *arguments: Any) -> Any:
    """`work(*arguments)` in a new process that has this cache."""
    with (
        mock.patch.dict(os.environ, READOUTBENCH_CACHE=str(cache)),
        ProcessPoolExecutor(1, get_context("spawn")) as pool,
    ):
        return pool.submit(work, *arguments).result()
