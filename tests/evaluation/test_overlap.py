"""A quick version of `scripts/interval_coverage.py`."""

import numpy as np
import pytest

from readoutbench.evaluation.scoring import ability
from readoutbench.targets import Amount, YesNo
from scripts import interval_coverage


def test_intervals_of_a_cross_validated_amount_cover_on_noise():
    """Of 60 draws, true intervals miss more than 7 once in 100 times."""
    tests = [
        test for seed in range(12) for test, _ in interval_coverage.studies("amount", 40, False, seed, 5)
    ]
    widened, plain = ([ability(test, crossed)["r"] for test in tests] for crossed in (True, False))
    assert sum(not one.low <= 0 <= one.high for one in widened) <= 7
    assert abs(np.mean([one.value for one in widened])) < 0.07
    # The intervals are as wide as the scores vary, and resampling alone makes them too narrow.
    spread = np.std([one.value for one in widened])
    claimed, resampled = (np.mean([one.high - one.low for one in found]) / 4 for found in (widened, plain))
    assert resampled < 0.9 * spread < claimed < 1.25 * spread


@pytest.mark.parametrize("target", [YesNo(), Amount()])
def test_levelling_removes_a_folds_offset_and_scale_and_looks_at_no_test_stimulus(target):
    outputs = np.random.default_rng(0).normal(size=(20, 1))
    known = np.arange(20) < 15
    levelled = target.levelled(target.predictions(outputs), known)
    assert target.levelled(target.predictions(0.01 * outputs + 3), known) == pytest.approx(levelled)
    outputs[-1] += 5
    assert target.levelled(target.predictions(outputs), known)[:-1] == pytest.approx(levelled[:-1])
