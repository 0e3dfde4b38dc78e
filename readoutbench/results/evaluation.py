"""What a task reports: its scores, and the test items that they follow from."""

# ruff: noqa: RUF012 (pydantic copies each default)
from __future__ import annotations

from typing import Any, Self

from pydantic import model_validator

from readoutbench.results.fitting import ReadoutRecord, Search
from readoutbench.results.scores import Estimate, Metric, Record, Statistic


class Chart(Record):
    """The mean of the item columns `y` at each value of the column `x`, on the rows `where` is true."""

    title: str
    x: str
    y: list[str]
    where: str | None = None
    relative: bool = False  # divide each curve by its own mean, where a model's scale is arbitrary
    caption: str = ""


class Evaluation(Record):
    """What a task reports for one readout."""

    readout: ReadoutRecord
    metrics: dict[str, Estimate]
    headline: str = ""  # by default, the first metric
    statistic: Statistic  # the headline's
    meanings: dict[str, Metric] = {}  # by metric
    captions: dict[str, str] = {}  # for item columns (with units) and for baselines, by name
    charts: list[Chart] = []
    # Test items as equally long columns: `id`, `prediction`, `label`, `scenario`, `group`, and the task's
    # own. Boards also know `decision`, and `human`: the people's mean answer or time.
    items: dict[str, list[Any]]
    by_scenario: dict[str, dict[str, Estimate]] = {}
    baselines: dict[str, dict[str, Estimate]] = {}  # baseline, then metric
    # Answers that are no shortcut, such as a simulator's with the true state: reference, then metric.
    references: dict[str, dict[str, Estimate]] = {}
    ceilings: dict[str, Estimate] = {}  # by metric; that of `accuracy` is people's accuracy
    # By metric: its estimated standard deviation between seeds, which its interval includes.
    training_noise: dict[str, float] = {}
    layer: str | None = None
    layers: dict[str, dict[str, Estimate]] = {}  # every layer tried, then metric
    search: Search | None = None
    curve: Search | None = None  # the whole ladder on this representation
    details: dict[str, Any] = {}  # the task's own facts
    notes: list[str] = []

    @model_validator(mode="before")
    @classmethod
    def _headline_first(cls, fields: Any) -> Any:
        metrics = fields.get("metrics") if isinstance(fields, dict) else None
        if not isinstance(metrics, dict) or not metrics:
            return fields
        headline = fields.get("headline") or next(iter(metrics))
        names = sorted(metrics, key=lambda name: name != headline)
        return {**fields, "headline": headline, "metrics": {name: metrics[name] for name in names}}

    @model_validator(mode="after")
    def _whole(self) -> Self:
        needed = {"id", "prediction", "label", "scenario", "group", *self.statistic.columns}
        for metric in self.meanings.values():
            if metric.statistic:
                needed |= metric.statistic.columns
        missing = sorted(needed - set(self.items))
        if missing:
            raise ValueError(f"items lack the columns {', '.join(missing)}")
        if len({len(column) for column in self.items.values()}) != 1:
            raise ValueError("the columns of items differ in length")
        if self.headline not in self.metrics:
            raise ValueError("the headline is not among the metrics")
        return self

    def meaning(self, metric: str) -> Metric:
        """What the task says of a metric or, where it says nothing, what the result itself shows."""
        if metric in self.meanings:
            return self.meanings[metric]
        label = metric.replace("_", " ")
        if metric != self.headline:
            return Metric(label=label)
        if self.statistic.against == "human":
            return Metric(label=label, measures="alignment", statistic=self.statistic)
        return Metric(label=label, statistic=self.statistic)
