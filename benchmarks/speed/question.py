"""The whole command for ResNet50 on a folder of pictures, and on a folder ten times as large."""

from __future__ import annotations

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from benchmarks.speed.commands import run_watched
from benchmarks.speed.rows import show
from benchmarks.speed.watching import Cost, apart

PICTURES = 150
SIZE = (640, 480)


def _write_folder(folder: Path, count: int) -> None:
    """JPEG pictures of a disc on a mottled ground. The label says whether it lies on the left."""
    folder.mkdir()
    random = np.random.default_rng(0)
    table = pd.DataFrame({"file": [f"{n:04}.jpg" for n in range(count)], "label": np.arange(count) % 2 == 0})
    for row in table.itertuples():
        picture = Image.fromarray(random.integers(0, 256, (48, 64, 3), np.uint8)).resize(SIZE)
        x = random.uniform(60, 300) + (0 if row.label else 280)
        ImageDraw.Draw(picture).circle((x, random.uniform(60, 420)), 50, "red")
        picture.save(folder / row.file)
    table.to_csv(folder / "stimuli.csv", index=False)


def timed(count: int) -> tuple[float, Cost]:
    """In a new process with an empty cache, and with both default readouts."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "pictures")
        _write_folder(folder, count)
        keywords = {"rep": "resnet50", "task": "question", "data": folder, "out": Path(scratch, "results")}
        started = time.perf_counter()
        cost = apart(Path(scratch, "cache"), run_watched, keywords, False)
        return time.perf_counter() - started, cost


def measure(tiny: bool) -> None:
    count = 12 if tiny else PICTURES
    seconds, cost = timed(count)
    show(
        f"`question` on {count} pictures, from nothing",
        f"{seconds:.0f} s; {cost.memory / 1e9:.1f} GB memory",
        cost.profile,
    )
    longer, cost = timed(10 * count)
    show(
        f"`question` on {10 * count:,} pictures",
        f"{longer:.0f} s, {longer / seconds:.1f} times as long; {cost.memory / 1e9:.1f} GB memory",
        cost.profile,
    )
