import json
import os
from argparse import Namespace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from readoutbench.errors import UserError
from readoutbench.models import weights

FIXTURE = Path(__file__).parents[1] / "fixtures" / "weights-format-1.safetensors"


def test_format_1_stays_readable():
    header = weights.read_header(FIXTURE)
    assert (header.model, header.design, header.training["seed"]) == ("line", {"inputs": 2}, 7)
    network = torch.nn.Linear(2, 1)
    weights.load_tensors(network, weights.read_tensors(FIXTURE), "Weights")
    assert network(torch.tensor([1.0, 1.0])).item() == 1.5 - 2.0 + 0.25


def test_a_newer_format_is_refused(tmp_path):
    save_file({"a": torch.ones(1)}, tmp_path / "w.safetensors", {"readoutbench": json.dumps({"format": 2})})
    with pytest.raises(UserError, match=r"format 2.*upgrade"):
        weights.read_header(tmp_path / "w.safetensors")


@pytest.mark.parametrize("holder", [None, "state_dict", "model_state_dict", "model"])
@pytest.mark.parametrize(
    "prefix", ["module.", "_orig_mod.", "model.", "module._orig_mod.", "model._orig_mod."]
)
def test_checkpoints_load_through_their_wrappers(tmp_path, holder, prefix):
    state = {f"{prefix}weight": torch.ones(2)}
    beside = {"epoch": 3, "args": Namespace(rate=0.1, out=Path("runs")), "best": np.float64(0.5)}
    torch.save({holder: state, **beside} if holder else state, tmp_path / "checkpoint")
    assert weights.read_header(tmp_path / "checkpoint") is None
    assert list(weights.read_tensors(tmp_path / "checkpoint")) == ["weight"]


@pytest.mark.parametrize(
    ("parts", "saved"),
    [
        (["model"], ["model"]),
        (["model"], ["model.model"]),
        (["model", "head"], ["model", "head"]),
        (["body", "head"], ["body._orig_mod", "head.module"]),
        (["body", "head"], ["model.body", "model.head", "criterion"]),
    ],
)
def test_a_prefix_is_told_from_a_part_of_the_same_name(tmp_path, parts, saved):
    network = torch.nn.ModuleDict({name: torch.nn.PReLU() for name in parts})
    torch.save({f"{name}.weight": torch.tensor([n + 1.0]) for n, name in enumerate(saved)}, tmp_path / "w")
    weights.load_tensors(network, weights.read_tensors(tmp_path / "w"), "Weights")
    assert [part.weight.item() for part in network.values()] == [1, 2][: len(parts)]


def test_shards_keep_a_part_that_is_called_model(tmp_path):
    for name in ("model.a", "head.b"):
        save_file({name: torch.ones(1)}, tmp_path / f"{name}.safetensors")
    assert set(weights.read_tensors(*tmp_path.iterdir())) == {"model.a", "head.b"}


def test_a_checkpoint_runs_no_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    torch.save({"weight": MakesAFolder()}, tmp_path / "w.pt")
    with pytest.raises(UserError, match="could run code"):
        weights.read_tensors(tmp_path / "w.pt")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("name", ["w.pt", "w.safetensors"])
@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>", FIXTURE.read_bytes()[:-4]])
def test_damaged_files_are_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match="cannot be read"):
        weights.read_tensors(tmp_path / name)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bias": None}, "missing: bias"),
        ({"gain": torch.ones(1)}, "unexpected: gain"),
        ({"weight": torch.ones(3, 2)}, r"weight is \(3, 2\), not \(1, 2\)"),
        ({"bias": torch.tensor([torch.nan])}, "not finite: bias"),
    ],
)
def test_a_tensor_that_does_not_fit_is_named(change, message):
    tensors = {k: v for k, v in (weights.read_tensors(FIXTURE) | change).items() if v is not None}
    with pytest.raises(UserError, match=message):
        weights.load_tensors(torch.nn.Linear(2, 1), tensors, "Weights")


def test_hub_references_and_missing_files(monkeypatch, tmp_path):
    def download(repo, file, revision):
        if (repo, file, revision) != ("lab/models", "small/w.pt", "v2"):
            raise FileNotFoundError
        return str(FIXTURE)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", lambda *_, **__: SimpleNamespace(size=1))
    assert weights.locate("hf:lab/models/small/w.pt@v2") == FIXTURE
    with pytest.raises(UserError, match="cannot be reached"):
        weights.locate("hf:lab/models/other.pt")
    with pytest.raises(UserError, match="not a file"):
        weights.locate(str(tmp_path))


def line(value, start=""):
    return {f"{start}weight": torch.full((1, 2), float(value)), f"{start}bias": torch.zeros(1)}


def loaded(reference):
    network = torch.nn.Linear(2, 1)
    weights.load_tensors(network, weights.Checkpoint.named(str(reference)).tensors(), "Weights")
    return network.weight[0, 0].item()


@pytest.mark.parametrize(
    ("saved", "keys"),
    [
        ({"state_dict": line(1), "state_dict_ema": line(2)}, ["state_dict", "state_dict_ema"]),
        ({"student": line(1, "module."), "teacher": line(2), "epoch": 3}, ["student", "teacher"]),
        ({"model": line(1), "ema": {"module": line(2), "updates": 9}}, ["model", "ema.module"]),
        ({"state_dict": line(1, "model.") | line(2, "model_ema.")}, ["model", "model_ema"]),
    ],
)
def test_several_sets_are_refused_until_one_is_named(tmp_path, saved, keys):
    file = tmp_path / "w.pt"
    torch.save(saved, file)
    with pytest.raises(UserError, match=f"several sets: {keys[0]}, {keys[1]}. Name one"):
        loaded(file)
    assert [loaded(f"{file}:{key}") for key in keys] == [1, 2]
    assert len({str(weights.Checkpoint.named(f"{file}:{key}").identity()) for key in keys}) == 2
    with pytest.raises(UserError, match="no set called 'other'"):
        loaded(f"{file}:other")


def test_a_set_that_stands_alone_loads_and_so_does_a_named_part_of_one(tmp_path):
    optimiser = {"state": {0: {"exp_avg": torch.ones(1, 2)}}, "param_groups": []}
    beside = {"optimizer": optimiser, "losses": {"last": torch.tensor(0.3)}}
    torch.save({"teacher": line(2), **beside}, tmp_path / "alone.pt")
    torch.save({"teacher": line(3, "backbone.") | line(4, "head.")}, tmp_path / "parts.pt")
    assert loaded(tmp_path / "alone.pt") == 2
    assert loaded(f"{tmp_path}/parts.pt:teacher.backbone") == 3
