"""Training on reconstruction error, with the paper's optimiser settings."""

from __future__ import annotations

import numpy as np
import torch
from torch.nn.functional import mse_loss

from readoutbench.datasets import Dataset
from readoutbench.training.examples import SIDE, gather, read_clip
from readoutbench.training.learned import Assessment, score
from readoutbench.training.loop import Stage, Training
from readoutbench.training.pictures import image_rows
from readoutbench_plugins.autoencoder.network import Network

BATCH = 128
FRAME_STEP = 0.15  # seconds between the frames taken from a video


def _pixels(network: Network, data: Dataset, split: str, most: int) -> torch.Tensor:
    clips = gather(data, split, FRAME_STEP, most, read_clip)
    blocks = (np.concatenate(clips[first : first + 256]) for first in range(0, len(clips), 256))
    return torch.cat([network.flatten(block) for block in blocks])


def learn(network: Network, data: Dataset, training: Training) -> None:
    pixels = _pixels(network, data, "train", 25_000)
    with torch.no_grad():
        total = sum(network.scale(part).sum(0) for part in pixels.split(1024))
        network.mean.copy_(total / len(pixels))
        # Training starts from the mean image, and with every rectified unit switched on.
        for name, stage in network.stages.items():
            if name == "reconstruction":
                stage[0].bias.copy_(network.mean.clamp(-0.98, 0.98).atanh())
            elif isinstance(stage, torch.nn.Sequential):
                stage[0].bias.fill_(0.2)

    def loss(rng: np.random.Generator) -> torch.Tensor:
        chosen = torch.from_numpy(rng.integers(len(pixels), size=BATCH))
        images = network.scale(pixels[chosen])
        return mse_loss(network(images)["reconstruction"], images)

    steps = training.amount(tiny=80, small=10_000 if network.grey else 1_500, published=30_000)
    training.fit(network, loss, Stage("autoencoder", steps, 1e-3, weight_decay=1e-5, anneal=False, clip=None))


@torch.no_grad()
def assess(network: Network, data: Dataset, training: Training) -> Assessment:
    """R2 is over all pixels of all images, about their one mean. The mean training image earns part of it."""
    images = network.scale(_pixels(network, data, "validation", 500))
    outputs = network(images)

    def r2(guess: torch.Tensor) -> float:
        return float(1 - (guess - images).square().mean() / images.var(correction=0).clamp(min=1e-12))

    def shown(pixels: torch.Tensor) -> np.ndarray:
        some = pixels[np.linspace(0, len(pixels) - 1, 10).astype(int)]
        return (some.view(10, SIDE, SIDE, -1).permute(0, 3, 1, 2).cpu().numpy() + 1) / 2

    scores = {"r2": score(r2(outputs["reconstruction"]), r2(network.mean), "the mean image", perfect=1.0)}
    rows = {"image": shown(images), "reconstruction": shown(outputs["reconstruction"])}
    return Assessment(scores, {"reconstructions": image_rows("Held-out images", rows)})
