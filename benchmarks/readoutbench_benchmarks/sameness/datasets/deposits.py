"""Getting the files of a published experiment."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from readoutbench.errors import UserError
from readoutbench.files.downloads import download


class Download(NamedTuple):
    name: str
    url: str
    checksum: str
    size: int


def fetch_all(downloads: Iterable[Download], folder: Path) -> None:
    """Download each file, or check the one that is there. Someone who is offline hears of them all."""
    faults = []
    for one in dict.fromkeys(downloads):
        try:
            download(one.url, folder / one.name, one.checksum, one.size)
        except UserError as fault:
            faults.append(str(fault))
    if faults:
        raise UserError(" ".join(faults))
