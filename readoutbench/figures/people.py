"""A model's answers against people's, with one point for each stimulus."""

from __future__ import annotations

import math
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING

import pandas as pd

from readoutbench.figures import save_picture
from readoutbench.results import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

METRIC = "human_r"
MOST_PANELS = 12  # with more scenarios than this, one panel holds them all
PANELS_A_ROW = 4
PANEL_INCHES = 3.6
LETTERS_AN_INCH = 11


def has_people(result: Result) -> bool:
    return METRIC in result.metrics and "human" in result.items


def _points(result: Result) -> pd.DataFrame:
    """`scenario`, `model`, `people` and `kind`, the colour. A choice has a point for each option."""
    items = pd.DataFrame(result.items)
    if "human_shares" in items:
        items = items.dropna(subset="human_shares")
        options = [result.details["options"] for _ in range(len(items))]
        points = items.assign(model=items["probabilities"], people=items["human_shares"], kind=options)
        points = points.explode(["model", "people", "kind"])
    else:
        points = items.assign(model=items["prediction"], people=items["human"], kind="")
        if items["label"].dtype == bool:
            points["kind"] = items["label"].map({True: "The answer is yes", False: "The answer is no"})
    points = points[["scenario", "model", "people", "kind"]].astype({"model": float, "people": float})
    return points.dropna(subset="people")


def _axis_labels(result: Result) -> tuple[str, str]:
    if "human_shares" in result.items:
        return "The model's probability of an option", "The share of people who chose it"
    return result.captions.get("prediction", "Model"), result.captions.get("human", "People")


def _panels(result: Result, points: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each panel's title and points. A scenario has its own panel where it has its own correlation."""
    scenarios = dict(list(points.groupby("scenario")))
    scores = {name: result.by_scenario.get(str(name), {}).get(METRIC) for name in scenarios}
    if 1 < len(scenarios) <= MOST_PANELS and all(scores.values()):
        return {f"{name}: r = {scores[name]}": own for name, own in scenarios.items()}
    return {f"r = {result.metrics[METRIC]}": points}


def _scatter(axes: Axes, points: pd.DataFrame, kinds: list[str]) -> None:
    size = 8 if len(points) > 300 else 18
    # Every panel draws every kind, in one order, so that a kind has one colour throughout.
    for kind in kinds:
        own = points[points["kind"] == kind]
        axes.scatter(own["model"], own["people"], s=size, alpha=0.6, linewidths=0)


def plot_people(result: Result, title: str, folder: Path) -> Path:
    points = _points(result)
    panels = _panels(result, points)
    kinds = sorted(set(points["kind"]))
    columns = min(len(panels), PANELS_A_ROW)
    rows = math.ceil(len(panels) / columns)

    def draw(figure: Figure) -> None:
        width = 1.2 + PANEL_INCHES * columns
        figure.set_size_inches(width, 1 + PANEL_INCHES * rows)
        figure.suptitle(fill(title, int(LETTERS_AN_INCH * width)), fontsize=11)
        model_label, people_label = (fill(label, 45) for label in _axis_labels(result))
        grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False)
        for axes, (heading, own) in zip(grid.flat, panels.items(), strict=False):
            _scatter(axes, own, kinds)
            axes.set_title(fill(heading, 45), fontsize=10)
            axes.set_xlabel(model_label)
        for axes in grid[:, 0]:
            axes.set_ylabel(people_label)
        for axes in grid.flat[len(panels) :]:
            axes.remove()
        if any(kinds):
            marks = grid[0, 0].collections
            figure.legend(marks, kinds, loc="outside lower center", ncols=4, frameon=False, markerscale=1.5)

    return save_picture(folder / "people.png", draw)
