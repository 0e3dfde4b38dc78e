"""Results as pandas tables."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import pandas as pd

from readoutbench.analysis.collecting import Source, collect
from readoutbench.analysis.naming import marks, tags
from readoutbench.analysis.wording import flat
from readoutbench.results import Result


def to_frame(results: Source | Iterable[Source], items: bool = False) -> pd.DataFrame:
    """A row for each result or, with `items`, for each of its test items. Takes results, files and folders.

    The columns are `rep`, `task`, `data`, `readout`, `layer`, `seed` and `variant` (such as "untrained" or
    "no PCA"). Then come `M`, `M_low` and `M_high` for each metric `M`, or else the items' own columns.
    """
    found = collect(results)
    if items:
        return pd.concat([pd.DataFrame(_identity(one) | one.items) for one in found], ignore_index=True)
    scores = pd.DataFrame([flat(one.metrics) for one in found], dtype=float)
    return pd.concat([pd.DataFrame(map(_identity, found)), scores], axis="columns")


def _identity(result: Result) -> dict[str, Any]:
    return {
        "rep": result.rep,
        "task": result.task,
        "data": result.data,
        "readout": result.readout.name,
        "layer": result.layer,
        "seed": result.seed,
        "variant": ", ".join([*marks(result), *tags(result)]),
    }
