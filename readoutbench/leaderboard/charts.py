"""The charts of a table or a row. One that has no data is left out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from readoutbench.leaderboard import svg
from readoutbench.leaderboard.rows import Row, is_number
from readoutbench.leaderboard.svg import Chart, Reference, Series
from readoutbench.leaderboard.tables import Table, label

MOST_BARS = 20
MOST_SERIES = 16
ALIGNMENT = ("kappa", "human_r")


def table_charts(table: Table) -> list[Chart]:
    alignment = next((metric for metric in ALIGNMENT if _having(table.rows, metric)), None)
    charts = [_bars(table, table.headline), _bars(table, "kappa"), _alignment(table, alignment or "")]
    return [chart for chart in [*charts, _angles(table.rows), _curves(table.rows)] if chart]


def row_charts(table: Table, row: Row) -> list[Chart]:
    return [chart for chart in [_scenarios(table, row), _angles([row]), _curves([row])] if chart]


def _having(rows: Sequence[Row], *metrics: str) -> list[Row]:
    return [r for r in rows if all(m in r.metrics and r.metrics[m].value is not None for m in metrics)]


def _style(number: int) -> str:
    return f"colour{number % svg.COLOURS}" + (" hollow" if number >= svg.COLOURS else "")


def _shown(count: int, most: int) -> str:
    return f" The table's first {most} of {count} models." if count > most else ""


def _references(table: Table, metric: str) -> list[Reference]:
    return [
        Reference(f"{name} ({value:.2f})", f"{kind} dash{number % 5}", value)
        for number, (kind, name, scores) in enumerate(table.references)
        if metric in scores and (value := scores[metric].value) is not None
    ]


def _bars(table: Table, metric: str) -> Chart | None:
    if not (rows := _having(table.rows, metric)):
        return None
    references = _references(table, metric)
    picture = svg.bars(
        [(row.name, row.metrics[metric]) for row in rows[:MOST_BARS]], label(metric), references
    )
    caption = "Black lines are 95% intervals." + _shown(len(rows), MOST_BARS)
    return Chart("bars", label(metric), picture, references, caption)


def _scenarios(table: Table, row: Row) -> Chart | None:
    metric = table.headline
    scores = [(name, found[metric]) for name, found in sorted(row.scenarios.items()) if metric in found]
    scores = [(name, score) for name, score in scores if score.value is not None]
    if len(scores) < 2:
        return None
    picture = svg.bars(scores, label(metric), [])
    return Chart("scenarios", f"{label(metric)} by scenario", picture, [], "Black lines are 95% intervals.")


def _alignment(table: Table, metric: str) -> Chart | None:
    if not (rows := _having(table.rows, "accuracy", metric)):
        return None
    series = []
    for number, row in enumerate(rows[:MOST_SERIES]):
        x, y = row.metrics["accuracy"], row.metrics[metric]
        point = (x.value or 0, y.value or 0)
        series.append(Series(row.name, _style(number), [point], (x.low, x.high), (y.low, y.high)))
    vertical = [line for line in _references(table, "accuracy") if line.style.startswith("people")]
    horizontal = _references(table, metric)
    picture = svg.plot(series, "Accuracy", label(metric), vertical, horizontal)
    caption = "Crosses are 95% intervals." + _shown(len(rows), MOST_SERIES)
    return Chart(
        "alignment", "Accuracy and human alignment", picture, [*series, *vertical, *horizontal], caption
    )


def _by_angle(items: dict[str, list[Any]], times: Sequence[Any]) -> list[tuple[float, float]]:
    """The mean time of same pairs at each angle, as a multiple of their mean over angles."""
    found = defaultdict(list)
    for angle, same, time in zip(items["angle"], items["label"], times, strict=True):
        if same and is_number(angle) and is_number(time):
            found[angle].append(time)
    means = [(angle, fmean(values)) for angle, values in sorted(found.items())]
    if len(means) < 2 or (overall := fmean(mean for _, mean in means)) <= 0:
        return []
    return [(angle, mean / overall) for angle, mean in means]


def _angles(rows: Sequence[Row]) -> Chart | None:
    rows = [row for row in rows if "angle" in row.results[0].items]
    series = [
        Series(row.name, _style(number), points)
        for number, row in enumerate(rows[:MOST_SERIES])
        if (points := _by_angle(row.results[0].items, row.predictions))
    ]
    if not series:
        return None
    items = rows[0].results[0].items
    if "human" in items and (points := _by_angle(items, items["human"])):
        series.append(Series("People", "people", points))
    caption = "Same pairs. Each curve is divided by its own mean, since a model's time has no natural scale."
    picture = svg.plot(series, "Angle (degrees)", "Relative response time")
    return Chart(
        "angles", "Response time and angle", picture, series, caption + _shown(len(rows), MOST_SERIES)
    )


def _curves(rows: Sequence[Row]) -> Chart | None:
    if not (rows := [row for row in rows if row.curve]):
        return None
    series = [Series(row.name, _style(number), row.curve) for number, row in enumerate(rows[:MOST_SERIES])]
    metric = next(result.curve.metric for result in rows[0].results if result.curve)
    criteria = sorted({round(row.criterion, 3) for row in rows if row.criterion is not None})
    lines = [Reference(f"Criterion ({value:g})", "ceiling", value) for value in criteria[: svg.COLOURS]]
    picture = svg.plot(series, "Readout parameters", label(metric), horizontal=lines, log_x=True)
    caption = "Every readout of the ladder, scored on validation data." + _shown(len(rows), MOST_SERIES)
    return Chart("curves", "Complexity curve", picture, [*series, *lines], caption)
