"""Several feature files of one layer, read as one."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from readoutbench.store import FeatureFile

PADDING = {"features": 0, "mask": 0, "coordinates": np.nan}


class Stacked(FeatureFile):
    """The rows of files that have one width and one PCA. All else is the first file's."""

    def __init__(self, files: Sequence[FeatureFile]) -> None:
        vars(self).update(vars(files[0]))
        self.tokens = max(file.tokens for file in files)
        self._files = {name: file for file in files for name in file.ids}
        self.ids = list(self._files)
        self._rows = {name: row for row, name in enumerate(self.ids)}

    def _gather(self, name: str, ids: Sequence[str], out: np.ndarray, absent: float) -> np.ndarray:
        self.require(ids)
        start = 0
        for file, run in groupby(ids, self._files.__getitem__):
            own = list(run)
            rows = out[start : start + len(own)]
            start += len(own)
            if file.tokens == self.tokens:
                file._gather(name, own, rows, absent)
            else:
                rows[:, : file.tokens] = file._gather(name, own, rows[:, : file.tokens].copy(), absent)
                rows[:, file.tokens :] = PADDING[name]
        return out
