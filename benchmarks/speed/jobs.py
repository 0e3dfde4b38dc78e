"""Whole commands, from an empty cache, with weights and data already downloaded."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.commands import timed

MAIN = "run --rep resnet50 --task contact"
SCORE = "score predictions.csv --task contact"
PEOPLE = "--task sameness --data ganis-kievit"
PAPER = "run --rep autoencoder --task sameness --readout paper --layer all --figures"
# Each list starts with an empty cache. Rows are a command, when it runs, and its target.
SEQUENCES = [
    [
        ("--help", "", "0.5 s"),
        ("list", "", "0.5 s"),
        (f"{MAIN} --size tiny", "cold", "60 s"),
        ("data show simulated --size tiny", "", ""),
        ("data export simulated --size tiny --out small", "", ""),
        ("extract --rep resnet50 --out small.h5 small", "", ""),
        (f"{SCORE} --size tiny", "", ""),
        ("train sgnn --size tiny", "", ""),
        ("check resnet50", "", ""),
        ("new my-model", "", ""),
    ],
    [
        (MAIN, "cold", "360 s, 4 GB"),
        (MAIN, "repeated", "2 s"),
        (f"{MAIN} --untrained", "a second model", "180 s"),
        (f"{MAIN} --seed 1", "features cached", ""),
        ("search --task contact", "cached", ""),
        (f"{MAIN} --dry-run", "", ""),
        ("data export simulated", "frames cached", ""),
        ("extract --rep resnet50 --task contact --out aligned.h5", "features cached", ""),
        (SCORE, "", ""),
        ("leaderboard", "", ""),
        ("cache list", "", ""),
        ("cache prune", "", ""),
    ],
    [
        (f"run --rep resnet50 {PEOPLE}", "cold", "120 s"),
        (f"run --rep resnet50 {PEOPLE} --untrained", "a second model", "30 s"),
    ],
    [(PAPER, "cold", "900 s")],
    [(f"{PAPER} --renderer blender", "cold", "900 s")],
]


def _write_predictions(folder: Path) -> None:
    """A table to score, from a result that the sequence has left."""
    # Without pandas: a child's peak memory counts that of this process.
    items = json.loads(min(folder.glob("results/*.json")).read_bytes())["items"]
    rows = [("stimulus", "probability"), *zip(items["id"], items["prediction"], strict=True)]
    (folder / "predictions.csv").write_text("".join(f"{name},{value}\n" for name, value in rows))


def measure() -> Iterator[list[str]]:
    for sequence in SEQUENCES:
        with tempfile.TemporaryDirectory() as folder:
            for command, state, target in sequence:
                if command.startswith(SCORE):
                    _write_predictions(Path(folder))
                arguments = ["-m", "readoutbench_cli", *command.split()]
                seconds, memory = timed(arguments, Path(folder), Path(folder) / "cache")
                yield [
                    f"`{command}`" + (state and f", {state}"),
                    f"{seconds:.1f} s",
                    f"{memory:.2f} GB",
                    target,
                ]
