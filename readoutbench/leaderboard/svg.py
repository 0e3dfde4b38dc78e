"""Two kinds of chart as inline SVG: bars with intervals, and points or lines on two axes.

Colours and fonts come from the page's style sheet. All text is escaped here.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from markupsafe import Markup, escape

from readoutbench.results import Estimate

WIDTH = 420
COLOURS = 8


@dataclass(frozen=True)
class Mark:
    """An entry of a legend."""

    name: str
    style: str


@dataclass(frozen=True)
class Reference(Mark):
    value: float


@dataclass(frozen=True)
class Series(Mark):
    points: Sequence[tuple[float, float]]
    # For a single point: the limits of its interval on each axis.
    x_limits: tuple[float | None, float | None] = (None, None)
    y_limits: tuple[float | None, float | None] = (None, None)


@dataclass(frozen=True)
class Chart:
    kind: str
    title: str
    svg: Markup
    legend: Sequence[Mark]
    caption: str


@dataclass(frozen=True)
class Axis:
    """Round ticks that cover some values, between two pixel positions."""

    ticks: list[float]
    start: float
    end: float
    log: bool

    @classmethod
    def over(cls, values: Iterable[float | None], start: float, end: float, log: bool = False) -> Axis:
        known = [math.log10(max(v, 1)) if log else v for v in values if v is not None]
        low, high = min(known), max(known)
        if high - low < 1e-6 * max(1, abs(high)):
            low, high = low - 0.05 * max(1, abs(low)), high + 0.05 * max(1, abs(high))
        power = 10 ** math.floor(math.log10((high - low) / 5))
        step = 1 if log else next(power * k for k in (1, 2, 5, 10) if power * k * 5.5 >= high - low)
        steps = range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)
        return cls([k * step for k in steps], start, end, log)

    def __call__(self, value: float) -> float:
        return self.place(math.log10(max(value, 1)) if self.log else value)

    def place(self, tick: float) -> float:
        share = (tick - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + share * (self.end - self.start), 1)

    def words(self, tick: float) -> str:
        if not self.log:
            return f"{round(tick, 9):g}"
        thousands = min(int(tick) // 3, 3)
        return f"{10 ** (tick - 3 * thousands):g}{['', 'k', 'M', 'G'][thousands]}"


def _line(style: str, x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<line class="{style}" x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}"/>'


def _text(words: str, x: float, y: float, anchor: str = "middle") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def _titled(title: str, style: str, parts: Iterable[str]) -> str:
    return f'<g class="{style}"><title>{escape(title)}</title>{"".join(parts)}</g>'


def _x_axis(x: Axis, name: str, top: float, bottom: float) -> list[str]:
    parts = [_line("grid", x.place(tick), top, x.place(tick), bottom) for tick in x.ticks]
    parts += [_text(x.words(tick), x.place(tick), bottom + 16) for tick in x.ticks]
    return [*parts, _text(name, (x.start + x.end) / 2, bottom + 34)]


def _svg(title: str, height: float, parts: list[str]) -> Markup:
    start = f'<svg viewBox="0 0 {WIDTH} {height}" role="img" aria-label="{escape(title)}">'
    return Markup(start + "".join(parts) + "</svg>")


def _shortened(name: str, most: int) -> str:
    return name if len(name) <= most else f"{name[: most // 2 - 2]}…{name[-(most - most // 2 + 1) :]}"


def bars(scores: Sequence[tuple[str, Estimate]], axis_name: str, references: Sequence[Reference]) -> Markup:
    """One bar from zero for each score, with its interval."""
    names = [_shortened(name, 26) for name, _ in scores]
    left, step, top = 14 + 6.4 * max(map(len, names)), 24, 6
    limits = [limit for _, score in scores for limit in (score.value, score.low, score.high)]
    x = Axis.over([0, *limits, *(reference.value for reference in references)], left, WIDTH - 14)
    bottom = top + step * len(scores)
    parts = _x_axis(x, axis_name, top, bottom)
    for number, (name, score) in enumerate(scores):
        y = top + step * (number + 0.5)
        start, end = sorted([x(0), x(score.value or 0)])
        bar = [f'<rect x="{start}" y="{y - 7}" width="{end - start:.1f}" height="14" rx="2"/>']
        if score.low is not None and score.high is not None:
            bar.append(_line("interval", x(score.low), y, x(score.high), y))
        bar.append(_text(names[number], left - 8, y + 4, "end"))
        parts.append(_titled(f"{name}: {score.value:.3f}", "bar", bar))
    for reference in references:
        line = _line("", x(reference.value), 0, x(reference.value), bottom)
        parts.append(_titled(reference.name, f"reference {reference.style}", [line]))
    return _svg(axis_name, bottom + 40, parts)


def plot(
    series: Sequence[Series],
    x_name: str,
    y_name: str,
    vertical: Sequence[Reference] = (),
    horizontal: Sequence[Reference] = (),
    log_x: bool = False,
) -> Markup:
    """Each series as points joined by a line, with reference lines."""
    left, top, bottom = 54, 10, 230
    xs = [value for one in series for value in (*(point[0] for point in one.points), *one.x_limits)]
    ys = [value for one in series for value in (*(point[1] for point in one.points), *one.y_limits)]
    x = Axis.over([*xs, *(line.value for line in vertical)], left, WIDTH - 18, log_x)
    y = Axis.over([*ys, *(line.value for line in horizontal)], bottom, top)
    parts = _x_axis(x, x_name, top, bottom)
    for tick in y.ticks:
        parts += [
            _line("grid", left, y(tick), x.end, y(tick)),
            _text(y.words(tick), left - 6, y(tick) + 4, "end"),
        ]
    parts.append(f'<g transform="rotate(-90)">{_text(y_name, -(top + bottom) / 2, 13)}</g>')
    lines = [(line, _line("", x(line.value), top, x(line.value), bottom)) for line in vertical]
    lines += [(line, _line("", left, y(line.value), x.end, y(line.value))) for line in horizontal]
    parts += [_titled(line.name, f"reference {line.style}", [drawn]) for line, drawn in lines]
    for one in series:
        points = [(x(a), y(b)) for a, b in one.points]
        drawn = [f'<polyline points="{" ".join(f"{a},{b}" for a, b in points)}"/>']
        (x_low, x_high), (y_low, y_high), (a, b) = one.x_limits, one.y_limits, points[0]
        if x_low is not None and x_high is not None:
            drawn.append(_line("spread", x(x_low), b, x(x_high), b))
        if y_low is not None and y_high is not None:
            drawn.append(_line("spread", a, y(y_low), a, y(y_high)))
        drawn += [f'<circle cx="{a}" cy="{b}" r="{5 if len(points) == 1 else 2.5}"/>' for a, b in points]
        parts.append(_titled(one.name, f"series {one.style}", drawn))
    return _svg(f"{y_name} against {x_name}", bottom + 40, parts)
