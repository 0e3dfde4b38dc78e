"""What a model that was trained here has learnt, in a sentence to stand beside its scores."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from readoutbench.leaderboard.rows import Row, is_number, origin

ERROR = re.compile(r"(^|_)(r?mse|mae|error|loss)($|_)")
SHARE = re.compile(r"(^|_)(r2|accuracy|auc)($|_)")  # one minus these is an error


def held_out(row: Row) -> Iterator[tuple[str, float, float, str]]:
    """Each check of the model's training: its name, the model's score, a trivial guess's, and that guess."""
    checks = origin(row.first).get("held_out")
    for name, check in checks.items() if isinstance(checks, dict) else ():
        if isinstance(check, dict) and is_number(check.get("value")) and is_number(check.get("baseline")):
            yield name, check["value"], check["baseline"], str(check.get("against", "a trivial guess"))


def learnt(rows: Iterable[Row]) -> str:
    """Checks whose names do not say which way is better are left to the row's page."""
    gains = []
    remarks = []
    for row in rows:
        if not row.is_control and (remark := origin(row.first).get("remark")):
            remarks.append(str(remark))
        for name, value, baseline, _ in held_out(row):
            ours, theirs = (value, baseline) if ERROR.search(name) else (1 - value, 1 - baseline)
            if (ERROR.search(name) or SHARE.search(name)) and theirs > 0:
                gains.append(round(100 * (1 - ours / theirs)))
    if not gains:
        verdict = ""
    elif max(gains) <= 0:
        verdict = "Trained here, and no better than trivial guesses."
    elif min(gains) <= 0:
        verdict = (
            f"Trained here: beats trivial guesses in {sum(g > 0 for g in gains)} of {len(gains)} checks."
        )
    else:
        span = "\N{EN DASH}".join(map(str, sorted({min(gains), max(gains)})))
        verdict = f"Trained here: {span}% less error than trivial guesses."
    return " ".join([verdict, *dict.fromkeys(remarks)]).strip()
