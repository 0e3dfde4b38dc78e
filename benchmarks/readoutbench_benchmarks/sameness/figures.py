"""The paper's figures, drawn from a result alone."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from readoutbench import statistics
from readoutbench.figures import save_picture
from readoutbench.results import Result
from readoutbench_benchmarks.sameness import scores
from readoutbench_benchmarks.sameness.network import BOUND, MEAN_RT

# Mean time of 54 people's correct answers to same pairs: degrees to milliseconds. From the data of Ganis and
# Kievit (2015), doi:10.6084/m9.figshare.1045385.v13, CC BY 4.0.
PUBLISHED_RT = {0: 1563, 50: 2461, 100: 3053, 150: 3341}
PUBLISHED_CREDIT = "People, on other shapes\n(Ganis and Kievit, 2015)"
ANGLE = "Angle (degrees)"
DISTANCE = "Distance (training mean = 1)"


def _by_angle(axes: Axes, items: pd.DataFrame, column: str) -> None:
    """The mean at each angle, for each axis, in its 95% interval over objects."""
    for axis, some in items.dropna(subset=column).groupby("scenario"):
        means = {
            angle: statistics.mean_estimate(statistics.mean(at[column]), at["group"])
            for angle, at in some.groupby("angle")
        }
        value, low, high = np.array([(one.value, one.low, one.high) for one in means.values()], float).T
        axes.plot(list(means), value, "o-", label=axis)
        axes.fill_between(list(means), low, high, alpha=0.2)
    axes.set(xlabel=ANGLE)
    axes.set_ylim(bottom=0)


def _against_distance(axes: Axes, items: pd.DataFrame) -> None:
    axes.scatter(items["distance"], items["prediction"], s=10, color="black")
    axes.axline((0, 0), slope=1000 * MEAN_RT, color="grey", linestyle=":", label="target")
    axes.set(xlabel=DISTANCE, ylabel="Model RT (ms)")
    axes.legend()


def _figure_2(result: Result, figure: Figure) -> None:
    items = pd.DataFrame(result.items).query("label")
    figure.set_size_inches(14, 3.6)
    a, b, c, people = figure.subplots(1, 4)
    _by_angle(a, items, "distance")
    a.set(title="A. Distance by angle", ylabel=DISTANCE)
    a.legend()
    _against_distance(b, items)
    b.set(title="B. RT by distance")
    _by_angle(c, items, "prediction")
    c.set(title="C. RT by angle", ylabel="Model RT (ms)")
    if "human" in items:
        _by_angle(people, items, "human")
    else:
        people.plot(list(PUBLISHED_RT), list(PUBLISHED_RT.values()), "o-", color="black")
        people.set_ylim(bottom=0)
    title = "People, on these pairs" if "human" in items else PUBLISHED_CREDIT
    people.set(title=title, xlabel=ANGLE, ylabel="Human RT (ms)")


def _figure_people(result: Result, figure: Figure) -> None:
    items = pd.DataFrame(result.items)
    human = scores.residuals(result.statistic, items, result.statistic.against)
    items = items.loc[human.index]
    figure.set_size_inches(10, 4.2)
    raw, beyond = figure.subplots(1, 2)
    dots = raw.scatter(items["prediction"], items["human"], s=14, c=items["angle"])
    beyond.scatter(items["residual_rt"], human, s=14, c=items["angle"])
    figure.colorbar(dots, ax=beyond, label=ANGLE)
    raw.set(xlabel="Model RT (ms)", ylabel="Human RT (ms)")
    beyond.set(xlabel="Model RT (standard deviations)", ylabel=result.captions[result.statistic.against])
    for axes, title, name in ((raw, "Turned same pairs", "rt_r"), (beyond, "Angle removed", result.headline)):
        r = result.metrics[name].value
        axes.set_title(title if r is None else f"{title}: {name} = {r:.2f}")


def _figure_s2c(result: Result, figure: Figure) -> None:
    bins = result.details["distance_histogram"]
    axes = figure.add_subplot(title="Distances between pictures", xlabel=DISTANCE, ylabel="Share of pairs")
    for name, colour in (("same_object", "black"), ("different_object", "darkgrey")):
        axes.stairs(bins[name], bins["edges"], color=colour, linewidth=2, label=name.replace("_", " "))
    axes.legend()


def _figure_s3(result: Result, figure: Figure) -> None:
    figure.set_size_inches(11, 3.6)
    a, b, c = figure.subplots(1, 3)
    done = 0
    for stage, points in result.details["losses"].items():
        steps, losses = np.transpose(points)
        a.semilogy(done + steps, losses, label=f"{stage} vectors")
        done += steps[-1]
    a.set(title="A. Training", xlabel="Step", ylabel="Loss")
    a.legend()
    traces = result.details["traces"]
    for distance, output in zip(traces["distances"], traces["outputs"], strict=True):
        b.plot(traces["seconds"] * np.arange(1, len(output) + 1), output, label=f"distance {distance:.2f}")
    b.axhline(BOUND, color="black")
    b.set(title="B. Output", xlabel="Time (s)", ylabel="Evidence for sameness")
    b.legend()
    _against_distance(c, pd.DataFrame(result.items))
    c.set(title="C. RT by distance, all test pairs")


def _figure_s4(result: Result, figure: Figure) -> None:
    table = pd.DataFrame(result.details["angle_r_by_layer"], dtype=float)
    axes = figure.add_subplot(title="RT against angle, by layer", ylabel="Pearson's r")
    for axis, values in table.iterrows():
        axes.plot(values.to_numpy(), "o-", label=axis)
    axes.set_xticks(range(table.shape[1]), table.columns, rotation=30, ha="right")
    axes.axhline(0, color="grey", linewidth=0.5)
    axes.legend()


def draw(result: Result, folder: str | Path) -> list[Path]:
    """Save the figures as PNG and PDF. The linear readout has no Figure S3."""
    trained = {"S3": _figure_s3} if result.details["losses"] else {}
    drawings = {"2": _figure_2, "S2C": _figure_s2c, **trained, "S4": _figure_s4}
    drawings |= {"people": _figure_people} if "residual_rt" in result.items else {}
    return [
        save_picture(Path(folder) / f"figure-{name}.png", partial(drawing, result))
        for name, drawing in drawings.items()
    ]
