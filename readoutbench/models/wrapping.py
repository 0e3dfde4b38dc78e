"""A user's own torch module as a representation. Importing this module loads no torch."""

from __future__ import annotations

import copy
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Literal

from readoutbench.cache.code import code_digest
from readoutbench.cache.fingerprint import fingerprint
from readoutbench.datasets import frame_count
from readoutbench.errors import UserError, unknown
from readoutbench.models.layouts import AXES, CLIP_AXES, OUTPUT
from readoutbench.models.preprocessing import Preprocessing
from readoutbench.models.torch_image import TorchModel
from readoutbench.models.weights import Checkpoint, load_tensors

if TYPE_CHECKING:
    from readoutbench.models.layers import Network

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class WrappedModule(TorchModel):
    """A user's module. It is never run or changed: a copy is, and the copy is renewed when it changes."""

    def __init__(
        self,
        module: Any,
        preprocessing: Preprocessing,
        stages: Sequence[str],
        frames: int | None,
        input_axes: str | None,
        **declared: Any,
    ) -> None:
        super().__init__()
        self.module = module
        self.preprocessing = preprocessing
        self.stages = tuple(stages)
        self.frames = frames
        self.input_axes = input_axes
        self.declared = declared
        self.name = type(module).__name__
        self.checkpoint: str | None = None

    def identity(self) -> object:
        module = fingerprint(self.module, training_mode=False)
        inputs = [asdict(self.preprocessing), self.frames, self.input_axes]
        return module, inputs, self.stages, self.declared, code_digest(__name__)

    @property
    def needs(self) -> Literal["images", "clips"]:
        return "clips" if self.frames else "images"

    @property
    def layers(self) -> tuple[str, ...]:
        return self.stages or super().layers

    def provenance(self) -> dict[str, Any]:
        weights = self.checkpoint or f"the user's {self.name}, hash {self.fingerprint()}"
        return {"weights": weights} | super().provenance()

    def with_weights(self, reference: str) -> WrappedModule:
        """The same model with a checkpoint in a copy of its module: a file, or hf:OWNER/REPO/FILE."""
        checkpoint = Checkpoint.named(str(reference))
        other = copy.copy(self)
        other.module = self._copied()
        load_tensors(other.module, checkpoint.tensors(), f"Weights {reference} for {self.name}")
        other.checkpoint = f"{checkpoint.describe()}, in the user's {self.name}"
        return other

    def _copied(self) -> Any:
        import torch

        # Weight normalisation leaves computed tensors on a module, which torch refuses to copy.
        held = [value for part in self.module.modules() for value in vars(part).values()]
        computed = {id(one): one.detach() for one in held if torch.is_tensor(one) and not one.is_leaf}
        try:
            module = copy.deepcopy(self.module, computed).cpu().float().eval()
        except (TypeError, RuntimeError) as error:
            raise UserError(
                f"{self.name} cannot be copied ({error}); remove that part, or write an `encode` for it."
            ) from error
        for part in module.modules():
            if isinstance(part, torch.nn.DataParallel):
                part.device_ids = []  # with none, it calls its module wherever that lies
        return module

    def load(self) -> Network:
        from readoutbench.models.layers import Network

        module = self._copied()
        axes = self.input_axes
        if self.frames and not axes:
            axes = _axes_taken(module, self.frames, self.preprocessing.size)
        return Network(
            module,
            lambda pixels: [(OUTPUT, module(_ordered(pixels, axes)))],
            self.preprocessing,
            _stages(module),
            frames=self.frames,
            **self.declared,
        )


def _ordered(pixels: Any, axes: str | None) -> Any:
    """Pictures, or (batch, frames, 3, rows, columns) clips, with their axes as the module takes them."""
    return pixels.transpose(1, 2).contiguous() if axes == "NCTHW" else pixels


def _axes_taken(module: Any, frames: int, size: int) -> str:
    """Whether a video network takes channels before time or after it: whichever alone it runs on."""
    import torch

    clips = torch.zeros(2, frames, 3, size, size)
    failures = {}
    for axes in CLIP_AXES:
        try:
            with torch.no_grad():
                module(_ordered(clips, axes))
        except (RuntimeError, AssertionError, ValueError, TypeError, IndexError) as error:
            failures[axes] = str(error).partition("\n")[0]
    taken = [axes for axes in CLIP_AXES if axes not in failures]
    if len(taken) == 1:
        return taken[0]
    if taken:
        raise UserError(
            "The model runs with channels before time and with channels after it, so which it means cannot "
            'be told; give from_torch(input_axes="NCTHW") for before, or "NTCHW" for after.'
        )
    raise UserError(
        f"The model fails on clips of {frames} frames of {size} px, with channels before time "
        f"({failures['NCTHW']}) and after it ({failures['NTCHW']}); check its size and frames."
    )


def _stages(module: Any) -> list[str]:
    """A module's children that have weights, with a wrapper or a list of blocks opened up."""
    import torch

    names = []
    for name, child in module.named_children():
        alike = len(child._modules) > 4 and len(set(map(repr, child.children()))) == 1
        if name in ("module", "_orig_mod"):
            names += [f"{name}.{stage}" for stage in _stages(child)]
        elif isinstance(child, torch.nn.ModuleList) or alike:
            names += [f"{name}.{member}" for member, _ in child.named_children()]
        elif any(weight.ndim > 1 for weight in child.parameters()):
            names.append(name)
    return names


def _numbers(given: Any) -> tuple[float, ...]:
    """From a number, a list, an array or a tensor."""
    import torch

    return tuple(torch.as_tensor(given, dtype=torch.float64).flatten().tolist())


def from_torch(
    module: Any,
    *,
    size: int = 224,
    frames: int | None = None,
    mean: Sequence[float] | float = IMAGENET_MEAN,
    std: Sequence[float] | float = IMAGENET_STD,
    interpolation: str = "bilinear",
    layers: Sequence[str] | str = (),
    prefix_tokens: int | None = None,
    axes: Mapping[str, str] | None = None,
    input_axes: str | None = None,
) -> WrappedModule:
    """A representation from a torch module that takes (batch, 3, size, size) images.

    With `frames`, it takes clips: (batch, 3, frames, size, size) or (batch, frames, 3, size, size).
    Which of them is found by test, unless `input_axes` is "NCTHW" or "NTCHW".

    `layers` names the main stages, shallowest first, and the last is the default; without it, the default is
    what the module returns. `prefix_tokens` counts a transformer's class and register tokens, where the
    module does not declare them. `axes` gives a layer's order of axes, such as `{"output": "NHWC"}`.
    """
    import torch

    if not isinstance(module, torch.nn.Module):
        raise UserError(f"from_torch was given a {type(module).__name__}; give it an instance of nn.Module.")
    stages = (layers,) if isinstance(layers, str) else tuple(layers)
    known = ["output", *(name for name, _ in module.named_modules() if name)]
    for layer in stages:
        if re.sub(r"([@:].*|\.cls)$", "", layer) not in known:
            raise unknown("layer", layer, known)
    axes = axes or {}
    if not isinstance(axes, Mapping) or any(order not in AXES for order in axes.values()):
        raise UserError(f"The axes are {axes!r}; give a dictionary from layers to any of {', '.join(AXES)}.")
    if prefix_tokens is None:
        prefix_tokens = getattr(module, "num_prefix_tokens", None)
    if not isinstance(prefix_tokens, int | None) or (prefix_tokens or 0) < 0:
        raise UserError(f"prefix_tokens is {prefix_tokens!r}; give a whole number, from 0.")
    frames = frame_count(frames, "frames")
    if input_axes is not None and (input_axes not in CLIP_AXES or not frames):
        raise UserError(f"input_axes is {input_axes!r}; give {' or '.join(CLIP_AXES)}, beside `frames`.")
    preprocessing = Preprocessing(size, _numbers(mean), _numbers(std), interpolation)
    return WrappedModule(
        module, preprocessing, stages, frames, input_axes, prefix_tokens=prefix_tokens, axes=dict(axes)
    )
