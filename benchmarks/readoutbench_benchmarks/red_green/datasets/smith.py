"""The scenes that people saw in two experiments, redrawn from their files, with the people's answers."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from readoutbench import Dataset, Settings
from readoutbench.datasets import Source
from readoutbench_benchmarks.red_green import physics, states
from readoutbench_benchmarks.red_green.datasets import bounces, smith_files
from readoutbench_benchmarks.red_green.datasets.smith_files import NAME, read_table
from readoutbench_benchmarks.red_green.drawing import Film

VERSION = f"1.{bounces.VERSION}"  # new generated scenes change its scores too
GLIMPSE_SECONDS = 0.5
# In `tracking`, people's keys are counted every tenth of a second. These three are in such tenths.
FIRST_MOMENT = 10
BETWEEN_MOMENTS = 5
BEFORE_THE_END = 5
FEWEST_PEOPLE = 20
TINY_STEP = 12  # the tiny size has every twelfth scene


def _simulated_share(rows: pd.DataFrame) -> pd.Series:
    return rows["PRed"] / (rows["PRed"] + rows["PGreen"])


def _glimpses() -> pd.DataFrame:
    """People saw the start of a scene, and answered once."""
    rows = read_table(smith_files.GLIMPSE_SCENES).join(smith_files.read_glimpse_counts(), on="Trial")
    return pd.DataFrame(
        {
            "id": rows["Trial"],
            "scenario": "glimpse",
            "group": rows["Trial"],
            "label": rows["Goal"] == "R",
            "seconds": GLIMPSE_SECONDS,
            "human_yes": rows["red"] / rows["n"],
            "human_n": rows["n"],
            "authors_simulation": _simulated_share(rows),
        }
    )


def _tracked_moments() -> pd.DataFrame:
    """People held a key for red or for green, or neither, while the ball moved."""
    goals = read_table(smith_files.TRACKING_SCENES).set_index("Trial")["Goal"]
    rows = read_table(smith_files.TRACKING_ANSWERS)
    moment = (10 * rows["Time"]).round().astype(int)
    end = moment.groupby(rows["Trial"]).transform("max")
    people = rows["EmpRed"] + rows["EmpGreen"]
    table = pd.DataFrame(
        {
            "id": rows["Trial"] + "@" + (moment / 10).astype(str),
            "scenario": "tracking",
            "group": rows["Trial"],
            "label": rows["Trial"].map(goals) == "R",
            "seconds": moment / 10,
            "human_yes": rows["EmpRed"] / people,
            "human_n": people,
            "authors_simulation": _simulated_share(rows),
        }
    )
    in_time = (moment % BETWEEN_MOMENTS == 0) & moment.between(FIRST_MOMENT, end - BEFORE_THE_END)
    return table[in_time & (people >= FEWEST_PEOPLE)]


def tested(settings: Settings) -> Dataset:
    """The test stimuli alone. Each is a scene from its start up to a moment."""
    table = pd.concat([_glimpses(), _tracked_moments()], ignore_index=True)
    names, scenes = smith_files.read_scenes()
    if settings.size == "tiny":
        table = table[table["group"].isin(names[::TINY_STEP])].reset_index(drop=True)
    scene_rows = names.get_indexer(table["group"])
    seconds = table.pop("seconds").to_numpy()
    n_frames = 1 + np.round(seconds * physics.FPS).astype(int)
    last_moments = physics.fly(scenes.take(scene_rows), seconds).end
    table = table.assign(split="test", n_frames=n_frames, fps=physics.FPS, **states.as_columns(last_moments))

    paths = physics.paths(scenes, n_frames.max())
    films = {
        name: Film(scenes.boxes[row], paths[row, :count])
        for name, row, count in zip(table["id"], scene_rows, n_frames, strict=True)
    }
    return Dataset(
        NAME,
        VERSION,
        table,
        films.__getitem__,
        ranked=settings.size != "tiny",
        conditions={"size": settings.size},
        facts=states.FACTS,
    )


def load(settings: Settings) -> Dataset:
    """The training and validation stimuli are those of `bounces`, and so are their cached features."""
    people = tested(settings)
    generated = bounces.load(settings)
    learned_from = generated.table[generated.table["split"] != "test"].drop(columns="noisy_simulator")
    tested_ids = set(people.table["id"])

    def source(name: str) -> Source:
        return (people if name in tested_ids else generated).source(name)

    return replace(
        people,
        table=pd.concat([people.table, learned_from], ignore_index=True),
        source=source,
        unlabelled=generated.for_training,
        search=generated.search,
        searched_on=bounces.FULL_NAME,
    )
