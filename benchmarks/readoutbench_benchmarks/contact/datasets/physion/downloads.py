"""Downloading Physion, by form and scenario."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from readoutbench.cache import atomic
from readoutbench.errors import UserError
from readoutbench.files.archives import unpack
from readoutbench.files.downloads import TIMEOUT_SECONDS, download
from readoutbench.progress import say
from readoutbench.settings import Settings
from readoutbench_benchmarks.contact.datasets.physion import layout, tables
from readoutbench_benchmarks.contact.datasets.physion.names import V1, Options, read_options
from readoutbench_benchmarks.contact.datasets.physion.responses import EXCLUDED_GAMES

FORMS = ("mp4", "hdf5", "tables", "responses")
ASK_ABOVE_BYTES = 5e8
HOSTS = {
    "v1 tables": "https://raw.githubusercontent.com/cogtoolslab/physics-benchmarking-neurips2021"
    "/fd02f3f12f940c6689a7122e270e4923681024cf",
    "v1": "https://physics-benchmarking-neurips2021-dataset.s3.amazonaws.com",
    "evaluator": "https://raw.githubusercontent.com/neuroailab/physion_evaluator"
    "/03924d4a4c518044a279c10f286335bb11a1a709",
    "v1.5 mp4": "https://storage.googleapis.com/physion-dataset",
    "v1.5 readout": "https://physion-model-readout-set-test.s3.us-east-2.amazonaws.com",
    "v1.5 test": "https://physion-model-test-set-test.s3.us-east-2.amazonaws.com",
}
# SHA-256 checksums. The archives have no published ones; unpacking verifies their own CRCs.
V1_LABELS = {
    f"stimuli/{tables.V1_TEST_LABELS}": "b62791a59978f929ca89ea4f58fe7314899d19810588f9bad0708294651c87f2",
    f"data/{tables.V1_TRAIN_LABELS}": "cb8e673e76b12011d030ee23d5ff49965220d42d355a6761e4c9cf248e19487b",
}
V1_HUMAN_MEANS = {
    ("clothiness", 2): "5a094974f874feffbae5eceda6779a66b48f0178675aafa5254413e2219e55c6",
    ("collision", 2): "969699b1cd2121dddff66bfb2e1dd2849d4caf6b91c8609c1d44872c314e28a7",
    ("containment", 2): "dc99ec60fce759a3525d682a7be5b63c696c120d6ab80bb09896609bf508ed9c",
    ("dominoes", 1): "f4abf9157ae3d69e2fd3b0b3a2d972cee6a9276fd02d4b40f0b087f3b343fd89",
    ("drop", 2): "fb50ef5c8f6df48e4425092f152df617e0858140003ab83ea824ec15b723cc61",
    ("linking", 2): "d697b4b24518a2eb1cd1fa5e2a9bb4a199cc7d7dbfc151e0fa3df96c64490a14",
    ("rollingsliding", 2): "b9a9e27cee9f84e62de9c5f4f81a64bc6ad717d1db84e2b8e25b33d61dfc9c65",
    ("towers", 2): "ede662d666b24d88ecc394be67d452e3d335afb6a05a85f3ba0878e26d2f0b10",
}
V1_EXCLUDED_GAMES = "154e79244937e10711a2998c8a353afd102fa31c87346fc049b4b700aba61cc1"
EVALUATOR_LOADER = "ba23d35a97cce799ee5aa4a4623d0d757d80a1f2b8f5e5160fd2c0f3a3216fc1"
# Sizes that other users of the archives report. A missing one is asked of the server.
V1_TEST_GB = {
    "collide": 35.0,
    "contain": 77.5,
    "dominoes": 39.3,
    "drape": 33.4,
    "drop": 42.7,
    "link": 63.5,
    "roll": 43.6,
    "support": 73.1,
}
V1_READOUT_GB = {"collide": 16.9, "dominoes": 20.2}


@dataclass(frozen=True)
class Archive:
    url: str
    folder: Path  # what it unpacks into; its name tells `layout` the split
    gigabytes: float | None = None

    @property
    def path(self) -> Path:
        return self.folder.with_name(self.url.rpartition("/")[2])


def _missing_archives(name: str, options: Options) -> list[Archive]:
    form = options.form or "mp4"
    folder = options.folder
    if name == V1:
        trials: dict[str, float | None] = {}
        for scenario in options.scenarios:
            trials[f"{scenario.title()}_testing_HDF5s.tar.gz"] = V1_TEST_GB[scenario]
        for scenario in options.scenarios:
            trials[f"{scenario.title()}_readout_training_HDF5s.tar.gz"] = V1_READOUT_GB.get(scenario)
        sizes: dict[str, dict[str, float | None]] = {
            "mp4": {"Physion.zip": 0.284, "PhysionTrainMP4s.tar.gz": 0.803},
            "hdf5": trials,
            "responses": {"model_human_results.zip": 0.113},
        }
        archives = [
            Archive(f"{HOSTS['v1']}/{file}", folder / file.partition(".")[0], size)
            for file, size in sizes.get(form, {}).items()
        ]
    elif form == "responses":
        raise UserError(f"{name} has no public human responses; those of {V1} are about other trials.")
    elif form == "mp4":
        archives = [Archive(f"{HOSTS['v1.5 mp4']}/physion_dataset.zip", folder / "physion_dataset")]
    elif form == "hdf5":
        archives = [
            Archive(f"{HOSTS[f'v1.5 {split}']}/{scenario}.zip", folder / split / scenario)
            for scenario in options.scenarios
            for split in ("test", "readout")
        ]
    else:
        archives = []
    return [archive for archive in archives if not archive.folder.is_dir()]


def _size(archive: Archive) -> float | None:
    """Bytes, or None if neither our table nor the server says."""
    import requests

    if archive.gigabytes:
        return archive.gigabytes * 1e9
    try:
        response = requests.head(archive.url, allow_redirects=True, timeout=TIMEOUT_SECONDS)
        response.raise_for_status()
        return float(response.headers["Content-Length"])
    except (requests.RequestException, KeyError, ValueError):
        return None


def _fetch_tables(name: str, folder: Path, form: str | None) -> None:
    if name == V1:
        files = {remote: (folder, checksum) for remote, checksum in V1_LABELS.items()}
        for (scenario, run), checksum in V1_HUMAN_MEANS.items():
            file = f"{tables.V1_HUMAN_MEANS}{scenario}_pilot-production_{run}_testing.csv"
            files[f"results/csv/humans/{file}"] = (folder / "humans", checksum)
        if form == "responses":
            files[f"results/csv/humans/{EXCLUDED_GAMES}"] = (folder / "humans", V1_EXCLUDED_GAMES)
        for remote, (place, checksum) in files.items():
            download(f"{HOSTS['v1 tables']}/{remote}", place / Path(remote).name, f"sha256:{checksum}")
    elif not (folder / tables.V15_EXCLUSIONS).exists():
        # The list is published only inside the evaluator's source, which is read as text and never run.
        url = f"{HOSTS['evaluator']}/physion_evaluator/dataloader_mp4s.py"
        loader = download(url, folder / "dataloader_mp4s.py.txt", f"sha256:{EVALUATOR_LOADER}")
        source = loader.read_text("utf-8")
        listed = source.partition('buggy_stims = "')[2].partition('"')[0]
        with atomic(folder / tables.V15_EXCLUSIONS) as draft:
            draft.write_text("\n".join(re.findall(r"\S+_\d{4}", listed)) + "\n", "utf-8")


def fetch(name: str, settings: Settings, agree: Callable[[str], bool]) -> Path:
    """Download what is missing of one form, and return the folder. A repeat resumes."""
    options = read_options(name, settings, FORMS)
    archives = _missing_archives(name, options)
    sizes = [_size(archive) for archive in archives if not archive.path.exists()]
    total = sum(size or 0 for size in sizes)
    if None in sizes or total > ASK_ABOVE_BYTES:
        amounts = [f"{total / 1e9:.1f} GB"] if total else []
        if None in sizes:
            amounts.append(f"{sizes.count(None)} archives of unknown size")
        if not agree(f"Download {' and '.join(amounts)} of {name} into {options.folder}?"):
            raise UserError("Nothing was downloaded, since the download was not agreed to.")
    _fetch_tables(name, options.folder, options.form)
    for archive in archives:
        put_there_by_hand = archive.path.exists()
        say(f"Fetching {archive.url}")
        unpack(download(archive.url, archive.path), archive.folder)
        if not put_there_by_hand:
            archive.path.unlink()
    return options.folder


def estimate(name: str, settings: Settings) -> dict[str, float]:
    """What `data fetch` would download, without the archives of unknown size. It uses no network."""
    options = read_options(name, settings)
    stimuli = layout.survey(options.folder).stimuli
    present = stimuli[options.form] if options.form else any(stimuli.values())
    size = 0 if present else sum(1e9 * (one.gigabytes or 0) for one in _missing_archives(name, options))
    return {"seconds": 0, "disk_bytes": size, "download_bytes": size}
