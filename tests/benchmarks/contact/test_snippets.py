import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from readoutbench.datasets import Sampling
from readoutbench.evaluation.splits import with_validation
from readoutbench_benchmarks.contact import Prediction
from readoutbench_benchmarks.contact.snippets import cut
from tests.sliding import sliding


def scored_items(dataset, table):
    return [(i.id, i.frames) for i in cut(table).items(dataset) if i.split != "train"]


def test_scored_snippets_depend_on_neither_labels_nor_order():
    dataset = sliding()
    table = dataset.table
    test = table["split"] == "test"
    changed = table.assign(label=table["label"] ^ test, contact_frame=table["contact_frame"].mask(test, 3.0))
    assert scored_items(dataset, changed[::-1]) == scored_items(dataset, table)
    assert [frames for _, frames in scored_items(dataset, table)[:4]] == [
        (0, 15),
        (15, 30),
        (30, 45),
        (45, 60),
    ]


def test_with_only_a_first_contact_training_stops_there():
    table = sliding().table.drop(columns="contacts")
    design = cut(table)
    train = design.of("train").join(table.set_index("id")["contact_frame"], on="stimulus")
    assert "first contact" in design.trained_on and not (train["first"] > train["contact_frame"]).any()
    assert (train["label"] == (train["last"] >= train["contact_frame"])).all()
    assert train.groupby("stimulus")["label"].max().sum() == 12


def test_with_no_contact_times_whole_videos_are_the_examples():
    table = sliding().table.drop(columns="contacts").assign(contact_frame=np.nan)
    table.loc[0, "n_frames"] = 31  # a short training video shortens no other
    design = cut(table)
    assert list(design.rows["first"][:4]) == [0, 15, 0, 15]
    bags, labels, _ = design.examples()
    assert design.bagged and bags.shape == (24, 4) and list(bags[0]) == [0, 1, 1, 1] and labels.sum() == 12


@given(
    st.sampled_from([12.0, 24.0, 29.97, 100.0, 240.0]),
    st.integers(1, 300),
    st.sampled_from([Sampling(), Sampling(step=0.04), Sampling(16), Sampling(4, step=0.06), Sampling(1)]),
)
def test_frames_stay_inside_the_video_and_before_the_cut_off(fps, n_frames, sampling):
    dataset = sliding(4, 2, 2, 45)
    table = dataset.table.drop(columns="contacts").assign(fps=fps, n_frames=n_frames)
    table["contact_frame"] = np.where(table["label"], n_frames - 1, np.nan)
    assert max(max(item.frames) for item in cut(table).items(dataset, sampling)) == n_frames - 1
    assert {item.frames[-1] for item in Prediction().cut(table).items(dataset, sampling)} == {
        min(16, n_frames) - 1
    }


def test_a_missing_validation_split_takes_whole_groups_of_both_labels():
    table = sliding(120, 0, 8).table
    table["group"] = [str(n // 4 * 2 + n % 2) for n in range(len(table))]
    moved = with_validation(table)
    held = moved[moved["split"] == "validation"]
    assert 12 <= len(held) <= 24 and held["label"].nunique() == held["scenario"].nunique() == 2
    assert moved.groupby("group")["split"].nunique().max() == 1
    pd.testing.assert_frame_equal(moved[120:], table[120:])
