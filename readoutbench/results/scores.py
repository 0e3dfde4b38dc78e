"""A score, what it means, and how it follows from the test items."""

from __future__ import annotations

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Estimate(Record):
    """A value with its 95% interval. Whatever is undefined is None, and `note` says why."""

    value: float | None
    low: float | None = None
    high: float | None = None
    note: str | None = None

    @model_validator(mode="after")
    def _holds_its_value(self) -> Self:
        if self.low is None and self.high is None:
            return self
        if (
            self.low is None
            or self.value is None
            or self.high is None
            or not self.low <= self.value <= self.high
        ):
            raise ValueError(f"the interval [{self.low}, {self.high}] does not hold its value {self.value}")
        return self

    def __str__(self) -> str:
        if self.value is None:
            return self.note or "undefined"
        if self.low is None:
            return f"{self.value:z.3f}"
        return f"{self.value:z.3f} [{self.low:z.3f}, {self.high:z.3f}]"


class Statistic(Record):
    """How a metric follows from the items' columns, so that it can be resampled and compared.

    `accuracy` is the share of `decision == label`. `auc` is the chance that the column `of` is higher where
    `against` is true. `correlation` is Pearson's r between the two columns, after `factors` (categorical) and
    `covariates` (linear) are regressed out of both. `distributions` is that between two columns of lists, and
    `error` the mean distance between two columns. A plugin may add further kinds: see `statistics.Kind`.

    Each uses the rows where the column `where` is true, and is the unweighted mean over the values of the
    column `strata`; for accuracy that is by default `scenario`.
    """

    kind: str
    of: str = "prediction"
    against: str = "label"
    where: str | None = None
    factors: list[str] = []
    covariates: list[str] = []
    strata: str | None = None

    @property
    def columns(self) -> set[str]:
        named = {self.of, self.against, self.where, self.strata, *self.factors, *self.covariates}
        if self.kind == "accuracy":
            named.add("decision")
        return {name for name in named if name}


class Metric(Record):
    """What a score means. Whatever shows or ranks scores reads this, and never the metric's name."""

    label: str
    sentence: str = ""
    measures: Literal["ability", "alignment"] = "ability"  # solving the task, or agreeing with people
    higher_is_better: bool = True
    floor: float | None = None  # what guessing earns, such as 0.5 for AUC and 0 for a correlation
    statistic: Statistic | None = None  # None where the items do not hold all that it needs

    @property
    def sign(self) -> int:
        """A score times this is larger for the better model."""
        return 1 if self.higher_is_better else -1
