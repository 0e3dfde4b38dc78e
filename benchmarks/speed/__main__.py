"""Print the rows of the speed table: `python -m benchmarks.speed [PART...]`. Use an idle machine."""

from __future__ import annotations

import argparse
import os
import platform
from importlib import import_module
from pathlib import Path

from benchmarks.speed import commands, drawing
from readoutbench.cache import package_version
from readoutbench.prefetch import cores

PARTS = ("pictures", "extract", "extraction_rates", "official", "videos", "growth", "question")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts",
        nargs="*",
        help=f"by default {', '.join(PARTS)} and drawing; whole commands are {', '.join(commands.JOBS)}",
    )
    parser.add_argument("--tiny", action="store_true", help="only try that each part runs")
    parser.add_argument("--cache", type=Path, help="for whole commands; by default an empty one")
    parser.add_argument("--out", type=Path, help="for whole commands: where to keep their results")
    parser.add_argument("--api", action="store_true", help="run whole commands as Python functions")
    parser.add_argument(
        "--against",
        type=Path,
        metavar="CHECKOUT",
        help="for drawing and whole commands: also time another checkout, which has its own .venv",
    )
    given = parser.parse_args()
    other = given.against.resolve() / ".venv" / "bin" / "python" if given.against else None
    if other and not other.is_file():
        parser.error(f"{other} does not exist; run `make install` in that checkout")
    unknown = set(given.parts) - {*PARTS, "drawing", *commands.JOBS}
    if unknown:
        parser.error(f"unknown part: {', '.join(unknown)}")
    threads = os.getenv("OMP_NUM_THREADS", "unset")
    print(
        f"{cores()} cores, {platform.machine()}, torch {package_version('torch')}, OMP_NUM_THREADS {threads}"
    )
    for part in given.parts or (*PARTS, "drawing"):
        if part == "drawing":
            drawing.measure(other, given.tiny)
        elif part in PARTS:
            import_module(f"benchmarks.speed.{part}").measure(given.tiny)
    jobs = [part for part in given.parts if part in commands.JOBS]
    if other:
        commands.compare(jobs, other, given.tiny)
    else:
        commands.measure(jobs, given.cache, given.out, given.api, given.tiny)


if __name__ == "__main__":
    main()
