"""The task's metrics, baselines and ceilings, from a table of pairs. Intervals are over objects."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from readoutbench import statistics
from readoutbench.results import Chart, Estimate, Metric, Statistic
from readoutbench_benchmarks.sameness.choice import regressors, standard, usable

SPLITS = 100
MEANINGS = {
    "rt_r": Metric(
        label="RT r",
        sentence="Correlation with people's response times, over turned same pairs.",
        measures="alignment",
        floor=0,
    ),
    "rt_r_beyond_angle": Metric(
        label="RT r beyond angle",
        sentence="Correlation with people's response times, once the angle is removed from both.",
        measures="alignment",
        floor=0,
    ),
    "angle_r": Metric(
        label="Angle r",
        sentence="Correlation of the model's response time with the angle of rotation.",
        floor=0,
    ),
    "distance_angle_r": Metric(
        label="Distance-angle r", sentence="Correlation of distance with the angle.", floor=0
    ),
    "mirror_auc": Metric(
        label="Mirror AUC",
        sentence="How well distance tells a turned object from its mirror image.",
        floor=0.5,
    ),
    "foil_accuracy": Metric(
        label="Foil accuracy",
        sentence="How often a turned object is nearer its match than the foil.",
        floor=0.5,
    ),
}
CAPTIONS = {
    "prediction": "Model RT (ms)",
    "human": "Human RT (ms)",
    "human_centred": "Human log RT, centred within people",
    "human_accuracy": "Share of people who chose the match",
    "angle": "Angle (degrees)",
    "distance": "Distance (training mean = 1)",
    "foil_distance": "Distance to the foil (training mean = 1)",
    "trial": "Mean position in the session",
    "angle only": "The angle as the response time. It sees no picture.",
    "earlier is slower": "A pair's position in the session as the response time. It sees no picture.",
}


def against(column: str, of: str = "standard_rt") -> Statistic:
    """A correlation over turned same pairs. An unturned one is a picture twice: 0 apart in any model."""
    return Statistic(kind="correlation", of=of, against=column, where="turned_same")


ANGLE = against("angle")
MIRROR = Statistic(kind="auc", of="standard_distance", against="different", where="turned")
FOIL = Statistic(kind="accuracy", of="decision", where="turned_same", strata="scenario")


def human_statistics(items: pd.DataFrame) -> dict[str, Statistic]:
    """The first is the headline, and chooses the layer. Times that fall with angle earn less than 0."""
    human = "human_centred" if "human_centred" in items else "human"
    if human not in items:
        return {}
    removed = {"factors": ["turn"], "covariates": ["trial"] if "trial" in items else []}
    beyond = against(human, "residual_rt").model_copy(update=removed)
    return {"rt_r": against(human), "rt_r_beyond_angle": beyond}


def defined(items: pd.DataFrame) -> dict[str, Statistic]:
    """The metrics that these items allow, headline first."""
    found = human_statistics(items) | {"angle_r": ANGLE}
    found["distance_angle_r"] = against("angle", "standard_distance")
    if items["different"].any():
        found["mirror_auc"] = MIRROR
    if "decision" in items:
        found["foil_accuracy"] = FOIL
    return found


def residuals(statistic: Statistic, items: pd.DataFrame, column: str) -> pd.Series:
    """A column without what the statistic removes, on the rows that it counts."""
    rows = items[usable(statistic, items)]
    if rows.empty:
        return rows[column]
    removed = regressors(statistic, rows)
    return rows[column] - removed @ np.linalg.lstsq(removed, rows[column].to_numpy(float), rcond=1e-9)[0]


def scorable(pairs: pd.DataFrame) -> pd.DataFrame:
    """One candidate's pairs, with the columns that the statistics read.

    Candidates differ in the mean and spread of their times, and in how those follow angle. Where objects are
    scored by different candidates, that would pass for differences between objects. So each candidate's
    columns are standardised over its own turned same pairs, which changes no score of a single candidate.
    """
    turned = pairs["angle"] > 0
    turn = pairs["scenario"] + " " + pairs["angle"].map("{:.10g}".format)
    items = pairs.assign(
        turned=turned, turned_same=turned & pairs["label"], different=~pairs["label"], turn=turn
    )
    for name, column in (("standard_rt", "prediction"), ("standard_distance", "distance")):
        scored = items.loc[items["turned_same"] & (items["split"] == "test"), column]
        centre, spread = (scored.mean(), scored.std(ddof=0)) if scored.nunique() > 1 else (0, 1)
        items[name] = ((items[column] - centre) / spread).round(6)
    if beyond := human_statistics(items).get("rt_r_beyond_angle"):
        tested = items[items["split"] == "test"]
        left = residuals(beyond, tested.assign(residual_rt=0.0), "standard_rt")
        # What rounding leaves of a fully explained column is no signal.
        items["residual_rt"] = standard(left).round(6) if left.std() > 1e-5 else 0 * left
    if "foil_distance" in items:
        # A tie goes by the pictures' names, which is a guess.
        lead = (items["foil_distance"] - items["distance"]).dropna()
        first = items["left"][lead.index] < items["foil"][lead.index]
        items["decision"] = ((lead > 0) | ((lead == 0) & first)).astype(object)
    return items


def estimate(statistic: Statistic, items: pd.DataFrame, error: float | None = None) -> Estimate:
    # Objects with no pair to score must not count towards the degrees of freedom.
    used = items[usable(statistic, items)]
    correlation = statistic.kind == "correlation"
    interval = statistics.correlation_estimate if correlation else statistics.proportion_estimate
    return interval(statistics.weighted(statistic, used), used["group"], error)


def metrics(
    items: pd.DataFrame, error: Callable[[Statistic], float | None] = lambda _: None
) -> dict[str, Estimate]:
    """`error` gives a statistic's standard error, where the items alone would understate it."""
    return {name: estimate(statistic, items, error(statistic)) for name, statistic in defined(items).items()}


def words(items: pd.DataFrame) -> dict[str, Any]:
    """What a result says of its own metrics, columns and chart."""
    meanings = {
        name: MEANINGS[name].model_copy(update={"statistic": statistic})
        for name, statistic in defined(items).items()
    }
    chart = Chart(
        title="Response time and angle",
        x="angle",
        y=[name for name in ("prediction", "human") if name in items],
        where="label",
        relative=True,
        caption="Same pairs. Each curve is divided by its own mean, since a model's time has no scale.",
    )
    return {"meanings": meanings, "captions": CAPTIONS, "charts": [chart]}


def baselines(items: pd.DataFrame) -> dict[str, dict[str, Estimate]]:
    """What can be had without looking at a picture."""
    known = defined(items)
    by_angle = items.assign(standard_rt=items["angle"], standard_distance=items["angle"])
    chance = {"rt_r_beyond_angle": 0.0, "foil_accuracy": 0.5}
    angle = {name: Estimate(value=chance[name], note="by construction") for name in known if name in chance}
    angle |= {name: estimate(known[name], by_angle) for name in ("rt_r", "mirror_auc") if name in known}
    found = {"angle only": angle}
    if "trial" in items and "rt_r" in known:
        earlier = items.assign(standard_rt=-items["trial"])
        found["earlier is slower"] = {"rt_r": estimate(known["rt_r"], earlier)}
    return found


def reliability(statistic: Statistic, items: pd.DataFrame, responses: pd.DataFrame) -> Estimate:
    """That of the people's mean times: a correlation between halves of the people, by Spearman-Brown."""
    used = items[usable(statistic, items)]
    cells = responses.groupby(["participant", "id"])["centred" if "centred" in responses else "rt_ms"]
    sums, counts = (
        table.unstack(fill_value=0).reindex(columns=used["id"], fill_value=0).to_numpy(float)
        for table in (cells.sum(), cells.count())
    )
    # Means over many pairs are steady, so large experiments need fewer splits.
    splits = int(np.clip(SPLITS * 200 // max(len(used), 1), 4, SPLITS))
    first = np.random.default_rng(0).permuted(np.tile(np.arange(len(sums)) % 2, (splits, 1)), axis=1)
    with np.errstate(invalid="ignore"):
        halves = [(half @ sums) / (half @ counts) for half in (first, 1 - first)]
    columns = {name: used[name].to_numpy() for name in statistic.columns}
    agreements = [
        statistics.weighted(statistic, columns | {statistic.of: one, statistic.against: other})
        for one, other in zip(*halves, strict=True)
    ]

    def corrected(weights: np.ndarray) -> np.ndarray:
        r = statistics.mean_of_defined(np.stack([one(weights) for one in agreements], axis=-1))
        return 2 * r / (1 + np.abs(r))

    return statistics.correlation_estimate(corrected, used["group"])


def ceilings(items: pd.DataFrame, responses: pd.DataFrame | None) -> dict[str, Estimate]:
    """The r that a noiseless model could reach, the reliability whose root it is, and people's accuracy."""
    found = {}
    for name, statistic in human_statistics(items).items():
        if responses is None or responses["participant"].nunique() < 2:
            found[name] = Estimate(value=None, note="needs single trials of two or more participants")
            continue
        halved = reliability(statistic, items, responses)
        numbers = halved.model_dump(exclude={"note"}, exclude_none=True)
        found[name] = halved.model_copy(update={key: max(value, 0) ** 0.5 for key, value in numbers.items()})
        found[f"split_half_{name}"] = halved
    if "human_accuracy" in items and "decision" in items:
        used = items[usable(FOIL, items)].dropna(subset="human_accuracy")
        people = statistics.mean(used["human_accuracy"], used["scenario"])
        found["foil_accuracy"] = statistics.proportion_estimate(people, used["group"])
    return found
