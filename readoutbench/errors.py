"""The one error type for mistakes that users can mend, and the wording its messages share."""

import errno
import os
import re
from collections.abc import Iterable
from difflib import get_close_matches

NO_MEMORY = re.compile("out of memory|can't allocate memory")


class UserError(Exception):
    """The message names the thing, the cause and the fix, on one line."""


class Unsuited(UserError):
    """The model cannot take this dataset. `--task all` passes over it, where any other run stops."""


def some(names: Iterable[object], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    listed = [str(name) for name in names]
    more = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + more


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a name that is not among the known ones, with the nearest of them."""
    choices = list(known)
    nearest = get_close_matches(name.lower(), choices, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return UserError(f"Unknown {kind} {name!r}.{hint} Choose from: {some(choices, 12)}.")


def explain(error: BaseException) -> str | None:
    """One line for a failure that is the user's or the machine's, and None for a fault of ours."""
    if isinstance(error, UserError):
        return " ".join(str(error).split())
    # Torch reports its allocators' failures as RuntimeError.
    if isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and NO_MEMORY.search(str(error))):
        return "Out of memory. Try a smaller --size or --grid, or a --device with more memory."
    # HDF5, torch and safetensors report a full disk in their own types, with the system's words.
    full = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    if getattr(error, "errno", None) in full or any(os.strerror(code) in str(error) for code in full):
        return (
            "The disk is full. Free some space (see `readoutbench cache prune`) or point READOUTBENCH_CACHE "
            "at a larger disk, then run again: finished work is kept."
        )
    if isinstance(error, OSError) and error.errno and error.filename:
        locked = error.errno in (errno.EACCES, errno.EPERM, errno.EROFS)
        fix = " Check its permissions; READOUTBENCH_CACHE and --out must be writable." if locked else ""
        return f"{error.filename}: {os.strerror(error.errno)}.{fix}"
    return explain(error.__context__) if isinstance(error.__context__, OSError) else None
