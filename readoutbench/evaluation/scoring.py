"""Metrics for the test stimuli, from any source of predictions."""

from __future__ import annotations

from collections.abc import Mapping

import pandas as pd

from readoutbench import statistics
from readoutbench.datasets import Dataset
from readoutbench.evaluation import people
from readoutbench.evaluation.answers import find_answers
from readoutbench.evaluation.declaration import Declaration
from readoutbench.evaluation.design import with_strata
from readoutbench.results import Estimate, Evaluation, Metric, ReadoutRecord, Statistic
from readoutbench.settings import Settings

ACCURACY = Statistic(kind="accuracy", strata="stratum")
MEANINGS = {
    "accuracy": Metric(
        label="Accuracy",
        sentence="The share of right answers. Scenarios count equally, and so do unbalanced labels.",
        statistic=ACCURACY,
    ),
    "auc": Metric(
        label="AUC", sentence="The chance that a yes scores above a no.", statistic=Statistic(kind="auc")
    ),
}
CAPTIONS = {
    "prediction": "The readout's probability of yes",
    "human": "The share of people who said yes",
    "chance": "The best constant answer",
    "true_label": "Always the right answer",
}


def ability(test: pd.DataFrame) -> dict[str, Estimate]:
    # Resampling sees no variance in a rare label whose few answers agree, so Kish's size is the limit.
    sizes = test["stratum"].value_counts()
    most = {"accuracy": len(sizes) ** 2 / (1 / sizes).sum(), "auc": float("inf")}
    return {
        name: statistics.proportion_estimate(
            statistics.weighted(metric.statistic, test), test["group"], most=most[name]
        )
        for name, metric in MEANINGS.items()
        if metric.statistic
    }


def decided(
    table: pd.DataFrame, predictions: pd.Series, threshold: float, split: str = "test"
) -> pd.DataFrame:
    """A split's stimuli, with the prediction for each id and the decision that the threshold gives."""
    test = table[table["split"] == split]
    scores = predictions.loc[test["id"]].to_numpy(float)
    return with_strata(test).assign(prediction=scores, decision=scores > threshold)


def score_stimuli(
    task: Declaration,
    dataset: Dataset,
    test: pd.DataFrame,
    readout: ReadoutRecord,
    shortcuts: Mapping[str, pd.DataFrame],
    settings: Settings,
) -> Evaluation:
    """Score the model's answers overall, by scenario and against people, and the shortcuts' beside them."""
    human = people.compare(find_answers(task, dataset, settings), test, shortcuts)
    kept = test[
        ["id", "scenario", "group", "label", "prediction", "decision", "part", "stratum", *dataset.facts]
    ]
    share = float(test.groupby("stratum")["label"].mean().mean())
    constant = max(share, 1 - share)
    chance = {"chance": {"accuracy": Estimate(value=constant), "auc": Estimate(value=0.5)}}
    baselines = chance | {name: ability(answers) for name, answers in shortcuts.items()}
    notes = {
        "Every test stimulus got the same prediction.": test["prediction"].nunique() == 1,
        "A scenario is too small to count equally, so all are pooled.": (
            test["part"] != test["scenario"]
        ).any(),
        "The labels are unbalanced, so accuracy weighs yes and no equally.": (
            test["stratum"] != test["part"]
        ).any(),
    }
    said = {True: "yes", False: "no"}
    confusion = {
        f"{said[label]}_as_{said[answer]}": int(
            ((test["label"] == label) & (test["decision"] == answer)).sum()
        )
        for label in said
        for answer in said
    }
    return Evaluation(
        readout=readout,
        metrics=ability(test) | human.metrics,
        statistic=ACCURACY,
        meanings=MEANINGS | {name: people.MEANINGS[name] for name in human.metrics},
        captions=CAPTIONS | dict(task.captions),
        items=kept.astype(object).where(kept.notna(), None).to_dict("list")
        | ({"human": human.shares} if human.shares else {}),
        by_scenario={
            name: ability(with_strata(rows)) | human.by_scenario.get(name, {})
            for name, rows in test.groupby("scenario")
        },
        baselines={
            name: baselines.get(name, {}) | human.baselines.get(name, {})
            for name in baselines | human.baselines
        },
        ceilings=human.ceilings,
        notes=human.notes + [note for note, holds in notes.items() if holds],
        details={"confusion": confusion},
    )
