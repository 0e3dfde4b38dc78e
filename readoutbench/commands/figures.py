"""A result's figures: its layers, its worst mistakes, where its readout looked, and its task's own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from readoutbench.analysis.collecting import Source, checked
from readoutbench.analysis.mistakes import Mistake, mistakes
from readoutbench.analysis.rows import Row
from readoutbench.analysis.wording import plain
from readoutbench.commands.recorded import recorded
from readoutbench.datasets import Dataset
from readoutbench.errors import UserError, unknown
from readoutbench.figures.people import has_people, plot_people
from readoutbench.figures.plots import plot_ladder, plot_layers
from readoutbench.figures.sheets import Strip, look_panels, save_strips, trial_panels
from readoutbench.progress import say
from readoutbench.protocols import Task
from readoutbench.registry import find_task
from readoutbench.registry.data import find_dataset, find_provider
from readoutbench.results import Result
from readoutbench.settings import Settings

DATA_SETTINGS = ("data", "size", "renderer", "data_option", "protocol")


def _stimuli(result: Result, task: Task, run: Mapping[str, Any]) -> tuple[Dataset, dict[str, Any]]:
    """The dataset that was scored, and its trials by id."""
    settings = Settings.of(**{name: run[name] for name in DATA_SETTINGS if name in run})
    dataset = find_dataset(task, settings)
    scored = find_provider(task, settings).labels(settings) if result.run.action == "score" else dataset
    trials = {str(trial["id"]): trial for trial in task.trials(dataset, settings).to_dict("records")}
    if (scored.name, scored.version) != (result.data, result.data_version):
        raise UserError(
            f"It was scored on {result.data}, version {result.data_version}, "
            f"and {scored.name}, version {scored.version}, is here."
        )
    if not trials.keys() >= set(map(str, result.items["id"])):
        raise UserError(f"Its items are not all among the trials of {dataset.name}.")
    return dataset, trials


def _words(mistake: Mistake) -> list[str]:
    return [mistake.id, mistake.verdict, *(f"{name}: {plain(fact)}" for name, fact in mistake.facts.items())]


def _sheets(result: Result, task: Task, run: Mapping[str, Any], title: str, folder: Path) -> Iterator[Path]:
    kinds = mistakes(Row.of([result]))
    if not kinds:
        say(f"{title} has no mistakes to draw.")
        return
    dataset, trials = _stimuli(result, task, run)
    seen = result.seen
    if seen and any(seen.usual_frames):
        title += f". The model saw {seen.phrase()}."

    def frames_of(stimulus: str) -> list[int]:
        return seen.frames_of(stimulus) if seen else []

    for kind in kinds:
        strips = [
            Strip(trial_panels(dataset, trials[one.id], frames_of(one.id)), _words(one)) for one in kind.worst
        ]
        name = "mistakes-against-people" if kind.against_people else "mistakes"
        yield save_strips(folder / f"{name}.png", f"{title}\n{kind.title}. {kind.caption}", strips)

    # A library's own transform crops, so that places in the model's input are not places in the frame.
    placed = result.origin.get("transform") != "library"
    looks = [look for look in result.details.get("looks", ()) if look["cells"] and placed]
    if not looks:
        say(f"{title} has no attention to places in the frame, so where it looked is not drawn.")
        return
    strips = []
    for look in looks:
        truth = "yes" if trials[look["id"]]["label"] else "no"
        weight = sum(cell[3] for cell in look["cells"])
        words = [look["id"], f"Wrong: the answer is {truth}."]
        words.append(f"Its {len(look['cells'])} heaviest tokens have {weight:.0%} of the attention.")
        strips.append(Strip(look_panels(dataset, trials[look["id"]], look, frames_of(look["id"])), words))
    caption = (
        f"Where it looked in layer {result.layer}. Within a row, a ring's area is its token's attention."
    )
    yield save_strips(folder / "looks.png", f"{title}\n{caption}", strips)


def draw_figures(result: Source, out: str | Path, run_code: bool = False, **given: Any) -> list[Path]:
    """Draw the figures of a result, or of its file, into a folder as PNG and PDF. Returns the files.

    The task and the dataset are found again from the result. Where they were live objects or have moved, give
    `task`, `data` or `data_option`. A Python file that the result names is run only with `run_code`.
    """
    for name in given.keys() - {"task", *DATA_SETTINGS}:
        raise unknown("keyword", name, ["task", *DATA_SETTINGS])
    result = checked(result)
    folder = Path(out)
    folder.mkdir(parents=True, exist_ok=True)
    title = f"{result.rep} on {result.task} ({result.data})"
    if result.run.action == "run":
        title += f", {result.readout.name} readout"
    ladders = {f"{result.task} on {result.data}": result.search, result.rep: result.curve}
    paths = [plot_ladder(one, name, folder) for name, one in ladders.items() if one and one.rungs]
    if result.layers or result.layer:
        paths.append(plot_layers(result, title, folder))
    if has_people(result):
        paths.append(plot_people(result, title, folder))
    try:
        task = find_task(recorded(result, given, run_code, ["task"])["task"])
        if task.version != result.task_version:
            raise UserError(
                f"It is of version {result.task_version} of the task, and {task.version} is here."
            )
        paths += task.figures(result, folder)
        for path in _sheets(result, task, recorded(result, given, run_code, ["data"]), title, folder):
            paths.append(path)
    except UserError as error:
        say(f"Not all figures of {title} are drawn. {error}")
    files = []
    for path in map(Path, paths):
        files += [path, path.with_suffix(".pdf")]
    return [file for file in dict.fromkeys(files) if file.exists()]
