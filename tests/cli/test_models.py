import json
from pathlib import Path

import pytest

from tests.cli.test_main import cli

TINY = ["--size", "tiny", "--readout", "linear", "--json"]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_trained_weights_give_the_score_of_a_run_that_trains():
    shown = cli("train", "autoencoder", "--size", "tiny")
    assert "not the paper's" in json.loads(shown.stdout)["weights"]
    (weights,) = Path("trained").glob("*.safetensors")
    words = ["run", "--rep", "autoencoder", "--task", "sameness", *TINY]
    (trained,), (given,) = (json.loads(cli(*words, *more).stdout) for more in ([], ["--weights", weights]))
    assert trained["items"] == given["items"] and weights.name in given["provenance"]["model"]["weights"]


@pytest.mark.parametrize("rep", ["fitvid", "pixelnerf-lstm", "sgnn"])
def test_dynamics_models_run_on_both_contact_tasks_with_and_without_pca(rep):
    words = ["run", "--rep", rep, "--untrained", "--task", "contact", "--task", "contact-prediction", *TINY]
    results = [result for pca in ("--pca", "--no-pca") for result in json.loads(cli(*words, pca).stdout)]
    assert [result["pca"] for result in results] == [True, True, False, False]
    assert all(len(set(result["items"]["prediction"])) > 14 for result in results)


def test_layers_are_listed_and_checks_reported():
    assert "bottleneck  (main stage)  one vector" in cli("list", "layers", "--rep", "autoencoder").stdout
    checked = cli("check", "pixels").stdout
    assert "passed: determinism" in checked and "layout of output: " in checked
    assert Path(cli("new", "my-model").stdout.strip(), "pyproject.toml").exists()


def test_true_labels_score_one_against_real_people(real_data):
    import pandas as pd

    labels = pd.read_csv(real_data / "physion-v1" / "stimulus_names_and_labels.csv")
    pd.DataFrame({"stimulus": labels["stim_ID"], "probability": labels["label"] * 1}).to_csv(
        "p.csv", index=False
    )
    shown = cli("score", "p.csv", "--task", "contact-prediction", "--data", "physion-v1")
    assert "1.000 [" in shown.stdout and "people's accuracy" in shown.stdout
