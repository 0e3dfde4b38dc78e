import json

import numpy as np
import pandas as pd
import pytest

from readoutbench import Dataset, UserError
from readoutbench.evaluation import predictions
from readoutbench_benchmarks.contact import Prediction
from tests.physion_files import label, names


def dataset(ids):
    table = pd.DataFrame({"id": sorted(ids), "split": "test", "scenario": "all"})
    return Dataset("physion-v1.5", "1", table.assign(label=[label(name, "test") for name in table.id]), None)


def official_result(folder, ids):
    """The evaluator's table and its map, for files in a random order. Returns each id's probability."""
    order = list(np.random.default_rng(0).permutation(ids))
    truth = {name: (number + 1) / 100 for number, name in enumerate(order)}
    rows = [
        (key, 1 - truth[name], truth[name], int(label(name, "test")), f"{name}.mp4"[:-5])
        for key in ("collision", "dominoes")
        for name in order
        if key in name
    ]
    columns = [
        "Readout Test Data",
        "Predicted Prob_false",
        "Predicted Prob_true",
        "Actual Outcome",
        "Stimulus Name",
    ]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "results.csv", index=False)
    (folder / "ocp").mkdir()
    rows_of = {f"/data/physion_mp4s/test/{name}.mp4": row for row, name in enumerate(order)}
    (folder / "ocp/test_scenario_map.json").write_text(json.dumps(rows_of))
    return truth


def read(path, ids):
    answers = predictions.read_answers(Prediction(), path, dataset(ids))
    return answers.set_index("id")["prediction"].to_dict()


def test_names_are_matched_in_any_form_and_order(tmp_path, capsys):
    a, b = names(1)
    path = tmp_path / "p.csv"
    path.write_text(f"probability,stimulus\n0.25,x/{b}_img.mp4\n1,other\n0.5,{a}\n")
    assert read(path, [a, b]) == {a: 0.5, b: 0.25}
    assert "1 rows are outside" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("{0},0.5", r"lacks 1 of the 2.*collision"),
        ("{0},0.5\n{1},0\n{0}.mp4,1", "rows 2, 4"),
        ("{0},7\n{1},0", "row 2"),
    ],
)
def test_bad_tables_are_refused(tmp_path, rows, message):
    path = tmp_path / "p.csv"
    path.write_text("stimulus,probability\n" + rows.format(*names(1)))
    with pytest.raises(UserError, match=message):
        read(path, names(1))


def test_cut_names_are_recovered_from_the_evaluators_map_and_never_guessed(tmp_path):
    truth = official_result(tmp_path, names(24))
    assert read(tmp_path / "results.csv", names(24)) == truth
    scenario_map = tmp_path / "ocp/test_scenario_map.json"
    scenario_map.write_text(json.dumps({f"{name}.mp4": row for row, name in enumerate(names(24))}))
    with pytest.raises(UserError, match="several stimuli fit"):  # a map of another run
        read(tmp_path / "results.csv", names(24))
    scenario_map.unlink()
    with pytest.raises(UserError, match=r"test_scenario_map\.json beside"):
        read(tmp_path / "results.csv", names(24))


def test_cut_names_need_no_map_where_the_label_settles_them(tmp_path):
    truth = official_result(tmp_path, names(2))
    (tmp_path / "ocp/test_scenario_map.json").unlink()
    assert read(tmp_path / "results.csv", names(2)) == truth


def test_results_of_the_other_release_are_refused(tmp_path):
    path = tmp_path / "p.csv"
    path.write_text(f"Stimulus Name,Predicted Prob_true,Actual Outcome\n{names(1)[0]},0.5,0")
    with pytest.raises(UserError, match="releases share names"):
        read(path, names(1)[:1])
