from pathlib import Path

import h5py
import numpy as np
import pytest

from readoutbench import Tokens, UserError, store
from readoutbench.features.supplied import adopt
from readoutbench.store import FeatureFile, write_features
from tests.sliding import images

VALUES = np.arange(24, dtype=np.float32).reshape(3, 2, 4)
IDS = ["00000", "00001", "00002"]


def written(path, attributes=(), **datasets):
    with h5py.File(path, "w") as file:
        file.attrs.update(attributes)
        for name, value in ({"ids": IDS, "features": VALUES} | datasets).items():
            if value is not None:
                file[name] = value
    return path


def test_rows_are_read_by_id_and_plain_h5py_reads_the_file(tmp_path):
    blocks = [Tokens(VALUES[:2]), Tokens(VALUES[2:, :1])]
    write_features(tmp_path / "f.h5", images(3), blocks, (2, 4), {})
    taken = FeatureFile(tmp_path / "f.h5").take(["00002", "00000", "00001"])
    np.testing.assert_array_equal(taken.values[1:], VALUES[:2])
    assert taken.mask.tolist() == [[True, False], [True, True], [True, True]]
    with h5py.File(tmp_path / "f.h5") as file:
        assert list(file["ids"].asstr()) == IDS and file["features"].dtype == np.float32
        assert file.attrs["format"] == 1


def test_format_1_opens_whole():
    file = FeatureFile(Path(__file__).parents[1] / "fixtures" / "features-format-1.h5")
    taken = file.take(IDS)
    np.testing.assert_array_equal(taken.values[:2], VALUES[:2])
    assert file.aligned and not taken.mask[2, 1] and taken.coordinates[0, 1].tolist() == [4, 5, 6, 7]


def test_features_past_the_memory_budget_are_held_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "IN_MEMORY_BYTES", 64)
    values = FeatureFile(written(tmp_path / "f.h5")).read(IDS)
    assert isinstance(values, np.memmap)
    np.testing.assert_array_equal(values, VALUES)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"attributes": {"format": 2}}, "upgrade readoutbench"),
        ({"ids": None}, "needs the datasets"),
        ({"ids": IDS[:2]}, "give \\(N,\\)"),
        ({"ids": [1, 2, 3]}, "must hold strings"),
        ({"ids": ["a", "b", "a"]}, "more than one row for: a"),
        ({"ids": ["00000", "00001", "x"]}, "lacks 1 of the items needed: 00002"),
        ({"features": np.where(VALUES == 9, np.nan, VALUES)}, "NaN.*00001"),
        ({"mask": np.ones((3, 5))}, "does not fit"),
        ({"features": h5py.ExternalLink("other.h5", "features")}, "HDF5 link"),
        (
            {"features": h5py.SoftLink("/out/features"), "out": h5py.ExternalLink("other.h5", "/")},
            "HDF5 link",
        ),
    ],
)
def test_bad_files_are_refused(tmp_path, changes, message):
    written(tmp_path / "other.h5")
    with pytest.raises(UserError, match=message):
        adopt(FeatureFile(written(tmp_path / "f.h5", **changes)), images(3), 4)


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"shape": (3, 4), "external": "private.bin"}, "other files"),
        ({"shape": (3, 10**6, 10**6), "chunks": (1, 1, 9)}, "limit"),
    ],
)
def test_outside_storage_and_huge_shapes_are_refused(tmp_path, how, message):
    with h5py.File(written(tmp_path / "f.h5", features=None), "a") as file:
        file.create_dataset("features", dtype="f4", **how)
    with pytest.raises(UserError, match=message):
        FeatureFile(tmp_path / "f.h5")


def test_a_truncated_file_is_named(tmp_path):
    path = written(tmp_path / "f.h5")
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(UserError, match=r"f\.h5 is not a whole HDF5 file"):
        FeatureFile(path)


def test_other_types_two_dimensions_and_any_order_will_do(tmp_path):
    path = written(tmp_path / "f.h5", ids=np.array(IDS[::-1], "S"), features=VALUES[::-1, 0].astype(">f2"))
    np.testing.assert_array_equal(adopt(FeatureFile(path), images(3), 4).read(IDS), VALUES[:, :1])
