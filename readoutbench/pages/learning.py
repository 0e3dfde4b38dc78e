"""What a model that was trained here has learnt, in a sentence to stand beside its scores."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from readoutbench.analysis.rows import Row
from readoutbench.analysis.wording import is_number


@dataclass(frozen=True)
class Check:
    """A score on stimuli that the model was not trained on, beside a trivial guess's."""

    name: str
    value: float
    baseline: float
    against: str  # the trivial guess, in words
    perfect: float | None  # what a model without error would score

    @property
    def gain(self) -> int | None:
        """The share of the guess's error that the model removes, in percent."""
        if self.perfect is None or self.baseline == self.perfect:
            return None
        return round(100 * (self.value - self.baseline) / (self.perfect - self.baseline))


def held_out(row: Row) -> list[Check]:
    stated = row.first.origin.get("held_out")
    if not isinstance(stated, dict):
        return []
    checks = []
    for name, check in stated.items():
        if isinstance(check, dict) and is_number(check.get("value")) and is_number(check.get("baseline")):
            against = str(check.get("against", "a trivial guess"))
            perfect = check["perfect"] if is_number(check.get("perfect")) else None
            checks.append(Check(name, check["value"], check["baseline"], against, perfect))
    return checks


def learnt(rows: Iterable[Row]) -> str:
    """Checks that state no perfect score are left to the row's page."""
    gains = []
    remarks = []
    for row in rows:
        remark = row.first.origin.get("remark")
        if remark and not row.is_control:
            remarks.append(str(remark))
        gains += [check.gain for check in held_out(row) if check.gain is not None]
    return " ".join([_verdict(gains), *dict.fromkeys(remarks)]).strip()


def _verdict(gains: list[int]) -> str:
    if not gains:
        return ""
    wins = sum(gain > 0 for gain in gains)
    if wins == 0:
        return "Trained here, and no better than trivial guesses."
    if wins < len(gains):
        return f"Trained here: beats trivial guesses in {wins} of {len(gains)} checks."
    span = "\N{EN DASH}".join(map(str, sorted({min(gains), max(gains)})))
    return f"Trained here: {span}% less error than trivial guesses."
