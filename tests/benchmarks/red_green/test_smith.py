import hashlib
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest

import readoutbench
from readoutbench import Settings, UserError
from readoutbench.datasets import items_digest
from readoutbench_benchmarks.red_green import RedGreen, physics, states
from readoutbench_benchmarks.red_green.datasets import Bounces, SmithRedGreen, smith_files

TINY = Settings(size="tiny")
WORKER = "A1MADEUPWORKER"


@pytest.fixture(scope="module")
def real(real_data):
    if not (real_data / "smith-red-green/expected").is_dir():
        pytest.skip("READOUTBENCH_DATA does not hold smith-red-green")
    return real_data / "smith-red-green"


@pytest.fixture(scope="module")
def expected(real):
    return pd.read_csv(real / "expected/items.csv", index_col="stimulus")


@pytest.fixture
def served(real, tmp_path, monkeypatch):
    """The repository on the loopback interface, with a made-up worker's id in its answers."""
    root = tmp_path / "served"
    for name, folder in smith_files.UPSTREAM_FOLDERS.items():
        (root / folder).mkdir(parents=True, exist_ok=True)
        for file in (real / name).glob("*") if (real / name).is_dir() else [real / name]:
            shutil.copyfile(file, root / folder / file.name)
    answers = root / "ContainmentData/exp1_data.csv"
    answers.write_text(answers.read_text().replace("\np0", f"\n{WORKER}"))
    assert WORKER in answers.read_text()
    checksum = hashlib.sha256(answers.read_bytes()).hexdigest()
    monkeypatch.setattr(smith_files, "GLIMPSE_ANSWERS_SHA256", checksum)
    monkeypatch.setenv("READOUTBENCH_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root)) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(smith_files, "REPOSITORY", f"http://127.0.0.1:{http.server_port}")
        yield root
        http.shutdown()


def test_every_row_and_label_is_reproduced(expected):
    dataset = SmithRedGreen().labels(Settings())
    assert sorted(expected.index) == dataset.ids("test") and len(expected) == 1011
    table = dataset.table.set_index("id").loc[expected.index]
    assert (
        table[["scenario", "group"]].to_numpy().tolist()
        == expected[["scenario", "scene"]].to_numpy().tolist()
    )
    np.testing.assert_array_equal(table[["label", "human_n"]].astype(int), expected[["label", "n"]])
    np.testing.assert_allclose(table["human_yes"], expected["red"] / expected["n"])
    np.testing.assert_allclose(table["authors_simulation"], expected["simulation"], atol=1e-4)
    np.testing.assert_allclose((table["n_frames"] - 1) / table["fps"], expected["seconds"])
    drawn = [dataset.source(name).path[-1] for name in table.index]
    for places in (table[["x", "y"]], drawn):
        np.testing.assert_allclose(places, expected[["x", "y"]], atol=0.06)

    # The labels come from the authors' tables, and our physics reaches the same goals.
    names, scenes = smith_files.read_scenes()
    goals = physics.fly(scenes, states.LONGEST_FLIGHT).goal
    labels = expected.groupby("scene")["label"].first()[names]
    assert len(names) == 196 and goals.tolist() == np.where(labels, physics.RED, physics.GREEN).tolist()


def test_the_authors_simulation_scores_its_known_figures(expected, tmp_path):
    expected["simulation"].rename("probability").to_csv(tmp_path / "simulation.csv")
    result = readoutbench.score(tmp_path / "simulation.csv", "red-green", data="smith-red-green", out=None)
    for scenario, known in {"glimpse": (0.891, 0.593), "tracking": (0.942, 0.769)}.items():
        scores = result.by_scenario[scenario]
        assert (scores["human_r"].value, scores["human_accuracy"].value) == pytest.approx(known, abs=0.001)
    assert result.baselines["true_label"]["human_r"].value == pytest.approx((0.415 + 0.687) / 2, abs=0.001)
    assert {"nearer", "ahead"} < result.baselines.keys()
    own = result.references["authors_simulation"]["human_r"]
    assert own.value == pytest.approx(result.metrics["human_r"].value, abs=1e-4)


def test_it_learns_from_the_very_items_of_bounces(real):
    digests = set()
    for provider in (Bounces(), SmithRedGreen()):
        items = RedGreen().items(provider.load(TINY), None, TINY)
        digests.add(items_digest([item for item in items if item.split != "test"]))
    assert len(digests) == 1


def test_fetch_checks_every_file_and_keeps_no_workers_id(served, tmp_path):
    with pytest.raises(UserError, match="readoutbench data fetch smith-red-green"):
        SmithRedGreen().labels(TINY)
    readoutbench.fetch_data("smith-red-green")
    assert len(SmithRedGreen().labels(Settings()).table) == 1011
    assert SmithRedGreen().estimate(TINY)["download_bytes"] == 0
    kept = tmp_path / "data/smith-red-green"
    assert not any(WORKER.encode() in file.read_bytes() for file in kept.rglob("*") if file.is_file())

    changes = {"glimpse/regular_0.json": ("509", "510"), "exp1_data.csv": (",Fwd,R,", ",Fwd,G,")}
    for name, (old, new) in changes.items():
        text = (kept / name).read_text()
        (kept / name).write_text(text.replace(old, new))
        with pytest.raises(UserError, match="holds a changed copy"):
            SmithRedGreen().labels(TINY)
        (kept / name).write_text(text)

    (kept / "exp1_data.csv").unlink()
    (served / "ContainmentData/exp1_data.csv").write_text("<html>Sign in to this network</html>")
    with pytest.raises(UserError, match="did not give the expected file"):
        readoutbench.fetch_data("smith-red-green")
    assert not (kept / "exp1_data.csv").exists()
