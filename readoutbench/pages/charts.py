"""The charts of a table or a row: ability against likeness, those that the task declares, and curves."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from readoutbench.analysis.items import shared_columns
from readoutbench.analysis.rows import Row
from readoutbench.analysis.testbeds import Table
from readoutbench.analysis.wording import is_number, natural
from readoutbench.pages import svg
from readoutbench.pages.svg import Level, Plot, Series
from readoutbench.results import Chart, Estimate

Colours = Mapping[str, str]  # by `Row.family`
Points = list[tuple[Any, float]]

BLACK = "#000"


def of_rows(table: Table, rows: Sequence[Row], colours: Colours) -> list[Plot]:
    """A chart that has no data is left out. A variant has its model's colour, and is hollow."""
    rows = sorted(rows, key=lambda row: row.parent is not None)
    declared = next((row.first.charts for row in rows if row.first.charts), [])
    found = [
        _likeness(table, rows, colours),
        *(_declared(chart, rows, colours) for chart in declared),
        _curves(rows, colours),
    ]
    return [plot for plot in found if plot]


def cross(name: str, colour: str, x: Estimate | None, y: Estimate | None, **style: Any) -> Series | None:
    """A point with its two intervals, if both scores are defined."""
    if x is None or y is None or x.value is None or y.value is None:
        return None
    return Series(
        name, [(x.value, y.value)], colour, x_limits=(x.low, x.high), y_limits=(y.low, y.high), **style
    )


def _of_row(row: Row, points: Points, colours: Colours) -> Series:
    return Series(row.name, points, colours[row.family], hollow=bool(row.parent), of_row=True)


def _likeness(table: Table, rows: Sequence[Row], colours: Colours) -> Plot | None:
    if len(table.main_metrics) < 2 or len(rows) < 2:
        return None
    ability, likeness = table.main_metrics.values()
    series = []
    for row in rows:
        scores = row.metrics.get(ability), row.metrics.get(likeness)
        point = cross(row.name, colours[row.family], *scores, hollow=bool(row.parent), of_row=True)
        if point:
            series.append(point)
    if not series:
        return None
    levels = []
    for kind, metric in (("people", ability), ("ceiling", likeness)):
        reference = table.best_reference(kind, metric)
        if reference:
            value = reference.scores[metric].value or 0
            levels.append(Level(f"{reference.name} ({value:.2f})", value, upright=metric == ability))
    picture = svg.plot(series, table.metrics[ability].label, table.metrics[likeness].label, levels)
    return Plot("likeness", "Ability and likeness", picture, series, levels, "Crosses are 95% intervals.")


def _means(chart: Chart, column: str, row: Row) -> Points:
    """The mean of a column at each value of the chart's x."""
    items = row.first.items
    where = chart.where or "id"
    if not {chart.x, column, where} <= items.keys():
        return []
    found = defaultdict(list)
    for x, y, is_used in zip(items[chart.x], row.mean(column), items[where], strict=True):
        if is_used and is_number(y) and (is_number(x) or isinstance(x, str)):
            found[x].append(y)
    means = {x: fmean(values) for x, values in found.items()}
    unit = fmean(means.values()) if chart.relative and means else 1
    return [(x, mean / unit) for x, mean in means.items() if unit > 0]


def _declared(chart: Chart, rows: Sequence[Row], colours: Colours) -> Plot | None:
    """Columns that belong to the test are drawn once. Of a model's own, a table draws only the first."""
    first = rows[0]
    words = {name: first.first.captions.get(name, name.replace("_", " ")) for name in (chart.x, *chart.y)}
    shared = [y for y in chart.y if y.startswith("human") or y in shared_columns(first.first.statistic)]
    own = [y for y in chart.y if y not in shared]

    def of_columns(columns: list[str], colour: str) -> list[Series]:
        return [Series(words[y], _means(chart, y, first), colour, hollow=y != columns[0]) for y in columns]

    if len(rows) > 1:
        series = [_of_row(row, _means(chart, y, row), colours) for row in rows for y in own[:1]]
    else:
        series = of_columns(own, colours[first.family])
    series = [one for one in series + of_columns(shared, BLACK) if one.points]
    xs = {x for one in series for x, _ in one.points}
    if len(xs) < 2:
        return None
    names = sorted(xs, key=natural) if any(isinstance(x, str | bool) for x in xs) else []
    y_name = "Relative to its own mean" if chart.relative else words[chart.y[0]]
    picture = svg.plot(series, words[chart.x], y_name, names=names)
    return Plot("items", chart.title, picture, series, [], chart.caption)


def _curves(rows: Sequence[Row], colours: Colours) -> Plot | None:
    rows = [row for row in rows if row.curve]
    if not rows:
        return None
    series = [_of_row(row, row.curve, colours) for row in rows]
    metric = next(result.meaning(result.curve.metric) for result in rows[0].results if result.curve)
    criteria = sorted({round(row.criterion, 3) for row in rows if row.criterion is not None})
    levels = [Level(f"Criterion ({value:g})", value) for value in criteria]
    picture = svg.plot(series, "Readout parameters", metric.label, levels, log_x=True)
    caption = "Readouts of every size that the search tries, scored on validation data."
    return Plot("curves", "Score against readout size", picture, series, levels, caption)
