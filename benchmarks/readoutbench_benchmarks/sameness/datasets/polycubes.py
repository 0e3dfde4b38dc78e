"""The generated dataset. A view follows from its id alone, so every size shares the views that it has."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import astuple
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from readoutbench.cache import digest
from readoutbench.cache.code import code_digest
from readoutbench.datasets import Dataset, Source
from readoutbench.render.sources import RenderedSource
from readoutbench.scene import Scene
from readoutbench.settings import Settings
from readoutbench_benchmarks.sameness.datasets import views
from readoutbench_benchmarks.sameness.datasets.pairs import PAIR_COLUMNS, by_id, pictures_of
from readoutbench_benchmarks.sameness.datasets.shapes import Polycube, catalogue
from readoutbench_benchmarks.sameness.datasets.views import Look, View

VERSION = "1"
ANGLES = (30, 60, 90, 120, 150)
PLANES = {"horizontal": views.Z, "vertical": views.X}  # and the axis that each turns about


class Counts(NamedTuple):
    test_objects: int
    validation_objects: int
    fitted_views: int  # for PCA and the readout
    training_views: int  # for a model that learns
    checking_views: int


SIZES = {
    "tiny": Counts(3, 1, 40, 64, 16),
    "default": Counts(10, 5, 500, 25_000, 500),
    "full": Counts(30, 10, 2000, 25_000, 500),
}


def generator(name: str) -> np.random.Generator:
    return np.random.default_rng(list(f"polycubes {name}".encode()))


@cache
def objects() -> dict[str, list[Polycube]]:
    """The shapes of the pairs, by split. Each differs from its mirror image, and from every other's."""
    rng = generator("objects")

    def handed_shapes(arms: int) -> list[Polycube]:
        handed = [shape for shape in catalogue(arms) if shape < shape.mirrored()]
        return [handed[place] for place in rng.permutation(len(handed))]

    three = handed_shapes(3)
    four = handed_shapes(4)
    # There are only four handed shapes with three arms; training keeps one.
    chosen = [three[0], four[0], four[1], three[1], four[2], four[3], three[2], *four[4:]]
    test = SIZES["full"].test_objects
    return {"test": chosen[:test], "validation": chosen[test : test + SIZES["full"].validation_objects]}


@cache
def training_shapes(arms: int) -> list[Polycube]:
    unseen = {shape for some in objects().values() for shape in some}
    return [shape for shape in catalogue(arms) if not {shape, shape.mirrored()} & unseen]


def view(name: str) -> View:
    """The view with this id: `train-N`, `check-N`, or `SPLIT-OBJECT-PLANE-ANGLE-SIDE`."""
    split, number, *rest = name.split("-")
    if not rest:
        rng = generator(name)
        pool = training_shapes(3 + int(number) % 2)
        return View(pool[rng.integers(len(pool))], views.from_any_direction(rng))
    plane, angle, side = rest
    upright = views.on_the_grid(generator(f"{split}-{number}"))
    if side == "mirror":
        # The left-right reflection of the upright object, written as a rotation of the reflected shape.
        upright = np.diag([-1, 1, 1]) @ upright @ np.diag([-1, 1, 1])
    # The two sides turn by half the angle each, in opposite directions.
    degrees = -int(angle) / 2 if side == "left" else int(angle) / 2
    rotation = views.turn(PLANES[plane], degrees) @ upright
    return View(objects()[split][int(number)], rotation, mirror=side == "mirror")


def scene(name: str, look: Look) -> Scene:
    return views.stage(view(name), look, generator(f"look {name}"))


def _pairs(split: str, count: int, *sides: str) -> pd.DataFrame:
    rows = []
    for number, plane, angle, side in product(range(count), PLANES, ANGLES, sides):
        stem = f"{split}-{number:02}-{plane}-{angle:03}"
        same = side == "right"
        shape = objects()[split][number].name
        pair = f"{stem}-same" if same else f"{stem}-{side}"
        rows.append((pair, f"{stem}-left", f"{stem}-{side}", float(angle), same, shape, f"{plane} plane"))
    return pd.DataFrame(rows, columns=PAIR_COLUMNS).assign(split=split)


def _loose_views(prefix: str, split: str, count: int) -> pd.DataFrame:
    ids = [f"{prefix}-{number:05}" for number in range(count)]
    return pd.DataFrame({"id": ids, "split": split, "group": ids})


def training_set(name: str, source: Callable[[str], Source], settings: Settings) -> Dataset:
    """Views from random directions, of shapes that are in no pair."""
    counts = SIZES[settings.size]
    checking = _loose_views("check", "validation", counts.checking_views)
    table = by_id(_loose_views("train", "train", counts.training_views), checking)
    conditions: dict[str, str | bool] = {"size": settings.size, "renderer": settings.renderer, "grey": True}
    return Dataset(name, VERSION, table, source, has_scene=True, generated=True, conditions=conditions)


def load(settings: Settings) -> Dataset:
    look = Look.parse(settings.data_option)
    counts = SIZES[settings.size]
    key = digest(code_digest(__name__), astuple(look))

    def source(name: str) -> Source:
        return RenderedSource(f"{key}-{name}", partial(scene, name, look), settings.renderer)

    tested = _pairs("test", counts.test_objects, "right", "mirror")
    pairs = by_id(tested, _pairs("validation", counts.validation_objects, "right"))
    return Dataset(
        "polycubes",
        VERSION,
        by_id(_loose_views("train", "train", counts.fitted_views), pictures_of(pairs)),
        source,
        has_scene=True,
        generated=True,
        ranked=settings.size != "tiny",
        conditions={"size": settings.size, "renderer": settings.renderer, "grey": True, **look.conditions()},
        # People practise on both kinds of pair. No model needs these mirror images.
        extras={"pairs": pairs, "practice": _pairs("validation", counts.validation_objects, "mirror")},
        unlabelled=partial(training_set, "polycubes", source, settings),
    )
