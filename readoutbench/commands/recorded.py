"""What a result says was run, made ready to run again. A result is data, so it cannot have code run."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from readoutbench.errors import UserError
from readoutbench.results import Result

PARTS = ("rep", "task", "readout", "data")  # those that may be a live object, or FILE.py:FUNCTION
PYTHON_FILE = re.compile(r"\.py(:[^:]*)?\Z")


def recorded(
    result: Result, given: Mapping[str, Any], run_code: bool, needed: Iterable[str] = PARTS
) -> dict[str, Any]:
    """The run's `rep`, `task`, `readout` and settings, with whatever is `given` in their place.

    Raises `UserError` if a `needed` part was a live object or, without `run_code`, is a Python file.
    """
    run = result.run
    found = run.settings | {"rep": run.rep, "task": run.task or None}
    if run.action == "run":
        found["readout"] = run.readout
    given = {name: value for name, value in given.items() if value is not None and value != {}}
    for part in needed:
        if part in given or part not in found:
            continue
        if found[part] is None:
            raise UserError(
                f"Its {part} was a live Python object, which a result cannot hold; "
                f"from Python, pass it again as {part}=."
            )
        if PYTHON_FILE.search(str(found[part])) and not run_code:
            raise UserError(
                f"Its {part} is {found[part]}, and a Python file can do anything; "
                "read the file, then allow it with --run-code (in Python, run_code=True)."
            )
    return found | given
