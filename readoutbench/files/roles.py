"""Which column of a lab's table plays which role, by the titles that experiment programs write."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from readoutbench.errors import UserError, some
from readoutbench.files.cells import FLAGS, Cell

PICTURE = "(?:image|img|stim|stimulus|picture|pic|file)"
PERSON = "(?:participant|subject|subj|sub|ppt|pp|observer|person|worker|prolific)"
UNIT = "(?: ?(?:in )?(?P<ms>ms|msecs?|milliseconds)| (?:in )?(?P<s>s|secs?|seconds))?"
# `part` is what took the answer: PsychoPy's `key_resp.rt`, E-Prime's `Probe.RT`, or, after the role's own
# word, OpenSesame's `response_time_probe`.
PART = "(?:(?P<part>.+?) )??"
TITLES = {
    "left": [f"({PICTURE} ?)?left( ?{PICTURE})?"],
    "right": [f"({PICTURE} ?)?right( ?{PICTURE})?"],
    "angle": ["(rotation ?)?angle( deg(rees)?)?|rotation"],
    "same": ["(is ?)?same"],
    "stimulus": [f"({PICTURE}|video|movie|clip|item)( ?(file ?name|file|name|path|id))?"],
    "participant": [f"{PERSON}( ?(p?id|nr|no|num|number|code|name))?|pid|run id"],
    "trial": ["trial( ?(index|n|nr|no|num|number))?|.+ this n|count .*sequence|.+ sample"],
    "rt": [f"{PART}(rt|(response|reaction|resp) ?time|latency){UNIT}", "response time (?P<part>.+)"],
    "correct": [f"{PART}(is ?)?(correct|corr|acc|accuracy|accurate)", "correct (?P<part>.+)"],
    "error": ["(is ?)?(error|err|incorrect|wrong)"],
    "response": [f"{PART}(response|resp|keys)|answer|choice|key( ?press)?", "response (?!time)(?P<part>.+)"],
    "expected": [f"{PART}cresp|corr(ect)? ?(resp(onse)?|ans(wer)?|key|button)"],
}
# Running totals, and values that are derived or belong to another trial.
DERIVED = re.compile(r"\b(avg|average|total|count|log|sd|z|prev|previous|last|prac\w*)\b")
# Titles that might mean a role, but not surely.
LOOKALIKES = {
    "participant": re.compile(r"participant|\bsubj|^(id|user( ?id)?|sona id)$"),
    "rt": re.compile(r"\brts?\b|latenc|react|^(time|duration)( \w+)?$|\bresp\w* time"),
    "correct": re.compile(r"corr|\bacc(ura\w+)?\b|^(hit|score|success|ok)$"),
}
# How logs write "no value", and words for yes and no that only trials use.
BLANKS = {"none", "null", "undefined", "[]", "na", "n/a", "nan"}
WORDS = {"same": "yes", "different": "no", "mirror": "no", "mirrored": "no"}
WORDS |= {"correct": "yes", "incorrect": "no", "wrong": "no"}


@lru_cache(maxsize=4096)
def words(title: Cell) -> str:
    """A title in lower-case words, without the level that E-DataAid adds in brackets."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"\[(?!m?s\])\w+\]$", "", str(title)[:200]))
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def _match(role: str, title: Cell) -> re.Match[str] | None:
    if role in ("rt", "correct", "response") and (DERIVED.search(words(title)) or _match("expected", title)):
        return None
    return next(
        filter(None, (re.fullmatch(form, words(title)) for form in TITLES.get(role, [words(role)]))), None
    )


def _part(role: str, title: str) -> str | None:
    return match.groupdict().get("part") if (match := _match(role, title)) else None


def titled(given: str, titles: Iterable[Cell]) -> list[str]:
    """The titles that a user's text names: one, or several with commas between."""
    wanted = {words(name) for name in (given, *given.split(","))} - {""}
    found = [str(title) for title in titles if words(title) in wanted]
    return [given] if given in found else found


def unit_of(title: str) -> str | None:
    """The unit of time that a title states: `ms` or `s`."""
    groups = match.groupdict() if (match := _match("rt", title)) else {}
    return next((unit for unit in ("ms", "s") if groups.get(unit)), None)


def answer(cell: Cell) -> Cell:
    """A logged value without its program's marks. Of PsychoPy's list of all keys or times, the first."""
    if not isinstance(cell, str) or cell.lower() in BLANKS:
        return "" if isinstance(cell, str) else cell
    first = cell[1:-1].split(",")[0].strip("'\" ") if cell[:1] + cell[-1:] == "[]" else cell
    return WORDS.get(first.lower(), first)


def are_flags(cells: Iterable[Cell]) -> bool:
    return all(str(answer(cell)).lower() in ("", *FLAGS) for cell in set(cells))


def _has_values(cells: list[Cell]) -> bool:
    return any(answer(cell) != "" for cell in cells)


def _could_be(role: str, cells: list[Cell]) -> bool:
    values = {answer(cell) for cell in set(cells)} - {""}
    if role == "rt":
        return any(re.fullmatch(r"[\d.,]*[1-9][\d.,]*", str(value)) for value in values)
    return bool(values) and (role not in ("correct", "error") or are_flags(values))


@dataclass
class Roles:
    """`declared` maps a role to its column's title, to several with commas between, or to "" for none."""

    declared: Mapping[str, str]
    flag: str  # the command's option for declaring
    timed: bool  # whether times are what is scored, or responses
    unused: set[str] = field(default_factory=set)  # titles that look like a role, and did not get it

    def candidates(self, role: str, titles: Iterable[Cell]) -> list[str]:
        given = self.declared.get(role)
        if given is None:
            return [str(title) for title in titles if _match(role, title)]
        return titled(given, titles)

    def _best(self, role: str, columns: Mapping[str, list[Cell]], part: str | None) -> list[str]:
        """The titles with the strongest claim to a role. More than one means that they disagree."""
        filled = [one for one in self.candidates(role, columns) if _has_values(columns[one])]
        # A column with the role's own name is never passed over for a bad value: that value is refused.
        named = [one for one in filled if words(one) == f"{role} ms"]
        named = named or [one for one in filled if words(one) == role]
        # E-Prime also logs screens that take no answer, with 0 for the time and the accuracy.
        idle = {
            _part("rt", one) for one in self.candidates("rt", columns) if not _could_be("rt", columns[one])
        }
        found = [
            one for one in filled if _could_be(role, columns[one]) and _part(role, one) not in idle - {None}
        ]
        best = (
            [one for one in found if part and _part(role, one) == part]
            or named
            or [one for one in found if not _part(role, one)]
            or found
        )
        if role == "trial":  # of nested loops' counters, the innermost
            return sorted(best, key=lambda one: -len(set(columns[one])))[:1]
        if role == "participant":  # two titles agree if they tell the same rows apart
            alike = len(set(zip(*(columns[one] for one in best), strict=True)))
            return best[:1] if all(len(set(columns[one])) == alike for one in best) else best
        return best[:1] if all(columns[one] == columns[best[0]] for one in best) else best

    def _matters(self, role: str, chosen: Collection[str]) -> bool:
        """Whether doubt about this role could change a score."""
        if not self.timed:
            return role not in ("rt", "trial", "correct", "error", "expected")
        if role == "correct":
            return "error" not in chosen
        return role not in ("response", "expected", "error") or "correct" not in chosen

    def assign(
        self, path: Path, roles: Collection[str], columns: Mapping[str, list[Cell]]
    ) -> dict[str, list[str]]:
        """The titles for each role that has any. Correctness, time and response come from one part."""
        chosen: dict[str, list[str]] = {}
        part = None
        for role in sorted(roles, key=lambda one: (one not in self.declared, one != "correct", one != "rt")):
            if role in self.declared:
                titles = self.candidates(role, columns)
                if not titles and self.declared[role]:
                    raise UserError(
                        f"{path} has no column {self.declared[role]!r} for {role}: it has {some(columns, 9)}."
                    )
            elif len(titles := self._best(role, columns, part)) > 1:
                if self._matters(role, chosen):
                    raise UserError(
                        f"{path} has several columns that could be {role}: {some(titles)}. Name one with "
                        f"{self.flag} {role}=COLUMN, or several, for different rows, with commas between."
                    )
                continue
            if titles:
                chosen[role], part = titles, part or _part(role, titles[0])

        taken = {title for titles in chosen.values() for title in titles}
        for role, pattern in LOOKALIKES.items():
            like = [one for one in columns if pattern.search(words(one)) or _match(role, one)]
            like = [one for one in like if one not in taken and _has_values(columns[one])]
            doubtful = [one for one in like if _could_be(role, columns[one]) and not _match("expected", one)]
            if doubtful and role not in {*chosen, *self.declared} and self._matters(role, chosen):
                raise UserError(
                    f"{path} has no column that is surely {role}, but has {some(map(repr, doubtful))}. Give "
                    f"{self.flag} {role}=COLUMN, or {role}= if there is none."
                )
            self.unused.update(like)
        return chosen
