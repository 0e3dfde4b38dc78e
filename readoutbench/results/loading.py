"""Reading a result file of any released format."""

from __future__ import annotations

import json
from pathlib import Path

from pydantic import ValidationError

from readoutbench.errors import UserError
from readoutbench.results.migration import upgrade
from readoutbench.results.result import FORMAT, Result

MAX_BYTES = 200 * 2**20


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
        return Result.model_validate(upgrade(record))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "record"
        raise UserError(f"{path} is a damaged result file ({place}: {first['msg']}).") from error
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise UserError(f"{path} cannot be read as a result file: {error}.") from error
