"""Torch networks as representations. Importing this module loads no torch."""

from __future__ import annotations

import copy
import json
import re
import threading
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from readoutbench.cache import cached_file, digest, package_version
from readoutbench.cache.code import code_digest
from readoutbench.cache.fingerprint import fingerprint
from readoutbench.errors import UserError, unknown
from readoutbench.models.hub import Repository, describe_file
from readoutbench.models.layouts import AXES, OUTPUT, Layout
from readoutbench.models.preprocessing import Preprocessing
from readoutbench.models.weights import load_tensors, locate, read_tensors
from readoutbench.prefetch import cores
from readoutbench.protocols import Batch, Tokens

if TYPE_CHECKING:
    from readoutbench.models.inference import Runner
    from readoutbench.models.layers import Network

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
TRANSFORMS = ("whole", "library")
# Reader threads may be the first to need a network.
_loading = threading.RLock()


class TorchModel:
    """The part of a representation that all torch networks share.

    A subclass has `load()` and `identity()`. What the core asks before encoding (layers, size) is found once
    and kept in the cache, so a repeated run does not load the network.
    """

    def __init__(self, transform: str = "whole") -> None:
        if transform not in TRANSFORMS:
            raise unknown("transform", transform, TRANSFORMS)
        self.transform = transform
        self._key: str | None = None
        self._forget()

    def load(self) -> Network:
        raise NotImplementedError

    def identity(self) -> object:
        """Values that JSON can hold, which change with the network's code, weights or preprocessing."""
        raise NotImplementedError

    def fingerprint(self) -> str:
        code = code_digest(__name__)
        key = digest(
            self.identity(), self.transform, code, package_version("torch"), package_version("pillow")
        )
        if self._key not in (None, key):
            self._forget()
        self._key = key
        return key

    def _forget(self) -> None:
        self._network: Network | None = None
        self._facts: dict[str, Any] | None = None
        self._runner: Runner | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | dict.fromkeys(("_key", "_network", "_facts", "_runner"))

    @property
    def network(self) -> Network:
        with _loading:
            if self._network is None:
                self._key = self._key or self.fingerprint()
                self._network = self.load()
            return self._network

    def _survey(self) -> str:
        from readoutbench.models.survey import survey

        layers, layouts = survey(self.network)
        facts = {"layers": layers, "layouts": layouts, "preprocessing": self.network.preprocessing}
        return json.dumps(facts, default=vars)

    @property
    def facts(self) -> dict[str, Any]:
        with _loading:
            if self._facts is None:
                name = f"{self.fingerprint()}.json"
                path = cached_file("layers", name, lambda draft: draft.write_text(self._survey()))
                facts = json.loads(path.read_bytes())
                layouts = {name: Layout(**fields) for name, fields in facts["layouts"].items()}
                preprocessing = Preprocessing(**facts["preprocessing"])
                self._facts = facts | {"layouts": layouts, "preprocessing": preprocessing}
            return self._facts

    @property
    def needs(self) -> Literal["images", "clips"]:
        return "images"

    @property
    def layers(self) -> tuple[str, ...]:
        return tuple(self.facts["layers"])

    @property
    def all_layers(self) -> tuple[str, ...]:
        return tuple(self.facts["layouts"])

    @property
    def layouts(self) -> dict[str, str]:
        return {name: layout.phrase() for name, layout in self.facts["layouts"].items()}

    resizes_itself = True

    @property
    def size(self) -> int:
        return int(self.facts["preprocessing"].size)

    def batch_size(self, device: str) -> int:
        if self.needs == "clips":
            return 4
        return min(16 * cores(), 64) if device == "cpu" else 64

    def provenance(self) -> dict[str, Any]:
        return {"transform": self.transform, **asdict(self.facts["preprocessing"])}

    def ran_as(self) -> str | None:
        """How the network ran in this process, or None if it has not."""
        if self._runner is None:
            return None
        return " and ".join(sorted(self._runner.paths)) or None

    def prepare(self, frames: np.ndarray) -> np.ndarray:
        """Resized uint8 pixels, which are normalised on the device; or the library's own float32 ones."""
        if self.transform == "library" and self.network.library_transform:
            return self.network.library_transform(frames)
        return np.asarray(self.facts["preprocessing"].resize(frames))

    def _readable(self, layer: str) -> Layout:
        known: dict[str, Layout] = self.facts["layouts"]
        if layer not in known:
            raise unknown("layer", layer, dict.fromkeys(self.layers + self.all_layers))
        if known[layer].refusal:
            raise UserError(f"Layer {layer!r} {known[layer].refusal}.")
        return known[layer]

    def encode(self, batch: Batch) -> dict[str, Tokens]:
        from readoutbench.models.inference import Runner

        if self._runner is None or not self._runner.serves(batch):
            layouts = {layer: self._readable(layer) for layer in batch.layers}
            self._runner = Runner(self.network, layouts, batch.device, batch.precision)
        if self.needs == "images":
            return self._runner(replace(batch, times=(np.nan,)))
        frames, times = self.network.schedule(batch.times)
        clips = [clip[frames] for clip in batch.inputs]
        return self._runner(replace(batch, inputs=clips, times=tuple(times)))


class HubModel(TorchModel):
    """A library's model by its name: with the hub's weights, with a checkpoint, or untrained.

    `revision`, or `NAME@REVISION`, is a branch, tag or commit on the hub.
    """

    def __init__(
        self,
        name: str,
        weights: str | None = None,
        untrained: bool = False,
        seed: int = 0,
        transform: str = "whole",
        revision: str | None = None,
    ) -> None:
        super().__init__(transform)
        self.model = name
        if not Repository(name).folder:
            self.model, _, named_revision = name.partition("@")
            revision = revision or named_revision
        self.at = f"@{revision}" if revision else ""
        self.weights = weights
        self.untrained = untrained
        self.seed = seed


class WrappedModule(TorchModel):
    """A user's module. It is never run or changed: a copy is, and the copy is renewed when it changes."""

    def __init__(
        self, module: Any, preprocessing: Preprocessing, stages: Sequence[str], **declared: Any
    ) -> None:
        super().__init__()
        self.module = module
        self.preprocessing = preprocessing
        self.stages = tuple(stages)
        self.declared = declared
        self.name = type(module).__name__
        self.checkpoint: str | None = None

    def identity(self) -> object:
        module = fingerprint(self.module, training_mode=False)
        return module, asdict(self.preprocessing), self.stages, self.declared

    @property
    def layers(self) -> tuple[str, ...]:
        return self.stages or super().layers

    def provenance(self) -> dict[str, Any]:
        weights = self.checkpoint or f"the user's {self.name}, hash {self.fingerprint()}"
        return {"weights": weights} | super().provenance()

    def with_weights(self, reference: str) -> WrappedModule:
        """The same model with a checkpoint in a copy of its module: a file, or hf:OWNER/REPO/FILE."""
        file = locate(str(reference))
        other = copy.copy(self)
        other.module = self._copied()
        load_tensors(other.module, read_tensors(file), f"Weights {reference} for {self.name}")
        other.checkpoint = f"{describe_file(file)}, in the user's {self.name}"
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
        return Network(
            module,
            lambda pixels: [(OUTPUT, module(pixels))],
            self.preprocessing,
            _stages(module),
            **self.declared,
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
    mean: Sequence[float] | float = IMAGENET_MEAN,
    std: Sequence[float] | float = IMAGENET_STD,
    interpolation: str = "bilinear",
    layers: Sequence[str] | str = (),
    prefix_tokens: int | None = None,
    axes: Mapping[str, str] | None = None,
) -> WrappedModule:
    """A representation from a torch module that takes (batch, 3, size, size) images.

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
    preprocessing = Preprocessing(size, _numbers(mean), _numbers(std), interpolation)
    return WrappedModule(module, preprocessing, stages, prefix_tokens=prefix_tokens, axes=dict(axes))
