"""How alike a model's answers and people's are."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from readoutbench import statistics
from readoutbench.datasets import Dataset
from readoutbench.errors import some
from readoutbench.evaluation import ceilings
from readoutbench.evaluation.answers import Answers, find_answers
from readoutbench.evaluation.declaration import Declaration
from readoutbench.evaluation.overlap import kappa_widening, widening
from readoutbench.evaluation.strata import with_strata
from readoutbench.results import Estimate, Metric, Statistic
from readoutbench.settings import Settings
from readoutbench.statistics import Weighted
from readoutbench.targets import Choice, Target, target_of

KAPPA = Metric(
    label="Kappa",
    sentence="Agreement beyond chance with each person's answers; the median person.",
    measures="alignment",
    floor=0,
)
# Gives one scenario's statistic from its rows, or None if its human data cannot support one.
Measure = Callable[[pd.DataFrame], Weighted | None]


@dataclass(frozen=True)
class HumanScores:
    metrics: dict[str, Estimate] = field(default_factory=dict)
    meanings: dict[str, Metric] = field(default_factory=dict)
    # Scenario, then metric. `human_accuracy` is people's, and a metric's ceiling is `<metric>_ceiling`.
    by_scenario: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    ceilings: dict[str, Estimate] = field(default_factory=dict)
    baselines: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    columns: dict[str, list[Any]] = field(default_factory=dict)  # what people said of each test item
    captions: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Likeness:
    """One metric of agreement with people: what it means, and how a model and people themselves earn it."""

    meaning: Metric
    measure: Measure
    ceiling: Measure
    widening: Callable[[pd.DataFrame], float]  # of its variance, where the answers are cross-validated
    by_halves: bool = False  # whether `ceiling` gives a reliability, whose root is wanted


@dataclass(frozen=True)
class People:
    """People's answers to one kind of question."""

    answers: Answers
    target: Target

    @property
    def rated(self) -> bool:
        return self.answers.rated or not self.target.classes

    @property
    def chose(self) -> bool:
        """Whether they chose one of several options."""
        return isinstance(self.target, Choice) and not self.rated

    def each(self, rows: pd.DataFrame) -> np.ndarray:
        """(rows, people who answered any of them)."""
        assert self.answers.each is not None
        return self.answers.each.loc[rows["id"]].dropna(axis=1, how="all").to_numpy(float)

    def _votes(self, rows: pd.DataFrame) -> np.ndarray:
        """(rows, people, options): 1 for the option that a person chose; all NaN if they gave none."""
        each = self.each(rows)[..., None]
        return np.where(np.isnan(each), np.nan, each == np.arange(self.target.classes))

    def beside(self, stimuli: pd.DataFrame) -> pd.DataFrame:
        """The stimuli that they answered, with `n`, `human` and, for a choice, `human_shares`."""
        means = self.answers.means.rename(columns={"yes": "human"})
        rows = stimuli.drop(columns=means.columns, errors="ignore").join(means, on="id", how="inner")
        rows = rows.sort_values("id", ignore_index=True)
        if not self.chose:
            return rows
        shares = np.nanmean(self._votes(rows), axis=1)
        right = shares[np.arange(len(rows)), self.target.encoded(rows["label"])]
        return rows.assign(human=right, human_shares=shares.tolist())

    def share_right(self, rows: pd.DataFrame) -> pd.Series:
        return rows["human"] if self.chose else rows["human"].where(rows["label"], 1 - rows["human"])

    def _correlation_ceiling(self, statistic: Statistic, rows: pd.DataFrame) -> Weighted | None:
        if not (self.rated or self.chose):
            cells = rows["label"] if statistic.factors else np.zeros(len(rows))
            return ceilings.binomial_ceiling(rows["human"], rows["n"], cells)
        if self.answers.each is None:
            return None

        def agreement(first: np.ndarray, second: np.ndarray) -> Weighted:
            halves = {statistic.of: first, statistic.against: second}
            return statistics.weighted(statistic, {"label": rows["label"], **halves})

        answers = self._votes(rows) if self.chose else self.each(rows)
        return ceilings.split_half_reliability(answers, agreement)

    def _correlation(self, label: str, sentence: str, statistic: Statistic) -> Likeness:
        def measure(rows: pd.DataFrame) -> Weighted | None:
            return statistics.weighted(statistic, rows) if _people_vary(statistic, rows) else None

        def ceiling(rows: pd.DataFrame) -> Weighted | None:
            return self._correlation_ceiling(statistic, rows) if _people_vary(statistic, rows) else None

        over_parts = statistic.model_copy(update={"strata": "part"})
        meaning = Metric(label=label, sentence=sentence, measures="alignment", floor=0, statistic=over_parts)
        by_halves = self.rated or self.chose
        return Likeness(meaning, measure, ceiling, lambda rows: widening(statistic, rows), by_halves)

    def _kappa(self, rows: pd.DataFrame) -> Weighted | None:
        people = self.each(rows)
        if (~np.isnan(people)).sum(axis=0).max() < 2:
            return None
        decisions = self.target.encoded(rows["decision"]).astype(float)
        return ceilings.median_kappa(np.broadcast_to(decisions[:, None], people.shape), people)

    def metrics(self) -> dict[str, Likeness]:
        if self.chose:
            statistic = Statistic(kind="distributions", of="probabilities", against="human_shares")
            sentence = "Correlation with the share of people who chose each option"
        else:
            statistic = Statistic(kind="correlation", against="human")
            said = "people's mean rating" if self.rated else "the share of people who said yes"
            sentence = f"Correlation with {said}"
        within = statistic.model_copy(update={"factors" if self.target.classes else "covariates": ["label"]})
        metrics = {
            "human_r": self._correlation("Human r", f"{sentence}.", statistic),
            "human_r_within_label": self._correlation(
                "Human r within label", f"{sentence}, once the true answer is removed.", within
            ),
        }
        if self.answers.each is not None and not self.rated:
            metrics["kappa"] = Likeness(
                KAPPA,
                self._kappa,
                lambda rows: ceilings.kappa_ceiling(self.each(rows)),
                lambda rows: kappa_widening(statistic, rows),
            )
        return metrics


def _people_vary(statistic: Statistic, rows: pd.DataFrame) -> bool:
    """Whether anything is left to correlate with, once the statistic has removed what it does."""
    removed = rows["label"].nunique() if statistic.factors else 1 + len(statistic.covariates)
    with_itself = statistics.weighted(statistic.model_copy(update={"of": statistic.against}), rows)
    return len(rows) >= removed + 2 and bool(np.isfinite(statistics.value_of(with_itself, len(rows))))


def estimates(
    rows: pd.DataFrame, measure: Measure, widening: float = 1.0, each_too: bool = True
) -> tuple[Estimate, dict[str, Estimate]]:
    """The mean over scenarios and, if asked for, each scenario's own."""
    parts = []
    by_scenario = {}
    is_one = rows["part"].nunique() == 1
    for scenario, part in rows.groupby("part"):
        statistic = measure(part)
        if statistic is None:
            continue
        parts.append(statistics.on_rows(statistic, part.index.to_numpy()))
        if each_too or is_one:
            own = statistics.correlation_estimate(statistic, part["group"], widening=widening)
            by_scenario[str(scenario)] = own
    if not parts:
        return Estimate(value=None, note="undefined: too few answers, or people never differ"), {}
    if is_one:
        return own, by_scenario
    return statistics.correlation_estimate(
        statistics.mean_of(parts), rows["group"], None, widening
    ), by_scenario


def _ceilings(rows: pd.DataFrame, metric: Likeness) -> tuple[Estimate, dict[str, Estimate]]:
    overall, by_scenario = estimates(rows, metric.ceiling)
    if not metric.by_halves:
        return overall, by_scenario
    return ceilings.root_of(overall), {name: ceilings.root_of(own) for name, own in by_scenario.items()}


def _columns(rows: pd.DataFrame, test: pd.DataFrame) -> dict[str, list[Any]]:
    """What people said of each test item, with None where nobody answered."""
    by_id = rows.set_index("id")
    said = by_id["human"].to_dict()
    columns = {"human": [said.get(name) for name in test["id"]]}
    if "human_shares" in rows:
        shares = by_id["human_shares"].to_dict()
        unknown = [None] * len(rows["human_shares"].iloc[0])
        columns["human_shares"] = [shares.get(name, unknown) for name in test["id"]]
    return columns


def _add_accuracy(scores: HumanScores, people: People, rows: pd.DataFrame) -> None:
    right = statistics.mean(people.share_right(rows), rows["stratum"])
    scores.ceilings["accuracy"] = statistics.proportion_estimate(right, rows["group"])
    for scenario, part in rows.groupby("part"):
        estimate = statistics.proportion_estimate(statistics.mean(people.share_right(part)), part["group"])
        scores.by_scenario[str(scenario)]["human_accuracy"] = estimate


def _always_right(target: Target, test: pd.DataFrame) -> pd.DataFrame:
    labels = target.encoded(test["label"])
    return test.assign(**target.answers(target.certain(labels), labels))


def compare(
    answers: Answers | None,
    test: pd.DataFrame,
    shortcuts: Mapping[str, pd.DataFrame] = {},
    crossed: bool = False,
) -> HumanScores:
    """Each table has `id`, `scenario`, `group`, `label`, `prediction` and `decision` for the test stimuli.

    `crossed` says that the model's answers and the shortcuts' are cross-validated.
    """
    if answers is None:
        return HumanScores()
    people = People(answers, target_of(test["label"]))
    test = test if "part" in test else with_strata(test)
    rows = people.beside(test)
    rivals = {"true_label": _always_right(people.target, test), **shortcuts}
    rivals = {name: people.beside(table) for name, table in rivals.items()}
    scores = HumanScores(
        by_scenario={str(scenario): {} for scenario in sorted(set(rows["part"]))},
        baselines={name: {} for name in rivals},
        columns=_columns(rows, test),
        captions={"human": "People's mean rating"} if people.rated else {},
        notes=list(answers.notes),
    )
    if len(rows) < len(test) and not answers.notes:
        scores.notes.append(
            f"People answered {len(rows)} of the {len(test)} test stimuli; human scores use those."
        )
    if not people.rated:
        _add_accuracy(scores, people, rows)

    for name, metric in people.metrics().items():
        wider = metric.widening(rows) if crossed else 1.0
        scores.meanings[name] = metric.meaning
        scores.metrics[name], own = estimates(rows, metric.measure, wider)
        scores.ceilings[name], limits = _ceilings(rows, metric)
        for rival, table in rivals.items():
            if rival != "true_label":
                scores.baselines[rival][name], _ = estimates(table, metric.measure, wider, each_too=False)
            elif name != "human_r_within_label":
                scores.baselines[rival][name], _ = estimates(table, metric.measure, each_too=False)
        for scenario, estimate in own.items():
            scores.by_scenario[scenario][name] = estimate
        for scenario, estimate in limits.items():
            scores.by_scenario[scenario][f"{name}_ceiling"] = estimate
        flat = [scenario for scenario, estimate in own.items() if estimate.value is None]
        if flat and scores.metrics[name].value is not None:
            scores.notes.append(f"{name} counts as 0 where the model's answer never varies: {some(flat, 8)}.")
    return scores


def accuracy(
    task: Declaration, dataset: Dataset, settings: Settings, split: str = "test", fewest: int = 1
) -> float | None:
    """People's accuracy on a split, as the mean over scenarios, if they answered that many stimuli.

    Ratings have none.
    """
    answers = find_answers(task, dataset, settings, split)
    if answers is None or len(answers.means) < fewest:
        return None
    people = People(answers, target_of(dataset.table["label"]))
    if people.rated:
        return None
    rows = people.beside(dataset.table)
    return float(people.share_right(rows).groupby(rows["scenario"]).mean().mean())
