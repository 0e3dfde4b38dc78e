"""A lab's own folder of pictures or videos, and the table that lists and labels them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from readoutbench.cache import digest
from readoutbench.datasets import Dataset, Source
from readoutbench.errors import UserError, some
from readoutbench.files.headers import remembered, video_facts
from readoutbench.files.images import IMAGE_SUFFIXES, ImageSource, common_background
from readoutbench.files.labels import KINDS, declared_target, plain_target
from readoutbench.files.listings import FLAG, read_listing, size_notes
from readoutbench.files.tables import find_table, read_columns, titled
from readoutbench.files.videos import VideoSource
from readoutbench.settings import Settings

IDEAL = "ideal."  # how the titles of the idealised input's columns start
OPTIONAL = {
    "split": "text",
    "scenario": "category",
    "group": "category",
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
LABEL_TYPES = {"yes-no": bool, "choice": "category", "amount": float}


@dataclass(frozen=True)
class Listed:
    """A dataset's table in the making, indexed by the rows of the file that it came from."""

    path: Path
    table: pd.DataFrame

    def refuse(self, wrong: pd.Series, cause: str) -> None:
        if wrong.any():
            places = (f"row {row} ({name})" for row, name in self.table.loc[wrong, "id"].items())
            raise UserError(f"{self.path}, {some(places)}: {cause}.")


def _find(folder: Path, stems: Sequence[str]) -> Path:
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder; give --data the folder that holds {stems[0]}.csv.")
    for stem in stems:
        path = find_table(folder, stem)
        if path:
            return path
    raise UserError(
        f"{folder} has no {stems[0]}.csv. Add that table, with the columns `file` and `label`, or give the "
        "folder that holds it."
    )


def _target(path: Path, options: Mapping[str, str]) -> str:
    """The one that the user declares, or else the only one that the labels can be."""
    declared = declared_target(options)
    if declared:
        return declared

    def lacks(titles: Sequence[str]) -> list[str]:
        return [role for role in ("file", "label") if not titled(options.get(role, role), titles)]

    columns = read_columns(path, lacks, options.get("encoding"), FLAG)
    title = columns.only_one(titled(options.get("label", "label"), columns.cells), "label")
    return plain_target(path, columns.cells[title])


def _listed(path: Path, rows: pd.DataFrame, target: str, further: Sequence[str]) -> Listed:
    # Without training rows, the method cross-validates by group.
    rows = rows.assign(split=rows.get("split", "test"))
    ideal = sorted(name for name in rows if name.startswith(IDEAL))
    numeric = [*further, "cutoff_frame", "simulated_fps", *ideal]
    rows = rows.reindex(columns=["file", "label", "split", "group", "scenario", *numeric])
    ids = rows["file"].str.replace("\\", "/", regex=False)
    table = pd.DataFrame(
        {
            "id": ids,
            "split": rows["split"].str.lower().map(SPLITS),
            "group": rows["group"].astype(object).fillna(ids),
            "scenario": rows["scenario"].astype(object).fillna("all"),
            "label": rows["label"].astype(LABEL_TYPES[target]),
        }
    )
    listed = Listed(path, table.join(rows[numeric].astype(float)))

    is_absolute = ids.map(lambda name: Path(name).is_absolute())
    listed.refuse(is_absolute, "the path is absolute; give it relative to the table")
    listed.refuse(table["split"].isna(), "the split must be train, validation or test")
    if not (table["split"] == "test").any():
        raise UserError(f"{path} has no stimulus whose split is test; mark the ones to score.")
    listed.refuse(
        table.groupby("group")["split"].transform("nunique") > 1,
        "one group lies in two splits, so training would see test material; keep each group in one split",
    )
    for name in ideal:
        listed.refuse(rows[name].isna(), f"{name} is missing; fill it in")
    return listed


def _pictures(listed: Listed, files: Mapping[str, Path], present: bool) -> dict[str, Source]:
    of_videos = ["simulated_fps", "cutoff_frame"]
    listed.refuse(
        listed.table[of_videos].notna().any(axis=1), "a picture has no cutoff_frame or simulated_fps"
    )
    for column in of_videos:
        del listed.table[column]
    background = common_background(files.values()) if present else None
    return {name: ImageSource(file, background) for name, file in files.items()}


def _videos(listed: Listed, files: Mapping[str, Path], present: bool) -> dict[str, Source]:
    table = listed.table
    found = remembered(video_facts, [files[name] for name in table["id"]]) if present else []
    facts = pd.DataFrame(found, table.index, ["n_frames", "playback_fps"]).apply(pd.to_numeric)
    table["n_frames"] = facts["n_frames"]
    table["fps"] = table.pop("simulated_fps").fillna(facts["playback_fps"])
    listed.refuse(table["fps"] <= 0, "simulated_fps must be above 0")
    cutoff = table["cutoff_frame"]
    listed.refuse(
        (cutoff < 1) | (cutoff > table["n_frames"]), "cutoff_frame must be from 1 to the video's frame count"
    )
    return {name: VideoSource(file) for name, file in files.items()}


def _sources(listed: Listed, files: Mapping[str, Path], present: bool) -> dict[str, Source]:
    """A source for each id. Videos also add their `n_frames` and `fps` to the table."""
    is_picture = listed.table["id"].str.lower().str.endswith(IMAGE_SUFFIXES)
    mostly_pictures = is_picture.mean() > 0.5
    listed.refuse(is_picture != mostly_pictures, "pictures and videos are mixed; list only one kind")
    return (_pictures if mostly_pictures else _videos)(listed, files, present)


def read_stimulus_folder(
    settings: Settings,
    label: str | None = None,
    files: bool = True,
    stems: Sequence[str] = ("stimuli", "videos"),
    further: Mapping[str, str] = {},
    check: Callable[[Listed], None] = lambda listed: None,
) -> Dataset:
    """The stimuli that the table in the folder `settings.data` lists. A stimulus's id is its `file` entry.

    `label` names the task's target; with None, the labels or the user say which it is. With `files` false the
    table alone will do, which is enough to score predictions. `stems` are the names that the table may have.
    `further` gives the kinds of a task's own optional columns of numbers, which `check` may refuse.
    """
    folder = Path(settings.data).expanduser()
    path = _find(folder, stems)
    options = settings.data_option
    target = label or _target(path, options)
    required = {"file": "text", "label": KINDS[target]}
    other_options = () if label else ("target",)
    listing = read_listing(path, required, {**OPTIONAL, **further}, options, other_options, (IDEAL, "number"))
    listed = _listed(path, listing.rows, target, list(further))

    ids = listed.table["id"]
    paths = {name: folder / name for name in ids}
    absent = ~ids.map(lambda name: paths[name].is_file())
    listed.refuse(absent & files, "there is no such file; paths are relative to the table")
    present = not absent.any()
    sources = _sources(listed, paths, present)
    check(listed)

    content = ids.map(lambda name: sources[name].digest) if present else ids
    listed.refuse(content.duplicated(keep=False), "the same stimulus is listed more than once; keep one row")
    table = listed.table.sort_values("id")
    return Dataset(
        name=folder.resolve().name,
        version=digest(table.to_json(orient="values"), list(content[table.index]))[:12],
        table=table.reset_index(drop=True),
        source=sources.__getitem__,
        ranked=settings.size != "tiny",
        conditions={"size": "tiny"} if settings.size == "tiny" else {},
        notes=(*listing.notes, *size_notes(settings.size)),
    )
