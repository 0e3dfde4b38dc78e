from itertools import islice

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from readoutbench.render import render
from readoutbench_benchmarks.contact.baselines import cue_pixels
from readoutbench_benchmarks.contact.datasets.close_calls.candidates import CANDIDATE, candidates
from readoutbench_benchmarks.contact.datasets.close_calls.choosing import fit_filter
from readoutbench_benchmarks.contact.datasets.close_calls.dataset import LIST
from readoutbench_benchmarks.contact.datasets.close_calls.matching import Matcher, pairs
from readoutbench_benchmarks.contact.datasets.close_calls.scenes import scene
from readoutbench_benchmarks.contact.datasets.close_calls.trials import trial


def telling(rng, number):
    """A trial's candidates, whose measures give away the label."""
    found = np.zeros(12, CANDIDATE)
    found["number"] = number
    found["label"] = rng.random(12) < 0.5
    found["measures"][..., :6] = rng.normal(0.6 * found["label"][:, None, None], size=(12, 2, 6))
    found["overlap"], found["motion"] = rng.uniform(0, 0.5 + 0.5 * found["label"], (2, 12))
    return found


def test_matching_takes_a_shortcut_to_chance():
    rng = np.random.default_rng(0)
    trials = [telling(rng, number) for number in range(1200)]
    matched = np.array(list(islice(pairs(trials, Matcher.fit(np.concatenate(trials[:200]))), 500)))

    def shortcut(found):
        x = np.c_[found["measures"][:, 1], found["overlap"], found["motion"]]
        y = found["label"]
        return LogisticRegression().fit(x[:500], y[:500]).score(x[500:], y[500:])

    assert shortcut(np.concatenate(trials)) > 0.8 and shortcut(matched.ravel()) < 0.56
    assert matched["label"].tolist() == [[False, True]] * 500 and len(np.unique(matched["number"])) == 1000
    assert np.abs(np.diff(matched["overlap"])).max() <= 0.2


def test_a_sketch_agrees_with_the_drawn_picture():
    errors = []
    for row in pd.read_csv(LIST).query("split == 'train'").groupby("scenario").head(2).itertuples():
        made = trial("train", row.scenario, row.touch_number)
        found = candidates(made)
        (one,) = found[found["view"] == row.touch_view]
        assert one["label"] and one["first"] == row.touch_first
        picture = render(scene("train", row.scenario, made.clip(one["first"], one["view"])).at([15]), 112)[0]
        drawn = [(len(p) / 112**2, *(p.mean(0)[::-1] * (2, -2) + (-1, 1))) for p in cue_pixels(picture)]
        errors.append(np.abs(one["measures"][1, :14].reshape(2, 7)[:, :3] - drawn))
    # For red and for yellow: the share of the picture, and the centre.
    assert (np.mean(errors, axis=0) < [[0.015, 0.03, 0.03], [0.03, 0.08, 0.08]]).all()


def test_dropping_the_most_telling_pairs_takes_a_baseline_to_chance():
    looks = np.random.default_rng(0).normal(size=(2500, 2, 1, 5)).repeat(2, axis=2)
    looks[:, 1, :, 0] += 0.7
    keep = fit_filter(looks[:1500])
    kept = np.array([one for one in looks[1500:] if keep(one)])

    def shortcut(some):
        return np.mean((some[:, :, 1, 0] > some[:, :, 1, 0].mean()) == [False, True])

    assert shortcut(looks[1500:]) > 0.61 and shortcut(kept) < 0.54 and len(kept) > 600
