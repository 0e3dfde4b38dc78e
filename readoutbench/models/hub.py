"""Models on the Hugging Face hub or in a folder. What is downloaded is used without asking the hub."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from readoutbench.cache import file_digest
from readoutbench.errors import UserError
from readoutbench.progress import say

ANSWER_SECONDS = 10
TOO_MANY_REQUESTS = 429
ANNOUNCED_BYTES = 2**20  # a smaller download needs no message


@dataclass(frozen=True)
class _HubFile:
    name: str
    size: int  # in bytes


def _status(error: BaseException | None) -> int | None:
    """The HTTP status behind a failure, which the client may have wrapped in another."""
    if error is None:
        return None
    response = getattr(error, "response", None)
    return getattr(response, "status_code", None) or _status(error.__cause__)


def _about(url: str) -> Any:
    """A file's metadata. A busy hub is asked again, and a missing network is reported at once."""
    from huggingface_hub import get_hf_file_metadata

    try:
        return get_hf_file_metadata(url, timeout=ANSWER_SECONDS)
    except Exception as error:
        if (_status(error) or 0) < TOO_MANY_REQUESTS:
            raise
        say("The Hugging Face hub is busy; asking again.")
        return get_hf_file_metadata(url, timeout=ANSWER_SECONDS, retry_on_errors=True)


@dataclass(frozen=True)
class Repository:
    """`OWNER/NAME`, `OWNER/NAME@REVISION` or a folder."""

    name: str

    @property
    def folder(self) -> Path | None:
        path = Path(self.name).expanduser()
        return path if path.is_dir() else None

    def file(self, *names: str) -> Path:
        """The first of these files that the repository has, downloaded if need be."""
        found = self.find(*names)
        if found is None:
            raise UserError(f"Model {self.name} has no {' or '.join(names)}; check the name.")
        return found

    def find(self, *names: str) -> Path | None:
        """As `file`, or None if the repository has none of them."""
        if self.folder:
            paths = [self.folder / name for name in names]
            return next(filter(Path.is_file, paths), None)
        with self._explained():
            return self._downloaded(names) or self._download(names)

    def download_bytes(self, *names: str) -> int:
        """The size of what `file` would download."""
        if self.folder:
            return 0
        with self._explained():
            offered = None if self._downloaded(names) else self._offered(names)
        return offered.size if offered else 0

    @property
    def _id(self) -> str:
        return self.name.partition("@")[0]

    @property
    def _revision(self) -> str | None:
        return self.name.partition("@")[2] or None

    def _downloaded(self, names: Sequence[str]) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        for name in names:
            path = try_to_load_from_cache(self._id, name, revision=self._revision)
            if isinstance(path, str):
                return Path(path)
        return None

    def _offered(self, names: Sequence[str]) -> _HubFile | None:
        from huggingface_hub import errors, hf_hub_url

        for name in names:
            try:
                about = _about(hf_hub_url(self._id, name, revision=self._revision))
            except errors.EntryNotFoundError:
                continue
            return _HubFile(name, int(about.size or 0))
        return None

    def _download(self, names: Sequence[str]) -> Path | None:
        from huggingface_hub import hf_hub_download

        offered = self._offered(names)
        if offered is None:
            return None
        if offered.size > ANNOUNCED_BYTES:
            say(f"Downloading {offered.name} of {self._id} ({offered.size / 1e6:.0f} MB)")
        return Path(hf_hub_download(self._id, offered.name, revision=self._revision))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turn the hub client's failures, which have no common type, into advice."""
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError) and error.filename:
                raise  # a fault of the local disk, which says what is wrong by itself
            raise UserError(self._advice(error)) from error

    def _advice(self, error: Exception) -> str:
        from huggingface_hub import errors

        if isinstance(error, errors.HFValidationError):
            return f"Model {self.name!r} is neither a folder nor a hub name like OWNER/NAME."
        if isinstance(error, errors.GatedRepoError):
            return (
                f"Model {self.name} is gated; accept its licence at https://huggingface.co/{self._id}, "
                "then log in with `hf auth login`."
            )
        status = _status(error)
        if status == TOO_MANY_REQUESTS:
            return (
                f"The Hugging Face hub is limiting your requests (HTTP 429), so {self.name} is not "
                "downloaded; try again in some minutes, or raise the limit with `hf auth login`."
            )
        if status in (401, 403, 404):
            return (
                f"Model {self.name} is not on the Hugging Face hub, or is private (HTTP {status}); "
                "check the name, or log in with `hf auth login`."
            )
        return (
            f"Model {self.name} is not downloaded, and the Hugging Face hub cannot be reached "
            f"({type(error).__name__}); connect once, or copy it into the cache that HF_HOME names."
        )

    def pin(self, file: Path) -> dict[str, str]:
        """The commit that one of its files came from, for a result's provenance."""
        return {} if self.folder else {"revision": file.parent.name}

    def origin(self, file: Path) -> str:
        """Where one of its files came from, with no absolute path."""
        if self.folder:
            return f"{self.folder.resolve().name}/{describe_file(file)}"
        return f"hf:{self._id}@{file.parent.name}, {describe_file(file)}"


def describe_file(file: Path) -> str:
    return f"{file.name}, sha256 {file_digest(file)}"
