"""A static browser experiment that asks people a task's question, about the stimuli that models get."""

from __future__ import annotations

import csv
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Any

from readoutbench.errors import UserError
from readoutbench.experiment import jspsych as library
from readoutbench.files.folders import drafted_folder
from readoutbench.prefetch import prefetch
from readoutbench.progress import progress, say
from readoutbench.registry import find_task
from readoutbench.registry.data import find_dataset
from readoutbench.registry.entry_points import summary
from readoutbench.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

    from readoutbench.datasets import Dataset

DATAPIPE = "https://pipe.jspsych.org/api"
PRACTICE_TRIALS = 8
TRIALS_A_CHECK = 25
FEWEST_CHECKS = 4
FIXATION_MS = 500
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


def _write_page(folder: Path, design: dict[str, Any], assets: dict[str, str | None]) -> None:
    import jinja2

    templates = jinja2.Environment(loader=jinja2.PackageLoader(__name__), autoescape=True)
    page = templates.get_template("index.html").render(design=design, assets=assets)
    (folder / "index.html").write_text(page, encoding="utf-8")
    script = resources.files(__name__) / "templates" / "experiment.js"
    (folder / "experiment.js").write_bytes(script.read_bytes())


def _write_links(folder: Path, lists: int, answers: int) -> None:
    with (folder / "links.csv").open("w", encoding="utf-8", newline="") as stream:
        table = csv.writer(stream)
        table.writerow(["participant", "list", "link"])
        for number in range(lists * answers):
            person = f"p{number + 1:04}"
            own = number % lists + 1
            table.writerow([person, own, f"index.html?participant={person}&list={own}"])


def write_experiment(
    task: Any,
    out: str | Path,
    answers: int = 25,
    trials: int = 100,
    stimuli: int | None = None,
    datapipe: str | None = None,
    jspsych: str | Path | None = None,
    **settings: Any,
) -> Path:
    """Write the experiment into the folder `out`, and return its page. Other keywords are `Settings` fields.

    Each test stimulus, or each of a balanced sample of `stimuli`, gets `answers` answers from people who do
    at most `trials` trials. `datapipe` is the id of a DataPipe experiment to send answers to. `jspsych` is a
    folder where npm has installed jsPsych, to copy it from. Files already in `out` are never replaced.
    """
    from readoutbench.experiment import lists
    from readoutbench.files.stimuli import data_tag

    for name, count in {
        "answers": answers,
        "trials": trials,
        "stimuli": 1 if stimuli is None else stimuli,
    }.items():
        if not isinstance(count, int) or count < 1:
            raise UserError(f"{name} is {count!r}; give a whole number from 1.")
    if answers > MOST_ANSWERS:
        raise UserError(f"answers is {answers:,}; the limit is {MOST_ANSWERS:,} for each stimulus.")
    page = Path(out).expanduser() / "index.html"
    if page.exists():
        raise UserError(f"{page} already exists, and may have been edited. Choose another folder.")
    found = find_task(task)
    chosen = Settings.of(**settings)
    dataset = find_dataset(found, chosen)
    table = found.trials(dataset, chosen)
    table = table.assign(fps=table["fps"].fillna(1).mask(table["fps"] > SCREEN_FPS, SLOWED_FPS))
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
            "prompt": found.prompt or summary(getattr(found, "given", found)),
            "videos": bool(lengths.max() > 1),
            "loop": bool((lengths / tests["fps"]).max() < LOOP_UNDER_SECONDS),
            "practice": [{"file": files[one.id], "yes": bool(one.label)} for one in practice.itertuples()],
            # Sorted, since they were dealt in the order of their labels.
            "lists": sorted(sorted(files[name] for name in names) for names in dealt),
            "checks": max(FEWEST_CHECKS, len(dealt[0]) // TRIALS_A_CHECK),
            "fixation_ms": FIXATION_MS,
            "datapipe": {"address": DATAPIPE, "id": str(datapipe)} if datapipe else None,
        }
        _write_page(draft, design, assets)
        _write_links(draft, len(dealt), answers)
    say(f"{len(dealt) * answers:,} people are needed, with up to {len(dealt[0])} test trials each.")
    say("Edit the consent text in index.html, and give each person a link from links.csv.")
    if practice.empty:
        say(f"There is no practice: {dataset.name} has no training trials with both answers.")
    return page
