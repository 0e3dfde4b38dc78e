import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import accuracy_score, mean_absolute_error

import readoutbench
from readoutbench import UserError
from tests.discs import ask, write_discs


@pytest.fixture
def table(tmp_path):
    return write_discs(tmp_path)


def run(folder, readout="linear", **settings):
    [result] = readoutbench.run("pixels", "question", readout, None, data=folder, grid=4, **settings)
    return result


def test_yes_or_no_is_recovered_and_cited_in_the_users_words(tmp_path, table):
    result = run(ask(tmp_path, table, "is_left"), question="Is the disc on the left?")
    assert result.metrics["accuracy"].value > 0.95 and len(result.items["id"]) == 45
    assert result.baselines["thumbnail"]["auc"].value > 0.95 > result.baselines["mean_colour"]["auc"].value
    methods = readoutbench.cite(result).methods
    assert "Is the disc on the left?" in methods and "physion" not in methods.lower()


def test_a_choice_is_recovered(tmp_path, table):
    result = run(ask(tmp_path, table, "colour"))
    items = result.items
    assert result.metrics["accuracy"].value == pytest.approx(
        accuracy_score(items["label"], items["decision"])
    )
    assert result.metrics["accuracy"].low > 0.8 and result.question == ""
    assert result.baselines["chance"]["accuracy"].value == pytest.approx(1 / 3)
    chosen = np.array(result.details["options"])[np.argmax(items["probabilities"], axis=1)]
    assert list(chosen) == items["decision"]


@pytest.mark.parametrize("readout", ["linear", Ridge()])
def test_an_amount_is_recovered_in_its_own_unit(tmp_path, table, readout):
    result = run(ask(tmp_path, table.assign(radius=1000 + 10 * table["radius"]), "radius"), readout)
    items = result.items
    assert result.headline == "r" and result.metrics["r"].low > 0.8
    assert result.metrics["r"].value == pytest.approx(np.corrcoef(items["label"], items["prediction"])[0, 1])
    error = result.metrics["error"].value
    assert error == pytest.approx(mean_absolute_error(items["label"], items["decision"]))
    assert error < result.baselines["chance"]["error"].value / 2


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["yes"], "Every stimulus of .* has the label yes"),
        (["cup"], "has the label cup, so there is nothing to learn"),
        ([1, 2, 3], "could be classes or amounts.*target=choice"),
        (["#DIV/0!", *np.arange(44) / 8], "row 2: label '#DIV/0!' is not a number"),
        (["a"] * 42 + ["b"] * 3, "3 groups with the label b"),
    ],
)
def test_labels_that_cannot_be_learned_are_refused(tmp_path, table, labels, message):
    with pytest.raises(UserError, match=message):
        run(ask(tmp_path, table.assign(said=np.resize(labels, len(table))), "said"))


def test_stability_takes_a_folder(tmp_path, table):
    [result] = readoutbench.run(
        "pixels", "stability", "linear", None, data=ask(tmp_path, table, "is_left"), grid=4
    )
    assert result.metrics["accuracy"].value > 0.95 and "lean" in result.baselines
