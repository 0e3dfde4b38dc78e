"""Downloads that resume, and appear only when they are whole and right."""

from __future__ import annotations

import hashlib
import math
import shutil
from collections.abc import Sequence
from pathlib import Path

from readoutbench.cache import data_root, file_lock
from readoutbench.errors import UserError, some
from readoutbench.progress import progress

CHUNK_BYTES = 2**16
TIMEOUT_SECONDS = 30
# A transfer that breaks is taken up again for as long as each attempt gets further, up to this many times.
ATTEMPTS = 20


def _fault(path: Path, checksum: str | None, size: int | None) -> str | None:
    """What is wrong with a file, if anything."""
    found = path.stat().st_size
    if size is not None and found != size:
        return f"it has {found:,} bytes, not {size:,}"
    if checksum:
        algorithm, _, expected = checksum.partition(":")
        with path.open("rb") as stream:
            actual = hashlib.file_digest(stream, lambda: hashlib.new(algorithm, usedforsecurity=False))
        if actual.hexdigest() != expected.lower():
            return f"its {algorithm} checksum is {actual.hexdigest()}, not {expected}"
    return None


def _transfer(url: str, part: Path, version: Path, title: str, size: int | None) -> None:
    """Bring `part` up to the whole file. `version` keeps the server's name for the copy that it came from."""
    import requests

    have = part.stat().st_size
    headers = {"Accept-Encoding": "identity"}
    if have:
        headers["Range"] = f"bytes={have}-"
        known = version.read_text() if version.exists() else ""
        if known:
            headers["If-Range"] = known  # a file that has changed is then sent from its start
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        extent = response.headers.get("Content-Range", "")
        if have and response.status_code == 416 and extent == f"bytes */{have}":
            return
        if have and response.status_code in (206, 416) and not extent.startswith(f"bytes {have}-"):
            part.write_bytes(b"")
            return _transfer(url, part, version, title, size)
        response.raise_for_status()
        have = have if response.status_code == 206 else 0
        coming = int(response.headers.get("Content-Length") or 0)
        free = shutil.disk_usage(part.parent).free
        if coming > free:
            raise UserError(
                f"{title} needs {coming / 1e9:.1f} GB more, and {part.parent} has {free / 1e9:.1f} GB free. "
                "Make room, or set READOUTBENCH_DATA to a folder on a larger disk."
            )
        version.write_text(response.headers.get("ETag") or response.headers.get("Last-Modified", ""))
        megabytes = math.ceil(coming / 1e6)
        with part.open("ab" if have else "wb") as stream, progress(f"{title} (MB)", megabytes) as advance:
            for chunk in response.iter_content(CHUNK_BYTES):
                stream.write(chunk)
                advance((have + len(chunk)) // 10**6 - have // 10**6)
                have += len(chunk)
                if size is not None and have > size:
                    return


def _fetch(url: str, path: Path, checksum: str | None, size: int | None) -> None:
    import requests

    part = path.with_name(f".{path.name}.part")
    version = path.with_name(f".{path.name}.version")
    part.touch()
    for attempts_left in reversed(range(ATTEMPTS)):
        before = part.stat().st_size
        try:
            _transfer(url, part, version, path.name, size)
            break
        except requests.RequestException as error:
            have = part.stat().st_size
            if attempts_left and have > before:
                continue
            if not have:
                part.unlink()
            if isinstance(error, requests.HTTPError) and error.response is not None:
                cause = f"the server answered {error.response.status_code}"
            else:
                cause = f"the connection failed after {have:,} bytes" if have else "there is no connection"
            raise UserError(
                f"Cannot download {url}: {cause}. Run again to resume, or put the file at {path} by hand."
            ) from None
    version.unlink(missing_ok=True)
    fault = _fault(part, checksum, size)
    if fault:
        part.unlink()
        raise UserError(
            f"{url} did not give the expected file: {fault}. Try again, or put the file at {path} by hand."
        )
    part.replace(path)


def download(url: str, path: str | Path, checksum: str | None = None, size: int | None = None) -> Path:
    """Make sure that `path` holds the file at `url`. One that is already there is checked and kept.

    `checksum` is `md5:HEX` or `sha256:HEX`, and `size` is in bytes.
    """
    path = Path(path)
    if not path.exists():
        try:
            # Beside the file, since people with separate caches share one data folder.
            with file_lock(path.with_name(f".{path.name}.lock")):
                if not path.exists():
                    _fetch(url, path, checksum, size)
                    return path
        except OSError as error:
            raise UserError(
                f"Cannot write {path}: {error.strerror}. Set READOUTBENCH_DATA to a writable folder, "
                f"or put {url} there by hand."
            ) from None
    fault = _fault(path, checksum, size)
    if fault:
        raise UserError(f"{path} is not the expected file: {fault}. Move it away to download it again.")
    return path


def refuse_lacking(name: str, lacking: Sequence[object]) -> None:
    """Refuse a fetched dataset whose folder lacks these files."""
    if lacking:
        raise UserError(
            f"{data_root() / name} lacks {some(lacking, 3)}. Run `readoutbench data fetch {name}`, "
            "or set READOUTBENCH_DATA to the folder that holds it."
        )
