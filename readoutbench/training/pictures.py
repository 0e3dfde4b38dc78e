"""The pictures that training saves. Each is a function that draws on a matplotlib figure."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def loss_curves(losses: Mapping[str, Sequence[Sequence[float]]]) -> Callable[[Figure], None]:
    """One panel for each stage, from its (step, loss) points."""

    def draw(figure: Figure) -> None:
        figure.set_size_inches(4.5 * max(len(losses), 1), 3.2)
        for number, (stage, curve) in enumerate(losses.items(), 1):
            axes = figure.add_subplot(
                1, len(losses), number, title=stage, xlabel="step", ylabel="training loss"
            )
            axes.semilogy(*np.transpose(curve))

    return draw


def image_rows(title: str, rows: Mapping[str, np.ndarray]) -> Callable[[Figure], None]:
    """Named rows of (N, channels, H, W) images, grey or colour, from 0 to 1."""

    def draw(figure: Figure) -> None:
        columns = max(len(images) for images in rows.values())
        figure.set_size_inches(2.2 + 1.2 * columns, 0.4 + 1.25 * len(rows))
        figure.suptitle(title)
        for number, (name, images) in enumerate(rows.items(), 1):
            axes = figure.add_subplot(len(rows), 1, number, xticks=[], yticks=[])
            strip = np.concatenate(list(images), axis=2).transpose(1, 2, 0).clip(0, 1)
            axes.imshow(strip, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
            axes.set_ylabel(name, rotation=0, ha="right", va="center")

    return draw


def error_curves(error: str, step: float, curves: Mapping[str, Sequence[float]]) -> Callable[[Figure], None]:
    """Each predictor's error at moments `step` seconds apart."""

    def draw(figure: Figure) -> None:
        figure.set_size_inches(5, 3.4)
        axes = figure.add_subplot(title="Held-out trials", xlabel="seconds ahead", ylabel=error)
        for name, curve in curves.items():
            axes.plot(step * np.arange(1, len(curve) + 1), curve, marker="o", label=name)
        axes.set_ylim(bottom=0)
        axes.legend()

    return draw
