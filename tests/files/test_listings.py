"""A lab's table of stimuli: what its unused columns may and may not do."""

import numpy as np
import pandas as pd
import pytest

from readoutbench import UserError
from readoutbench.files.listings import read_listing

SCENE = np.arange(12) // 3
TAKES = pd.DataFrame({"file": [f"{number}.mp4" for number in range(12)], "label": SCENE % 2})
OPTIONAL = {"group": "category", "split": "text", "scenario": "category"}


def read(folder, table, **options):
    table.to_csv(folder / "videos.csv", index=False)
    columns = {"file": "text", "label": "flag"}
    return read_listing(folder / "videos.csv", columns, OPTIONAL, options, prefix=("ideal.", "number"))


@pytest.mark.parametrize("title", ["group_id", "scene", "Szene Nr", "set"])
def test_a_column_that_groups_stimuli_must_be_named_or_dismissed(tmp_path, title):
    table = TAKES.assign(**{title: SCENE})
    with pytest.raises(UserError, match=f"groups stimuli.*group={title}.*ignore={title}"):
        read(tmp_path, table)
    assert list(read(tmp_path, table, group=title).rows["group"]) == list(map(str, SCENE))
    dismissed = read(tmp_path, table, ignore=title)
    assert "group" not in dismissed.rows and dismissed.notes == [f"Columns not used: {title}."]


def test_a_named_group_does_not_excuse_a_wider_one(tmp_path):
    with pytest.raises(UserError, match="'scene' is not used"):
        read(tmp_path, TAKES.assign(group=range(12), scene=SCENE))
    assert read(tmp_path, TAKES.assign(group=SCENE, scene=SCENE + 7)).notes == ["Columns not used: scene."]


def test_columns_that_group_nothing_are_only_listed(tmp_path):
    harmless = {
        "seed": range(12),
        "camera": "left",
        "outcome": TAKES["label"].map({0: "miss", 1: "hit"}),
        "remark": ["blurred", *[None] * 11],
        "empty": None,
    }
    listing = read(tmp_path, TAKES.assign(**harmless, **{"Ideal.gap": SCENE / 2}))
    assert listing.notes == ["Columns not used: camera, outcome, remark, seed."]
    assert list(listing.rows["ideal.gap"]) == list(SCENE / 2)


def test_required_columns_can_be_declared_and_options_are_checked(tmp_path):
    table = TAKES.rename(columns={"file": "clip"})
    with pytest.raises(UserError, match=r"row 1 has 'clip', 'label'.*--data-option file=COLUMN"):
        read(tmp_path, table)
    assert list(read(tmp_path, table, file="Clip").rows["file"]) == list(TAKES["file"])
    with pytest.raises(UserError, match="no column 'scene' to ignore"):
        read(tmp_path, TAKES, ignore="scene")
    with pytest.raises(UserError, match="Unknown --data-option 'grup'"):
        read(tmp_path, TAKES, grup="scene")
