"""A look at any task's stimuli: a contact sheet or single items and, for videos, a clip."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from readoutbench.analysis.wording import plain
from readoutbench.cache import atomic, digest
from readoutbench.datasets import Dataset
from readoutbench.errors import UserError, unknown
from readoutbench.figures.sheets import SIDE, Strip, save_strips, spread, trial_panels
from readoutbench.files.images import pad_square
from readoutbench.files.stimuli import write_stimulus
from readoutbench.files.videos import write_video
from readoutbench.prefetch import prefetch
from readoutbench.progress import progress, say
from readoutbench.protocols import Task
from readoutbench.registry.data import find_provider, task_of
from readoutbench.settings import Settings, several

CAPTION = 32
MARGIN = 2
COLUMNS = 6
MOST_VIDEOS = 16
MOST_IMAGES = 36
CLIP_FPS = 25
CLIP_SECONDS = 4.0  # the most of each video that the clip shows

Row = Mapping[Any, Any]


def _file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text)


def _examples(dataset: Dataset, most: int) -> list[Row]:
    """One stimulus of each scenario and label where there are several scenarios; otherwise an even spread."""
    table = dataset.table
    if "scenario" in table and table["scenario"].nunique() > 1:
        kinds = [column for column in ("scenario", "label") if column in table]
        table = table.drop_duplicates(kinds).sort_values(kinds)
    return list(table.iloc[spread(len(table), most)].to_dict("records"))


def _cells(task: Task, dataset: Dataset, row: Row, indices: Sequence[int]) -> list[np.ndarray]:
    """Frames at one size, each above its caption."""
    cells = []
    for index, frame in zip(indices, dataset.source(row["id"]).frames(indices, SIDE), strict=True):
        facts = [f"label {row['label']}" if "label" in row else row["split"]]
        if "fps" in row:
            facts.append(f"{index / row['fps']:.2f} s")
        facts += task.frame_facts(row, index)
        name = row["id"] if len(row["id"]) <= 36 else f"...{row['id'][-33:]}"
        cell = Image.new("RGB", (SIDE + 2 * MARGIN, SIDE + CAPTION), "white")
        cell.paste(Image.fromarray(pad_square(frame)).resize((SIDE, SIDE)), (MARGIN, 0))
        ImageDraw.Draw(cell).text((MARGIN, SIDE + 1), f"{name}\n{', '.join(facts)}", "black", font_size=11)
        cells.append(np.asarray(cell))
    return cells


def _video(task: Task, dataset: Dataset, row: Row) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """A video's row of the sheet, and its part of the clip at the speed of simulated time."""
    count = int(row["n_frames"])
    stills = np.linspace(0, count - 1, COLUMNS).round().astype(int)
    played = (np.arange(CLIP_SECONDS * CLIP_FPS) * row["fps"] / CLIP_FPS).astype(int)
    on_sheet = _cells(task, dataset, row, stills.tolist())
    in_clip = _cells(task, dataset, row, played[played < count].tolist())
    return on_sheet, in_clip


def _show_item(dataset: Dataset, trial: Row, task: Task, out: Path) -> list[Path]:
    name = trial["id"]
    own = dataset.table.loc[dataset.table["id"] == name, list(dataset.facts)].to_dict("records")
    facts = {key: plain(fact) for key, fact in {**trial, **(own[0] if own else {})}.items()}
    hidden = {"id", "stimuli", "frames", "fps"}
    lines = [f"{key}: {fact}" for key, fact in facts.items() if fact and key not in hidden]
    if len(trial["stimuli"]) > 1:
        lines.append(f"pictures: {', '.join(trial['stimuli'])}")
    say(f"{name}: {'; '.join(lines)}")
    # Ids may differ only in case, or in what a file's name cannot hold.
    readable = _file_name(f"{dataset.name}-{name}")[-60:].lstrip(".")
    stem = out / f"{readable}-{digest(task.name, name)[:6]}"
    title = f"{dataset.name}: {name}\n{task.prompt}"
    paths = [save_strips(Path(f"{stem}.png"), title, [Strip(trial_panels(dataset, trial), lines)])]
    if len(trial["frames"]) > 1:
        sources = list(map(dataset.source, trial["stimuli"]))
        paths.append(write_stimulus(stem, sources, trial["frames"], trial["fps"], SIDE))
    return paths


def _show_items(dataset: Dataset, ids: list[str], task: Task, settings: Settings, out: Path) -> list[Path]:
    """Each is one of the task's trials, such as a pair, or else one of the dataset's stimuli."""
    with suppress(UserError):  # a dataset that the task would refuse may still be looked at
        dataset = task.checked(dataset, settings)
    tables = (Task.trials(task, dataset, settings), task.trials(dataset, settings))
    trials = {trial["id"]: trial for table in tables for trial in table.to_dict("records")}
    for name in ids:
        if name not in trials:
            raise unknown(f"item of {dataset.name} at size {settings.size}:", name, trials)
    return [path for name in ids for path in _show_item(dataset, trials[name], task, out)]


def show_data(
    name: str | Path,
    out: str | Path = "preview",
    task: str | None = None,
    item: str | Sequence[str] = (),
    **settings: Any,
) -> list[Path]:
    """Write `NAME-sheet.png` and, for videos, `NAME-clip.mp4` into `out`. Keywords are `Settings` fields.

    With `item`, one id or several, each of those gets a picture with its facts, and its own clip.
    """
    chosen = Settings.of(**{**settings, "data": name})
    found = task_of(name, task)
    dataset = find_provider(found, chosen).stimuli(chosen)
    Path(out).mkdir(parents=True, exist_ok=True)
    if ids := list(dict.fromkeys(map(str, several(item)))):
        return _show_items(dataset, ids, found, chosen, Path(out))
    sheet = Path(out, f"{_file_name(dataset.name)}-sheet.png")
    clip = Path(out, f"{_file_name(dataset.name)}-clip.mp4")

    videos = "fps" in dataset.table
    rows = _examples(dataset, MOST_VIDEOS if videos else MOST_IMAGES)

    def draw(row: Row) -> tuple[list[np.ndarray], list[np.ndarray]]:
        return _video(found, dataset, row) if videos else (_cells(found, dataset, row, [0]), [])

    cells = []
    played = []
    with progress("Drawing examples", len(rows)) as advance:
        for stills, moving in prefetch(draw, rows):
            cells += stills
            played += moving
            advance(1)

    while len(cells) % COLUMNS:
        cells.append(np.full_like(cells[0], 255))
    lines = [np.hstack(cells[start : start + COLUMNS]) for start in range(0, len(cells), COLUMNS)]
    with atomic(sheet) as draft:
        Image.fromarray(np.vstack(lines)).save(draft)
    if videos:
        write_video(clip, played, CLIP_FPS)
    return [sheet, clip] if videos else [sheet]
