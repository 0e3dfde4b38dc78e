"""Whole commands for ResNet50, each in a new process, with its weights already downloaded."""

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
from benchmarks.speed.rows import show, verdict
from benchmarks.speed.watching import Cost, apart, folder_bytes, watch

# A title, the keywords of `run`, and the target in seconds. Jobs of one task share a cache.
JOBS: dict[str, tuple[str, dict[str, Any], int]] = {
    "main": ("`contact` from nothing", {"task": "contact"}, 300),
    "second": ("A second ResNet50", {"task": "contact", "untrained": True}, 150),
    "readout": ("A new readout on cached features", {"task": "contact", "readout": "paper"}, 20),
    "prediction": ("`contact-prediction` from nothing", {"task": "contact-prediction"}, 600),
    "stability": ("`stability` from nothing", {"task": "stability"}, 180),
}


def _run(keywords: dict[str, Any], api: bool) -> Cost:
    with watch() as cost, redirect_stdout(sys.stderr):
        if api:
            readoutbench.run(**keywords)
        else:
            options = (f"--{name}" + f"={value}" * (value is not True) for name, value in keywords.items())
            sys.argv = ["readoutbench", "run", *options]
            try:
                runpy.run_module("readoutbench_cli", run_name="__main__")
            except SystemExit as ending:
                if ending.code:
                    raise
    return cost


def measure(names: Sequence[str], cache: Path | None, out: Path | None, api: bool, tiny: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for title, keywords, target in map(JOBS.__getitem__, names):
            folder = cache or Path(scratch, keywords["task"])
            keywords = (
                keywords | {"rep": "resnet50", "out": out or scratch} | ({"size": "tiny"} if tiny else {})
            )
            before = folder_bytes(folder)
            started = time.perf_counter()
            cost = apart(folder, _run, keywords, api)
            seconds = time.perf_counter() - started
            kept = folder_bytes(folder) - before
            if before and title.endswith("from nothing"):
                title = title.replace("nothing", "a cache that was not empty")
            show(
                title + ", from Python" * api,
                f"{seconds:.0f} s; {cost.memory / 1e9:.1f} GB memory; {kept / 1e9:.2f} GB kept",
                verdict(f"{target} s", seconds <= target),
                f"{cost.profile}. The cache held {before / 1e9:.2f} GB before.",
            )
