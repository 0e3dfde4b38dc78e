"""Tables of predictions, which may be the official evaluator's own result files."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from readoutbench.datasets import Dataset
from readoutbench.errors import UserError, some
from readoutbench.evaluation.answers import match_ids
from readoutbench.files.tables import read_table
from readoutbench_benchmarks.contact.datasets.physion.names import canonical

COLUMNS = {"stimulus": "text", "probability": "probability"}
ALIASES = {"stimulus": ["Stimulus Name"], "probability": ["Predicted Prob_true"]}
TRUTH = "Actual Outcome"
SECTION = "Readout Test Data"
SCENARIO_MAP = "test_scenario_map.json"


def _by_cut_name(names: Iterable[str]) -> dict[str, list[str]]:
    """The official evaluator writes each name without its last character."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(name[:-1], []).append(name)
    return groups


def _from_map(rows: pd.DataFrame, path: Path, labels: pd.Series) -> tuple[str, ...] | None:
    """Each row's name, from the evaluator's own record of its order. None if that is of another run."""
    try:
        order = TypeAdapter(dict[str, int]).validate_json(path.read_bytes())
    except ValidationError:
        raise UserError(
            f"{path} is not a map from file names to row numbers; restore or remove it."
        ) from None
    groups = _by_cut_name(map(canonical, sorted(order, key=order.__getitem__)))
    alike = rows.groupby([name for name in ("stimulus", SECTION) if name in rows])["stimulus"]
    if (alike.transform("size") != rows["stimulus"].map(lambda name: len(groups.get(name, ())))).any():
        return None
    names = tuple(groups[name][turn] for name, turn in zip(rows["stimulus"], alike.cumcount(), strict=True))
    return (
        names
        if all(labels.get(n, truth) == truth for n, truth in zip(names, rows[TRUTH], strict=True))
        else None
    )


def _whole_names(path: Path, rows: pd.DataFrame, labels: pd.Series) -> list[str]:
    """Undo the evaluator's cut, wherever only one reading is possible."""
    places = [path.parent / folder / SCENARIO_MAP for folder in (".", "ocp", "ocd")]
    maps = [file for file in places if file.is_file()]
    readings = set(filter(None, (_from_map(rows, file, labels) for file in maps)))
    if len(readings) == 1:
        return list(readings.pop())
    groups = _by_cut_name(labels.index)
    names = rows["stimulus"].astype(object)
    unclear = []
    for (cut, truth), part in rows.groupby(["stimulus", TRUTH]):
        meant = [name for name in groups.get(str(cut), ()) if labels[name] == truth]
        # Rows that are alike in every way can be given out in any order.
        if len(meant) == len(part) and part["probability"].nunique() == 1:
            names[part.index] = meant
        elif meant:
            unclear.append(cut)
    if unclear:
        raise UserError(
            f"{path}: the official evaluator cut the last digit off each name, and several stimuli fit "
            f"{some(dict.fromkeys(unclear), 2)}; put that run's {SCENARIO_MAP} beside this file, or "
            "score its features with `run --rep test_features.hdf5 --protocol official`."
        )
    return list(names)


def read(path: Path, dataset: Dataset) -> pd.DataFrame:
    rows = read_table(path, COLUMNS, {TRUTH: "flag", SECTION: "text"}, ALIASES)
    labels = dataset.table.set_index("id").loc[dataset.ids("test"), "label"]
    if TRUTH in rows and rows[TRUTH].notna().all() and rows["stimulus"].str.contains(r"_\d{3}$").all():
        rows["stimulus"] = [
            cut if cut in labels else whole
            for cut, whole in zip(rows["stimulus"], _whole_names(path, rows, labels), strict=True)
        ]
    truth = match_ids(rows["stimulus"], list(labels.index), canonical).map(labels).astype("boolean")
    if TRUTH not in rows:
        return rows
    other = rows.loc[rows[TRUTH].ne(truth).fillna(False), "stimulus"]
    if len(other):
        raise UserError(
            f"{path}: {TRUTH} differs from {dataset.name}'s label for {some(other, 3)}; check --data, since "
            "Physion's releases share names."
        )
    return rows
