"""Line charts as inline SVG: a hundredth of matplotlib's time and a quarter of its size.

Colours and fonts come from the page's style sheet. All text is escaped here.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from textwrap import shorten

from markupsafe import Markup, escape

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
    upright: bool = False


@dataclass(frozen=True)
class Series(Mark):
    points: Sequence[tuple[float, float]]
    of_row: bool = False  # whether it comes and goes with the table's row of that name
    # For a single point: the limits of its interval on each axis.
    x_limits: tuple[float | None, float | None] = (None, None)
    y_limits: tuple[float | None, float | None] = (None, None)


@dataclass(frozen=True)
class Plot:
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


def _marked(mark: Mark, parts: Iterable[str]) -> str:
    kind = "series" if isinstance(mark, Series) else "reference"
    row = f' data-row="{escape(mark.name)}"' if isinstance(mark, Series) and mark.of_row else ""
    return f'<g class="{kind} {mark.style}"{row}><title>{escape(mark.name)}</title>{"".join(parts)}</g>'


def plot(
    series: Sequence[Series],
    x_name: str,
    y_name: str,
    lines: Sequence[Reference] = (),
    log_x: bool = False,
    names: Sequence[str] = (),
) -> Markup:
    """Each series as points joined by a line. With `names`, x counts along them."""
    left = 54
    right = WIDTH - 24
    top = 10
    bottom = 240
    xs = [value for one in series for value in (*(point[0] for point in one.points), *one.x_limits)]
    ys = [value for one in series for value in (*(point[1] for point in one.points), *one.y_limits)]
    x = Axis.over([*xs, *(line.value for line in lines if line.upright)], left, right, log_x)
    x = Axis([float(place) for place in range(len(names))], left, right, False) if names else x
    y = Axis.over([*ys, *(line.value for line in lines if not line.upright)], bottom, top)
    parts = [_text(shorten(x_name, 64, placeholder="…"), (left + right) / 2, bottom + 34)]
    upright = _text(shorten(y_name, 40, placeholder="…"), -(top + bottom) / 2, 13)
    parts.append(f'<g transform="rotate(-90)">{upright}</g>')
    for tick in x.ticks:
        at = x.place(tick)
        words = names[int(tick)] if names else x.words(tick)
        parts += [_line("grid", at, top, at, bottom), _text(words, at, bottom + 16)]
    for tick in y.ticks:
        at = y.place(tick)
        parts += [_line("grid", left, at, right, at), _text(y.words(tick), left - 6, at + 4, "end")]
    for line in lines:
        at = x(line.value) if line.upright else y(line.value)
        parts.append(
            _marked(
                line, [_line("", at, top, at, bottom) if line.upright else _line("", left, at, right, at)]
            )
        )
    for one in series:
        points = [(x(a), y(b)) for a, b in one.points]
        drawn = [f'<polyline points="{" ".join(f"{a},{b}" for a, b in points)}"/>']
        (x_low, x_high) = one.x_limits
        (y_low, y_high) = one.y_limits
        (a, b) = points[0]
        if x_low is not None and x_high is not None:
            drawn.append(_line("spread", x(x_low), b, x(x_high), b))
        if y_low is not None and y_high is not None:
            drawn.append(_line("spread", a, y(y_low), a, y(y_high)))
        drawn += [f'<circle cx="{a}" cy="{b}" r="{5 if len(points) == 1 else 2.5}"/>' for a, b in points]
        parts.append(_marked(one, drawn))
    start = '<svg viewBox="0 0 {} {}" role="img" aria-label="{} against {}">'
    return Markup(start).format(WIDTH, bottom + 40, y_name, x_name) + Markup("".join(parts) + "</svg>")
