"""The result record: small, self-contained, and all that a leaderboard reads."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from readoutbench.cache import atomic, digest
from readoutbench.errors import UserError

FORMAT = 1
MAX_BYTES = 200 * 2**20


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Estimate(Record):
    """A value with its 95% interval. Whatever is undefined is None, and `note` says why."""

    value: float | None
    low: float | None = None
    high: float | None = None
    note: str | None = None


class ReadoutRecord(Record):
    """The readout as typed after `--readout`. Tasks add their own fields: width, penalty, threshold."""

    model_config = ConfigDict(extra="allow")
    name: str
    parameters: int


class Rung(Record):
    """One readout of a ladder, and how it did on validation data."""

    shape: dict[str, int]
    parameters: int
    score: float
    stopped_early: bool = False


class Search(Record):
    """A climb up a ladder. If `solved` is false, `chosen` is a stand-in and `note` says which."""

    metric: str
    criterion: float | None
    rungs: list[Rung]
    chosen: dict[str, int]
    solved: bool
    trials: int  # how many validation trials scored each rung
    note: str | None = None


class Statistic(Record):
    """How the headline metric follows from the items' columns, so that a board can resample it.

    `accuracy` is the mean over scenarios of `decision == label`. `correlation` is Pearson's r between
    `prediction` and the column `against`, on the rows where the column `where` is true, after `factors`
    (categorical) and `covariates` (linear) are regressed out of both.
    """

    kind: Literal["accuracy", "correlation"]
    against: str = "label"
    where: str | None = None
    factors: list[str] = []
    covariates: list[str] = []


class Evaluation(Record):
    """What a task reports for one readout."""

    readout: ReadoutRecord
    metrics: dict[str, Estimate]  # headline first
    statistic: Statistic
    # Test items as equally long columns: `id`, `prediction`, `label`, `scenario`, `group`, and the task's
    # own. Boards also know `decision`, `human` (the people's mean answer or time) and `angle`.
    items: dict[str, list[Any]]
    by_scenario: dict[str, dict[str, Estimate]] = {}
    baselines: dict[str, dict[str, Estimate]] = {}  # baseline, then metric
    ceilings: dict[str, Estimate] = {}  # by metric; that of `accuracy` is people's accuracy
    layer: str | None = None
    layers: dict[str, dict[str, Estimate]] = {}  # every layer tried, then metric
    search: Search | None = None
    curve: Search | None = None  # the whole ladder on this representation
    details: dict[str, Any] = {}  # the task's own facts
    notes: list[str] = []

    @model_validator(mode="after")
    def _whole(self) -> Self:
        statistic = self.statistic
        needed = {"id", "prediction", "label", "scenario", "group", statistic.against}
        needed |= {*statistic.factors, *statistic.covariates, *filter(None, [statistic.where])}
        needed |= {"decision"} if statistic.kind == "accuracy" else set()
        if missing := sorted(needed - set(self.items)):
            raise ValueError(f"items lack the columns {', '.join(missing)}")
        if len({len(column) for column in self.items.values()}) != 1:
            raise ValueError("the columns of items differ in length")
        if not self.metrics:
            raise ValueError("there are no metrics")
        return self

    @property
    def headline(self) -> str:
        return next(iter(self.metrics))


class Result(Evaluation):
    """An evaluation, with everything needed to compare it and to repeat it."""

    format: int = FORMAT
    rep: str
    task: str
    task_version: str
    data: str
    data_version: str
    conditions: dict[str, str | bool] = {}  # the dataset's: size, renderer, cueing
    ranked: bool = True
    protocol: str = "default"
    input: Literal["frames", "scene"] = "frames"
    pca: bool = True
    grid: int | None = None
    seed: int = 0
    ratios: dict[str, float] = {}  # metric over ceiling
    command: str
    # `packages`, `model` (whose `weights` entry gives their origin), `precision`, `device`, `seconds`.
    provenance: dict[str, Any] = {}

    def stem(self) -> str:
        """A file name that different results never share."""
        words = "-".join([self.task, self.data, self.rep, self.readout.name])
        content = self.model_dump(exclude={"provenance": {"seconds"}})
        return f"{re.sub(r'[^A-Za-z0-9.]+', '-', words)[:120]}-seed{self.seed}-{digest(content)[:10]}"

    def save(self, folder: str | Path) -> Path:
        path = Path(folder) / f"{self.stem()}.json"
        with atomic(path) as draft:
            draft.write_text(self.model_dump_json(), encoding="utf-8")
        return path


def load_result(path: str | Path) -> Result:
    """Read one result file."""
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is larger than {MAX_BYTES >> 20} MB, the limit for a result file.")
        record = json.loads(Path(path).read_bytes())
        version = record.get("format") if isinstance(record, dict) else None
        if not isinstance(version, int):
            raise UserError(f"{path} is not a readoutbench result: it has no format version.")
        if version > FORMAT:
            raise UserError(
                f"{path} has result format {version}, and this release reads up to {FORMAT}; "
                "upgrade readoutbench."
            )
        return Result.model_validate(record)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "record"
        raise UserError(f"{path} is a damaged result file ({place}: {first['msg']}).") from error
    except (OSError, ValueError, RecursionError) as error:
        raise UserError(f"{path} cannot be read as a result file: {error}.") from error
