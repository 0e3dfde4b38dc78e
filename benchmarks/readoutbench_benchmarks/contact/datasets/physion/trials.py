"""One HDF5 trial: its labels, and its frames with the red and yellow cue."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from readoutbench.errors import UserError
from readoutbench.files.images import read_image
from readoutbench.store.hdf5 import member, open_plain
from readoutbench_benchmarks.contact.datasets.physion.names import V1, V15

CAMERA = "_cam0"  # what v1.5 adds to the names of per-camera datasets
RED = (1.0, 0.0, 0.0)
YELLOW = (1.0, 1.0, 0.0)
GREY = (0.5, 0.5, 0.5)
CONFUSABLE = 0.5  # distance in RGB within which another object could be taken for the agent or the patient
MAX_ARRAY_BYTES = 2**28


@dataclass(frozen=True)
class Trial:
    """An open trial, in Unity's coordinates. Row i of each per-object array is `static/object_ids[i]`."""

    file: Any

    def find(self, path: str) -> Any:
        """The group or dataset at a path of either release, or None."""
        node = member(self.file, path)
        return member(self.file, path + CAMERA) if node is None else node

    def read(self, path: str) -> np.ndarray:
        node = self.find(path)
        if node is None:
            raise KeyError(f"it has no {path}")
        if node.nbytes > MAX_ARRAY_BYTES:
            raise ValueError(f"{path} is over the limit of {MAX_ARRAY_BYTES >> 20} MB")
        return np.asarray(node[()])

    def at(self, frame: int, path: str) -> np.ndarray:
        return self.read(f"frames/{frame:04d}/{path}")

    def has(self, path: str) -> bool:
        """Whether the first frame holds `path`."""
        return self.find(f"frames/0000/{path}") is not None

    def image(self, frame: int, name: str) -> np.ndarray:
        return read_image(self.at(frame, f"images/{name}").tobytes())

    def masks(self, frame: int, rows: Sequence[int]) -> list[np.ndarray]:
        """Each row's (H, W) pixels. An object that the simulator gave no segmentation colour has none."""
        packing = np.array([1 << 16, 1 << 8, 1])
        pixels = self.image(frame, "_id") @ packing
        colours = self.read("static/object_segmentation_colors").astype(int) @ packing
        return [(pixels == colours[row]) & bool(colours[row]) for row in rows]

    @cached_property
    def object_ids(self) -> list[int]:
        return [int(number) for number in self.read("static/object_ids")]

    @cached_property
    def roles(self) -> dict[int, Any]:
        """The rows of the agent and the patient."""
        ids = {"agent": self.read("static/target_id").item(), "patient": self.read("static/zone_id").item()}
        return {self.object_ids.index(number): role for role, number in ids.items()}

    @cached_property
    def colours(self) -> list[tuple[float, float, float]]:
        """Each row's material colour. Furniture, which comes last, may have none."""
        stored = [(float(r), float(g), float(b)) for r, g, b in self.read("static/color")]
        return stored + [GREY] * (len(self.object_ids) - len(stored))

    @cached_property
    def cue(self) -> dict[int, tuple[float, float, float]]:
        """The rows that cueing recolours: the agent, the patient, and what could be taken for either."""
        differences = np.array(self.colours)[:, None] - [RED, YELLOW]
        distances = np.linalg.norm(differences, axis=-1).min(axis=1)
        others = {int(row): GREY for row in np.flatnonzero(distances < CONFUSABLE)}
        return others | {row: RED if role == "agent" else YELLOW for row, role in self.roles.items()}

    def painted(self, frame: int) -> np.ndarray:
        """A frame with the cue, in which each recoloured object keeps its shading."""
        image = self.image(frame, "_img").copy()
        for mask, colour in zip(self.masks(frame, list(self.cue)), self.cue.values(), strict=True):
            if mask.any():
                brightness = image[mask].max(axis=1, keepdims=True) + 1.0
                shade = np.minimum(0.85 * brightness / np.median(brightness), 1.0)
                image[mask] = np.rint(255 * shade * colour)
        return image


@contextmanager
def open_trial(path: Path) -> Iterator[Trial]:
    with open_plain(path) as file:
        try:
            yield Trial(file)
        except (KeyError, ValueError, IndexError, TypeError, AttributeError, OSError) as error:
            cause = error.args[0] if isinstance(error, KeyError) else error
            raise UserError(f"{path} is not a whole Physion trial ({cause}); download it again.") from error


def _release(trial: Trial) -> str:
    return V15 if trial.has(f"images/_img{CAMERA}") else V1


def release_of(path: Path) -> str:
    with open_trial(path) as trial:
        return _release(trial)


def trial_facts(path: Path) -> dict[str, Any]:
    """What a dataset's table needs from a trial."""
    with open_trial(path) as trial:
        if not trial.has("images/_img"):
            raise KeyError("it has no frames/0000/images/_img")
        n_frames = len(trial.find("frames"))
        touching = [
            frame for frame in range(n_frames) if trial.at(frame, "labels/target_contacting_zone").item()
        ]
        return {
            "release": _release(trial),
            "n_frames": n_frames,
            "touching": touching,
            "has_meshes": trial.find("static/mesh/vertices_0") is not None,
            "has_depth": trial.has("images/_depth") and trial.has("images/_id"),
        }
