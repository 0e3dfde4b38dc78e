"""The content of a file or folder that a model names, as part of its key."""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from readoutbench.cache import cache_root, file_digest

MOST_FILES = 10_000
# Separators, and the values of a representation's `needs`.
NO_PATHS = ("", ".", "..", "/", "~", "images", "clips", "scenes")


def _files(folder: str) -> Iterator[Path]:
    """Without hidden folders, or those that Python and readoutbench write to during a run."""
    written = {cache_root().resolve(), Path("results").resolve()}
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith((".", "__pycache__")) and Path(parent, name).resolve() not in written
        )
        yield from filter(Path.is_file, (Path(parent, name) for name in sorted(names)))


def named_content(name: str | Path) -> object:
    """The digests of what lies at this path, whatever its suffix, or None if nothing does."""
    if name in NO_PATHS or "\0" in str(name):
        return None
    path = os.path.expanduser(name)  # noqa: PTH111 (pathlib raises for an unknown user)
    if not os.path.isdir(path):  # noqa: PTH112 (and for a long name)
        return file_digest(path) if os.path.isfile(path) else None  # noqa: PTH113
    files = list(islice(_files(path), MOST_FILES + 1))
    if len(files) > MOST_FILES:
        raise ValueError(f"it names the folder {name}, which holds over {MOST_FILES:,} files")
    return [(str(file.relative_to(path)), file_digest(file)) for file in files]
