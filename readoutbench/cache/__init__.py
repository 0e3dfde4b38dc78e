"""Content keys, and files that appear whole or not at all."""

from __future__ import annotations

import errno
import hashlib
import json
import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import platformdirs

from readoutbench.cache.drafts import DRAFT, watched

# Hashing anything smaller takes less time than remembering that it was done.
REMEMBER_ABOVE_BYTES = 8 * 2**20
SEAL = ".seal"


def cache_root() -> Path:
    """Where everything that can be rebuilt is kept."""
    return Path(
        os.environ.get("READOUTBENCH_CACHE") or platformdirs.user_cache_dir("readoutbench")
    ).expanduser()


def data_root() -> Path:
    """Where downloads are kept, one folder for each dataset. It may be read-only."""
    return Path(
        os.environ.get("READOUTBENCH_DATA") or platformdirs.user_data_dir("readoutbench")
    ).expanduser()


def digest(*parts: object) -> str:
    """A key for values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def _hash_bytes(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def file_digest(path: str | Path) -> str:
    """The SHA-256 of a file. That of a large file is remembered until the file changes."""
    path = Path(path).resolve()
    stat = path.stat()
    if stat.st_size < REMEMBER_ABOVE_BYTES:
        return _hash_bytes(path)
    note = cache_root() / "digests" / digest(str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    with suppress(OSError):
        remembered = note.read_text(errors="replace")
        if len(remembered) == 64:
            return remembered
    found = _hash_bytes(path)
    with suppress(OSError), atomic(note) as draft:
        draft.write_text(found)
    return found


@cache
def package_version(name: str) -> str | None:
    """The installed version of a distribution, found without importing it."""
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a draft to write, with the same suffix, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{DRAFT}{uuid.uuid4().hex}{path.suffix}")
    with watched(draft, cache_root()):
        try:
            yield draft
            draft.replace(path)
        finally:
            with suppress(OSError):
                draft.unlink()


def seal_path(path: Path) -> Path:
    return path.with_name(path.name + SEAL)


def is_whole(path: Path) -> bool:
    """Whether a cached file is there, with the bytes that were written."""
    try:
        return bool(json.loads(seal_path(path).read_bytes())["sha256"] == file_digest(path))
    except (OSError, ValueError, KeyError, TypeError):
        return False


@contextmanager
def sealed(path: Path, started: float | None = None) -> Iterator[Path]:
    """Like `atomic`, and records the file's checksum and the seconds it took since `started`."""
    started = started or time.monotonic()
    with atomic(path) as draft:
        yield draft
    seal = {"sha256": file_digest(path), "seconds": round(time.monotonic() - started, 2)}
    with atomic(seal_path(path)) as draft:
        draft.write_text(json.dumps(seal))


@contextmanager
def file_lock(path: Path) -> Iterator[None]:
    """Hold off other processes that would make the same thing. A killed holder frees the lock.

    On a disk that has no locks, work may be done twice, and its files still appear whole.
    """
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        try:
            held.enter_context(FileLock(path))
        except (OSError, NotImplementedError) as error:
            if isinstance(error, OSError) and error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP):
                raise
        yield


def locked(key: str) -> AbstractContextManager[None]:
    return file_lock(cache_root() / "locks" / f"{key}.lock")


def cached_file(kind: str, name: str, write: Callable[[Path], object], again: bool = False) -> Path:
    """The cache's `kind/name`, which `write(draft)` makes if it is missing or damaged, or `again`."""
    path = cache_root() / kind / name
    if again or not is_whole(path):
        with locked(digest(kind, name)):
            if again or not is_whole(path):
                with sealed(path) as draft:
                    write(draft)
    return path
