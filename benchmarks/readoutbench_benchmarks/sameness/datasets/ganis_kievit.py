"""Ganis and Kievit (2015): 96 pictures of two objects, and 54 people's response times. CC BY 4.0.

The deposit is doi:10.6084/m9.figshare.1045385.v13.
"""

from __future__ import annotations

import hashlib
import json
import re
import tempfile
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from readoutbench.cache import cached_file, data_root, digest, file_digest
from readoutbench.cache.code import code_digest
from readoutbench.datasets import Dataset
from readoutbench.errors import UserError, some
from readoutbench.files.archives import unpack
from readoutbench.files.downloads import refuse_lacking
from readoutbench.files.folders import find_files
from readoutbench.files.images import read_image
from readoutbench.settings import Settings
from readoutbench_benchmarks.sameness.datasets.deposits import Download, fetch_all
from readoutbench_benchmarks.sameness.datasets.experiments import Archived, experiment, refuse_options

NAME = "ganis-kievit"
VERSION = "1"
PARTICIPANTS = 54

DOWNLOADS = {
    "workbooks": Download(
        "Behavioural_data.zip",
        "https://ndownloader.figshare.com/files/1878093",
        "md5:e82a0f46ad3b37333b69979c615ab1ee",
        1_840_602,
    ),
    "pictures": Download(
        "stimuli.zip",
        "https://ndownloader.figshare.com/files/3191717",
        "md5:02772e56257c89c3fddfd4f0f57dbcb5",
        30_364_670,
    ),
}
# The workbooks name a shape by its arm lengths and twist, and the pictures by a number.
SHAPES = {
    "2_3_3_2_0": 1, "2_3_4_2_90": 8, "2_4_4_2_0": 19, "2_4_4_2_180": 21, "2_4_4_3_90": 23, "3_3_3_2_0": 25,
    "3_3_3_3_90": 29, "3_3_3_3_180": 30, "3_3_4_2_0": 31, "3_4_3_2_90": 39, "3_4_3_3_180": 43,
    "3_4_4_3_180": 48,
}  # fmt: skip


def _conditions() -> dict[str, dict[str, Any]]:
    """Each pair, under the name that the workbooks give it. An R marks a mirror image."""
    pairs = {}
    for (arms, number), angle in product(SHAPES.items(), (0, 50, 100, 150)):
        pair = {"angle": float(angle), "group": str(number)}
        pairs[f"{arms}Y{angle}.pct"] = pair | {"id": f"{number}_{angle}", "same": True}
        pairs[f"R{arms}Y{angle}.pct"] = pair | {"id": f"{number}_{angle}_R", "same": False}
    return pairs


CONDITIONS = _conditions()
PICTURES = sorted(str(pair["id"]) for pair in CONDITIONS.values())
SUFFIXES = (".zip", ".xlsx", ".jpg", ".jpeg")
THRESHOLD = 20
SMALLEST_OBJECT = 1500  # pixels; the fixation dot is far smaller


def cut_objects(picture: np.ndarray, name: str) -> list[np.ndarray]:
    """The left and the right object, each centred on a black square as high as the picture, at its own scale.

    An object may cross the picture's middle, so they are told apart as connected regions.
    """
    from scipy import ndimage

    shown = ndimage.binary_opening(picture.mean(-1) > THRESHOLD, iterations=2)
    regions, _ = ndimage.label(ndimage.binary_closing(shown, iterations=2))
    large = np.flatnonzero(np.bincount(regions.ravel())[1:] > SMALLEST_OBJECT) + 1
    if len(large) != 2:
        raise UserError(
            f"{NAME}: picture {name} shows {len(large)} objects, not 2. Replace it with the original."
        )
    side = len(picture)
    squares = []
    for region in sorted(large, key=lambda region: np.nonzero(regions == region)[1].mean()):
        # Grown a little, to keep the soft outline and the corners that opening took off.
        own = ndimage.binary_dilation(regions == region, np.ones((3, 3)), iterations=3)
        own = ndimage.binary_fill_holes(own) & ~np.isin(regions, large[large != region])
        rows, columns = np.nonzero(regions == region)
        top = (rows.min() + rows.max() + side) // 2 + 1
        left = (columns.min() + columns.max() + side) // 2 + 1
        alone = np.pad(picture * own[..., None], ((side, side), (side, side), (0, 0)))
        squares.append(alone[top : top + side, left : left + side])
    return squares


def read_workbook(path: Path) -> list[dict[str, Any]]:
    """One participant's 96 trials. A time-out has no time, and is marked as an error."""
    import openpyxl

    try:
        with warnings.catch_warnings(), path.open("rb") as stream:
            warnings.simplefilter("ignore", UserWarning)  # about Excel features that hold no data
            sheet = openpyxl.load_workbook(stream, read_only=True, data_only=True)["S&M"]
            rows = list(sheet.iter_rows(min_row=5, max_row=100, max_col=7, values_only=True))
        trials = [
            CONDITIONS[condition]
            | {"trial": int(trial), "rt_ms": None if time == "N/A" else float(time), "correct": correct == 1}
            for trial, condition, time, _, _, _, correct in rows
        ]
    except (OSError, KeyError, TypeError, ValueError, SyntaxError, zipfile.BadZipFile):
        trials = []
    if sorted(str(trial["id"]) for trial in trials) != PICTURES:
        raise UserError(
            f"{NAME}: {path.name} does not hold the 96 trials in cells A5:G100 of its sheet S&M. "
            "Replace it with the original."
        )
    return [trial | {"participant": path.stem.lower()} for trial in trials]


def _copies_by_name(paths: Sequence[Path]) -> dict[str, list[Path]]:
    """The files under the deposit's own names, whatever their letter case, leading zeros and JPEG suffix."""
    copies = defaultdict(list)
    for path in paths:
        stem = path.stem.lower().lstrip("0")
        suffix = path.suffix.lower().replace("jpeg", "jpg")
        copies[stem + suffix].append(path)
    return copies


def _write_objects(pictures: Mapping[str, Path], archive: zipfile.ZipFile) -> dict[str, dict[str, str]]:
    """Store each distinct object once. Returns which one each side shows, and each one's digest."""
    sides = {}
    names_by_content = {}
    for name, path in pictures.items():
        squares = cut_objects(read_image(path), f"{name.lower()}.jpg")
        for side, square in zip(("left", "right"), squares, strict=True):
            content = hashlib.sha256(square.tobytes()).hexdigest()
            if content not in names_by_content:
                names_by_content[content] = f"{name}-{side}"
                with archive.open(f"{name}-{side}.png", "w") as member:
                    Image.fromarray(square).save(member, "PNG", compress_level=1)
            sides[f"{name}-{side}"] = names_by_content[content]
    return {"sides": sides, "digests": {name: content for content, name in names_by_content.items()}}


def _write(files: Sequence[Path], draft: Path) -> None:
    """Parse everything once, into one archive: the distinct objects as PNG files, and `index.json`."""
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(draft, "w") as archive:
        for number, path in enumerate(path for path in files if path.suffix.lower() == ".zip"):
            unpack(path, Path(scratch, str(number)))
        copies = _copies_by_name([*find_files(scratch, SUFFIXES), *files])
        workbooks = sorted(name for name in copies if re.fullmatch(r"sub\d+\.xlsx", name))
        pictures = {name: f"{name.lower()}.jpg" for name in PICTURES}
        lacking = [file for file in pictures.values() if file not in copies]
        index: dict[str, Any] = {
            "lacking": {"pictures": lacking, "workbooks": [] if workbooks else ["sub1.xlsx"]}
        }
        if workbooks and not lacking:
            used = [*workbooks, *pictures.values()]
            index["unlike"] = [name for name in used if len(set(map(file_digest, copies[name]))) > 1]
            index["trials"] = [trial for name in workbooks for trial in read_workbook(copies[name][0])]
            index |= _write_objects({name: copies[file][0] for name, file in pictures.items()}, archive)
        archive.writestr("index.json", json.dumps(index))


def _parsed() -> tuple[Path, dict[str, Any]]:
    folder = data_root() / NAME
    files = find_files(folder, SUFFIXES) if folder.is_dir() else []
    code = code_digest(__name__)
    key = digest(code, [(path.name, file_digest(path)) for path in files])
    path = cached_file("sameness", f"{NAME}-{key}.zip", lambda draft: _write(files, draft))
    with zipfile.ZipFile(path) as archive:
        return path, json.loads(archive.read("index.json"))


def needed() -> list[Download]:
    """The downloads whose content is not in the data folder, packed or unpacked."""
    return [DOWNLOADS[part] for part, names in _parsed()[1]["lacking"].items() if names]


def fetch() -> Path:
    folder = data_root() / NAME
    # Those that are there come first, so that a wrong file is named before anything tries to open it.
    fetch_all([one for one in DOWNLOADS.values() if (folder / one.name).exists()], folder)
    fetch_all(needed(), folder)
    load(Settings())
    return folder


def load(settings: Settings) -> Dataset:
    refuse_options(NAME, settings)
    path, index = _parsed()
    refuse_lacking(NAME, [name for names in index["lacking"].values() for name in names])
    trials = pd.DataFrame(index["trials"]).assign(axis="horizontal plane")
    for side in ("left", "right"):
        trials[side] = (trials["id"] + f"-{side}").map(index["sides"])
    notes = []
    people = trials["participant"].nunique()
    if people != PARTICIPANTS:
        notes.append(
            f"This copy has {people} participants, not {PARTICIPANTS}, so its results are not ranked."
        )
    if index["unlike"]:
        notes.append(f"The data folder has unlike copies of {some(index['unlike'], 3)}; the first are used.")
    sources = {name: Archived(path, f"{name}.png", content) for name, content in index["digests"].items()}
    return experiment(
        NAME, VERSION, trials, sources.__getitem__, settings, notes, whole=people == PARTICIPANTS
    )
