"""People's answers about a dataset's stimuli, and matching other people's names to our ids."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from readoutbench.datasets import Dataset
from readoutbench.errors import UserError, some
from readoutbench.evaluation.declaration import Declaration
from readoutbench.files.images import IMAGE_SUFFIXES
from readoutbench.files.screening import screen_answers
from readoutbench.files.stimuli import data_tag, stimulus_code
from readoutbench.files.trials import LOGGED, Trials, read_trials
from readoutbench.files.videos import VIDEO_SUFFIXES
from readoutbench.progress import say
from readoutbench.registry.entry_points import installed
from readoutbench.settings import Settings

FLAG = "--humans-option"
# jsPsych logs a video as a JSON list, and often a picture as the HTML round it.
SUFFIX = "|".join(map(re.escape, IMAGE_SUFFIXES + VIDEO_SUFFIXES))
QUOTED_FILE = re.compile(rf"""["']([^"'<>]+(?:{SUFFIX}))["']""", re.IGNORECASE)


@dataclass(frozen=True)
class Answers:
    means: pd.DataFrame  # by test id: `yes`, a share, and `n`, how many people
    each: pd.DataFrame | None = None  # (test ids, participants): 1, 0 or NaN
    notes: tuple[str, ...] = ()
    rated: bool = False  # whether people rated a question that has classes


def match_ids(names: pd.Series, ids: Sequence[str], short_name: Callable[[str], str]) -> pd.Series:
    """The id that each name means, or NaN: the id, its code, or the id with another folder or extension."""
    short = pd.Series(list(ids), index=[short_name(one) for one in ids], dtype=object)
    known = short[~short.index.duplicated(keep=False)].to_dict()
    exact = {name: one for one in ids for name in (stimulus_code(one), one)}
    return names.map({name: exact.get(name) or known.get(short_name(name)) for name in set(names)})


def stimulus_ids(task: Declaration, names: pd.Series, dataset: Dataset, split: str = "test") -> pd.Series:
    """The id in a split that each name means, or NaN. An id of another split never means one of this."""
    others = dataset.table.loc[dataset.table["split"] != split, "id"]
    return match_ids(names, dataset.ids(split), task.short_name).where(~names.isin(others))


def _keep_task(trials: Trials, task: str) -> None:
    """A column `task` may name our tasks. In logs, which have times, the title often means something else."""
    known = sorted({task, *installed("task").names})
    given = trials.rows["task"]
    like_ours = any(get_close_matches(name.lower(), known, cutoff=0.7) for name in given.dropna().unique())
    if like_ours or "rt" not in trials.rows:
        trials.refuse(~given.isin(known), f"the task must be one of {', '.join(known)}")
        trials.leave_out(given != task, "for another task")


def given_trials(
    task: str, dataset: Dataset, settings: Settings, shown: Sequence[Mapping[str, str]], timed: bool
) -> Trials | None:
    """The trials of `--humans`, each with the `name` of what it showed. None if all are for other tasks."""
    path = Path(str(settings.humans)).expanduser()
    optional = LOGGED | {"task": "text", "shown_data": "text"}
    trials = read_trials(path, settings.humans_option, FLAG, shown, optional, timed=timed)
    if "task" in trials.rows:
        _keep_task(trials, task)
    rows = trials.rows
    if rows.empty:
        say(f"{path} has answers only to other tasks than {task}, so they are not used.")
        return None
    ours = data_tag(dataset)
    theirs = rows.get("shown_data", pd.Series(None, rows.index, object))
    other = theirs.notna() & ~theirs.isin([ours, ours.lstrip("'")])
    if other.any():
        trials.refuse(
            other,
            f"people saw {theirs[other].iloc[0]!r}, and this run has {ours!r}. Use that dataset or, if the "
            f"stimuli are the same, give {FLAG} shown_data=",
        )
    names = rows.reindex(columns=["stimulus", "left", "right"]).astype(object).fillna("")
    single = names["stimulus"].map(lambda name: " | ".join(QUOTED_FILE.findall(name)[:2]) or name)
    trials.rows = rows.assign(name=single.where(names["left"] == "", names["left"] + " | " + names["right"]))
    return trials


def keep_known(trials: Trials, ids: pd.Series, wanted: Sequence[str]) -> None:
    """Give each row its `id`, and leave out those that have none. `wanted` are the ids that could match."""
    strange = some(repr(name[:60]) for name in trials.rows.loc[ids.isna(), "name"].unique()[:3])
    if ids.isna().all():
        raise UserError(
            f"{trials.path} names no test stimulus: it has {strange}, and the dataset has {some(wanted, 2)}. "
            f"Check --data and --size, or name the column with {FLAG} stimulus=COLUMN."
        )
    trials.rows = trials.rows.assign(id=ids)
    trials.leave_out(ids.isna(), f"about stimuli outside the test set, such as {strange}")


def coverage(answered: pd.Series, ids: Sequence[str]) -> str:
    """How many of the ids have answers, and how many each has."""
    counts = answered[answered.isin(ids)].value_counts()
    each = f", with {counts.min()} to {counts.max()} each (median {counts.median():g})" if len(counts) else ""
    return f"Answers cover {len(counts):,} of {len(ids):,} test stimuli{each}."


def _given(task: Declaration, dataset: Dataset, settings: Settings, split: str) -> Answers | None:
    path = Path(str(settings.humans)).expanduser()
    trials: Trials | None
    if own := task.read_answers(path, dataset):
        if unused := settings.humans_option.keys() - {"below_chance"}:
            raise UserError(f"{path} is read by {task.name}'s own rules; leave out {FLAG} {some(unused)}.")
        rows = own[0].assign(name=own[0]["stimulus"], response=own[0]["response"].astype(str), file=str(path))
        people = rows["participant"].nunique()
        trials = Trials(
            path, settings.humans_option, FLAG, rows.assign(row=rows.index), notes=[own[1]], people=people
        )
    elif not (trials := given_trials(task.name, dataset, settings, [{"stimulus": "text"}], timed=False)):
        return None
    ids = stimulus_ids(task, trials.rows["name"], dataset, split)
    if ids.isna().all() and split != "test":
        return None
    keep_known(trials, ids, dataset.ids(split))
    screen_answers(trials, trials.rows["id"].map(dataset.table.set_index("id")["label"]).astype(bool))
    rows = pd.DataFrame(
        {"stimulus": trials.rows["id"], "participant": trials.who(), "response": trials.rows["yes"]}
    )
    return _from_participants(rows, [*trials.account(), coverage(rows["stimulus"], dataset.ids(split))])


def _from_participants(rows: pd.DataFrame, notes: Sequence[str] = ()) -> Answers:
    each = rows.astype({"response": float}).pivot(index="stimulus", columns="participant", values="response")
    return Answers(pd.DataFrame({"yes": each.mean(axis=1), "n": each.count(axis=1)}), each, tuple(notes))


def find_answers(
    task: Declaration, dataset: Dataset, settings: Settings, split: str = "test"
) -> Answers | None:
    """Those of `--humans`, or else the dataset's own: its `responses`, or `human_yes` and `human_n`."""
    if settings.humans and (given := _given(task, dataset, settings, split)):
        return given
    rows = dataset.extras.get("responses")
    if rows is not None:
        rows = rows[rows["stimulus"].isin(dataset.ids(split))]
        return _from_participants(rows) if len(rows) else None
    table = dataset.table[dataset.table["split"] == split].set_index("id")
    means = table.reindex(columns=["human_yes", "human_n"]).astype(float).dropna(subset="human_yes")
    return Answers(means.set_axis(["yes", "n"], axis=1)) if len(means) else None
