"""What video networks really get from each task: their first layer's input, recorded as they run."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
import torch
import transformers as tf
from torch import nn

from readoutbench import Dataset, Settings, YesNoTask, from_torch
from readoutbench.models.devices import seeded
from readoutbench.pipeline.preparation import make_features, prepare
from readoutbench.registry import find_task
from readoutbench_plugins.hf import HuggingFaceModel
from tests.sliding import sliding

TINY = {"hidden_size": 12, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
PREDICTOR = {"pred_hidden_size": 12, "pred_num_attention_heads": 1, "pred_num_hidden_layers": 1}
CONFIGS = {
    "videomae": tf.VideoMAEConfig(image_size=16, patch_size=4, num_frames=8, **TINY),
    "vivit": tf.VivitConfig(image_size=16, tubelet_size=[2, 4, 4], num_frames=8, **TINY),
    "vjepa2": tf.VJEPA2Config(crop_size=16, patch_size=4, frames_per_clip=8, **TINY, **PREDICTOR),
}


@dataclass(frozen=True)
class Counter:
    """A video whose red is each frame's number, and whose green tells it from other videos."""

    digest: str

    def frames(self, indices, size=None):
        colours = np.array([[index, sum(self.digest.encode()) % 256, 0] for index in indices], np.uint8)
        return np.tile(colours[:, None, None], (1, 16, 16, 1))


class Outside(YesNoTask):
    """A task that says nothing of frames."""


def counting(task_name):
    """A task, and a few of its stimuli as counters."""
    if task_name == "red-green":
        task = find_task(task_name)
        dataset = prepare("pixels", task, Settings(size="tiny")).dataset
        few = dataset.table.groupby(["split", "label"]).head(6)
        return task, replace(dataset, table=few, source=Counter, extras={})
    dataset = replace(sliding(6, 2, 2, n_frames=31), source=Counter)
    if task_name == "outside":
        table = pd.DataFrame(dataset.table[["id", "split", "label", "n_frames", "fps"]])
        return find_task(Outside()), Dataset("counters", "1", table, Counter)
    return find_task(task_name), dataset


@pytest.fixture(scope="module", params=[*CONFIGS, "convolutions"])
def rep(request, tmp_path_factory):
    if request.param == "convolutions":
        with seeded(0):
            return from_torch(nn.Sequential(nn.Conv3d(3, 6, 2, (2, 4, 4))), size=16, frames=8, mean=0, std=1)
    folder = tmp_path_factory.mktemp(request.param)
    CONFIGS[request.param].save_pretrained(folder)
    return HuggingFaceModel(str(folder), untrained=True, mean=0, std=1)


def frames_given(rep, task, dataset, monkeypatch):
    """The frames' numbers in each clip that reached the network's first convolution, and the items."""
    monkeypatch.setattr("readoutbench.models.inference.fused", lambda *_: None)
    monkeypatch.setattr("readoutbench.pipeline.preparation.check_once", lambda *_: [])
    prepared = prepare(rep, task, Settings(data=dataset, pca=False, device="cpu"))
    clips = set()

    def record(_module, inputs):
        clips.update(map(tuple, (255 * inputs[0][:, 0, :, 0, 0]).round().to(torch.int).tolist()))

    first = next(part for part in rep.network.module.modules() if isinstance(part, nn.Conv3d))
    with first.register_forward_pre_hook(record):
        make_features(prepared)
    return clips, task.cut(prepared.dataset.table).rows


@pytest.mark.parametrize("task_name", ["contact", "contact-prediction", "red-green", "outside"])
def test_a_video_network_gets_eight_distinct_frames_spread_over_each_item(rep, task_name, monkeypatch):
    clips, rows = frames_given(rep, *counting(task_name), monkeypatch)
    assert {(clip[0], clip[-1]) for clip in clips} == set(zip(rows["first"], rows["last"], strict=True))
    for clip in clips:
        steps = np.diff(clip)
        assert len(clip) == 8
        assert steps.min() >= max(1, steps.max() - 1)
    if task_name == "outside":
        assert clips == {(0, 4, 9, 13, 17, 21, 26, 30)}


def test_only_a_network_of_fixed_length_gets_a_short_clip_repeated(rep, monkeypatch):
    task, dataset = counting("outside")
    clips, _ = frames_given(rep, task, replace(dataset, table=dataset.table.assign(n_frames=4)), monkeypatch)
    assert clips == {(0, 1, 2, 3) if getattr(rep, "min_frames", None) else (0, 0, 1, 1, 2, 2, 3, 3)}
