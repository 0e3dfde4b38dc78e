from types import SimpleNamespace

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import readoutbench
from readoutbench import Dataset, Settings, UserError
from readoutbench.store import FeatureFile
from readoutbench_benchmarks.contact import Detection, Prediction
from readoutbench_benchmarks.contact.official import protocol as official
from readoutbench_benchmarks.contact.official.features import read_features
from tests import physion_files as made

GRID = [1e-6, 1e-5, 0.01, 0.1, 1, 5, 10, 20]


def frames(predicting, gap=None, least=4, **columns):
    row = {"id": "a", "split": "test", "label": True, "n_frames": 200, "fps": 100.0, "contact_frame": 80.0}
    dataset = Dataset("d", "1", pd.DataFrame([row | {"cutoff_frame": 45.0} | columns]), str)
    rep = gap and SimpleNamespace(frame_step=gap / 1000, min_frames=least)
    [item] = official.items(dataset, rep, "ocp" if predicting else "ocd")
    assert len(item.times) == len(item.frames)
    return list(item.frames)


def test_worked_windows():
    assert frames(True) == [0, 15, 30, 45]
    assert frames(True, cutoff_frame=15) == [0, 0, 0, 15]
    assert frames(True, gap=100, least=7) == [5, 5, 5, 15, 25, 35, 45]
    assert frames(False) == [95, 95, 80, 65]
    assert frames(False, contact_frame=190) == [199, 199, 190, 175]
    assert frames(False, label=False, contact_frame=np.nan) == [115, 115, 100, 85]
    assert frames(False, label=False, contact_frame=np.nan, window_frame=3) == [18, 18, 3, 0]
    assert frames(True, fps=20.0, cutoff_frame=30) == [21, 24, 27, 30]
    with pytest.raises(UserError, match="places its window by contact_frame"):
        frames(False, contact_frame=np.nan)


@given(st.integers(5, 450), st.integers(1, 30), st.integers(0, 199), st.booleans())
def test_windows_follow_the_evaluators_rule_for_any_gap(gap, least, contact, predicting):
    stride = -(-gap // 10)
    listed = (
        list(range(45, -1, -stride))[::-1]
        if predicting
        else list(range(contact + 15, contact - 31, -stride))[:-1]
    )
    listed = [min(max(frame, 0), 199) for frame in listed]
    expected = listed[:1] * (max(least, 450 // gap + 1) - len(listed)) + listed
    assert frames(predicting, gap, least, contact_frame=contact) == expected


def evaluator_files(folder, train, test, seed=0, scale=1.0):
    """The evaluator's two files, with rows in a random order. Returns features and labels sorted by name."""
    rng = np.random.default_rng(seed)
    found = []
    folder.mkdir(parents=True)
    for split, count in (("train", train), ("test", test)):
        names = np.array(sorted(made.names(count)))
        labels = np.array([made.label(name, split) for name in names])
        values = rng.normal(size=(len(names), 4, 6)) + rng.normal(size=(len(names), 1, 1))
        values[:, 0, :2] += 1.2 * labels[:, None]
        values = (scale * values).astype(np.float32)
        order = rng.permutation(len(names))
        with h5py.File(folder / f"{split}_features.hdf5", "w") as file:
            file["features"] = values[order]
            file["label"] = labels[order].astype(float)
            file["filenames"] = [f"/data/drop/physion_mp4s/{split}/{name}.mp4" for name in names[order]]
        found += [values.reshape(len(names), -1), labels]
    return found


def dataset_of(train, test):
    rows = [
        (name if split == "test" else f"train/{name}", split, made.label(name, split), name[6:9])
        for split, count in (("train", train), ("test", test))
        for name in made.names(count)
    ]
    table = pd.DataFrame(rows, columns=["id", "split", "label", "scenario"]).sort_values("id")
    return Dataset("physion-v1.5", "1", table.assign(group=table.id), None)


def grid_search(x, y):
    steps = make_pipeline(StandardScaler(), LogisticRegression(max_iter=20_000))
    folds = StratifiedKFold(5, shuffle=True, random_state=42)
    return GridSearchCV(steps, {"logisticregression__C": GRID}, cv=folds).fit(x.astype(np.float16), y)


@pytest.mark.parametrize("seed", range(3))
def test_the_same_c_and_predictions_as_the_grid_search(tmp_path, seed):
    x, y, x_test, y_test = evaluator_files(tmp_path / "ocd", 150, 50, seed)
    dataset = dataset_of(150, 50)
    features = FeatureFile(read_features(tmp_path / "ocd/test_features.hdf5", dataset, "ocd"))
    ours = official.evaluate(Detection(), "ocd", dataset, {"features": features}, Settings())
    theirs = grid_search(x, y)
    half = x_test.astype(np.float16)
    assert ours.readout.c == theirs.best_params_["logisticregression__C"]
    assert ours.items["decision"] == list(theirs.predict(half))
    assert ours.items["prediction"] == pytest.approx(theirs.predict_proba(half)[:, 1], abs=3e-3)
    right = pd.Series(theirs.predict(half) == y_test).groupby(np.array(ours.items["scenario"])).mean()
    assert ours.metrics["accuracy"].value == pytest.approx(right.mean())
    assert any("gives away part of the label" in note for note in ours.notes)


def test_the_evaluators_files_are_checked(tmp_path):
    evaluator_files(tmp_path / "ocp", 6, 2, scale=1e5)
    path = tmp_path / "ocp/test_features.hdf5"
    dataset = dataset_of(6, 2)
    converted = read_features(path, dataset, "ocp")
    assert read_features(converted, dataset, "ocp") is None
    with pytest.raises(UserError, match="above 65,504"):
        official.evaluate(Prediction(), "ocp", dataset, {"f": FeatureFile(converted)}, Settings())
    with pytest.raises(UserError, match="--task contact-prediction"):
        read_features(path, dataset, "ocd")
    with pytest.raises(UserError, match=r"lacks 2 stimuli: .*_0002"):
        read_features(path, dataset_of(6, 3), "ocp")
    dataset.table["label"] = ~dataset.table.label
    with pytest.raises(UserError, match="other labels"):
        read_features(path, dataset, "ocp")
    path.with_name("train_features.hdf5").unlink()
    with pytest.raises(UserError, match="keep its two files together"):
        read_features(path, dataset, "ocp")


def test_feature_files_and_models_run_under_the_official_protocol(tmp_path):
    copy = made.write_v15_videos(tmp_path / "copy")
    x, y, x_test, _ = evaluator_files(tmp_path / "ocp", 10, 6)
    reps = [tmp_path / "ocp/test_features.hdf5", "pixels"]
    supplied, pixels = readoutbench.run(reps, "contact-prediction", out=None, data=copy, protocol="official")
    assert supplied.items["decision"] == list(grid_search(x, y).predict(x_test.astype(np.float16)))
    assert (pixels.protocol, pixels.pca, pixels.readout.name) == ("official", False, "linear")
    assert pixels.metrics["auc"].value > 0.5
