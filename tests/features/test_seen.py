"""What models are given of an outside task's videos, and what results say of it."""

from dataclasses import dataclass, replace

import h5py
import numpy as np
import pandas as pd
import pytest

import readoutbench
from readoutbench import Dataset, UserError, YesNoTask
from readoutbench.analysis.naming import model_name
from tests.sliding import Strips, sliding

FPS = 50


@dataclass(frozen=True)
class Drift:
    """A bar that comes from the left or the right. Twins end alike. The first pixel counts the frames."""

    name: str
    length: int

    @property
    def digest(self):
        return f"drift {self.name} {self.length}"

    def frames(self, indices, size=None):
        pair, direction = divmod(int(self.name), 2)
        end = 12 + pair % 8
        frames = np.zeros((len(indices), 32, 32, 3), np.uint8)
        for frame, index in zip(frames, indices, strict=True):
            column = end + (2 * direction - 1) * round(10 * (1 - index / (self.length - 1)))
            frame[8:24, column : column + 2] = 255
            frame[0, 0] = index
        return frames


def drifting(length=31, count=80):
    numbers = np.arange(count)
    table = pd.DataFrame({"id": [f"{n:03}" for n in numbers], "group": (numbers // 2).astype(str)})
    table["split"] = np.select(
        [numbers < count * 0.5, numbers < count * 0.7], ["train", "validation"], "test"
    )
    table = table.assign(label=numbers % 2 == 1, n_frames=length, fps=FPS)
    return Dataset(f"drift-{length}", "1", table, lambda name: Drift(name, length))


class Leftwards(YesNoTask):
    """Does the bar move to the left?"""


class Recorder:
    """A clip model that notes each clip's frame numbers, times and side."""

    needs = "clips"

    def __init__(self, **declared):
        vars(self).update(declared)
        self._clips = set()

    def fingerprint(self):
        return "recorder"

    def encode(self, batch):
        for clip in batch.inputs:
            self._clips.add((tuple(clip[:, 0, 0, 0].tolist()), batch.times, clip.shape[1]))
        return np.stack([clip.mean((0, 1, 3)) for clip in batch.inputs])


def run(rep, length=31, **settings):
    return readoutbench.run(rep, Leftwards(), "linear", None, data=drifting(length), **settings)[0]


def test_direction_of_motion_is_read_from_pixels_and_not_from_a_still():
    how = {"rep_option": {"size": 32}, "grid": 4}
    moving = run("pixels", **how)
    still = run("pixels", control="still", **how)
    assert moving.metrics["accuracy"].value == 1
    assert still.metrics["accuracy"].value == 0.5
    assert moving.seen.phrase() == "4 frames, 0.2 s apart, at 32 px"
    assert still.seen.phrase().startswith("the last frame 4 times")
    assert (moving.seen.frames_of("079"), still.seen.frames_of("079")) == ([0, 10, 20, 30], [30])
    assert "still" in model_name(still) and still.run.settings["control"] == "still"


@pytest.mark.parametrize(
    ("declared", "options", "length", "frames", "short"),
    [
        ({"frames": 16}, {}, 31, range(0, 31, 2), False),
        ({"min_frames": 16}, {}, 31, range(0, 31, 2), False),
        ({"frame_step": 0.1}, {}, 31, range(0, 31, 5), False),
        ({"frames": 3, "frame_step": 0.1}, {}, 31, (20, 25, 30), False),
        ({"frames": 64, "min_frames": 2}, {}, 31, range(31), True),
        ({"frames": 64, "min_frames": 2}, {"frames": 3}, 31, (0, 15, 30), False),
        ({}, {"frame_step": "0.3"}, 31, (0, 15, 30), False),
        ({"frames": 6}, {}, 3, (0, 0, 1, 1, 2, 2), True),
    ],
)
def test_a_model_gets_the_frames_that_it_declares(empty_cache, declared, options, length, frames, short):
    rep = Recorder(**declared)
    result = run(rep, length, rep_option=options)
    [(given, times, _)] = rep._clips
    assert given == tuple(frames)
    assert times == pytest.approx([(frame - frames[0]) / FPS for frame in frames])
    assert result.seen.frames == len(frames)
    assert any("fewer distinct frames" in note for note in result.notes) == short


def test_check_feeds_what_a_run_feeds(empty_cache):
    checked = Recorder(size=48, min_frames=5)
    readoutbench.check(checked)
    ran = Recorder(size=48, min_frames=5)
    readoutbench.run(ran, "contact", "linear", None, data=sliding(8, 4, 4))
    [(times, side)] = {clip[1:] for clip in ran._clips}
    assert (len(times), side) == (5, 48)
    assert {clip[1:] for clip in checked._clips} == {(times, side)}


@pytest.mark.parametrize(
    ("declared", "options", "message"),
    [
        ({"frames": 16}, {"frames": "8"}, "at least 16"),
        ({"frames": 16}, {"frames": "32"}, "at most 16"),
        ({"frame_step": 0.1}, {"frame_step": "0.2"}, "0.1 s apart"),
        ({}, {"frames": "two"}, "whole number"),
        ({}, {"frame_step": "0"}, "above 0"),
        ({"size": (32, 32)}, {}, "one whole number of pixels"),
    ],
)
def test_frames_that_a_model_cannot_take_are_refused(declared, options, message):
    with pytest.raises(UserError, match=message):
        run(Recorder(**declared), rep_option=options)


def test_a_file_that_was_aligned_with_separate_frames_is_scored_with_a_note(tmp_path):
    class Separate(Leftwards):
        alignment = replace(Leftwards.alignment, histories=False)

    def notes(task, name):
        [path] = readoutbench.extract(Strips(), tmp_path / name, task=task, data=drifting())
        return " ".join(run(path).notes)

    assert "separate tokens" in notes(Separate(), "separate.h5")
    assert "separate tokens" not in notes(Leftwards(), "joined.h5")


def test_tokens_that_may_be_one_map_or_several_need_a_grid(tmp_path):
    ids = list(drifting().table["id"])
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file["ids"] = ids
        file["features"] = np.random.default_rng(0).normal(size=(len(ids), 16, 3))
    with pytest.raises(UserError, match="--grid 4 for the first, --grid 2 for the second"):
        run(tmp_path / "f.h5")
    one_map, four_maps = (run(tmp_path / "f.h5", grid=grid).readout.parameters for grid in (4, 2))
    assert (one_map, four_maps) == (16 * 128 + 1, 4 * 128 + 1)
