"""Reading a torch network's layers in one forward pass, as tokens."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, is_dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from readoutbench.errors import UserError
from readoutbench.models.layouts import OUTPUT, Layout
from readoutbench.models.pooling import grid_tokens
from readoutbench.models.preprocessing import Preprocessing
from readoutbench.protocols import Batch
from readoutbench.tokens import COORDINATES, Tokens


class _Finished(BaseException):
    """Ends a pass once every layer is read. A model's own `except Exception` does not catch it."""


def parts(output: Any, name: str = "") -> Iterator[tuple[str, torch.Tensor]]:
    """The tensors in a module's result, each under its keys and positions: "", ":0" or ":maps:2"."""
    if isinstance(output, torch.Tensor):
        yield name, output
        return
    if hasattr(output, "_asdict"):
        output = output._asdict()
    elif isinstance(output, tuple | list):
        output = dict(enumerate(output))
    elif is_dataclass(output) and not isinstance(output, Mapping):
        output = vars(output)
    if isinstance(output, Mapping):
        for key, member in output.items():
            yield from parts(member, f"{name}:{key}")


def arranged(output: torch.Tensor, axes: str) -> torch.Tensor:
    """A view with the batch first and the width last."""
    return output.permute([axes.index(axis) for axis in "NTLHWC" if axis in axes])


@dataclass(frozen=True)
class Network:
    """A module in evaluation mode that we may change, how to feed it, and what is declared of its layers."""

    module: torch.nn.Module
    # Pixels to the results that belong to no submodule, `output` first. They are taken one at a time.
    results: Callable[[torch.Tensor], Iterable[tuple[str, Any]]]
    preprocessing: Preprocessing
    stages: Sequence[str]
    library_transform: Callable[[np.ndarray], np.ndarray] | None = None
    from_library: bool = False  # whether its default layer is its last grid, and not whatever it returns
    stage_is_default: bool = False  # where the last stage is the output, list it by its own name
    sides: Mapping[str, int] = field(default_factory=dict)  # of the stages' grids, where the library has them
    prefix_tokens: int | None = None  # class and register tokens; None counts the module's learned ones
    class_token: bool = True  # whether the first of those is a class token
    axes: Mapping[str, str] = field(default_factory=dict)  # by layer, where the user declares them
    frames: int | None = None  # in the clip that its layouts are found on; None for an image model
    tubelet: int | None = None  # frames in one token, where the library declares that; None finds it by test

    def watch(self, pixels: torch.Tensor, names: Iterable[str], see: Callable[[str, int, Any], None]) -> None:
        """Run the network, and show `see` each result and each call of the named submodules, from 1."""
        modules = dict(self.module.named_modules())
        calls: Counter[str] = Counter()

        def show(name: str, _module: Any, _inputs: Any, output: Any) -> None:
            calls[name] += 1
            see(name, calls[name], output)

        with ExitStack() as hooks, suppress(_Finished):
            # A submodule that is itself called `output` would hide the network's own.
            for name in modules.keys() & set(names) - {"", OUTPUT}:
                if not isinstance(modules[name], torch.jit.ScriptModule):
                    hooks.enter_context(modules[name].register_forward_hook(partial(show, name)))
            for name, result in self.results(pixels):
                see(name, 1, result)

    def read(self, pixels: torch.Tensor, layouts: Sequence[Layout]) -> list[torch.Tensor]:
        """Each layer's output. Nothing past the deepest is computed, unless a last call is awaited."""
        found: dict[Layout, torch.Tensor] = {}

        def keep(name: str, call: int, output: Any) -> None:
            for layout in layouts:
                if layout.module == name and layout.call in (0, call):
                    # A later in-place operation may overwrite the original.
                    found[layout] = dict(parts(output))[layout.part].clone()
            if all(layout.call and layout in found for layout in layouts):
                raise _Finished

        self.watch(pixels, [layout.module for layout in layouts], keep)
        absent = [layout.module for layout in layouts if layout not in found]
        if absent:
            raise UserError(f"Layer {absent[0]!r} runs for some images only; name one that always does.")
        return [found[layout] for layout in layouts]


def _moment_times(frame_times: Sequence[float], moments: int) -> list[float]:
    """Moments share out a clip's frames evenly. Each has the mean time of its own."""
    return np.repeat(frame_times, moments).reshape(moments, -1).mean(1).tolist()


def _object_tokens(runs: torch.Tensor, times: Sequence[float]) -> Tokens:
    """`runs` is (batch, runs, objects, width): a run for each of `times`."""
    count = runs.shape[2]
    coordinates = np.full((len(times) * count, len(COORDINATES)), np.nan, np.float32)
    coordinates[:, 0] = np.repeat(times, count)
    coordinates[:, -1] = np.tile(np.arange(count), len(times))
    return Tokens(runs.flatten(1, 2).float().cpu().numpy(), coordinates)


def _cell_tokens(cells: torch.Tensor, layout: Layout, batch: Batch) -> Tokens:
    """`cells` is (batch, tokens, width): a grid for each moment."""
    moments, spare = divmod(cells.shape[1], layout.rows * layout.columns)
    if spare or not 1 <= moments <= len(batch.times):
        raise UserError(
            f"Layer {layout.module!r} has {cells.shape[1]} cells for this picture, which do not fit its "
            "grid; leave out --rep-option transform=library, so that every picture is square."
        )
    cells = cells.unflatten(1, (moments, -1))
    if layout.unrolled or layout.by_columns:
        cells = cells[:, :, layout.order().argsort().tolist()]
    maps = cells.unflatten(2, (layout.rows, layout.columns)).movedim(-1, 2)
    return grid_tokens(maps, batch.grid, _moment_times(batch.times, moments), batch.even)


def layer_tokens(output: torch.Tensor, layout: Layout, batch: Batch) -> Tokens:
    """A layer's output, with its cells pooled to the grid. The batch's times are its frames', or one NaN."""
    if layout.axes == "N":
        return Tokens(output.reshape(len(output), 1, -1).float().cpu().numpy())
    output = arranged(output, layout.axes)
    has_time = "T" in layout.axes
    if "H" in layout.axes:
        maps = output.movedim(-1, -3)
        times = _moment_times(batch.times, maps.shape[1] if has_time else 1)
        return grid_tokens(maps.mT if layout.by_columns else maps, batch.grid, times, batch.even)

    runs = output if has_time else output[:, None]
    times = _moment_times(batch.times, runs.shape[1]) if has_time else [np.nan]
    if layout.class_token:
        first = _object_tokens(runs[:, :, :1], times)
        return first if has_time else Tokens(first.values)
    start = layout.before
    stop = runs.shape[2] - layout.after
    if not layout.rows and start != stop:
        raise UserError(
            f"Layer {layout.module!r} has another number of tokens for this picture; "
            "leave out --rep-option transform=library, so that every picture is square."
        )
    others = [runs[:, :, layout.first_left_out : start], runs[:, :, stop + layout.last_left_out :]]
    objects = _object_tokens(torch.cat(others, 2), times)
    if not layout.rows:
        return objects
    grid = _cell_tokens(runs[:, :, start:stop].flatten(1, 2), layout, batch)
    if not objects.values.size:
        return grid
    coordinates = np.vstack([np.asarray(grid.coordinates), np.asarray(objects.coordinates)])
    return Tokens(np.hstack([grid.values, objects.values]), coordinates)
