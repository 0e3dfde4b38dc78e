"""Unpacking zip and tar.gz archives into one folder, and nowhere else."""

from __future__ import annotations

import gzip
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import IO

from readoutbench.errors import UserError
from readoutbench.files.folders import drafted_folder, existing_file
from readoutbench.progress import progress

MAX_BYTES = 4 * 10**12
MAX_MEMBERS = 1_000_000
# An archive may grow to this many times its size, plus the allowance.
MAX_RATIO = 100
ALLOWANCE_BYTES = 64 * 2**20
BLOCK_BYTES = 4096  # what even an empty file costs on disk
CHUNK_BYTES = 2**20


class _Refused(Exception):
    """The message says what the archive does wrong."""


class _Gzip(gzip.GzipFile):
    def read(self, size: int | None = -1) -> bytes:
        # tarfile reads an extended header in one piece, however long it claims to be.
        if size is None or not 0 <= size <= CHUNK_BYTES:
            raise _Refused("has a header of impossible length")
        return super().read(size)


class _Budget:
    """Refuses an archive as soon as its declared sizes pass a limit, before those bytes are written."""

    def __init__(self, archive: Path, folder: Path) -> None:
        self.limit = min(MAX_BYTES, MAX_RATIO * archive.stat().st_size + ALLOWANCE_BYTES)
        self.free = shutil.disk_usage(folder).free
        self.bytes = self.members = 0

    def spend(self, size: int) -> None:
        self.bytes += max(size, BLOCK_BYTES)
        self.members += 1
        if self.bytes > self.limit or self.members > MAX_MEMBERS:
            raise _Refused(f"expands past the limit of {self.limit:,} bytes or {MAX_MEMBERS:,} files")
        if self.bytes > self.free:
            raise OSError(0, f"it needs more than the {self.free / 1e9:.1f} GB that are free")


def _zip_files(stream: IO[bytes], budget: _Budget) -> Iterator[tuple[str, IO[bytes]]]:
    with zipfile.ZipFile(stream) as archive:
        for member in archive.infolist():
            budget.spend(member.file_size)
            if stat.S_ISLNK(member.external_attr >> 16):
                raise _Refused(f"holds a link, {member.filename!r}")
            # Python inflates the other methods without bound.
            if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise _Refused("is encrypted, or is compressed by a method other than deflate")
        for member in archive.infolist():
            if not member.filename.endswith(("/", "\\")):
                yield member.filename, archive.open(member)


def _tar_files(stream: IO[bytes], budget: _Budget) -> Iterator[tuple[str, IO[bytes]]]:
    with _Gzip(fileobj=stream) as inflated, tarfile.open(fileobj=inflated, mode="r:") as archive:
        for member in archive:
            budget.spend(member.size + member.offset_data - member.offset)
            if member.isfile() and (content := archive.extractfile(member)):
                yield member.name, content
            elif not member.isdir():
                raise _Refused(f"holds a link or a device, {member.name!r}")
        while rest := inflated.read(CHUNK_BYTES):  # gzip's checksum comes last
            budget.spend(len(rest))


def _inside(folder: Path, name: str) -> Path:
    # Windows' rules are the wider ones: both slashes separate, and a drive is a root.
    path = PureWindowsPath(name)
    if (
        path.anchor
        or ".." in path.parts
        or not path.parts
        or any(PureWindowsPath(p).drive for p in path.parts)
    ):
        raise _Refused(f"would write outside its folder, to {name!r}")
    return folder.joinpath(*path.parts)


def unpack(archive: str | Path, folder: str | Path) -> Path:
    """Unpack into `folder`, where nothing appears unless the whole archive is good.

    Files already in the folder are kept, and an archive that would change one is refused.
    """
    archive, folder = existing_file(archive), Path(folder)
    megabytes = archive.stat().st_size // 10**6 + 1
    try:
        with (
            archive.open("rb") as stream,
            drafted_folder(folder) as draft,
            progress(f"Unpacking {archive.name} (MB)", megabytes) as advance,
        ):
            files = _zip_files if stream.peek(2).startswith(b"PK") else _tar_files
            done = 0
            for name, content in files(stream, _Budget(archive, draft)):
                target = _inside(draft, name)
                target.parent.mkdir(parents=True, exist_ok=True)
                with content, target.open("wb") as copy:
                    shutil.copyfileobj(content, copy, CHUNK_BYTES)
                advance(-done + (done := stream.tell() // 10**6))
    except _Refused as cause:
        raise UserError(
            f"{archive} {cause}. Nothing was unpacked; if you trust it, unpack it by hand."
        ) from None
    except (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, RecursionError):
        raise UserError(
            f"{archive} is cut short, damaged, or not a zip or tar.gz archive. Delete it and fetch it again."
        ) from None
    except OSError as error:
        raise UserError(
            f"Cannot unpack {archive} into {folder}: {error.strerror}. Choose a writable folder with room."
        ) from None
    return folder
