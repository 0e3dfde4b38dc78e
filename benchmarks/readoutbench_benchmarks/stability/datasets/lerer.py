"""Lerer, Gross and Fergus's photographs of towers, with the answers of Schulze Buschoff et al.'s 107 people.

We know of no licence for the photographs, so each user downloads them and nothing passes them on.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from readoutbench.cache import data_root, digest, file_digest
from readoutbench.datasets import Dataset, Source
from readoutbench.errors import UserError, some
from readoutbench.files.downloads import download, refuse_lacking
from readoutbench.files.images import ImageSource
from readoutbench.progress import say
from readoutbench.settings import Settings
from readoutbench_benchmarks.stability.datasets import towers

NAME = "lerer-towers"
VERSION = f"1.{towers.VERSION}"  # new generated towers change its scores too
REPOSITORY = "https://raw.githubusercontent.com/lsbuschoff/multimodal"
TABLES_AT = "d87bfe017f470e97ba3c79ffd1cf04c962b1ea9f/data"
# Later commits keep only the photographs that people rated.
PHOTOGRAPHS_AT = "7070e9610c3b8551c870d5586ffc3eca0d29f99f/eval/images/lerer"
RATED = "LERER_RESULTS_NEW.csv"
ANSWERS = "tower_human_data.csv"
LABELS = "lerer_humans.npy"
SHA256 = {
    RATED: "79601c326051ddb3051bd7320160050902b5a5b670076c9bccfb3faf6030aead",
    ANSWERS: "3b29932b3baf0ca984a9b43af3913c093f7dc5c8b72c4339ee06c7209df12156",
    LABELS: "15acdaa7059499fea6a70c9fc43fddc78b05e2a1186318cbe3e597e0e4a41906",
}
PHOTOGRAPHS_DIGEST = "03d6c0ff8f8a633fbbaff207c71663a8"  # of the 500 that have a label
PHOTOGRAPHS = 500
PHOTOGRAPH_BYTES = 42_000
# The photographs that the rows of LABELS stand for.
LABELLED = [*range(1, 84), *range(90, 345), *range(358, 367), *range(371, 517)]
RUN = 25  # neighbouring numbers look alike, so whole runs of them are held out
TINY_STEP = 8
FETCH = f"`readoutbench data fetch {NAME}`"


def _folder() -> Path:
    return data_root() / NAME


def _photograph(number: str) -> Path:
    return _folder() / "images" / f"img_frame1_{number}.png"


def _require(paths: Iterable[Path]) -> None:
    lacking = [path.relative_to(_folder()) for path in paths if not path.is_file()]
    refuse_lacking(NAME, lacking)


def read_tables() -> tuple[pd.DataFrame, pd.DataFrame]:
    """The labelled photographs in order of number, and people's answers to the rated ones."""
    _require(_folder() / name for name in SHA256)
    # Two of the tables have no ids, so a copy with its rows in another order would pass unnoticed.
    changed = [name for name, expected in SHA256.items() if file_digest(_folder() / name) != expected]
    if changed:
        raise UserError(f"{_folder()} holds a changed {some(changed)}. Move it away, and run {FETCH}.")
    rated = pd.read_csv(_folder() / RATED).query("Experiment == 3").set_index("Image")["GT"].astype(int)
    listed = pd.Series(np.load(_folder() / LABELS)[:, 0], LABELLED)
    labels = rated.combine_first(listed).sort_index()
    ids = labels.index.astype(str)
    runs = (labels.index - 1) // RUN
    test = labels.index.isin(rated.index)
    table = pd.DataFrame(
        {
            "id": ids,
            "split": np.select([test, runs % 3 == 1], ["test", "validation"], "train"),
            "group": np.where(test, ids, "run " + runs.astype(str)),
            "label": labels.to_numpy() == 1,
        }
    )
    answers = pd.read_csv(_folder() / ANSWERS, index_col=0).eq(1).set_axis(rated.index.astype(str))
    responses = answers.stack().rename_axis(["stimulus", "participant"]).reset_index(name="response")
    return table, responses


def labels(settings: Settings) -> Dataset:
    """The test photographs and people's answers. It needs no photograph to be there."""
    table, responses = read_tables()
    return Dataset(
        NAME,
        VERSION,
        table[table["split"] == "test"],
        lambda number: ImageSource(_photograph(number)),
        ranked=settings.size != "tiny",
        conditions={"size": settings.size, "renderer": settings.renderer},  # of the generated towers
        extras={"responses": responses},
    )


def _checked_photographs() -> pd.DataFrame:
    table, _ = read_tables()
    paths = [_photograph(number) for number in table["id"]]
    _require(paths)
    if digest([file_digest(path) for path in paths]) != PHOTOGRAPHS_DIGEST:
        raise UserError(f"{paths[0].parent} holds changed photographs. Move it away, and run {FETCH}.")
    return table


def load(settings: Settings) -> Dataset:
    """The readout is `towers`' own, and learns from its training split as well as from photographs."""
    rated = labels(settings)
    photographs = _checked_photographs()
    generated = towers.load(settings)
    others = photographs[photographs["split"] != "test"]
    if settings.size == "tiny":
        others = others[::TINY_STEP]
    train = generated.table.loc[generated.table["split"] == "train", others.columns]

    def source(name: str) -> Source:
        is_photograph = name.isdigit()
        return rated.source(name) if is_photograph else generated.source(name)

    return replace(
        rated,
        table=pd.concat([rated.table, others, train], ignore_index=True),
        source=source,
        unlabelled=lambda: generated,
        search=generated.search,
        searched_on=f"{generated.name}-v{generated.version}",
    )


def bytes_to_fetch() -> int:
    """Roughly."""
    fetched = len(list(_folder().glob("images/img_frame1_*.png")))
    return PHOTOGRAPH_BYTES * max(0, PHOTOGRAPHS - fetched)


def fetch() -> None:
    for name, checksum in SHA256.items():
        download(f"{REPOSITORY}/{TABLES_AT}/{name}", _folder() / name, f"sha256:{checksum}")
    table, _ = read_tables()
    lacking = [path for path in map(_photograph, table["id"]) if not path.exists()]
    if lacking:
        say(f"Downloading {len(lacking)} photographs. We know of no licence for them: do not share them.")
    for path in lacking:
        download(f"{REPOSITORY}/{PHOTOGRAPHS_AT}/{path.name}", path)
    _checked_photographs()
