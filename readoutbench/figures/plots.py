"""Score against readout size, and against layer."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np

from readoutbench.cache import digest
from readoutbench.figures import save_picture
from readoutbench.ladder import describe
from readoutbench.results import Estimate, Result, Search

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def plot_ladder(search: Search, title: str, folder: Path) -> Path:
    """Each rung's validation score against its parameter count."""

    def draw(figure: Figure) -> None:
        figure.set_size_inches(6, 4)
        axes = figure.add_subplot(title=title, xscale="log")
        finished = [rung for rung in search.rungs if not rung.stopped_early]
        stopped = [rung for rung in search.rungs if rung.stopped_early]
        chosen = [rung for rung in search.rungs if rung.shape == search.chosen]
        for label, style, rungs in [
            ("trained in full", "o", finished),
            ("stopped early", "x", stopped),
            (f"chosen: {describe(search.chosen)}", "*", chosen),
        ]:
            if rungs:
                sizes = [rung.parameters for rung in rungs]
                scores = [rung.score for rung in rungs]
                axes.plot(sizes, scores, style, label=label, markersize=14 if style == "*" else 7)
        if search.criterion is not None:
            axes.axhline(search.criterion, color="grey", linestyle="--", label="criterion")
        axes.set(xlabel="readout parameters", ylabel=f"validation {search.metric}")
        axes.legend()

    return save_picture(folder / f"ladder-{digest(title, search.model_dump())[:10]}.png", draw)


def _points(axes: Axes, scores: Sequence[Estimate | None], shift: float, **style: Any) -> None:
    """Each score with its interval, `shift` to the right of its place. A missing one leaves a gap."""
    known = [score or Estimate(value=None) for score in scores]
    value, low, high = np.array([(score.value, score.low, score.high) for score in known], float).T
    if np.isfinite(value).any():
        axes.errorbar(np.arange(len(value)) + shift, value, [value - low, high - value], capsize=3, **style)


def plot_layers(result: Result, title: str, folder: Path) -> Path:
    """The headline in every layer that was tried: on test items and, where known, on validation."""
    layers = result.layers or {str(result.layer): result.metrics}
    metric = result.headline

    def draw(figure: Figure) -> None:
        width = min(max(6, 0.6 * len(layers)), 30)
        figure.set_size_inches(width, 4.2)
        axes = figure.add_subplot(xlim=(-0.5, len(layers) - 0.5), xlabel="Layer")
        axes.set(title=fill(title, int(10 * width)), ylabel=f"{result.meaning(metric).label} (95% interval)")
        held = [scores.get(f"validation_{metric}") for scores in layers.values()]
        _points(axes, held, -0.06, label="validation", color="grey", marker="s", linestyle=":")
        tested = [scores.get(metric) for scores in layers.values()]
        _points(axes, tested, 0.06 if any(held) else 0.0, label="test", marker="o")
        chance = result.baselines.get("chance", {}).get(metric)
        if chance and chance.value is not None:
            axes.axhline(chance.value, color="black", linewidth=0.7, linestyle="--", label="chance")
        if len(layers) > 1 and result.layer in layers:
            choices = set(result.items.get("layer", ()))
            chosen = "chosen most often" if len(choices) > 1 else "chosen"
            place = list(layers).index(result.layer)
            axes.axvspan(place - 0.25, place + 0.25, color="gold", alpha=0.2, linewidth=0, label=chosen)
        axes.set_xticks(range(len(layers)), layers, rotation=30, ha="right", rotation_mode="anchor")
        if axes.get_legend_handles_labels()[0]:
            figure.legend(loc="outside lower center", ncols=4, frameon=False)

    return save_picture(folder / "layers.png", draw)
