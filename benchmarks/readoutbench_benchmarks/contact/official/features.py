"""The official evaluator's feature files, as one of ours."""

from __future__ import annotations

import math
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from readoutbench.cache import cached_file, digest, file_digest
from readoutbench.cache.code import code_digest
from readoutbench.datasets import Dataset
from readoutbench.errors import UserError, some
from readoutbench.evaluation.answers import match_ids
from readoutbench.store import MAX_ITEMS, check_width
from readoutbench.store.hdf5 import member, open_plain
from readoutbench_benchmarks.contact.datasets.physion.names import canonical

FILES = {"train": "train_features.hdf5", "test": "test_features.hdf5"}
TASKS = {"ocd": "contact", "ocp": "contact-prediction"}
MAX_NAME_BYTES = 4096


def _is_official(path: Path) -> bool:
    if not path.is_file() or not h5py.is_hdf5(path):
        return False
    with open_plain(path) as file:
        return member(file, "filenames") is not None and member(file, "ids") is None


def _folder(path: Path, mode: str) -> Path | None:
    """The folder that holds both files of the task, given one of them."""
    if not _is_official(path):
        return None
    folder = path.parent
    task = TASKS.get(folder.resolve().name, TASKS[mode])
    if task != TASKS[mode]:
        raise UserError(f"{folder} holds features of the other task's frames; score them with --task {task}.")
    if absent := [name for name in FILES.values() if not _is_official(folder / name)]:
        raise UserError(
            f"{folder} lacks the official evaluator's {some(absent)}; keep its two files together."
        )
    if path.name not in FILES.values():
        raise UserError(
            f"{path} has been renamed; keep each run's {some(FILES.values())} in a folder of its own."
        )
    return folder


def _locate(path: Path, wanted: pd.DataFrame) -> tuple[np.ndarray, tuple[int, int]]:
    """The file's row for each wanted stimulus, and the (tokens, width) of a row."""
    with open_plain(path) as file:
        names, labels, values = (member(file, name) for name in ("filenames", "label", "features"))
        if not (
            all(isinstance(one, h5py.Dataset) for one in (names, labels, values))
            and values.ndim > 1
            and names.shape == labels.shape == values.shape[:1]
            and len(names) <= MAX_ITEMS
            and h5py.check_string_dtype(names.dtype)
            and names.dtype.itemsize <= MAX_NAME_BYTES
            and {values.dtype.kind, labels.dtype.kind} <= set("fiub")
        ):
            raise UserError(
                f"{path} needs `filenames`, `label` and `features`, one row a video; extract it again."
            )
        shape = (math.prod(values.shape[1:-1]), values.shape[-1])
        check_width(*shape, str(path))
        rows = pd.DataFrame({"name": names.asstr("utf-8", "replace")[()], "label": labels[()] > 0.5})
    rows["id"] = match_ids(rows["name"], list(wanted["id"]), canonical)
    rows = rows.dropna(subset="id").reset_index(names="row").set_index("id")
    if not rows.index.is_unique:
        raise UserError(
            f"{path} has several rows for {some(rows.index[rows.index.duplicated()])}; extract it again."
        )
    missing = wanted.loc[~wanted["id"].isin(rows.index), "id"]
    if len(missing):
        raise UserError(
            f"{path} lacks {len(missing)} stimuli: {some(missing)}; give the copy it came from as --data."
        )
    rows = rows.loc[wanted["id"]]
    other = rows.index[rows["label"].to_numpy() != wanted["label"].to_numpy(bool)]
    if len(other):
        raise UserError(
            f"{path} has other labels for {some(other, 3)}; check --data, since releases share names."
        )
    return rows["row"].to_numpy(), shape


def read_features(path: str | Path, dataset: Dataset, mode: str) -> Path | None:
    """A cached feature file with a row for each stimulus, or None if `path` is not the evaluator's."""
    folder = _folder(Path(path), mode)
    if folder is None:
        return None
    table = dataset.table
    parts = {
        folder / name: table[(table["split"] == "test") == (split == "test")] for split, name in FILES.items()
    }

    def write(draft: Path) -> None:
        located = {file: _locate(file, wanted) for file, wanted in parts.items()}
        shapes = {shape for _, shape in located.values()}
        if len(shapes) > 1:
            raise UserError(
                f"The two files in {folder} differ in shape ({some(shapes)}); extract both again."
            )
        shape = shapes.pop()
        with draft.open("w+b") as stream, h5py.File(stream, "w") as ours:
            ids = [name for wanted in parts.values() for name in wanted["id"]]
            ours.create_dataset("ids", data=ids, dtype=h5py.string_dtype())
            features = ours.create_dataset("features", (len(ids), *shape), np.float32)
            start = 0
            for file, (rows, _) in located.items():
                with open_plain(file) as theirs:
                    values = member(theirs, "features")
                    for place, row in enumerate(rows, start):
                        features[place] = values[row].reshape(shape)
                start += len(rows)

    stimuli = table[["id", "split", "label"]].to_json(orient="values")
    key = digest([file_digest(file) for file in parts], stimuli, code_digest(__name__))
    return cached_file("features", f"{key}.h5", write)
