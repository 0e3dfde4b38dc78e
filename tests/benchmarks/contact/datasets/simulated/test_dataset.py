import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import trimesh

from readoutbench.errors import UserError
from readoutbench.settings import Settings
from readoutbench_benchmarks.contact.datasets import Simulated, SimulatedOpenings
from readoutbench_benchmarks.contact.datasets.simulated import dataset as module
from readoutbench_benchmarks.contact.datasets.simulated.dataset import Quota
from readoutbench_benchmarks.contact.datasets.simulated.trials import trial

TINY = Settings(size="tiny")


@pytest.fixture(scope="module")
def dataset():
    return Simulated().load(TINY)


@pytest.fixture
def few(empty_cache, monkeypatch):
    """A cold cache, and a dataset of four trials."""
    monkeypatch.setattr(module, "SCENARIOS", ["drop"])
    monkeypatch.setitem(module.SIZES, "tiny", {"train": 2, "test": 2})
    monkeypatch.setitem(module.SEARCH_SIZES, "tiny", {"train": 6})
    monkeypatch.setitem(module.PREDICTION_SIZES, "tiny", {"train": 4, "test": 6})
    return empty_cache / "simulated"


def test_labels_are_balanced_in_each_scenario_and_split(dataset):
    search = dataset.search().table
    for table, sizes in (
        (dataset.table, {"train": 56, "validation": 28, "test": 28}),
        (search, {"train": 210, "validation": 112}),
    ):
        assert table["split"].value_counts().to_dict() == sizes
        assert table.groupby(["split", "scenario"])["label"].mean().tolist() == [0.5] * 7 * len(sizes)
        assert table["id"].is_unique and table["id"].is_monotonic_increasing
    assert list(search) == list(dataset.table)
    assert not dataset.ranked
    assert dataset.conditions == {"size": "tiny", "renderer": "mitsuba", "cued": True}


def test_no_two_trials_are_the_same_in_any_split(dataset):
    sources = {name: one.source(name) for one in (dataset, dataset.search()) for name in one.table["id"]}
    assert len({source.scene([0]).positions[0, :2].tobytes() for source in sources.values()}) == len(sources)
    assert not set(dataset.ids("test")) & set(dataset.search().table["id"])


def test_contact_comes_after_the_opening_and_there_are_near_misses_and_passing_contacts(dataset):
    table = dataset.search().table
    contacts = np.stack(table["contacts"])
    label = table["label"].to_numpy()
    assert contacts.shape[1] == 151 and not contacts[:, :46].any()
    assert np.array_equal(contacts.sum(1) >= 5, label) and not contacts[~label].any()
    assert table["contact_frame"][label].tolist() == [list(row).index(True) for row in contacts[label]]
    assert table["contact_frame"][~label].isna().all()
    assert 0.5 < contacts[label, -1].mean() < 0.95
    gaps = table["least_gap"][~label]
    assert gaps.min() >= 0.03 and 0.1 < (gaps < 0.1).mean() < 0.6


def surface(scene, n):
    mesh = scene.bodies[n].mesh
    return trimesh.Trimesh(mesh.vertices @ scene.rotations[0, n].T + scene.positions[0, n], mesh.faces)


def test_the_drawn_surfaces_meet_when_the_label_says_so(dataset):
    for row in dataset.table[dataset.table["split"] == "validation"].itertuples():
        scene = dataset.source(row.id).scene([int(row.contact_frame) if row.label else 150])
        agent, patient = (surface(scene, n) for n in scene.objects()[:2])
        ends = agent.vertices[agent.edges_unique]
        steps = np.linspace(0, 1, 40 if len(ends) < 50 else 3)[:, None, None]
        points = (ends[:, 0] + steps * (ends[:, 1] - ends[:, 0])).reshape(-1, 3)
        # The patient is convex, so a point's distance is at least its height above any face's plane.
        above = (
            points @ patient.face_normals.T - (patient.triangles[:, 0] * patient.face_normals).sum(1)
        ).max(1)
        assert above.min() < 0.015 if row.label else above.min() > 0.015, row.id


def test_only_the_agent_is_red_and_only_the_patient_yellow_and_both_are_seen(dataset):
    for name in dataset.table["id"]:
        scene = dataset.source(name).scene([0, 45])
        assert len(scene.objects()) <= 8
        assert [scene.bodies[n].role for n in scene.objects()[:3]] == ["agent", "patient", "other"]
        assert all(b.colour[2] > 0.55 * b.colour[0] for b in scene.bodies if b.role in ("other", "scenery"))
        assert not np.array_equal(*scene.positions), "nothing moves in the opening"
    for name in dataset.ids("validation")[::2]:
        red, green, blue = np.moveaxis(dataset.source(name).frames([0, 150], 64).astype(int), -1, 0)
        assert ((red > 2 * green) & (red > 2 * blue)).sum((1, 2)).min() >= 4, name
        assert ((green > 0.8 * red) & (red > blue + 80)).sum((1, 2)).min() >= 30, name


def test_a_trial_is_the_same_at_every_size_however_it_was_reached(few):
    short = Quota("train", "drop", 4)
    continued = Quota("train", "drop", 10, head=short).records().copy()
    for path in few.glob("*-10-*"):
        path.unlink()
    assert Quota("train", "drop", 10).records().tobytes() == continued.tobytes()
    assert set(short.records()["number"]) < set(continued["number"])
    assert trial("train", "drop", int(continued[-1]["number"])).tobytes() == continued[-1].tobytes()


def test_the_seed_changes_nothing_and_a_damaged_cache_is_rebuilt(few):
    first = Simulated().load(TINY)
    before = first.source(first.ids("test")[0]).scene(range(151)).positions
    (kept,) = few.glob("drop-test-*.npy")
    kept.write_bytes(kept.read_bytes()[:-9000] + bytes(9000))
    again = Simulated().load(Settings(size="tiny", seed=5))
    pd.testing.assert_frame_equal(first.table, again.table)
    assert np.array_equal(again.source(again.ids("test")[0]).scene(range(151)).positions, before)
    assert kept.read_bytes()[-9000:] != bytes(9000)


def test_search_trials_wait_until_they_are_used_and_the_estimate_follows(few):
    cold = Simulated().estimate(TINY)
    dataset = Simulated().load(TINY)
    assert len(list(few.glob("*.npy"))) == 2
    assert cold["disk_bytes"] == pytest.approx(sum(path.stat().st_size for path in few.iterdir()), rel=0.02)
    assert cold["seconds"] > 0 == Simulated().estimate(TINY)["seconds"]
    assert len(dataset.search().ids("train")) == 6
    with pytest.raises(UserError, match="no trial 'drop-test-99999'"):
        dataset.source("drop-test-99999")


def test_prediction_has_more_trials_and_models_learn_from_the_same_videos(few):
    videos = Simulated().load(TINY)
    openings = SimulatedOpenings().load(TINY)
    assert openings.table["split"].value_counts().to_dict() == {"train": 4, "test": 6}
    assert set(videos.table["id"]) < set(openings.table["id"])
    pd.testing.assert_frame_equal(openings.for_training().table, videos.for_training().table)
    assert all(openings.source(name).digest == videos.source(name).digest for name in videos.table["id"])


def test_the_searchs_trials_can_stand_in_for_the_training_trials(few):
    usual, swapped = (
        Simulated().load(Settings(size="tiny", data_option=o)) for o in ({}, {"train": "search"})
    )
    assert swapped.ids("train") == usual.search().ids("train") and swapped.ids("test") == usual.ids("test")
    assert len({swapped.source(name).digest for name in swapped.table["id"]}) == 6 + 2
    assert swapped.describe() != usual.describe() == swapped.for_training().describe()


def test_a_warm_load_imports_nothing_heavy(dataset):
    script = """
import sys
from readoutbench.settings import Settings
from readoutbench_benchmarks.contact.datasets import Simulated
dataset = Simulated().load(Settings(size="tiny"))
source = dataset.source(dataset.ids("test")[0])
source.scene([0])
print(source.digest, *{"mujoco", "mitsuba", "torch"} & set(sys.modules))
"""
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert printed.split() == [dataset.source(dataset.ids("test")[0]).digest]
