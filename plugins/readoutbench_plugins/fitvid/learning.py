"""Training on the next frame's squared error, plus the posterior's divergence from the prior."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Normal, kl_divergence
from torch.nn.functional import mse_loss

from readoutbench.datasets import Dataset
from readoutbench.training.examples import draw_windows, gather, read_clip
from readoutbench.training.learned import Assessment, score
from readoutbench.training.loop import Stage, Training
from readoutbench.training.pictures import error_curves, image_rows
from readoutbench_plugins.fitvid.network import Memory, Network

# The divergence is in nats a frame and the error a mean over pixels, of which a frame has 12,288.
DIVERGENCE_WEIGHT = 1 / 12_288
SHOWN_STEPS = 5
PLACE_SCORES = {"next_place_pixels": 0, "fifth_place_pixels": SHOWN_STEPS - 1}


def _normal(mean: Tensor, log_variance: Tensor) -> Normal:
    return Normal(mean, (log_variance / 2).exp(), validate_args=False)


def objective(network: Network, clips: Tensor, rng: np.random.Generator) -> Tensor:
    """Each frame of (B, T, 3, 64, 64) clips is predicted from the true ones before it."""
    count, length = clips.shape[:2]
    frames = clips.transpose(0, 1).flatten(0, 1)  # moment by moment
    earlier = torch.cat([frames[:count], frames[:-count]])
    codes, maps = network.encoder(network.shown(frames, earlier))
    codes = codes.unflatten(0, (length, count))
    memory: Memory = {}
    states = []
    divergence = 0.0
    for code, following in pairwise(codes):
        prior = _normal(*network.prior(code, memory))
        posterior = _normal(*network.posterior(following, memory))
        noise = posterior.loc + posterior.scale * code.new_tensor(rng.normal(size=posterior.loc.shape))
        states.append(network.predict(code, noise, memory))
        divergence += kl_divergence(posterior, prior).sum(1).mean() / (length - 1)
    before = frames[:-count]
    after = frames[count:]
    if network.incremental:
        skips = [one[:-count] for one in maps]
    else:
        skips = [one.split(count)[network.context - 1].repeat(length - 1, 1, 1, 1) for one in maps]
    predicted = network.draw(torch.cat(states), skips, before)
    # One frame shows no motion, so the best guess at the second is a blur. A network must not learn that.
    first = count if network.sees_change else 0
    return mse_loss(predicted[first:], after[first:]) + DIVERGENCE_WEIGHT * divergence


def learn(network: Network, data: Dataset, training: Training) -> None:
    clips = gather(data, "train", network.frame_step, training.amount(8, 700, 6000), read_clip)
    length = network.context + training.amount(1, 3, 5)
    count = training.amount(2, 6, 32)
    if network.incremental:
        torch.nn.init.zeros_(network.decoder.output_conv.weight)

    def loss(rng: np.random.Generator) -> Tensor:
        windows = network.scale(draw_windows(clips, length, count, rng))
        if rng.random() < 0.5:
            windows = windows.flip(-1)
        return objective(network, windows, rng)

    rate = 4e-3 if training.preset == "small" else 1e-3
    steps = training.amount(tiny=20, small=1200, published=100_000)
    training.fit(network, loss, Stage("video predictor", steps, rate, clip=0.02))


def assess_places(
    locate: Callable[[np.ndarray], np.ndarray], truth: np.ndarray, imagined: np.ndarray, step: float
) -> Assessment:
    """How far the imagined object is from the true one, in pixels, beside one that stays where it was seen.

    `truth` (B, 1 + T, 64, 64, 3) starts with the last frame seen, and `imagined` has the T after it.
    An object that has faded away counts as staying put, so losing it gains nothing.
    """
    places = locate(truth)
    future = places[:, 1:]
    staying = np.linalg.norm(future - places[:, :1], axis=2)
    distances = np.linalg.norm(future - locate(imagined), axis=2)
    lost = np.isnan(distances)
    errors = np.nanmean(np.where(lost, staying, distances), 0)
    baselines = np.nanmean(staying, 0)
    against = "an object that stays put"
    scores = {name: score(errors[n], baselines[n], against) for name, n in PLACE_SCORES.items()}
    scores["fifth_place_pixels"]["share_lost"] = float(lost[:, -1].mean())
    curves = {"imagined": errors, against: baselines}
    return Assessment(scores, {"places": error_curves("pixels from the true place", step, curves)})


@torch.no_grad()
def assess(network: Network, data: Dataset, training: Training) -> Assessment:
    seen = network.context
    clips = gather(data, "validation", network.frame_step, training.amount(4, 140, 140), read_clip)
    windows = draw_windows(clips, seen + SHOWN_STEPS, training.amount(8, 256, 256), np.random.default_rng(0))
    truth = network.scale(windows)
    parts = []
    for part in truth.split(16):
        _, _, frames = network(part[:, :seen], SHOWN_STEPS)
        parts.append(torch.stack(frames, 1))
    imagined = torch.cat(parts)
    future = truth[:, seen:]
    errors = (imagined - future).square().mean((2, 3, 4))
    still = (truth[:, seen - 1, None] - future).square().mean((2, 3, 4))
    scores = {
        name: score(errors[:, step].mean(), still[:, step].mean(), "repeating the last frame")
        for name, step in (("next_frame_mse", 0), ("fifth_frame_mse", SHOWN_STEPS - 1))
    }
    rows = {}
    liveliest_first = still[:, 0].argsort(descending=True)
    shown = liveliest_first[[0, len(still) // 16, len(still) // 4]]
    for number, n in enumerate(shown, 1):
        rows[f"video {number}"] = truth[n, seen - 2 :].cpu().numpy()
        rows[f"predicted {number}"] = torch.cat([truth[n, seen - 2 : seen], imagined[n]]).cpu().numpy()
    title = f"Held-out videos: the last 2 frames seen, then {SHOWN_STEPS} imagined"
    pictures = {"frames": image_rows(title, rows)}
    if data.locate is None:
        return Assessment(scores, pictures)
    pixels = (255 * imagined).round().byte().movedim(2, -1).cpu().numpy()
    places = assess_places(data.locate, windows[:, seen - 1 :], pixels, network.frame_step)
    return Assessment(scores | places.scores, pictures | places.pictures)
