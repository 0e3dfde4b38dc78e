"""Physion's published tables: labels, exclusions, and the share of people who were right."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from pydantic import BaseModel, TypeAdapter, ValidationError

from readoutbench.errors import UserError, some
from readoutbench.files.tables import read_table
from readoutbench_benchmarks.contact.datasets.physion.names import V1, canonical

V1_TEST_LABELS = "stimulus_names_and_labels.csv"
V1_CORE_LABELS = "labels.csv"
V1_TRAIN_LABELS = "readout_labels.csv"
V1_HUMAN_MEANS = "human_accuracy-"
V15_LABELS = "all_video_labels.json"
V15_EXCLUSIONS = "excluded_test_stimuli.txt"


class VideoLabel(BaseModel):
    label: bool
    contact_frame_label: int  # the first contact or, without one, the middle of the video


def named(paths: Sequence[Path], name: str) -> Path | None:
    return next((path for path in paths if path.name == name), None)


def fetch_hint(release: str) -> str:
    return f"`readoutbench data fetch {release} --data-option form=tables` downloads it"


def _by_name(path: Path, names: pd.Series, rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.set_axis(pd.Index(names.map(canonical), name="name"))
    rows = rows[~rows.reset_index().duplicated().to_numpy()]
    if not rows.index.is_unique:
        raise UserError(
            f"{path} has conflicting rows for {some(rows.index[rows.index.duplicated()])}; keep one."
        )
    return rows


def v1_labels(paths: Sequence[Path], split: str) -> pd.DataFrame | None:
    """`label` by canonical name, or None if the table is not among `paths`."""
    path = named(paths, V1_TEST_LABELS)
    if path and split == "test":
        rows = read_table(path, {"stim_ID": "text", "label": "flag"})
        return _by_name(path, rows["stim_ID"], rows[["label"]].astype(bool))
    path = named(paths, V1_CORE_LABELS if split == "test" else V1_TRAIN_LABELS)
    if path:
        aliases = {"name": ["", "Unnamed: 0"], "label": ["ground truth outcome"]}
        rows = read_table(path, {"name": "text", "label": "flag"}, aliases=aliases)
        return _by_name(path, rows["name"], rows[["label"]].astype(bool))
    return None


def v15_labels(path: Path) -> pd.DataFrame:
    """`label`, `contact_frame` and the official evaluator's `window_frame`, by canonical name."""
    try:
        entries = TypeAdapter(dict[str, VideoLabel]).validate_json(path.read_bytes())
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "file"
        raise UserError(
            f"{path} is damaged ({place}: {first['msg']}); restore it from the archive."
        ) from error
    rows = pd.DataFrame(
        [(entry.label, entry.contact_frame_label) for entry in entries.values()],
        columns=["label", "window_frame"],
    ).astype({"label": bool, "window_frame": float})
    rows["contact_frame"] = rows["window_frame"].where(rows["label"])
    return _by_name(path, pd.Series(list(entries), dtype=object), rows)


def human_accuracy(paths: Sequence[Path]) -> pd.DataFrame:
    """v1's prediction experiment: `correct` (a share) and `c` (how many people), by canonical name."""
    # Reversed, so that of two tables with one name the first is kept.
    files = {path.name: path for path in reversed(paths) if path.name.startswith(V1_HUMAN_MEANS)}
    columns = {"stim_ID": "text", "correct": "probability", "c": "integer"}
    parts = [read_table(path, columns) for _, path in sorted(files.items())]
    if not parts:
        return pd.DataFrame(columns=["correct", "c"], dtype=float)
    rows = pd.concat(parts, ignore_index=True)
    return _by_name(Path(f"{V1_HUMAN_MEANS}*.csv"), rows["stim_ID"], rows[["correct", "c"]].astype(float))


def excluded(release: str, names: Sequence[str], paths: Sequence[Path]) -> set[str] | None:
    """Which of these test names the authors leave out, or None if their list is not among `paths`."""
    if release == V1:
        return {name for name in names if "ledge" in name}
    path = named(paths, V15_EXCLUSIONS)
    if not path:
        return None
    listed = path.read_text(encoding="utf-8-sig", errors="replace").split()
    return set(listed) & set(names)
