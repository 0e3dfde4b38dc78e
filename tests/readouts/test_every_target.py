"""Every kind of readout recovers a planted signal, whatever is asked."""

from functools import partial

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier

from readoutbench import Problem, Tokens, TorchReadout, UserError
from readoutbench.readouts import TransformerReadout
from readoutbench.registry import find_readout
from readoutbench.store import Examples
from readoutbench.targets import Amount, Choice
from tests.readouts.test_transformer import examples

THREE = Choice(("low", "middle", "high"))


def flat(tokens, width, outputs):
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(tokens * width, outputs))


def planted(folder, target):
    """A problem whose label shows in every token, and its validation labels."""
    random = np.random.default_rng(0)
    values = random.normal(size=(180, 2, 4)).astype(np.float32)
    labels = random.integers(0, 3, 180) if target.classes else random.normal(size=180)
    signal = target.certain(labels).reshape(180, 1, -1)
    values[..., : target.outputs] += 4 * signal
    everything = examples(folder / "planted.h5", Tokens(values))
    train = Examples(everything.features, everything.ids[:120])
    held = Examples(everything.features, everything.ids[120:])
    judge = partial(target.figure, labels=labels[120:])
    rows = np.arange(120)
    return Problem(train, rows[:, None], labels[:120], rows, held, judge, target=target), labels[120:]


@pytest.mark.parametrize(
    "readout",
    ["linear", TransformerReadout(1, 1, 8), TorchReadout(flat), LogisticRegression(), RidgeClassifier()],
)
def test_a_choice_is_recovered(tmp_path, readout):
    problem, labels = planted(tmp_path, THREE)
    found = find_readout(readout).fit(problem).predict(problem.validation)
    assert THREE.accepts(found, 60)
    assert (found.argmax(1) == labels).mean() > 0.9


@pytest.mark.parametrize("readout", ["linear", TransformerReadout(1, 1, 8), TorchReadout(flat), Ridge()])
def test_an_amount_is_recovered(tmp_path, readout):
    problem, labels = planted(tmp_path, Amount())
    found = find_readout(readout).fit(problem).predict(problem.validation)
    assert np.abs(found - labels).mean() < 0.3


@pytest.mark.parametrize(
    ("target", "readout", "message"),
    [
        (Amount(), LogisticRegression(), "not a regressor"),
        (THREE, Ridge(), "not a classifier"),
        (THREE, TorchReadout(lambda tokens, width: flat(tokens, width, 1)), "take `outputs`"),
    ],
)
def test_a_readout_for_another_kind_of_label_is_refused(tmp_path, target, readout, message):
    problem, _ = planted(tmp_path, target)
    with pytest.raises(UserError, match=message):
        find_readout(readout).fit(problem)
