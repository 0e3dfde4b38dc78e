"""`readoutbench extract` on pictures, beside a plain timm loop, each as a whole process in fp32."""

from __future__ import annotations

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.speed.rows import against, show
from benchmarks.speed.watching import whole_process
from readoutbench.registry import find_rep

PICTURES = 500
WIDTH = 640
HEIGHT = 480
TURNS = 2
PEER = Path(__file__).with_name("timm_peer.py")


def _write_pictures(folder: Path, count: int) -> None:
    """Smooth random texture, as JPEG files."""
    folder.mkdir()
    random = np.random.default_rng(0)
    for number in range(count):
        noise = Image.fromarray(random.integers(0, 256, (HEIGHT // 8, WIDTH // 8, 3), np.uint8))
        noise.resize((WIDTH, HEIGHT)).save(folder / f"{number:04}.jpg", quality=90)


def measure(tiny: bool) -> None:
    count = 8 if tiny else PICTURES
    find_rep("resnet50").fingerprint()  # downloads the weights, outside any timing
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        cache = scratch / "cache"
        _write_pictures(scratch / "pictures", count)
        extract = [sys.executable, "-m", "readoutbench_cli", "extract", "--rep", "resnet50", "pictures"]
        ours = []
        theirs = []
        for turn in range(1 if tiny else TURNS):
            shutil.rmtree(cache, ignore_errors=True)
            ours.append(whole_process([*extract, "--out", f"{turn}.h5"], cache).seconds)
            theirs.append(whole_process([sys.executable, "-P", PEER, "pictures", "peer.npy"], cache).seconds)
    show(
        f"`extract` on {count} pictures from an empty cache, against a plain timm loop",
        against(min(ours), min(theirs)),
        f"the quickest turn counts; ours took {np.round(ours, 1)}, and the loop {np.round(theirs, 1)}",
    )
