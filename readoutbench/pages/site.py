"""What the pages of one site share: pictures, each model's colour, and the places that they may link to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from readoutbench.analysis.testbeds import Testbed
from readoutbench.pages.pictures import Pictures

MANUAL = "manual/index.html"
GLOSSARY = "manual/glossary.html"
COLOURS = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#7c3aed",
    "#d55e00",
    "#56b4e9",
    "#7a7a2e",
    "#a11d33",
    "#7bc043",
    "#6b4423",
    "#1e2a78",
)
GOLDEN_ANGLE = 137.5  # hues that are this far apart stay distinct longest


@dataclass(frozen=True)
class Site:
    pictures: Pictures
    colours: Mapping[str, str]  # by `Row.family`
    is_board: bool = False  # otherwise it is one page alone
    has_manual: bool = False

    def term_address(self, term: str) -> str:
        """Where a term is explained, from the site's root: in the manual, on the first page, or nowhere."""
        if self.has_manual:
            return f"{GLOSSARY}#{anchor(term)}"
        return f"index.html#{anchor(term)}" if self.is_board else ""


def anchor(term: str) -> str:
    return term.lower().replace(" ", "-")


def model_colours(testbeds: Iterable[Testbed]) -> dict[str, str]:
    """The models with most results get the colours that are easiest to tell apart."""
    rows = Counter(row.family for testbed in testbeds for row in testbed.rows)
    ordered = sorted(rows, key=lambda family: (-rows[family], family))
    return {family: _colour(number) for number, family in enumerate(ordered)}


def _colour(number: int) -> str:
    if number < len(COLOURS):
        return COLOURS[number]
    return f"hsl({number * GOLDEN_ANGLE % 360:g} 60% 45%)"
