"""Testing a plugin of any kind."""

from __future__ import annotations

import math
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from readoutbench import statistics
from readoutbench.datasets import Dataset, Item
from readoutbench.errors import UserError, unknown
from readoutbench.evaluation import splits
from readoutbench.evaluation.declaration import Declaration
from readoutbench.features.conformance import check_representation
from readoutbench.features.representations import choose_layers
from readoutbench.pipeline.flow import run
from readoutbench.protocols import Problem, Tokens
from readoutbench.registry import find_readout, find_rep, find_task, foreign_factory
from readoutbench.registry.data import find_dataset, task_of
from readoutbench.registry.entry_points import KINDS, in_file, installed, takes_argument
from readoutbench.settings import Settings
from readoutbench.store import Examples, FeatureFile, write_features

STIMULI_CHECKED = 8


def kind_of(spec: Any) -> str:
    if factory := in_file(spec):
        if foreign_factory(factory):
            return "representation"
        spec = factory if takes_argument(factory) else factory()
    elif isinstance(spec, str | Path):
        return next((kind for kind in KINDS if str(spec) in installed(kind).names), "representation")
    marks = {
        "encode": "representation",
        "evaluate": "task",
        "fit": "readout",
        "load": "dataset",
        "table": "dataset",
    }
    return next((kind for mark, kind in marks.items() if hasattr(spec, mark)), "representation")


def _passes(**checks: tuple[Any, str]) -> list[str]:
    """Each check is whether it holds, and what to do if it does not."""
    for name, (holds, fix) in checks.items():
        if not holds:
            raise UserError(f"The check of {name.replace('_', ' ')} fails: {fix}.")
    return [name.replace("_", " ") for name in checks]


def _representation(spec: Any, task: str | None, settings: Settings) -> list[str]:
    rep = find_rep(spec, settings)
    if rep.trained and rep.given is not spec and not (settings.weights or settings.untrained):
        try:
            rep = find_rep(spec, replace(settings, untrained=True))
        except UserError as error:
            raise UserError(
                f"{spec} learns, and a check does not train it; give --weights, or take `untrained=True`."
            ) from error
    return check_representation(rep, choose_layers(rep, settings.layer or ["all"]), settings)


def _readout(spec: Any, task: str | None, settings: Settings) -> list[str]:
    """On 300 made-up items, of which every other has a large first number in one token."""
    readout = find_readout(spec)
    labels = np.arange(300) % 2 == 1
    ids = [f"{n:03}" for n in range(300)]
    values = np.random.default_rng(0).normal(size=(300, 4, 8)).astype(np.float32)
    values[labels, 0, 0] += 8
    with tempfile.TemporaryDirectory() as folder:
        items = [Item(name, name, None, "train") for name in ids]  # type: ignore[arg-type]
        path = Path(folder, "made-up.h5")
        write_features(path, items, [Tokens(values)], (4, 8), {})
        features = FeatureFile(path)
        train = Examples(features, ids[:200])
        held = Examples(features, ids[200:])

        def judge(scores: np.ndarray) -> float:
            return float(statistics.auc(scores, labels[200:])(np.ones((1, 100)))[0])

        problem = Problem(train, np.arange(200)[:, None], labels[:200], np.arange(200), held, judge)
        first = readout.fit(problem)
        second = readout.fit(problem)
        found = np.asarray(first.predict(held))
        again = np.asarray(second.predict(held))
        last = np.asarray(first.predict(Examples(features, ids[-1:])))
    passed = _passes(
        probabilities=(
            found.shape == (100,) and ((found >= 0) & (found <= 1)).all(),
            "give one for each item",
        )
    )
    return passed + _passes(
        parameters=(first.parameters > 0, "count the numbers that fitting sets"),
        learning=(
            judge(found) > 0.8,
            "it cannot tell two classes that lie far apart; give the probability of yes",
        ),
        determinism=(np.allclose(found, again, atol=1e-5), "seed anything random with `problem.seed`"),
        batch_independence=(np.allclose(found[-1], last, atol=1e-4), "take no statistic across the items"),
    )


def _stimuli(dataset: Dataset, again: Dataset) -> list[str]:
    step = math.ceil(len(dataset.table) / STIMULI_CHECKED)
    ids = list(dataset.table["id"].iloc[::step])
    shown = {name: np.asarray(dataset.source(name).frames([0], 64)) for name in ids}
    digests = {name: dataset.source(name).digest for name in ids}
    by_digest = {digests[name]: frames for name, frames in shown.items()}
    rgb = all(f.dtype == np.uint8 and f.ndim == 4 and f.shape[::3] == (1, 3) for f in shown.values())
    same = all(np.array_equal(again.source(name).frames([0], 64), shown[name]) for name in ids)
    return _passes(
        frames=(rgb, "`frames(indices)` must give (frames, height, width, 3) uint8"),
        determinism=(
            same and all(again.source(name).digest == digests[name] for name in ids),
            "seed each stimulus by its id",
        ),
        digests=(
            all(np.array_equal(by_digest[digests[name]], shown[name]) for name in ids),
            "give each stimulus its own",
        ),
    )


def _dataset(spec: Any, task: str | None, settings: Settings) -> list[str]:
    found = task_of(spec, task)
    settings = replace(settings, data=spec, size="tiny")
    return _stimuli(find_dataset(found, settings), find_dataset(found, settings))


def _with_other_test_labels(dataset: Dataset) -> Dataset | None:
    """None for a dataset that has no labels of a known target, or nothing but test stimuli."""
    labels = dataset.table.get("label")
    if labels is None or splits.is_cross_validated(dataset):
        return None
    if labels.dtype == bool:
        others = ~labels
    elif labels.dtype == "category":
        options = labels.cat.categories
        others = labels.cat.rename_categories(np.roll(options, 1)).cat.reorder_categories(options)
    elif labels.dtype == float:
        others = -labels
    else:
        return None
    is_test = dataset.table["split"] == "test"
    return replace(dataset, table=dataset.table.assign(label=labels.mask(is_test, others)))


def _task(spec: Any, _: str | None, settings: Settings) -> list[str]:
    """Runs `pixels` at the tiny size: as it is, and with other test labels."""
    task = find_task(spec)
    settings = replace(settings, size="tiny")
    dataset = find_dataset(task, settings)
    how: dict[str, Any] = vars(settings) | {"out": None}
    passed = _stimuli(dataset, find_dataset(task, settings))
    result = run("pixels", spec, **how)[0]
    stated = result.metrics[result.headline].value
    found = statistics.weighted(result.statistic, result.items)(np.ones((1, len(result.items["id"]))))[0]
    passed += _passes(
        headline=(stated is None or abs(found - stated) < 0.002, "`statistic` must give it from `items`")
    )
    if isinstance(task.given, Declaration):
        # Under cross-validation each test label trains the other folds, so one fold is checked alone.
        dataset = splits.folds(dataset)[0]
    turned = _with_other_test_labels(dataset)
    if turned:
        del how["data"]
        [true] = run("pixels", spec, result.readout.name, data=dataset, **how)
        [other] = run("pixels", spec, result.readout.name, data=turned, **how)
        column = "probabilities" if "probabilities" in true.items else "prediction"
        same = true.items[column] == other.items[column]
        passed += _passes(
            blindness_to_test_labels=(same, "predictions change with them; choose nothing on the test split")
        )
    return passed


CHECKS = dict(zip(KINDS, (_representation, _task, _dataset, _readout), strict=True))


def check(rep: Any, task: str | None = None, kind: str | None = None, **settings: Any) -> list[str]:
    """The names of the checks that a plugin passes. The first that fails raises `UserError`.

    `rep` is a representation, readout, dataset or task: a name, `FILE.py:FUNCTION` or a live object. `task`
    is the one that a dataset serves, and `kind` settles a name that two kinds share.
    """
    kind = kind or ("dataset" if task else kind_of(rep))
    if kind not in KINDS:
        raise unknown("kind of plugin", kind, KINDS)
    return CHECKS[kind](rep, task, Settings.of(**settings))
