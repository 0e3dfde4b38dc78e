"""Unpacking zip and tar.gz archives. The libraries write the files; the limits are ours."""

from __future__ import annotations

import gzip
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path, PureWindowsPath

from readoutbench.errors import UserError
from readoutbench.files.folders import drafted_folder, existing_file
from readoutbench.progress import progress

MAX_BYTES = 4 * 10**12
MAX_MEMBERS = 1_000_000
# An archive may grow to this many times its size, plus the allowance.
MAX_RATIO = 100
ALLOWANCE_BYTES = 64 * 2**20
CHUNK_BYTES = 2**20
LEAST_FILE_BYTES = 4096  # what even an empty file takes on disk


class _Gzip(gzip.GzipFile):
    def read(self, size: int | None = -1) -> bytes:
        # tarfile reads an extended header in one piece, however long it claims to be.
        if size is None or not 0 <= size <= CHUNK_BYTES:
            raise tarfile.FilterError("it has a header of impossible length")
        return super().read(size)


def _inside(name: str) -> str:
    """The libraries would quietly move some of these. Windows' rules for paths are the wider ones."""
    path = PureWindowsPath(name)
    if path.anchor or ".." in path.parts:
        raise tarfile.FilterError(f"it would write outside its folder, to {name!r}")
    return path.as_posix()


def _extract(stream: BufferedReader, folder: Path) -> Iterator[int]:
    """Yield each member's size before it is written, so that the caller can stop in time."""
    if stream.peek(2).startswith(b"PK"):
        with zipfile.ZipFile(stream) as archive:
            for entry in archive.infolist():
                encrypted = entry.flag_bits & 1
                # zipfile inflates the other methods without bound.
                if encrypted or entry.compress_type > zipfile.ZIP_DEFLATED:
                    raise tarfile.FilterError("it is encrypted, or compressed by a method other than deflate")
                yield entry.file_size
                is_folder = entry.filename.endswith(("/", "\\"))
                entry.filename = _inside(entry.filename)
                if is_folder:
                    entry.filename += "/"
                archive.extract(entry, folder)
        return
    with _Gzip(fileobj=stream) as inflated, tarfile.open(fileobj=inflated, mode="r:") as tar:
        for member in tar:
            if not (member.isfile() or member.isdir()):
                raise tarfile.FilterError(f"it holds a link or a device, {member.name!r}")
            yield member.size + member.offset_data - member.offset
            member.name = _inside(member.name)
            tar.extract(member, folder, set_attrs=False, filter="data")
        while rest := inflated.read(CHUNK_BYTES):  # gzip's checksum comes last, and tarfile stops before it
            yield len(rest)


def unpack(archive: str | Path, folder: str | Path) -> Path:
    """Unpack into `folder`, where nothing appears unless the whole archive is good.

    Files already in the folder are kept, and an archive that would change one is refused.
    """
    archive = existing_file(archive)
    folder = Path(folder)
    limit = min(MAX_BYTES, MAX_RATIO * archive.stat().st_size + ALLOWANCE_BYTES)
    try:
        with (
            archive.open("rb") as stream,
            drafted_folder(folder) as draft,
            progress(f"Unpacking {archive.name} (MB)", archive.stat().st_size // 10**6 + 1) as advance,
        ):
            free = shutil.disk_usage(draft).free
            total = 0
            megabytes_shown = 0
            for count, size in enumerate(_extract(stream, draft), 1):
                total += max(size, LEAST_FILE_BYTES)
                if total > limit or count > MAX_MEMBERS:
                    raise tarfile.FilterError(f"it expands past {limit:,} bytes or {MAX_MEMBERS:,} files")
                if total > free:
                    raise OSError(0, f"it needs more than the {free / 1e9:.1f} GB that are free")
                megabytes_read = stream.tell() // 10**6
                advance(megabytes_read - megabytes_shown)
                megabytes_shown = megabytes_read
    except tarfile.FilterError as cause:
        raise UserError(f"{archive} was not unpacked: {cause}. If you trust it, unpack it by hand.") from None
    except (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, RecursionError):
        raise UserError(
            f"{archive} is cut short, damaged, or not a zip or tar.gz archive. Delete it and fetch it again."
        ) from None
    except OSError as error:
        raise UserError(
            f"Cannot unpack {archive} into {folder}: {error.strerror}. Choose a writable folder with room."
        ) from None
    return folder
