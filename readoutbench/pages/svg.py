"""Line charts as inline SVG: a hundredth of matplotlib's time and a quarter of its size.

Fonts and the widths of lines come from the page's style sheet. All text is escaped here.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from textwrap import shorten
from typing import Any

from markupsafe import Markup, escape

WIDTH = 420
HEIGHT = 280
LEFT = 54
RIGHT = WIDTH - 24
TOP = 10
BOTTOM = HEIGHT - 40

Limits = tuple[float | None, float | None]


@dataclass(frozen=True)
class Level:
    """A line across a plot: dashed if it lies flat, and solid if it stands upright."""

    name: str
    value: float
    upright: bool = False


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[tuple[Any, float]]
    colour: str
    hollow: bool = False
    of_row: bool = False  # whether it comes and goes with the table's row of that name
    # For a single point: the limits of its interval on each axis.
    x_limits: Limits = (None, None)
    y_limits: Limits = (None, None)


@dataclass(frozen=True)
class Plot:
    kind: str
    title: str
    svg: Markup
    series: Sequence[Series]
    levels: Sequence[Level]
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
        low = min(known)
        high = max(known)
        if high - low < 1e-6 * max(1, abs(high)):
            low = low - 0.05 * max(1, abs(low))
            high = high + 0.05 * max(1, abs(high))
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


def _frame(x: Axis, y: Axis, x_name: str, y_name: str, names: Sequence[Any]) -> list[str]:
    """The axes' names, their ticks and the grid."""
    upright_name = _text(shorten(y_name, 40, placeholder="…"), -(TOP + BOTTOM) / 2, 13)
    parts = [
        _text(shorten(x_name, 64, placeholder="…"), (LEFT + RIGHT) / 2, BOTTOM + 34),
        f'<g transform="rotate(-90)">{upright_name}</g>',
    ]
    for tick in x.ticks:
        at = x.place(tick)
        words = str(names[int(tick)]) if names else x.words(tick)
        parts += [_line("grid", at, TOP, at, BOTTOM), _text(words, at, BOTTOM + 16)]
    for tick in y.ticks:
        at = y.place(tick)
        parts += [_line("grid", LEFT, at, RIGHT, at), _text(y.words(tick), LEFT - 6, at + 4, "end")]
    return parts


def _level(level: Level, x: Axis, y: Axis) -> str:
    if level.upright:
        return _line("level upright", x(level.value), TOP, x(level.value), BOTTOM)
    return _line("level", LEFT, y(level.value), RIGHT, y(level.value))


def _series(series: Series, x: Axis, y: Axis) -> str:
    points = [(x(across), y(up)) for across, up in sorted(series.points)]
    path = " ".join(f"{across},{up}" for across, up in points)
    parts = [f"<title>{escape(series.name)}</title>", f'<polyline points="{path}"/>']
    across, up = points[0]
    low, high = series.x_limits
    if low is not None and high is not None:
        parts.append(_line("spread", x(low), up, x(high), up))
    low, high = series.y_limits
    if low is not None and high is not None:
        parts.append(_line("spread", across, y(low), across, y(high)))
    radius = 5 if len(points) == 1 else 2.5
    parts += [f'<circle cx="{across}" cy="{up}" r="{radius}"/>' for across, up in points]
    style = "series hollow" if series.hollow else "series"
    row = f' data-row="{escape(series.name)}"' if series.of_row else ""
    return f'<g class="{style}" style="color:{series.colour}"{row}>{"".join(parts)}</g>'


def plot(
    series: Sequence[Series],
    x_name: str,
    y_name: str,
    levels: Sequence[Level] = (),
    log_x: bool = False,
    names: Sequence[Any] = (),
) -> Markup:
    """Each series as points joined by a line. With `names`, each x is one of them."""
    xs: list[float | None] = [level.value for level in levels if level.upright]
    ys: list[float | None] = [level.value for level in levels if not level.upright]
    for one in series:
        xs += [*(across for across, _ in one.points), *one.x_limits]
        ys += [*(up for _, up in one.points), *one.y_limits]
    if names:
        x = Axis([float(place) for place in range(len(names))], LEFT, RIGHT, log=False)
        series = [replace(one, points=[(names.index(name), up) for name, up in one.points]) for one in series]
    else:
        x = Axis.over(xs, LEFT, RIGHT, log_x)
    y = Axis.over(ys, BOTTOM, TOP)

    parts = _frame(x, y, x_name, y_name, names)
    parts += [_level(level, x, y) for level in levels]
    parts += [_series(one, x, y) for one in series]
    label = escape(f"{y_name} against {x_name}")
    start = f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{label}">'
    return Markup("".join([start, *parts, "</svg>"]))
