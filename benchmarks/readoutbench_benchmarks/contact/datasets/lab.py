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


def _check_openings(listed: Listed) -> None:
    _check_contact_frames(listed)
    listed.refuse(
        listed.table["contact_frame"] < listed.table["cutoff_frame"],
        "the opening shows the contact, so there is nothing to predict; make cutoff_frame at most "
        "contact_frame, remove the row, or use --task contact",
    )


def load(folder: str | Path, settings: Settings, videos: bool = True, predicting: bool = False) -> Dataset:
    """With `videos` false the table alone will do, which is enough to score predictions."""
    dataset = read_stimulus_folder(
        replace(settings, data=folder),
        label="yes-no",
        files=videos,
        stems=TABLES,
        further={"contact_frame": "integer"},
        check=_check_openings if predicting else _check_contact_frames,
    )
    return replace(dataset, conditions={**dataset.conditions, "cued": "unknown"})
