"""How often cross-validated 95% intervals hold the truth, for features that are pure noise.

    python scripts/interval_coverage.py --draws 400

Each draw has new features, amounts and simulated people. The product's own folds, linear readout and
intervals then run on them, in memory.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

import click
import numpy as np
import pandas as pd
import torch

from readoutbench import Dataset, Settings
from readoutbench.evaluation import LabelledTask, method, people, strata
from readoutbench.evaluation.answers import Answers
from readoutbench.evaluation.scoring import ability
from readoutbench.registry import find_readout
from readoutbench.results import Estimate
from readoutbench.store.memory import FeatureArray
from readoutbench.targets import Target, target_of

TARGETS = ("yes-no", "choice", "amount")
SIZES = (40, 60, 200)
OPTIONS = ("a", "b", "c")
FEATURES = 16
PEOPLE = 12
GROUP_SIZE = 2
DRAWS_A_TABLE = 5  # where labels are classes, which are the same in every draw
LEAST = 0.92
MOST = 0.98
LINEAR = find_readout("linear")


def _noise(random: np.random.Generator, group: np.ndarray, width: int) -> np.ndarray:
    """(stimuli, width), with a variance of 1. A group shares half of that."""
    shared = random.normal(size=(group.max() + 1, width))[group]
    return (shared + random.normal(size=shared.shape)) / np.sqrt(2)


def _labels(random: np.random.Generator, target: str, group: np.ndarray) -> pd.Series:
    """Classes are as even as a lab would make them, and a group has one."""
    if target == "amount":
        return pd.Series(_noise(random, group, 1)[:, 0])
    if target == "choice":
        return pd.Series(np.array(OPTIONS)[group % len(OPTIONS)], dtype="category")
    return pd.Series(group % 2 == 0)


def _people(random: np.random.Generator, table: pd.DataFrame, group: np.ndarray, target: Target) -> Answers:
    """They follow the labels in part, and share a view of each stimulus that no feature holds."""
    truth = target.certain(target.encoded(table["label"])).reshape(len(table), -1)
    view = (truth - truth.mean()) / truth.std() + _noise(random, group, truth.shape[1])
    own = view[:, None, :] + 1.5 * random.normal(size=(len(table), PEOPLE, truth.shape[1]))
    said = {"yes-no": own[..., 0] > 0, "choice": own.argmax(axis=2), "amount": own[..., 0]}[target.name]
    each = pd.DataFrame(said.astype(float), table["id"])
    return Answers(pd.DataFrame({"yes": each.mean(axis=1), "n": PEOPLE}), each)


def _scores(test: pd.DataFrame, answers: Answers) -> dict[str, Estimate]:
    found = ability(test, crossed=True)
    crowd = people.People(answers, target_of(test["label"]))
    rows = crowd.beside(test)
    for name, metric in crowd.metrics().items():
        found[name], _ = people.estimates(rows, metric.measure, metric.widening(rows))
    return found


def studies(
    target: str, stimuli: int, grouped: bool, seed: int, draws: int
) -> Iterator[tuple[pd.DataFrame, Answers]]:
    """Some draws' cross-validated answers and people. They share their labels, and so their folds."""
    random = np.random.default_rng([seed, stimuli, grouped, TARGETS.index(target)])
    group = np.arange(stimuli) // (GROUP_SIZE if grouped else 1)
    ids = [f"{number:03}" for number in range(stimuli)]
    labels = _labels(random, target, group)
    table = pd.DataFrame({"id": ids, "group": group.astype(str), "scenario": "all", "label": labels})
    dataset = Dataset("noise", "1", table, source=None)
    # Each draw's features stand as one layer, since every layer is fitted and scored by itself.
    layers = {str(n): FeatureArray(ids, _noise(random, group, FEATURES)) for n in range(draws)}
    folds = method.fit_folds(LabelledTask(), dataset, layers, LINEAR, Settings(device="cpu"))
    for fits in zip(*(fold.fits for fold in folds), strict=True):
        yield strata.joined(fit.test for fit in fits), _people(random, table, group, target_of(labels))


def covered(found: Sequence[Mapping[str, Estimate]], target: str) -> dict[str, float]:
    """The share of each metric's intervals that hold its true value."""
    truths = {"accuracy": 1 / len(OPTIONS) if target == "choice" else 0.5, "auc": 0.5}
    if target == "amount":  # what a readout loses by fitting noise is known only from the draws
        truths["error"] = np.mean([one["error"].value for one in found])
    shares = {}
    for name in found[0]:
        truth = truths.get(name, 0.0)
        intervals = [one[name] for one in found if one[name].low is not None]
        shares[name] = float(np.mean([one.low <= truth <= one.high for one in intervals]))
    return shares


def coverage(target: str, stimuli: int, grouped: bool, draws: int) -> dict[str, float]:
    together = 1 if target == "amount" else DRAWS_A_TABLE
    found = []
    for seed in range(math.ceil(draws / together)):
        found += [_scores(*study) for study in studies(target, stimuli, grouped, seed, together)]
    return covered(found, target)


@click.command(help=__doc__)
@click.option("--draws", default=400, show_default=True)
@click.option("--target", "targets", multiple=True, default=TARGETS, type=click.Choice(TARGETS))
@click.option("--stimuli", "sizes", multiple=True, default=SIZES, type=int)
def main(draws: int, targets: Sequence[str], sizes: Sequence[int]) -> None:
    torch.set_num_threads(1)
    shares = []
    for target, stimuli, grouped in product(targets, sizes, (False, True)):
        found = coverage(target, stimuli, grouped, draws)
        cells = ", ".join(f"{name} {share:.1%}" for name, share in found.items())
        click.echo(f"{target}, {stimuli} stimuli{' in pairs' if grouped else ''}: {cells}")
        shares += found.values()
    if not all(LEAST <= share <= MOST for share in shares):
        raise SystemExit(f"A share lies outside {LEAST:.0%} to {MOST:.0%}.")


if __name__ == "__main__":
    main()
