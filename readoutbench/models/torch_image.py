"""Torch networks as representations. Importing this module loads no torch."""

from __future__ import annotations

import json
import threading
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from readoutbench.cache import cached_file, digest, package_version
from readoutbench.cache.code import code_digest
from readoutbench.errors import UserError, unknown
from readoutbench.models.hub import Repository
from readoutbench.models.layouts import Layout
from readoutbench.models.preprocessing import Preprocessing
from readoutbench.prefetch import cores
from readoutbench.protocols import Batch, Tokens

if TYPE_CHECKING:
    from readoutbench.models.inference import Runner
    from readoutbench.models.layers import Network

TRANSFORMS = ("whole", "library")
# Reader threads may be the first to need a network.
_loading = threading.RLock()


class TorchModel:
    """The part of a representation that all torch networks share.

    A subclass has `load()` and `identity()`. What the core asks before encoding (layers, size) is found once
    and kept in the cache, so a repeated run does not load the network.
    """

    resizes_itself = True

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
        return self._runner(_in_whole_tubelets(batch, self.network.tubelet or 1))


def _in_whole_tubelets(batch: Batch, tubelet: int) -> Batch:
    """A network that takes clips of any length would drop the last frames; so the first is repeated."""
    count = len(batch.times)
    frames = [0] * (-count % tubelet) + list(range(count))
    if len(frames) == count:
        return batch
    times = tuple(batch.times[frame] for frame in frames)
    return replace(batch, inputs=[clip[frames] for clip in batch.inputs], times=times)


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
