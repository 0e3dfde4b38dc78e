import subprocess
import sys
import zlib
from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.decomposition import PCA

import readoutbench
from readoutbench import Settings, UserError, statistics
from readoutbench_benchmarks.sameness import Sameness, scores
from readoutbench_benchmarks.sameness.datasets import polycubes
from tests.benchmarks.sameness.pictures import write_lab


def run(rep, readout, **settings):
    [result] = readoutbench.run(rep, "sameness", readout, out=None, size="tiny", **settings)
    return result


def feature_file(path, ids, values):
    with h5py.File(path, "w") as file:
        file["ids"] = list(ids)
        file["features"] = values
    return str(path)


def from_items(result, metric):
    return statistics.weighted(result.meaning(metric).statistic, result.items)(
        np.ones((1, len(result.items["id"])))
    )[0]


@pytest.mark.parametrize("pca", [True, False])
def test_linear_times_are_proportional_to_scikit_learns_distances(tmp_path, pca):
    dataset = polycubes.load(Settings(size="tiny"))
    table = dataset.table.set_index("id")
    values = np.random.default_rng(0).normal(size=(len(table), 20)) * np.arange(1, 21)
    result = run(feature_file(tmp_path / "f.h5", table.index, values), "linear", pca=pca)

    train = (table["split"] == "train").to_numpy()
    values = PCA(12).fit(values[train]).transform(values) if pca else values
    apart = np.linalg.norm(values[:, None] - values, axis=-1)
    usual = apart[train][:, train].sum() / (train.sum() * (train.sum() - 1))
    pairs = dataset.extras["pairs"].set_index("id").loc[result.items["id"]]
    expected = apart[table.index.get_indexer(pairs["left"]), table.index.get_indexer(pairs["right"])]
    np.testing.assert_allclose(result.items["prediction"], 600 * expected / usual, rtol=1e-3)
    assert set(pairs["split"]) == {"test"}


def test_the_point_cloud_shows_the_rotation_and_every_figure_is_drawn(tmp_path):
    result = run("pointcloud", "search", curve=True)
    assert result.headline == "angle_r" and result.metrics["distance_angle_r"].value > 0.8
    assert from_items(result, "angle_r") == pytest.approx(result.metrics["angle_r"].value)
    assert list(result.by_scenario) == ["horizontal plane", "vertical plane"]
    assert result.readout.shape == result.search.chosen and len(result.curve.rungs) == 3
    paths = Sameness().figures(readoutbench.load_result(result.save(tmp_path)), tmp_path)
    assert [path.stem for path in paths] == ["figure-2", "figure-S2C", "figure-S3", "figure-S4"]
    assert all(np.asarray(Image.open(path)).std() > 10 for path in paths)


class TwoLayers:
    needs = "images"
    layers = ("pixels", "brightness")

    def encode(self, batch):
        flat = np.stack(batch.inputs)[:, ::4, ::4, 0].reshape(len(batch.inputs), -1) / 255
        return {"pixels": flat, "brightness": flat.mean(1, keepdims=True)}


def test_human_times_change_scores_and_no_prediction_of_a_layer(tmp_path):
    trials = write_lab(tmp_path / "lab").assign(axis=r"$\notmath$")
    trials.loc[trials["right"] == "img/2_45.png", "correct"] = False
    trials.to_csv(tmp_path / "lab/pairs.csv", index=False)
    first = run(TwoLayers(), "search", data=tmp_path / "lab", layer="pixels")
    trials.assign(rt_ms=trials["rt_ms"].to_numpy()[::-1]).to_csv(tmp_path / "lab/pairs.csv", index=False)
    second = run(TwoLayers(), "search", data=tmp_path / "lab", layer="pixels")
    reseeded = run(TwoLayers(), "search", data=tmp_path / "lab", layer="pixels", seed=1)

    assert first.items["prediction"] == second.items["prediction"] != reseeded.items["prediction"]
    assert first.headline == "rt_r" and first.metrics["rt_r"] != second.metrics["rt_r"]
    assert first.items["human"].count(None) == 1 and first.ceilings["rt_r"].value > 0.9
    assert first.details["zero_distance"] >= 5 and "human_centred" not in first.items
    assert "figure-people" in [path.stem for path in Sameness().figures(first, tmp_path)]


class Noise:
    needs = "images"
    layers = tuple("abcdef")

    def encode(self, batch):
        vectors = np.array(
            [np.random.default_rng(zlib.crc32(one, 3)).normal(size=(6, 12)) for one in batch.inputs]
        )
        return dict(zip(self.layers, vectors.swapaxes(0, 1), strict=True))


def test_objects_scored_in_different_layers_keep_those_layers_times(tmp_path):
    write_lab(tmp_path / "lab").iloc[1:].to_csv(tmp_path / "lab/pairs.csv", index=False)
    mixed = run(Noise(), "search", data=tmp_path / "lab")
    assert tuple(mixed.layers) == Noise.layers
    items = pd.DataFrame(mixed.items)
    assert items["layer"].nunique() > 1 and (items.groupby("group")["layer"].nunique() == 1).all()
    assert mixed.statistic.against == "human_centred"  # one person missed a pair
    for name, metric in mixed.metrics.items():
        assert from_items(mixed, name) == pytest.approx(metric.value)
    assert mixed.metrics[mixed.headline].high > scores.estimate(mixed.statistic, items).high
    for layer, some in items.groupby("layer"):
        alone = run(Noise(), "search", data=tmp_path / "lab", layer=layer)
        assert some["prediction"].tolist() == [alone.items["prediction"][row] for row in some.index]
    assert run(Noise(), "linear", data=tmp_path / "lab", layer="all").items["layer"] == mixed.items["layer"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda pairs: pairs.drop(columns="axis"), "lacks axis"),
        (lambda pairs: pairs.assign(foil="nowhere"), "unknown pictures: nowhere"),
        (lambda pairs: pairs.assign(same=2), "true or false"),
        (lambda pairs: pairs.assign(same=False), "no same pair"),
        (lambda pairs: pairs.assign(group="one"), "object in two splits"),
    ],
)
def test_faulty_pairs_are_refused_before_anything_is_encoded(spoil, message):
    dataset = polycubes.load(Settings(size="tiny"))
    with pytest.raises(UserError, match=message):
        Sameness().checked(replace(dataset, extras={"pairs": spoil(dataset.extras["pairs"])}), Settings())


def test_times_from_humans_score_a_generated_dataset(tmp_path):
    """Made-up people, one slow and one quick, who follow the model and saw different pairs."""
    alone = pd.DataFrame(run("pointcloud", "linear").items)
    slow, quick = (
        some.assign(participant=pace, rt_ms=pace * 300 * np.exp(some["distance"]))
        for pace, some in ((4, alone.iloc[:-1]), (1, alone.iloc[1:]))
    )
    table = pd.concat([slow, quick]).rename(columns={"id": "stimulus"})
    table[["stimulus", "participant", "rt_ms"]].to_csv(tmp_path / "times.csv", index=False)
    result = run("pointcloud", "linear", humans=tmp_path / "times.csv")
    assert result.items["prediction"] == alone["prediction"].tolist()
    assert result.headline == "rt_r" and result.metrics[result.headline].value > 0.98


def test_people_practise_on_both_answers_and_on_no_test_object():
    dataset = polycubes.load(Settings(size="tiny"))
    trials = Sameness().trials(dataset, Settings(size="tiny"))
    assert trials.groupby("split")["label"].mean().to_dict() == {"test": 0.5, "validation": 0.5}
    left, right = trials.query("split == 'validation' and not label")["stimuli"].iloc[0]
    assert not polycubes.view(left).mirror and polycubes.view(right).mirror


def test_the_papers_readout_takes_raw_features(tmp_path):
    write_lab(tmp_path / "lab")
    result = run(TwoLayers(), "paper", data=tmp_path / "lab", layer="pixels", pca=False)
    assert result.readout.parameters == 2 * 144 * 200 + 200 * 200 + 200 + 200 + 1
    assert result.search is None and result.details["losses"]["own"]


@pytest.mark.parametrize("readout", ["linear", "search"])
def test_constant_features_have_undefined_correlations(tmp_path, readout):
    ids = polycubes.load(Settings(size="tiny")).table["id"]
    result = run(feature_file(tmp_path / "f.h5", ids, np.ones((len(ids), 5))), readout)
    assert result.metrics["angle_r"].value is None and result.metrics["mirror_auc"].value == 0.5
    assert result.details["zero_distance"] == len(result.items["id"])


def test_a_lab_with_one_pair_gets_a_result_without_scores(tmp_path):
    write_lab(tmp_path / "lab").iloc[[9]].to_csv(tmp_path / "lab/pairs.csv", index=False)
    result = run("pixels", "linear", data=tmp_path / "lab")
    assert [one.value for one in result.metrics.values()] == [None] * 4
    assert len(Sameness().figures(result, tmp_path)) == 4


def test_loading_needs_no_torch():
    code = (
        "import sys, readoutbench as rb, readoutbench_benchmarks.sameness as s;"
        "assert 'pandas' not in sys.modules;"
        "import readoutbench.registry.data as d; task = rb.registry.find_task('sameness');"
        "d.find_dataset(task, rb.Settings()).for_training(); assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
