"""People's answers about a dataset's stimuli, and matching other people's names to our ids."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path, PureWindowsPath

import pandas as pd

from readoutbench.datasets import Dataset
from readoutbench.errors import UserError, some
from readoutbench.evaluation.declaration import Declaration
from readoutbench.files.stimuli import data_tag, stimulus_code
from readoutbench.files.studies import responses
from readoutbench.files.studies.participants import settle_sessions
from readoutbench.files.studies.reading import read_trials
from readoutbench.files.studies.roles import STIMULUS_SUFFIXES
from readoutbench.files.studies.trials import CORRECTNESS, LOGGED, Request, Trials
from readoutbench.progress import say
from readoutbench.registry.entry_points import installed
from readoutbench.settings import Settings
from readoutbench.targets import Choice, target_of

FLAG = "--humans-option"
# jsPsych logs a video as a JSON list, and often a picture as the HTML round it.
SUFFIX = "|".join(map(re.escape, STIMULUS_SUFFIXES))
QUOTED_FILE = re.compile(rf"""["']([^"'<>]+(?:{SUFFIX}))["']""", re.IGNORECASE)


@dataclass(frozen=True)
class Answers:
    means: (
        pd.DataFrame
    )  # by test id: `n`, how many people, and `yes`, their share of yes or their mean rating
    each: pd.DataFrame | None = None  # (test ids, people): 1 or 0, an option's place, a rating, or NaN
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
        trials.refuse(
            ~given.isin(known),
            f"the task must be one of {', '.join(known)}. If the column means something else, give "
            f"{trials.give('ignore', 'task')}",
        )
        trials.leave_out(given != task, "for another task")
    else:
        trials.unused["task"] = given
        trials.unused_titles.add("task")


def _refuse_other_data(trials: Trials, dataset: Dataset) -> None:
    ours = data_tag(dataset).lstrip("'")
    theirs = trials.rows["shown_data"]
    other = theirs.notna() & ~theirs.isin([ours, f"'{ours}"])
    if other.any():
        trials.refuse(
            other,
            f"people saw {theirs[other].iloc[0]!r}, and this run has {ours!r}. Use that dataset or, if the "
            f"stimuli are the same, give {trials.give('shown_data')}",
        )


def _shown_names(rows: pd.DataFrame) -> pd.Series:
    """What each trial showed: one name, or `left | right`."""
    names = rows.reindex(columns=["stimulus", "left", "right"]).astype(object).fillna("")
    files = {name: " | ".join(QUOTED_FILE.findall(name)[:2]) or name for name in set(names["stimulus"])}
    return names["stimulus"].map(files).where(names["left"] == "", names["left"] + " | " + names["right"])


def given_trials(
    task: str,
    dataset: Dataset,
    settings: Settings,
    shown: Sequence[Mapping[str, str]],
    optional: Mapping[str, str],
    timed: bool,
) -> Trials | None:
    """The trials of `--humans`, each with the `name` of what it showed. None if all are for other tasks.

    `shown`, `optional` and `timed` are those of a `Request`.
    """
    path = Path(str(settings.humans)).expanduser()
    optional = {**optional, "task": "text", "shown_data": "text"}
    trials = read_trials(path, Request(settings.humans_option, FLAG, shown, optional, timed))
    if "task" in trials.rows:
        _keep_task(trials, task)
    if trials.rows.empty:
        say(f"{path} has answers only to other tasks than {task}, so they are not used.")
        return None
    if "shown_data" in trials.rows:
        _refuse_other_data(trials, dataset)
    settle_sessions(trials)
    trials.rows["name"] = _shown_names(trials.rows)
    return trials


def keep_known(trials: Trials, ids: pd.Series, wanted: Sequence[str]) -> None:
    """Give each row its `id`, and leave out those that have none. `wanted` are the ids that could match."""
    strange = trials.rows.loc[ids.isna(), "name"].unique()
    if ids.isna().all():
        raise UserError(
            f"{trials.path} names no test stimulus: it has {some(repr(name[:60]) for name in strange[:3])}, "
            f"and the dataset has {some(wanted, 2)}. Check --data and --size, or name the column with "
            f"{FLAG} stimulus=COLUMN."
        )
    # A screen's text, or a folder's name, may say who someone is.
    files = [PureWindowsPath(name).name for name in strange if name.lower().endswith(STIMULUS_SUFFIXES)]
    examples = f", such as {some(files[:3])}" if files else ""
    trials.rows["id"] = ids
    trials.leave_out(ids.isna(), f"about stimuli outside the test set{examples}")


def coverage(answered: pd.Series, ids: Sequence[str]) -> str:
    """How many of the ids have answers, and how many each has."""
    counts = answered[answered.isin(ids)].value_counts()
    each = f", with {counts.min()} to {counts.max()} each (median {counts.median():g})" if len(counts) else ""
    return f"Answers cover {len(counts):,} of {len(ids):,} test stimuli{each}."


def _in_own_form(task: Declaration, dataset: Dataset, settings: Settings) -> Trials | None:
    """The trials of `--humans`, if they are in a form that the task reads itself."""
    path = Path(str(settings.humans)).expanduser()
    read = task.read_answers(path, dataset)
    if not read:
        return None
    unused = settings.humans_option.keys() - {"below_chance"}
    if unused:
        raise UserError(f"{path} is read by {task.name}'s own rules; leave out {FLAG} {some(unused)}.")
    rows, note = read
    rows = rows.assign(name=rows["stimulus"], response=rows["response"].astype(str), file=str(path))
    rows = rows.assign(row=rows.index, separator="", is_position=False).reset_index(drop=True)
    return Trials(
        path, settings.humans_option, FLAG, rows, notes=[note], people=rows["participant"].nunique()
    )


def _given(task: Declaration, dataset: Dataset, settings: Settings, split: str) -> Answers | None:
    labels = dataset.table.set_index("id")["label"]
    target = target_of(labels)
    rated = "answers" in settings.humans_option or not target.classes
    trials = _in_own_form(task, dataset, settings)
    if trials is None:
        of_ratings = {role: kind for role, kind in LOGGED.items() if role not in CORRECTNESS}
        optional = of_ratings if rated else LOGGED | {"label": "text"}
        trials = given_trials(task.name, dataset, settings, [{"stimulus": "text"}], optional, timed=False)
    if trials is None:
        return None
    ids = stimulus_ids(task, trials.rows["name"], dataset, split)
    if ids.isna().all() and split != "test":
        return None
    keep_known(trials, ids, dataset.ids(split))

    if rated:
        said = responses.ratings(trials)
    elif isinstance(target, Choice):
        said = responses.choices(trials, labels, target.options)
    else:
        said = responses.yes_or_no(trials, labels)
    rows = pd.DataFrame({"stimulus": trials.rows["id"], "participant": trials.who(), "response": said})
    notes = [*trials.account(), coverage(rows["stimulus"], dataset.ids(split))]
    return _from_participants(rows, notes, rated and bool(target.classes))


def _from_participants(rows: pd.DataFrame, notes: Sequence[str] = (), rated: bool = False) -> Answers:
    each = rows.astype({"response": float}).pivot(index="stimulus", columns="participant", values="response")
    means = pd.DataFrame({"yes": each.mean(axis=1), "n": each.count(axis=1)})
    return Answers(means, each, tuple(notes), rated)


def find_answers(
    task: Declaration, dataset: Dataset, settings: Settings, split: str = "test"
) -> Answers | None:
    """Those of `--humans`, or else the dataset's own: its `responses`, or `human_yes` and `human_n`."""
    given = _given(task, dataset, settings, split) if settings.humans else None
    if given:
        return given
    rows = dataset.extras.get("responses")
    if rows is not None:
        rows = rows[rows["stimulus"].isin(dataset.ids(split))]
        return _from_participants(rows) if len(rows) else None
    table = dataset.table[dataset.table["split"] == split].set_index("id")
    means = table.reindex(columns=["human_yes", "human_n"]).astype(float).dropna(subset="human_yes")
    return Answers(means.set_axis(["yes", "n"], axis=1)) if len(means) else None
