"""A dataset's search: the smallest readout that solves the task's idealised input."""

from __future__ import annotations

import inspect
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from math import sqrt
from pathlib import Path
from typing import Any

import numpy as np

from readoutbench.cache import digest, package_version
from readoutbench.cache.code import code_digest
from readoutbench.datasets import Dataset, table_digest
from readoutbench.evaluation import people, splits
from readoutbench.evaluation.declaration import LADDER, Declaration
from readoutbench.evaluation.design import Design
from readoutbench.features.extraction import extract_items
from readoutbench.ladder import Shape, cached_search, climb
from readoutbench.prefetch import cores
from readoutbench.progress import say
from readoutbench.protocols import Readout, Tokens
from readoutbench.readouts import TransformerReadout
from readoutbench.registry import find_readout, task_identity
from readoutbench.results import Rung, Search
from readoutbench.settings import Settings
from readoutbench.store import FeatureFile, write_features

PAPER = TransformerReadout()
# For a first look, whose few validation trials could not tell more rungs apart.
SHORT_LADDER = (TransformerReadout(1, 1, 16), TransformerReadout(1, 4, 32))
ENOUGH_TRIALS = 1000
FEWEST_ANSWERED = 30
# With this share of its training left, a rung may have 1 + ERROR_MARGIN x share times the allowed errors.
ERROR_MARGIN = 2.0
# More threads than this mostly wait for the interpreter.
MOST_THREADS = 3


def _is_ours(ladder: Sequence[Any]) -> bool:
    return tuple(ladder) == LADDER[-len(ladder) :]


def rungs_of(task: Declaration, settings: Settings) -> list[tuple[Shape, Readout]]:
    """The ladder's readouts, each with what tells it from the others."""
    readouts = map(
        find_readout, SHORT_LADDER if _is_ours(task.ladder) and settings.size == "tiny" else task.ladder
    )
    return [(dict(one.shape) or {"readout": one.name, "rung": n}, one) for n, one in enumerate(readouts, 1)]


def chosen_readout(task: Declaration, found: Search, settings: Settings) -> Readout:
    # A record that ships was made at the default size, and serves every size.
    rungs = [*rungs_of(task, settings), *rungs_of(task, Settings())]
    return next(one for shape, one in rungs if shape == found.chosen) if found.rungs else find_readout(PAPER)


@contextmanager
def side_by_side(settings: Settings) -> Iterator[int]:
    """Yield how many small fits to run at once. Each has one thread, so that their number changes nothing."""
    from readoutbench.models.devices import resolve_device
    from readoutbench.readouts.network import torch_threads

    with torch_threads(1):
        # Torch's MPS back end is not safe to call from several threads.
        yield 1 if resolve_device(settings.device).startswith("mps") else min(cores(), MOST_THREADS)


def needed_score(criterion: float, trials: int) -> float:
    """The accuracy that lies one of its own standard errors above the criterion."""
    return (criterion + 0.5 / trials + sqrt(criterion * (1 - criterion) / trials + 0.25 / trials**2)) / (
        1 + 1 / trials
    )


def _standard_error(accuracy: float, trials: int) -> float:
    return sqrt(accuracy * (1 - accuracy) / trials)


def doubt(found: Search) -> str | None:
    """A warning, where few trials leave a rung within two standard errors of the other verdict."""
    assert found.criterion is not None
    margin = 2 * _standard_error(found.criterion, found.trials)
    if found.trials >= ENOUGH_TRIALS or all(abs(one.score - found.criterion) > margin for one in found.rungs):
        return None
    return f"The search had only {found.trials} validation trials, and its choice is a close one."


def climb_ladder(
    task: Declaration,
    design: Design,
    features: FeatureFile,
    settings: Settings,
    criterion: Any,
    whole: bool = False,
) -> Search:
    """Climb on any features, a rung on each core. Unless it is `whole`, rungs may stop early."""
    from readoutbench.readouts.network import CHECKS

    rungs = rungs_of(task, settings)
    problem = design.problem(features, settings, "accuracy")
    shapes = [shape for shape, _ in rungs]
    solved = list[int]()
    # The sizes of other readouts than ours are known only once they are fitted.
    whole = whole or not _is_ours(task.ladder)

    def attempt(shape: Shape) -> Rung:
        place = shapes.index(shape)

        def stop(scores: Sequence[float]) -> bool:
            if whole or callable(criterion):
                return False
            solved.extend([place] if scores[-1] >= criterion else [])
            left = 1 - len(scores) / CHECKS
            hopeless = left <= 0.6 and 1 - max(scores) > (1 - criterion) * (1 + ERROR_MARGIN * left)
            # Rungs above one that is solved are never reported.
            return hopeless or any(one <= place for one in solved)

        fitted = rungs[place][1].fit(replace(problem, stop=stop, quick=True))
        score = problem.judge(fitted.predict(problem.validation))
        early = "stopped_early" in (fitted.facts or {})
        return Rung(shape=shape, parameters=fitted.parameters, score=score, stopped_early=early)

    trials = design.of("validation")["stimulus"].nunique()
    with side_by_side(settings) as threads:
        return climb(
            shapes,
            shapes.index,
            attempt,
            metric="accuracy",
            criterion=criterion,
            trials=trials,
            whole=whole,
            threads=threads,
        )


def ideal_features(
    task: Declaration, trials: Dataset, design: Design, settings: Settings, folder: str
) -> FeatureFile:
    if not callable(task.ideal):
        rep = task.ideal_representation()
        last = rep.layers[-1]
        return extract_items(rep, design.items(trials, rep.frame_step), [last], 1, settings)[last]
    items = design.items(trials, None)
    values = np.asarray(task.ideal(trials.table.set_index("id").loc[design.rows["stimulus"]]), np.float32)
    values = values if values.ndim == 3 else values.reshape(len(items), 1, -1)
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


def shipped_search(task: Declaration, dataset: Dataset, settings: Settings) -> Search:
    """What a run uses: the record that ships with a dataset, so that every machine has the same readout."""
    return _shipped(task, dataset, settings) or _search(task, dataset, settings)


def search(task: Declaration, dataset: Dataset, settings: Settings) -> Search:
    """Do the search, and say whether it agrees with the record that ships, if there is one."""
    found = _search(task, dataset, settings)
    record = _shipped(task, dataset, settings)
    return found.model_copy(update={"shipped": record.chosen}) if record else found


def _search(task: Declaration, dataset: Dataset, settings: Settings) -> Search:
    """It sees no test stimulus, and not the run's seed, so every model gets the same readout."""
    criterion = _criterion(task, dataset, settings)
    if not (dataset.search or (task.has_ideal(dataset) and dataset.ids("train"))):
        note = f"{dataset.name} has no training scenes to search on, so the paper's readout stands in."
        return Search(
            metric="accuracy",
            criterion=criterion,
            rungs=[],
            chosen=dict(PAPER.shape),
            solved=False,
            trials=0,
            note=note,
        )
    trials = splits.with_training(dataset.search()) if dataset.search else dataset
    table = trials.table[trials.table["split"] != "test"].assign(scenario=trials.table.get("scenario", "all"))
    count = len(trials.ids("validation"))
    fixed = Settings(size=settings.size, device=settings.device)

    def near_best(best: float) -> float:
        return best - _standard_error(best, count)

    def make() -> Search:
        say("Searching for the smallest readout that solves the idealised input (once for this dataset)")
        design = task.cut(table, searching=True)
        goal = needed_score(criterion, count) if criterion else near_best
        with tempfile.TemporaryDirectory() as folder:
            found = climb_ladder(
                task, design, ideal_features(task, trials, design, fixed, folder), fixed, goal
            )
        note = " ".join(filter(None, [found.note, doubt(found)]))
        return found.model_copy(
            update={
                "criterion": criterion or found.criterion,
                "needed": found.criterion,
                "note": note or None,
            }
        )

    content = table_digest(table), [trials.source(name).digest for name in table["id"]]
    code = task_identity(task), code_digest(__name__), package_version("torch")
    return cached_search(digest(content, code, criterion, settings.size == "tiny"), make)
