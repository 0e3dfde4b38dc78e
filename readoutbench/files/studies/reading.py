"""The one reader of people's trials: a table, or a folder of them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from readoutbench.errors import UserError, some, unknown
from readoutbench.files.folders import find_files
from readoutbench.files.studies.filters import Filter, filters
from readoutbench.files.studies.logs import CHECK, Log, open_log, trials_of, unused_of, where
from readoutbench.files.studies.participants import name_people
from readoutbench.files.studies.practice import without_practice
from readoutbench.files.studies.programs import PLAIN
from readoutbench.files.studies.trials import FEWEST_TRIALS, Request, Trials
from readoutbench.files.tables import MOST_TITLES, TABLE_SUFFIXES, NoTable, read_columns, titled
from readoutbench.progress import say_once

CHOICES = {
    "answers": ("ratings",),
    "below_chance": ("stop", "keep"),
    "inattentive": ("drop", "keep"),
    "practice": ("drop", "keep"),
    "repeats": ("first",),
    "rising": ("keep",),
    "rt_unit": ("ms", "s"),
    "wide": ("people", "stimuli"),
    "wild": ("drop", "keep"),
}
OTHER_OPTIONS = ("ignore", "yes", "encoding", "keep.COLUMN", "drop.COLUMN", "key.OPTION")
MOST_READINGS_NOTED = 3


def _check_options(request: Request) -> None:
    roles = [role for kinds in (*request.shown, request.optional) for role in kinds]
    known = [*dict.fromkeys(roles), *OTHER_OPTIONS, *CHOICES, *request.other_options]
    for key, value in request.options.items():
        if key not in known and not key.startswith(("keep.", "drop.", "key.")):
            raise unknown(request.flag, key, known)
        if key in CHOICES and value not in CHOICES[key]:
            raise unknown(f"value of {key}", value, CHOICES[key])


def _open_logs(path: Path, request: Request) -> tuple[list[Log], dict[Path, NoTable]]:
    """The files that say what was shown, and for each other file, why it does not."""
    logs = []
    strays = {}
    for file in find_files(path, (*TABLE_SUFFIXES, ".txt")) if path.is_dir() else [path]:
        try:
            logs.append(open_log(file, request))
        except NoTable as error:
            strays[file] = error
    if not logs and not strays:
        raise NoTable(f"{path} has no .csv, .tsv, .txt or .xlsx table of trials.")
    if not logs:
        largest = max(strays, key=lambda file: file.stat().st_size)
        if request.timed or "wide" in request.options:
            raise strays[largest]
        raise NoTable(f"{strays[largest]} If each column is a stimulus, give {request.flag} wide=stimuli.")
    return logs, strays


def _is_list(log: Log) -> bool:
    """Lists of conditions lie beside the logs that they were run from."""
    return log.program is PLAIN and not log.has_answers() and not log.roles.named("participant")


def _require_columns(trials: Trials, logs: Sequence[Log]) -> None:
    """A misspelt option would otherwise do nothing."""
    titles = list(dict.fromkeys(title for log in logs for title in log.table.cells))
    given = trials.options.get("ignore", "")
    absent = [name for name in given.split(",") if name.strip() and not titled(name, titles)]
    if absent and given not in titles:
        raise UserError(
            f"{trials.path} has no column {absent[0]!r} to ignore: it has {some(titles, MOST_TITLES)}."
        )


def _require_match(trials: Trials, one: Filter, cells: set) -> None:
    if one.key.startswith("drop.") and not any(map(one.lists, cells)):
        raise UserError(
            f"{trials.path} has no row that {one.key}={trials.options[one.key]} would drop: the column has "
            f"{some(sorted(map(str, cells)), 9)}. Mend the option, or leave it out."
        )


def _without(trials: Trials, logs: Sequence[Log], rows: Sequence[np.ndarray], why: str) -> list[Log]:
    trials.left_out[why] += sum(int(own.sum()) for own in rows)
    return [log.without(own) for log, own in zip(logs, rows, strict=True)]


def _filtered(trials: Trials, logs: Sequence[Log], one: Filter) -> list[Log]:
    columns = []
    for log in logs:
        titles = titled(one.column, log.table.cells)
        if not titles and len(log):
            has = some(log.table.cells, MOST_TITLES)
            raise UserError(f"{log.table.path} has no column {one.column!r} to filter by: it has {has}.")
        columns.append(log.column(titles))
    _require_match(trials, one, set().union(*columns))
    return _without(trials, logs, [where(cells, one.removes) for cells in columns], one.reason)


def _only_trials(trials: Trials, logs: Sequence[Log]) -> list[Log]:
    checks = [where(log.column([CHECK]), lambda cell: cell != "") for log in logs]
    logs = _without(trials, logs, checks, "attention checks")
    logs = _without(trials, logs, [log.shows_nothing() for log in logs], "that show no stimulus")
    for one in filters(trials.options):
        if one.column != "participant":  # people are named later, when every file has been read
            logs = _filtered(trials, logs, one)
    return [log for log in without_practice(trials, logs) if len(log)]


def _reading(log: Log, titles: Mapping[str, list[str]]) -> str | None:
    """A note on how the file was read, unless that is by our column names alone."""
    renamed = [
        f"{role} from {', '.join(own)}"
        for role, own in titles.items()
        if not titled(f"{role},{role}_ms", own[:1])
    ]
    if not renamed:
        return None
    rules = "" if log.program is PLAIN else f", by the rules of {log.program.name}"
    return f"Read {'; '.join(renamed)}{rules}."


def _refuse_misread(trials: Trials, strays: Mapping[Path, NoTable], answer_title: str) -> None:
    """A file that has the others' column of answers is someone's, whatever else it lacks."""

    def lacks(titles: Sequence[str]) -> list[str]:
        return [] if answer_title in titles else [answer_title]

    for file, error in strays.items():
        try:
            answers = read_columns(file, lacks, trials.options.get("encoding")).cells[answer_title]
        except NoTable:
            continue
        if sum(cell != "" for cell in answers) >= FEWEST_TRIALS:
            raise UserError(f"{error} If it is no participant's file, move it out of the folder.")


def _gather(trials: Trials, logs: Sequence[Log], strays: Mapping[Path, NoTable], timed: bool) -> None:
    """Set the rows, the unused columns, and the notes on how the files were read."""
    tables = []
    unused = []
    readings = []
    answer_title = None
    for log in logs:
        titles = {**log.roles.logged(), **log.shown}
        tables.append(trials_of(log, titles))
        listed, cells = unused_of(log, titles)
        trials.unused_titles.update(listed)
        unused.append(cells)
        readings.append(_reading(log, titles))
        answer_title = titles.get("rt" if timed else "response", [answer_title])[0]
    if answer_title:
        _refuse_misread(trials, strays, answer_title)
    if tables:
        trials.rows = pd.concat(tables, ignore_index=True)
        trials.unused = pd.concat(unused, ignore_index=True)
    trials.notes += list(dict.fromkeys(filter(None, readings)))[:MOST_READINGS_NOTED]


def read_trials(path: Path, request: Request) -> Trials:
    """The trials in a table, or in every table of a folder, less practice and what the user filters out."""
    _check_options(request)
    trials = Trials(path, request.options, request.flag)
    opened, strays = _open_logs(path, request)
    logs = [log for log in opened if not _is_list(log)] or opened
    _require_columns(trials, logs)
    _gather(trials, _only_trials(trials, logs), strays, request.timed)
    trials.require_some()
    read = {log.table.path for log in logs}
    passed_over = [*strays, *(log.table.path for log in opened if log.table.path not in read)]
    if passed_over:
        say_once(
            f"These files hold no trials, and are passed over: {some(file.name for file in passed_over)}."
        )
        trials.notes.append(f"Files passed over, as they hold no trials: {len(passed_over)}.")

    name_people(trials)
    for one in filters(request.options):
        if one.column == "participant":
            _require_match(trials, one, set(trials.who()))
            trials.leave_out(pd.Series(where(list(trials.who()), one.removes), trials.rows.index), one.reason)
    trials.require_some()
    return trials
