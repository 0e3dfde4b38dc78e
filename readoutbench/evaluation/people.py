"""How alike a model's answers and people's are."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from readoutbench import statistics
from readoutbench.datasets import Dataset
from readoutbench.errors import some
from readoutbench.evaluation.answers import Answers, find_answers
from readoutbench.evaluation.declaration import Declaration
from readoutbench.evaluation.design import with_strata
from readoutbench.results import Estimate, Metric, Statistic
from readoutbench.settings import Settings
from readoutbench.statistics import Weighted

# The person-to-person ceiling takes every pair of up to 200 people, and a fixed sample of more. Its spread
# over stimuli needs far fewer pairs than its value.
MAX_PAIRS = 20_000
RESAMPLED_PAIRS = 200

WITH_PEOPLE = Statistic(kind="correlation", against="human", strata="part")
MEANINGS = {
    name: Metric(label=label, sentence=sentence, measures="alignment", statistic=statistic)
    for name, label, sentence, statistic in (
        ("human_r", "Human r", "Correlation with the share of people who said yes.", WITH_PEOPLE),
        (
            "human_r_within_label",
            "Human r within label",
            "Correlation with the share of people who said yes, once the true answer is removed.",
            WITH_PEOPLE.model_copy(update={"factors": ["label"]}),
        ),
        ("kappa", "Kappa", "Agreement beyond chance with each person's answers; the median person.", None),
    )
}
# Gives one scenario's statistic from its rows, or None if its human data cannot support one.
Measure = Callable[[pd.DataFrame], Weighted | None]


@dataclass(frozen=True)
class HumanScores:
    metrics: dict[str, Estimate] = field(default_factory=dict)
    # Scenario, then metric. `human_accuracy` is people's, and a metric's ceiling is `<metric>_ceiling`.
    by_scenario: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    ceilings: dict[str, Estimate] = field(default_factory=dict)
    baselines: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    shares: list[float | None] = field(default_factory=list)  # each test item's share of yes
    notes: list[str] = field(default_factory=list)


def _within(rows: pd.DataFrame, within_label: bool) -> np.ndarray:
    """(items, cells): which items share a mean that is taken out."""
    cell = rows["label"].to_numpy(bool) & within_label
    return (cell[:, None] == np.unique(cell)).astype(float)


def _people_vary(rows: pd.DataFrame, within_label: bool) -> bool:
    cells = _within(rows, within_label).T > 0
    return len(rows) >= len(cells) + 2 and any(np.ptp(rows["yes"].to_numpy()[cell]) > 0 for cell in cells)


def _pearson(within_label: bool) -> Measure:
    def measure(rows: pd.DataFrame) -> Weighted | None:
        if not _people_vary(rows, within_label):
            return None
        return statistics.correlation(
            rows["prediction"], rows["yes"], [rows["label"]] if within_label else []
        )

    return measure


def _noise_ceiling(within_label: bool) -> Measure:
    """The r that the population's true shares would earn: the root of one minus noise over variance.

    A share p of n people has the sampling variance p (1 - p) / (n - 1).
    """

    def measure(rows: pd.DataFrame) -> Weighted | None:
        if not _people_vary(rows, within_label) or not (rows["n"] > 1).any():
            return None
        share = rows["yes"].to_numpy()
        cells = _within(rows, within_label)
        # Stimuli with one answer get the others' estimate of p (1 - p).
        spread = (rows["yes"] * (1 - rows["yes"]) * rows["n"] / (rows["n"] - 1)).where(rows["n"] > 1)
        noise = (spread.fillna(spread.mean()) / rows["n"]).to_numpy()

        def statistic(weights: np.ndarray) -> np.ndarray:
            counts = weights @ cells
            total = weights.sum(axis=1)
            with np.errstate(divide="ignore", invalid="ignore"):
                squares = weights @ share**2 - np.nansum((weights * share @ cells) ** 2 / counts, axis=1)
                variance = np.where(squares > 1e-12, squares, np.nan) / (total - (counts > 0).sum(axis=1))
                return np.sqrt(np.clip(1 - weights @ noise / total / variance, 0, 1))

        return statistic

    return measure


def _median_kappa(first: np.ndarray, second: np.ndarray) -> Weighted:
    """The median of Cohen's kappa over pairs of raters, each on the items that both answered.

    `first` and `second` are (items, pairs), and hold 1, 0 or NaN.
    """
    shared = ~np.isnan(first + second)
    counted = [(shared & counts).astype(float) for counts in (True, first == 1, second == 1, first != second)]

    def statistic(weights: np.ndarray) -> np.ndarray:
        n, yes_first, yes_second, differ = (weights @ counts for counts in counted)
        by_chance = yes_first * (n - yes_second) + yes_second * (n - yes_first)
        kappas = 1 - differ * n / np.where((by_chance > 0) & (n > 1), by_chance, np.nan)
        return pd.DataFrame(kappas.T).median().to_numpy()

    return statistic


def _raters(each: pd.DataFrame, rows: pd.DataFrame) -> np.ndarray:
    return each.loc[rows["id"]].dropna(axis=1, how="all").to_numpy()


def _kappa(each: pd.DataFrame) -> Measure:
    def measure(rows: pd.DataFrame) -> Weighted | None:
        people = _raters(each, rows)
        if (~np.isnan(people)).sum(axis=0).max() < 2:
            return None
        return _median_kappa(np.broadcast_to(rows[["decision"]].to_numpy(float), people.shape), people)

    return measure


def _kappa_ceiling(each: pd.DataFrame) -> Measure:
    def measure(rows: pd.DataFrame) -> Weighted | None:
        people = _raters(each, rows)
        answered = (~np.isnan(people)).astype(np.float32)
        pairs = np.random.default_rng(0).permutation(np.argwhere(np.triu(answered.T @ answered, 1) > 1))
        if not len(pairs):
            return None
        whole, sample = (
            _median_kappa(people[:, pairs[:most, 0]], people[:, pairs[:most, 1]])
            for most in (MAX_PAIRS, RESAMPLED_PAIRS)
        )
        return lambda weights: (whole if len(weights) == 1 else sample)(weights)

    return measure


def _share_right(rows: pd.DataFrame) -> pd.Series:
    return rows["yes"].where(rows["label"].astype(bool), 1 - rows["yes"])


def _estimates(rows: pd.DataFrame, measure: Measure, each_too: bool) -> tuple[Estimate, dict[str, Estimate]]:
    """The mean over scenarios and, if asked for, each scenario's own."""
    parts = []
    by_scenario = {}
    for scenario, part in rows.groupby("part"):
        statistic = measure(part)
        if statistic is not None:
            parts.append(statistics.on_rows(statistic, part.index.to_numpy()))
            if each_too:
                by_scenario[str(scenario)] = statistics.correlation_estimate(statistic, part["group"])
    if not parts:
        return Estimate(value=None, note="undefined: too few answers, or people never differ"), {}
    return statistics.correlation_estimate(statistics.mean_of(parts), rows["group"]), by_scenario


def compare(
    answers: Answers | None, test: pd.DataFrame, shortcuts: Mapping[str, pd.DataFrame] = {}
) -> HumanScores:
    """Each table has `id`, `scenario`, `group`, `label`, `prediction` and `decision` for the test stimuli."""
    if answers is None:
        return HumanScores()

    def answered(table: pd.DataFrame) -> pd.DataFrame:
        columns = ["id", "part", "stratum", "group", "label", "prediction", "decision"]
        return (
            (table if "part" in table else with_strata(table))[columns]
            .join(answers.means, on="id", how="inner")
            .sort_values("id", ignore_index=True)
        )

    rows = answered(test)
    shortcuts = {"true_label": test.assign(prediction=test["label"], decision=test["label"]), **shortcuts}
    scores = HumanScores(
        by_scenario={str(scenario): {} for scenario in sorted(set(rows["part"]))},
        baselines={name: {} for name in shortcuts},
        shares=[None if np.isnan(share) else float(share) for share in test["id"].map(answers.means["yes"])],
        notes=list(answers.notes),
    )
    if len(rows) < len(test) and not answers.notes:
        scores.notes.append(
            f"People answered {len(rows)} of the {len(test)} test stimuli; human scores use those."
        )

    right = statistics.mean(_share_right(rows), rows["stratum"])
    scores.ceilings["accuracy"] = statistics.proportion_estimate(right, rows["group"])
    for scenario, part in rows.groupby("part"):
        estimate = statistics.proportion_estimate(statistics.mean(_share_right(part)), part["group"])
        scores.by_scenario[str(scenario)]["human_accuracy"] = estimate

    # For each metric: the model's measure, and its ceiling.
    measures = {
        "human_r": (_pearson(False), _noise_ceiling(False)),
        "human_r_within_label": (_pearson(True), _noise_ceiling(True)),
    }
    each = answers.each
    if each is not None:
        measures["kappa"] = (_kappa(each), _kappa_ceiling(each))
    for metric, (model, ceiling) in measures.items():
        scores.metrics[metric], own = _estimates(rows, model, each_too=True)
        scores.ceilings[metric], limits = _estimates(rows, ceiling, each_too=True)
        for name, table in shortcuts.items():
            if (name, metric) != ("true_label", "human_r_within_label"):
                scores.baselines[name][metric] = _estimates(answered(table), model, each_too=False)[0]
        for name, estimates in ((metric, own), (f"{metric}_ceiling", limits)):
            for scenario, estimate in estimates.items():
                scores.by_scenario[scenario][name] = estimate
        flat = [scenario for scenario, estimate in own.items() if estimate.value is None]
        if flat and scores.metrics[metric].value is not None:
            scores.notes.append(
                f"{metric} counts as 0 where the model's answer never varies: {some(flat, 8)}."
            )
    return scores


def accuracy(
    task: Declaration, dataset: Dataset, settings: Settings, split: str = "test", fewest: int = 1
) -> float | None:
    """People's accuracy on a split, as the mean over scenarios, if they answered that many stimuli."""
    answers = find_answers(task, dataset, settings, split)
    if answers is None or len(answers.means) < fewest:
        return None
    rows = dataset.table.join(answers.means, on="id", how="inner")
    return float(_share_right(rows).groupby(rows["scenario"]).mean().mean())
