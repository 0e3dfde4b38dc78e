"""Finding Physion's files by name, at any depth of a folder."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from readoutbench.cache import file_digest
from readoutbench.errors import UserError
from readoutbench.files.folders import find_files
from readoutbench.files.tables import TABLE_SUFFIXES
from readoutbench_benchmarks.contact.datasets import lab
from readoutbench_benchmarks.contact.datasets.physion import tables, trials
from readoutbench_benchmarks.contact.datasets.physion.names import V1, V15, canonical, scenario_of

FORMS = {".mp4": "mp4", ".hdf5": "hdf5"}
# The first pattern that a file's place inside the copy matches gives its split. The trials for training
# dynamics models have none: they reuse the other sets' names and carry no cue.
SPLIT_MARKS = {
    V1: [
        ("readout(?!bench)", "train"),
        ("dynamics|training", None),
        ("test|redyellow|(^|/)(mp4s|hdf5s)/", "test"),
    ],
    V15: [
        ("^readout/", "train"),
        ("(^|/)test/", "test"),
        ("(^|/)train/|readout(?!bench)", "train"),
        ("dynamics", None),
        ("test", "test"),
        ("train", "train"),
    ],
}


@dataclass(frozen=True)
class StimulusFile:
    path: Path
    name: str
    scenario: str
    split: str
    red_yellow: bool  # known to be rendered with the cue


@dataclass(frozen=True)
class Copy:
    """What a folder holds."""

    folder: Path
    stimuli: dict[str, list[Path]]  # by form
    tables: list[Path]

    def release(self) -> str | None:
        """Which release the files belong to. Names cannot tell, since the two share many."""
        names = {path.name for path in self.tables}
        if tables.V15_LABELS in names:
            return V15
        if self.stimuli["hdf5"]:
            return trials.release_of(self.stimuli["hdf5"][0])
        has_v1_videos = any(path.stem.endswith("_img") for path in self.stimuli["mp4"])
        return V1 if has_v1_videos or tables.V1_TEST_LABELS in names else None

    def files(self, release: str, form: str) -> list[StimulusFile]:
        """One file for each stimulus. Where v1 has red and yellow twins of test trials, those."""
        described = [self._describe(release, path) for path in self.stimuli[form]]
        found = [file for file in described if file]
        if any(file.red_yellow and file.split == "test" for file in found):
            found = [file for file in found if file.red_yellow]
        distinct: dict[tuple[str, str], StimulusFile] = {}
        for file in found:
            first = distinct.setdefault((file.split, file.name), file)
            if first is not file and file_digest(first.path) != file_digest(file.path):
                raise UserError(
                    f"{first.path} and {file.path} differ, but are both the {file.split} stimulus "
                    f"{file.name}; move one out of {self.folder}."
                )
        return [distinct[key] for key in sorted(distinct)]

    def _describe(self, release: str, path: Path) -> StimulusFile | None:
        # Folders above the copy's own say nothing about it.
        place = f"{path.parent.relative_to(self.folder).as_posix()}/".lower()
        twin = "redyellow" in place or "-redyellow" in path.name
        for pattern, split in SPLIT_MARKS[release]:
            if re.search(pattern, place + ("redyellow" if twin else "")):
                name = canonical(path.name)
                cued = release == V1 and (twin or split == "train")
                return StimulusFile(path, name, str(scenario_of(name)), split, cued) if split else None
        raise UserError(
            f"{path} could be a training or a test stimulus, which share names; put it under a folder "
            f"called readout or test, inside {self.folder}."
        )


def survey(folder: Path) -> Copy:
    """List a folder, which need not exist."""
    paths = find_files(folder, (*FORMS, ".csv", ".json", ".txt")) if folder.is_dir() else []
    stimuli: dict[str, list[Path]] = {form: [] for form in FORMS.values()}
    others = []
    for path in paths:
        form = FORMS.get(path.suffix.lower())
        if form is None:
            others.append(path)
        # The simulator leaves unfinished trials under names with "temp".
        elif scenario_of(canonical(path.name)) and "temp" not in path.name:
            stimuli[form].append(path)
    return Copy(folder, stimuli, others)


def recognise(folder: str | Path) -> str | None:
    """The name of the release that a folder holds, or None. A `videos.csv` makes it a lab's own dataset."""
    own_tables = {stem + suffix for stem in lab.TABLES for suffix in TABLE_SUFFIXES}
    if any(path.name.lower() in own_tables for path in Path(folder).glob("*")):
        return None
    return survey(Path(folder)).release()
