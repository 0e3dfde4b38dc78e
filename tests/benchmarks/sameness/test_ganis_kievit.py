import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image

import readoutbench
from readoutbench import Settings, UserError
from readoutbench_benchmarks.sameness import figures, scores
from readoutbench_benchmarks.sameness.datasets import GanisKievit
from readoutbench_benchmarks.sameness.datasets import ganis_kievit as gk
from tests.benchmarks.sameness.deposits import serving

SETTINGS = Settings(data="ganis-kievit")


def two_blocks(width=60):
    """The left one crosses the middle, and there is a fixation dot."""
    picture = np.zeros((120, 240, 3), np.uint8)
    picture[10:50, 70 : 70 + width] = 200
    picture[50:100, 170:220] = 100
    picture[59:62, 119:122] = 255
    return picture


def workbook(trials=96):
    book = openpyxl.Workbook()
    saved = io.BytesIO()
    book.active.title = "S&M"
    for _ in range(4):
        book.active.append(["heading"])
    for trial, condition in enumerate(list(gk.CONDITIONS)[:trials], 1):
        book.active.append(
            [trial, condition, "N/A" if trial == 2 else 1000 + trial, "", "", 0, int(trial > 3)]
        )
    book.save(saved)
    return saved.getvalue()


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves a made-up deposit of one participant on the loopback interface."""
    served = tmp_path / "served"
    served.mkdir()
    with zipfile.ZipFile(served / "workbooks", "w") as archive:
        archive.writestr("data/sub1.xlsx", workbook())
        archive.writestr("data/demographics.xlsx", b"never opened")
    with zipfile.ZipFile(served / "pictures", "w") as archive:
        for name in gk.PICTURES:
            with archive.open(f"all/jpg/{'0' * (name[1] == '_')}{name}.jpg", "w") as member:
                Image.fromarray(two_blocks(60 if "_R" in name else 70)).save(member, "JPEG", quality=95)
            archive.writestr(f"__MACOSX/{name}.jpg", b"no picture")
    with serving(served, gk.DOWNLOADS, monkeypatch):
        yield served


def test_fetch_downloads_once_and_the_copy_loads(server):
    with pytest.raises(UserError, match="readoutbench data fetch ganis-kievit"):
        GanisKievit().load(SETTINGS)
    size = sum(path.stat().st_size for path in server.iterdir())
    assert GanisKievit().estimate(SETTINGS)["download_bytes"] == size
    readoutbench.fetch_data("ganis-kievit")
    for path in server.iterdir():
        path.unlink()
    readoutbench.fetch_data("ganis-kievit")
    assert GanisKievit().estimate(SETTINGS)["download_bytes"] == 0
    dataset = GanisKievit().load(SETTINGS)
    pairs = dataset.extras["pairs"].set_index("id")
    assert not dataset.ranked and "1 participants" in dataset.notes[0]
    assert pairs.loc["1_50_R", "human"] == 1004 and pairs["human"].isna().sum() == 3
    assert dataset.source(pairs.loc["8_50", "left"]).frames([0]).shape == (1, 120, 120, 3)


def test_failed_downloads_say_where_both_files_go(server, tmp_path):
    (server / "workbooks").unlink()
    (server / "pictures").write_bytes((server / "pictures").read_bytes()[::-1])
    with pytest.raises(UserError, match=r"checksum.*stimuli.zip by hand.*404.*Behavioural_data.zip by hand"):
        readoutbench.fetch_data("ganis-kievit")
    assert not list((tmp_path / "data").rglob("*.zip"))


@pytest.mark.parametrize("content", [workbook(95), b"not a workbook"], ids=["short", "damaged"])
def test_a_faulty_workbook_is_named(tmp_path, content):
    (tmp_path / "sub7.xlsx").write_bytes(content)
    with pytest.raises(UserError, match=r"sub7\.xlsx does not hold"):
        gk.read_workbook(tmp_path / "sub7.xlsx")


def test_objects_are_cut_whole_centred_and_without_the_dot():
    expected = np.zeros((2, 120, 120, 3), np.uint8)
    expected[0, 40:80, 30:90] = 200
    expected[1, 35:85, 35:85] = 100
    np.testing.assert_array_equal(gk.cut_objects(two_blocks(), "a"), expected)
    with pytest.raises(UserError, match="shows 1 objects"):
        gk.cut_objects(two_blocks(5), "a")


def test_the_real_data_give_the_published_items_ceiling_and_slopes(real_data):
    dataset = GanisKievit().load(SETTINGS)
    expected = pd.read_csv(real_data / "ganis-kievit/expected/items.csv")
    pairs = dataset.extras["pairs"].set_index("id").loc[expected["image"].str.removesuffix(".jpg")]
    np.testing.assert_allclose(
        pairs[["group", "angle", "trial", "human"]].astype(float),
        expected[["shape", "angle", "trial", "mean_rt_ms"]],
        atol=1e-4,
    )
    assert dataset.ranked and (~pairs["same"]).tolist() == expected["mirror"].astype(bool).tolist()
    trials = dataset.extras["responses"].join(pairs, on="id")
    assert trials["id"].value_counts()[pairs.index].tolist() == expected["n_correct_rt"].tolist()
    means = trials.query("same").pivot_table("rt_ms", "participant", "angle").mean()
    assert means.to_dict() == pytest.approx(figures.PUBLISHED_RT, abs=0.5)

    [result] = readoutbench.run("pixels", "sameness", "linear", out=None, data="ganis-kievit")
    # The deposit's reliabilities are over all same pairs, where the task's leave out the unturned ones.
    items = pd.DataFrame(result.items).eval("turned_same = label").assign(residual_rt=0.0)
    whole = scores.ceilings(items, dataset.extras["responses"])
    assert whole["split_half_rt_r"].value == pytest.approx(0.976, abs=0.003)
    assert whole["split_half_rt_r_beyond_angle"].value == pytest.approx(0.929, abs=0.003)
    assert result.ratios["rt_r"] == pytest.approx(
        result.metrics["rt_r"].value / result.ceilings["rt_r"].value
    )
    assert result.details["ms_per_degree"]["human"] == pytest.approx({"same": 11.8, "mirror": 6.8}, abs=0.06)
    assert any("mirror_auc is not clearly above chance" in note for note in result.notes)
