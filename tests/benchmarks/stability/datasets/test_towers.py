import numpy as np
import pytest
from PIL import Image

from readoutbench import Settings, UserError
from readoutbench.render.geometry import placed, project
from readoutbench_benchmarks.stability.datasets import Towers
from readoutbench_benchmarks.stability.silhouettes import silhouette


@pytest.mark.parametrize("size", ["tiny", "default", "full"])
def test_each_split_has_as_many_of_every_height_and_outcome(size):
    counts = Towers().load(Settings(size=size)).table.groupby(["split", "scenario", "label"]).size()
    assert len(counts) == 18 and counts.groupby("split").nunique().eq(1).all()


def test_the_search_has_no_test_tower_and_ids_do_not_tell_labels():
    dataset = Towers().load(Settings())
    assert len(dataset.ids("train")) >= 2000 and len(dataset.ids("test")) >= 1000
    assert not set(dataset.search().table["id"]) & set(dataset.ids("test"))
    labels = dataset.table["label"].to_numpy()
    assert np.abs(labels.reshape(-1, 6).mean(0) - 0.5).max() < 0.08


def test_a_picture_shows_its_whole_scene_before_a_cloth():
    dataset = Towers().load(Settings(size="tiny"))
    for row in dataset.table[:12].itertuples():
        source = dataset.source(row.id)
        scene = source.scene([0])
        picture = source.frames([0])[0]
        assert row.scenario == f"{len(scene.objects())} cubes"
        corners = 224 * project(scene.camera, np.concatenate([placed(scene, 0, n) for n in scene.objects()]))
        painted = np.argwhere(silhouette(picture))[:, ::-1] + 0.5
        np.testing.assert_allclose(painted.min(0), corners.min(0), atol=4)
        np.testing.assert_allclose(painted.max(0), corners.max(0), atol=4)
        assert picture[:20].std((0, 1)).min() > 1.5


def test_a_picture_is_the_same_warm_or_cold_and_at_either_side(empty_cache):
    source = Towers().load(Settings(size="tiny")).source("train-00003")
    cold = source.frames([0])[0]
    small = source.frames([0], 64)[0]
    np.testing.assert_array_equal(source.frames([0, 0]), [cold, cold])
    shrunk = np.asarray(Image.fromarray(cold).resize((64, 64), Image.Resampling.BOX), float)
    assert np.abs(shrunk - small).mean() < 2.5


def test_options_are_refused():
    with pytest.raises(UserError, match="no --data-option, and got cubes"):
        Towers().load(Settings(data_option={"cubes": "5"}))
