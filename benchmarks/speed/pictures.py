"""Labelled image files to aligned features and on to a score, beside thingsvision and a plain probe.

Each side is a new process with nothing cached, and starts its clock once its libraries are imported.
"""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from scipy.linalg import orthogonal_procrustes

import readoutbench
from benchmarks.speed.rows import against, show
from benchmarks.speed.watching import Cost, apart, folder_bytes, watch
from readoutbench import Dataset, Settings
from readoutbench.cache import cache_root
from readoutbench.features.pca import FEWEST_ITEMS
from readoutbench.files.images import ImageSource
from readoutbench.pipeline.preparation import make_features, prepare
from readoutbench.prefetch import prefetch
from readoutbench.registry import find_rep, find_task
from readoutbench.registry.data import find_dataset
from readoutbench.store import FeatureFile

COUNTS = {"train": 480, "validation": 120, "test": 204}
TINY = {"train": 30, "validation": 12, "test": 12}
PEER = Path(__file__).with_name("thingsvision_peer.py")
WAYS = {"defaults": "at its defaults", "tuned": "tuned, in fp32", "autocast": "tuned, under autocast"}


def _write_towers(folder: Path, counts: dict[str, int]) -> pd.DataFrame:
    """The first towers of each split as PNG files, and their table."""
    towers = find_dataset(find_task("stability"), Settings())
    table = pd.concat(rows.head(counts[split]) for split, rows in towers.table.groupby("split"))
    folder.mkdir()
    for name, frames in zip(
        table["id"], prefetch(lambda n: towers.source(n).frames([0]), table["id"]), strict=True
    ):
        Image.fromarray(frames[0]).save(folder / f"{name}.png", compress_level=1)
    return table


def _ours(folder: Path, table: pd.DataFrame) -> tuple[Cost, int, Cost, dict[str, FeatureFile], Any]:
    """The cost of the features and the bytes kept, the further cost of the result, the files, the result."""
    import_module("timm")
    data = Dataset(
        "files", "1", table, lambda name: ImageSource(folder / f"{name}.png"), searched_on="towers-v1"
    )
    with watch(cache_root()) as encoding:
        files = make_features(prepare("resnet50", find_task("stability"), Settings(data=data, device="cpu")))
    kept = folder_bytes(cache_root())
    with watch() as scoring:
        (result,) = readoutbench.run("resnet50", "stability", "search", None, data=data, device="cpu")
    return encoding, kept, scoring, files, result


def _least_cosine(ours: FeatureFile, path: Path) -> float:
    """Over pictures, after the best rotation: components of nearly equal variance can trade places."""
    a, b = (one.reshape(-1, ours.width) for one in (ours.read(ours.ids), np.load(path)))
    a, b = (one.reshape(len(ours.ids), -1) for one in (a @ orthogonal_procrustes(a, b)[0], b))
    return float(((a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)).min())


def measure(tiny: bool) -> None:
    python = os.getenv("THINGSVISION_PYTHON")
    if not python:
        print("Pictures are skipped: set THINGSVISION_PYTHON to a Python that has thingsvision.")
        return
    counts = TINY if tiny else COUNTS
    find_rep("resnet50").fingerprint()  # downloads the weights, outside any timing
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        images = scratch / "images"
        table = _write_towers(images, counts)
        encoding, kept, scoring, files, result = apart(scratch / "cache", _ours, images, table)
        # In the order of our files, which start with the pictures that PCA was fitted on.
        table = table.set_index("id").loc[files["layer4"].ids]
        job = table[["split", "label"]].reset_index().to_dict("list")
        (scratch / "job.json").write_text(json.dumps(job | {"fitted": min(FEWEST_ITEMS, counts["train"])}))
        accuracy = result.metrics["accuracy"]
        show(
            f"{len(table)} pictures to four aligned stages, and on to a score",
            f"{encoding.seconds:.1f} s and {scoring.seconds:.1f} s, in {result.provenance['precision']}; "
            f"{kept / 1e6:.0f} MB kept; accuracy {accuracy} at {result.layer}",
            f"{encoding.profile}. Then {scoring.profile}.",
        )
        for way, words in WAYS.items():
            subprocess.run([python, "-P", PEER, scratch, way], stdout=subprocess.DEVNULL, check=True)
            peer = json.loads((scratch / "report.json").read_text())
            disk = folder_bytes(scratch / way)
            cosine = min(_least_cosine(file, scratch / way / f"{layer}.npy") for layer, file in files.items())
            show(
                f"The same, against thingsvision {words}, and a plain attentive probe",
                against(encoding.seconds + scoring.seconds, peer["encoding"] + peer["scoring"]),
                f"features {against(encoding.seconds, peer['encoding'])}, with a least cosine of "
                f"{cosine:.4f}. The peer took batches of {peer['batch']}, kept "
                f"{disk / 1e6:.0f} MB, and has {peer['accuracy']:.2f} at {peer['layer']}.",
            )
        import_module("benchmarks.speed.logistic").measure(files, table)
