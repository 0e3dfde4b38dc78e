"""Image files to features in HDF5, beside thingsvision and beside plain timm and transformers loops.

Every run is a fresh process with an empty cache, and starts its clock once the libraries are imported.
Loading the model counts, and so does our time to fuse it. Both sides use the library's own
transform, so they see the same pixels. Each peer runs at the batch size that is quickest on a sample.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from PIL import Image

RESNET, DINO = "timm:resnet50.a1_in1k", "hf:facebook/dinov2-small"
NAMES = {RESNET: "ResNet50", DINO: "DINOv2-small"}
SIDE = 256
WORKER = Path(__file__).with_name("extraction_worker.py")


def write_images(folder: Path, count: int) -> None:
    """Distinct JPEGs with detail at several scales."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    for number in range(count):
        layers = [Image.fromarray(rng.integers(0, 256, (n, n, 3), np.uint8)) for n in (3, 3, 12, 64)]
        blend = np.mean([layer.resize((SIDE, SIDE), Image.Resampling.BICUBIC) for layer in layers], axis=0)
        Image.fromarray(blend.astype(np.uint8)).save(folder / f"{number:06d}.jpg", quality=90)


def _run(
    python: str, side: str, model: str, precision: str, images: Path
) -> tuple[dict[str, Any], np.ndarray]:
    """What the worker reports, and its features as (images, width)."""
    with tempfile.TemporaryDirectory() as out:
        done = subprocess.run(
            [python, WORKER, side, model, precision, images, out],
            env=os.environ | {"READOUTBENCH_CACHE": str(Path(out, "cache"))},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise RuntimeError(f"The {side} run of {model} failed:\n{done.stderr}")
        with h5py.File(Path(out, "features.hdf5")) as file:
            features = file["features"][:]
        return json.loads(Path(out, "report.json").read_text()), features.reshape(len(features), -1)


def _least_cosine(ours: np.ndarray, theirs: np.ndarray) -> float:
    ours, theirs = (one / np.linalg.norm(one.astype(float), axis=1, keepdims=True) for one in (ours, theirs))
    return float((ours * theirs).sum(1).min())


def measure(images: int = 1000) -> list[dict[str, Any]]:
    """One row for each comparison. Without THINGSVISION_PYTHON, that row has no times and says why."""
    from readoutbench.registry import find_rep

    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        write_images(folder := Path(scratch, "images"), images)
        for model, name in NAMES.items():
            find_rep(model).fingerprint()  # downloads the weights, outside any timing
            library = "timm" if model == RESNET else "transformers"
            for precision in ("fp32", "bf16"):
                report, ours = _run(sys.executable, "ours", model, precision, folder)
                extras = ", autocast and channels-last" * (precision == "bf16")
                peers = [("loop", f"a plain {library} loop{extras}", sys.executable, 1.5)]
                if (model, precision) == (RESNET, "fp32"):
                    peers.insert(
                        0, ("thingsvision", "thingsvision 2.7", os.getenv("THINGSVISION_PYTHON", ""), 2)
                    )
                for side, peer, python, target in peers:
                    row = {
                        "work": f"{images:,} images to {name} features, {precision}",
                        "peer": peer,
                        "target": target,
                    }
                    if not python:
                        reason = "skipped: set THINGSVISION_PYTHON to a Python that has thingsvision"
                        rows.append(row | {"ours_s": None, "peer_s": None, "agreement": reason})
                        continue
                    other, theirs = _run(python, side, model, precision, folder)
                    row |= {"peer": f"{peer} (batch {other['batch']})", "ours_s": report["seconds"]}
                    agreement = f"least cosine {_least_cosine(ours, theirs):.6f}"
                    rows.append(row | {"peer_s": other["seconds"], "agreement": agreement})
    return rows
