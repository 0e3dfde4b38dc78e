"""A result's test items: their order, and which of their columns describe the test and not the model."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from readoutbench.analysis.wording import is_number
from readoutbench.results import Result, Statistic


def shared_columns(statistic: Statistic) -> list[str]:
    """The item columns that describe the test, and so must be the same for every model."""
    names = ["label", "scenario", "group", statistic.against, statistic.where, statistic.strata]
    names += [*statistic.factors, *statistic.covariates]
    return list(dict.fromkeys(name for name in names if name))


def in_id_order(result: Result) -> Result:
    ids = list(map(str, result.items["id"]))
    order = sorted(range(len(ids)), key=ids.__getitem__)
    if order == list(range(len(ids))):
        return result
    items = {name: [column[row] for row in order] for name, column in result.items.items()}
    return result.model_copy(update={"items": items})


def comparable(column: Sequence[Any]) -> tuple[Any, ...]:
    """A column that equals another machine's, though means differ in their last digits and NaN in all."""
    return _comparable(tuple(tuple(cell) if isinstance(cell, list) else cell for cell in column))


@lru_cache(maxsize=64)
def _comparable(column: tuple[Any, ...]) -> tuple[Any, ...]:
    def settled(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(settled, value))
        if not isinstance(value, float):
            return value
        return round(value, 6) if math.isfinite(value) else None

    return tuple(map(settled, column))


def measured_on(result: Result) -> tuple[Any, ...]:
    """A key that two results share only if they took the same test. Their items must be in one order."""
    names = [name for name in ("id", "human", *shared_columns(result.statistic)) if name in result.items]
    return (
        result.ranked,
        result.task,
        result.data,
        result.protocol,
        result.task_version,
        result.data_version,
        repr(sorted(result.conditions.items())),
        result.headline,
        result.statistic.model_dump_json(),
        *((name, comparable(result.items[name])) for name in names),
    )


def standard_gaps(x: Sequence[Any], y: Sequence[Any], used: Sequence[Any]) -> dict[int, float]:
    """By item, how far apart two columns are once each is standardised. Nothing, if one is constant."""
    rows = [item for item, use in enumerate(used) if use and is_number(x[item]) and is_number(y[item])]
    first = _standardised([x[item] for item in rows])
    second = _standardised([y[item] for item in rows])
    return {item: abs(a - b) for item, a, b in zip(rows, first, second, strict=False)}


def _standardised(values: Sequence[float]) -> list[float]:
    if len(set(values)) < 2:
        return []
    mean = sum(values) / len(values)
    spread = math.hypot(*(value - mean for value in values)) / math.sqrt(len(values))
    return [(value - mean) / spread for value in values]
