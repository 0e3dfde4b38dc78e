"""Who leads overall: the two indices with their ranks, and the plot of one against the other."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from readoutbench.analysis import ranking
from readoutbench.analysis.rows import Ranks, Row
from readoutbench.analysis.testbeds import Testbed
from readoutbench.analysis.verdicts import leader_verdict
from readoutbench.indices import Index, indices
from readoutbench.pages import svg
from readoutbench.pages.charts import Colours, cross
from readoutbench.pages.svg import Plot

READOUT = "search"  # the one that the indices are made from
SHORTCUT_COLOUR = "#59626f"
MEASURES = {"ability": "ability", "likeness": "alignment"}  # by index, the kind of metric that it sums


@dataclass(frozen=True)
class Standing:
    """One index, ranked. Models go by the names of their rows."""

    index: Index
    contenders: dict[str, Row]  # models that have the index and are given frames, best first
    ranks: dict[str, Ranks]  # models that are given the scene are ranked apart, and variants are not
    verdict: str
    lacking: list[str]  # models without the index

    @property
    def measures(self) -> str:
        return MEASURES[self.index.name]

    @property
    def shortcut_leads(self) -> bool:
        shortcut = self.index.shortcut
        if shortcut is None or not self.contenders:
            return False
        best = self.index.scores[next(iter(self.contenders))]
        return (shortcut.value or 0) > (best.value or 0)


def standings(testbeds: Sequence[Testbed]) -> list[Standing]:
    """Both indices, or nothing where no result is a part of either."""
    found = indices(testbeds)
    if not any(index.scored for index in found):
        return []
    models: dict[str, Row] = {}
    for testbed in testbeds:
        models |= {row.name: row for row in testbed.rows if not row.parent}
    return [_standing(index, models) for index in found]


def _standing(index: Index, models: dict[str, Row]) -> Standing:
    names = list(index.scores)
    members: dict[str, list[int]] = {"frames": [], "scene": []}
    for place, name in enumerate(names):
        if name in models:
            members[models[name].first.input].append(place)

    ranks: dict[str, Ranks] = {}
    for alike in filter(None, members.values()):
        ranges = ranking.rank_ranges(index.differences, alike)
        ranks |= {names[place]: ranges[place] for place in alike}
    contenders = {names[place]: models[names[place]] for place in members["frames"]}
    verdict = "No model that is given frames has every part yet."
    if contenders:
        leaders = ranking.leaders(index.differences, members["frames"])
        verdict = leader_verdict([names[place] for place in leaders], len(contenders))
    return Standing(index, contenders, ranks, verdict, [name for name in index.missing if name in models])


def plot(both: Sequence[Standing], colours: Colours) -> Plot | None:
    """Ability against likeness, for the models that have both."""
    ability, likeness = (standing.index for standing in both)
    points = []
    for name, row in both[0].contenders.items():
        points.append(cross(name, colours[row.family], ability.scores[name], likeness.scores.get(name)))
    if not any(points):
        return None
    points.append(cross("Best shortcut", SHORTCUT_COLOUR, ability.shortcut, likeness.shortcut, hollow=True))
    series = [point for point in points if point]
    picture = svg.plot(series, ability.label, likeness.label)
    caption = "Models that have both indices. Crosses are 95% intervals."
    return Plot("indices", "Ability against likeness", picture, series, [], caption)
