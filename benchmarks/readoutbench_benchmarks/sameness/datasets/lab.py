"""A lab's own experiment: a folder of pictures, with a `pairs.csv` or a file for each participant."""

from __future__ import annotations

import posixpath
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd

from readoutbench.cache import digest
from readoutbench.datasets import Dataset, table_digest
from readoutbench.errors import UserError, some
from readoutbench.evaluation.answers import coverage, given_trials, keep_known, match_ids
from readoutbench.files.cells import FLAGS, one_spelling
from readoutbench.files.images import ImageSource, common_background
from readoutbench.files.listings import size_notes
from readoutbench.files.studies.correctness import SPOKEN, check_labels
from readoutbench.files.studies.participants import settle_sessions
from readoutbench.files.studies.reading import read_trials
from readoutbench.files.studies.times import refuse_unused_times, screen_times
from readoutbench.files.studies.trials import LOGGED, Request, Trials
from readoutbench.files.tables import NoTable, find_table
from readoutbench.files.unused import joins_groups, varies_within
from readoutbench.settings import Settings
from readoutbench_benchmarks.sameness.datasets.experiments import experiment
from readoutbench_benchmarks.sameness.datasets.pairs import PAIR_COLUMNS, pairs_and_responses

COLUMNS = {"left": "text", "right": "text", "angle": "number", "same": "flag"}
OPTIONAL = LOGGED | {"object": "text", "axis": "text"}
LOGGED_COLUMNS = ["id", "rt_ms", "correct", "participant", "trial"]
MAX_PAIRS = 5000
MAX_ANGLES = 100


def _file_names(trials: Trials, side: str) -> pd.Series:
    column = trials.rows[side]
    spelt = one_spelling(column)
    names = column.map({name: posixpath.normpath(spelt[name].replace("\\", "/")) for name in spelt})
    outside = [name for name in names.unique() if PureWindowsPath(name).anchor or name.split("/")[0] == ".."]
    trials.refuse(names.isin(outside), f"{side} lies outside the folder. Name it relative to the folder")
    return names


def _objects(trials: pd.DataFrame) -> pd.Series:
    """Pictures that same pairs link are one object, named after its first. A pair's is that of its left."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    names, ends = np.unique(trials[["left", "right"]].to_numpy(str), return_inverse=True)
    ends = ends.reshape(-1, 2)
    links = ends[trials["same"].to_numpy()]
    graph = coo_array((np.ones(len(links)), tuple(links.T.astype(np.int32))), shape=(len(names),) * 2)
    component = connected_components(graph, directed=False)[1]
    first = np.unique(component, return_index=True)[1]
    return pd.Series(names[first[component[ends[:, 0]]]], trials.index)


def _pairs(trials: Trials) -> None:
    """Check what the rows say was shown, and add each one's pair `id`, `group` and `axis`."""
    rows = trials.rows
    path = trials.path
    for side in ("left", "right"):
        rows[side] = _file_names(trials, side)
    rows["id"] = rows["left"] + " | " + rows["right"]
    if not rows["angle"].between(0, 180).all():
        trials.notes.append("Angles outside 0 to 180 degrees count as the shorter turn: 240 is 120.")
    rows["angle"] = ((rows["angle"] + 180) % 360 - 180).abs().round(6)

    for name, most, fix in (("id", MAX_PAIRS, "Split it"), ("angle", MAX_ANGLES, "Round them into bins")):
        count = rows[name].nunique()
        if count > most:
            things = "pairs" if name == "id" else "angles"
            raise UserError(f"{path} has {count:,} different {things}, and the limit is {most:,}. {fix}.")
    for name in rows.columns.intersection(["object", "axis"]):
        trials.refuse(rows[name].isna(), f"{name} is missing. Fill it in, or remove the column")
        rows[name] = rows[name].map(one_spelling(rows[name], loosely=True))
    trials.refuse(
        (rows["left"] == rows["right"]) & ((rows["angle"] > 0) | ~rows["same"]),
        "one file is on both sides of a turned or different pair. Save each picture as it was shown",
    )
    for name in rows.columns.intersection(["angle", "same", "object", "axis"]):
        differs = rows[name] != rows.groupby("id")[name].transform("first")
        trials.refuse(
            differs, f"{name} differs from an earlier row with the same two pictures. Make them agree"
        )
    if not rows["same"].any():
        raise UserError(f"{path} has no same pair, and those are what is timed. Check the column same.")
    if "object" not in rows:
        trials.notes.append("No objects are named, so pictures that same pairs link count as one object.")
    rows["group"] = rows["object"] if "object" in rows else _objects(rows)
    rows["axis"] = rows.get("axis", "all")


def _refuse_groupings(trials: Trials) -> None:
    """An unused column that sorts the pairs into sets may name their objects, or their axes."""
    rows = trials.rows
    conditions = rows.groupby(["angle", "same", "axis"]).ngroup()

    def groups_pairs(cells: pd.Series) -> bool:
        return not varies_within(cells, rows["id"]) and joins_groups(cells, rows["group"], [conditions])

    trials.refuse_unused(groups_pairs, "it groups the pairs", "object", "axis")


def _sources(folder: Path, rows: pd.DataFrame, grey: str | None) -> dict[str, ImageSource]:
    files = sorted({*rows["left"], *rows["right"]})
    missing = [file for file in files if not (folder / file).is_file()]
    if missing:
        raise UserError(
            f"{folder}: trials name pictures that are not in its folder: {some(missing)}. Check the names."
        )
    if grey is not None and not (grey.isdecimal() and int(grey) < 256):
        raise UserError(f"The background is {grey!r}; give a grey level from 0 to 255.")
    background = int(grey) if grey else common_background(folder / file for file in files)
    # White is what each picture gets by itself, unless the user has asked for it.
    return {
        file: ImageSource(folder / file, None if background == 255 and not grey else background)
        for file in files
    }


def load(folder: Path, settings: Settings) -> Dataset:
    path = find_table(folder, "pairs") or folder
    request = Request(settings.data_option, "--data-option", [COLUMNS], OPTIONAL, True, ["background"])
    try:
        trials = read_trials(path, request)
    except NoTable as cause:
        raise UserError(f"{cause} The folder needs a pairs.csv, or a file for each participant.") from None
    settle_sessions(trials)
    _pairs(trials)
    _refuse_groupings(trials)
    if "rt" in trials.rows:
        notes = screen_times(trials, trials.rows["same"])
    elif settings.humans:
        notes = trials.remarks()
    else:
        refuse_unused_times(trials)
        notes = [
            *trials.remarks(),
            "The pairs have no response times. For human scores, add rt_ms or --humans.",
        ]
    notes += size_notes(settings.size)
    sources = _sources(folder, trials.rows, settings.data_option.get("background"))
    # Copies of one picture count once in the fits.
    first: dict[str, str] = {}
    original = {file: first.setdefault(source.digest, file) for file, source in sources.items()}
    rows = trials.rows.filter([*LOGGED_COLUMNS, *PAIR_COLUMNS[1:]])
    rows = rows.assign(**{side: rows[side].map(original) for side in ("left", "right")})
    version = digest(first, [table_digest(table) for table in pairs_and_responses(rows).values()])[:12]
    return experiment(folder.resolve().name, version, rows, sources.__getitem__, settings, notes)


def _short(name: str) -> str:
    """A pair's name without its pictures' folders."""
    return " | ".join(PureWindowsPath(picture).name for picture in name.split(" | "))


def with_humans(dataset: Dataset, table: pd.DataFrame, settings: Settings) -> Dataset:
    """Any dataset of pairs, with the times of `--humans` in place of its own. `table` is its `trials`."""
    shown = table.query("split == 'test'").set_index("id")["label"]
    sides = [{"left": "text", "right": "text"}, {"stimulus": "text"}]
    trials = given_trials("sameness", dataset, settings, sides, LOGGED | {"same": "text"}, timed=True)
    if not trials:
        return dataset
    if "rt" not in trials.rows:
        raise trials.lacking("response times", "rt")
    keep_known(trials, match_ids(trials.rows["name"], list(shown.index), _short), list(shown.index))
    truth = trials.rows["id"].map(shown).astype(bool)
    check_labels(trials, "same", FLAGS | SPOKEN, truth)
    notes = screen_times(trials, truth)
    logged = trials.rows.filter(LOGGED_COLUMNS)
    notes.append(coverage(logged.dropna(subset="rt_ms")["id"], list(shown.index)))
    pairs = dataset.extras["pairs"].drop(columns=["human", "human_centred", "trial"], errors="ignore")
    timed = pairs_and_responses(logged.merge(pairs))
    theirs = timed["pairs"].set_index("id").drop(columns=pairs.columns, errors="ignore")
    kept = {name: table for name, table in dataset.extras.items() if name != "responses"}
    extras = kept | timed | {"pairs": pairs.join(theirs, on="id")}
    return replace(dataset, extras=extras, notes=(*dataset.notes, *notes))
