"""The charts of a table or a row: ability against alignment, those that the task declares, and curves."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from readoutbench import results
from readoutbench.analysis.items import shared_columns
from readoutbench.analysis.rows import Row
from readoutbench.analysis.testbeds import Table
from readoutbench.analysis.wording import is_number, natural
from readoutbench.pages import svg
from readoutbench.pages.svg import Plot, Reference, Series


def of_rows(table: Table, rows: Sequence[Row]) -> list[Plot]:
    """A chart that has no data is left out. A row has the same colour in each."""
    ordered = sorted(rows, key=lambda row: row.parent is not None)
    styles = {row: _style(number) for number, row in enumerate(ordered)}
    declared = next((row.first.charts for row in rows if row.first.charts), [])
    found = [_alignment(table, styles), *(_declared(chart, styles) for chart in declared), _curves(styles)]
    return [chart for chart in found if chart]


def _style(number: int) -> str:
    return f"colour{number % svg.COLOURS}" + " hollow" * (number // svg.COLOURS % 2)


def _alignment(table: Table, styles: dict[Row, str]) -> Plot | None:
    names = list(table.main_metrics.values())
    if len(names) < 2 or len(styles) < 2:
        return None
    series = []
    for row, style in styles.items():
        x, y = (row.metrics.get(name) for name in names)
        if x and y and x.value is not None and y.value is not None:
            limits = (x.low, x.high), (y.low, y.high)
            series.append(Series(row.name, style, [(x.value, y.value)], True, *limits))
    lines = [
        Reference(f"{words} ({value:.2f})", kind, value, upright=name == names[0])
        for kind, words, scores in table.references
        for name in names
        if kind != "baseline" and name in scores and (value := scores[name].value) is not None
    ]
    if not series:
        return None
    x_name, y_name = (table.metrics[name].label for name in names)
    picture = svg.plot(series, x_name, y_name, lines)
    return Plot(
        "alignment", "Ability and alignment", picture, [*series, *lines], "Crosses are 95% intervals."
    )


def _means(chart: results.Chart, column: str, row: Row) -> list[tuple[Any, float]]:
    items = row.first.items
    found = defaultdict(list)
    if {chart.x, column, chart.where or "id"} <= items.keys():
        for item, (x, y) in enumerate(zip(items[chart.x], row.mean(column), strict=True)):
            if (is_number(x) or isinstance(x, str)) and is_number(y) and items[chart.where or "id"][item]:
                found[x].append(y)
    means = [(x, fmean(values)) for x, values in found.items()]
    unit = fmean(mean for _, mean in means) if chart.relative and means else 1
    return [(x, mean / unit) for x, mean in means if unit > 0]


def _declared(chart: results.Chart, styles: dict[Row, str]) -> Plot | None:
    """Columns that belong to the test are drawn once. Of a model's own, a table draws only the first."""
    first = next(iter(styles))
    words = {name: first.first.captions.get(name, name.replace("_", " ")) for name in (chart.x, *chart.y)}
    shared = [y for y in chart.y if y.startswith("human") or y in shared_columns(first.first.statistic)]
    own = [y for y in chart.y if y not in shared]
    if len(styles) > 1:
        curves = [
            (row.name, style, _means(chart, y, row), True) for row, style in styles.items() for y in own[:1]
        ]
    else:
        curves = [(words[y], _style(n), _means(chart, y, first), False) for n, y in enumerate(own)]
    curves += [
        (words[y], "people" + " hollow" * n, _means(chart, y, first), False) for n, y in enumerate(shared)
    ]
    xs = {x for _, _, points, _ in curves for x, _ in points}
    if len(xs) < 2:
        return None
    names = sorted(xs, key=natural) if any(isinstance(x, str | bool) for x in xs) else []
    series = [
        Series(name, style, sorted((names.index(x) if names else x, y) for x, y in points), of_row)
        for name, style, points, of_row in curves
        if points
    ]
    y_name = "Relative to its own mean" if chart.relative else words[chart.y[0]]
    picture = svg.plot(series, words[chart.x], y_name, names=list(map(str, names)))
    return Plot("items", chart.title, picture, series, chart.caption)


def _curves(styles: dict[Row, str]) -> Plot | None:
    rows = [row for row in styles if row.curve]
    if not rows:
        return None
    series = [Series(row.name, styles[row], row.curve, True) for row in rows]
    metric = next(result.meaning(result.curve.metric) for result in rows[0].results if result.curve)
    criteria = sorted({round(row.criterion, 3) for row in rows if row.criterion is not None})
    lines = [Reference(f"Criterion ({value:g})", "ceiling", value) for value in criteria]
    picture = svg.plot(series, "Readout parameters", metric.label, lines, log_x=True)
    caption = "Readouts of every size that the search tries, scored on validation data."
    return Plot("curves", "Score against readout size", picture, [*series, *lines], caption)
