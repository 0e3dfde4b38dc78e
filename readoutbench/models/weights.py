"""Weights files: our own, which describe themselves, and bare PyTorch checkpoints. Loading runs no code."""

from __future__ import annotations

import json
import re
from argparse import Namespace
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePosixPath
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError, safe_open

from readoutbench.errors import UserError, some
from readoutbench.models.hub import Repository

if TYPE_CHECKING:
    import torch

FORMAT = 1
# One metadata entry holds the whole header, because safetensors writes several in a random order.
HEADER = "readoutbench"
# The keys under which a checkpoint holds its weights.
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


def _state(path: Path) -> Mapping[Any, torch.Tensor]:
    import torch
    from safetensors.torch import load_file

    try:
        with torch.serialization.safe_globals(_plain_data()):
            state = load_file(path) if _is_safetensors(path) else torch.load(path, "cpu", weights_only=True)
    except Exception as error:  # unpickling a damaged file can raise anything
        raise _unreadable(path) from error
    while isinstance(state, Mapping):
        inner = [state[key] for key in HOLDERS if isinstance(state.get(key), Mapping)]
        if not inner:
            break
        state = inner[0]
    if not isinstance(state, Mapping) or not all(torch.is_tensor(value) for value in state.values()):
        raise UserError(f"Weights {path} are not a dictionary of tensors; save the model's state_dict().")
    return state


def read_tensors(*paths: Path) -> dict[str, torch.Tensor]:
    """The tensors of a file, or of its shards, without the wrappers that training scripts add."""
    state = {str(key): tensor for path in paths for key, tensor in _state(path).items()}
    return {name: state[key] for key, name in _bare(state).items()}


def load_tensors(network: torch.nn.Module, tensors: Mapping[str, torch.Tensor], what: str) -> None:
    """Put tensors into a network. Any that is missing, extra, misshapen or not finite is named."""
    wanted = network.state_dict()
    keys = {_inner(name): key for key, name in _bare(wanted).items()}
    tensors = {_inner(name): tensor for name, tensor in tensors.items()}
    # A Lightning checkpoint may hold a loss's or an average's tensors beside the model's.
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
