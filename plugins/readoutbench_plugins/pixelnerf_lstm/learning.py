"""Training: first the encoder and the field on new views, then the LSTM on the frozen encoder's latents."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from readoutbench.datasets import Dataset
from readoutbench.training.examples import SIDE, draw_windows, gather, read_clip
from readoutbench.training.learned import Assessment, score
from readoutbench.training.loop import Stage, Training
from readoutbench.training.pictures import error_curves, image_rows
from readoutbench_plugins.pixelnerf_lstm.field import rays
from readoutbench_plugins.pixelnerf_lstm.network import Network
from readoutbench_plugins.pixelnerf_lstm.views import Views, read_views

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SCENES_A_STEP = 4
RAYS_A_SCENE = 128
CHECKED_STEPS = 5
SHOWN_SCENES = 9


def _views(network: Network, data: Dataset, split: str, most: int) -> list[Views]:
    read = partial(read_views, renderer=str(data.conditions["renderer"]))
    return gather(data, split, network.frame_step, most, read)


@torch.no_grad()
def _latents(network: Network, clips: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [network.latents(network.encoder(clip)).cpu().numpy() for clip in clips]


def _colours(
    network: Network,
    jobs: Sequence[tuple[Views, int, int, np.ndarray]],
    rng: np.random.Generator | None = None,
) -> list[Tensor]:
    """Render each job: a scene, the view that is given, the view that is wanted, and which of its pixels."""
    assert network.field
    maps = network.encoder(np.stack([views.images[given] for views, given, _, _ in jobs]))
    spreads = [np.tan(np.radians(views.cameras[given].fov) / 2) for views, given, _, _ in jobs]
    beams = [rays(views.cameras[given], views.cameras[wanted], at) for views, given, wanted, at in jobs]
    return network.field(maps, maps.new_tensor(spreads), maps.new_tensor(np.stack(beams)), rng)


def _learn_views(network: Network, data: Dataset, training: Training) -> None:
    scenes = _views(network, data, "train", training.amount(6, 700, 25_000))
    assert network.field
    network.field.reach.fill_(max(views.reach for views in scenes))
    count = training.amount(2, SCENES_A_STEP, SCENES_A_STEP)

    def loss(rng: np.random.Generator) -> Tensor:
        jobs = []
        truth = []
        weights = []
        for views in (scenes[n] for n in rng.integers(len(scenes), size=count)):
            given = int(rng.integers(3))
            # The two side views are too far apart to draw one from the other.
            wanted = int(rng.choice([0, 0, given] if given else [0, 1, 2]))
            image = views.images[wanted].reshape(-1, 3) / 255
            # Objects are small, so half of the rays go where the colour is unusual. Weights
            # undo part of that bias: all of it swells objects, and none leaves a black background to win.
            odd = np.abs(image - np.median(image, 0)).sum(1) + 1e-6
            chances = (odd / odd.sum() + 1 / len(image)) / 2
            pixels = rng.choice(len(image), RAYS_A_SCENE, p=chances)
            weights.append((len(image) * chances[pixels, None]) ** -0.5)
            jobs.append((views, given, wanted, pixels))
            truth.append(image[pixels])
        colours = torch.stack(_colours(network, jobs, rng))
        errors = (colours - colours.new_tensor(np.stack(truth))).square()
        return (errors * colours.new_tensor(np.stack(weights))).mean()

    rate = 3e-3 if training.preset == "small" else 1e-4
    stage = Stage("radiance field", training.amount(25, 1000, 400_000), rate)
    training.fit(nn.ModuleList([network.encoder, network.field]), loss, stage)


def learn(network: Network, data: Dataset, training: Training) -> None:
    _learn_views(network, data, training)
    dynamics = network.dynamics
    if dynamics is None:
        return
    clips = gather(data, "train", network.frame_step, training.amount(8, 700, 6000), read_clip)
    latents = _latents(network, clips + [clip[:, :, ::-1].copy() for clip in clips])
    changes = [np.square(np.diff(clip, axis=0, prepend=clip[:1])).mean() for clip in latents]
    dynamics.unit.fill_(max(float(np.sqrt(np.mean(changes))), 1e-6))
    nn.init.zeros_(dynamics.regressor.weight)
    nn.init.zeros_(dynamics.regressor.bias)

    def loss(rng: np.random.Generator) -> Tensor:
        windows = dynamics.unit.new_tensor(draw_windows(latents, dynamics.context + 1, 32, rng))
        return mse_loss(dynamics(windows[:, :-1]), windows[:, 1:]) / dynamics.unit**2

    rate = 1e-3 if training.preset == "small" else 1e-4
    training.fit(dynamics, loss, Stage("LSTM", training.amount(15, 450, 50_000), rate))


@torch.no_grad()
def assess(network: Network, data: Dataset, training: Training) -> Assessment:
    scenes = _views(network, data, "validation", training.amount(2, 28, 140))
    trained_on = _views(network, data, "train", training.amount(2, 100, 500))
    mean = np.mean([views.images for views in trained_on], (0, 1))
    every = np.arange(SIDE * SIDE)
    jobs = [(views, 0, 1 + n % 2, every) for n, views in enumerate(scenes)]
    drawn = torch.cat([_colours(network, [job])[-1] for job in jobs])
    images = {
        "given": np.stack([views.images[0] for views in scenes]) / 255,
        "new view": np.stack([views.images[1 + n % 2] for n, views in enumerate(scenes)]) / 255,
        "predicted": drawn.view(-1, SIDE, SIDE, 3).cpu().numpy(),
    }

    def error(guess: np.ndarray) -> float:
        return np.square(guess - images["new view"]).mean()

    ours = error(images["predicted"])
    scores = {
        "new_view_mse": score(ours, error(mean / 255), "the mean image"),
        "new_view_mse_against_copy": score(ours, error(images["given"]), "repeating the given view"),
    }
    stride = math.ceil(len(scenes) / SHOWN_SCENES)
    rows = {name: np.moveaxis(row[::stride], 3, 1) for name, row in images.items()}
    pictures: dict[str, Callable[[Figure], None]] = {"views": image_rows("Held-out scenes", rows)}
    if dynamics := network.dynamics:
        clips = gather(data, "validation", network.frame_step, 140, read_clip)
        seen = dynamics.context
        windows = draw_windows(_latents(network, clips), seen + CHECKED_STEPS, 512, np.random.default_rng(0))
        truth = drawn.new_tensor(windows)
        guesses = {
            "LSTM": dynamics.roll_out(truth[:, :seen], CHECKED_STEPS)[:, seen:],
            "repeating the last latent": truth[:, seen - 1, None],
        }
        errors = {
            name: (guess - truth[:, seen:]).square().mean((0, 2)).tolist() for name, guess in guesses.items()
        }
        for name, step in (("next_latent_mse", 0), ("fifth_latent_mse", CHECKED_STEPS - 1)):
            ours, still = (curve[step] for curve in errors.values())
            scores[name] = score(ours, still, "repeating the last latent")
        pictures["latents"] = error_curves("squared error of the latent", network.frame_step, errors)
    return Assessment(scores, pictures)
