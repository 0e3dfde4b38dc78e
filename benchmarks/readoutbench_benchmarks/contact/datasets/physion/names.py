"""Physion's two releases, what a stimulus's name says, and the options that select from a release."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from readoutbench.cache import data_root
from readoutbench.errors import UserError, unknown
from readoutbench.settings import Settings

V1 = "physion-v1"
V15 = "physion-v1.5"
SIMULATED_FPS = 100.0
# In this order: some Roll names also contain "collision".
PATTERNS = {
    "roll": "rollingSliding",
    "collide": "collision",
    "contain": "containment",
    "dominoes": "dominoes",
    "drop": "drop",
    "link": "linking",
    "support": "towers",
    "drape": r"^test\d+_",
}


@dataclass(frozen=True)
class Release:
    scenarios: tuple[str, ...]
    counts: Mapping[str, int]  # stimuli in each split of a whole copy, after the exclusions
    short_openings: Mapping[str, int]

    def opening(self, scenario: str) -> int:
        """How many frames are shown before the question "will they touch?"."""
        return self.short_openings.get(scenario, 45)


RELEASES = {
    V1: Release(tuple(sorted(PATTERNS)), {"train": 8005, "test": 1144}, {"collide": 15, "drop": 30}),
    V15: Release(tuple(sorted(set(PATTERNS) - {"drape"})), {"train": 5608, "test": 1035}, {"collide": 15}),
}


def canonical(name: str) -> str:
    """A stimulus's name without its folder, its extension and the marks of its form."""
    base = re.split(r"[/\\]", name)[-1].replace("-redyellow", "")
    return re.sub(r"(_img|_map)?(\.mp4|\.hdf5|\.png)?$", "", base, count=1, flags=re.IGNORECASE)


def scenario_of(name: str) -> str | None:
    """The scenario of a canonical name, or None if it is not a name of Physion's."""
    if not re.search(r"_\d{4}$", name):
        return None
    return next((scenario for scenario, pattern in PATTERNS.items() if re.search(pattern, name)), None)


def stimulus_id(split: str, name: str) -> str:
    """Most test names recur in the training set, as different trials."""
    return name if split == "test" else f"train/{name}"


@dataclass(frozen=True)
class Options:
    folder: Path
    form: str | None  # None is whichever the folder holds, MP4 first
    scenarios: tuple[str, ...]
    paint: bool


def read_options(name: str, settings: Settings, forms: Sequence[str] = ("mp4", "hdf5")) -> Options:
    """The `--data-option` values, checked."""
    given = settings.data_option
    release = RELEASES[name]
    known = ("folder", "form", "scenario", "cue")
    for key in given:
        if key not in known:
            raise unknown(f"data option for {name}", key, known)
    form = given.get("form", "").lower() or None
    if form and form not in forms:
        raise unknown("form", form, forms)
    scenarios = {word.strip().lower() for word in given.get("scenario", "").split(",")} - {""}
    strange = sorted(scenarios - set(release.scenarios))
    if strange:
        raise unknown(f"scenario of {name}", strange[0], release.scenarios)
    # The official evaluator adds no cue.
    cue = given.get("cue", "no" if settings.protocol == "official" else "yes").lower()
    if cue not in ("yes", "no"):
        raise unknown("value of the data option cue", cue, ("yes", "no"))
    if "folder" in given:
        folder = Path(given["folder"]).expanduser()
    elif settings.data in (None, *RELEASES):
        folder = data_root() / name
    else:
        folder = Path(str(settings.data)).expanduser()
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file; give the folder that holds {name}, unpacked.")
    return Options(folder, form, tuple(sorted(scenarios)) or release.scenarios, cue == "yes")
