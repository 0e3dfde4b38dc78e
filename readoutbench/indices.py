"""Two numbers for a model: Ability and Likeness.

Each is the mean of fixed parts, after every part's score is put on a scale from 0 to 1. The parts have
separate test sets, so their errors are independent. An interval joins theirs by the method of variance
estimates recovery (MOVER): on each side, the parts' margins add as squares. The ends of the scales count as
exact.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from readoutbench.analysis import naming
from readoutbench.analysis.ranking import rank
from readoutbench.analysis.rows import Row, average_nested
from readoutbench.analysis.testbeds import Testbed
from readoutbench.comparison import Differences
from readoutbench.results import Estimate, Result
from readoutbench.suite import Part, Suite, installed_suite

# A result with one of these settings took another test than the suite's.
OTHER_TESTS = naming.SETTINGS_OF_THE_TEST - {"data", "size"}


@dataclass(frozen=True)
class Scale:
    """The scores that count as 0 and as 1."""

    zero: float
    one: float

    @property
    def span(self) -> float:
        return self.one - self.zero

    def __call__(self, score: Estimate) -> np.ndarray:
        """The value, and the low and high limits. NaN where there is none."""
        return (np.array([score.value, score.low, score.high], float) - self.zero) / self.span


@dataclass(frozen=True)
class Scored:
    """The models that have one part, by name."""

    part: Part
    testbed: Testbed
    rows: Mapping[str, Row]
    scale: Scale

    def share(self, model: str) -> np.ndarray:
        return self.scale(self.rows[model].metrics[self.part.metric])

    @cached_property
    def best_shortcut(self) -> tuple[str, Estimate]:
        """Its name and score. Where no shortcut beats guessing, guessing is the best."""
        results = [result for row in self.rows.values() for result in row.results]
        best = "chance"
        score = Estimate(value=self.scale.zero)
        for name, scores in average_nested([result.baselines for result in results]).items():
            own = scores.get(self.part.metric)
            if own and own.value is not None and own.value > (score.value or 0):
                best = name
                score = own
        return best, score

    def differences(self, models: Sequence[str]) -> np.ndarray:
        """(3, models, models): each pair's difference on the scale, and its low and high limits."""
        if not self.testbed.differences:
            rank(self.testbed)
        tested = self.testbed.differences.get(self.part.metric)
        if tested is None:
            return np.full((3, len(models), len(models)), np.nan)
        places = [self.testbed.rows[self.rows[model]] for model in models]
        among = np.ix_(places, places)
        return np.array([tested.value[among], tested.low[among], tested.high[among]]) / self.scale.span


@dataclass(frozen=True)
class Index:
    """One index, for all the models of some results. A model's name is that of its rows on the board."""

    name: str
    label: str
    sentence: str
    version: str
    parts: tuple[Part, ...]
    scored: Mapping[Part, Scored]  # the parts that any model has
    scores: Mapping[str, Estimate]  # of the models that have every part, best first
    missing: Mapping[str, tuple[Part, ...]]  # what each other model lacks

    @cached_property
    def shortcut(self) -> Estimate | None:
        """The index of each part's best shortcut. None unless every part has a result."""
        if len(self.scored) < len(self.parts):
            return None
        shares = np.array([one.scale(one.best_shortcut[1]) for one in self.scored.values()])
        # A baseline without an interval has its score by construction.
        return _estimate(np.where(np.isnan(shares), shares[:, :1], shares))

    @cached_property
    def differences(self) -> Differences:
        """The paired test of every two models, in the order of `scores`."""
        models = list(self.scores)
        if not models:
            return Differences.untested(np.zeros((0, 0)))
        by_part = np.array([one.differences(models) for one in self.scored.values()])
        _, low, high = _mean(by_part)
        values = np.array([score.value for score in self.scores.values()])
        value = np.subtract.outer(values, values)
        # The p at which the limit that is nearer to 0 would reach it.
        margin = np.where(value > 0, value - low, high - value)
        z = ndtri(0.975) * np.abs(value) / np.maximum(margin, 1e-12)
        return Differences(value, low, high, 2 * ndtr(-z))


def _mean(parts: np.ndarray) -> np.ndarray:
    """From (parts, 3, ...) independent values with their limits, to (3, ...) for their mean."""
    values, lows, highs = np.moveaxis(parts, 1, 0)
    mean = values.mean(axis=0)
    below = np.linalg.norm(values - lows, axis=0) / len(parts)
    above = np.linalg.norm(highs - values, axis=0) / len(parts)
    return np.array([mean, mean - below, mean + above])


def _estimate(parts: np.ndarray) -> Estimate:
    value, low, high = _mean(parts)
    if np.isnan([low, high]).any():
        return Estimate(value=value, note="no interval: a part has none")
    return Estimate(value=value, low=low, high=high)


def _chance_to_ideal(result: Result, metric: str) -> Scale | None:
    """The idealised input's score is that of the chosen readout, in the search that chose it."""
    chance = result.meaning(metric).floor
    search = result.search
    if chance is None or search is None:
        return None
    ideal = next((rung.score for rung in search.rungs if rung.shape == search.chosen), None)
    return Scale(chance, ideal) if ideal is not None and ideal > chance else None


def _zero_to_ceiling(result: Result, metric: str) -> Scale | None:
    ceiling = result.ceilings.get(metric)
    return Scale(0, ceiling.value) if ceiling and ceiling.value else None


def _serves(result: Result, part: Part, size: str) -> bool:
    settings = result.run.settings
    return (
        (result.task, result.task_version, result.data) == (part.task, part.task_version, part.data)
        and result.readout.name == "search"
        and settings.get("size", "default") == size
        and not OTHER_TESTS & settings.keys()
        and part.metric in result.metrics
        and result.metrics[part.metric].value is not None
    )


def _scored(
    part: Part, testbeds: Sequence[Testbed], size: str, find_scale: Callable[[Result, str], Scale | None]
) -> Scored | None:
    """If several test sets go by the part's names, the one that most models took."""
    found = []
    for testbed in testbeds:
        rows = [row for row in testbed.rows if all(_serves(result, part, size) for result in row.results)]
        usual = [row for row in rows if "criterion" not in row.first.run.settings]
        scale = find_scale(usual[0].first, part.metric) if usual else None
        if scale:
            found.append(Scored(part, testbed, {row.name: row for row in usual}, scale))
    return max(found, key=lambda one: len(one.rows), default=None)


def _lacking(model: str, parts: Sequence[Part], scored: Mapping[Part, Scored]) -> tuple[Part, ...]:
    """A part that was scored with other weights under the same name is not this model's."""
    own: dict[Part, Result] = {}
    for part, one in scored.items():
        if model in one.rows:
            own[part] = one.rows[model].first
    weights = {part: _fixed_weights(result) for part, result in own.items()}
    first = next(iter(weights.values()), None)
    return tuple(part for part in parts if part not in own or weights[part] != first)


def _fixed_weights(result: Result) -> str | None:
    """None for a model that is trained anew for each task, or drawn from a seed."""
    if naming.weights_seed(result) is not None:
        return None
    return result.origin.get("weights_sha256")


@dataclass(frozen=True)
class Kind:
    label: str
    sentence: str
    find_scale: Callable[[Result, str], Scale | None]


KINDS = {
    "ability": Kind(
        "Ability",
        "The mean over tasks of the score, from chance (0) to the idealised input (1).",
        _chance_to_ideal,
    ),
    "likeness": Kind(
        "Likeness",
        "The mean over datasets with people of the correlation with them, as a share of its ceiling.",
        _zero_to_ceiling,
    ),
}


def _index(name: str, suite: Suite, testbeds: Sequence[Testbed], size: str) -> Index:
    kind = KINDS[name]
    parts: tuple[Part, ...] = getattr(suite, name)
    scored = {}
    for part in parts:
        found = _scored(part, testbeds, size, kind.find_scale)
        if found:
            scored[part] = found

    scores = {}
    missing = {}
    for model in dict.fromkeys(row.name for testbed in testbeds for row in testbed.rows):
        lacking = _lacking(model, parts, scored)
        if lacking:
            missing[model] = lacking
        else:
            scores[model] = _estimate(np.array([one.share(model) for one in scored.values()]))
    best_first = sorted(scores, key=lambda model: (-(scores[model].value or 0), model))
    ordered = {model: scores[model] for model in best_first}
    return Index(name, kind.label, kind.sentence, suite.version, parts, scored, ordered, missing)


def indices(testbeds: Sequence[Testbed], size: str = "default", suite: Suite | None = None) -> list[Index]:
    """Ability and Likeness, from the results of the searched readout at one `--size`."""
    suite = suite or installed_suite()
    return [_index(name, suite, testbeds, size) for name in KINDS]
