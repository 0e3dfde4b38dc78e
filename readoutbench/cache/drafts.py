"""Clearing the drafts that killed runs leave in the cache.

While a draft is written, a note holds its path and its writer holds the note's lock. The system frees the
lock of a process that is killed, so a note whose lock is free belongs to nobody.
"""

from __future__ import annotations

import hashlib
import os
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

DRAFT = ".draft-"
NO_LOCK = (OSError, NotImplementedError)  # it is held, or the disk has none


def _notes(root: Path) -> Path:
    """A folder for each machine, since on some shared disks one cannot see another's locks."""
    return root / "drafts" / hashlib.sha256(platform.node().encode()).hexdigest()[:12]


@contextmanager
def _holding(note: Path) -> Iterator[None]:
    """Hold the note's lock, and then remove both."""
    from filelock import FileLock

    lock = note.with_suffix(".lock")
    with FileLock(lock, timeout=0):
        try:
            yield
        finally:
            note.unlink(missing_ok=True)
    with suppress(OSError):
        lock.unlink()


def clear_abandoned(root: Path) -> None:
    """Remove the drafts of this machine's killed runs."""
    for note in _notes(root).glob("*.path"):
        with suppress(*NO_LOCK), _holding(note):
            draft = root / os.fsdecode(note.read_bytes())
            if draft.name.startswith(DRAFT):
                draft.unlink(missing_ok=True)


_clear_once = cache(clear_abandoned)


@contextmanager
def watched(draft: Path, root: Path) -> Iterator[None]:
    """If this process is killed in the block, the next one that writes to the cache removes the draft."""
    with ExitStack() as held:
        if draft.is_relative_to(root):
            _clear_once(root)
            note = _notes(root) / f"{draft.stem.removeprefix(DRAFT)}.path"
            with suppress(*NO_LOCK):
                held.enter_context(_holding(note))
                note.write_bytes(os.fsencode(draft.relative_to(root)))
        yield
