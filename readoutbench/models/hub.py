"""Models on the Hugging Face hub or in a folder. What is downloaded is used without asking the hub."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from readoutbench.cache import file_digest
from readoutbench.errors import UserError
from readoutbench.progress import say

ANSWER_SECONDS = 10
TOO_MANY_REQUESTS = 429


def _status(error: BaseException | None) -> int | None:
    """The HTTP status behind a failure, which the client may have wrapped in another."""
    status = getattr(getattr(error, "response", None), "status_code", None)
    return status or (_status(error.__cause__) if error else None)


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
        here = (self.folder / name for name in names) if self.folder else None
        found = next(filter(Path.is_file, here), None) if here else self._on_hub(names)
        if not isinstance(found, Path):
            raise UserError(f"Model {self.name} has no {' or '.join(names)}; check the name.")
        return found

    def download_bytes(self, *names: str) -> int:
        """The size of what `file` would download."""
        found = None if self.folder else self._on_hub(names, fetch=False)
        return found if isinstance(found, int) else 0

    def _on_hub(self, names: tuple[str, ...], fetch: bool = True) -> Path | int | None:
        """The first of the files that exists or, without `fetch`, the size of one not yet downloaded."""
        import huggingface_hub as hub
        from huggingface_hub import errors

        repo, _, revision = self.name.partition("@")
        where: dict[str, Any] = {"revision": revision or None}
        try:
            for name in names:
                path = hub.try_to_load_from_cache(repo, name, **where)
                if isinstance(path, str):
                    return Path(path)
            for name in names:
                try:
                    about = _about(hub.hf_hub_url(repo, name, **where))
                except errors.EntryNotFoundError:
                    continue
                if not fetch:
                    return int(about.size or 0)
                if (about.size or 0) > 2**20:
                    say(f"Downloading {name} of {repo} ({about.size / 1e6:.0f} MB)")
                return Path(hub.hf_hub_download(repo, name, **where))
        except errors.HFValidationError as error:
            raise UserError(
                f"Model {self.name!r} is neither a folder nor a hub name like OWNER/NAME."
            ) from error
        except Exception as error:  # the client has no common type for its failures
            if isinstance(error, OSError) and error.filename:
                raise
            if isinstance(error, errors.GatedRepoError):
                raise UserError(
                    f"Model {self.name} is gated; accept its licence at https://huggingface.co/{repo}, "
                    "then log in with `hf auth login`."
                ) from error
            status = _status(error)
            if status == TOO_MANY_REQUESTS:
                raise UserError(
                    f"The Hugging Face hub is limiting your requests (HTTP 429), so {self.name} is not "
                    "downloaded; try again in some minutes, or raise the limit with `hf auth login`."
                ) from error
            if status in (401, 403, 404):
                raise UserError(
                    f"Model {self.name} is not on the Hugging Face hub, or is private (HTTP {status}); "
                    "check the name, or log in with `hf auth login`."
                ) from error
            raise UserError(
                f"Model {self.name} is not downloaded, and the Hugging Face hub cannot be reached "
                f"({type(error).__name__}); connect once, or copy it into the cache that HF_HOME names."
            ) from error
        return None

    def pin(self, file: Path) -> dict[str, str]:
        """The commit that one of its files came from, for a result's provenance."""
        return {} if self.folder else {"revision": file.parent.name}

    def origin(self, file: Path) -> str:
        """Where one of its files came from, with no absolute path."""
        if self.folder:
            return f"{self.folder.resolve().name}/{describe_file(file)}"
        return f"hf:{self.name.partition('@')[0]}@{file.parent.name}, {describe_file(file)}"


def describe_file(file: Path) -> str:
    return f"{file.name}, sha256 {file_digest(file)}"
