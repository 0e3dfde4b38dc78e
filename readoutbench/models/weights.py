"""Weights files: our own, which describe themselves, and bare PyTorch checkpoints. Loading runs no code."""

from __future__ import annotations

import json
import re
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePosixPath
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError, safe_open

from readoutbench.cache import file_digest
from readoutbench.errors import UserError, some
from readoutbench.models.hub import Repository, describe_file

if TYPE_CHECKING:
    import torch

FORMAT = 1
# One metadata entry holds the whole header, because safetensors writes several in a random order.
HEADER = "readoutbench"
# The keys under which a checkpoint usually holds its weights.
HOLDERS = ("state_dict", "model_state_dict", "model", "module")
WRAPPERS = {"model", "module"}
HUB_REFERENCE = re.compile(r"hf:(?://)?(?P<repo>[^/@]+/[^/@]+)/(?P<file>[^@]+)(?P<revision>@.+)?")


@dataclass(frozen=True)
class Header:
    """What one of our weights files says about itself."""

    model: str
    design: dict[str, Any]  # the arguments that build the network
    training: dict[str, Any] = field(default_factory=dict)  # data, size, preset, seed, steps, device
    held_out: dict[str, Any] = field(default_factory=dict)
    losses: dict[str, list[list[float]]] = field(default_factory=dict)  # for each stage, (step, mean loss)


def locate(reference: str) -> Path:
    """The file that a path or `hf:OWNER/REPO/FILE[@REVISION]` names."""
    hub = HUB_REFERENCE.fullmatch(reference)
    if hub:
        return Repository(hub["repo"] + (hub["revision"] or "")).file(hub["file"])
    path = Path(reference).expanduser()
    if not path.is_file():
        raise UserError(f"Weights {reference} are not a file; give a file, or hf:OWNER/REPO/FILE.")
    return path


@dataclass(frozen=True)
class Checkpoint:
    """A file of weights and, where it holds several sets, the key of the one that is meant."""

    file: Path
    key: str = ""

    @classmethod
    def named(cls, reference: str) -> Checkpoint:
        """From what `locate` takes, with or without `:KEY` after it."""
        file, _, key = reference.rpartition(":")
        has_key = HUB_REFERENCE.fullmatch(file) or Path(file).expanduser().is_file()
        return cls(locate(file), key) if has_key else cls(locate(reference))

    def identity(self) -> list[str]:
        return [file_digest(self.file), self.key]

    def describe(self) -> str:
        return f"{self.key} in {describe_file(self.file)}" if self.key else describe_file(self.file)

    def tensors(self) -> dict[str, torch.Tensor]:
        return read_tensors(self.file, key=self.key)


def _unreadable(path: Path) -> UserError:
    return UserError(
        f"Weights {path} cannot be read: the file is damaged, or holds more than tensors and so could run "
        "code. Give a whole .safetensors file, or a state dictionary saved by torch.save."
    )


def _is_safetensors(path: Path) -> bool:
    return path.suffix.lower() == ".safetensors"


def read_header(path: Path) -> Header | None:
    """The header of one of our files, or None for a checkpoint from elsewhere. It does not import torch."""
    if not _is_safetensors(path):
        return None
    try:
        with safe_open(path, framework="numpy") as file:
            text = (file.metadata() or {}).get(HEADER)
        if text is None:
            return None
        fields = json.loads(text)
        found = fields.pop("format")
        if found > FORMAT:
            raise UserError(
                f"Weights {path} are in format {found}, and this version reads up to {FORMAT}; "
                "upgrade readoutbench."
            )
        return Header(**fields)
    except (SafetensorError, OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise _unreadable(path) from error


def write_weights(path: Path, network: torch.nn.Module, header: Header) -> None:
    from safetensors.torch import save

    tensors = {key: value.detach().cpu().contiguous() for key, value in network.state_dict().items()}
    path.write_bytes(save(tensors, {HEADER: json.dumps({"format": FORMAT, **asdict(header)})}))


def _plain_data() -> list[Any]:
    """What training scripts save beside their weights, and can be built without running any of their code."""
    import numpy as np

    numbers = [type(np.dtype(kind)) for kind in ("f4", "f8", "i8")]
    scalar = np.float64(0).__reduce__()[0]
    renamed = [(scalar, "numpy.core.multiarray.scalar"), (scalar, "numpy._core.multiarray.scalar")]
    return [Namespace, SimpleNamespace, (PurePosixPath, "pathlib.PosixPath"), np.dtype, *numbers, *renamed]


def _is_wrapped(names: Iterable[str]) -> bool:
    starts = {name.partition(".")[0] for name in names}
    return len(starts) == 1 and starts <= WRAPPERS


def _bare(keys: Iterable[str]) -> dict[str, str]:
    """Each key without what DataParallel, torch.compile or a wrapper round the whole model has added."""
    bare = {key: re.sub(r"^(module\.)+", "", key.replace("_orig_mod.", "")) for key in keys}
    while _is_wrapped(bare.values()):
        bare = {key: name.partition(".")[2] for key, name in bare.items()}
    return bare


def _inner(key: str) -> str:
    """A key without the mark of a DataParallel round one part of a model."""
    return key.replace(".module.", ".")


def _sets_in(saved: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[str, dict[str, torch.Tensor]]]:
    """Each dictionary of weights in what a script saved, under its keys joined by dots."""
    import torch

    is_optimiser = isinstance(saved, Mapping) and "param_groups" in saved
    if not isinstance(saved, Mapping) or is_optimiser:
        return
    if all(map(torch.is_tensor, saved.values())):
        # Losses are single numbers, and the states of random generators are bytes.
        if not keys or any(one.ndim and one.is_floating_point() for one in saved.values()):
            yield ".".join(keys), {str(name): tensor for name, tensor in saved.items()}
        return
    for key, member in saved.items():
        yield from _sets_in(member, (*keys, str(key)))


def _sets(path: Path) -> dict[str, dict[str, torch.Tensor]]:
    import torch
    from safetensors.torch import load_file

    try:
        with torch.serialization.safe_globals(_plain_data()):
            saved = load_file(path) if _is_safetensors(path) else torch.load(path, "cpu", weights_only=True)
    except Exception as error:  # unpickling a damaged file can raise anything
        raise _unreadable(path) from error
    sets = dict(_sets_in(saved))
    if not sets:
        raise UserError(f"Weights {path} hold no dictionary of tensors; save the model's state_dict().")
    return sets


def _obvious_set(sets: Mapping[str, Mapping[str, torch.Tensor]]) -> str | None:
    """The only set; or one under a usual key, beside others too small to be the same network's."""
    sizes = {key: sum(tensor.numel() for tensor in tensors.values()) for key, tensors in sets.items()}
    largest = max(sizes, key=sizes.__getitem__)
    rivals = [key for key in sizes if key != largest and 2 * sizes[key] >= sizes[largest]]
    is_usual = set(largest.split(".")) <= set(HOLDERS)
    return largest if len(sets) == 1 or (is_usual and not rivals) else None


def _without_wrappers(tensors: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {name: tensors[key] for key, name in _bare(tensors).items()}


def _chosen_set(path: Path, key: str) -> dict[str, torch.Tensor]:
    """`key` names a set, or a part of one by the start of its tensors' names, as `teacher.backbone` does."""
    sets = _sets(path)
    obvious = _obvious_set(sets)
    if not key:
        if obvious is None:
            raise UserError(
                f"Weights {path} hold several sets: {some(sets)}. "
                f"Name one after the file, as in --weights {path}:{list(sets)[-1]}."
            )
        return sets[obvious]
    if key in sets:
        return sets[key]
    for holder, tensors in sets.items():
        if holder == obvious or key.startswith(f"{holder}."):
            start = key.removeprefix(f"{holder}.") + "."
            bare = _without_wrappers(tensors)
            part = {name.removeprefix(start): one for name, one in bare.items() if name.startswith(start)}
            if part:
                return part
    fix = "leave it out" if "" in sets else f"name one of {some(sets)}"
    raise UserError(f"Weights {path} hold no set called {key!r}; {fix}.")


def read_tensors(*paths: Path, key: str = "") -> dict[str, torch.Tensor]:
    """The tensors of a file, or of its shards, without the wrappers that training scripts add."""
    return _without_wrappers({name: one for path in paths for name, one in _chosen_set(path, key).items()})


def _refuse_copies(wanted: Set[str], given: Set[str], what: str) -> None:
    """One flat dictionary may hold a whole network twice, as `model.` and as `model_ema.`."""
    wanted = {name for name in wanted if "num_batches_tracked" not in name}
    if wanted <= given:
        return
    first = min(wanted)
    starts = sorted(name.removesuffix(f".{first}") for name in given if name.endswith(f".{first}"))
    copies = [start for start in starts if all(f"{start}.{name}" in given for name in wanted)]
    if len(copies) > 1:
        raise UserError(
            f"{what} hold several sets: {some(copies)}. Name one after the file, as in FILE:{copies[-1]}."
        )


def load_tensors(network: torch.nn.Module, tensors: Mapping[str, torch.Tensor], what: str) -> None:
    """Put tensors into a network. Any that is missing, extra, misshapen or not finite is named."""
    wanted = network.state_dict()
    keys = {_inner(name): key for key, name in _bare(wanted).items()}
    tensors = {_inner(name): tensor for name, tensor in tensors.items()}
    _refuse_copies(keys.keys(), tensors.keys(), what)
    # A Lightning checkpoint may hold a loss's tensors beside the model's.
    within = {name.removeprefix("model."): one for name, one in tensors.items() if name.startswith("model.")}
    tensors = max(tensors, within, key=lambda some: len(some.keys() & keys.keys()))
    tensors = {keys.get(name, name): tensor for name, tensor in tensors.items()}
    shared = [key for key in wanted if key in tensors]
    faults = {
        # Batch norm's step counter has no part in inference, and early versions of torch did not save it.
        "missing": [key for key in wanted if key not in tensors and "num_batches_tracked" not in key],
        "unexpected": [key for key in tensors if key not in wanted],
        "wrong shape": [
            f"{key} is {tuple(tensors[key].shape)}, not {tuple(wanted[key].shape)}"
            for key in shared
            if tensors[key].shape != wanted[key].shape
        ],
        "not finite": [key for key in shared if not tensors[key].isfinite().all()],
    }
    found = "; ".join(f"{fault}: {some(keys, 3)}" for fault, keys in faults.items() if keys)
    if found:
        raise UserError(f"{what} do not fit ({found}). Give a checkpoint of this model.")
    network.load_state_dict({**wanted, **tensors})
