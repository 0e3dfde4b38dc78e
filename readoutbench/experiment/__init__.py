"""A static browser experiment that asks people a task's question, about the stimuli that models get."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from readoutbench.cache import digest
from readoutbench.errors import UserError
from readoutbench.experiment import jspsych as library
from readoutbench.experiment.page import write_page
from readoutbench.files.folders import drafted_folder
from readoutbench.files.spreadsheets import NOT_TEXT
from readoutbench.prefetch import prefetch
from readoutbench.progress import progress, say
from readoutbench.registry import find_task, question_of
from readoutbench.registry.data import find_dataset
from readoutbench.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

    from readoutbench.datasets import Dataset
    from readoutbench.protocols import Task

DATAPIPE = "https://pipe.jspsych.org/api"
PRACTICE_TRIALS = 8
TRIALS_A_CHECK = 25
FEWEST_CHECKS = 4
TIMES = {
    "fixation_ms": 500,
    "settle_ms": 700,  # before a screen of text takes a press
    "hold_ms": 1500,  # for a repeating clip's last frame
    "blank_ms": 300,  # between that and its first
    "patience_ms": 60_000,  # for a download or an upload
}
# Screens show 60 frames a second. Faster videos are slowed, to the rate at which Physion's people saw theirs.
SCREEN_FPS = 60
SLOWED_FPS = 30
LOOP_UNDER_SECONDS = 1.0
MOST_ANSWERS = 1000


def _write_stimuli(folder: Path, dataset: Dataset, trials: pd.DataFrame) -> dict[str, str]:
    """Each id's file, relative to the page."""
    from readoutbench.files.stimuli import stimulus_code, write_stimulus

    def write(trial: Any) -> tuple[str, str]:
        sources = [dataset.source(name) for name in trial.stimuli]
        file = write_stimulus(folder / "stimuli" / stimulus_code(trial.id), sources, trial.frames, trial.fps)
        return trial.id, f"stimuli/{file.name}"

    (folder / "stimuli").mkdir()
    files = {}
    with progress("Writing stimuli", len(trials)) as advance:
        # In the order of their codes, so that not even the files' dates follow their labels.
        for name, file in prefetch(write, sorted(trials.itertuples(), key=lambda t: stimulus_code(t.id))):
            files[name] = file
            advance(1)
    return files


def _write_links(folder: Path, lists: int, answers: int) -> None:
    with (folder / "links.csv").open("w", encoding="utf-8", newline="") as stream:
        table = csv.writer(stream)
        table.writerow(["participant", "list", "link"])
        for number in range(lists * answers):
            person = f"p{number + 1:04}"
            own = number % lists + 1
            table.writerow([person, own, f"index.html?participant={person}&list={own}"])


def _check_counts(answers: int, trials: int, stimuli: int | None) -> None:
    counts = {"answers": answers, "trials": trials, "stimuli": 1 if stimuli is None else stimuli}
    for name, count in counts.items():
        if not isinstance(count, int) or count < 1:
            raise UserError(f"{name} is {count!r}; give a whole number from 1.")
    if answers > MOST_ANSWERS:
        raise UserError(f"answers is {answers:,}; the limit is {MOST_ANSWERS:,} for each stimulus.")


def _check_completion_url(address: str) -> None:
    if not re.fullmatch(r"https?://[^\s/]\S*", address, re.IGNORECASE):
        raise UserError(
            f"The completion URL {address!r} is not a web address; give all of it, starting with https://."
        )


def _wording(task: Task, settings: Settings) -> str:
    if task.needs_question and not settings.question:
        raise UserError('People need to be told what to answer; give its wording with --question "TEXT".')
    return question_of(task, settings)


def _trials(task: Task, dataset: Dataset, settings: Settings) -> pd.DataFrame:
    """The task's trials, each with a `group`, and at a rate that a screen can show."""
    table = task.trials(dataset, settings)
    groups = table.get("group", table["id"].map(dataset.table.set_index("id")["group"]))
    fps = table["fps"].fillna(1).mask(table["fps"] > SCREEN_FPS, SLOWED_FPS)
    return table.assign(group=groups.fillna(table["id"]), fps=fps)


def _practice_steps(practice: pd.DataFrame, files: dict[str, str]) -> list[dict[str, Any]]:
    """Each file with its right answer. A rating has none."""
    from readoutbench.experiment.responses import option
    from readoutbench.targets import target_of

    target = target_of(practice["label"])
    return [
        {"file": files[name], "right": asdict(option(answer)) if target.classes else None}
        for name, answer in zip(practice["id"], target.words(practice["label"]), strict=True)
    ]


def write_experiment(
    task: Any,
    out: str | Path,
    answers: int = 25,
    trials: int = 100,
    stimuli: int | None = None,
    datapipe: str | None = None,
    jspsych: str | Path | None = None,
    completion_url: str | None = None,
    scale: Sequence[int] | None = None,
    ends: Sequence[str] | None = None,
    **settings: Any,
) -> Path:
    """Write the experiment into the folder `out`, and return its page. Other keywords are `Settings` fields.

    Each test stimulus, or each of a balanced sample of `stimuli`, gets `answers` answers from people who do
    at most `trials` trials. `datapipe` is the id of a DataPipe experiment to send answers to. `jspsych` is a
    folder where npm has installed jsPsych, to copy it from. The last screen links to `completion_url`.
    An amount is rated from the first number of `scale` to the second, and `ends` are the words for those two.
    Files already in `out` are never replaced.
    """
    from readoutbench.experiment import lists
    from readoutbench.experiment.responses import responses_for
    from readoutbench.files.stimuli import data_tag
    from readoutbench.targets import target_of

    _check_counts(answers, trials, stimuli)
    if completion_url is not None:
        _check_completion_url(completion_url)
    page = Path(out).expanduser() / "index.html"
    if page.exists():
        raise UserError(f"{page} already exists, and may have been edited. Choose another folder.")
    found = find_task(task)
    chosen = Settings.of(**settings)
    wording = _wording(found, chosen)
    dataset = find_dataset(found, chosen)
    table = _trials(found, dataset, chosen)
    responses = responses_for(target_of(table["label"]), scale, ends)
    tests = lists.balanced(table[table["split"] == "test"], stimuli, chosen.seed)
    practice = lists.practice(table, PRACTICE_TRIALS, chosen.seed)
    dealt = lists.deal(tests, trials)
    lengths = tests["frames"].map(len)

    with drafted_folder(page.parent) as draft:
        assets = library.copied(Path(jspsych).expanduser(), draft) if jspsych else library.online()
        files = _write_stimuli(draft, dataset, table.loc[table["id"].isin([*tests["id"], *practice["id"]])])
        design = {
            "task": found.name,
            "data": data_tag(dataset),
            "prompt": wording,
            "responses": asdict(responses),
            "videos": bool(lengths.max() > 1),
            "loop": bool((lengths / tests["fps"]).max() < LOOP_UNDER_SECONDS),
            "practice": _practice_steps(practice, files),
            # Sorted, since they were dealt in the order of their labels.
            "lists": sorted(sorted(files[name] for name in names) for names in dealt),
            "checks": max(FEWEST_CHECKS, len(dealt[0]) // TRIALS_A_CHECK),
            "datapipe": {"address": DATAPIPE, "id": str(datapipe)} if datapipe else None,
            "not_text": NOT_TEXT.pattern,
            **TIMES,
        }
        # A browser carries on only with an attempt at this very design.
        write_page(draft, design | {"digest": digest(design)}, assets, completion_url)
        _write_links(draft, len(dealt), answers)

    say(f"{len(dealt) * answers:,} people are needed, with up to {len(dealt[0])} test trials each.")
    say("Edit the consent text in index.html, and give each person a link from links.csv.")
    if practice.empty:
        say(f"There is no practice: {dataset.name} has no training trials with every answer.")
    if datapipe:
        say("In DataPipe, enable data collection.")
    if datapipe and len(dealt) > 1:
        say(f"If all get one link, as on Prolific, also have it assign {len(dealt)} conditions.")
    if completion_url and not datapipe:
        say("Without --datapipe nothing is sent: each person must download their file and give it to you.")
    return page
