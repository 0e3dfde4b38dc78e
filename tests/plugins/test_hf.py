import json
import subprocess
import sys
from importlib import import_module
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers as tf
from PIL import Image
from safetensors.torch import load_file, save_file

from readoutbench import UserError, check
from readoutbench.models.devices import seeded
from readoutbench_plugins.hf import HuggingFaceModel
from tests.tiny_inputs import distance, encode, fused, pictures

TINY = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
PATCHES = {"image_size": 32, "patch_size": 8, **TINY}
SQUARE = {"height": 32, "width": 32}
STATISTICS = {"image_mean": [0.2, 0.4, 0.6], "image_std": [0.3, 0.2, 0.1]}
CROPPED = {"size": {"shortest_edge": 32}, "crop_size": SQUARE, **STATISTICS}
IMAGES = pictures(2, 32, 32)


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def save(folder, kind, config, processor=None, **options):
    with seeded(0):
        model = kind(config).eval()
    model.save_pretrained(folder, **options)
    (processor or tf.ViTImageProcessor(size=SQUARE, **STATISTICS)).save_pretrained(folder)
    return model


def normalised(frames):
    return (
        torch.tensor((frames / 255 - STATISTICS["image_mean"]) / STATISTICS["image_std"])
        .float()
        .movedim(-1, -3)
    )


@pytest.mark.parametrize(
    "name", ["microsoft/resnet-50", "google/vit-base-patch16-224", "facebook/dinov2-small"]
)
def test_real_weights_give_transformers_own_features(name):
    images = pictures(1, 120, 160)
    rep = HuggingFaceModel(name, transform="library")
    ours = encode(rep, images, grid=16).values
    inputs = tf.AutoImageProcessor.from_pretrained(name)(Image.fromarray(images[0]), return_tensors="pt")
    theirs = tf.AutoModel.from_pretrained(name)(**inputs).last_hidden_state
    assert distance(ours, theirs[:, 1:] if theirs.ndim == 3 else theirs.flatten(2).mT) < 1e-4
    assert fused(rep) == torch.backends.mkldnn.is_available()
    assert ("pooled" in rep.all_layers) == ("google" not in name)  # that checkpoint has no pooler
    assert rep.provenance()["weights"].startswith(f"hf:{name}@{rep.provenance()['revision']},")


@pytest.mark.parametrize(
    ("kind", "config", "prefix"),
    [
        ("IJepa", {}, 0),
        ("ViT", {}, 1),
        ("DeiT", {}, 2),
        ("Dinov2WithRegisters", {"num_register_tokens": 4}, 5),
        ("DINOv3ViT", {"num_register_tokens": 8}, 9),  # 9 and 16 tokens together make a square too
    ],
)
def test_patches_are_told_from_class_and_register_tokens(tmp_path, kind, config, prefix):
    model = save(tmp_path, getattr(tf, f"{kind}Model"), getattr(tf, f"{kind}Config")(**PATCHES, **config))
    rep = HuggingFaceModel(str(tmp_path))
    theirs = model(normalised(IMAGES)).last_hidden_state
    assert distance(encode(rep, IMAGES, grid=4).values, theirs[:, prefix:]) < 1e-4
    assert ("output.cls" in rep.all_layers) == (prefix > 0)
    if prefix:
        assert distance(encode(rep, IMAGES, "output.cls").values, theirs[:, 0]) < 1e-4


def test_a_masked_autoencoder_sees_every_patch_in_its_place(tmp_path):
    model = save(tmp_path, tf.ViTMAEModel, tf.ViTMAEConfig(**PATCHES))
    model.config.mask_ratio = 0.0
    output = model(normalised(IMAGES))
    theirs = torch.take_along_dim(output.last_hidden_state[:, 1:], output.ids_restore[..., None], 1)
    assert distance(encode(HuggingFaceModel(str(tmp_path)), IMAGES, grid=4).values, theirs) < 1e-4


def test_the_vision_tower_of_clip_from_a_sharded_checkpoint(tmp_path):
    config = tf.CLIPConfig(text_config=TINY | {"vocab_size": 9}, vision_config=PATCHES, projection_dim=6)
    model = save(tmp_path, tf.CLIPModel, config, tf.CLIPImageProcessor(**CROPPED), max_shard_size="50KB")
    ours = encode(HuggingFaceModel(str(tmp_path)), IMAGES, "output", "embedding")
    theirs = model.vision_model(normalised(IMAGES))
    assert distance(ours["output"].values, theirs.last_hidden_state[:, 1:].mean(1)) < 1e-4
    assert distance(ours["embedding"].values, model.visual_projection(theirs.pooler_output)) < 1e-4


def test_videomae_takes_its_own_number_of_frames_or_fewer(tmp_path):
    config = tf.VideoMAEConfig(**PATCHES, num_frames=4)
    model = save(tmp_path, tf.VideoMAEModel, config, tf.VideoMAEImageProcessor(**CROPPED))
    clips = pictures(2, 4, 32, 32)
    for transform in ("whole", "library"):
        ours = encode(HuggingFaceModel(str(tmp_path), transform=transform), clips, grid=4, times=(0, 1, 2, 3))
        assert distance(ours.values, model(normalised(clips)).last_hidden_state) < 1e-4
    assert ours.coordinates[:, 0] == pytest.approx([0.5] * 16 + [2.5] * 16)
    ours = encode(HuggingFaceModel(str(tmp_path), frames="2"), clips[:, :2], grid=4, times=(0, 1))
    later_hidden = (torch.arange(32) >= 16).expand(2, -1)
    assert distance(ours.values, model(normalised(clips), later_hidden).last_hidden_state) < 1e-4
    for frames in (3, 6):
        with pytest.raises(UserError, match="a multiple of 2, up to 4"):
            HuggingFaceModel(str(tmp_path), frames=frames).fingerprint()


@pytest.mark.parametrize("library_renames", [True, False])
def test_videomae_gets_the_biases_of_a_published_checkpoint(tmp_path, monkeypatch, library_renames):
    config = tf.VideoMAEConfig(**PATCHES, num_frames=2)
    model = save(tmp_path, tf.VideoMAEModel, config, tf.VideoMAEImageProcessor(**CROPPED))
    published = {}
    for name, tensor in model.state_dict().items():
        old = name.replace("query.bias", "q_bias").replace("value.bias", "v_bias")
        if old.endswith(("q_bias", "v_bias")):
            tensor += torch.linspace(-1, 1, len(tensor))
        if not name.endswith("key.bias"):
            published[f"videomae.{old}"] = tensor
    save_file(published, tmp_path / "model.safetensors")
    if not library_renames:  # as from transformers 5.5 to 5.17
        mapping = import_module("transformers.conversion_mapping")
        monkeypatch.setattr(mapping, "get_checkpoint_conversion_mapping", lambda _: [])
    clips = pictures(1, 2, 32, 32)
    ours = encode(HuggingFaceModel(str(tmp_path)), clips, grid=4, times=(0, 1))
    assert distance(ours.values, model(normalised(clips)).last_hidden_state) < 1e-4


def test_a_folder_without_a_preprocessor_says_what_to_declare(tmp_path):
    model = save(tmp_path, tf.ViTModel, tf.ViTConfig(**PATCHES))
    declared = {"mean": "0.2,0.4,0.6", "std": "0.3, 0.2, 0.1"}
    with pytest.raises(UserError, match="has a preprocessor; leave out --rep-option mean"):
        HuggingFaceModel(str(tmp_path), **declared).fingerprint()
    (tmp_path / "preprocessor_config.json").unlink()
    with pytest.raises(UserError, match=r"without a preprocessor.*--rep-option mean=.*--rep-option std="):
        HuggingFaceModel(str(tmp_path)).fingerprint()
    rep = HuggingFaceModel(str(tmp_path), **declared)
    assert distance(encode(rep, IMAGES, grid=4).values, model(normalised(IMAGES))[0][:, 1:]) < 1e-4
    assert rep.fingerprint() != HuggingFaceModel(str(tmp_path), mean=0.5, std=0.5).fingerprint()


def test_vivit_has_its_own_scale_and_a_class_token(tmp_path):
    processor = tf.VivitImageProcessor(**CROPPED)
    config = tf.VivitConfig(image_size=32, tubelet_size=[2, 8, 8], num_frames=4, **TINY)
    model = save(tmp_path, tf.VivitModel, config, processor)
    clips = pictures(1, 4, 32, 32)
    ours = encode(HuggingFaceModel(str(tmp_path)), clips, grid=4, times=(0, 1, 2, 3))
    theirs = model(**processor(list(clips[0]), return_tensors="pt")).last_hidden_state
    assert distance(ours.values, theirs[:, 1:]) < 1e-4
    with pytest.raises(UserError, match="exactly 4 frames"):
        HuggingFaceModel(str(tmp_path), frames=2).fingerprint()


def test_vjepa2_takes_clips_of_any_length(tmp_path):
    predictor = {"pred_hidden_size": 24, "pred_num_attention_heads": 2, "pred_num_hidden_layers": 1}
    config = tf.VJEPA2Config(crop_size=32, patch_size=8, **TINY, **predictor)
    model = save(tmp_path, tf.VJEPA2Model, config, tf.VJEPA2VideoProcessor(crop_size=32, **STATISTICS))
    rep = HuggingFaceModel(str(tmp_path))
    assert rep.needs == "clips"
    for shown in ([0, 1], [0, 0, 1, 2], [0, 1, 2, 3, 4, 5]):
        clips = pictures(1, shown[-1] + 1, 32, 32)
        ours = encode(rep, clips, grid=4, times=tuple(range(shown[-1] + 1)))
        assert distance(ours.values, model.get_vision_features(normalised(clips[:, shown]))) < 1e-4
    assert "batch independence" in check(rep)


def test_the_key_follows_weights_and_preprocessing_without_torch(tmp_path):
    model = save(tmp_path, tf.ViTModel, tf.ViTConfig(**PATCHES))
    rep = HuggingFaceModel(str(tmp_path))
    keys = [rep.fingerprint()]
    assert [name.rpartition(".")[2] for name in rep.layers] == ["0", "1", "output"]
    script = (
        "import sys; from readoutbench_plugins.hf import HuggingFaceModel as M; rep = M(sys.argv[1]);"
        "print(rep.fingerprint(), rep.needs, rep.size, 'torch' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    assert printed.split() == [keys[0], "images", "32", "False"]
    assert str(tmp_path) not in str(rep.provenance())
    model.layernorm.bias[0] += 1
    model.save_pretrained(tmp_path)
    keys.append(rep.fingerprint())
    tf.ViTImageProcessor(size=SQUARE).save_pretrained(tmp_path)
    assert len({*keys, rep.fingerprint()}) == 3


def test_untrained_needs_no_weights(tmp_path):
    save(tmp_path, tf.ViTModel, tf.ViTConfig(**PATCHES))
    (tmp_path / "model.safetensors").unlink()
    reps = [HuggingFaceModel(str(tmp_path), untrained=True, seed=seed) for seed in (1, 1, 2)]
    first, again, other = (encode(rep, IMAGES).values for rep in reps)
    assert np.array_equal(first, again)
    assert distance(first, other) > 0.1
    with pytest.raises(UserError, match=r"has no model\.safetensors"):
        HuggingFaceModel(str(tmp_path)).fingerprint()


def test_weights_that_are_missing_are_not_left_at_random(tmp_path):
    save(tmp_path, tf.ViTModel, tf.ViTConfig(**PATCHES))
    tensors = load_file(tmp_path / "model.safetensors")
    del tensors["layernorm.weight"]
    save_file(tensors, tmp_path / "part.safetensors")
    with pytest.raises(UserError, match=r"lack layernorm\.weight"):
        encode(HuggingFaceModel(str(tmp_path), weights=str(tmp_path / "part.safetensors")), IMAGES)


def test_a_model_that_wants_bgr_is_not_given_rgb(tmp_path):
    save(tmp_path, tf.ViTModel, tf.ViTConfig(**PATCHES), tf.MobileViTImageProcessor(size=32, crop_size=32))
    with pytest.raises(UserError, match="transform=library"):
        encode(HuggingFaceModel(str(tmp_path)), IMAGES)
    assert encode(HuggingFaceModel(str(tmp_path), transform="library"), IMAGES).values.shape == (2, 1, 24)


def test_a_models_own_code_is_not_run(tmp_path):
    save(tmp_path, tf.ViTModel, tf.ViTConfig(**PATCHES))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(UserError, match="remote code is not run"):
        encode(HuggingFaceModel(str(tmp_path)), IMAGES)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("status", "message"), [(404, "check the name"), (None, "cannot be reached")])
def test_the_hub_failing_is_one_line(monkeypatch, status, message):
    def fail(*_, **__):
        error = ConnectionError("line one\nline two")
        error.response = SimpleNamespace(status_code=status)
        raise error

    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", fail)
    with pytest.raises(UserError, match=message) as caught:
        HuggingFaceModel("someone/absent").fingerprint()
    assert "\n" not in str(caught.value)
    with pytest.raises(UserError, match="neither a folder nor a hub name"):
        HuggingFaceModel("./no/such/folder").fingerprint()
