"""A lab's own videos, listed in a folder's `videos.csv`."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from readoutbench.cache import digest
from readoutbench.datasets import Dataset
from readoutbench.errors import UserError, some
from readoutbench.files.headers import remembered, video_facts
from readoutbench.files.listings import read_listing
from readoutbench.files.tables import find_table
from readoutbench.files.videos import VideoSource
from readoutbench.settings import Settings

TABLE = "videos"
COLUMNS = {"file": "text", "label": "flag"}
OPTIONAL = {
    "split": "text",
    "scenario": "category",
    "group": "category",
    "contact_frame": "integer",
    "simulated_fps": "number",
    "cutoff_frame": "integer",
}
SPLITS = {
    "training": "train",
    "testing": "test",
    "valid": "validation",
    "train": "train",
    "validation": "validation",
    "val": "validation",
    "test": "test",
}


def load(folder: str | Path, settings: Settings, videos: bool = True) -> Dataset:
    """The videos that `folder/videos.csv` lists. A stimulus's id is its `file` entry.

    With `videos` false the table alone will do, which is enough to score predictions.
    """
    folder = Path(folder)
    path = find_table(folder, TABLE)
    if not path:
        raise UserError(f"{folder} has no videos.csv. Add that table, or give the folder that holds it.")
    listing = read_listing(path, COLUMNS, OPTIONAL, settings.data_option)
    rows = listing.rows
    # Without training rows, the method cross-validates by group.
    rows = rows.assign(split=rows.get("split", "test")).reindex(columns=[*COLUMNS, *OPTIONAL])
    ids = rows["file"].str.replace("\\", "/", regex=False)
    files = {name: folder / name for name in ids}

    def refuse(bad: pd.Series, cause: str) -> None:
        if bad.any():
            raise UserError(
                f"{path}, {some(f'row {row} ({name})' for row, name in ids[bad].items())}: {cause}."
            )

    refuse(
        ids.map(lambda name: Path(name).is_absolute()), "the path is absolute; give it relative to the table"
    )
    absent = ~ids.map(lambda name: files[name].is_file())
    refuse(absent & videos, "there is no such file; paths are relative to the table")
    table = pd.DataFrame(
        {
            "id": ids,
            "split": rows["split"].str.lower().map(SPLITS),
            "group": rows["group"].astype(object).fillna(ids),
            "scenario": rows["scenario"].astype(object).fillna("all"),
            "label": rows["label"].astype(bool),
            "contact_frame": rows["contact_frame"].astype(float),
            "cutoff_frame": rows["cutoff_frame"].astype(float),
        }
    )
    refuse(table["split"].isna(), "the split must be train, validation or test")
    if not (table["split"] == "test").any():
        raise UserError(f"{path} has no video whose split is test; mark the ones to score.")
    refuse(
        table.groupby("group")["split"].transform("nunique") > 1,
        "one group lies in two splits, so training would see test material; keep each group in one split",
    )

    sources = {name: VideoSource(file) for name, file in files.items()}
    found = [] if absent.any() else remembered(video_facts, [files[name] for name in ids])
    facts = pd.DataFrame(found, rows.index, ["n_frames", "playback_fps"]).apply(pd.to_numeric)
    table["n_frames"] = facts["n_frames"]
    table["fps"] = rows["simulated_fps"].astype(float).fillna(facts["playback_fps"])
    contact = table["contact_frame"]
    cutoff = table["cutoff_frame"]
    refuse(table["fps"] <= 0, "simulated_fps must be above 0")
    refuse(contact.notna() & ~table["label"], "a video without contact has a contact_frame; leave it empty")
    refuse(
        (contact < 0) | (contact >= table["n_frames"]),
        "contact_frame is outside the video (frames count from 0)",
    )
    refuse(
        (cutoff < 1) | (cutoff > table["n_frames"]), "cutoff_frame must be from 1 to the video's frame count"
    )

    content = ids.map(lambda name: sources[name].digest) if found else ids
    refuse(content.duplicated(keep=False), "the same video is listed more than once; keep one row for it")
    table = table.sort_values("id")
    return Dataset(
        name=folder.resolve().name,
        version=digest(table.to_json(orient="values"), list(content[table.index]))[:12],
        table=table.reset_index(drop=True),
        source=sources.__getitem__,
        conditions={"cued": "unknown"},
        notes=tuple(listing.notes),
    )
