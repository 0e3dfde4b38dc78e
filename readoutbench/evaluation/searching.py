"""A dataset's search: the smallest readout that solves the task's idealised input."""

from __future__ import annotations

import inspect
import tempfile
from contextlib import suppress
from dataclasses import replace
from math import sqrt
from pathlib import Path

import numpy as np
from scipy.optimize import brentq

from readoutbench.cache import digest, package_version
from readoutbench.cache.code import code_digest
from readoutbench.datasets import Dataset, table_digest
from readoutbench.errors import UserError
from readoutbench.evaluation import people, splits
from readoutbench.evaluation.climbing import climb_ladder, has_our_ladder, rungs_of, trial_count
from readoutbench.evaluation.declaration import LADDER, Declaration
from readoutbench.evaluation.design import Design
from readoutbench.features.extraction import extract_items
from readoutbench.features.representations import sampling_of
from readoutbench.ladder import cached_search, describe
from readoutbench.progress import say
from readoutbench.protocols import Readout, Tokens
from readoutbench.readouts import TransformerReadout
from readoutbench.registry import find_readout, task_identity
from readoutbench.results import Search
from readoutbench.settings import Settings
from readoutbench.store import FeatureFile, write_features
from readoutbench.targets import Target, target_of

ENOUGH_TRIALS = 1000
FEWEST_ANSWERED = 30


def chosen_readout(task: Declaration, found: Search, settings: Settings) -> Readout:
    wanted = found.used or found.chosen
    # A record that ships was made at the default size, and serves every size.
    ours = [(one.shape, find_readout(one)) for one in LADDER]
    return next(one for shape, one in [*rungs_of(task, settings, from_linear=True), *ours] if shape == wanted)


def _standard_error(score: float, trials: int, metric: str = "accuracy") -> float:
    """Of an accuracy or of a correlation."""
    return sqrt(score * (1 - score) / trials) if metric == "accuracy" else (1 - score**2) / sqrt(trials)


def needed_score(criterion: float, trials: int, metric: str = "accuracy") -> float:
    """The score that lies one of its own standard errors above the criterion."""
    return brentq(lambda score: score - _standard_error(score, trials, metric) - criterion, criterion, 1)


def doubt(found: Search) -> str | None:
    """A warning, where few trials leave a rung within two standard errors of the other verdict."""
    assert found.criterion is not None
    margin = 2 * _standard_error(found.criterion, found.trials, found.metric)
    if found.trials >= ENOUGH_TRIALS or all(abs(one.score - found.criterion) > margin for one in found.rungs):
        return None
    return f"The search had only {found.trials} validation trials, and its choice is a close one."


def _standardised(values: np.ndarray) -> np.ndarray:
    """(items, tokens, columns), with each column's unit taken out. Users' columns each have their own."""
    spread = values.std(axis=(0, 1))
    return (values - values.mean(axis=(0, 1))) / np.where(spread > 0, spread, 1)


def ideal_features(
    task: Declaration, trials: Dataset, design: Design, settings: Settings, folder: str
) -> FeatureFile:
    if not callable(task.ideal):
        rep = task.ideal_representation()
        last = rep.layers[-1]
        items = design.items(trials, sampling_of(rep, settings))
        return extract_items(rep, items, [last], 1, settings, joins=task.alignment.joins)[last]
    items = design.items(trials)
    values = np.asarray(task.ideal(trials.table.set_index("id").loc[design.rows["stimulus"]]), float)
    values = values if values.ndim == 3 else values.reshape(len(items), 1, -1)
    values = _standardised(values).astype(np.float32)
    write_features(Path(folder, "ideal.h5"), items, [Tokens(values)], values.shape[1:], {})
    return FeatureFile(Path(folder, "ideal.h5"))


def _criterion(task: Declaration, dataset: Dataset, settings: Settings) -> float | None:
    """The user's; else people's accuracy, if they answered enough validation stimuli; else the task's."""
    return (
        settings.criterion
        or people.accuracy(task, dataset, settings, "validation", FEWEST_ANSWERED)
        or task.criterion
    )


def record_path(task: Declaration, dataset: Dataset) -> Path:
    """Where the search on a dataset ships: in `searches/`, beside the task's source."""
    name = dataset.searched_on or f"{dataset.name}-v{dataset.version}"
    return (
        Path(inspect.getfile(type(task))).with_name("searches") / f"{task.name}-v{task.version}-{name}.json"
    )


def _shipped(task: Declaration, dataset: Dataset, settings: Settings) -> Search | None:
    usual = task.ladder is type(task).ladder and _criterion(task, dataset, settings) == task.criterion
    with suppress(OSError, TypeError):  # there is no record, or the task has no file
        return Search.model_validate_json(record_path(task, dataset).read_bytes()) if usual else None
    return None


def _can_search(task: Declaration, dataset: Dataset) -> bool:
    return bool(dataset.search) or task.has_ideal(dataset)


def _suited_rung(dataset: Dataset) -> tuple[TransformerReadout, int]:
    """The largest rung of one layer that the training stimuli can bear, and their number.

    A layer has about 12 parameters for each unit of its width squared, so this allows about 12 a stimulus.
    """
    count = len(splits.folds(dataset)[0].ids("train"))
    borne = [rung for rung in LADDER if rung.layers == 1 and rung.width**2 <= count]
    return (borne or LADDER[:1])[-1], count


def _no_smaller_than_suited(task: Declaration, found: Search, dataset: Dataset) -> Search:
    """A few clean numbers are solved by a transformer too small for a model's map, so the data set a floor.

    A task's own ladder is left alone, and so is a question that the linear readout solves.
    """
    suited, count = _suited_rung(dataset)
    smaller = [rung.shape for rung in LADDER[: LADDER.index(suited)]]
    if not has_our_ladder(task) or found.chosen not in smaller:
        return found
    note = (
        f"The search chose {describe(found.chosen)}. Models get {describe(suited.shape)}, which suits "
        f"{count:,} training stimuli."
    )
    # Doubt about which small rung passed no longer matters, but that none did still does.
    notes = [note] if found.solved else [found.note, note]
    return found.model_copy(update={"used": suited.shape, "note": " ".join(filter(None, notes))})


def _suiting_the_data(dataset: Dataset) -> Search:
    """What stands in place of a search."""
    chosen, count = _suited_rung(dataset)
    note = (
        f"{dataset.name} has no idealised input to search on. The readout ({describe(chosen.shape)}) is the "
        f"one that suits {count:,} training stimuli, chosen without looking at the model."
    )
    metric = target_of(dataset.table["label"]).headline
    return Search(
        metric=metric, criterion=None, rungs=[], chosen={**chosen.shape}, solved=False, trials=0, note=note
    )


def shipped_search(task: Declaration, dataset: Dataset, settings: Settings) -> Search:
    """What a run uses: the record that ships with a dataset, so that every machine has the same readout."""
    record = _shipped(task, dataset, settings)
    if not record and not _can_search(task, dataset):
        return _suiting_the_data(dataset)
    return _no_smaller_than_suited(task, record or _search(task, dataset, settings), dataset)


def search(task: Declaration, dataset: Dataset, settings: Settings) -> Search:
    """Do the search, and say whether it agrees with the record that ships, if there is one."""
    if not _can_search(task, dataset):
        raise UserError(
            f"{dataset.name} has no idealised input, so there is nothing to search on. For the task "
            "`question`, add columns that start with `ideal.` to the table; another task needs scenes, or an "
            "`ideal` of its own. Without one, `run` takes the readout that suits the amount of data."
        )
    found = _no_smaller_than_suited(task, _search(task, dataset, settings), dataset)
    record = _shipped(task, dataset, settings)
    return found.model_copy(update={"shipped": record.chosen}) if record else found


def _designs(task: Declaration, trials: Dataset) -> list[Design]:
    """That of the training and validation stimuli or, where there is no split, one for each fold."""
    table = trials.table.assign(scenario=trials.table.get("scenario", "all"))
    if not splits.is_cross_validated(trials):
        return [task.cut(table[table["split"] != "test"], searching=True)]
    folds = splits.folds(replace(trials, table=table))
    return [replace(task.cut(fold.table), is_fold=True) for fold in folds]


def _judged(found: Search, criterion: float | None, target: Target) -> Search:
    """A climb, with the criterion that it was for, and whatever should make its reader wary."""
    judged = found.model_copy(update={"criterion": criterion or found.criterion, "needed": found.criterion})
    chance = target.metrics[found.metric].floor or 0.0
    by_luck = chance + 2 * _standard_error(chance, found.trials, found.metric)
    if criterion is None and max(rung.score for rung in found.rungs) < by_luck:
        note = "No readout clearly beats chance on the idealised input, so the smallest stands in."
        return judged.model_copy(update={"solved": False, "chosen": found.rungs[0].shape, "note": note})
    note = " ".join(filter(None, [found.note, doubt(found)]))
    return judged.model_copy(update={"note": note or None})


def _search(task: Declaration, dataset: Dataset, settings: Settings) -> Search:
    """It sees neither the model nor the run's seed, so every model gets the same readout."""
    criterion = _criterion(task, dataset, settings)
    trials = splits.with_training(dataset.search()) if dataset.search else dataset
    designs = _designs(task, trials)
    target = designs[0].target
    count = trial_count(designs)
    fixed = Settings(size=settings.size, device=settings.device)

    def near_best(best: float) -> float:
        return best - _standard_error(best, count, target.headline)

    def make() -> Search:
        say("Searching for the smallest readout that solves the idealised input (once for this dataset)")
        goal = needed_score(criterion, count, target.headline) if criterion else near_best
        with tempfile.TemporaryDirectory() as folder:
            features = ideal_features(task, trials, designs[0], fixed, folder)
            return _judged(climb_ladder(task, designs, features, fixed, goal), criterion, target)

    table = designs[0].table
    content = table_digest(table), [trials.source(name).digest for name in table["id"]]
    code = task_identity(task), code_digest(__name__), package_version("torch")
    return cached_search(digest(content, code, target.name, criterion, settings.size == "tiny"), make)
