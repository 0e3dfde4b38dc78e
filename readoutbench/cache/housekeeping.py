"""Listing and pruning the cache."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from readoutbench.cache import SEAL, cache_root, seal_path
from readoutbench.cache.drafts import DRAFT, clear_abandoned
from readoutbench.errors import unknown
from readoutbench.settings import several

# Kinds whose files carry no seal, with about how many seconds one takes to make.
UNSEALED = {"frames": 0.015, "digests": 0.1, "shards": 0.0, "sweeps": 0.0}
# Training again gives the same weights only on the same machine and libraries.
KEPT_UNLESS_NAMED = ("weights",)
KEY = re.compile("[0-9a-f]{32}")
# A younger draft may belong to a run in progress on another machine.
ABANDONED_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Holding:
    """The cache's files of one kind, and the seconds that they took to make."""

    kind: str
    files: int
    bytes: int
    seconds: float


def _files() -> dict[str, list[Path]]:
    """Only files that this product wrote, even if the cache is a folder that also holds others."""
    folders = [path for path in sorted(cache_root().glob("*")) if path.is_dir() and not path.is_symlink()]
    found = {
        folder.name: [
            path
            for path in folder.rglob("*")
            if path.suffix != SEAL
            and path.is_file()
            and (KEY.search(str(path.relative_to(folder))) or seal_path(path).exists())
        ]
        for folder in folders
        if folder.name in UNSEALED or any(folder.glob(f"*{SEAL}"))
    }
    return {kind: paths for kind, paths in found.items() if paths}


def _holding(kind: str, paths: Sequence[Path]) -> Holding:
    size = 0
    seconds = UNSEALED.get(kind, 0) * len(paths)
    for path in paths:
        with suppress(OSError, ValueError, KeyError):
            size += path.stat().st_size
            seconds += json.loads(seal_path(path).read_bytes())["seconds"]
    return Holding(kind, len(paths), size, seconds)


def list_cache() -> list[Holding]:
    """What the cache holds, by kind."""
    return [_holding(kind, paths) for kind, paths in _files().items()]


def prune_cache(
    kinds: str | Sequence[str] = (), older_than: float = 0, dry_run: bool = False
) -> list[Holding]:
    """Remove files made at least `older_than` days ago. Trained weights go only if their kind is named."""
    if not dry_run:
        clear_abandoned(cache_root())
    found = _files()
    for kind in several(kinds):
        if kind not in found:
            raise unknown("kind of cached file", kind, found or ["none, as the cache is empty"])
    now = time.time()
    removed = []
    for kind in several(kinds) or [kind for kind in found if kind not in KEPT_UNLESS_NAMED]:
        old = [
            path
            for path in found[kind]
            if now - path.stat().st_mtime
            >= max(older_than * 86400, ABANDONED_SECONDS * path.name.startswith(DRAFT))
        ]
        removed.append(_holding(kind, old))
        for path in () if dry_run else old:
            seal_path(path).unlink(missing_ok=True)
            path.unlink(missing_ok=True)
    return removed
