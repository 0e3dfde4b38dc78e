import io
import tarfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import readoutbench
from readoutbench import Settings, UserError
from readoutbench_benchmarks.sameness import Sameness, scores
from readoutbench_benchmarks.sameness.datasets import jost_jansen as jj
from tests.benchmarks.sameness.deposits import serving

SETTINGS = Settings(data="jost-jansen")
TABLE = """"";"ID";"type";"orientation";"axis";"deg";"modelNumber";"reactionTime";"outlier";"originalDegrees"
"1";"quick";"hit";"a";"Z";90;"m2";1000;FALSE;270
"2";"quick";"hit";"b";"Y";0;"m2";250;FALSE;0
"3";"slow";"hit";"a";"Z";90;"m2";9000;FALSE;270
"4";"slow";"hit";"b";"Y";45;"m13";1000;FALSE;45
"5";"slow";"incorrect";"b";"Y";45;"m13";5;FALSE;45
"6";"slow";"hit";"b";"Y";45;"m13";99000;TRUE;45
"""


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves a made-up table, and an experiment whose pictures are a grey dot on nothing."""
    served = tmp_path / "served"
    saved = io.BytesIO()
    served.mkdir()
    (served / "table").write_text(TABLE)
    picture = Image.new("LA", (4, 4), (255, 0))
    picture.putpixel((1, 1), (90, 255))
    picture.save(saved, "PNG")
    members = {f"pool/{name}.png": saved.getvalue() for name in jj.PICTURES}
    with tarfile.open(served / "pictures", "w:gz") as archive:
        for name, content in (members | {"script.opensesame": b"never opened"}).items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    with serving(served, jj.DOWNLOADS, monkeypatch):
        yield served


def test_fetch_downloads_once_and_the_copy_reads_as_worked_by_hand(server):
    with pytest.raises(UserError, match="readoutbench data fetch jost-jansen"):
        jj.load(SETTINGS)
    readoutbench.fetch_data("jost-jansen")
    for path in server.iterdir():
        path.unlink()
    readoutbench.fetch_data("jost-jansen")
    dataset = jj.load(SETTINGS)
    pairs = dataset.extras["pairs"].set_index("id").loc[["2_a_z_270", "2_b", "13_b_y_45"]]
    assert not dataset.ranked and not jj.needed() and "6 trials" in dataset.notes[0]
    assert pairs[["left", "foil"]].to_numpy().tolist() == [["2_a", "2_b"], ["2_b", "2_a"], ["13_b", "13_a"]]
    assert pairs["human"].tolist() == [5000, 250, 1000] and pairs["angle"].tolist() == [90, 0, 45]
    np.testing.assert_allclose(pairs["human_centred"], np.log([6**0.5, 1 / 2, 1 / 3]))
    np.testing.assert_allclose(pairs["human_accuracy"], [1, 1, 2 / 3])
    assert dataset.source("13_a").frames([0]).sum() == 3 * 90

    trials = Sameness().trials(dataset, SETTINGS).set_index("id")
    assert trials["label"].sum() == 3 and len(trials) == 6
    assert trials.loc["2_a_z_270-foil", ["label", "stimuli"]].tolist() == [False, ("2_b", "2_a_z_270")]


def test_failed_downloads_say_where_both_files_go(server, tmp_path):
    (server / "table").unlink()
    (server / "pictures").write_bytes((server / "pictures").read_bytes()[::-1])
    with pytest.raises(UserError, match=r"404.*dataset.csv by hand.*checksum.*Rotation.osexp by hand"):
        readoutbench.fetch_data("jost-jansen")
    assert not list((tmp_path / "data").rglob("*.png"))


def test_a_row_with_an_unknown_figure_is_named(tmp_path):
    (tmp_path / "dataset.csv").write_text(TABLE.replace("TRUE;45", "TRUE;46"))
    with pytest.raises(UserError, match="unknown figures in row 7"):
        jj.read_trials(tmp_path / "dataset.csv")


def test_the_real_data_give_the_expected_items_and_reliabilities(real_data):
    dataset = jj.load(SETTINGS)
    expected = pd.read_csv(real_data / "jost-jansen/expected/items.csv").replace(r"\.png$", "", regex=True)
    pairs = dataset.extras["pairs"].set_index("id")
    responses = dataset.extras["responses"]
    assert dataset.ranked and len(pairs) == len(dataset.table) == 480
    found = pairs.loc[expected["right"]]
    names = expected[["left", "foil", "object", "axis"]].replace("picture-plane", "picture plane")
    assert found[["left", "foil", "group", "axis"]].to_numpy().tolist() == names.to_numpy().tolist()
    np.testing.assert_allclose(
        found[["angle", "human", "human_centred", "human_accuracy"]],
        expected[["deg", "mean_rt_ms", "mean_centred_log_rt", "acc"]],
        atol=1e-4,
    )
    means = responses.join(pairs, on="id").groupby("angle")["rt_ms"].mean()
    assert means.round().tolist() == [1795, 2582, 3379, 3856, 4336]

    items = pairs.reset_index().rename(columns={"same": "label", "axis": "scenario"})
    items = scores.scorable(items.assign(prediction=1.0, distance=1.0, foil_distance=2.0))
    ceilings = scores.ceilings(items, responses)
    everything = scores.reliability(
        scores.against("human_centred"), items.assign(turned_same=True), responses
    )
    assert everything.value == pytest.approx(0.92, abs=0.01)
    assert ceilings["split_half_rt_r_beyond_angle"].value == pytest.approx(0.64, abs=0.02)
    assert ceilings["foil_accuracy"].value == pytest.approx(0.88, abs=0.005)
