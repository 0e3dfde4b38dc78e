"""Reading a torch network's layers in one forward pass, as tokens."""

from __future__ import annotations

import math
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
    return output.permute([axes.index(axis) for axis in "NLHWC" if axis in axes])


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
    frames: int | None = None  # in a clip; 0 is any multiple of `tubelet`; None is an image model
    tubelet: int = 1  # frames in one token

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

    def schedule(self, times: Sequence[float]) -> tuple[list[int], list[float]]:
        """The frames of a clip that the network sees, evenly repeated or thinned, and each tubelet's time."""
        count = self.frames or math.ceil(len(times) / self.tubelet) * self.tubelet
        frames = np.linspace(0, len(times) - 1, count).round().astype(int)
        return frames.tolist(), np.asarray(times)[frames].reshape(-1, self.tubelet).mean(1).tolist()


def layer_tokens(output: torch.Tensor, layout: Layout, batch: Batch) -> Tokens:
    """A layer's output, with its cells pooled to the grid. The times are the tubelets', or one NaN."""
    if layout.axes == "N":
        return Tokens(output.reshape(len(output), 1, -1).float().cpu().numpy())
    output = arranged(output, layout.axes)
    if layout.class_token:
        return Tokens(output[:, :1].float().cpu().numpy())
    if output.ndim == 4:
        maps = output.movedim(-1, 1)
        return grid_tokens(maps.mT if layout.by_columns else maps, batch.grid, even=batch.even)
    start = layout.before
    stop = output.shape[1] - layout.after
    others = [output[:, layout.first_left_out : start], output[:, stop:][:, layout.last_left_out :]]
    if stop - start != len(batch.times) * layout.rows * layout.columns:
        raise UserError(
            f"Layer {layout.module!r} has {output.shape[1]} tokens for this picture, which do not fit its "
            "grid; leave out --rep-option transform=library, so that every picture is square."
        )
    objects = torch.cat(others, 1).float().cpu().numpy()
    coordinates = np.full((objects.shape[1], len(COORDINATES)), np.nan, np.float32)
    coordinates[:, -1] = np.arange(len(coordinates))
    if not layout.rows:
        return Tokens(objects, coordinates)
    cells = output[:, start:stop].unflatten(1, (len(batch.times), -1))
    if layout.unrolled or layout.by_columns:
        cells = cells[:, :, layout.order().argsort().tolist()]
    maps = cells.unflatten(2, (layout.rows, layout.columns)).movedim(-1, 2)
    grid = grid_tokens(maps, batch.grid, batch.times, batch.even)
    if not len(coordinates):
        return grid
    return Tokens(np.hstack([grid.values, objects]), np.vstack([np.asarray(grid.coordinates), coordinates]))
