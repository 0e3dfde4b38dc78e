"""How much more a cross-validated score varies than resampling its stimuli shows.

Each of two stimuli trains the readout that answers the other. If they look alike by chance, the two answers
are right together or wrong together. Resampling takes them for independent, and so misses up to half of the
variance. A score is affected as far as it rewards agreement with the labels, on which the readouts trained.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from readoutbench import statistics
from readoutbench.results import Statistic
from readoutbench.targets import target_of

# The variance that is missed, as a share of what is seen, where the features hold nothing and it is largest.
# `scripts/interval_coverage.py` checks the intervals that follow.
MISSED_IN_SCORES = 0.7
# A decision keeps less of a readout's output.
MISSED_IN_ACCURACY = 0.4
MISSED_IN_KAPPA = {"yes-no": 0.3, "choice": 0.4}
# An error is mostly the labels' own spread, which resampling sees. It misses that a few validation stimuli
# may choose a poor readout for a whole fold. The share is this over the number of groups.
MISSED_IN_ERRORS = 13


def _explained_by_labels(statistic: Statistic, items: pd.DataFrame) -> float:
    """The share of the variance in the statistic's `against` that the labels explain."""
    if statistic.against == "label":
        return 1.0
    if "label" in (*statistic.factors, *statistic.covariates):
        return 0.0
    rows = items[statistics.used_rows(statistic, items)]
    target = target_of(rows["label"])
    labels = target.certain(target.encoded(rows["label"])).reshape(len(rows), -1)
    against = np.array(list(rows[statistic.against]), float).reshape(len(rows), -1)
    if against.shape != labels.shape:
        return 0.0
    r = statistics.value_of(statistics.joint_correlation(labels, against), len(rows))
    return float(np.nan_to_num(r)) ** 2


def widening(statistic: Statistic, items: pd.DataFrame) -> float:
    """What the resampled variance of a cross-validated score is multiplied by."""
    if statistic.kind == "error":
        return 1 + MISSED_IN_ERRORS / items["group"].nunique()
    if statistic.kind == "accuracy":
        return 1 + MISSED_IN_ACCURACY
    return 1 + MISSED_IN_SCORES * _explained_by_labels(statistic, items)


def kappa_widening(correlation: Statistic, items: pd.DataFrame) -> float:
    """That of kappa, given the statistic that correlates the model with the same people."""
    missed = MISSED_IN_KAPPA[target_of(items["label"]).name]
    return 1 + missed * _explained_by_labels(correlation, items)
