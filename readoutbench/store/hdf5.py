"""Opening other people's HDF5 files so that they cannot pull in further files."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from readoutbench.errors import UserError


@contextmanager
def open_plain(path: str | Path) -> Iterator[h5py.File]:
    """Open for reading. HDF5's own locks fail on shared disks, and files here never change in place."""
    if not Path(path).is_file():
        raise UserError(f"{path} does not exist, or is not a file.")
    try:
        file = h5py.File(path, "r", locking=False)
    except OSError as error:
        raise UserError(f"{path} is not a whole HDF5 file: {error}") from error
    with file:
        yield file


def member(group: h5py.Group, name: str) -> Any:
    """The group or dataset at `name`, or None. Links and data held outside the file are refused."""
    node = group
    for part in name.strip("/").split("/"):
        link = node.get(part, getlink=True) if isinstance(node, h5py.Group) else None
        if link is None:
            return None
        if not isinstance(link, h5py.HardLink):
            raise UserError(f"{group.file.filename}: {name!r} is an HDF5 link; store the data itself there.")
        node = node[part]
    if isinstance(node, h5py.Dataset) and (node.is_virtual or node.external):
        raise UserError(f"{group.file.filename}: {name!r} is kept in other files; store it in this one.")
    return node
