"""Which column plays which role: by the user's declaration, the program's rules, or our column names."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from readoutbench.errors import UserError, some
from readoutbench.files.cells import FLAGS, Cell
from readoutbench.files.images import IMAGE_SUFFIXES
from readoutbench.files.studies.programs import PLAIN, Program, first_values
from readoutbench.files.studies.trials import ANSWERS, Request
from readoutbench.files.tables import Columns, titled
from readoutbench.files.unused import option
from readoutbench.files.videos import VIDEO_SUFFIXES

# Our names for the roles whose own name is not their only title. Two must always be declared.
OUR_TITLES = {"rt": ("rt_ms", "rt"), "error": (), "expected": ()}
STIMULUS_SUFFIXES = IMAGE_SUFFIXES + VIDEO_SUFFIXES

Part = Mapping[str, str]  # the title of each role of one keyboard, slider or screen


def _values(cells: Iterable[Cell]) -> list[Cell]:
    return [cell for cell in cells if cell != ""]


def _mostly_changes(cells: Iterable[Cell]) -> bool:
    """A screen outside the trials logs the same value on each of them."""
    changes = [before != after for before, after in pairwise(_values(cells))]
    return sum(changes) > len(changes) / 2


def _preferring(parts: list[Part], test: Callable[[Part], bool]) -> list[Part]:
    return [part for part in parts if test(part)] or parts


@dataclass(frozen=True)
class Roles:
    """The columns of one file. Each method gives titles, whose cells are to be merged row by row."""

    table: Columns
    program: Program
    request: Request

    def declared(self, key: str) -> list[str]:
        """The titles that an option names. One that is typed exactly means no other."""
        given = self.request.options.get(key, "")
        return [given] if given in self.table.cells else titled(given, self.table.cells)

    @cached_property
    def _free(self) -> list[str]:
        """The titles that hold anything, and that the user has neither given a role nor dismissed."""
        keys = ["ignore", *self.request.optional, *(role for roles in self.request.shown for role in roles)]
        taken = {title for key in keys for title in self.declared(key)}
        return [title for title in self.table.filled() if title not in taken]

    def named(self, role: str) -> list[str]:
        """By declaration, else by our name, else by the program's."""
        if role in self.request.options:
            return self.declared(role)
        found = []
        for name in (*OUR_TITLES.get(role, [role]), *self.program.names.get(role, ())):
            alike = titled(name, self._free)
            if alike:
                found.append(self.table.only_one(alike, name))
        # One jsPsych file may hold keys on some screens, and buttons on others.
        return found if role == "response" else found[:1]

    def shown(self, role: str) -> list[str]:
        """In a program's file, the experimenter titles the stimuli, which their file names give away."""
        found = self.named(role)
        if found or role in self.request.options or self.program is PLAIN:
            return found

        def names_files(title: str) -> bool:
            files = {
                cell for cell in self.table.cells[title] if str(cell).lower().endswith(STIMULUS_SUFFIXES)
            }
            return len(files) > 1

        found = list(filter(names_files, self._free))
        if role != "stimulus":
            found = [title for title in found if role in ("left", "right") and role in title.casefold()]
        return found if len(found) == 1 else []

    def _cells(self, part: Part, role: str) -> list[Cell]:
        return self.table.cells[part[role]] if role in part else []

    def _is_scored(self, part: Part) -> bool:
        """A part that was given no right answer logs every trial as wrong."""
        return any(FLAGS.get(str(cell).lower()) for cell in set(self._cells(part, "correct")))

    def _takes_answers(self, part: Part) -> bool:
        """Whether its key and its time change from trial to trial, unlike those of a pause."""
        keys_differ = "response" not in part or len(set(_values(self._cells(part, "response")))) > 1
        return keys_differ and ("rt" not in part or _mostly_changes(self._cells(part, "rt")))

    def _logged_rows(self, parts: Iterable[Part]) -> set[int]:
        columns = [self._cells(part, role) for part in parts for role in part]
        return {row for row, cell in enumerate(first_values(columns)) if cell != ""}

    def answering_parts(self) -> list[Part]:
        """The parts that may have taken the trials' answers. The user settles it by naming any column."""
        every = self.program.part_titles(self.table.cells).values()
        declared = {title for role in ANSWERS for title in self.declared(role)}
        chosen: list[Part] = [part for part in every if declared & set(part.values())]
        if chosen:
            return chosen
        parts: list[Part] = [
            part
            for part in self.program.part_titles(self._free).values()
            if "rt" in part or "response" in part or self._is_scored(part)
        ]
        has_other_answers = any(self.named(role) for role in ("rt", "response"))
        if has_other_answers and not any(map(self._takes_answers, parts)):
            return []
        parts = _preferring(parts, self._takes_answers)
        # A second question, such as one about confidence, has no right answer.
        scored = _preferring(parts, self._is_scored) if "correct" in self.request.optional else parts
        return scored if self._logged_rows(scored) >= self._logged_rows(parts) else parts

    def _only_parts(self) -> list[Part]:
        parts = self.answering_parts()
        role = "rt" if self.request.timed else "response"
        options = self.request.options
        if role in options and not any(set(self.declared(role)) & set(part.values()) for part in parts):
            return parts if len(parts) == 1 else []
        if len(parts) > 1 and not any(options.get(answer) for answer in ANSWERS):
            titles = [part.get(role) or next(iter(part.values())) for part in parts]
            flag = self.request.flag
            raise UserError(
                f"{self.table.path} has several columns that could be {role}: {some(titles)}. Name one, as "
                f"in {flag} {option(role, titles[0])}. If they hold different trials, name them all: "
                f"{flag} {option(role, ','.join(titles))}."
            )
        return parts

    def _counter(self) -> list[str]:
        """Of nested loops' counters, the innermost that has a value on every trial."""
        cells = self.table.cells
        counters = [title for title in self._free if re.fullmatch(self.program.counters, title)]
        whole = [title for title in counters if "" not in cells[title]]
        return sorted(whole, key=lambda title: -len(set(cells[title])))[:1]

    def logged(self) -> dict[str, list[str]]:
        """The titles for each optional role that has any."""
        options = self.request.options
        parts = self._only_parts()
        chosen = {}
        for role in self.request.optional:
            if role in options:
                self.table.named(options[role], f"for {role}")  # refuses a title that the file lacks
                titles = self.declared(role)
            elif role == "trial":
                titles = self._counter() or self.named(role)
            else:
                fitting = filter(self._is_scored, parts) if role == "correct" else parts
                titles = [part[role] for part in fitting if role in part] or self.named(role)
            if titles:
                chosen[role] = titles
        # A program's correctness comes from its right key, so that says nothing more.
        if "expected" not in options and ("correct" in chosen or "correct" in options):
            chosen.pop("expected", None)
        return chosen
