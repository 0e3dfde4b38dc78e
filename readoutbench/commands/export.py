"""A task's stimuli as files for other programs."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image

from readoutbench.datasets import Dataset, Item
from readoutbench.files.folders import drafted_folder
from readoutbench.files.spreadsheets import as_text
from readoutbench.files.stimuli import FRAMES_A_READ, write_stimulus
from readoutbench.prefetch import prefetch
from readoutbench.progress import tracked
from readoutbench.registry import find_protocol, question_of
from readoutbench.registry.data import find_dataset, task_of
from readoutbench.settings import Settings
from readoutbench.targets import target_of


def _write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream, quoting=csv.QUOTE_ALL).writerows([header, *rows])


def _write_trials(folder: Path, dataset: Dataset, trials: Sequence[Any], side: int | None) -> None:
    def write(number: int) -> list[object]:
        trial = trials[number]
        stem = folder / "trials" / f"{number:06d}"
        path = write_stimulus(stem, list(map(dataset.source, trial.stimuli)), trial.frames, trial.fps, side)
        return [as_text(trial.id), trial.split, f"trials/{path.name}"]

    (folder / "trials").mkdir()
    rows = tracked("Writing trials", prefetch(write, range(len(trials))), len(trials))
    _write_table(folder / "trials.csv", ["id", "split", "file"], rows)


def _write_labels(folder: Path, dataset: Dataset, trials: Any) -> None:
    groups = trials.get("group", trials["id"].map(dataset.table.set_index("id")["group"]))
    table = trials.assign(group=groups).filter(["id", "split", "label", "scenario", "group"])
    table = table.dropna(axis="columns", how="all").map(as_text)
    _write_table(folder / "labels.csv", list(table), table.itertuples(index=False))


def _write_items(folder: Path, items: Sequence[Item], side: int | None) -> None:
    sources = {item.stimulus: item.source for item in items}
    # Files are numbered, since an id may hold anything.
    numbers = {stimulus: number for number, stimulus in enumerate(sources)}
    wanted: dict[str, set[int]] = {stimulus: set() for stimulus in sources}
    for item in items:
        wanted[item.stimulus].update(item.frames)

    def name(stimulus: str, frame: int) -> str:
        return f"frames/{numbers[stimulus]:06d}_{frame:06d}.png"

    def write(stimulus: str) -> None:
        frames = sorted(wanted[stimulus])
        for start in range(0, len(frames), FRAMES_A_READ):
            part = frames[start : start + FRAMES_A_READ]
            for frame, pixels in zip(part, sources[stimulus].frames(part, side), strict=True):
                Image.fromarray(pixels).save(folder / name(stimulus, frame), compress_level=1)

    (folder / "frames").mkdir()
    list(tracked("Writing frames", prefetch(write, sources), len(sources)))
    rows = (
        [
            *map(as_text, (item.id, item.split, item.stimulus)),
            " ".join(name(item.stimulus, frame) for frame in item.frames),
            " ".join(map(str, item.times)),
        ]
        for item in items
    )
    _write_table(folder / "items.csv", ["id", "split", "stimulus", "files", "times"], rows)


def _write_question(folder: Path, question: str, labels: pd.Series) -> None:
    """As a prompt for a model that answers in words."""
    options = target_of(labels).class_names
    how = f"Start your answer with one of: {', '.join(options)}." if options else "Answer with one number."
    (folder / "question.txt").write_text(f"{question}\n{how}\n", "utf-8")


def export_data(
    name: str | Path,
    out: str | Path,
    task: str | None = None,
    side: int | None = None,
    trials: bool = False,
    labels: bool = False,
    **settings: Any,
) -> Path:
    """Write a task's items into the folder `out`, as PNG files and `items.csv`, without their labels.

    `question.txt` holds the question. `trials` adds each trial as a person sees it, a video or a picture, and
    `trials.csv`. `labels` adds `labels.csv`, with each trial's label and split. Generated stimuli are drawn
    as they are for a model whose input is `side` pixels; by default, at their largest. Other keywords are
    `Settings` fields. Files already in `out` are never replaced.
    """
    found = task_of(name, task)
    chosen = replace(Settings.of(**settings), data=name)
    dataset = find_dataset(found, chosen)
    items = find_protocol(found, chosen).items(dataset, None, chosen)
    items = sorted(items, key=lambda item: (item.stimulus, item.id))
    with drafted_folder(Path(out)) as draft:
        _write_items(draft, items, side)
        _write_question(draft, question_of(found, chosen), found.trials(dataset, chosen)["label"])
        if trials:
            _write_trials(draft, dataset, list(found.trials(dataset, chosen).itertuples()), side)
        if labels:
            _write_labels(draft, dataset, found.trials(dataset, chosen))
    return Path(out)
