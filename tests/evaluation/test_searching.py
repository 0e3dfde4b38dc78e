from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from readoutbench import Dataset, Settings, UserError, YesNoTask, run, search
from readoutbench.evaluation import searching
from readoutbench.registry import find_rep, find_task
from readoutbench.registry.data import find_dataset
from readoutbench.results import Rung, Search
from tests.discs import ask, write_discs
from tests.sliding import sliding


class Parity(YesNoTask):
    name = "parity"
    criterion = 0.8
    ladder = ("linear",)

    def ideal(self, stimuli):
        return stimuli[["label"]]


@given(st.floats(0.5, 0.99), st.integers(10, 10_000))
def test_a_rung_must_clear_the_criterion_by_its_own_standard_error(criterion, trials):
    score = searching.needed_score(criterion, trials)
    assert score - np.sqrt(score * (1 - score) / trials) == pytest.approx(criterion)


@pytest.mark.parametrize(
    ("scores", "trials", "warned"),
    [([0.98], 500, False), ([0.96], 500, True), ([0.94, 0.99], 500, True), ([0.96], 1000, False)],
)
def test_a_small_search_warns_only_of_a_close_choice(scores, trials, warned):
    rungs = [Rung(shape={"width": n}, parameters=n, score=score) for n, score in enumerate(scores)]
    found = Search(metric="accuracy", criterion=0.95, rungs=rungs, chosen={}, solved=True, trials=trials)
    assert bool(searching.doubt(found)) == warned


def test_people_set_the_criterion_only_through_validation_stimuli(tmp_path):
    dataset = sliding(24, 40, 16)
    table = dataset.table
    rows = pd.DataFrame(
        {"stimulus": table["id"], "participant": "a", "response": table["label"] ^ (table.index % 4 == 0)}
    )
    for split, criterion in (("test", 0.8), ("train", 0.75)):
        rows[(table["split"] == "test") | (split == "train")].to_csv(
            path := tmp_path / f"{split}.csv", index=False
        )
        assert Parity().search(dataset, Settings(humans=path)).criterion == criterion


def test_a_run_uses_the_shipped_record_and_a_search_is_repeated(tmp_path, monkeypatch):
    dataset = sliding()
    task = Parity()
    record = task.search(dataset, Settings()).model_copy(update={"chosen": {"readout": "other"}})
    path = tmp_path / "record.json"
    path.write_text(record.model_dump_json())
    monkeypatch.setattr(searching, "record_path", lambda task, dataset: path)
    assert searching.shipped_search(task, replace(dataset, search=pytest.fail), Settings()) == record
    repeated = task.search(dataset, Settings())
    assert repeated.shipped == record.chosen != repeated.chosen
    assert searching.shipped_search(task, dataset, Settings(criterion=0.6)).chosen == repeated.chosen


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("contact", "close-calls"),
        ("contact", "simulated"),
        ("contact-prediction", "simulated"),
        ("stability", "towers"),
    ],
)
def test_each_generated_dataset_ships_a_search_that_was_solved(name, data):
    task = find_task(name)
    settings = Settings(data=data, size="tiny")
    found = searching.shipped_search(
        task.given, replace(find_dataset(task, settings), search=pytest.fail), settings
    )
    assert found.solved and found.rungs[0].shape == {"layers": 1, "heads": 1, "width": 8}
    assert found.trials >= (504 if data == "close-calls" else 1000)
    assert found.chosen in [shape for shape, _ in searching.rungs_of(task.given, Settings())]


def test_the_search_sees_an_opening_as_the_point_cloud_does(tmp_path):
    task = find_task("contact-prediction")
    settings = Settings(size="tiny")
    dataset = find_dataset(task, settings)
    frames = {
        name: {item.frames for item in task.items(dataset, find_rep(name), settings)}
        for name in ("pixels", "pointcloud")
    }
    assert frames == {"pixels": {(0, 45)}, "pointcloud": {(0, 15, 30, 45)}}
    ideal = searching.ideal_features(task.given, dataset, task.cut(dataset.table), settings, tmp_path)
    assert ideal.point_channels == 6 * 4  # each point's place and colour, and their changes since 3 moments


def test_a_ladder_for_one_search_leaves_the_callers_task_as_it_was():
    from sklearn.tree import DecisionTreeClassifier

    task = Parity()
    found = search(task, ladder=[DecisionTreeClassifier()], data=sliding())
    assert found.chosen == {"estimator": "DecisionTreeClassifier()"}
    assert task.ladder == ("linear",)


@pytest.mark.parametrize(
    ("label", "metric"), [("is_left", "accuracy"), ("colour", "accuracy"), ("radius", "r")]
)
def test_a_users_columns_are_cross_validated_from_a_linear_rung(tmp_path, label, metric):
    table = write_discs(tmp_path)
    columns = table[["is_left", "radius"]].join(pd.get_dummies(table["colour"])).astype(float)
    columns["nuisance"] = np.random.default_rng(0).normal(0, 1e6, len(table))
    columns = columns.add_prefix("ideal.")
    found = search("question", data=ask(tmp_path, table.join(columns), label, *columns), criterion=0.9)
    assert (found.metric, found.trials, found.solved) == (metric, len(table), True)
    assert found.chosen["readout"] == "linear"


def test_a_question_that_no_line_answers_climbs_past_the_linear_rung(tmp_path):
    table = write_discs(tmp_path, 60)
    table["ideal.side"] = table["is_left"].astype(int)
    table["ideal.large"] = (table["radius"] > 5.5).astype(int)
    table["agree"] = table["ideal.side"] == table["ideal.large"]
    found = search("question", data=ask(tmp_path, table, "agree", "ideal.side", "ideal.large"), criterion=0.9)
    assert found.rungs[0].score < 0.85
    assert found.solved and found.chosen == {"layers": 1, "heads": 1, "width": 8}


def test_without_an_idealised_input_the_data_size_the_readout_and_search_is_refused(tmp_path):
    folder = ask(tmp_path, write_discs(tmp_path), "is_left")
    with pytest.raises(UserError, match="nothing to search on"):
        search("question", data=folder)
    [result] = run("pixels", "question", "search", out=None, data=folder, grid=2)
    assert result.readout.shape == {"layers": 1, "heads": 1, "width": 8}
    assert any("without looking at the model" in note for note in result.notes)


def with_training_stimuli(count):
    ids = [str(n) for n in range(count + 1)]
    table = pd.DataFrame({"id": ids, "split": ["test"] + ["train"] * count, "label": True})
    return Dataset("plain", "1", table, pytest.fail)


@pytest.mark.parametrize(("stimuli", "width"), [(255, 8), (256, 16), (1024, 32), (5000, 64)])
def test_more_training_stimuli_bear_a_wider_readout(stimuli, width):
    found = searching.shipped_search(YesNoTask(), with_training_stimuli(stimuli), Settings())
    assert (found.chosen["layers"], found.chosen["width"]) == (1, width)


@pytest.mark.parametrize(("searched", "used"), [(8, 32), (32, 32), (64, 64)])
def test_models_get_no_smaller_a_transformer_than_the_data_suit(monkeypatch, searched, used):
    shape = {"layers": 1, "heads": 1 if searched == 8 else 4, "width": searched}
    rungs = [Rung(shape=shape, parameters=1, score=1)]
    record = Search(metric="accuracy", criterion=0.9, rungs=rungs, chosen=shape, solved=True, trials=100)
    monkeypatch.setattr(searching, "_shipped", lambda *_: record)
    found = searching.shipped_search(YesNoTask(), with_training_stimuli(2000), Settings())
    assert found.chosen == shape
    assert searching.chosen_readout(YesNoTask(), found, Settings()).shape["width"] == used
    assert (found.note is not None) == (used > searched)
