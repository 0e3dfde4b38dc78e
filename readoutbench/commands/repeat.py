"""Running a result again, and saying whether it comes out the same."""

from __future__ import annotations

import inspect
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from readoutbench.analysis.collecting import Source, checked
from readoutbench.analysis.wording import is_number
from readoutbench.commands.operations import score
from readoutbench.commands.recorded import PYTHON_FILE, recorded
from readoutbench.errors import UserError, some
from readoutbench.pipeline.flow import run_job
from readoutbench.pipeline.planning import Job
from readoutbench.registry import find_task, is_feature_file
from readoutbench.registry.entry_points import load
from readoutbench.results import Estimate, Result
from readoutbench.settings import Settings

TOLERANCE = 5e-4  # half of the last decimal that tables show; for numbers above 1, a share of their size
ITEM_COLUMNS = ("label", "prediction", "decision", "human")


@dataclass(frozen=True)
class Repetition:
    result: Result  # the new one
    differences: list[str]  # in what was found: the items, the layer, the readout and the scores
    changes: list[str]  # in what it was found with: the data, the weights, the packages and the device

    @property
    def agrees(self) -> bool:
        return not self.differences

    def __bool__(self) -> bool:
        return self.agrees

    def __repr__(self) -> str:
        headline = f"{self.result.headline} {self.result.metrics[self.result.headline]}"
        lines = [f"It agrees: {headline}." if self.agrees else "It does not agree."]
        for title, listed in (("What differs", self.differences), ("What has changed", self.changes)):
            if listed:
                lines.append(f"{title}:")
                lines += [f"  {line}" for line in listed]
        return "\n".join(lines)


def _pin(result: Result, run: dict[str, Any]) -> None:
    """Ask for the hub revision that the result records, from a family of models that takes one."""
    rep = str(run["rep"])
    revision = result.origin.get("revision")
    if not revision or run["rep"] != result.run.rep or is_feature_file(rep) or PYTHON_FILE.search(rep):
        return
    if "revision" in inspect.signature(load("representation", rep.partition(":")[0])).parameters:
        run.update(rep=rep.partition("@")[0], rep_option={**run.get("rep_option", {}), "revision": revision})


def _again(result: Result, run: dict[str, Any]) -> Result:
    version = find_task(run["task"]).version
    if version != result.task_version:
        raise UserError(
            f"It was made with version {result.task_version} of the task {result.task}, whose method differs "
            f"from that of version {version} here. Repeat it with the readoutbench that made it, or run the "
            f"model anew: {result.command}"
        )
    try:
        if result.run.action == "score":
            return score(run.pop("rep"), run.pop("task"), **run)
        _pin(result, run)
        rep = run.pop("rep")
        task = run.pop("task")
        readout = run.pop("readout")
        [repeated] = run_job(Job(rep, task, (readout,), Settings.of(**run)), None, again=True)
        return repeated
    except UserError as error:
        raise UserError(
            f"{error} Files are looked for from the working folder; "
            "name one that lies elsewhere with --rep, --weights, --data or --humans."
        ) from error


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, Estimate) and isinstance(b, Estimate):
        return all(map(_same, (a.value, a.low, a.high), (b.value, b.low, b.high)))
    if is_number(a) and is_number(b) and float in (type(a), type(b)):
        return math.isclose(a, b, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    return bool(a == b)


def _changed(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    return [
        f"{name}: was {before.get(name, 'absent')}, is {after.get(name, 'absent')}"
        for name in {**before, **after}
        if not _same(before.get(name), after.get(name))
    ]


def _findings(result: Result) -> dict[str, Any]:
    readout = {"readout's shape": result.readout.shape, "readout's parameters": result.readout.parameters}
    ceilings = {f"ceiling of {name}": ceiling for name, ceiling in result.ceilings.items()}
    return {**result.metrics, **ceilings, "layer": result.layer, **readout}


def _circumstances(result: Result) -> dict[str, Any]:
    data = {"data": result.data, "data version": result.data_version, **result.conditions}
    model = {name: result.origin.get(name) for name in ("weights", "weights_sha256", "fingerprint")}
    machine = {name: result.provenance.get(name) for name in ("device", "precision", "ran_as")}
    return data | model | machine | dict(result.provenance.get("packages", {}))


def _item_differences(before: Result, after: Result) -> Iterator[str]:
    old = {name: row for row, name in enumerate(before.items["id"])}
    new = {name: row for row, name in enumerate(after.items["id"])}
    apart = sorted(old.keys() ^ new.keys(), key=str)
    if apart:
        yield f"test items: were {len(old):,}, are {len(new):,}; only one run has {some(apart, 3)}"
    shared = [name for name in old if name in new]
    for column in ITEM_COLUMNS:
        was = before.items.get(column)
        now = after.items.get(column)
        if not (was and now):
            continue
        changed = [name for name in shared if not _same(was[old[name]], now[new[name]])]
        if changed:
            yield f"{column}: differs for {len(changed):,} of {len(shared):,} items ({some(changed, 3)})"


def repeat(result: Source, run_code: bool = False, **given: Any) -> Repetition:
    """Run a result, or its file, again. The readout is fitted and scored anew; features may be cached.

    `given` replaces parts of the recorded run, such as a live `rep`, or `weights` that have moved. A Python
    file that the result names is run only with `run_code`.
    """
    before = checked(result)
    try:
        after = _again(before, recorded(before, given, run_code))
    except UserError as error:
        raise UserError(f"The result of {before.rep} cannot be repeated. {error}") from error
    differences = [*_changed(_findings(before), _findings(after)), *_item_differences(before, after)]
    return Repetition(after, differences, _changed(_circumstances(before), _circumstances(after)))
