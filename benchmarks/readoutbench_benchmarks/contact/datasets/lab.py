"""A lab's own videos, listed in a folder's `videos.csv`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from readoutbench.datasets import Dataset
from readoutbench.errors import UserError
from readoutbench.files.stimulus_folder import Listed, read_stimulus_folder
from readoutbench.settings import Settings

TABLES = ("videos", "stimuli")


def _check_contact_frames(listed: Listed) -> None:
    table = listed.table
    if "n_frames" not in table:
        raise UserError(
            f"{listed.path} lists pictures, and contact is judged in videos; use --task question."
        )
    contact = table["contact_frame"]
    listed.refuse(
        contact.notna() & ~table["label"], "a video without contact has a contact_frame; leave it empty"
    )
    listed.refuse(
        (contact < 0) | (contact >= table["n_frames"]),
        "contact_frame is outside the video (frames count from 0)",
    )


def load(folder: str | Path, settings: Settings, videos: bool = True) -> Dataset:
    """With `videos` false the table alone will do, which is enough to score predictions."""
    dataset = read_stimulus_folder(
        replace(settings, data=folder),
        label="yes-no",
        files=videos,
        stems=TABLES,
        further={"contact_frame": "integer"},
        check=_check_contact_frames,
    )
    return replace(dataset, conditions={"cued": "unknown"})
