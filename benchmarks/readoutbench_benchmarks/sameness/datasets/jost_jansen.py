"""Jost and Jansen (2020): 480 turned figures, each matched by people to one of two mirror images. GPL-3.0."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from readoutbench.cache import data_root
from readoutbench.datasets import Dataset
from readoutbench.errors import UserError, some
from readoutbench.files.archives import unpack
from readoutbench.files.downloads import refuse_lacking
from readoutbench.files.images import ImageSource
from readoutbench.files.tables import read_table
from readoutbench.settings import Settings
from readoutbench_benchmarks.sameness.datasets.deposits import Download, fetch_all
from readoutbench_benchmarks.sameness.datasets.experiments import experiment, refuse_options

NAME = "jost-jansen"
VERSION = "1"
TRIALS = 17_900
REPOSITORY = "https://raw.githubusercontent.com/LeonardoJost/MRExperiment"
DOWNLOADS = {
    "table": Download(
        "dataset.csv",
        f"{REPOSITORY}/acba41caf5c25abd4dc7d027a4358fa89fdd8a4e/datasetJostJansen2020/tables/dataset.csv",
        "sha256:e5bf1a6bad564be1b93bb13dacdfd71e4dda8672cf2c15efa98c91627491d946",
        2_722_913,
    ),
    # An OpenSesame experiment: a tar.gz of `pool/*.png` and a script, which nothing here opens.
    "pictures": Download(
        "Mental Rotation.osexp",
        f"{REPOSITORY}/516e6cdfdd112adc6a06501d93cc569a5fb4c9cd/OpenSesame/Mental%20Rotation.osexp",
        "sha256:6a7b2bf5365230faec34ab85392740b2892cbc7a9e0f53a9f4e5cb5c9aeb90bb",
        4_110_891,
    ),
}
COLUMNS = dict.fromkeys(["ID", "type", "modelNumber", "orientation", "axis"], "text") | {
    "deg": "integer",
    "originalDegrees": "integer",
    "reactionTime": "number",
    "outlier": "flag",
}
AXES = {"Y": "picture plane", "Z": "depth"}
PICTURES = [
    f"{shape}_{hand}{turn}"
    for shape in range(1, 17)
    for hand in "ab"
    for turn in ("", *(f"_{axis}_{angle}" for axis in "yz" for angle in range(45, 360, 45)))
]


def _files() -> dict[str, list[Path]]:
    folder = data_root() / NAME
    return {"table": [folder / "dataset.csv"], "pictures": [folder / f"pool/{name}.png" for name in PICTURES]}


def needed() -> list[Download]:
    return [DOWNLOADS[part] for part, files in _files().items() if not all(map(Path.is_file, files))]


def fetch() -> None:
    folder = data_root() / NAME
    fetch_all([DOWNLOADS["table"], *needed()], folder)
    if needed():
        unpack(folder / DOWNLOADS["pictures"].name, folder)


def read_trials(path: Path) -> pd.DataFrame:
    """A pair is the matching figure and the turned one. The times that the authors flag are left out."""
    table = read_table(path, COLUMNS)
    shape = table["modelNumber"].str.removeprefix("m")
    match = shape + "_" + table["orientation"]
    turned = match + "_" + table["axis"].str.lower() + "_" + table["originalDegrees"].astype(str)
    target = turned.where(table["deg"] > 0, match)
    unknown = table.index[~target.isin(PICTURES)]
    if len(unknown):
        raise UserError(f"{path} names unknown figures in row {some(unknown)}. Replace it with the original.")
    return pd.DataFrame(
        {
            "id": target,
            "left": match,
            "right": target,
            "foil": shape + "_" + table["orientation"].map({"a": "b", "b": "a"}),
            "angle": table["deg"].astype(float),
            "same": True,
            "group": table["modelNumber"],
            "axis": table["axis"].map(AXES),
            "participant": table["ID"],
            "correct": table["type"] == "hit",
            "rt_ms": table["reactionTime"].mask(table["outlier"]),
        }
    )


def load(settings: Settings) -> Dataset:
    refuse_options(NAME, settings)
    files = _files()
    refuse_lacking(NAME, [path.name for paths in files.values() for path in paths if not path.is_file()])
    trials = read_trials(files["table"][0])
    sources = {path.stem: ImageSource(path, background=0) for path in files["pictures"]}
    whole = len(trials) == TRIALS
    notes = [] if whole else [f"This copy has {len(trials):,} trials, not {TRIALS:,}, so it is not ranked."]
    return experiment(NAME, VERSION, trials, sources.__getitem__, settings, notes, whole)
