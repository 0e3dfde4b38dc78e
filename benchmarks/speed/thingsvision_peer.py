"""The peer of `pictures.py`, run in thingsvision's environment on the folder that holds `job.json`.

It runs in one of three ways: `defaults`, with batches of 32 as thingsvision's own command has; `tuned`, with
channels last and its quickest batch size; and `autocast`, which is tuned and in bf16.
"""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score
from torch import nn
from torchvision import transforms

# thingsvision imports TensorFlow even for a torch model, and then never calls it.
for part in ("", ".keras", ".keras.applications", ".keras.layers"):
    sys.modules[f"tensorflow{part}"] = MagicMock()
# It also asks for this by its name in NumPy 1, and both sides are to have the same NumPy.
np.AxisError = np.exceptions.AxisError  # noqa: NPY201

from thingsvision import get_extractor  # noqa: E402
from thingsvision.utils.data import DataLoader, ImageDataset  # noqa: E402

LAYERS = ["layer1", "layer2", "layer3", "layer4"]
CELLS = 14
COMPONENTS = 128
DEFAULT_BATCH = 32
BATCHES = (2, 4, 8, 16)
TRIAL = 32
WIDTH = 64
EPOCHS = 20
PROBE_BATCH = 64
RATE = 3e-3


def pooled(
    extractor: Any, folder: Path, ids: list[str], batch: int, way: str
) -> Iterator[dict[str, np.ndarray]]:
    """For each batch, each layer's (pictures, cells, channels). The whole picture is seen, as ours is."""
    config = extractor.model.pretrained_cfg
    whole = transforms.Compose([transforms.ToTensor(), transforms.Normalize(config["mean"], config["std"])])
    names = [f"{name}.png" for name in ids]
    dataset = ImageDataset(str(folder / "images"), str(folder), "pt", file_names=names, transforms=whole)
    with extractor.batch_extraction(module_names=LAYERS, output_type="tensor") as running:
        for pixels in DataLoader(dataset, batch, "pt"):
            if way != "defaults":
                pixels = pixels.to(memory_format=torch.channels_last)
            with torch.autocast("cpu", torch.bfloat16, enabled=way == "autocast"):
                found = running.extract_batch(pixels, flatten_acts=False)
            yield {
                layer: nn.functional.avg_pool2d(maps, max(1, maps.shape[2] // CELLS))
                .flatten(2)
                .mT.float()
                .numpy()
                for layer, maps in found.items()
            }


def encode(folder: Path, ids: list[str], fitted: int, way: str) -> dict[str, float]:
    """PCA is fitted on the first pictures and applied to the rest as they come, so nothing raw is saved."""
    started = time.perf_counter()
    extractor = get_extractor("resnet50.a1_in1k", source="timm", device="cpu", pretrained=True)
    if way != "defaults":
        extractor.model.to(memory_format=torch.channels_last)
    loading = time.perf_counter() - started

    def slowness(batch: int) -> float:
        """Of the last half of a sample, since the first batch of each shape sets up kernels."""
        ends = [time.perf_counter() for _ in pooled(extractor, folder, ids[:TRIAL], batch, way)]
        return ends[-1] - ends[len(ends) // 2 - 1]

    batch = DEFAULT_BATCH if way == "defaults" else min(BATCHES, key=slowness)
    started = time.perf_counter()
    unaligned = 0
    stream = pooled(extractor, folder, ids, batch, way)
    first = list(islice(stream, -(-fitted // batch)))
    pcas = {}
    aligned = {layer: [] for layer in LAYERS}
    for layer in LAYERS:
        sample = np.concatenate([one[layer] for one in first])[:fitted]
        pcas[layer] = PCA(COMPONENTS, svd_solver="covariance_eigh").fit(sample.reshape(-1, sample.shape[2]))
    # NumPy's threads spin after each product and would slow torch's, so many batches are projected at once.
    stream = chain(first, stream)
    while some := list(islice(stream, 128 // batch)):
        for layer, pca in pcas.items():
            cells = np.concatenate([one[layer] for one in some])
            aligned[layer].append(
                pca.transform(cells.reshape(-1, cells.shape[2])).reshape(len(cells), -1, COMPONENTS)
            )
            unaligned += cells.nbytes
    (folder / way).mkdir()
    for layer, parts in aligned.items():
        np.save(folder / way / layer, np.concatenate(parts))
    return {"encoding": loading + time.perf_counter() - started, "batch": batch, "unaligned": unaligned}


class Probe(nn.Module):
    """One learned query attends to the tokens, as in V-JEPA's evaluation."""

    def __init__(self, tokens: int) -> None:
        super().__init__()
        self.project = nn.Linear(COMPONENTS, WIDTH)
        self.position, self.query = (nn.Parameter(0.1 * torch.randn(1, n, WIDTH)) for n in (tokens, 1))
        self.attention = nn.MultiheadAttention(WIDTH, 4, batch_first=True)
        self.feed = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )
        self.classify = nn.Linear(WIDTH, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        tokens = self.project(x) + self.position
        query = self.query.expand(len(x), -1, -1)
        state = query + self.attention(query, tokens, tokens, need_weights=False)[0]
        return self.classify(state + self.feed(state)).flatten()


def fit_probe(path: Path, splits: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """The best epoch's validation AUC, and its test accuracy."""
    torch.manual_seed(0)
    x = torch.from_numpy(np.load(path))
    y = torch.from_numpy(labels).float()
    train, held, test = (np.flatnonzero(splits == name) for name in ("train", "validation", "test"))
    x = x / x[train].std()
    probe = Probe(x.shape[1])
    best = (-1.0, 0.0)
    optimiser = torch.optim.AdamW(probe.parameters(), RATE, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, EPOCHS)
    for _ in range(EPOCHS):
        for rows in torch.from_numpy(train)[torch.randperm(len(train))].split(PROBE_BATCH):
            optimiser.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(probe(x[rows]), y[rows]).backward()
            optimiser.step()
        schedule.step()
        with torch.no_grad():
            area = roc_auc_score(labels[held], probe(x[held]))
            if area > best[0]:
                best = area, float(np.mean((probe(x[test]) > 0).numpy() == labels[test]))
    return best


def main(folder: Path, way: str) -> None:
    job = json.loads((folder / "job.json").read_text())
    report = encode(folder, job["id"], job["fitted"], way)
    started = time.perf_counter()
    splits = np.array(job["split"])
    labels = np.array(job["label"])
    fits = {layer: fit_probe(folder / way / f"{layer}.npy", splits, labels) for layer in LAYERS}
    layer = max(fits, key=lambda name: fits[name][0])
    scored = {"scoring": time.perf_counter() - started, "layer": layer, "accuracy": fits[layer][1]}
    (folder / "report.json").write_text(json.dumps(report | scored))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
