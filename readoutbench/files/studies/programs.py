"""The experiment programs whose files are known, each with the rules by which it writes them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import ClassVar

from readoutbench.files.cells import Cell

Cells = dict[str, list[Cell]]  # by title
NOTHING = "(?!)"  # a pattern that no title fits


class Program:
    """A table from anywhere else. It has no rules but our column names."""

    name = ""
    # Patterns for whole titles.
    marks = NOTHING  # written by this program alone
    counters = NOTHING  # count the trials
    bookkeeping = NOTHING  # record the program's own working, and are never a person or a condition
    practice_only = NOTHING  # filled in on practice trials alone
    phases = "phase"  # say which part of the session a trial is from
    # A part is whatever took an answer, such as a keyboard or a screen. For each role, the titles of parts.
    parts: ClassVar[Mapping[str, str]] = {}
    names: ClassVar[Mapping[str, tuple[str, ...]]] = {}  # for each role, its titles that belong to no part
    blanks: tuple[str, ...] = ()  # how it writes that there is no value
    unit: str | None = None  # of its times

    def cell(self, title: str, cell: Cell) -> Cell:
        """A logged value without the program's marks."""
        return "" if cell in self.blanks else cell

    def tidied(self, columns: Cells) -> Cells:
        tidy = {}
        for title, cells in columns.items():
            values = {cell: self.cell(title, cell) for cell in set(cells)}
            tidy[title] = [values[cell] for cell in cells]
        return tidy

    def part_titles(self, titles: Iterable[str]) -> dict[str, dict[str, str]]:
        """For each part, the title of each of its roles."""
        found: dict[str, dict[str, str]] = {}
        for title in titles:
            for role, pattern in self.parts.items():
                match = re.fullmatch(pattern, title, re.IGNORECASE)
                if match:
                    found.setdefault(match["part"], {})[role] = title
        return found


class OurExperiment(Program):
    """The page that `readoutbench experiment` writes. Its columns have our names."""

    name = "readoutbench experiment"
    marks = "shown_data"
    bookkeeping = (
        "trial_type|list|list_from|phase|key|attention_passed|session|started|"
        "PROLIFIC_PID|STUDY_ID|SESSION_ID"
    )

    def cell(self, title: str, cell: Cell) -> Cell:
        # An apostrophe guards text that a spreadsheet would alter.
        return cell.removeprefix("'") if isinstance(cell, str) else cell

    def tidied(self, columns: Cells) -> Cells:
        """Prolific gives everyone the same link, so its id says who someone is."""
        tidy = super().tidied(columns)
        if "PROLIFIC_PID" in tidy and "participant" in tidy:
            tidy["participant"] = first_values([tidy["PROLIFIC_PID"], tidy["participant"]])
        return tidy


class PsychoPy(Program):
    """A component logs `NAME.keys` (a slider, `NAME.response`), `NAME.corr`, and `NAME.rt` in seconds."""

    name = "PsychoPy"
    marks = r"\w+\.rt|(?i:psychopyVersion|\w+\.(keys|corr|thisN|thisRepN))"  # `.RT` is E-Prime's
    counters = r"\w+\.thisN"
    bookkeeping = (
        r"\w+\.(keys|response|corr|rt|duration|started|stopped|this\w+|ran|order|[xyt]|time|\w+Button)|"
        r"this(N|TrialN|RepN)|expName|expStart|date|psychopyVersion|frameRate|OS"
    )
    practice_only = r"(?i)prac\w*\.(thisN|keys|corr|rt)"
    parts: ClassVar = {
        "response": r"(?P<part>\w+)\.(keys|response)",
        "correct": r"(?P<part>\w+)\.corr",
        "rt": r"(?P<part>\w+)\.rt",
    }
    names: ClassVar = {"expected": ("corrAns",)}
    blanks = ("None",)
    unit = "s"

    def cell(self, title: str, cell: Cell) -> Cell:
        """A component that stores all keys logs a list. The first is the answer."""
        if "." in title and isinstance(cell, str) and cell.startswith("[") and cell.endswith("]"):
            cell = cell[1:-1].split(",")[0].strip("'\" ")
        return super().cell(title, cell)


class EPrime(Program):
    """A screen logs `NAME.RESP`, `NAME.ACC`, `NAME.CRESP` and `NAME.RT`, which is 0 without a response."""

    name = "E-Prime"
    marks = r"VersionPersist|ExperimentName|\w+\.(RT|ACC|RESP)(\[\w+\])?"
    counters = r"Block|Trial|SubTrial|\w+\.Sample"
    bookkeeping = (
        r"\w+\.(RT|ACC|C?RESP|\w+Time|\w+Delay|Duration\w*|Cycle|Sample|DEVICE|RefreshRate|Information)|"
        r".+\[\w+\]|Block|Trial|SubTrial|Running|\w*List\d*|VersionPersist|LevelName|RandomSeed|"
        r"Experiment(Name|Version)?|Session(Date|Time|TimeUtc|StartDateTimeUtc)|(Runtime|Studio)\w+"
    )
    practice_only = r"(?i)prac\w*\.(RT|RESP|Sample)"
    phases = r"phase|(Procedure|Running)(\[\w+\])?"
    parts: ClassVar = {
        "response": r"(?P<part>\w+)\.RESP",
        "correct": r"(?P<part>\w+)\.ACC",
        "expected": r"(?P<part>\w+)\.CRESP",
        "rt": r"(?P<part>\w+)\.RT",
    }
    names: ClassVar = {"participant": ("Subject",)}
    blanks = ("NULL",)
    unit = "ms"

    def cell(self, title: str, cell: Cell) -> Cell:
        is_time = title.partition("[")[0].endswith(".RT")
        return "" if is_time and cell in ("0", 0) else super().cell(title, cell)

    def tidied(self, columns: Cells) -> Cells:
        """E-DataAid writes an attribute of several levels as `NAME[Level]`, outermost first."""
        tidy = super().tidied(columns)
        levels: dict[str, list[list[Cell]]] = {}
        for title, cells in tidy.items():
            if title.endswith("]"):
                levels.setdefault(title.partition("[")[0], []).insert(0, cells)
        return {name: first_values(innermost_first) for name, innermost_first in levels.items()} | tidy


class OpenSesame(Program):
    """An item logs `response_NAME`, `correct_NAME` and `response_time_NAME`. Without a name: the latest."""

    name = "OpenSesame"
    marks = "subject_nr|subject_parity|opensesame_version"
    counters = r"count_\w*sequence"
    bookkeeping = (
        r"(count|time|total|response|correct|live|font|sound|opensesame|experiment)_\w+|\w+_backend|response|"
        r"correct|acc|accuracy|avg_rt|average_response_time|repeat_cycle|subject_(nr|parity)|datetime|logfile"
    )
    parts: ClassVar = {
        "response": r"response_(?!time)(?P<part>\w+)",
        "correct": r"correct_(?!response$)(?P<part>\w+)",
        "rt": r"response_time_(?P<part>\w+)",
    }
    names: ClassVar = {
        "participant": ("subject_nr",),
        "rt": ("response_time",),
        "expected": ("correct_response",),
    }
    blanks = ("None", "NA", "undefined")
    unit = "ms"

    def cell(self, title: str, cell: Cell) -> Cell:
        """Subject 0 is the default, and so names nobody."""
        return "" if title == "subject_nr" and cell in ("0", 0) else super().cell(title, cell)


class JsPsych(Program):
    """A row for each screen. Before version 6.3, a response is `key_press` or `button_pressed`."""

    name = "jsPsych"
    marks = "trial_index|time_elapsed|internal_node_id|key_press|button_pressed"
    counters = "trial_index"
    bookkeeping = (
        r"trial_index|time_elapsed|internal_node_id|plugin_version|success|timeout|failed_\w+|view_history|"
        r"key_press|button_pressed|correct_response"
    )
    phases = "phase|task"
    # jsPsych names nobody itself. These are the titles that its manual adds.
    names: ClassVar = {
        "participant": ("subject", "subject_id", "PROLIFIC_PID"),
        "rt": ("rt",),
        "response": ("key_press", "button_pressed"),
        "expected": ("correct_response",),
    }
    blanks = ("null", "undefined")
    unit = "ms"

    def cell(self, title: str, cell: Cell) -> Cell:
        """Old versions log a time-out as -1. A survey of one question logs `{"Q0": answer}`."""
        if title in ("rt", "key_press", "button_pressed") and cell in ("-1", "-1.0", -1):
            return ""
        survey = re.fullmatch(r'\{"\w+":\s*"?([^",]*)"?\}', str(cell)) if title == "response" else None
        return survey[1] if survey else super().cell(title, cell)


PLAIN = Program()
OURS = OurExperiment()
KNOWN = (OURS, PsychoPy(), EPrime(), OpenSesame(), JsPsych())


def first_values(columns: Iterable[list[Cell]]) -> list[Cell]:
    """In each row, the first value that these columns have."""
    return [next((cell for cell in row if cell != ""), "") for row in zip(*columns, strict=True)]


def recognise(titles: Iterable[str]) -> Program:
    """The program that writes such a header, or `PLAIN`."""
    titles = list(titles)
    for program in KNOWN:
        marks = re.compile(program.marks)
        if any(map(marks.fullmatch, titles)):
            return program
    return PLAIN
