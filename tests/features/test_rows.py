"""Features as they come: tables and arrays with a row for each stimulus."""

from functools import partial

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import readoutbench
from readoutbench import Item, UserError
from readoutbench.evaluation.answers import match_ids
from readoutbench.evaluation.declaration import short_name
from readoutbench.features.rows import as_feature_file
from readoutbench.readouts import TransformerReadout
from readoutbench.store import FeatureFile
from tests.sliding import sliding

IDS = [f"pictures/{name}.png" for name in ("a", "b", "c", "é")]
VALUES = np.arange(12).reshape(4, 3) / 4 - 1
# Files list the stimuli in another order, and by their short names.
NAMES = ["é", "c", "b", "a"]
ROWS = VALUES[::-1]
TABLE = pd.DataFrame(ROWS, pd.Index(NAMES, name="stimulus"), ["n1", "n2", "n3"])


def read(path, **options):
    items = [Item(name, name, None, "test") for name in IDS]
    match = partial(match_ids, ids=IDS, short_name=short_name)
    return FeatureFile(as_feature_file(path, items, match, options)).read(IDS)[:, 0]


def save_new_matlab(path):
    """Format 7.3, as MATLAB lays out a matrix and a cell array of texts."""
    with h5py.File(path, "w", userblock_size=512) as file:
        file["rates"] = ROWS.T
        file["rates"].attrs["MATLAB_class"] = np.bytes_("double")
        for place, name in enumerate(NAMES):
            file[f"#refs#/{place}"] = np.array([[ord(letter)] for letter in name], np.uint16)
        references = [[file[f"#refs#/{place}"].ref for place in range(4)]]
        file.create_dataset("names", data=references, dtype=h5py.ref_dtype)
        file["names"].attrs["MATLAB_class"] = np.bytes_("cell")


SAVERS = {
    "plain.csv": TABLE.to_csv,
    "bare.csv": partial(TABLE.to_csv, header=False),
    "european.csv": partial(TABLE.to_csv, sep=";", decimal=","),
    "titled.csv": lambda path: path.write_text("Monkey B, day 2\n\n" + TABLE.to_csv() + ",,,\n", "utf-8"),
    "book.xlsx": TABLE.to_excel,
    "named.npz": lambda path: np.savez(path, rates=ROWS, stimuli=NAMES),
    "cells.mat": lambda path: savemat(path, {"rates": ROWS, "names": np.array(NAMES, object), "day": 2}),
    "new.mat": save_new_matlab,
}


@pytest.mark.parametrize("name", SAVERS)
def test_ids_decide_the_join(tmp_path, name):
    SAVERS[name](tmp_path / name)
    np.testing.assert_array_equal(read(tmp_path / name), VALUES)


def test_a_bare_array_needs_a_list_of_ids(tmp_path):
    np.save(tmp_path / "rates.npy", ROWS)
    np.save(tmp_path / "turned.npy", ROWS.T)
    listed = tmp_path / "ids.txt"
    listed.write_text("\n".join(NAMES) + "\n", "utf-8")
    np.testing.assert_array_equal(read(tmp_path / "rates.npy", ids=str(listed)), VALUES)
    with pytest.raises(UserError, match=r"does not say which stimulus.*ids=FILE"):
        read(tmp_path / "rates.npy")
    with pytest.raises(UserError, match="Transpose it"):
        read(tmp_path / "turned.npy", ids=str(listed))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.rename({"b": "bee"}), "lacks 1 of the 4 stimuli: pictures/b.png.*unknown ids: bee"),
        (TABLE.rename({"é": "e"}), "lacks 1 of the 4 stimuli: pictures/é.png"),
        (TABLE.rename({"b": "a"}), "several rows for pictures/a.png"),
        (TABLE.reset_index(drop=True), "names no stimulus in its first column"),
        (TABLE.assign(Label=1), "the column 'Label', which is no feature"),
        (TABLE.assign(n2=[1, None, 2, 3]), "row 3: column 3 is missing"),
        (TABLE.assign(n2=[1, 2, "high", 3]), "row 4: column 3 'high' is not a number"),
    ],
)
def test_a_wrong_table_is_refused_with_its_cause(tmp_path, table, message):
    table.to_csv(tmp_path / "rates.csv")
    with pytest.raises(UserError, match=message):
        read(tmp_path / "rates.csv")


def test_python_objects_are_never_loaded(tmp_path):
    np.savez(tmp_path / "rates.npz", features=ROWS, ids=np.array(NAMES, object))
    with pytest.raises(UserError, match="holds Python objects"):
        read(tmp_path / "rates.npz")


def test_one_row_stands_for_a_video_that_the_task_cuts_into_snippets(tmp_path):
    dataset = sliding()
    rates = np.random.default_rng(0).normal(size=(52, 5))
    rates[:, 0] += 10 * dataset.table["label"]
    pd.DataFrame(rates, dataset.table["id"]).to_csv(tmp_path / "rates.csv")
    [result] = readoutbench.run(
        tmp_path / "rates.csv", "contact", TransformerReadout(1, 1, 8), None, data=dataset
    )
    assert result.metrics["auc"].value > 0.95 and result.details["trained_on"] == "each stimulus's label"
    assert result.baselines["pixel_gap"]["accuracy"].value == 1
