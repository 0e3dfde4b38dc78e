"""A folder of Physion's files as a dataset."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from readoutbench.cache import data_root, digest
from readoutbench.datasets import Dataset, Source
from readoutbench.errors import UserError, some
from readoutbench.files.headers import remembered, video_facts
from readoutbench.files.videos import VideoSource
from readoutbench.settings import Settings
from readoutbench_benchmarks.contact.datasets.physion import layout, tables, trials
from readoutbench_benchmarks.contact.datasets.physion.layout import Copy, StimulusFile
from readoutbench_benchmarks.contact.datasets.physion.names import (
    RELEASES,
    SIMULATED_FPS,
    V1,
    Options,
    read_options,
    scenario_of,
    stimulus_id,
)
from readoutbench_benchmarks.contact.datasets.physion.sources import TrialSource, reader_digest

VERSION = "1"
TINY = {"train": 16, "test": 8}  # for each scenario
# v1's training trials share the test trials' names, and about half of their labels differ.
MAX_RELABELLED_SHARE = 0.2


@dataclass(frozen=True)
class Stimuli:
    """What one form gives: rows with `name`, `split`, `scenario`, `label` and whatever else it knows."""

    rows: pd.DataFrame
    sources: Sequence[Source] = ()
    conditions: dict[str, str | bool] = field(default_factory=dict)


def load(name: str, settings: Settings, videos: bool = True) -> Dataset:
    """The release `name`. With `videos` false, only the test table, which is enough to score predictions."""
    options = read_options(name, settings)
    copy = layout.survey(options.folder)
    found = copy.release()
    if found not in (None, name):
        raise UserError(f"{options.folder} holds {found}, not {name}; the two share names but not trials.")
    # A copy from elsewhere is completed by the small tables that `data fetch` keeps.
    home = data_root() / name
    published = copy.tables + ([] if options.folder == home else layout.survey(home).tables)

    stimuli = None if videos else _labels_alone(name, copy, published, options)
    if stimuli is None:
        only_trials = copy.stimuli["hdf5"] and not copy.stimuli["mp4"]
        form = options.form or ("hdf5" if only_trials else "mp4")
        files = _select(name, copy, form if videos else "hdf5", published, options, settings.size, videos)
        read = _videos if files[0].path.suffix.lower() == ".mp4" else _trials
        stimuli = read(name, files, published, options)

    rows = stimuli.rows
    ids = [stimulus_id(*key) for key in zip(rows["split"], rows["name"], strict=True)]
    table = rows.assign(id=ids, group=ids, fps=SIMULATED_FPS)
    table["cutoff_frame"] = table["scenario"].map(RELEASES[name].opening).astype(float)
    for column in ("n_frames", "contact_frame"):
        table[column] = table.get(column, np.nan)
    notes: list[str] = []
    if name == V1:
        table, notes = _with_people(table, published)
    table = table.drop(columns="name").sort_values("id", ignore_index=True)

    conditions = dict(stimuli.conditions)
    subset = _subset(name, table, ("train", "test") if videos else ("test",))
    if subset:
        conditions["subset"] = subset
        notes.append(f"This is a subset of {name} ({subset}), and is not ranked with the whole.")
        if tables.excluded(name, [], published) is None:
            notes.append(
                f"The official exclusions are not applied without their list; {tables.fetch_hint(name)}."
            )
    if conditions.get("cued") is False:
        notes.append(
            "The test stimuli lack the red and yellow cue, so nothing shows which two objects count."
        )
    return Dataset(
        name=name,
        version=VERSION,
        table=table,
        source=dict(zip(ids, stimuli.sources, strict=False)).__getitem__,
        has_scene="shapes" in conditions,
        ranked=not subset,
        conditions=conditions,
        notes=tuple(notes),
    )


def _labels_alone(name: str, copy: Copy, published: list[Path], options: Options) -> Stimuli | None:
    """The test labels from a table, or None if only trials hold them."""
    if name == V1:
        labels = tables.v1_labels(published, "test")
    else:
        path = tables.named([path for path in copy.tables if path.parent.name == "test"], tables.V15_LABELS)
        labels = tables.v15_labels(path) if path else None
    if copy.stimuli["hdf5"] and (labels is None or options.form == "hdf5"):
        return None
    if labels is None:
        fetch = tables.fetch_hint(name) if name == V1 else f"`readoutbench data fetch {name}` downloads it"
        raise UserError(f"{options.folder} has no table of {name}'s test labels; {fetch}.")
    rows = labels.reset_index().assign(split="test", scenario=lambda rows: rows["name"].map(scenario_of))
    dropped = tables.excluded(name, list(rows["name"]), published) or set()
    rows = rows[rows["scenario"].isin(options.scenarios) & ~rows["name"].isin(dropped)]
    if rows.empty:
        raise UserError(f"The label table of {name} has no test stimulus of {some(options.scenarios, 8)}.")
    return Stimuli(rows)


def _select(
    name: str, copy: Copy, form: str, published: list[Path], options: Options, size: str, train: bool
) -> list[StimulusFile]:
    """The files of the chosen form and scenarios, after the official exclusions."""
    files = copy.files(name, form)
    dropped = tables.excluded(name, [file.name for file in files if file.split == "test"], published) or set()
    kept: dict[tuple[str, str], list[StimulusFile]] = {}
    for file in files:
        wanted = file.name not in dropped if file.split == "test" else train
        if wanted and file.scenario in options.scenarios:
            kept.setdefault((file.split, file.scenario), []).append(file)
    if not any(split == "test" for split, _ in kept):
        raise UserError(
            f"{options.folder} has no {form.upper()} test stimuli of {name} ({some(options.scenarios, 8)}); "
            f"run `readoutbench data fetch {name} --data-option form={form}`, or give --data DIR."
        )
    if size == "tiny":
        for (split, _), part in kept.items():
            part.sort(key=lambda file: digest(file.name))
            del part[TINY[split] :]
    return [file for part in kept.values() for file in part]


def _rows(files: Sequence[StimulusFile]) -> pd.DataFrame:
    return pd.DataFrame(
        [(file.name, file.split, file.scenario) for file in files], columns=["name", "split", "scenario"]
    )


def _cued(name: str, files: Sequence[StimulusFile]) -> str | bool:
    """Whether the files were rendered with the cue. v1.5's authors do not say."""
    return all(file.red_yellow for file in files) if name == V1 else "unknown"


def _videos(name: str, files: Sequence[StimulusFile], published: list[Path], options: Options) -> Stimuli:
    rows = _rows(files)
    # v1 has one label table for each split, and v1.5 one in each folder.
    parts = []
    table_keys = [file.split if name == V1 else str(file.path.parent) for file in files]
    for key, part in rows.groupby(table_keys):
        if name == V1:
            wanted = tables.V1_TEST_LABELS if key == "test" else tables.V1_TRAIN_LABELS
            labels = tables.v1_labels(published, str(key))
            if labels is None:
                raise UserError(f"{options.folder} has videos but no {wanted}; {tables.fetch_hint(name)}.")
        else:
            path = Path(str(key)) / tables.V15_LABELS
            wanted = str(path)
            if not path.is_file():
                raise UserError(f"{path} is missing; restore it from the archive that the videos came in.")
            labels = tables.v15_labels(path)
        unlabelled = part.loc[~part["name"].isin(labels.index), "name"]
        if len(unlabelled):
            raise UserError(
                f"{wanted} has no label for {some(unlabelled)}; move those videos out of the copy."
            )
        parts.append(part.join(labels, on="name"))
    rows = pd.concat(parts).sort_index()
    rows["n_frames"] = [facts["n_frames"] for facts in remembered(video_facts, [file.path for file in files])]
    return Stimuli(
        rows, [VideoSource(file.path) for file in files], {"form": "mp4", "cued": _cued(name, files)}
    )


def _trials(name: str, files: Sequence[StimulusFile], published: list[Path], options: Options) -> Stimuli:
    facts = pd.DataFrame(remembered(trials.trial_facts, [file.path for file in files]))
    foreign = [file.path for file, release in zip(files, facts["release"], strict=True) if release != name]
    if foreign:
        raise UserError(f"{some(foreign, 2)}: not of {name}; keep each release in a folder of its own.")
    rows = _rows(files).assign(label=facts["touching"].map(bool), n_frames=facts["n_frames"])
    first_contacts = facts["touching"].map(lambda frames: frames[0] if frames else np.nan)
    rows["contact_frame"] = first_contacts.astype(float)
    contacts = [np.isin(np.arange(n), on) for n, on in zip(facts["n_frames"], facts["touching"], strict=True)]
    rows["contacts"] = pd.Series(contacts, dtype=object)

    painted = [options.paint and not file.red_yellow for file in files]
    conditions: dict[str, str | bool] = {"form": "hdf5", "cued": options.paint or _cued(name, files)}
    if any(painted):
        conditions["cue"] = "painted"
    # One kind for all trials, or a readout could not carry over from training to test.
    shapes = next((kind for kind in ("meshes", "depth") if facts[f"has_{kind}"].all()), None)
    if shapes:
        conditions["shapes"] = shapes
    reader = reader_digest()
    sources = [
        TrialSource(file.path, paint, shapes, reader) for file, paint in zip(files, painted, strict=True)
    ]
    return Stimuli(rows, sources, conditions)


def _with_people(table: pd.DataFrame, published: list[Path]) -> tuple[pd.DataFrame, list[str]]:
    """Add v1's prediction answers, to the test trials that ended as those that people saw."""
    notes = []
    seen = table["split"] == "test"
    labels = tables.v1_labels(published, "test")
    if labels is not None:
        relabelled = seen & (table["name"].map(labels["label"]) == ~table["label"])
        if relabelled.sum() > max(1, MAX_RELABELLED_SHARE * seen.sum()):
            raise UserError(
                f"{relabelled.sum()} of {seen.sum()} test trials disagree with Physion's published labels, "
                "so they are probably training trials; put those under a folder called readout."
            )
        if relabelled.any():
            names = some(table.loc[relabelled, "name"])
            notes.append(
                f"Not compared with people, since the trial and its published label differ: {names}."
            )
        seen &= ~relabelled
    people = tables.human_accuracy(published).reindex(table["name"].where(seen)).set_axis(table.index)
    if people["c"].isna().all():
        return table, [*notes, f"Physion's table of human accuracy was not found; {tables.fetch_hint(V1)}."]
    share_yes = people["correct"].where(table["label"], 1 - people["correct"])
    return table.assign(human_yes=share_yes, human_n=people["c"]), notes


def _subset(name: str, table: pd.DataFrame, splits: Sequence[str]) -> str | None:
    """The name of an incomplete copy, which no other selection of stimuli shares. None for the whole."""
    counts = {split: int((table["split"] == split).sum()) for split in splits}
    if counts.items() <= RELEASES[name].counts.items():
        return None
    scenarios = sorted(set(table["scenario"]))
    which = "all scenarios" if len(scenarios) == len(RELEASES[name].scenarios) else "+".join(scenarios)
    sizes = [f"{count} {split}" for split, count in counts.items()]
    return ", ".join([which, *sizes, digest(list(table["id"]))[:6]])
