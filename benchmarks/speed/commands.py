"""Whole commands, each in a new process, with its weights already downloaded."""

from __future__ import annotations

import runpy
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import readoutbench
from benchmarks.speed.rows import against, show
from benchmarks.speed.watching import Cost, apart, folder_bytes, watch, whole_process

TINY_SUITE = {"rep": "timm:resnet18.a1_in1k", "task": "all", "size": "tiny"}
# A title, and the keywords of `run`. The model is ResNet50 unless named. Jobs of one task share a cache.
JOBS: dict[str, tuple[str, dict[str, Any]]] = {
    "main": ("`contact` from nothing", {"task": "contact"}),
    "second": ("A second ResNet50", {"task": "contact", "untrained": True}),
    "readout": ("A new readout on cached features", {"task": "contact", "readout": "paper"}),
    "prediction": ("`contact-prediction` from nothing", {"task": "contact-prediction"}),
    "stability": ("`stability` from nothing", {"task": "stability"}),
    "suite": ("`--task all` from nothing", {"task": "all"}),
    "tiny-suite": ("`--task all --size tiny` for ResNet18 from nothing", TINY_SUITE),
    "checkpoint": ("The same for new weights of ResNet18", TINY_SUITE | {"untrained": True}),
}


def _keywords(name: str, out: str | Path, tiny: bool) -> dict[str, Any]:
    keywords = {"rep": "resnet50", "out": out} | JOBS[name][1]
    return keywords | {"size": "tiny"} if tiny else keywords


def _options(keywords: dict[str, Any]) -> list[str]:
    return [f"--{name}" if value is True else f"--{name}={value}" for name, value in keywords.items()]


def run_watched(keywords: dict[str, Any], api: bool) -> Cost:
    with watch() as cost, redirect_stdout(sys.stderr):
        if api:
            readoutbench.run(**keywords)
        else:
            sys.argv = ["readoutbench", "run", *_options(keywords)]
            try:
                runpy.run_module("readoutbench_cli", run_name="__main__")
            except SystemExit as ending:
                if ending.code:
                    raise
    return cost


def measure(names: Sequence[str], cache: Path | None, out: Path | None, api: bool, tiny: bool) -> None:
    """Each job with its profile."""
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            title = JOBS[name][0]
            keywords = _keywords(name, out or scratch, tiny)
            folder = cache or Path(scratch, keywords["task"])
            before = folder_bytes(folder)
            started = time.perf_counter()
            cost = apart(folder, run_watched, keywords, api)
            seconds = time.perf_counter() - started
            kept = folder_bytes(folder) - before
            if before:
                title = title.replace("from nothing", "from a cache that was not empty")
            show(
                f"{title}, from Python" if api else title,
                f"{seconds:.0f} s; {cost.memory / 1e9:.1f} GB memory; {kept / 1e9:.2f} GB kept",
                f"{cost.profile}. The cache held {before / 1e9:.2f} GB before.",
            )


def compare(names: Sequence[str], other_python: Path, tiny: bool) -> None:
    """Each job in this checkout and then in another. Each side starts with an empty cache of its own."""
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            keywords = _keywords(name, scratch, tiny)
            arguments = ["-m", "readoutbench_cli", "run", *_options(keywords)]
            ours = whole_process([sys.executable, *arguments], Path(scratch, f"ours-{keywords['task']}"))
            theirs = whole_process([other_python, *arguments], Path(scratch, f"theirs-{keywords['task']}"))
            memory = f"{ours.memory / 1e9:.1f} GB memory against {theirs.memory / 1e9:.1f}"
            show(
                f"{JOBS[name][0]}, against the other checkout",
                f"{against(ours.seconds, theirs.seconds)}; {memory}",
                f"processor time {against(ours.stages.total(), theirs.stages.total())}",
            )
