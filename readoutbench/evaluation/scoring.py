"""Metrics for the test stimuli, from any source of predictions."""

from __future__ import annotations

from collections.abc import Mapping

import pandas as pd

from readoutbench import statistics
from readoutbench.datasets import Dataset
from readoutbench.evaluation import people
from readoutbench.evaluation.answers import find_answers
from readoutbench.evaluation.declaration import Declaration
from readoutbench.evaluation.overlap import widening
from readoutbench.evaluation.strata import decided, with_strata
from readoutbench.results import Estimate, Evaluation, Metric, ReadoutRecord
from readoutbench.settings import Settings
from readoutbench.targets import Target, target_of

CAPTIONS = {"chance": "The best constant answer", "true_label": "Always the right answer"}
KEPT = ("id", "scenario", "group", "label", "prediction", "decision", "probabilities", "part", "stratum")


def ability(
    test: pd.DataFrame, crossed: bool = False, further: Mapping[str, Metric] = {}
) -> dict[str, Estimate]:
    """The target's metrics and any `further` ones. `crossed` says that the answers are cross-validated."""
    metrics = {**target_of(test["label"]).metrics, **further}
    return {
        name: statistics.estimate(metric.statistic, test, widening(metric.statistic, test) if crossed else 1)
        for name, metric in metrics.items()
        if metric.statistic
    }


def _notes(target: Target, test: pd.DataFrame) -> list[str]:
    notes = []
    if test["prediction"].nunique() == 1:
        notes.append("Every test stimulus got the same prediction.")
    if (test["part"] != test["scenario"]).any():
        notes.append("A scenario is too small to count equally, so all are pooled.")
    if (test["stratum"] != test["part"]).any():
        labels = "yes and no" if target.name == "yes-no" else "the options"
        notes.append(f"The labels are unbalanced, so accuracy weighs {labels} equally.")
    return notes


def _confusion(target: Target, test: pd.DataFrame) -> dict[str, int]:
    """How often each label got each answer."""
    counts = pd.crosstab(target.words(test["label"]), target.words(test["decision"]))
    names = list(target.class_names)
    counts = counts.reindex(index=names, columns=names, fill_value=0)
    return {f"{label}_as_{answer}": int(counts.at[label, answer]) for label in names for answer in names}


def score_stimuli(
    task: Declaration,
    dataset: Dataset,
    test: pd.DataFrame,
    readout: ReadoutRecord,
    shortcuts: Mapping[str, pd.DataFrame],
    settings: Settings,
    crossed: bool = False,
) -> Evaluation:
    """Score the model's answers overall, by scenario and against people, and the shortcuts' beside them."""
    target = target_of(test["label"])
    references = {name: decided(test, answers, 0.5) for name, answers in task.references(dataset).items()}
    rivals = {**shortcuts, **references}
    human = people.compare(find_answers(task, dataset, settings), test, rivals, crossed)
    kept = test[[name for name in dict.fromkeys([*KEPT, *dataset.facts]) if name in test]]

    others = {"chance": {name: Estimate(value=value) for name, value in target.chance(test).items()}}
    others |= {name: ability(answers, crossed, task.metrics) for name, answers in rivals.items()}
    for name, scores in human.baselines.items():
        others[name] = others.get(name, {}) | scores
    by_scenario = {
        name: ability(with_strata(rows), crossed, task.metrics) | human.by_scenario.get(name, {})
        for name, rows in test.groupby("scenario")
    }
    details = dict(target.facts)
    if target.classes:
        details["confusion"] = _confusion(target, test)
    return Evaluation(
        readout=readout,
        metrics=ability(test, crossed, task.metrics) | human.metrics,
        statistic=target.statistic,
        meanings={**target.metrics, **task.metrics, **human.meanings},
        captions={**target.captions, **CAPTIONS, **human.captions, **task.captions},
        items=kept.astype(object).where(kept.notna(), None).to_dict("list") | human.columns,
        by_scenario=by_scenario,
        baselines={name: scores for name, scores in others.items() if name not in references},
        references={name: others[name] for name in references},
        ceilings=human.ceilings,
        notes=human.notes + _notes(target, test),
        details=details,
    )
