"""Finding result files, and refusing those that cannot be trusted."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from readoutbench.analysis.items import shared_columns
from readoutbench.analysis.wording import natural
from readoutbench.comparison import disagreement
from readoutbench.errors import UserError
from readoutbench.results import Result, load_result

SITE_DATA = "leaderboard.json"  # a site may be built inside a folder of results, and this file is no result
MOST_NAMED = 10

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
        named = problems[:MOST_NAMED]
        if len(problems) > MOST_NAMED:
            named.append(f"{len(problems) - MOST_NAMED} more files are damaged.")
        raise UserError(f"{' '.join(named)} Replace or remove what is named, and try again.")
    if not results:
        raise UserError("There are no results; `readoutbench run` makes them.")
    return results


def expand(sources: Source | Iterable[Source]) -> Iterator[Path | Result]:
    """The results and files given, with each folder's files in natural order."""
    for source in [sources] if isinstance(sources, Source) else sources:
        if isinstance(source, Result):
            yield source
        elif isinstance(source, str | Path):
            yield from _files(Path(source))
        else:
            yield from expand(source)


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise UserError(f"{path} does not exist; name result files, or folders that hold them.")
    if not path.is_dir():
        return [path]
    files = [file for file in path.rglob("*") if _is_result(file.relative_to(path))]
    if not files:
        raise UserError(f"{path} holds no result files (.json); `readoutbench run` makes them.")
    return sorted(files, key=natural)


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
    cause = _damage(result)
    if cause:
        name = f"The result of {result.rep}" if source is result else source
        raise UserError(f"{name} is a damaged result file ({cause}).")
    return result


def _damage(result: Result) -> str | None:
    statistic = result.statistic
    numeric = {"prediction", "human", statistic.where, *statistic.covariates}
    shared = shared_columns(statistic)
    for column, values in result.items.items():
        if column not in numeric and column not in shared:
            continue
        allowed = {bool, int, float, type(None)}
        if column not in numeric:
            allowed.add(str)
        if set(map(type, values)) - allowed:
            return f"the column {column} holds values of the wrong type"
    ids = result.items["id"]
    if not ids or len(set(ids)) != len(ids):
        return "its item ids are missing or repeated"
    try:
        return disagreement(result, result.headline, statistic)
    except (TypeError, ValueError):
        return f"a column that {result.headline} follows from holds values of the wrong type"
