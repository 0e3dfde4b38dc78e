"""From feature files to an evaluation: measure every candidate's pairs, choose, time and score."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from readoutbench.datasets import Dataset
from readoutbench.errors import UserError
from readoutbench.results import Estimate, Evaluation, ReadoutRecord, Search
from readoutbench.settings import Settings
from readoutbench.store import FeatureFile
from readoutbench_benchmarks.sameness import accumulator, descriptions, network, scores
from readoutbench_benchmarks.sameness.accumulator import Scale, Timer
from readoutbench_benchmarks.sameness.choice import choose
from readoutbench_benchmarks.sameness.datasets.pairs import pairs_of

MAX_WIDTH = 2**18
LOSS_POINTS = 30
TRACE_EVERY = 4  # steps
# Beside those that the statistics read.
ITEM_COLUMNS = {"id", "label", "scenario", "group", "layer", "crossed", *scores.CAPTIONS}


def _units(readout: str, settings: Settings) -> tuple[int | None, Search | None]:
    """The readout's units, and the search that chose them. The linear readout has neither."""
    if readout == "linear":
        return None, None
    if readout == "paper":
        return accumulator.PAPER_UNITS, None
    search = accumulator.search(settings)
    return int(search.chosen["units"]), search


@dataclass(frozen=True)
class Vectors:
    """One candidate's scaled vector for each picture."""

    rows: dict[str, int]
    values: np.ndarray

    def __getitem__(self, ids: Sequence[str]) -> np.ndarray:
        return self.values[[self.rows[name] for name in ids]]

    def pairs(self, table: pd.DataFrame) -> network.Pairs:
        return self[table["left"]], self[table["right"]]


def _fitted_ids(dataset: Dataset) -> list[str]:
    return dataset.ids("train") or dataset.ids("test")


def _vectors(dataset: Dataset, file: FeatureFile) -> Vectors:
    width = file.tokens * file.width
    if width > MAX_WIDTH:
        raise UserError(
            f"A picture has {width:,} features, and the limit without PCA is {MAX_WIDTH:,}; "
            "drop --no-pca, or lower --grid."
        )
    ids = list(dataset.table["id"])
    raw = Vectors({name: row for row, name in enumerate(ids)}, file.read(ids).reshape(len(ids), -1))
    if not np.isfinite(raw.values).all():
        raise UserError(f"{file.path} holds features that are not finite; check the model and its precision.")
    return Vectors(raw.rows, Scale.of(raw[_fitted_ids(dataset)])(raw.values))


def _timed(pairs: pd.DataFrame, vectors: Vectors, timer: Timer) -> pd.DataFrame:
    """The pairs, with `prediction` in milliseconds. Scores use the rounded numbers that the result keeps."""
    both = vectors.pairs(pairs)
    seconds, crossed = timer.times(both)
    distance = accumulator.distances(both).round(6)
    table = pairs.assign(prediction=(1000 * seconds).round(3), distance=distance, crossed=crossed)
    if "foil" in pairs and pairs["foil"].notna().any():
        foils = pairs.dropna(subset="foil")
        apart = accumulator.distances((vectors[foils["foil"]], vectors[foils["right"]]))
        table["foil_distance"] = pd.Series(apart.round(6), foils.index)
    return scores.scorable(table)


def _network_details(vectors: Vectors, timer: Timer, same: pd.DataFrame) -> dict[str, Any]:
    """Training losses as (step, loss) points, and the output for a near, a middling and a far pair."""
    if timer.weights is None:
        return {"losses": {}}
    losses = {}
    for stage, values in timer.losses.items():
        parts = np.array_split(np.arange(len(values)), min(LOSS_POINTS, len(values)))
        losses[stage] = [[int(part[-1]) + 1, float(f"{values[part].mean():.4g}")] for part in parts]
    shown = same.sort_values(["distance", "id"]).iloc[[round(at * (len(same) - 1)) for at in (0.1, 0.5, 0.9)]]
    traces = timer.traces(vectors.pairs(shown))[TRACE_EVERY - 1 :: TRACE_EVERY].astype(float)
    outputs = {"distances": shown["distance"].tolist(), "outputs": traces.T.round(3).tolist()}
    return {"losses": losses, "traces": {"seconds": TRACE_EVERY * network.STEP, **outputs}}


def _details(items: pd.DataFrame, vectors: Vectors, responses: pd.DataFrame | None) -> dict[str, Any]:
    same = items[items["label"]]
    pictures = same.melt("group", ["left", "right"]).drop_duplicates("value").sort_values("value")
    return {
        "rt_distance_r": scores.estimate(scores.against("distance", "prediction"), items).model_dump(),
        "zero_distance": int((items["distance"] == 0).sum()),
        "no_crossing": int((~items["crossed"]).sum()),
        "ms_per_degree": descriptions.slopes(items, responses),
        **descriptions.object_distances(vectors[pictures["value"]], pictures["group"].to_numpy(str)),
    }


def _notes(items: pd.DataFrame, metrics: Mapping[str, Estimate], details: Mapping[str, Any]) -> list[str]:
    notes = []
    for name in ("mirror_auc", "foil_accuracy"):
        one = metrics.get(name, Estimate(value=None))
        if one.low is not None and one.high is not None and one.low <= 0.5:
            notes.append(
                f"{name} is {'not clearly above' if one.high >= 0.5 else 'below'} chance "
                f"({one.value:.2f}; interval {one.low:.2f} to {one.high:.2f}): there is no evidence "
                "that distance in this representation tells a turned object from its mirror image."
            )
    if count := int((items["turned"] & (items["distance"] == 0)).sum()):
        notes.append(f"{count} turned pairs are at zero distance.")
    if count := details["no_crossing"]:
        notes.append(f"{count} pairs never reach the bound; their RT is {accumulator.DEADLINE:g} s.")
    r = details["rt_distance_r"]["value"]
    if r is not None and r < accumulator.CRITERION:
        notes.append(f"The accumulator's RT follows distance at only r = {r:.2f}; compare --readout linear.")
    if "human" in items and items["human"].isna().any():
        count = items["human"].isna().sum()
        notes.append(f"{count} of {len(items)} pairs have no correct, timed trial; human scores skip them.")
    counts = items.groupby("layer")["group"].nunique()
    if len(counts) > 1:
        listed = ", ".join(f"{name} for {count}" for name, count in counts.items())
        notes.append(f"Each object is scored in the layer chosen on the other objects: {listed}.")
    return notes


def evaluate(
    dataset: Dataset, features: Mapping[str, FeatureFile], readout: str, settings: Settings
) -> Evaluation:
    units, search = _units(readout, settings)
    pairs = pairs_of(dataset).rename(columns={"same": "label", "axis": "scenario"})
    timed = {name: _timed(pairs, _vectors(dataset, file), Timer(None, {})) for name, file in features.items()}
    for name in features:
        # The mean of a layer's only token is no further candidate.
        mean = f"{name}.mean"
        if mean in timed and timed[mean]["distance"].equals(timed[name]["distance"]):
            del timed[mean]
    headline = next(iter(scores.human_statistics(pairs).values()), scores.ANGLE)
    choice = choose(timed, headline)

    # Only chosen candidates get an accumulator, which follows their distance. The most chosen comes last.
    for layer in sorted(set(choice.chosen), key=lambda name: ((choice.chosen == name).sum(), name)):
        vectors = _vectors(dataset, features[layer])
        timer = accumulator.fit(vectors[_fitted_ids(dataset)], units, settings)
        timed[layer] = _timed(pairs, vectors, timer)
    tested = {name: table[table["split"] == "test"].assign(layer=name) for name, table in timed.items()}
    stacked = pd.concat(tested.values(), ignore_index=True)
    items = stacked[stacked["layer"] == np.tile(choice.chosen, len(tested))].sort_values("id")

    def score(rows: pd.DataFrame) -> dict[str, Estimate]:
        return scores.metrics(rows[rows.index.isin(items.index)], partial(choice.error, stacked=rows))

    metrics = score(stacked)
    responses = dataset.extras.get("responses")
    details = _details(items, vectors, responses) | _network_details(
        vectors, timer, tested[layer].query("label")
    )
    details["angle_r_by_layer"] = {
        name: {axis: scores.estimate(scores.ANGLE, some).value for axis, some in table.groupby("scenario")}
        for name, table in tested.items()
    }
    curve = None
    if settings.curve:
        validation = vectors[dataset.ids("validation") or dataset.ids("test")]
        curve = accumulator.climb_on(vectors[_fitted_ids(dataset)], validation, settings, whole=True)

    needed = ITEM_COLUMNS.union(*(statistic.columns for statistic in scores.defined(items).values()))
    kept = items[[name for name in items if name in needed]]
    shape: dict[str, int | str] = {"units": units} if units else {}
    return Evaluation(
        readout=ReadoutRecord(name=readout, parameters=timer.parameters, shape=shape),
        metrics=metrics,
        statistic=headline,
        **scores.words(items),
        items=kept.astype(object).where(kept.notna(), None).to_dict("list"),
        by_scenario={axis: score(rows) for axis, rows in stacked.groupby("scenario")},
        baselines=scores.baselines(items),
        ceilings=scores.ceilings(items, responses),
        layer=str(layer),
        layers={name: scores.metrics(table) for name, table in tested.items()},
        search=search,
        curve=curve,
        details=details,
        notes=_notes(items, metrics, details),
    )
