"""Listing a network's layers, each with its layout, and choosing its main stages."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from readoutbench.errors import UserError, some, unknown
from readoutbench.models.layers import Network, parts
from readoutbench.models.layouts import AXES, CLASS_TOKEN, OUTPUT, PICTURE_AXES, Layout
from readoutbench.models.perturbation import (
    Declared,
    Reactions,
    find_layout,
    perturbed_clips,
    perturbed_pictures,
)

MOST_STAGES = 4
MOST_COLOURS = 4
NUMBERS_A_PASS = 2**21
# What timm, transformers, torchvision and the DINO and CLIP code call their class and register tokens.
SPECIAL_TOKENS = re.compile(r"(cls|class|dist|distillation|reg|registers?|storage)(_?(tokens?|embedding))?")


@dataclass
class _Seen:
    """What the passes over the changed pictures show."""

    # By module, then call, then part.
    answers: dict[str, dict[int, dict[str, Reactions]]] = field(default_factory=dict)
    ends: dict[str, Any] = field(default_factory=dict)  # the last results of the stages and the output

    def end(self, name: str, part: str) -> torch.Tensor | None:
        return dict(parts(self.ends[name])).get(part)


def _perturb(network: Network) -> _Seen:
    size = network.preprocessing.size
    if network.frames:
        pictures = perturbed_clips(size, network.frames, in_time=not network.tubelet)
        readings: Sequence[str] = AXES
    else:
        pictures = perturbed_pictures(size)
        readings = PICTURE_AXES
    most_axes = max(map(len, readings))
    changed = len(pictures) - 1 if pictures.size <= NUMBERS_A_PASS else 1
    batch = 1 + changed
    seen = _Seen()

    def note(name: str, call: int, output: Any) -> None:
        for part, tensor in parts(output):
            # Among three axes, the tokens may come before the batch.
            leading = tensor.shape[:2] if tensor.ndim == 3 else tensor.shape[:1]
            if (
                tensor.is_floating_point()
                and tensor.ndim <= most_axes
                and tensor.numel()
                and batch in leading
            ):
                known = seen.answers.setdefault(name, {}).setdefault(call, {})
                answers = known.setdefault(part, Reactions(tuple(tensor.shape)))
                if answers.shape == tensor.shape:
                    answers.add(tensor, batch, readings)
        if name in (*network.stages, OUTPUT):
            seen.ends[name] = output

    try:
        for some_changed in np.split(pictures[1:], (len(pictures) - 1) // changed):
            pixels = network.preprocessing.normalise(torch.tensor(np.vstack([pictures[:1], some_changed])))
            with torch.no_grad():
                network.watch(pixels, dict(network.module.named_modules()), note)
    except (RuntimeError, AssertionError, ValueError, TypeError) as error:
        cause = str(error).partition("\n")[0]
        if network.frames:
            inputs = f"clips of {network.frames} frames of {size} px"
            raise UserError(f"The model fails on {inputs} ({cause}); check its size and frames.") from error
        raise UserError(
            f"The model fails on RGB images of {size} px ({cause}); check its size or, if it takes video, "
            "give its number of frames, as in from_torch(module, frames=16)."
        ) from error
    if OUTPUT not in seen.answers:
        raise UserError("The model returns no float tensor with one row an image; wrap it so that it does.")
    return seen


def _learned_tokens(module: torch.nn.Module) -> Counter[int]:
    """For each width, how many class and register tokens a module holds."""
    counts: Counter[int] = Counter()
    for name, weight in module.named_parameters():
        if weight.ndim and SPECIAL_TOKENS.fullmatch(name.rpartition(".")[2]):
            counts[weight.shape[-1]] += weight.shape[:-1].numel()
    return counts


def _features(layouts: dict[str, Layout], size: int) -> dict[str, Layout]:
    """Of a result's parts, those that are neither one number, such as a loss, nor a picture."""

    def is_features(one: Layout) -> bool:
        if one.width > MOST_COLOURS or one.refusal:
            return True
        is_picture = 2 * one.rows >= size
        is_number = one.width == 1 and not one.rows
        return not is_picture and not is_number

    return {part: layout for part, layout in layouts.items() if is_features(layout)} or layouts


def _output(found: dict[str, Layout], result: Any, size: int) -> tuple[Layout, list[str]]:
    """What `output` stands for, and the parts that are the main stages if it is a pyramid of maps."""
    features = _features(found, size)
    sides = [layout.rows for layout in features.values()]
    if len(features) == 1:
        return next(iter(features.values())), []
    if all(sides) and (isinstance(result, list) or len(set(sides)) == len(sides)):
        pyramid = sorted(features, key=lambda part: -features[part].rows)
        return features[pyramid[-1]], [OUTPUT + part for part in pyramid]
    names = some((OUTPUT + part for part in features), 8)
    refusal = f"has several parts ({names}); name one with --layer, or with from_torch(layers=)"
    return Layout("", 0, refusal=refusal), []


def _convolved_shapes(network: Network, seen: _Seen) -> set[tuple[int, ...]]:
    """The shape that each convolution first gives, without the batch."""
    shapes = set()
    for name, module in network.module.named_modules():
        first_call = seen.answers.get(name, {}).get(1, {})
        if isinstance(module, torch.nn.Conv2d | torch.nn.Conv3d) and "" in first_call:
            shapes.add(first_call[""].shape[1:])
    return shapes


def _layouts(network: Network, seen: _Seen) -> Iterator[tuple[str, int, dict[str, Layout]]]:
    """Each call of each module, with its parts' layouts."""
    learned = _learned_tokens(network.module)
    frames = network.frames or 1
    moments = [frames // network.tubelet] if network.tubelet else list(range(1, frames + 1))
    led_by_special = set()  # the shapes of earlier layers that had class tokens before their grids
    maps = _convolved_shapes(network, seen)
    modules = list(network.module.modules())
    widths = {getattr(one, name, 0) for one in modules for name in ("out_channels", "out_features")}

    def find(names: list[str], answers: Reactions) -> Layout:
        readings = list(answers.moves)
        declared = next((network.axes[name] for name in names if name in network.axes), None)
        if declared:
            if declared not in readings:
                raise UserError(f"Layer {names[0]!r} has shape {answers.shape}, so it is not {declared}.")
            readings = [declared]
        long_axes = sum(length > 1 for length in answers.shape[1:])
        if not readings or (readings[0].startswith("N") and long_axes <= 1):
            return Layout("N", math.prod(answers.shape[1:]))
        special = learned[answers.shape[-1]] if network.prefix_tokens is None else network.prefix_tokens
        side = network.sides.get(names[-1], 0)
        leads = network.prefix_tokens is not None or answers.shape in led_by_special
        layout = find_layout(answers, Declared(readings, special, leads, moments, side, maps, widths))
        if layout.first_left_out:
            led_by_special.add(answers.shape)
        return layout

    for name, calls in seen.answers.items():
        for call, found in calls.items():
            layouts = {}
            for part, answers in found.items():
                layout = find([f"{name}@{call}{part}", name + part], answers)
                layouts[part] = replace(layout, module=name, call=call, part=part)
            yield name, call, layouts


def _thinned(stages: list[str], layouts: dict[str, Layout]) -> list[str]:
    """At most four: the last at each of the deepest sizes of map or, if there are few sizes, the quarters."""
    if len(stages) <= MOST_STAGES:
        return stages
    last_of_size = {layouts[stage].rows: stage for stage in stages}.values()
    if len(last_of_size) >= MOST_STAGES:
        return [stage for stage in stages if stage in last_of_size][-MOST_STAGES:]
    blocks = len(stages) - 1  # the last stage is the output
    depths = [math.ceil(blocks * quarter / 4) for quarter in (1, 2, 3)]
    return [stages[depth - 1] for depth in depths] + stages[-1:]


def _main_stages(network: Network, seen: _Seen, layouts: dict[str, Layout]) -> list[str]:
    main = [name for name in seen.ends if name in layouts and (name == OUTPUT or not layouts[name].refusal)]
    if len(main) > 1:
        before, last = [seen.end(name, layouts[name].part) for name in main[-2:]]
        if network.from_library and layouts[main[-2]].rows and not layouts[OUTPUT].rows:
            main.pop()
        elif before is last:
            main.pop(-1 if network.stage_is_default else -2)
    elif network.from_library:
        # The library names no stage that runs. A pyramid's are its last layers at each size.
        grids = [name for name in seen.answers if layouts[name].rows > layouts[OUTPUT].rows > 0]
        last_of_size = {layouts[name].rows: name for name in grids}
        main = [last_of_size[side] for side in sorted(last_of_size, reverse=True)] + main
    return _thinned(main, layouts)


def survey(network: Network) -> tuple[list[str], dict[str, Layout]]:
    """The main stages, and the layout of every layer in the order that they run."""
    seen = _perturb(network)
    size = network.preprocessing.size
    layouts: dict[str, Layout] = {}
    pyramid: list[str] = []
    for name, call, found in _layouts(network, seen):
        # A submodule's own result comes first, by torch's convention, and its state or attention after.
        whole = next(iter(_features(found, size).values()))
        if name == OUTPUT:
            whole, pyramid = _output(found, seen.ends[name], size)
        repeated = max(seen.answers[name]) > 1
        for part, layout in ({"": whole} | found).items():
            if repeated:
                layouts[name + part] = replace(layout, call=0)
                layouts[f"{name}@{call}{part}"] = layout
            else:
                layouts[name + part] = layout
    for name, layout in list(layouts.items()):
        if network.class_token and layout.before and (layout.rows or layout.first_left_out):
            layouts[name + CLASS_TOKEN] = replace(layout, class_token=True)
    for name in network.axes.keys() - layouts.keys():
        raise unknown("layer", name, layouts)
    return pyramid or _main_stages(network, seen, layouts), layouts
