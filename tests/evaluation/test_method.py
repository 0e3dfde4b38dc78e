from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from readoutbench import run
from readoutbench.evaluation import method
from readoutbench.evaluation.design import Design
from readoutbench.evaluation.splits import folds
from readoutbench.evaluation.strata import best_threshold
from readoutbench.readouts import TransformerReadout
from tests.sliding import evaluate, sliding

READOUTS = ["linear", TransformerReadout(1, 1, 16)]


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans(), st.booleans()), min_size=1, max_size=20))
def test_the_threshold_has_the_accuracy_it_claims_and_splits_what_can_be_split(rows):
    scores, labels, strata = map(np.array, zip(*rows, strict=True))

    def accuracy(cut):
        return np.mean([((scores > cut) == labels)[strata == one].mean() for one in set(strata)])

    threshold, claimed = best_threshold(scores.astype(float), labels, strata)
    assert accuracy(threshold) == pytest.approx(claimed)
    if max(map(accuracy, range(-1, 6))) == 1:
        assert claimed == pytest.approx(1)


def test_the_threshold_lies_near_the_true_one_and_hardly_moves_with_the_scores():
    random = np.random.default_rng(0)
    labels = np.arange(400) % 2 == 1
    scores = random.normal(2.0 * labels + 4)
    jittered = scores + random.normal(0, 0.15, (30, 400))
    thresholds = [best_threshold(own, labels, np.zeros(400))[0] for own in jittered]
    assert np.mean(thresholds) == pytest.approx(5, abs=0.15)
    assert np.std(thresholds) < 0.15 / 2


@pytest.mark.parametrize("readout", READOUTS)
def test_changing_test_labels_changes_no_choice(readout):
    dataset = sliding()
    table = dataset.table.copy()
    test = table["split"] == "test"
    table["label"] ^= test
    table["contacts"] = [~c if flip else c for c, flip in zip(table["contacts"], test, strict=True)]
    true, flipped = (evaluate(d, readout, layer="all") for d in (dataset, replace(dataset, table=table)))
    assert (true.readout, true.layer) == (flipped.readout, flipped.layer)
    assert true.items["prediction"] == flipped.items["prediction"]
    assert true.layer == "strips" and set(true.layers) == {"blank", "strips"}
    assert true.metrics["accuracy"].value == 1 and flipped.metrics["accuracy"].value == 0


def test_shuffled_training_labels_score_at_chance(monkeypatch):
    examples = Design.examples
    random = np.random.default_rng(0)

    def shuffled(design):
        bags, labels, groups = examples(design)
        return bags, random.permutation(labels), groups

    dataset = sliding()
    assert evaluate(dataset, "linear").metrics["auc"].value == 1
    monkeypatch.setattr(Design, "examples", shuffled)
    assert 0.25 < np.mean([evaluate(dataset, "linear").metrics["auc"].value for _ in range(20)]) < 0.75


@pytest.mark.parametrize("readout", READOUTS)
def test_video_labels_alone_are_enough(readout):
    dataset = sliding()
    table = dataset.table.drop(columns="contacts").assign(contact_frame=np.nan)
    found = evaluate(replace(dataset, table=table), readout)
    assert found.metrics["accuracy"].low > 0.5 and "highest snippet" in found.details["trained_on"]
    assert found.metrics["snippet_accuracy"].value is None


def test_length_is_a_baseline_and_never_reaches_the_readout():
    dataset = sliding()
    table = dataset.table.drop(columns="contacts")
    longer = table.assign(n_frames=table["n_frames"] + 100 * table["label"])
    equal, leaky = (evaluate(replace(dataset, table=t), "linear") for t in (table, longer))
    assert equal.items["decision"] == leaky.items["decision"]
    assert [one.baselines["video_length"]["accuracy"].value for one in (equal, leaky)] == [0.5, 1]
    assert (
        equal.baselines["pixel_gap"]["accuracy"].value == equal.baselines["last_frame"]["accuracy"].value == 1
    )
    assert equal.baselines["first_frame"]["accuracy"].value < 0.8


def test_a_short_video_changes_no_other_and_a_late_contact_is_found():
    dataset = sliding()
    table = dataset.table.drop(columns="contacts")
    short = table.assign(n_frames=table["n_frames"].mask(table["id"] == "0040", 20))
    clean, cut = (evaluate(replace(dataset, table=one), "linear") for one in (table, short))
    assert np.flatnonzero(np.not_equal(clean.items["prediction"], cut.items["prediction"])).tolist() in (
        [],
        [4],
    )
    assert cut.metrics["accuracy"].value == 1 and [len(one) for one in cut.items["snippet_scores"][3:5]] == [
        4,
        2,
    ]


def test_rare_positives_cannot_flatter_a_model_that_knows_nothing():
    dataset = sliding(120, 60, 200, n_frames=16)
    table = dataset.table.drop(columns="contacts").assign(
        label=np.arange(380) // 2 % 10 == 0, contact_frame=np.nan
    )
    found = evaluate(replace(dataset, table=table), "linear")
    accuracy = found.metrics["accuracy"]
    counts = found.details["confusion"]
    assert accuracy.low < found.baselines["chance"]["accuracy"].value == 0.5 < accuracy.high
    assert accuracy.value == pytest.approx((counts["yes_as_yes"] / 20 + counts["no_as_no"] / 180) / 2)


def test_one_video_in_a_scenario_of_its_own_counts_as_one():
    dataset = sliding(test=40)
    table = dataset.table.assign(scenario=np.where(dataset.table["id"] == "0040", "odd", "usual"))
    found = evaluate(
        replace(dataset, table=table.assign(label=table["label"] ^ (table["id"] == "0040"))), "linear"
    )
    assert found.metrics["accuracy"].value == pytest.approx(39 / 40) and set(found.by_scenario) == {
        "odd",
        "usual",
    }


def test_without_training_rows_each_group_is_scored_by_a_fit_on_the_others():
    dataset = sliding()
    table = dataset.table.assign(split="test", group=[f"g{n // 4 * 2 + n % 2}" for n in range(52)])
    dataset = replace(dataset, table=table)
    parts = folds(dataset)
    assert (
        sorted(name for part in parts for name in part.ids("test")) == list(table["id"]) and len(parts) == 5
    )
    found = evaluate(dataset, "linear")
    assert found.items["id"] == list(table["id"]) and found.metrics["accuracy"].value > 0.95


def test_the_worst_mistakes_keep_where_the_readout_looked():
    dataset = sliding()
    table = dataset.table.assign(label=dataset.table["label"] ^ (dataset.table["id"] == "0041"))
    (result,) = run("pixels", "contact", READOUTS[1], None, data=replace(dataset, table=table), grid=4)
    (look,) = result.details["looks"]
    assert look["id"] == "0041" and look["cells"][0][1] in (0.375, 0.625) and look["cells"][0][3] > 1 / 32


def test_prediction_cannot_see_an_outcome_that_the_opening_hides():
    dataset = sliding(test=60)
    found = evaluate(
        replace(dataset, table=dataset.table.assign(cutoff_frame=8.0)), "linear", "contact-prediction"
    )
    assert found.metrics["auc"].low < 0.5 < found.metrics["auc"].high


def test_without_scenes_the_data_size_the_readout_and_the_result_says_so():
    found = evaluate(sliding(), "search", size="tiny", curve=True)
    assert found.readout.width == 8 and not found.search.solved
    assert any("without looking at the model" in note for note in found.notes)
    assert len(found.curve.rungs) == 2 and found.curve.solved


def test_cut_offs_that_give_the_answer_away_show_in_the_result():
    dataset = sliding()
    table = dataset.table.assign(cutoff_frame=np.where(dataset.table["label"], 60.0, 8.0))
    found = evaluate(replace(dataset, table=table), "linear", "contact-prediction")
    assert found.baselines["opening_length"]["accuracy"].value == 1
    assert any("In 8 test videos, the opening already shows" in note for note in found.notes)


def test_across_folds_the_threshold_is_one_of_the_reported_layer(monkeypatch):
    layers = iter(["blank", "strips", "strips", "strips", "blank"])

    def scripted(fits):
        layer = next(layers)
        return next(fit for fit in fits if fit.layer == layer)

    monkeypatch.setattr(method, "best_layer", scripted)
    dataset = sliding()
    found = evaluate(replace(dataset, table=dataset.table.assign(split="test")), "linear")
    first, second = found.details["folds"][:2]
    assert found.layer == second["layer"] == "strips"
    assert found.readout.threshold == second["threshold"] != first["threshold"]
