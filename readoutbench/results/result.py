"""A result: an evaluation with the names, conditions and provenance of its run."""

# ruff: noqa: RUF012 (pydantic copies each default)
from __future__ import annotations

import re
from collections.abc import Mapping
from html import escape
from pathlib import Path
from typing import Any, Literal

from readoutbench.cache import atomic, digest
from readoutbench.results.evaluation import Evaluation
from readoutbench.results.run import Run
from readoutbench.results.seen import Seen

FORMAT = 3


class Result(Evaluation):
    """An evaluation, with everything needed to compare it and to repeat it."""

    format: int = FORMAT
    rep: str
    task: str
    task_version: str
    question: str = ""  # the task, in a sentence
    data: str
    data_version: str
    data_description: str = ""  # the dataset, in a sentence or two
    data_citations: list[str] = []  # those of `citations` that are the dataset's
    conditions: dict[str, str | bool] = {}  # the dataset's: size, renderer, cueing
    ranked: bool = True
    generated: bool = False  # whether the stimuli are made here, and so are free to show
    protocol: str = "default"
    input: Literal["frames", "scene"] = "frames"
    pca: bool | None = True  # None for predictions from elsewhere
    grid: int | None = None
    dropped_layers: list[str] = []  # that lost a trial on part of the training data, and so have no score
    seen: Seen | None = None  # None for features or predictions from elsewhere, and in older results
    seed: int = 0
    ratios: dict[str, float] = {}  # metric over ceiling
    run: Run
    command: str  # made from `run`
    citations: list[str] = []  # BibTeX entries for the methods, the data and the model
    # `packages`, `model` (whose `weights` entry gives their origin), `precision`, `device`, `seconds`.
    provenance: dict[str, Any] = {}

    @property
    def origin(self) -> Mapping[str, Any]:
        """What the model says of itself."""
        model = self.provenance.get("model")
        return model if isinstance(model, dict) else {}

    def __repr__(self) -> str:
        return f"<Result of {self._title()}: {self.headline} {self.metrics[self.headline]}>"

    __str__ = __repr__

    def _title(self) -> str:
        how = "predictions from elsewhere" if self.run.action == "score" else f"{self.readout.name} readout"
        return f"{self.rep} on {self.task} ({self.data}), {how}"

    def _repr_html_(self) -> str:
        """A small table, for notebooks."""
        rows = [("", "Score [95% interval]", "Ceiling")]
        for name, score in self.metrics.items():
            rows.append((self.meaning(name).label, str(score), str(self.ceilings.get(name, ""))))
        lines = ""
        for row in rows:
            cells = "".join(f"<td>{escape(cell)}</td>" for cell in row)
            lines += f"<tr>{cells}</tr>"
        return f"<table><caption>{escape(self._title())}</caption>{lines}</table>"

    def stem(self) -> str:
        """A file name that different results never share."""
        words = "-".join([self.task, self.data, self.rep, self.readout.name])
        safe_words = re.sub(r"[^A-Za-z0-9.]+", "-", words)[:120]
        content = self.model_dump(exclude={"provenance": {"seconds"}})
        return f"{safe_words}-seed{self.seed}-{digest(content)[:10]}"

    def save(self, folder: str | Path) -> Path:
        path = Path(folder) / f"{self.stem()}.json"
        with atomic(path) as draft:
            draft.write_text(self.model_dump_json(), encoding="utf-8")
        return path
