"""The files of Kevin Smith's repository (MIT licence): fetching them, checking them and reading them."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from readoutbench.cache import atomic, data_root, digest, file_digest
from readoutbench.errors import UserError
from readoutbench.files.downloads import download, refuse_lacking
from readoutbench.progress import say
from readoutbench_benchmarks.red_green import states
from readoutbench_benchmarks.red_green.physics import Scenes

NAME = "smith-red-green"
COMMIT = "2543eaf9ab57f31d68fef8a9f5d629ce0116ca1a"
REPOSITORY = f"https://raw.githubusercontent.com/kasmith/cbmm-project-christmas/{COMMIT}"
GLIMPSE_ANSWERS = "exp1_data.csv"
GLIMPSE_SCENES = "sim_data.csv"
TRACKING_ANSWERS = "ModelFits.csv"
TRACKING_SCENES = "FirstGoal.csv"
UPSTREAM_FOLDERS = {
    GLIMPSE_ANSWERS: "ContainmentData",
    GLIMPSE_SCENES: "SimulationModels/regular_forward_model",
    TRACKING_ANSWERS: "data",
    TRACKING_SCENES: "data",
    "glimpse": "psiturk-rg-cont/templates/trials",
    "tracking": "psiturk-rg/templates/trials",
}
SHA256 = {
    GLIMPSE_SCENES: "5c845502abb9eb7fab3f0fdda1fe5d9f5530cb2bc664888c30ff1536f65b564f",
    TRACKING_ANSWERS: "84838faa0ec8d2ebc63b0f0776f46a198ab6873fd9e0376628f1ccd1debc562e",
    TRACKING_SCENES: "f0994219f837736e37e972296a6c055d1001262c73c0d660cd9fb629abc67f3c",
}
# The glimpse answers are kept without the column of workers' ids, so the checksum is the download's alone.
WORKER_COLUMN = "WID"
GLIMPSE_ANSWERS_SHA256 = "1f3926bc43e843b7d6bb44a79b408e83daba6b3a2a43399e545aae3f2bd1f360"
GLIMPSE_COUNTS_DIGEST = "a5ea3270446eab27c97546d321c0888e"
SCENES_DIGEST = "fd469f9e07ff5c1dd0e8687781c95879"
ALL_BYTES = 1_700_000
RED_CODE = 201
FETCH = f"`readoutbench data fetch {NAME}`"


def _folder() -> Path:
    return data_root() / NAME


def _require(paths: Iterable[Path]) -> None:
    lacking = [path.relative_to(_folder()) for path in paths if not path.is_file()]
    refuse_lacking(NAME, lacking)


def _changed(what: str) -> UserError:
    return UserError(f"{_folder()} holds a changed copy of {what}. Move it away, and run {FETCH}.")


def read_table(name: str) -> pd.DataFrame:
    """One of the tables that are kept as they were downloaded."""
    path = _folder() / name
    _require([path])
    if file_digest(path) != SHA256[name]:
        raise _changed(name)
    return pd.read_csv(path)


def _as_text(path: Path) -> pd.DataFrame:
    # `None` and `NA` are values here, and not blanks.
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def read_glimpse_counts() -> pd.DataFrame:
    """By scene: how many people said `red`, of the `n` who saw the ball move forwards and answered."""
    path = _folder() / GLIMPSE_ANSWERS
    _require([path])
    try:
        rows = _as_text(path)
        kept = (rows["Class"] == "regular") & (rows["MotionDirection"] == "Fwd") & (rows["WasBad"] == "False")
        rows = rows[kept & rows["Response"].isin(["R", "G"])]
        counts = (rows["Response"] == "R").groupby(rows["Trial"]).agg(red="sum", n="size")
    except (KeyError, ValueError):
        raise _changed(GLIMPSE_ANSWERS) from None
    if digest(list(counts.index), counts.to_numpy().tolist()) != GLIMPSE_COUNTS_DIGEST:
        raise _changed(GLIMPSE_ANSWERS)
    return counts


def _scene_files() -> list[Path]:
    listings = {"glimpse": GLIMPSE_SCENES, "tracking": TRACKING_SCENES}
    return [
        _folder() / scenario / f"{name}.json"
        for scenario, listing in listings.items()
        for name in read_table(listing)["Trial"]
    ]


def _boxes(scene: dict) -> np.ndarray:
    goals = sorted(scene["Goals"], key=lambda goal: goal[2] != RED_CODE)
    return np.array([[*box[0], *box[1]] for box in goals + scene["Walls"]], float)


def read_scenes() -> tuple[pd.Index, Scenes]:
    """Every scene's name, and its first moment."""
    paths = _scene_files()
    _require(paths)
    if digest([file_digest(path) for path in paths]) != SCENES_DIGEST:
        raise _changed("the folder `glimpse` or `tracking`")
    scenes = [json.loads(path.read_bytes()) for path in paths]
    boxes = states.stacked([_boxes(scene) for scene in scenes])
    place = np.array([scene["Ball"][0] for scene in scenes], float)
    velocity = np.array([scene["Ball"][1] for scene in scenes], float)
    return pd.Index([path.stem for path in paths]), Scenes(boxes, place, velocity)


def bytes_to_fetch() -> int:
    """Roughly."""
    return 0 if (_folder() / GLIMPSE_ANSWERS).exists() else ALL_BYTES


def _fetch_glimpse_answers() -> None:
    """The download holds workers' ids, so it never enters the data folder."""
    url = f"{REPOSITORY}/{UPSTREAM_FOLDERS[GLIMPSE_ANSWERS]}/{GLIMPSE_ANSWERS}"
    with tempfile.TemporaryDirectory() as private:
        original = download(url, Path(private, GLIMPSE_ANSWERS), f"sha256:{GLIMPSE_ANSWERS_SHA256}")
        anonymous = _as_text(original).drop(columns=WORKER_COLUMN)
    with atomic(_folder() / GLIMPSE_ANSWERS) as draft:
        anonymous.to_csv(draft, index=False)


def fetch() -> None:
    for name, checksum in SHA256.items():
        download(f"{REPOSITORY}/{UPSTREAM_FOLDERS[name]}/{name}", _folder() / name, f"sha256:{checksum}")
    lacking = [path for path in _scene_files() if not path.exists()]
    if lacking:
        say(f"Downloading {len(lacking)} scenes.")
    for path in lacking:
        download(f"{REPOSITORY}/{UPSTREAM_FOLDERS[path.parent.name]}/{path.name}", path)
    if not (_folder() / GLIMPSE_ANSWERS).exists():
        _fetch_glimpse_answers()
    read_scenes()
    read_glimpse_counts()
