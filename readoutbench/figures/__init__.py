"""Figures. Each is a function that draws on a matplotlib figure, and all are saved in one way."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from readoutbench.cache import atomic

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _keep_text_plain(figure: Figure) -> None:
    """Users' names may hold dollar signs. Only matplotlib's own labels of logarithmic axes are formulae."""
    from matplotlib.text import Text

    formulae = set()
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            if axis.get_scale() == "log":
                formulae.update(axis.get_ticklabels(which="both"))
    for text in figure.findobj(Text):
        text.set_parse_math(text in formulae)


def save_picture(path: Path, draw: Callable[[Figure], None]) -> Path:
    """Save what `draw` draws as the PNG file `path`, and as a PDF beside it."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({"text.usetex": False, "pdf.fonttype": 42}):  # journals ask for TrueType fonts
        figure = Figure(layout="constrained")
        draw(figure)
        _keep_text_plain(figure)
        for file in (path, path.with_suffix(".pdf")):
            with atomic(file) as draft:
                figure.savefig(draft, dpi=150, metadata={"CreationDate": None})
    return path
