"""A few numbers for each item, which a readout reads as it does a feature file."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from readoutbench.store import FeatureFile


class FeatureArray(FeatureFile):
    """One token for each item, held in memory."""

    def __init__(self, ids: Sequence[str], values: np.ndarray) -> None:
        self.values = np.asarray(values, np.float32).reshape(len(ids), 1, -1)
        self.ids = list(ids)
        self.tokens = 1
        self.width = self.values.shape[2]
        self.dtype = np.float32
        self.aligned = False
        self.has_coordinates = False
        self.point_channels = None
        self._rows = {name: row for row, name in enumerate(self.ids)}

    def _gather(self, name: str, ids: Sequence[str], out: np.ndarray, absent: float) -> np.ndarray:
        out[...] = self.values[[self._rows[one] for one in ids]] if name == "features" else absent
        return out
