import subprocess
import sys

import numpy as np
import pytest
import timm
import torch
from PIL import Image

from readoutbench import UserError, check
from readoutbench.models.devices import seeded
from readoutbench_plugins.timm_models import TimmModel, resnet50
from tests.tiny_inputs import distance, encode, fused, pictures


def library_pixels(module, images):
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(module))
    return torch.stack([transform(Image.fromarray(image)) for image in images])


@pytest.mark.parametrize("name", ["resnet18.a1_in1k", "resnet50.a1_in1k"])
@torch.no_grad()
def test_real_weights_give_timms_own_features(name):
    images = pictures(2, 120, 160)
    module = timm.create_model(name, pretrained=True).eval()
    rep = TimmModel(name, transform="library")
    ours = encode(rep, images, "layer2", "layer4", "logits", grid=7)
    last, stages = module.forward_intermediates(library_pixels(module, images))
    assert distance(ours["layer2"].values, torch.nn.AvgPool2d(4)(stages[2]).flatten(2).mT) < 1e-4
    assert distance(ours["layer4"].values, last.flatten(2).mT) < 1e-4
    assert distance(ours["logits"].values, module.forward_head(last)) < 1e-4
    assert fused(rep) == torch.backends.mkldnn.is_available()
    assert rep.layers == ("layer1", "layer2", "layer3", "layer4")
    assert rep.provenance()["weights"].startswith(f"hf:timm/{name}@{rep.provenance()['revision']},")
    assert rep.layouts["layer3"].startswith("14 x 14 cells")
    cells = [len(one.coordinates) for one in encode(rep, images, *rep.layers, grid=16, even=True).values()]
    assert cells == [196, 196, 196, 49]
    assert "Deep Residual Learning" in rep.citations[0]


def test_a_revision_reaches_the_hub(monkeypatch):
    latest = resnet50()
    commit = latest.provenance()["revision"]
    for pinned in (resnet50(revision=commit), TimmModel(f"resnet50.a1_in1k@{commit}")):
        assert pinned.fingerprint() == latest.fingerprint()

    def refuse(url, **_):
        raise OSError(2, "", url)

    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", refuse)
    with pytest.raises(OSError, match="resolve/v2/model"):
        TimmModel("resnet50.a1_in1k@v2").fingerprint()


@torch.no_grad()
def test_a_transformer_with_its_own_statistics_and_checkpoint(tmp_path):
    with seeded(0):
        module = timm.create_model("test_vit", num_classes=3).eval()
    torch.save(module.state_dict(), tmp_path / "tuned.pth")
    images = pictures(2, 160, 160)
    rep = TimmModel("test_vit", weights=str(tmp_path / "tuned.pth"))
    tokens = module.forward_features((torch.tensor(images).permute(0, 3, 1, 2) / 255 - 0.5) / 0.5)
    ours = encode(rep, images, "output", "output.cls")
    assert distance(ours["output"].values, tokens[:, 1:].mean(1)) < 1e-4
    assert distance(ours["output.cls"].values, tokens[:, 0]) < 1e-4
    assert str(tmp_path) not in str(rep.provenance())
    with pytest.raises(UserError, match="do not fit"):
        encode(TimmModel("test_resnet", weights=str(tmp_path / "tuned.pth")), images)


def test_untrained_weights_follow_the_seed_and_use_every_branch():
    images = pictures(1, 32, 32)
    reps = [TimmModel("test_resnet", untrained=True, seed=seed) for seed in (0, 0, 1)]
    first, again, other = (encode(rep, images, "layer1.0.bn2").values for rep in reps)
    assert np.array_equal(first, again)
    assert distance(first, other) > 0.1
    assert reps[0].fingerprint() == reps[1].fingerprint() != reps[2].fingerprint()
    assert reps[2].provenance()["weights"] == "random, seed 1"
    assert "batch independence" in check("timm:test_resnet", untrained=True)


def test_a_repeat_needs_neither_torch_nor_the_network():
    rep = resnet50()
    expected = f"{rep.fingerprint()} {rep.layers[-1]} {rep.size} False"
    script = (
        "import socket, sys; socket.socket.connect = None;"
        "from readoutbench_plugins.timm_models import resnet50; rep = resnet50(); rep.provenance();"
        "print(rep.fingerprint(), rep.layers[-1], rep.size, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == expected
    assert resnet50(seed=3).fingerprint() == rep.fingerprint() != resnet50(transform="library").fingerprint()


@pytest.mark.parametrize(
    ("typed", "meant"), [("resnett18", "resnet18"), ("resnet18.a1_in1", "resnet18.a1_in1k")]
)
def test_an_unknown_name_suggests_the_nearest(typed, meant):
    with pytest.raises(UserError, match=f"Did you mean '{meant}'"):
        TimmModel(typed).fingerprint()
