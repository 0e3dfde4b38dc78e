"""Finding a layer's layout by test: change one part of a picture, and see which tokens answer."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch

from readoutbench.models.layers import arranged
from readoutbench.models.layouts import AXES, Layout
from readoutbench.models.preprocessing import resize_square

BANDS = 4  # across the picture, and as many down it
MOST_OTHER_TOKENS = 256
MOST_UNROLLINGS = 4
# The least agreement that confirms a grid. A small one has few tokens to ask, so each must agree better.
LEAST_AGREEMENT = 0.25
LEAST_TIMES_SIDE = 1.4
EVENNESS = 0.25  # a token in one band of four has a spread of 1.7 times its mean move


def perturbed_pictures(size: int) -> np.ndarray:
    """(1 + 2 x BANDS, size, size, 3): a picture, then itself with each band of rows, or columns, changed."""
    noise = np.random.default_rng(0).integers(0, 256, (2, 32, 32, 3), np.uint8)
    picture, other = resize_square(noise, size, "nearest")
    bands = np.arange(size) * BANDS // size == np.arange(BANDS)[:, None]
    masks = [*bands[:, :, None, None], *bands[:, None, :, None]]
    return np.stack([picture, *(np.where(mask, other, picture) for mask in masks)])


@dataclass
class Reactions:
    """How far each token of one tensor moves for each changed picture, by every reading of its axes."""

    shape: tuple[int, ...]
    moves: dict[str, list[np.ndarray]] = field(default_factory=dict)  # (pictures, tokens) for each pass

    def add(self, tensor: torch.Tensor, batch: int) -> None:
        """`tensor` is for the unchanged picture and then some changed ones."""
        fitting = [one for one in AXES if len(one) == tensor.ndim and tensor.shape[one.index("N")] == batch]
        for axes in fitting:
            view = arranged(tensor, axes)
            # Untrained networks can have features so small that their squares would vanish.
            change = (view[1:] - view[:1]).div_(view[0].abs().max().clamp(min=1e-30))
            distances = change.square_().sum(-1).sqrt().flatten(1)
            self.moves.setdefault(axes, []).append(distances.numpy())

    def sizes(self, axes: str) -> dict[str, int]:
        return dict(zip(axes, self.shape, strict=True))


def _centred(values: np.ndarray) -> np.ndarray:
    values = values - values.mean(0)
    return values / np.linalg.norm(values, axis=0).clip(1e-9)


def _agreement(moves: np.ndarray, layout: Layout) -> float:
    """The mean correlation of a token's moves with its cell's share in each band: by rows or by columns,
    whichever is the worse. A token that never moves gives 0."""
    moves = moves[:, layout.before : moves.shape[1] - layout.after]
    moves = moves / moves.mean(1, keepdims=True).clip(1e-30)
    places = np.divmod(np.resize(layout.order(), moves.shape[1]), layout.columns)
    found = []
    for answers, place, side in zip(np.split(moves, 2), places, (layout.rows, layout.columns), strict=True):
        if side > 1:
            edges = np.arange(BANDS + 1)[:, None] * side / BANDS
            shares = np.diff(np.clip(edges - place, 0, 1), axis=0)
            correlations = (_centred(answers) * _centred(shares)).sum(0)
            found.append(float(correlations.mean()))
    return min(found)


def _grids(axes: str, sizes: dict[str, int], special: int, moments: int) -> Iterator[Layout]:
    """Every grid that a tensor could hold. Pictures are square, so a grid among tokens is too."""
    if "H" in axes:
        if sizes["H"] * sizes["W"] > 1:
            grid = Layout(axes, sizes["C"], sizes["H"], sizes["W"])
            yield grid
            if grid.rows == grid.columns:
                yield replace(grid, by_columns=True)
        return
    for side in range(math.isqrt(sizes["L"] // moments), 1, -1):
        others = sizes["L"] - moments * side**2
        if others > (1 if axes == "NCL" else MOST_OTHER_TOKENS):
            return
        for before in dict.fromkeys([others, min(special, others), 0]):
            grid = Layout(axes, sizes["C"], side, side, before=before, after=others - before)
            yield grid
            if others <= special:
                yield replace(grid, by_columns=True)
        if not others:
            for folds in range(1, MOST_UNROLLINGS + 1):
                if side % 2**folds == 0 and side > 2**folds:
                    yield replace(grid, unrolled=folds)


def _confirmed(moves: dict[str, np.ndarray], answers: Reactions, special: int, moments: int) -> Layout | None:
    best = None
    most = 0.0
    for axes in moves:
        for grid in _grids(axes, answers.sizes(axes), special, moments):
            side = math.sqrt(grid.rows * grid.columns)
            # A fine grid that is one token out agrees almost as well, so what is declared goes first.
            weight = side * (1.1 if grid.before == special else 1)
            agreement = _agreement(moves[axes], grid) if weight > most else 0
            if agreement >= max(LEAST_AGREEMENT, LEAST_TIMES_SIDE / side) and agreement * weight > most:
                best = grid
                most = agreement * weight
    return best


@dataclass(frozen=True)
class Declared:
    """What is known of a layer before the test."""

    readings: Sequence[str]  # the orders of axes that it may have
    special: int  # class and register tokens
    moments: int
    side: int  # of its grid of tokens, or 0
    maps: Collection[tuple[int, ...]]  # the (width, rows, columns) of the model's convolutions
    widths: Collection[int]  # of all its convolutions and linear maps


def _sees_everywhere(moves: np.ndarray) -> bool:
    """Whether tokens answer much alike to every band, and so tell nothing of their order."""
    moves = moves / moves.mean(1, keepdims=True).clip(1e-30)
    return bool(np.median(moves.std(0) - EVENNESS * moves.mean(0)) <= 0)


def _refused(answers: Reactions, why: str, example: str) -> Layout:
    fix = f'name another layer, or declare its axes, as in from_torch(axes={{LAYER: "{example}"}})'
    return Layout("", 0, refusal=f"has shape {answers.shape[1:]} for an image, and {why}; {fix}")


def find_layout(answers: Reactions, declared: Declared) -> Layout:
    """The grid that the answers confirm; else a declared one that they do not deny; else object tokens."""
    readings = declared.readings
    special = declared.special
    maps = declared.maps
    side = declared.side
    moves = {axes: np.concatenate(answers.moves[axes]) for axes in readings}
    grid = _confirmed(moves, answers, special, declared.moments)
    if grid:
        # A leading token that never moves has not met the picture, so it is a learned one.
        still = int(np.argmax(moves[grid.axes][:, : grid.before + 1].any(0)))
        first = max(min(special, grid.before), still)
        last = grid.after if first + grid.after <= special else 0
        return replace(grid, first_left_out=first, last_left_out=last)
    if len(answers.shape) == 3:
        sizes = answers.sizes(readings[0])
        if side and sizes["L"] == special + side**2 and _sees_everywhere(moves[readings[0]]):
            return Layout(readings[0], sizes["C"], side, side, special, first_left_out=special)
        if len(readings) > 1 and sizes["L"] in declared.widths and sizes["C"] not in declared.widths:
            return _refused(answers, "its width may be either axis", "NCL")
        return Layout(readings[0], sizes["C"], before=sizes["L"])
    shapes = {axes: tuple(answers.sizes(axes)[axis] for axis in "CHW") for axes in readings}
    known = [axes for axes in readings if shapes[axes] in maps or len(readings) == 1]
    known = known or [axes for axes in readings if shapes[axes][1:] in {shape[1:] for shape in maps}]
    # Where both readings give one shape, a convolution's own order of axes is the one that is declared.
    if len({shapes[axes] for axes in known}) == 1:
        width, rows, columns = shapes[known[0]]
        return Layout(known[0], width, rows, columns)
    return _refused(answers, "no two axes follow the picture's rows and columns", "NHWC")
