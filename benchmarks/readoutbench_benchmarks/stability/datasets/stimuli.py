"""A generated tower follows from its id alone, so every size and dataset shares the towers that it has."""

from __future__ import annotations

from functools import cache, partial
from itertools import product

import numpy as np

from readoutbench.cache import digest, package_version
from readoutbench.cache.code import code_digest
from readoutbench.render.sources import RenderedSource
from readoutbench.scene import Scene
from readoutbench_benchmarks.stability.datasets.stacks import Stack, random_stack
from readoutbench_benchmarks.stability.datasets.studio import Photographed, stage

KINDS = list(product((2, 3, 4), (False, True)))  # cubes, and whether they fall


def _seed(name: str) -> tuple[int, ...]:
    return tuple(f"towers {name}".encode())


def kind(name: str) -> tuple[int, bool]:
    """Each run of six ids holds every kind once, shuffled so that an id does not give its label away."""
    split, number = name.split("-")
    run, place = divmod(int(number), len(KINDS))
    order = np.random.default_rng(_seed(f"kinds {split} {run}")).permutation(len(KINDS))
    return KINDS[order[place]]


def stack(name: str) -> Stack:
    return random_stack(*kind(name), np.random.default_rng(_seed(f"stack {name}")))


def scene(name: str) -> Scene:
    # The look has a stream of its own, so nothing in it depends on the outcome.
    return stage(stack(name), np.random.default_rng(_seed(f"look {name}")))


@cache
def _recipe() -> str:
    return digest(code_digest(__name__), package_version("numpy"))


def source(renderer: str, name: str) -> Photographed:
    render = RenderedSource(f"towers {_recipe()} {name}", partial(scene, name), renderer)
    return Photographed(render, _seed(f"cloth {name}"))
