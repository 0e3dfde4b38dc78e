"""Small pictures and clips of the generated stimuli that a leaderboard shows."""

from __future__ import annotations

import io
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from readoutbench.analysis.collecting import collect, expand, folders_of
from readoutbench.analysis.testbeds import Testbed, make_testbeds
from readoutbench.cache import atomic
from readoutbench.datasets import Dataset
from readoutbench.errors import UserError
from readoutbench.pages.pictures import Pictures, picture_path, wanted
from readoutbench.progress import say, tracked
from readoutbench.registry import find_task, list_tasks
from readoutbench.registry.data import find_dataset, list_data
from readoutbench.settings import Settings

MOST_BYTES = 2_400_000  # of all the pictures that one board shows
DRAWN, STILL, CLIP = 224, 192, 144  # sides in pixels; the first is that at which most models ask for frames
CLIP_FRAMES = 10
SHORTEST_STEP_MS = 100
HOLD_MS = 800


def draw_stimuli(results: str | Path | Iterable[str | Path]) -> list[Path]:
    """Draw what a board of these results would show and lacks, into `stimuli/` beside the first of them.

    The most needed pictures come first, and drawing stops at 2.4 MB. Returns the new files.
    """
    sources = list(expand(results))
    needed = wanted(make_testbeds(collect(sources)))
    folders = folders_of(sources)
    if not folders:
        raise UserError("Pictures are kept beside result files; save the results, and give their folder.")
    pictures = Pictures(folders)
    opened = cache(_open)
    drawn = []
    size = 0
    for testbed, item in tracked("Drawing stimuli", needed, len(needed)):
        file = pictures.find(testbed.first, item)
        found = opened(testbed) if file is None else None
        if found:
            dataset, trials = found
            content = _picture(dataset, trials[item])
            if size + len(content) > MOST_BYTES:
                break
            file = folders[0] / picture_path(testbed.first, item).with_suffix(".webp")
            with atomic(file) as draft:
                draft.write_bytes(content)
            drawn.append(file)
        size += file.stat().st_size if file else 0
    return drawn


def _open(testbed: Testbed) -> tuple[Dataset, dict[str, Any]] | None:
    """A testbed's dataset and its trials by id, if this installation makes the same stimuli."""
    result = testbed.first
    # Only registered names: a result file must not be able to name code that is then run.
    if result.task in [one.name for one in list_tasks()] and result.data in [one.name for one in list_data()]:
        given = {k: v for k, v in result.run.settings.items() if k in ("size", "renderer", "data_option")}
        task = find_task(result.task)
        settings = Settings.of(data=result.data, **given)
        dataset = find_dataset(task, settings)
        made = dataset.generated, task.version, dataset.version, dict(dataset.conditions)
        if made == (True, result.task_version, result.data_version, result.conditions):
            trials = {str(trial["id"]): trial for trial in task.trials(dataset, settings).to_dict("records")}
            if trials.keys() >= set(map(str, result.items["id"])):
                return dataset, trials
    say(f"No pictures for {result.task} on {testbed.name}: this installation does not make those stimuli.")
    return None


def _picture(dataset: Dataset, trial: Mapping[str, Any]) -> bytes:
    """A WebP file of a trial's stimuli side by side. A brief clip is slowed, and each rests at its end."""
    frames = trial["frames"]
    shown = [frames[round(n)] for n in np.linspace(0, len(frames) - 1, min(len(frames), CLIP_FRAMES))]
    side = STILL if len(shown) == 1 else CLIP
    stacks = [dataset.source(name).frames(shown, DRAWN) for name in trial["stimuli"]]
    images = [Image.fromarray(np.hstack(parts)) for parts in zip(*stacks, strict=True)]
    for image in images:
        image.thumbnail((side * len(stacks), side), Image.Resampling.LANCZOS)
    times = [max(round(1000 * (b - a) / trial["fps"]), SHORTEST_STEP_MS) for a, b in pairwise(shown)]
    out = io.BytesIO()
    images[0].save(
        out, "WEBP", save_all=True, append_images=images[1:], duration=[*times, HOLD_MS], quality=65
    )
    return out.getvalue()
