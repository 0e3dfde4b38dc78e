import numpy as np
import pandas as pd
import pytest

import readoutbench
from readoutbench import Settings, UserError
from readoutbench.evaluation.searching import record_path
from readoutbench.files.videos import write_video
from readoutbench.results import Search
from readoutbench_benchmarks.red_green import RedGreen, physics, states
from readoutbench_benchmarks.red_green.datasets import Bounces, tables
from readoutbench_benchmarks.red_green.physics import NO_WALL, Scenes

TINY = Settings(size="tiny")


@pytest.fixture(scope="module")
def dataset():
    return Bounces().load(TINY)


def test_tables_keep_the_authors_rules_and_no_colour_is_larger():
    boxes = tables.random_tables(2000, np.random.default_rng(0))
    present = (boxes != NO_WALL).any(2)
    sides = boxes[..., 2:] - boxes[..., :2]
    assert set(present.sum(1)) == {3, 4, 5, 6, 7}
    assert (sides[present].min(), sides[present].max()) == (50, 300)
    assert sides[:, 0].prod(1).mean() == pytest.approx(sides[:, 1].prod(1).mean(), rel=0.05)
    for table, there in zip(boxes[:20].astype(int), present, strict=False):
        covered = np.zeros((620, 1000), np.uint8)
        for left, top, right, bottom in table[there]:
            covered[top:bottom, left:right] += 1
        assert covered.max() == 1


def test_twins_share_their_last_frame_and_differ_in_their_outcome(dataset):
    held = dataset.table.query("split != 'train'")
    for _, pair in held.groupby("group"):
        one, other = (dataset.source(name).frames([8, 20], 224) for name in pair["id"])
        assert np.array_equal(one[1], other[1]) and not np.array_equal(one[0], other[0])
        assert sorted(pair["label"]) == [False, True]
    assert 0.2 < held.loc[held["id"].str.endswith("a"), "label"].mean() < 0.8


def test_each_video_played_on_from_its_first_frames_ends_as_its_label_says(dataset):
    table = dataset.table
    paths = np.stack([dataset.source(name).path for name in table["id"]])
    assert table["id"].str.endswith("reversed").sum() > 20
    seen = Scenes(np.stack(table["boxes"]), paths[:, 8], (paths[:, 9] - paths[:, 8]) * physics.FPS)
    np.testing.assert_allclose(physics.fly(seen, 0.3).end.place, table[["x", "y"]], atol=1e-6)
    assert (physics.fly(seen, 5).goal == np.where(table["label"], physics.RED, physics.GREEN)).all()
    assert physics.lengths(np.diff(paths, axis=1)).max() < 7.51


def test_a_reversed_twin_adds_no_frame_to_encode(dataset):
    items = RedGreen().items(dataset, None, TINY)
    train = [item for item in items if item.split == "train"]
    frames = {frame.tobytes() for item in train for frame in item.source.frames(item.frames, 64)}
    assert len(frames) == 3 * 40 < len(train)


def test_the_idealised_input_has_a_token_for_each_object():
    boxes = np.array([[[500, 310, 800, 610], [200, 10, 500, 310], NO_WALL]])
    [tokens] = states.as_tokens(Scenes(boxes, np.array([[800.0, 160]]), np.array([[0.0, -300]])))
    np.testing.assert_allclose(tokens[0], [1, 0, 0, 0, 1, -0.5, 40 / 300, 40 / 300, 0, -1])
    np.testing.assert_allclose(tokens[2], [0, 0, 1, 0, -0.5, -0.5, 1, 1, 0, 0])
    assert not tokens[3].any()


def test_whatever_sees_one_frame_scores_a_half():
    [result] = readoutbench.run("pixels", "red-green", "linear", None, size="tiny", control="still")
    assert result.metrics["accuracy"].value == result.baselines["nearer"]["accuracy"].value == 0.5
    assert result.baselines["ahead"]["accuracy"].value > 0.6
    assert result.references["noisy_simulator"]["accuracy"].value > 0.8


def test_a_folder_of_videos_is_cut_at_its_cutoff_and_gets_the_readout_of_bounces(dataset, tmp_path):
    rows = dataset.table.query("split == 'test'")[:12]
    for name in rows["id"]:
        write_video(tmp_path / f"{name}.mp4", dataset.source(name).frames(range(21), 100), 20)
    listing = {"file": rows["id"] + ".mp4", "label": rows["label"], "cutoff_frame": 15}
    pd.DataFrame(listing).to_csv(tmp_path / "stimuli.csv", index=False)
    task = RedGreen()
    settings = Settings(data=tmp_path)
    own = task.checked(task.load(settings), settings)
    assert {item.frames for item in task.items(own, None, settings)} == {(8, 14)}
    assert set(task.trials(own, settings)["frames"]) == {range(15)}
    assert own.searched_on == "bounces-v1" and not task.table_baselines(own.table)


def test_a_data_option_is_refused():
    with pytest.raises(UserError, match="takes no --data-option; leave out walls"):
        Bounces().load(Settings(data_option={"walls": "3"}))


def test_the_whole_climb_ships(dataset):
    shipped = Search.model_validate_json(record_path(RedGreen(), dataset).read_bytes())
    assert [rung.shape for rung in shipped.rungs] == [rung.shape for rung in RedGreen.ladder]
    assert not any(rung.stopped_early for rung in shipped.rungs)
