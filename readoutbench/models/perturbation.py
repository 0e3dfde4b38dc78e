"""Finding a layer's layout by test: change one part of a picture, and see which tokens answer."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch

from readoutbench.models.layers import arranged
from readoutbench.models.layouts import Layout
from readoutbench.models.preprocessing import resize_square

BANDS = 4  # across the picture, as many down it, and as many through a clip's time
MOST_OTHER_TOKENS = 256
MOST_UNROLLINGS = 4
# The least agreement that confirms a grid. A small one has few tokens to ask, so each must agree better.
LEAST_AGREEMENT = 0.25
LEAST_TIMES_SIDE = 1.4
TIE = 0.05  # grids whose agreements in space are this near are told apart by time
EVENNESS = 0.25  # a token in one band of four has a spread of 1.7 times its mean move


def perturbed_pictures(size: int, seed: int = 0) -> np.ndarray:
    """(1 + 2 x BANDS, size, size, 3): a picture, then itself with each band of rows, or columns, changed."""
    noise = np.random.default_rng(seed).integers(0, 256, (2, 32, 32, 3), np.uint8)
    picture, other = resize_square(noise, size, "nearest")
    bands = np.arange(size) * BANDS // size == np.arange(BANDS)[:, None]
    masks = [*bands[:, :, None, None], *bands[:, None, :, None]]
    return np.stack([picture, *(np.where(mask, other, picture) for mask in masks)])


def perturbed_clips(size: int, frames: int, in_time: bool) -> np.ndarray:
    """(clips, frames, size, size, 3): as for pictures and, `in_time`, then with each band of frames changed.

    No two frames are alike, since a network may look only at their differences.
    """
    clips = np.stack([perturbed_pictures(size, seed) for seed in range(frames)], 1)
    if not in_time:
        return clips
    # With fewer frames than bands, a frame lies in several.
    bands = _band_shares(np.arange(frames), frames) > 0
    changed = np.where(bands[:, :, None, None, None], 255 - clips[0], clips[0])
    return np.vstack([clips, changed])


def _band_shares(places: np.ndarray, side: int) -> np.ndarray:
    """(BANDS, places): how much of each place, out of `side` along one axis, lies in each band."""
    edges = np.arange(BANDS + 1)[:, None] * side / BANDS
    return np.diff(np.clip(edges - places, 0, 1), axis=0)


@dataclass
class Reactions:
    """How far each token of one tensor moves for each changed picture, by every reading of its axes."""

    shape: tuple[int, ...]
    moves: dict[str, list[np.ndarray]] = field(default_factory=dict)  # (pictures, tokens) for each pass

    def add(self, tensor: torch.Tensor, batch: int, readings: Sequence[str]) -> None:
        """`tensor` is for the unchanged picture and then some changed ones."""
        fitting = [
            one for one in readings if len(one) == tensor.ndim and tensor.shape[one.index("N")] == batch
        ]
        squares = {}  # by the batch's axis, since readings that share it share this work
        for axes in fitting:
            place = axes.index("N")
            if place not in squares:
                unchanged, changed = tensor.split([1, batch - 1], place)
                # Untrained networks can have features so small that their squares would vanish.
                squares[place] = (changed - unchanged).div_(unchanged.abs().max().clamp(min=1e-30)).square_()
            distances = arranged(squares[place], axes).sum(-1).sqrt().flatten(1)
            self.moves.setdefault(axes, []).append(distances.numpy())

    def sizes(self, axes: str) -> dict[str, int]:
        return dict(zip(axes, self.shape, strict=True))


def _centred(values: np.ndarray) -> np.ndarray:
    values = values - values.mean(0)
    return values / np.linalg.norm(values, axis=0).clip(1e-9)


def _following(moves: np.ndarray, places: np.ndarray, side: int) -> float:
    """The mean correlation of a token's moves with its place's share in each band along one axis.

    `moves` is (BANDS, tokens). A token that never moves gives 0.
    """
    moves = moves / moves.mean(1, keepdims=True).clip(1e-30)
    correlations = (_centred(moves) * _centred(_band_shares(places, side))).sum(0)
    return float(correlations.mean())


def _cell_moves(moves: np.ndarray, layout: Layout) -> np.ndarray:
    """The moves of the tokens that lie in the grid."""
    runs = moves.reshape(len(moves), layout.moments if "T" in layout.axes else 1, -1)
    return runs[:, :, layout.before : runs.shape[2] - layout.after].reshape(len(moves), -1)


def _agreement(moves: np.ndarray, layout: Layout) -> float:
    """How well the cells follow the bands: by rows or by columns, whichever is the worse."""
    moves = _cell_moves(moves, layout)
    rows, columns = np.divmod(np.resize(layout.order(), moves.shape[1]), layout.columns)
    found = []
    if layout.rows > 1:
        found.append(_following(moves[:BANDS], rows, layout.rows))
    if layout.columns > 1:
        found.append(_following(moves[BANDS : 2 * BANDS], columns, layout.columns))
    return min(found, default=0.0)


def _lead_in_time(moves: np.ndarray, moments: int, in_grids: bool) -> float:
    """By how much tokens that come moment by moment follow the bands of frames better than they must."""
    was_tested = len(moves) > 2 * BANDS
    if moments == 1 or not was_tested:
        return 0.0
    tokens = moves.shape[1]
    least = LEAST_AGREEMENT if in_grids else LEAST_TIMES_SIDE / min(moments, BANDS)
    return _following(moves[2 * BANDS :], np.arange(tokens) * moments // tokens, moments) - least


@dataclass(frozen=True)
class Declared:
    """What is known of a layer before the test."""

    readings: Sequence[str]  # the orders of axes that it may have
    special: int  # class and register tokens
    leads_with_special: bool  # whether they are known to be among this layer's tokens, grid or no grid
    moments: Sequence[int]  # each number of them that it may hold
    side: int  # of its grid of tokens, or 0
    maps: Collection[tuple[int, ...]]  # the (width, rows, columns) or (width, moments, ...) of convolutions
    widths: Collection[int]  # of all the model's convolutions and linear maps


def _token_grids(plain: Layout, tokens: int, grids: int, special: int) -> Iterator[Layout]:
    """Every way that a run of tokens could hold so many grids. Pictures are square, so these are too."""
    for side in range(math.isqrt(tokens // grids), 0, -1):
        others = tokens - grids * side**2
        if others > (1 if plain.axes == "NCL" else MOST_OTHER_TOKENS):
            return
        if side == 1 and (others or plain.moments == 1):
            return  # only a token for each moment, and no other, counts as a grid of one cell
        for before in dict.fromkeys([others, min(special, others), 0]):
            grid = replace(plain, rows=side, columns=side, before=before, after=others - before)
            yield grid
            if others <= special:
                yield replace(grid, by_columns=True)
        if not others:
            for folds in range(1, MOST_UNROLLINGS + 1):
                if side % 2**folds == 0 and side > 2**folds:
                    yield replace(grid, unrolled=folds)


def _grids(axes: str, sizes: dict[str, int], declared: Declared) -> Iterator[Layout]:
    """Every grid that a tensor could hold, if its axes are these."""
    plain = Layout(axes, sizes["C"], moments=sizes.get("T", 1))
    if "T" in axes and plain.moments not in declared.moments:
        return
    if "H" in axes:
        grid = replace(plain, rows=sizes["H"], columns=sizes["W"])
        yield grid
        if grid.rows == grid.columns:
            yield replace(grid, by_columns=True)
    elif "T" in axes:
        yield from _token_grids(plain, sizes["L"], 1, declared.special)
    else:
        for moments in declared.moments:
            yield from _token_grids(replace(plain, moments=moments), sizes["L"], moments, declared.special)


def _best_grid(moves: dict[str, np.ndarray], grids: Sequence[Layout], special: int) -> Layout | None:
    """Among grids with equally many moments, the finest that agrees. A single cell has no test here."""
    best = None
    most = 0.0
    for grid in grids:
        side = math.sqrt(grid.rows * grid.columns)
        if side == 1 and grid.moments > 1:
            best = best or grid
        # A fine grid that is one token out agrees almost as well, so what is declared goes first.
        weight = side * (1.1 if grid.before == special else 1)
        agreement = _agreement(moves[grid.axes], grid) if weight > most else 0
        if agreement >= max(LEAST_AGREEMENT, LEAST_TIMES_SIDE / side) and agreement * weight > most:
            best = grid
            most = agreement * weight
    return best


def _confirmed(moves: dict[str, np.ndarray], answers: Reactions, declared: Declared) -> Layout | None:
    """The grid that explains the tokens best in space, provided that its moments follow time."""
    rivals = defaultdict(list)
    for axes in moves:
        for grid in _grids(axes, answers.sizes(axes), declared):
            rivals[grid.moments, axes.find("T")].append(grid)
    found = [_best_grid(moves, grids, declared.special) for grids in rivals.values()]
    in_space = {}
    in_time = {}
    for grid in filter(None, found):
        cells = _cell_moves(moves[grid.axes], grid)
        in_space[grid] = _agreement(moves[grid.axes], grid) * cells.size / moves[grid.axes].size
        in_time[grid] = _lead_in_time(cells, grid.moments, grid.rows * grid.columns > 1)
    leaders = [grid for grid in in_space if in_space[grid] >= max(in_space.values()) - TIE]
    return max((grid for grid in leaders if in_time[grid] >= 0), key=in_time.__getitem__, default=None)


def _sees_everywhere(moves: np.ndarray) -> bool:
    """Whether tokens answer much alike to every band, and so tell nothing of their order."""
    moves = moves / moves.mean(1, keepdims=True).clip(1e-30)
    return bool(np.median(moves.std(0) - EVENNESS * moves.mean(0)) <= 0)


def _refused(answers: Reactions, why: str, example: str) -> Layout:
    fix = f'name another layer, or declare its axes, as in from_torch(axes={{LAYER: "{example}"}})'
    return Layout("", 0, refusal=f"has shape {answers.shape[1:]} for one input, and {why}; {fix}")


def _objects(axes: str, sizes: dict[str, int], declared: Declared) -> Layout:
    left_out = declared.special if declared.leads_with_special and declared.special < sizes["L"] else 0
    return Layout(axes, sizes["C"], before=sizes["L"], first_left_out=left_out, moments=sizes.get("T", 1))


def _unconfirmed_tokens(moves: dict[str, np.ndarray], answers: Reactions, declared: Declared) -> Layout:
    axes = declared.readings[0]
    sizes = answers.sizes(axes)
    side = declared.side
    special = declared.special
    if side and sizes["L"] == special + side**2 and _sees_everywhere(moves[axes]):
        return Layout(axes, sizes["C"], side, side, special, first_left_out=special)
    if len(declared.readings) > 1 and sizes["L"] in declared.widths and sizes["C"] not in declared.widths:
        return _refused(answers, "its width may be either axis", "NCL")
    return _objects(axes, sizes, declared)


def _unconfirmed_map(answers: Reactions, declared: Declared) -> Layout:
    """A map whose axes are declared, or whose shape is that of one of the model's convolutions."""
    shapes = {}
    for axes in declared.readings:
        if "H" in axes:
            shapes[axes] = tuple(answers.sizes(axes)[axis] for axis in "CTHW" if axis in axes)
    extents = {shape[1:] for shape in declared.maps}
    known = [axes for axes, shape in shapes.items() if shape in declared.maps or len(declared.readings) == 1]
    known = known or [axes for axes, shape in shapes.items() if shape[1:] in extents]
    # Where both readings give one shape, a convolution's own order of axes is the one that is declared.
    if len({shapes[axes] for axes in known}) == 1:
        sizes = answers.sizes(known[0])
        return Layout(known[0], sizes["C"], sizes["H"], sizes["W"], moments=sizes.get("T", 1))
    if len(answers.shape) == 5:
        return _refused(answers, "no three axes follow the clip's time, rows and columns", "NCTHW")
    return _refused(answers, "no two axes follow the picture's rows and columns", "NHWC")


def _has_objects_in_time(moves: dict[str, np.ndarray], answers: Reactions, declared: Declared) -> bool:
    """Whether a tensor with four axes holds some tokens, such as slots, for each moment."""
    if "NTLC" not in moves or len(moves) == 1:
        return "NTLC" in moves
    moments = answers.sizes("NTLC")["T"]
    return moments in declared.moments and _lead_in_time(moves["NTLC"], moments, in_grids=False) > 0


def find_layout(answers: Reactions, declared: Declared) -> Layout:
    """The grid that the answers confirm; else a declared one that they do not deny; else object tokens."""
    moves = {axes: np.concatenate(answers.moves[axes]) for axes in declared.readings}
    grid = _confirmed(moves, answers, declared)
    if grid:
        # A leading token that never moves has not met the picture, so it is a learned one.
        still = int(np.argmax(moves[grid.axes][:, : grid.before + 1].any(0)))
        first = max(min(declared.special, grid.before), still)
        last = grid.after if first + grid.after <= declared.special else 0
        return replace(grid, first_left_out=first, last_left_out=last)
    if len(answers.shape) == 3:
        return _unconfirmed_tokens(moves, answers, declared)
    if _has_objects_in_time(moves, answers, declared):
        return _objects("NTLC", answers.sizes("NTLC"), declared)
    return _unconfirmed_map(answers, declared)
