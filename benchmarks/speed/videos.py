"""Video work that is too long to time whole: reading or drawing, and encoding, extrapolated from a sample."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image

from benchmarks.speed.rows import show
from benchmarks.speed.watching import Cost, apart, watch
from readoutbench import Item, Settings
from readoutbench.datasets import snippet_count, snippet_start
from readoutbench.features.encoding import encode_items
from readoutbench.files.videos import VideoSource
from readoutbench.registry import find_rep, find_task
from readoutbench_benchmarks.contact.datasets import CloseCalls
from readoutbench_benchmarks.contact.datasets.close_calls.dataset import SIZES

CLIPS = 12
SAMPLE_SECONDS = 20
VIDEOS = 500
SECONDS = 60
FPS = 30
HEIGHT = 1080
WIDTH = 1920


def _encoding(rep: Any, first: Sequence[Item], items: Sequence[Item]) -> Cost:
    """The cost of `items`, once `first` has loaded and fused the network."""
    settings = Settings(device="cpu")
    grid = find_task("contact").alignment.grid
    encode_items(rep, first, rep.layers, grid, settings, even=True)
    with watch() as cost:
        encode_items(rep, items, rep.layers, grid, settings, even=True)
    return cost


def _video_model(folder: Path, tiny: bool) -> None:
    import transformers

    transformers.VideoMAEConfig(**{"num_hidden_layers": 1, "num_frames": 2} if tiny else {}).save_pretrained(
        folder
    )
    transformers.VideoMAEImageProcessor().save_pretrained(folder)
    rep = find_rep(f"hf:{folder}", Settings(untrained=True))
    settings = Settings(size="tiny")
    dataset = CloseCalls().load(settings)
    items = find_task("contact").items(dataset, rep, settings)
    sample = items[1 :: len(items) // CLIPS][: 2 if tiny else CLIPS]
    clips = 2 * sum(SIZES["default"].values()) * dataset.table["scenario"].nunique()
    cost = _encoding(rep, items[:1], sample)
    show(
        f"VideoMAE-base on `close-calls`, from {len(sample)} clips",
        f"{cost.seconds / len(sample) * clips / 60:.0f} minutes",
        f"{cost.profile}. There are {clips:,} clips.",
    )


def _write_footage(path: Path, seconds: int) -> None:
    """A pan over texture, as a camera saves it: H.264 at 12 Mbit/s, with a key frame every two seconds."""
    count = seconds * FPS
    random = np.random.default_rng(0)
    noise = Image.fromarray(random.integers(0, 256, (135, 320, 3), np.uint8)).resize(
        (WIDTH + 2 * count, HEIGHT)
    )
    texture = np.asarray(noise)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", FPS, {"preset": "superfast", "g": str(2 * FPS)})
        stream.height = HEIGHT
        stream.width = WIDTH
        stream.bit_rate = 12 * 10**6
        for left in range(0, 2 * count, 2):
            frame = av.VideoFrame.from_ndarray(texture[:, left : left + WIDTH].copy(), "rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _lab_folder(folder: Path, tiny: bool) -> None:
    seconds = 2 if tiny else SAMPLE_SECONDS
    path = folder / "footage.mp4"
    _write_footage(path, seconds)
    source = VideoSource(path)
    edges = range(snippet_count(seconds * FPS, FPS))
    items = [Item(str(n), "footage", source, "test", (snippet_start(n, FPS),)) for n in edges]
    cost = _encoding(find_rep("resnet50"), items[:1], items)
    show(
        f"ResNet50 on {VIDEOS} one-minute 1080p videos, from {seconds} s",
        f"{cost.seconds / seconds * SECONDS * VIDEOS / 3600:.1f} hours",
        cost.profile,
    )


def measure(tiny: bool) -> None:
    for work in (_video_model, _lab_folder):
        with tempfile.TemporaryDirectory() as folder:
            apart(Path(folder, "cache"), work, Path(folder), tiny)
