"""Scoring a table of predictions or answers that were made elsewhere."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from readoutbench import statistics
from readoutbench.datasets import Dataset
from readoutbench.errors import UserError, some
from readoutbench.evaluation.answers import stimulus_ids
from readoutbench.evaluation.declaration import Declaration
from readoutbench.evaluation.scoring import score_stimuli
from readoutbench.evaluation.shortcuts import all_shortcuts, looks_at_stimuli
from readoutbench.evaluation.strata import Scores, decided
from readoutbench.evaluation.worded import ANSWERED, BLANK, REFUSED, read_worded
from readoutbench.files.tables import read_columns, titled
from readoutbench.progress import say
from readoutbench.registry.data import find_dataset
from readoutbench.results import Evaluation, Metric, ReadoutRecord
from readoutbench.settings import Settings
from readoutbench.targets import Choice, Target, YesNo, target_of

SUPPLIED = ReadoutRecord(name="supplied", parameters=None)
NO_ANSWER = "(no answer)"


def _by_test_id(
    task: Declaration, path: Path, rows: pd.DataFrame, dataset: Dataset, said: list[str]
) -> pd.DataFrame:
    """One row for every test stimulus, in the dataset's order. Repeats must agree in the columns `said`."""
    wanted = pd.Index(dataset.ids("test"))
    rows = rows.assign(id=stimulus_ids(task, rows["stimulus"], dataset))
    strange = rows.loc[rows["id"].isna(), "stimulus"]
    rows = rows.dropna(subset="id").drop_duplicates(["id", *said])
    twice = rows.loc[rows["id"].duplicated(keep=False), "id"]
    if len(twice):
        what = "probabilities" if "probability" in said else "answers"
        raise UserError(
            f"{path}, rows {some(twice.index)}: different {what} for one stimulus "
            f"({some(twice.unique(), 3)}); keep one row for each."
        )
    missing = wanted.difference(rows["id"])
    if len(missing):
        hint = f" It has unknown names, such as {some(strange, 2)}." if len(strange) else ""
        raise UserError(
            f"{path} lacks {len(missing)} of the {len(wanted)} test stimuli of {dataset.name}: "
            f"{some(missing)}. Add a row for each.{hint}"
        )
    if len(strange):
        say(f"{len(strange)} rows are outside the scored test set, and unused: {some(strange, 2)}.")
    return rows.set_index("id").loc[wanted]


def _is_worded(path: Path, target: Target) -> bool:
    """Whether the column `answer` is scored. Only yes or no can have a `probability`, which comes first."""

    def lacks(titles: list[str]) -> list[str]:
        return [name for name in ("stimulus", "answer") if not titled(name, titles)]

    if not isinstance(target, YesNo):
        read_columns(path, lacks)
        return True
    try:
        return not titled("probability", read_columns(path, lacks).cells)
    except UserError:  # the reader of probabilities says what is amiss
        return False


def _as_predictions(answers: pd.Series, target: Target) -> Scores:
    """An answer is a certain prediction. One that is missing favours nothing."""
    given = answers.dropna()
    certain = target.certain(target.encoded(given))
    if isinstance(target, Choice):
        return pd.DataFrame(certain, given.index).reindex(answers.index, fill_value=1 / target.classes)
    neutral = 0.5 if isinstance(target, YesNo) else certain.mean()
    return pd.Series(certain, given.index).reindex(answers.index, fill_value=neutral)


def _with_replies(test: pd.DataFrame, replies: pd.Series, target: Target) -> pd.DataFrame:
    """A stimulus without an answer counts as wrong, so that refusing hard ones earns nothing."""
    test = test.assign(reply=replies.loc[test["id"]].to_numpy())
    answered = test["reply"] == ANSWERED
    if isinstance(target, YesNo):
        return test.assign(decision=np.where(answered, test["decision"], ~test["label"]))
    if isinstance(target, Choice):
        return test.assign(decision=test["decision"].where(answered, NO_ANSWER))
    return test


def _count_replies(evaluation: Evaluation, test: pd.DataFrame, target: Target) -> Evaluation:
    """Record the refusals and blanks and, if there are any, the headline without them."""
    counts = {kind: int((test["reply"] == kind).sum()) for kind in (ANSWERED, REFUSED, BLANK)}
    answered = test["reply"] == ANSWERED
    items = evaluation.items | {"reply": test["reply"].tolist(), "answered": answered.tolist()}
    counted = evaluation.model_copy(
        update={"items": items, "details": evaluation.details | {"replies": counts}}
    )
    if answered.all():
        return counted

    headline = evaluation.meaning(evaluation.headline)
    statistic = evaluation.statistic.model_copy(update={"where": "answered"})
    name = f"answered_{evaluation.headline}"
    meaning = Metric(
        label=f"{headline.label} where answered",
        sentence="Without the refusals and blanks, which may be the hard stimuli.",
        floor=headline.floor,
    )
    treated = "count as wrong" if target.classes else "get the mean of the other answers"
    note = (
        f"Of {len(test)} answers, {counts[REFUSED]} are refusals and {counts[BLANK]} are blank. They "
        f"{treated}; {name} leaves them out."
    )
    update = {
        "metrics": evaluation.metrics | {name: statistics.estimate(statistic, items)},
        "meanings": evaluation.meanings | {name: meaning},
        "notes": [*evaluation.notes, note],
    }
    return counted.model_copy(update=update)


def _table_shortcuts(task: Declaration, dataset: Dataset) -> dict[str, pd.DataFrame]:
    """The baselines that need only the table, at a threshold of 0."""
    table = dataset.table
    return {name: decided(table, scores, 0) for name, scores in task.table_baselines(table).items()}


def _with_plain_mean(test: pd.DataFrame) -> pd.DataFrame:
    """The headline is then the mean over scenarios, whatever their sizes and labels."""
    return test.assign(part=test["scenario"], stratum=test["scenario"])


def _at_one_half(readout: ReadoutRecord) -> ReadoutRecord:
    return ReadoutRecord.model_validate(readout.model_dump() | {"threshold": 0.5})


def score_fixed(
    task: Declaration,
    dataset: Dataset,
    predictions: pd.Series,
    readout: ReadoutRecord,
    settings: Settings,
) -> Evaluation:
    """Score probabilities at a threshold of 0.5 by the plain mean, beside the table's baselines."""
    test = _with_plain_mean(decided(dataset.table, predictions, 0.5))
    return score_stimuli(
        task, dataset, test, _at_one_half(readout), _table_shortcuts(task, dataset), settings
    )


def read_answers(task: Declaration, path: Path, dataset: Dataset) -> pd.DataFrame:
    """The test stimuli with their `prediction` and `decision` and, for answers in words, their `reply`."""
    target = target_of(dataset.table["label"])
    if not _is_worded(path, target):
        rows = _by_test_id(task, path, task.read_predictions(path, dataset), dataset, ["probability"])
        return decided(dataset.table, rows["probability"], 0.5)
    worded = read_worded(path, target, task.answer_words)
    rows = _by_test_id(task, path, worded, dataset, ["answer", "reply"])
    test = decided(dataset.table, _as_predictions(rows["answer"], target), 0.5)
    return _with_replies(test, rows["reply"], target)


def _scored(
    task: Declaration,
    dataset: Dataset,
    test: pd.DataFrame,
    shortcuts: Mapping[str, pd.DataFrame],
    settings: Settings,
) -> Evaluation:
    target = target_of(test["label"])
    readout = _at_one_half(SUPPLIED) if isinstance(target, YesNo) else SUPPLIED
    evaluation = score_stimuli(task, dataset, test, readout, shortcuts, settings)
    return _count_replies(evaluation, test, target) if "reply" in test else evaluation


def score_with_plain_mean(task: Declaration, path: Path, dataset: Dataset, settings: Settings) -> Evaluation:
    """For a protocol whose only baselines are those of the table."""
    test = _with_plain_mean(read_answers(task, path, dataset))
    return _scored(task, dataset, test, _table_shortcuts(task, dataset), settings)


def score(task: Declaration, path: Path, dataset: Dataset, settings: Settings) -> Evaluation:
    """With the baselines of a run or, without the stimuli, the names of those that are lacking."""
    test = read_answers(task, path, dataset)
    try:
        whole = _with_stimuli(task, dataset, settings)
    except UserError as cause:
        evaluation = _scored(task, dataset, test, _table_shortcuts(task, dataset), settings)
        return _with_lacking_baselines(evaluation, task, str(cause))
    return _scored(task, dataset, test, all_shortcuts(task, whole), settings)


def _with_stimuli(task: Declaration, labelled: Dataset, settings: Settings) -> Dataset:
    whole = find_dataset(task, settings)
    if set(whole.ids("test")) != set(labelled.ids("test")):
        raise UserError("Only some of the test stimuli are here.")
    return whole


def _with_lacking_baselines(evaluation: Evaluation, task: Declaration, cause: str) -> Evaluation:
    """The cause may name the user's folders, so the result does not keep it."""
    lacking = list(task.stimulus_baselines)
    if not lacking and not looks_at_stimuli(task):
        return evaluation
    note = (
        f"For want of the stimuli, or of enough to fit on, these baselines are lacking, where they apply: "
        f"{', '.join(lacking) or 'all that look at the stimuli'}. One may be better than those shown."
    )
    say(f"Some baselines cannot be had. {cause}")
    update = {
        "notes": [*evaluation.notes, note],
        "details": evaluation.details | {"lacking_baselines": lacking},
    }
    return evaluation.model_copy(update=update)
