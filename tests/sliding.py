"""A contact dataset that costs nothing: a red square slides at a yellow one, and hits it or stops short."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from readoutbench import Dataset, Item, Settings
from readoutbench.pipeline.preparation import make_features, prepare
from readoutbench.registry import find_task


@dataclass(frozen=True)
class Slide:
    number: int

    @property
    def digest(self):
        return f"slide-{self.number}"

    def column(self, frame):
        """Odd numbers reach column 20, where the squares meet."""
        start, speed = np.random.default_rng(self.number).uniform([0, 0.4], [4, 0.8])
        return min(round(start + speed * frame), 20 if self.number % 2 else 11)

    def frames(self, indices, size=None):
        frames = np.full((len(indices), 32, 32, 3), 40 + self.number % 7 * 3, np.uint8)
        frames[:, 12:20, 26:] = (230, 220, 20)
        for frame, index in zip(frames, indices, strict=True):
            frame[13:19, self.column(index) : self.column(index) + 6] = (220, 20, 20)
        return frames


def sliding(train=24, validation=12, test=16, n_frames=61):
    splits = ["train"] * train + ["validation"] * validation + ["test"] * test
    contacts = [np.array([Slide(n).column(f) == 20 for f in range(n_frames)]) for n in range(len(splits))]
    ids = [f"{n:04}" for n in range(len(splits))]
    table = pd.DataFrame({"id": ids, "split": splits, "group": ids, "contacts": contacts})
    table = table.assign(
        scenario=["ab"[n // 2 % 2] for n in range(len(ids))],
        label=[one.any() for one in contacts],
        contact_frame=[one.argmax() if one.any() else np.nan for one in contacts],
        n_frames=n_frames,
        fps=100.0,
        cutoff_frame=16.0,
    )
    return Dataset("sliding", "1", table, lambda name: Slide(int(name)), conditions={"cued": True})


def images(count, first=0):
    """Items of one distinct frame each."""
    return [Item(f"{n:05}", f"{n:05}", Noise(n), "test") for n in range(first, first + count)]


@dataclass(frozen=True)
class Noise:
    number: int

    @property
    def digest(self):
        return f"noise-{self.number}"

    def frames(self, indices, size=None):
        return np.stack(
            [np.random.default_rng([self.number, n]).integers(0, 256, (32, 32, 3), np.uint8) for n in indices]
        )


@dataclass
class Strips:
    """A model whose tokens are vertical strips of the image. It counts the images that it is given."""

    version: int = 1
    seen: list = field(default_factory=list)
    fail_after: float = np.inf
    needs = "images"
    layers = ("blank", "strips")

    def fingerprint(self):
        return f"strips-{self.version}"

    def encode(self, batch):
        if sum(self.seen) >= self.fail_after:
            raise KeyboardInterrupt
        self.seen.append(len(batch.inputs))
        strips = np.stack(batch.inputs).transpose(0, 2, 1, 3).reshape(len(batch.inputs), 4, -1) / 255
        return {"blank": strips[:, :1, :3], "strips": strips}


def evaluate(dataset, readout, task="contact", **settings):
    task = find_task(task)
    settings = Settings(data=dataset, **settings)
    prepared = prepare(Strips(), task, settings)
    return task.evaluate(prepared.dataset, make_features(prepared), readout, settings)
