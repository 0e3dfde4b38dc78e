"""Physion v1's per-participant files, and the published rules for leaving participants out."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd

from readoutbench.files.folders import find_files
from readoutbench.files.tables import read_table
from readoutbench_benchmarks.contact.datasets.physion.names import canonical

PREFIX = "human_responses-"
EXCLUDED_GAMES = "excluded_games.csv"
COLUMNS = {"gameID": "text", "trialNum": "integer"}
OPTIONAL = {
    "stim_ID": "text",
    "prolificIDAnon": "text",
    "response": "flag",
    "correct": "flag",
    "rt": "number",
}
# The 97.5th percentile of the longest run in 150 fair coin tosses. The authors simulate it; this is exact.
LONGEST_RUN = 12
ALTERNATIONS = 20
SHOWN_MS = 2500


def find(path: Path) -> tuple[list[Path], Path | None]:
    """The response files that a file or folder means, and the table of excluded sessions."""
    files = find_files(path, [".csv"]) if path.is_dir() else [path, path.with_name(EXCLUDED_GAMES)]
    by_name = {file.name: file for file in files if file.is_file()}
    responses = [by_name[name] for name in sorted(by_name) if name.startswith(PREFIX)]
    return responses, by_name.get(EXCLUDED_GAMES)


def _longest_run(values: Sequence[object]) -> int:
    return max(len(list(run)) for _, run in groupby(values))


def _flagged(rows: pd.DataFrame) -> set[str]:
    """The participants of one scenario who fail a rule. `rows` are in the order of their trials."""
    people = rows.groupby("participant")
    answers = people["response"].agg(lambda column: "".join("Y" if yes else "N" for yes in column))
    # As in the authors' analysis, the pattern begins with the first answer in the file.
    pattern = ("YN" if rows.sort_index()["response"].iloc[0] else "NY") * (ALTERNATIONS // 2)
    accuracy = people["correct"].mean()
    waited = rows["rt"].where(rows["rt"] > SHOWN_MS) - SHOWN_MS
    slowness = np.log(waited).groupby(rows["participant"]).median()
    fails = (
        (answers.map(_longest_run) > LONGEST_RUN)
        | answers.str.contains(pattern)
        | (accuracy < accuracy.mean() - 3 * accuracy.std(ddof=0))
        | (slowness > slowness.median() + 3 * slowness.std(ddof=0))
    )
    return set(fails.index[fails])


def read_responses(files: Sequence[Path], listed: Path | None) -> tuple[pd.DataFrame, str]:
    """`stimulus`, `participant` and `response` from one file for each scenario, and a note on exclusions.

    `listed` is the table of sessions that failed the practice trials.
    """
    games = set(read_table(listed, {"gameID": "text"})["gameID"]) if listed else set()
    parts = []
    everyone = 0
    for path in files:
        rows = read_table(path, COLUMNS, OPTIONAL).reindex(columns=[*COLUMNS, *OPTIONAL])
        rows = rows.dropna(subset=["stim_ID", "response"])
        rows = rows.astype({"response": bool, "correct": float, "rt": float})
        rows["participant"] = rows["prolificIDAnon"].astype(object).fillna(rows["gameID"])
        rows = rows.sort_values(["participant", "gameID", "trialNum"])
        if rows.empty:
            continue
        everyone += rows["participant"].nunique()
        kept = rows[~rows["participant"].isin(_flagged(rows)) & ~rows["gameID"].isin(games)]
        # Someone who took part twice counts once, with the answers that come first in the file.
        kept = kept.sort_index().assign(stimulus=lambda rows: rows["stim_ID"].map(canonical))
        kept = kept.drop_duplicates(["stimulus", "participant"])
        parts.append(kept.assign(participant=f"{path.stem}/" + kept["participant"].astype(str)))
    columns = ["stimulus", "participant", "response"]
    responses = pd.concat(parts, ignore_index=True)[columns] if parts else pd.DataFrame(columns=columns)
    note = f"Physion's exclusion rules keep {responses['participant'].nunique()} of {everyone} participants."
    if not listed:
        note += f" {EXCLUDED_GAMES} is not beside the responses, so the sessions it lists are still included."
    return responses, note
