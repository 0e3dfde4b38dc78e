import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import readoutbench
from readoutbench import Settings, UserError
from readoutbench.cache import digest
from readoutbench.evaluation.searching import record_path
from readoutbench_benchmarks.stability import Stability
from readoutbench_benchmarks.stability.datasets import LererTowers, Towers, lerer

TINY = Settings(size="tiny")


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A made-up repository on the loopback interface. Photograph 84 is rated, and has no other label."""
    served = tmp_path / "served"
    for folder in (tables := served / lerer.TABLES_AT, photographs := served / lerer.PHOTOGRAPHS_AT):
        folder.mkdir(parents=True)
    (tables / lerer.RATED).write_text("Image,Experiment,GT\n1,1,White\n84,3,1\n2,3,0\n")
    (tables / lerer.ANSWERS).write_text(",0,1\n0,1.0,0.0\n1,0.0,0.0\n")
    np.save(tables / lerer.LABELS, np.array([[1.0], [0], [0], [1]]))
    paths = [photographs / f"img_frame1_{number}.png" for number in (1, 2, 26, 27, 84)]
    for grey, path in enumerate(paths):
        Image.new("RGB", (8, 8), (grey, grey, grey)).save(path)
    monkeypatch.setattr(lerer, "LABELLED", [1, 2, 26, 27])
    monkeypatch.setattr(lerer, "PHOTOGRAPHS", 5)
    monkeypatch.setattr(lerer, "SHA256", {name: sha256(tables / name) for name in lerer.SHA256})
    monkeypatch.setattr(lerer, "PHOTOGRAPHS_DIGEST", digest([sha256(path) for path in paths]))
    monkeypatch.setenv("READOUTBENCH_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served)) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(lerer, "REPOSITORY", f"http://127.0.0.1:{http.server_port}")
        yield photographs
        http.shutdown()


@pytest.fixture
def real_towers(real_data):
    if not (real_data / "lerer-towers").is_dir():
        pytest.skip("READOUTBENCH_DATA does not hold lerer-towers")
    return real_data / "lerer-towers"


def test_fetch_goes_on_where_it_stopped_and_the_copy_loads(server):
    with pytest.raises(UserError, match="readoutbench data fetch lerer-towers"):
        LererTowers().load(TINY)
    (server / "img_frame1_27.png").rename(server / "away")
    with pytest.raises(UserError, match=r"img_frame1_27\.png: the server answered 404"):
        readoutbench.fetch_data("lerer-towers")
    with pytest.raises(UserError, match=r"lacks images/img_frame1_27\.png, images/img_frame1_84\.png\."):
        LererTowers().load(TINY)
    assert LererTowers().estimate(TINY)["download_bytes"] == 2 * lerer.PHOTOGRAPH_BYTES
    assert LererTowers().labels(TINY).ids("test") == ["2", "84"]

    (server / "away").rename(server / "img_frame1_27.png")
    (server / "img_frame1_1.png").unlink()
    readoutbench.fetch_data("lerer-towers")
    assert LererTowers().estimate(TINY)["download_bytes"] == 0
    dataset = LererTowers().load(Settings())
    assert dataset.table[:5][["id", "split", "label"]].to_numpy().tolist() == [
        ["1", "train", True],
        ["2", "test", False],
        ["26", "validation", False],
        ["27", "validation", True],
        ["84", "test", True],
    ]
    assert dataset.extras["responses"].query("response").to_numpy().tolist() == [["84", "0", True]]
    shipped = record_path(Stability(), dataset)
    assert shipped.is_file() and shipped == record_path(Stability(), Towers().load(TINY))
    assert (dataset.source("84").frames([0]) == 4).all()


@pytest.mark.parametrize(
    ("file", "fault"),
    [("images/img_frame1_2.png", "changed photographs"), (lerer.ANSWERS, "a changed tower_human_data")],
)
def test_a_changed_file_is_refused(server, tmp_path, file, fault):
    readoutbench.fetch_data("lerer-towers")
    (tmp_path / "data/lerer-towers" / file).write_bytes(b"something else")
    with pytest.raises(UserError, match=fault):
        LererTowers().load(TINY)


def test_a_wrong_photograph_from_the_server_fails_the_fetch(server):
    (server / "img_frame1_2.png").write_text("<html>Sign in to this network</html>")
    with pytest.raises(UserError, match="changed photographs"):
        readoutbench.fetch_data("lerer-towers")


def test_the_real_data_give_the_expected_items(real_towers):
    dataset = LererTowers().load(Settings())
    generated = Towers().load(Settings())
    expected = pd.read_csv(real_towers / "expected/items.csv", dtype={"item": str}, index_col="item")
    expected = expected.dropna(subset="falls")
    table = dataset.table.set_index("id")
    photographs = table.loc[expected.index]
    assert photographs["label"].tolist() == expected["falls"].eq(1).tolist()
    assert photographs["split"].eq("test").tolist() == expected["in_buschoff_100"].tolist()
    shares = dataset.extras["responses"].groupby("stimulus")["response"].mean()
    np.testing.assert_allclose(shares.reindex(expected.index), expected["p_fall_buschoff"])

    others = table.drop(expected.index)
    assert list(others.index) == generated.ids("train") and others["split"].eq("train").all()
    assert dataset.source("train-00007").digest == generated.source("train-00007").digest
    assert dataset.search().table.equals(generated.search().table) and dataset.for_training().has_scene


def test_true_labels_as_predictions_give_the_known_human_figures(real_towers, tmp_path):
    rated = pd.read_csv(real_towers / "expected/items.csv").query("in_buschoff_100")
    rated.assign(stimulus=rated["item"], probability=rated["falls"]).to_csv(tmp_path / "truth.csv")
    result = readoutbench.score(tmp_path / "truth.csv", "stability", data="lerer-towers", out=None)
    metrics, ceilings = (
        {k: one.value for k, one in part.items()} for part in (result.metrics, result.ceilings)
    )
    assert [metrics[name] for name in ("accuracy", "human_r", "kappa")] == pytest.approx(
        [1, 0.547, 0.317], abs=0.001
    )
    assert ceilings["accuracy"] == pytest.approx(0.656, abs=0.001)
    assert ceilings["kappa"] == pytest.approx(0.32, abs=0.01)
    # A ceiling on r is the root of a reliability.
    assert ceilings["human_r"] ** 2 == pytest.approx(0.983, abs=0.004)
    assert ceilings["human_r_within_label"] ** 2 == pytest.approx(0.976, abs=0.005)


def test_a_run_scores_the_model_and_every_baseline_against_people(real_towers):
    [result] = readoutbench.run("pixels", "stability", "linear", data="lerer-towers", size="tiny", out=None)
    assert len(result.items["id"]) == 100 and not result.ranked
    for scores in (result.metrics, *(result.baselines[name] for name in ("true_label", "height", "lean"))):
        assert scores["human_r"].value is not None and scores["kappa"].value is not None
