"""From MP4 files to an official-protocol score, beside the steps that the Physion evaluator takes."""

from __future__ import annotations

import json
import os
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import imageio.v2 as imageio
import numpy as np
import timm
import torch
from PIL import Image
from safetensors.torch import save_file
from sklearn.model_selection import StratifiedKFold

import readoutbench
from benchmarks.speed.logistic import grid_search
from benchmarks.speed.rows import against, show
from benchmarks.speed.watching import watch
from readoutbench.files.videos import write_video
from readoutbench.prefetch import prefetch
from readoutbench_benchmarks.contact.official.protocol import PENALTIES

VIDEOS = 60
SIDE = 256
FRAMES = 90
CONTACT = 50
BATCH = 16
# Otherwise imageio runs Python between fork and exec, which can hang when several threads read at once.
os.environ["IMAGEIO_FFMPEG_NO_PREVENT_SIGINT"] = "1"


def _write_dataset(folder: Path, videos: int) -> None:
    """v1.5's layout, a fifth of it test: a red block slides over a textured floor towards a yellow one."""

    def write(job: tuple[Path, int]) -> tuple[str, dict[str, int]]:
        place, number = job
        rng = np.random.default_rng([number, len(place.name)])
        floor = Image.fromarray(rng.integers(60, 160, (8, 8, 3), np.uint8)).resize((SIDE, SIDE))
        clip = np.repeat(np.asarray(floor)[None], FRAMES, axis=0)
        touches = number % 2 == 0
        top = rng.integers(20, 180)
        stop = 160 if touches else rng.integers(60, 140)
        clip[:, top : top + 40, 200:240] = (255, 255, 0)
        for frame, image in enumerate(clip):
            left = round(stop * min(frame / CONTACT, 1))
            image[top : top + 40, left : left + 40] = (255, 0, 0)
        write_video(place / f"pilot_dominoes_{number:04d}.mp4", clip, 100)
        anchor = CONTACT if touches else FRAMES // 2
        return f"pilot_dominoes_{number:04d}", {"label": touches, "contact_frame_label": anchor}

    for split, count in (("train", videos - videos // 5), ("test", videos // 5)):
        labels = dict(prefetch(write, [(folder / split, number) for number in range(count)]))
        (folder / split / "all_video_labels.json").write_text(json.dumps(labels))


def _peer_features(folder: Path, model: Any) -> tuple[np.ndarray, np.ndarray]:
    """Reading runs in parallel, as it does in the evaluator's loader."""
    labels = json.loads((folder / "all_video_labels.json").read_text())
    config = timm.data.resolve_model_data_config(model) | {"crop_pct": 1.0}
    transform = timm.data.create_transform(**config)

    def read(name: str) -> torch.Tensor:
        with imageio.get_reader(folder / f"{name}.mp4", "ffmpeg") as reader:
            around = labels[name]["contact_frame_label"] + np.array([15, 15, 0, -15])
            frames = around.clip(0, reader.count_frames() - 1)
            return torch.stack([transform(Image.fromarray(reader.get_data(frame))) for frame in frames])

    features = []
    clips = []
    for number, clip in enumerate(prefetch(read, sorted(labels)), 1):
        clips.append(clip)
        if len(clips) == BATCH or number == len(labels):
            with torch.no_grad():
                features.append(model(torch.cat(clips)).reshape(len(clips), -1).numpy())
            clips = []
    # The evaluator saves float16, in which standardising a nearly constant feature can overflow.
    rounded = np.concatenate(features).astype(np.float16).astype(np.float32)
    return rounded, np.array([labels[n]["label"] for n in sorted(labels)])


def measure(tiny: bool) -> None:
    """Both sides start cold, with the same weights on disk, and give one pooled vector for each frame."""
    videos, model = (15, "resnet18") if tiny else (VIDEOS, "resnet50")
    with tempfile.TemporaryDirectory() as place:
        data = Path(place, "data")
        weights = Path(place, "weights.safetensors")
        _write_dataset(data, videos)
        save_file(timm.create_model(model, pretrained=True, num_classes=0).state_dict(), weights)

        with mock.patch.dict(os.environ, READOUTBENCH_CACHE=str(Path(place, "cache"))), watch() as cost:
            settings = {"data": data, "weights": weights, "protocol": "official", "grid": 1, "device": "cpu"}
            [ours] = readoutbench.run(f"timm:{model}", "contact", (), None, **settings)

        started = time.perf_counter()
        network = timm.create_model(model, num_classes=0, checkpoint_path=weights).eval()
        peer = grid_search(PENALTIES, StratifiedKFold(5, shuffle=True, random_state=42))
        peer.fit(*_peer_features(data / "train", network))
        decisions = peer.predict(_peer_features(data / "test", network)[0])
        peer_s = time.perf_counter() - started

    ours_c = ours.readout.model_dump()["c"]
    peer_c = peer.best_params_["logisticregression__C"]
    choice = f"same C ({peer_c:g})" if ours_c == peer_c else f"C {ours_c:g} against {peer_c:g}"
    same = int(np.sum(decisions == ours.items["decision"]))
    show(
        f"{videos} MP4 files to an official score, against the evaluator's steps",
        f"{against(cost.seconds, peer_s)}; {choice}; {same} of {len(decisions)} same answers",
        cost.profile,
    )
