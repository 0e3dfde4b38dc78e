"""Keys for the code that shapes a cached file: a module, and everything of ours that it imports."""

from __future__ import annotations

import hashlib
import re
import sys
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from importlib import util
from pathlib import Path

from readoutbench import IMPORTED_AT

# They hold types, messages and plumbing. Settings enter a key by their values.
SHAPE_NOTHING = re.compile(
    r"readoutbench(\.(adapting|cache|errors|prefetch|progress|protocols|results|settings|tokens))?"
)
IMPORT = re.compile(rb"^ *from ([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


@dataclass(frozen=True)
class _Code:
    digest: str
    imports: tuple[str, ...]  # modules, and names that may be modules


# By module: the record of its loading, which a reload replaces, and its code then.
_loaded: dict[str, tuple[object, _Code]] = {}


@cache
def _read(path: Path, _changed: float) -> _Code:
    text = path.read_bytes()
    imports = [
        name.decode()
        for module, members in IMPORT.findall(text)
        for name in (module, *(module + b"." + member for member in re.findall(rb"\w+", members)))
    ]
    return _Code(hashlib.sha256(text).hexdigest(), tuple(imports))


def _code(name: str, path: Path) -> _Code:
    """What runs under this name in this process, which need not be what is on disk now."""
    spec = getattr(sys.modules.get(name), "__spec__", None)
    if name in _loaded and _loaded[name][0] is spec:
        return _loaded[name][1]
    changed = path.stat().st_ctime
    code = _read(path, changed)
    if spec is not None:
        # A file that changed while this process ran may have been loaded before that, or after.
        code = replace(code, digest=uuid.uuid4().hex) if changed > IMPORTED_AT else code
        _loaded[name] = spec, code
    return code


def _file(name: str) -> Path | None:
    """A module's source, found without importing anything."""
    top, *rest = name.split(".")
    spec = util.find_spec(top)
    if not rest:
        return Path(spec.origin) if spec and spec.origin else None
    places = [Path(folder, *rest) for folder in (spec and spec.submodule_search_locations) or ()]
    files = (file for place in places for file in (place / "__init__.py", place.with_suffix(".py")))
    return next(filter(Path.is_file, files), None)


def _members(name: str) -> Iterator[tuple[str, Path]]:
    """A module, or every module of a package."""
    file = _file(name)
    assert file, name
    yield name, file
    if file.name != "__init__.py":
        return
    for member in file.parent.rglob("*.py"):
        parts = member.relative_to(file.parent).with_suffix("").parts
        yield ".".join([name, *parts]).removesuffix(".__init__"), member


def package_of(name: str) -> str:
    """The package that holds a module, or the module itself if it stands alone or is one."""
    file = _file(name)
    parent = name.rpartition(".")[0]
    return parent if file and file.name != "__init__.py" and parent and _file(parent) else name


def code_digest(*modules: str) -> str:
    """A key for modules or whole packages, with what they import from their own package or from ours."""
    waiting = [member for name in modules for member in _members(name)]
    homes = {"readoutbench", *(name.partition(".")[0] for name in modules)}
    seen = {name for name, _ in waiting}
    digests = {}
    while waiting:
        name, file = waiting.pop()
        code = _code(name, file)
        digests[name] = code.digest
        for other in set(code.imports) - seen:
            seen.add(other)
            followed = other.partition(".")[0] in homes and not SHAPE_NOTHING.fullmatch(other)
            found = _file(other) if followed and other != __name__ else None
            if found:
                waiting.append((other, found))
    return hashlib.sha256(repr(sorted(digests.items())).encode()).hexdigest()[:32]
