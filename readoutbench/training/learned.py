"""What all representations that learn here share: where their weights come from, and how that is told."""

from __future__ import annotations

import json
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar, Self

from readoutbench import cache
from readoutbench.cache.code import code_digest
from readoutbench.errors import UserError
from readoutbench.models.preprocessing import resize_square
from readoutbench.models.weights import (
    HUB_REFERENCE,
    Checkpoint,
    Header,
    load_tensors,
    read_header,
    read_tensors,
    write_weights,
)
from readoutbench.progress import say
from readoutbench.settings import Settings

if TYPE_CHECKING:
    import numpy as np
    import torch
    from matplotlib.figure import Figure

    from readoutbench.datasets import Dataset
    from readoutbench.protocols import Batch, Tokens
    from readoutbench.training.loop import Training

# The only columns of a dataset that training can see.
UNLABELLED_COLUMNS = ("id", "split", "n_frames", "fps")
# How often a model gives its tokens, by what it needs.
REPEATED = {"images": "", "clips": " for each moment", "scenes": " for each object and moment"}


@dataclass(frozen=True)
class Assessment:
    """How a network does on validation stimuli. Each score is a `value` beside its baseline's."""

    scores: dict[str, dict[str, float | str]]
    pictures: dict[str, Callable[[Figure], None]]


def score(value: float, baseline: float, against: str, perfect: float = 0.0) -> dict[str, float | str]:
    """`against` names the baseline, and `perfect` is what a model without any error would score."""
    return {"value": float(value), "baseline": float(baseline), "against": against, "perfect": perfect}


class Learned(ABC):
    """A representation whose weights are given, random on request, or trained on a dataset and cached.

    A subclass lives in a package of its own, whose source is part of every key. Two of its modules load only
    when needed: `network`, whose torch module `Network(**design)` has a method `encode(batch)`, and
    `learning`, with `learn(network, data, training)` and `assess(network, data, training)`, an `Assessment`.
    """

    name: ClassVar[str]
    package: ClassVar[str]
    needs: ClassVar[str]
    layers: Any
    default_task: ClassVar[str]  # whose data `readoutbench train` uses
    size: int | None = None  # the side of its frames, in pixels
    small_limit: ClassVar[str] = ""  # what the small preset fails to learn, which its scores hide
    # Arguments of `Network` that earlier weights do not state, with the values that those were trained with.
    unstated_design: ClassVar[Mapping[str, Any]] = {}

    def __init__(
        self, weights: str | None = None, untrained: bool = False, seed: int = 0, preset: str = "small"
    ) -> None:
        Settings(weights=weights, untrained=untrained, seed=seed, preset=preset)  # refuses bad values
        self.weights = None if weights is None else str(weights)
        self.untrained = untrained
        self.seed = seed
        self.preset = preset
        self._file: Path | None = None
        self._design: dict[str, Any] | None = None
        self._network: torch.nn.Module | None = None
        self._assessment: Assessment | None = None

    @abstractmethod
    def plan(self, data: Dataset | None) -> dict[str, Any]:
        """The arguments of `Network` for this preset and this training data."""

    @abstractmethod
    def refusal(self, dataset: Dataset, training: bool) -> str | None:
        """Why the model cannot be used on a dataset, or trained on it, and what to do."""

    def published_design(self) -> dict[str, Any]:
        """The design of a checkpoint from the model's authors.

        With one, `network.adopt(design, tensors)` gives the design and tensors that such a file amounts to.
        """
        raise UserError(
            f"Weights {self.weights} were not written by readoutbench, and {self.name} has no published "
            f"checkpoint; give the .safetensors file from `readoutbench train {self.name}`."
        )

    @property
    def file(self) -> Path | None:
        if self._file is None and self.weights:
            self._file = Checkpoint.named(self.weights).file
        return self._file

    @property
    def _set_key(self) -> str:
        """Which of a checkpoint's sets of weights is meant, where it holds several."""
        return Checkpoint.named(self.weights).key if self.weights else ""

    @property
    def header(self) -> Header | None:
        header = read_header(self.file) if self.file else None
        if header is None:
            return None
        if header.model != self.name:
            raise UserError(f"Weights {self.weights} are for {header.model}; give weights of {self.name}.")
        design = {**self.unstated_design, **header.design} if isinstance(header.design, dict) else {}
        if set(design) != set(self.plan(None)):
            raise UserError(f"Weights {self.weights} are for another design of {self.name}; train it again.")
        return replace(header, design=design)

    @property
    def design(self) -> dict[str, Any]:
        if self._design is None:
            header = self.header
            if header:
                self._design = header.design
            elif self.file:
                self._design = self.published_design()
            else:
                self._design = self.plan(None)
        return self._design

    @property
    def frame_step(self) -> float | None:
        return self.design.get("frame_step")

    @property
    def layouts(self) -> dict[str, str]:
        """A model of scenes has a token for each object, and a map is named for being a `stage` or `grid`."""
        layouts = {}
        for name in getattr(self, "all_layers", self.layers):
            form = "cells" if name.startswith(("stage", "grid")) else "one vector"
            layouts[name] = form + REPEATED[self.needs]
        return layouts

    def prepare(self, stimulus: Any) -> Any:
        return resize_square(stimulus, self.size) if self.size else stimulus

    def trained(self, dataset: Dataset, settings: Settings, report: str | Path | None = None) -> Self:
        """A copy with its weights in place. Weights, pictures and held-out scores go into `report`."""
        if reason := self.refusal(dataset, training=False):
            raise UserError(f"{self.name} cannot run on {dataset.name}: {reason}.")
        ready = object.__new__(type(self))
        vars(ready).update(vars(self), _network=None, _assessment=None)
        if self.weights and report is None:
            return ready
        data = _without_labels(dataset.for_training())
        if not self.weights:
            ready._design = self.plan(data)
            ready._file = None
            if not self.untrained:
                ready._file = ready._cached_weights(data, settings)
        if report is not None:
            ready._report(data, settings, Path(report))
        ready._assessment = None  # its drawing functions cannot be pickled
        return ready

    def fingerprint(self) -> str:
        weights = [cache.file_digest(self.file), self._set_key] if self.file else [self.untrained, self.seed]
        return cache.digest(self.name, self._code, self.design, weights)

    def provenance(self) -> dict[str, Any]:
        if self.file is None:
            return {"weights": f"untrained: random, from seed {self.seed}" if self.untrained else "none yet"}
        record = {"weights_sha256": cache.file_digest(self.file), "design": self.design}
        given = self.weights or ""
        if not HUB_REFERENCE.fullmatch(given):
            given = Path(given).name
        header = self.header
        if header is None:
            return {"weights": f"{given}, a checkpoint from elsewhere", **record}
        how = {key: header.training.get(key) for key in ("data", "size", "preset", "seed")}
        origin = "trained by readoutbench on {data} ({size} size, {preset} preset, seed {seed})".format(**how)
        if given:
            origin = f"{given}, {origin}"
        record |= {"training": header.training, "held_out": header.held_out}
        if self.small_limit and how["preset"] == "small":
            record["remark"] = self.small_limit
        return {"weights": f"{origin}; not the paper's weights", **record}

    def encode(self, batch: Batch) -> Mapping[str, Tokens | np.ndarray]:
        from readoutbench.models.devices import arithmetic

        network = self.network().to(batch.device)
        with arithmetic(batch.device, batch.precision):
            return network.encode(batch)

    def network(self) -> torch.nn.Module:
        """The torch module, with its weights, in evaluation mode."""
        if self._network is None:
            if not (self.file or self.untrained):
                raise UserError(
                    f"{self.name} has no weights; call its trained(dataset, settings), give --weights from "
                    f"`readoutbench train {self.name}`, or ask for random ones with --untrained."
                )
            design = self.design
            tensors = read_tensors(self.file, key=self._set_key) if self.file else {}
            if self.file and self.header is None:
                design, tensors = self._module("network").adopt(design, tensors)
            network = self._seeded_network(design)
            if self.file:
                load_tensors(network, tensors, f"Weights {self.weights or self.file} for {self.name}")
            self._network = network.eval()
        return self._network

    def _seeded_network(self, design: Mapping[str, Any]) -> torch.nn.Module:
        from readoutbench.models.devices import seeded

        with seeded(self.seed):
            return self._module("network").Network(**design)

    def _module(self, name: str) -> ModuleType:
        return import_module(f"{self.package}.{name}")

    def _training(self, stem: Path, settings: Settings) -> Training:
        from readoutbench.models.devices import resolve_device
        from readoutbench.training.loop import Training

        return Training(stem, self.seed, resolve_device(settings.device), self.preset, settings.size)

    @cached_property
    def _code(self) -> str:
        return code_digest(self.package)

    def _cached_weights(self, data: Dataset, settings: Settings) -> Path:
        if reason := self.refusal(data, training=True):
            raise UserError(f"{self.name} cannot be trained on {data.name}: {reason}.")
        if not (data.ids("train") and data.ids("validation")):
            raise UserError(
                f"{self.name} cannot be trained on {data.name}, which lacks training or validation stimuli; "
                f"add them, or give --weights from `readoutbench train {self.name}`."
            )
        rows = data.table.to_numpy().tolist()  # each starts with its id
        content = [[*map(str, row), data.source(row[0]).digest] for row in rows]
        key = cache.digest(content, self._code, self.design, self.preset, settings.size, self.seed)
        stem = cache.cache_root() / "weights" / f"{self.name}-{key}"

        def write(draft: Path) -> None:
            say(f"Training {self.name} on {data.name} ({self.preset} preset); the weights are kept.")
            training = self._training(stem, settings)
            learning = self._module("learning")
            network = self._seeded_network(self.design).to(training.device).eval()
            learning.learn(network, data, training)
            how = {
                "data": data.name,
                "data_version": data.version,
                "size": training.size,
                "preset": self.preset,
                "seed": self.seed,
                "device": training.device,
                "steps": {stage: curve[-1][0] for stage, curve in training.losses.items()},
            }
            self._assessment = learning.assess(network, data, training)
            header = Header(self.name, self.design, how, self._assessment.scores, training.losses)
            write_weights(draft, network, header)
            training.discard_checkpoints()

        return cache.cached_file("weights", f"{stem.name}.safetensors", write)

    def _report(self, data: Dataset, settings: Settings, folder: Path) -> None:
        """Names carry the weights' checksum, so that one run's files never replace another's."""
        from readoutbench.figures import save_picture
        from readoutbench.training.pictures import loss_curves

        header = self.header
        if self.file is None or header is None:
            raise UserError(f"There is no training of {self.name} to report; drop --weights and --untrained.")
        stem = f"{self.name}-{cache.file_digest(self.file)[:8]}"
        pictures = {"loss": loss_curves(header.losses)}
        if self._assessment:
            pictures |= self._assessment.pictures
        elif not self.weights:
            training = self._training(self.file, settings)
            network = self.network().to(training.device)
            pictures |= self._module("learning").assess(network, data, training).pictures
        with cache.atomic(folder / f"{stem}.safetensors") as draft:
            shutil.copyfile(self.file, draft)
        with cache.atomic(folder / f"{stem}.json") as draft:
            draft.write_text(json.dumps(self.provenance(), indent=2) + "\n")
        for name, draw in pictures.items():
            save_picture(folder / f"{stem}-{name}.png", draw)
        say(f"Weights: {folder / stem}.safetensors, with their scores and pictures beside them.")


def _without_labels(data: Dataset) -> Dataset:
    table = data.table[data.table["split"] != "test"]
    return replace(
        data,
        table=table[[name for name in UNLABELLED_COLUMNS if name in table]],
        extras={},
        facts=(),
        search=None,
    )
