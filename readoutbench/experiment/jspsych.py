"""The files of jsPsych that the page loads, each pinned by its version and its hash."""

from __future__ import annotations

import base64
import hashlib
from dataclasses import dataclass
from pathlib import Path

from readoutbench.errors import UserError

CDN = "https://unpkg.com"


@dataclass(frozen=True)
class Asset:
    package: str
    version: str
    integrity: str
    file: str = "dist/index.browser.js"


ASSETS = (
    Asset(
        "jspsych",
        "8.3.0",
        "sha384-+gGUkbtw2BJWSroKW2jzIEXGe7KxdycJ0Bo+CqzpIOSBHOYEHHRWETaV+v2mpdWX",
        "css/jspsych.css",
    ),
    Asset("jspsych", "8.3.0", "sha384-o+8a4lIl7JxUvw8JSSkDdgXaUg+/zAy9tachZ8noAqW/CFzghLPAZZBMko6HDu7t"),
)
PACKAGES = tuple(dict.fromkeys(f"{asset.package}@{asset.version}" for asset in ASSETS))


def online() -> dict[str, str | None]:
    """Each file's address, and the hash by which a browser checks it."""
    return {f"{CDN}/{asset.package}@{asset.version}/{asset.file}": asset.integrity for asset in ASSETS}


def copied(installed: Path, out: Path) -> dict[str, str | None]:
    """Copy the files that npm installed. They are checked here, since a page on disk cannot do it."""
    modules = installed if installed.name == "node_modules" else installed / "node_modules"
    addresses: dict[str, str | None] = {}
    (out / "jspsych").mkdir()
    for asset in ASSETS:
        source = modules / asset.package / asset.file
        content = source.read_bytes() if source.is_file() else b""
        if f"sha384-{base64.b64encode(hashlib.sha384(content).digest()).decode()}" != asset.integrity:
            raise UserError(
                f"{source} is missing, or is not that of version {asset.version}. In {modules.parent}, run: "
                f"npm install {' '.join(PACKAGES)}"
            )
        address = f"jspsych/{Path(asset.package).name}{source.suffix}"
        (out / address).write_bytes(content)
        addresses[address] = None
    return addresses
