from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from readoutbench import Dataset, Predictor, Settings, YesNoTask
from readoutbench.comparison import paired
from readoutbench.evaluation.fitting import best_of
from readoutbench.readouts import TransformerReadout, recipes
from readoutbench.store.memory import FeatureArray

COUNT = 600


@dataclass(frozen=True)
class Jittery:
    """Each fit is an item's first feature, plus noise that follows the seed."""

    fits: int

    def fit(self, problem):
        def each_fit(examples):
            rows = np.array(examples.ids, int)
            noise = np.random.default_rng(problem.seed).normal(0, 3, (self.fits, COUNT, 1))
            return examples.features.read(examples.ids)[:, 0] + noise[:, rows]

        return Predictor(lambda examples: expit(each_fit(examples).mean(0)[:, 0]), 1, each_fit=each_fit)


def evaluated(readout, seed):
    ids = [f"{n:03}" for n in range(COUNT)]
    labels = np.arange(COUNT) % 2 == 1
    splits = np.repeat(["train", "validation", "test"], [20, 380, 200])
    dataset = Dataset(
        "made-up", "1", pd.DataFrame({"id": ids, "split": splits, "label": labels}), pytest.fail
    )
    features = FeatureArray(ids, 2.0 * labels - 1 + np.random.default_rng(99).normal(size=COUNT))
    task = YesNoTask()
    settings = Settings(seed=seed)
    return task.evaluate(task.checked(dataset, settings), {"only": features}, readout, settings)


@pytest.fixture(autouse=True)
def no_baselines(monkeypatch):
    monkeypatch.setattr("readoutbench.evaluation.method.all_shortcuts", lambda *_: {})


def test_one_run_tells_how_far_other_seeds_lie():
    runs = [evaluated(Jittery(12), seed) for seed in range(12)]
    for metric in ("accuracy", "auc"):
        between_seeds = np.std([run.metrics[metric].value for run in runs], ddof=1)
        told = np.mean([run.training_noise[metric] for run in runs])
        assert 0.6 < told / between_seeds < 1.6


def test_the_noise_widens_intervals_and_paired_tests(monkeypatch):
    noisy = [evaluated(Jittery(12), seed) for seed in (0, 1)]
    monkeypatch.setattr("readoutbench.evaluation.method.with_training_noise", lambda scored, *_: scored)
    plain = [evaluated(Jittery(12), seed) for seed in (0, 1)]
    assert noisy[0].metrics["auc"].low < plain[0].metrics["auc"].low

    def variance_of_difference(runs):
        stated = [run.metrics["accuracy"] for run in runs]
        found = paired(runs[0].statistic, [[run.items] for run in runs], stated=stated)
        return ((found.high[0, 1] - found.low[0, 1]) / 2 / 1.97) ** 2

    added = sum(run.training_noise["accuracy"] ** 2 for run in noisy)
    assert variance_of_difference(noisy) - variance_of_difference(plain) == pytest.approx(added, rel=0.25)


def test_further_fits_on_the_chosen_layer_take_off_noise(monkeypatch):
    monkeypatch.setattr(recipes, "FEATURES", replace(recipes.FEATURES, fewest_steps=5))
    few = evaluated(TransformerReadout(1, 1, 8), 0)
    monkeypatch.setattr("readoutbench.evaluation.fitting.STEADIED_FROM", 20)
    many = evaluated(TransformerReadout(1, 1, 8), 0)
    assert (few.readout.fits, many.readout.fits) == (6, 30)
    assert many.items["prediction"] != few.items["prediction"]
    assert many.training_noise["accuracy"] < few.training_noise["accuracy"]


def test_a_single_fit_claims_no_training_noise():
    assert evaluated(Jittery(1), 0).training_noise == {}


@pytest.mark.parametrize(
    ("figures", "chosen"), [([0.8, 0.9, 0.903], 1), ([0.8, 0.903, 0.9], 1), ([0.9, 0.91], 1)]
)
def test_a_near_tie_goes_to_the_shallower_layer(figures, chosen):
    assert best_of(figures) == chosen
