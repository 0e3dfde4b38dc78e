"""A task's ladder of readouts, and how each rung does on some features."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from readoutbench import statistics
from readoutbench.evaluation.declaration import LADDER, Declaration
from readoutbench.evaluation.design import Design
from readoutbench.evaluation.strata import with_strata
from readoutbench.ladder import Shape, climb
from readoutbench.prefetch import cores
from readoutbench.protocols import Problem, Readout
from readoutbench.readouts import TransformerReadout
from readoutbench.registry import find_readout
from readoutbench.results import Rung, Search
from readoutbench.settings import Settings
from readoutbench.store import Examples, FeatureFile

# For a first look, whose few validation trials could not tell more rungs apart.
SHORT_LADDER = (TransformerReadout(1, 1, 16), TransformerReadout(1, 4, 32))
# With this share of its training left, a rung may have 1 + ERROR_MARGIN x share times the allowed errors.
ERROR_MARGIN = 2.0
# More threads than this mostly wait for the interpreter.
MOST_THREADS = 3


def has_our_ladder(task: Declaration) -> bool:
    return tuple(task.ladder) == LADDER


def rungs_of(task: Declaration, settings: Settings, from_linear: bool = False) -> list[tuple[Shape, Readout]]:
    """The ladder's readouts, each with what tells it from the others. Only ours can start `from_linear`."""
    ladder = list(task.ladder)
    if has_our_ladder(task):
        ladder = list(SHORT_LADDER if settings.size == "tiny" else LADDER)
        if from_linear:
            ladder.insert(0, "linear")
    readouts = map(find_readout, ladder)
    return [(dict(one.shape) or {"readout": one.name, "rung": n}, one) for n, one in enumerate(readouts, 1)]


@contextmanager
def side_by_side(settings: Settings) -> Iterator[int]:
    """Yield how many small fits to run at once. Each has one thread, so that their number changes nothing."""
    from readoutbench.models.devices import resolve_device
    from readoutbench.readouts.network import torch_threads

    with torch_threads(1):
        # Torch's MPS back end is not safe to call from several threads.
        yield 1 if resolve_device(settings.device).startswith("mps") else min(cores(), MOST_THREADS)


def trial_count(designs: Sequence[Design]) -> int:
    """How many stimuli score a rung: one design's validation stimuli, or all of several folds'."""
    if len(designs) > 1:
        return len(designs[0].table)
    return designs[0].of("validation")["stimulus"].nunique()


def _validated(shape: Shape, readout: Readout, problem: Problem) -> Rung:
    fitted = readout.fit(problem)
    score = problem.judge(fitted.predict(problem.validation))
    early = "stopped_early" in (fitted.facts or {})
    return Rung(shape=shape, parameters=fitted.parameters, score=score, stopped_early=early)


def _cross_validated(shape: Shape, readout: Readout, folds: Sequence[tuple[Design, Problem]]) -> Rung:
    answers = []
    for design, problem in folds:
        fitted = readout.fit(problem)
        asked = Examples(problem.train.features, list(design.asked["id"]))
        answers.append(design.answers(np.asarray(fitted.predict(asked), float)).query("split == 'test'"))
    scored = with_strata(pd.concat(answers))
    headline = design.target.metrics[design.target.headline].statistic
    assert headline is not None
    score = statistics.value_of(statistics.weighted(headline, scored), len(scored))
    return Rung(shape=shape, parameters=fitted.parameters, score=float(np.nan_to_num(score)))


def climb_ladder(
    task: Declaration,
    designs: Sequence[Design],
    features: FeatureFile,
    settings: Settings,
    criterion: Any,
    whole: bool = False,
) -> Search:
    """Climb on any features, a rung on each core. Several `designs` are the folds of a cross-validation.

    Unless the climb is `whole`, rungs may stop early. Features that are one plain vector an item have nothing
    to attend to, so their climb starts from the linear readout.
    """
    from readoutbench.readouts.network import CHECKS

    is_vector = features.tokens == 1 and not features.point_channels
    rungs = rungs_of(task, settings, from_linear=is_vector)
    shapes = [shape for shape, _ in rungs]
    metric = designs[0].target.headline
    judged_by = metric if len(designs) == 1 else "figure"
    problems = [replace(design.problem(features, settings, judged_by), quick=True) for design in designs]
    solved = list[int]()
    # The sizes of other readouts than ours are known only once they are fitted.
    whole = whole or not has_our_ladder(task)

    def attempt(shape: Shape) -> Rung:
        place = shapes.index(shape)
        readout = rungs[place][1]
        if len(designs) > 1:
            return _cross_validated(shape, readout, list(zip(designs, problems, strict=True)))

        def stop(scores: Sequence[float]) -> bool:
            if scores[-1] >= criterion:
                solved.append(place)
            left = 1 - len(scores) / CHECKS
            hopeless = left <= 0.6 and 1 - max(scores) > (1 - criterion) * (1 + ERROR_MARGIN * left)
            # Rungs above one that is solved are never reported.
            return hopeless or any(one <= place for one in solved)

        runs_in_full = whole or callable(criterion)
        return _validated(shape, readout, problems[0] if runs_in_full else replace(problems[0], stop=stop))

    with side_by_side(settings) as threads:
        return climb(
            shapes,
            shapes.index,
            attempt,
            metric=metric,
            criterion=criterion,
            trials=trial_count(designs),
            whole=whole,
            # A rung above the one that solves it could not be called off between folds.
            threads=threads if len(designs) == 1 else 1,
        )
