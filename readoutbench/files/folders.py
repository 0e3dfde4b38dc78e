"""Finding files in users' folders, and adding to those folders without loss."""

from __future__ import annotations

import filecmp
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from readoutbench.cache import DRAFT, cache_root, digest, locked
from readoutbench.errors import UserError


def _is_litter(name: str) -> bool:
    """Hidden files, and what macOS and Excel leave beside real ones."""
    return name.startswith((".", "~$")) or name == "__MACOSX"


def _unreadable(error: OSError) -> None:
    raise UserError(
        f"Cannot list the folder {error.filename}: {error.strerror}. Check its path and permissions."
    )


def find_files(folder: str | Path, suffixes: Iterable[str]) -> list[Path]:
    """The files at any depth whose names end in one of `suffixes`, in any case, sorted.

    Links to folders are followed, each folder once.
    """
    endings = tuple(suffix.lower() for suffix in ([suffixes] if isinstance(suffixes, str) else suffixes))
    found: list[Path] = []
    visited = set()
    for parent, folders, names in os.walk(folder, onerror=_unreadable, followlinks=True):
        real = Path(parent).resolve()
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not _is_litter(name))
        found += (
            Path(parent, name) for name in names if name.lower().endswith(endings) and not _is_litter(name)
        )
    return sorted(found)


def existing_file(path: str | Path) -> Path:
    """The path, which must be that of an ordinary file."""
    path = Path(path)
    if not path.is_file():
        cause = "is not an ordinary file" if path.exists() else "does not exist"
        raise UserError(f"{path} {cause}. Check the name and the folder.")
    return path


def _moves(draft: Path, target: Path) -> Iterator[tuple[Path, Path]]:
    """The fewest renames that give `target` everything in `draft`."""
    if not os.path.lexists(target):
        yield draft, target
    elif draft.is_dir() and target.is_dir():
        for child in sorted(draft.iterdir()):
            yield from _moves(child, target / child.name)
    elif not (draft.is_file() and target.is_file() and filecmp.cmp(draft, target, shallow=False)):
        raise UserError(
            f"{target} already exists, with other content. Move it away, or choose another place."
        )


@contextmanager
def drafted_folder(folder: Path) -> Iterator[Path]:
    """Yield an empty folder to fill. If the block succeeds, its content joins that of `folder`.

    A new folder appears in one step. Nothing is added to an old one if any of its files would change.
    """
    # One name for each cache, whose lock guards it, so that a run clears what a killed one left.
    key = digest(str(folder.resolve()), str(cache_root()))
    with locked(key):
        # An existing folder may be a mount point, or the only writable place.
        draft = (folder if folder.is_dir() else folder.parent) / f"{DRAFT}{key}"
        for stale in (folder, folder.parent):
            shutil.rmtree(stale / draft.name, ignore_errors=True)
        draft.mkdir(parents=True)
        try:
            yield draft
            for source, target in list(_moves(draft, folder)):
                source.rename(target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
