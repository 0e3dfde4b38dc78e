"""Finding result files, and refusing those that a board cannot trust."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from readoutbench.comparison import disagreement
from readoutbench.errors import UserError
from readoutbench.leaderboard.rows import natural
from readoutbench.leaderboard.tables import shared_columns
from readoutbench.results import Result, load_result

SITE_DATA = "leaderboard.json"

Source = str | Path | Result


def collect(sources: Source | Iterable[Source]) -> list[Result]:
    """The results given, and those in the files and folders given. Every damaged file is named."""
    results = []
    problems = []
    for source in expand(sources):
        try:
            results.append(checked(source))
        except UserError as error:
            problems.append(str(error))
    if problems:
        more = f" {len(problems) - 10} more files are damaged." if len(problems) > 10 else ""
        raise UserError(f"{' '.join(problems[:10])}{more} Replace or remove what is named, and try again.")
    if not results:
        raise UserError("There are no results; `readoutbench run` makes them.")
    return results


def expand(sources: Source | Iterable[Source]) -> Iterator[Path | Result]:
    """The results and files given, with each folder's files in natural order."""
    for source in [sources] if isinstance(sources, Source) else sources:
        if isinstance(source, Result):
            yield source
        elif not isinstance(source, str | Path):
            yield from expand(source)
        elif (path := Path(source)).is_dir():
            files = [
                file for file in sorted(path.rglob("*"), key=natural) if _is_result(file.relative_to(path))
            ]
            if not files:
                raise UserError(f"{path} holds no result files (.json); `readoutbench run` makes them.")
            yield from files
        elif path.exists():
            yield path
        else:
            raise UserError(f"{path} does not exist; name result files, or folders that hold them.")


def folders_of(sources: Iterable[Path | Result]) -> list[Path]:
    return list(dict.fromkeys(source.parent for source in sources if isinstance(source, Path)))


def _is_result(path: Path) -> bool:
    hidden = any(part.startswith(".") for part in path.parts)
    return path.suffix.lower() == ".json" and path.name != SITE_DATA and not hidden


def checked(source: Source) -> Result:
    """One result, which agrees with itself."""
    if not isinstance(source, Source):
        raise UserError(f"Give one result or the path of its file, not a {type(source).__name__}.")
    result = source if isinstance(source, Result) else load_result(source)
    name = f"The result of {result.rep}" if source is result else source

    def damaged(cause: str) -> UserError:
        return UserError(f"{name} is a damaged result file ({cause}).")

    statistic = result.statistic
    items = result.items
    numbers = {"prediction", "decision", "human", statistic.where, *statistic.covariates}
    numbers.add(statistic.against if statistic.kind == "correlation" else "label")
    for column, values in items.items():
        allowed = {bool, int, float, type(None)} | (set() if column in numbers else {str})
        if (column in numbers or column in shared_columns(statistic)) and set(map(type, values)) - allowed:
            raise damaged(f"the column {column} holds values of the wrong type")
    if not items["id"] or len(set(items["id"])) != len(items["id"]):
        raise damaged("its item ids are missing or repeated")
    if cause := disagreement(result, result.headline, statistic):
        raise damaged(cause)
    return result
