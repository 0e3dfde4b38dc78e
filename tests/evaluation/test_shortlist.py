from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pytest

import readoutbench
from readoutbench import Dataset, Settings, YesNoTask, statistics
from readoutbench.evaluation.shortlist import contenders
from readoutbench.pipeline.preparation import make_features, prepare
from readoutbench.readouts import LinearReadout
from readoutbench.registry import find_task
from tests.sliding import Strips, sliding

SPLITS = ["train"] * 120 + ["validation"] * 60 + ["test"] * 20


@pytest.mark.parametrize(
    ("accuracies", "kept"),
    [
        ([0.8, 0.9, 0.7, 0.6], 2),
        ([0.5, 0.9, 0.89, 0.6], 3),  # a near tie stays, and so does a shallower loser
        ([0.9, 0.5, 0.9, 0.5], 3),
        ([0.5, 0.5, 0.5, 0.9], 4),
    ],
)
def test_only_the_deepest_layers_that_have_clearly_lost_go(accuracies, kept):
    items = np.arange(500)
    scores = {f"layer{n}": statistics.mean(items < 500 * share) for n, share in enumerate(accuracies)}
    assert contenders(scores, pd.Series(items)) == list(scores)[:kept]


def test_a_wide_gap_on_few_stimuli_is_no_clear_loss():
    scores = {"first": statistics.mean(np.arange(10) < 9), "last": statistics.mean(np.arange(10) > 2)}
    assert contenders(scores, pd.Series(range(10))) == ["first", "last"]


@dataclass(frozen=True)
class Lamp:
    digest: str

    def frames(self, indices, size=None):
        frames = np.random.default_rng(int(self.digest)).integers(0, 100, (1, 4, 4, 3), np.uint8)
        frames[:, 0] += np.uint8(150 * (int(self.digest) % 2))
        return frames


@dataclass
class Fading:
    """Its first layer holds the lamp, and its last does not. It counts the pictures that reach the last."""

    deep: list = field(default_factory=list)
    needs = "images"
    layers = ("lit", "dark")

    def fingerprint(self):
        return "fading"

    def encode(self, batch):
        self.deep += batch.inputs if "dark" in batch.layers else []
        rows = np.stack(batch.inputs).reshape(-1, 4, 12) / 255
        return {"lit": rows[:, :1], "dark": rows[:, 1:2]}


class Lit(YesNoTask):
    """Is the lamp lit?"""

    name = "lit"
    ladder = (LinearReadout(),)

    def ideal(self, table):
        return table[["label"]].to_numpy(float)


def test_a_lost_layer_is_not_computed_again_and_the_test_labels_play_no_part(monkeypatch, empty_cache):
    monkeypatch.setattr("readoutbench.features.parts.FEWEST_LEADING", 40)
    numbers = np.arange(len(SPLITS))
    table = pd.DataFrame({"id": numbers.astype(str), "split": SPLITS, "label": numbers % 2 == 1})
    lamps = Dataset("lamps", "1", table, Lamp)
    rep = Fading()

    def result_of(data, **settings):
        return readoutbench.run(rep, Lit(), "linear", None, data=data, **settings)[0]

    result = result_of(lamps)
    assert (result.dropped_layers, list(result.layers)) == (["dark"], ["lit"])
    assert 100 <= len(rep.deep) < 120  # a third of the training pictures, the validation ones, and checks
    flipped = table.assign(label=table["label"] ^ (table["split"] == "test"))
    assert result_of(replace(lamps, table=flipped)).dropped_layers == ["dark"]
    every = result_of(lamps, layer="all")
    assert (every.dropped_layers, list(every.layers)) == ([], ["lit", "dark"])
    assert every.items["prediction"] == result.items["prediction"]


def test_the_trial_serves_a_task_whose_stimuli_are_several_items(monkeypatch, empty_cache):
    monkeypatch.setattr("readoutbench.features.parts.FEWEST_LEADING", 20)
    monkeypatch.setattr("readoutbench.evaluation.searching.chosen_readout", lambda *_: LinearReadout())
    rep = Strips()
    rep.layers = ("strips", "blank")
    prepared = prepare(rep, find_task("contact"), Settings(data=sliding(40, 24, 4)))
    assert list(make_features(prepared)) == ["strips"]
