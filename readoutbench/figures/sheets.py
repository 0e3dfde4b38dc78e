"""Stimuli as figures: a row of frames for each item, with words beside them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from textwrap import wrap
from typing import TYPE_CHECKING, Any

import numpy as np

from readoutbench.datasets import Dataset
from readoutbench.figures import save_picture
from readoutbench.files.images import pad_square

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SIDE = 224  # pixels: that at which most models ask for frames
MOST_PANELS = 4
MOST_LINES = 12
LETTERS_A_LINE = 56
PANEL_INCHES = 2.0
WORDS_INCHES = 3.8
HEAVIEST_MARK = 80  # square points: about one cell of 16 by 16


@dataclass(frozen=True)
class Panel:
    picture: np.ndarray  # (height, width, 3)
    title: str = ""
    marks: np.ndarray | None = None  # (marks, 3): row, column and area, each from 0 to 1


@dataclass(frozen=True)
class Strip:
    panels: Sequence[Panel]
    lines: Sequence[str]


def spread(count: int, most: int) -> list[int]:
    """At most so many of the numbers below `count`, evenly from the first to the last."""
    return [int(n) for n in np.linspace(0, count - 1, min(count, most)).round()]


def _panels(dataset: Dataset, stimulus: str, frames: Sequence[int], fps: float | None) -> list[Panel]:
    """Frames as a model gets them, with their times if `fps` is given."""
    pictures = dataset.source(stimulus).frames(frames, SIDE)
    return [
        Panel(pad_square(picture), f"{frame / fps:.2f} s (frame {frame})" if fps else "")
        for frame, picture in zip(frames, pictures, strict=True)
    ]


def trial_panels(dataset: Dataset, trial: Mapping[str, Any], seen: Sequence[int] = ()) -> list[Panel]:
    """A row of `Task.trials`: its picture, its pair, or a few frames of its video, among those `seen`."""
    choices = seen or trial["frames"]
    frames = [choices[n] for n in spread(len(choices), MOST_PANELS)]
    fps = trial["fps"] if len(trial["frames"]) > 1 else None
    return [panel for name in trial["stimuli"] for panel in _panels(dataset, name, frames, fps)]


def look_panels(
    dataset: Dataset, trial: Mapping[str, Any], look: Mapping[str, Any], seen: Sequence[int] = ()
) -> list[Panel]:
    """One of a result's `looks`: the item's ends and its heaviest moments, with a mark for each token."""
    cells = np.array(look["cells"], float)  # (tokens, 4): seconds, row, column and attention
    times = cells[:, 0]
    if len(set(times)) == 1:  # joined tokens, which all stand at the item's last frame
        times = times.clip(min=look["seconds"])
    attention = cells[:, 3]
    first = look["first"]
    span = look["last"] - first
    end = trial["frames"][-1]
    last = min(first + span, end)

    # A dynamics model's imagined moments come after the item, and have no frame.
    imagined = times > look["seconds"] + 1e-3
    frames_in = (times / (look["seconds"] or 1) * span).round()
    nearest = (first + frames_in).clip(max=end).astype(int)
    moments = np.where(imagined, end + 1, nearest)

    heaviest = sorted(set(moments.tolist()), key=lambda moment: -attention[moments == moment].sum())
    earliest = min((frame for frame in seen if frame >= first), default=first)
    wanted = list(dict.fromkeys([*heaviest, earliest, last]))
    shown = sorted(wanted[:MOST_PANELS])
    frames = [min(moment, last) for moment in shown]
    plain = _panels(dataset, look["id"], frames, trial["fps"] if end else None)
    marks = cells[:, 1:] / [1, 1, attention.max() or 1]
    return [
        Panel(panel.picture, "imagined, later" if moment > end else panel.title, marks[moments == moment])
        for moment, panel in zip(shown, plain, strict=True)
    ]


def _draw_panel(axes: Axes, panel: Panel) -> None:
    axes.imshow(panel.picture, extent=(0, 1, 1, 0))
    axes.set_title(panel.title, fontsize=8, pad=2)
    if panel.marks is not None:
        y, x, area = panel.marks.T
        for colour, width in (("black", 1.5), ("cyan", 0.7)):
            axes.scatter(x, y, HEAVIEST_MARK * area, "none", edgecolors=colour, linewidths=width)
        axes.set(xlim=(0, 1), ylim=(1, 0))


def save_strips(path: Path, title: str, strips: Sequence[Strip]) -> Path:
    def draw(figure: Figure) -> None:
        columns = max(len(strip.panels) for strip in strips)
        widths = [*[PANEL_INCHES] * columns, WORDS_INCHES]
        heading = [part for line in title.splitlines() for part in wrap(line, int(12 * sum(widths)))]
        figure.set_size_inches(sum(widths), 0.2 * len(heading) + (PANEL_INCHES + 0.15) * len(strips))
        figure.suptitle("\n".join(heading), x=0.01, ha="left", fontsize=10)
        rows = figure.subplots(len(strips), columns + 1, squeeze=False, width_ratios=widths)
        for row, strip in zip(rows, strips, strict=True):
            for axes, panel in zip(row, strip.panels, strict=False):
                _draw_panel(axes, panel)
            lines = [part for line in strip.lines for part in wrap(line, LETTERS_A_LINE, max_lines=3)]
            words = row[len(strip.panels)].text(0, 0.5, "\n".join(lines[:MOST_LINES]), va="center", size=8)
            words.set_in_layout(False)
            for axes in row:
                axes.set_axis_off()

    return save_picture(path, draw)
