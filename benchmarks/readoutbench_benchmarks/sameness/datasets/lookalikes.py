"""Polycubes framed and lit like an experiment's pictures, for models that need something to train on."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from readoutbench.cache import cached_file, digest
from readoutbench.cache.code import code_digest
from readoutbench.datasets import Dataset, Source
from readoutbench.errors import UserError
from readoutbench.render.sources import RenderedSource
from readoutbench.scene import Camera, Light, Scene
from readoutbench.settings import Settings
from readoutbench_benchmarks.sameness.datasets import polycubes
from readoutbench_benchmarks.sameness.datasets.views import Look

CONTRAST = 20  # grey levels between the background and what counts as an object
MEASURED_PICTURES = 32
DISTANCE = 20.0
LIGHT = Light((4.0, -18.0, 6.0), 12_000.0)
EDGE_COLOUR = (0.3, 0.3, 0.3)


class Framing(NamedTuple):
    fill: float  # an object's longer side, as a share of the picture's
    background: float  # grey levels, 0 to 255
    foreground: float


def measure(pictures: Sequence[np.ndarray]) -> Framing | None:
    """The medians over (H, W, 3) pictures, whose borders show the background. None if all are blank."""
    found = []
    for picture in pictures:
        grey = picture.mean(-1)
        background = np.median(np.concatenate([grey[[0, -1]].ravel(), grey[:, [0, -1]].ravel()]))
        shown = np.abs(grey - background) > CONTRAST
        if shown.any():
            side = 1 + max(np.ptp(places) for places in np.nonzero(shown))
            found.append((side / max(grey.shape), background, grey[shown].mean()))
    if not found:
        return None
    fill, background, foreground = np.median(found, axis=0).tolist()
    return Framing(round(fill, 2), round(background), round(foreground))


def _centred(name: str) -> tuple[Scene, float]:
    """A view with its outline in the middle, and the tangent of the angle that the outline spans."""
    scene = polycubes.scene(name, Look())
    points = scene.bodies[0].mesh.vertices @ scene.rotations[0, 0].T
    seen = points[:, ::2] / (DISTANCE + points[:, 1:2])
    x, z = DISTANCE * (seen.min(0) + seen.max(0)) / 2
    return replace(scene, positions=scene.positions - (x, 0, z)), float(np.ptp(seen, axis=0).max())


@cache
def _usual_span() -> float:
    return float(np.median([_centred(f"train-{number:05}")[1] for number in range(100)]))


def scene(name: str, fill: float) -> Scene:
    """Lit from beside the camera and with faint edges, as rendered stimuli for people are."""
    fov = math.degrees(2 * math.atan(_usual_span() / fill / 2))
    camera = Camera((0.0, -DISTANCE, 0.0), (0.0, 0.0, 0.0), fov=fov)
    centred, _ = _centred(name)
    cubes, edges = centred.bodies
    return replace(
        centred, bodies=(cubes, replace(edges, colour=EDGE_COLOUR)), camera=camera, lights=(LIGHT,)
    )


@dataclass(frozen=True)
class Toned:
    """A render on black, with its grey levels stretched to those of a framing."""

    render: Source
    framing: Framing

    @property
    def digest(self) -> str:
        return digest(self.render.digest, self.framing)

    def scene(self, indices: Sequence[int]) -> Scene:
        return self.render.scene(indices)

    def frames(self, indices: Sequence[int], size: int | None = None) -> np.ndarray:
        frames = self.render.frames(indices, size)
        _, background, foreground = self.framing
        gain = (foreground - background) / frames[frames > CONTRAST].mean()
        return np.rint(background + gain * frames).clip(0, 255).astype(np.uint8)


def like(dataset: Dataset, settings: Settings) -> Dataset:
    """Training views for a dataset that has none. Three numbers are all that they take from it."""
    ids = dataset.ids("test")
    sources = [dataset.source(name) for name in ids[:: math.ceil(len(ids) / MEASURED_PICTURES)]]
    code = code_digest(__name__)

    def write(draft: Path) -> None:
        framing = measure([source.frames([0])[0] for source in sources])
        if framing is None:
            raise UserError(
                f"No object stands out from the background in the pictures of {dataset.name}, so no training "
                "views can be made like them; give the model --weights."
            )
        draft.write_text(json.dumps(framing))

    key = digest(code, [source.digest for source in sources])
    framing = Framing(*json.loads(cached_file("sameness", f"framing-{key}.json", write).read_bytes()))

    def source(name: str) -> Source:
        make = partial(scene, name, framing.fill)
        return Toned(RenderedSource(f"{code}-{framing.fill}-{name}", make, settings.renderer), framing)

    return polycubes.training_set(f"polycubes like {dataset.name}", source, settings)
