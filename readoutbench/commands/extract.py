"""Features as files for other programs."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import quote

from readoutbench.datasets import SNIPPET_SECONDS, Item, Sampling, snippet_count, snippet_start
from readoutbench.errors import UserError, some, unknown
from readoutbench.features.extraction import extract_items
from readoutbench.features.representations import choose_layers, sampling_of
from readoutbench.features.supplied import export
from readoutbench.files.folders import drafted_folder, existing_file, find_files
from readoutbench.files.images import IMAGE_SUFFIXES, ImageSource
from readoutbench.files.videos import VIDEO_SUFFIXES, VideoSource
from readoutbench.pipeline.planning import rep_name
from readoutbench.pipeline.preparation import make_features, prepare
from readoutbench.prefetch import prefetch
from readoutbench.progress import say
from readoutbench.protocols import Representation
from readoutbench.registry import FEATURE_SUFFIXES, find_rep, find_task
from readoutbench.settings import Settings, several
from readoutbench.store import FeatureFile

SUFFIXES = IMAGE_SUFFIXES + VIDEO_SUFFIXES


def _named_files(paths: Sequence[str | Path]) -> dict[str, Path]:
    """Each file by its id: its path inside the folder that was given, or else its name."""
    found = []
    for path in map(Path, paths):
        files = find_files(path, SUFFIXES) if path.is_dir() else []
        if files:
            found += [(file.relative_to(path).as_posix(), file) for file in files]
            if others := sorted(set(find_files(path, "")) - set(files)):
                names = some((file.relative_to(path) for file in others), 10)
                say(f"Passing over what is neither an image nor a video in {path}: {names}.")
        elif not path.is_dir() and existing_file(path).name.lower().endswith(SUFFIXES):
            found.append((path.name, path))
        else:
            raise UserError(f"{path} holds no image or video. Give files that end in {', '.join(SUFFIXES)}.")
    if repeated := [name for name, count in Counter(name for name, _ in found).items() if count > 1]:
        raise UserError(
            f"More than one file would get the id {some(repeated)}. "
            "Give each file once, or give a folder above them all."
        )
    if garbled := [ascii(name) for name, _ in found if re.search("[\ud800-\udfff]", name)]:
        raise UserError(f"These file names are not UTF-8: {some(garbled)}. Rename them.")
    return dict(found)


def _snippet_seconds(options: Mapping[str, str]) -> float:
    for name in options.keys() - {"snippet_seconds"}:
        raise unknown("data option for files", name, ["snippet_seconds"])
    text = str(options.get("snippet_seconds", SNIPPET_SECONDS))
    if not re.fullmatch(r"\d*\.?\d+", text) or not 0.01 <= float(text) <= 60:
        raise UserError(f"snippet_seconds is {text!r}. Give a number from 0.01 to 60.")
    return float(text)


def _file_items(name: str, path: Path, seconds: float, sampling: Sampling) -> list[Item]:
    """An image, or the snippets that cover a video. One that runs past the end repeats the last frame."""
    if path.name.lower().endswith(IMAGE_SUFFIXES):
        return [Item(name, name, ImageSource(path), "test")]
    source = VideoSource(path)
    count = source.info.n_frames
    fps = source.info.fps
    starts = [snippet_start(n, fps, seconds) for n in range(snippet_count(count, fps, seconds) + 1)]
    items = []
    for number, (first, last) in enumerate(pairwise(starts)):
        frames, times = sampling.choose(first, last, (last - first) / fps, count)
        items.append(Item(f"{name}@{number:03d}", name, source, "test", frames, times, cut_at=first))
    return items


def pixel_model(spec: Any, settings: Settings) -> tuple[Representation, tuple[str, ...]]:
    """A model that needs nothing of a task, and the layers that are asked of it."""
    rep = find_rep(spec, settings)
    if rep.needs == "scenes":
        raise UserError(
            f"{rep_name(spec)} needs scenes (meshes and poses), and images and videos hold only pixels. "
            "Choose a model that takes frames, or use `extract --task`."
        )
    if rep.trained and not (settings.weights or settings.untrained):
        raise UserError(
            f"{rep_name(spec)} learns from a task's stimuli. Give --weights with a file from "
            "`readoutbench train`, or use `extract --task`."
        )
    return rep, choose_layers(rep, settings.layer)


def _file_features(
    spec: Any, paths: Sequence[str | Path], settings: Settings
) -> tuple[Sequence[Item], dict[str, FeatureFile]]:
    if settings.data:
        raise UserError("--data names a task's dataset. Add --task, or give the files as paths alone.")
    files = _named_files(paths)
    seconds = _snippet_seconds(settings.data_option)
    rep, layers = pixel_model(spec, settings)
    sampling = sampling_of(rep, settings)
    cuts = prefetch(lambda name: _file_items(name, files[name], seconds, sampling), files)
    items = [item for cut in cuts for item in cut]
    return items, extract_items(rep, items, layers, settings.grid or 1, settings)


def extract(
    rep: Any,
    out: str | Path,
    paths: str | Path | Sequence[str | Path] = (),
    task: str | None = None,
    **settings: Any,
) -> list[Path]:
    """Write raw features of image and video files and folders, or a task's aligned features, to HDF5.

    Several layers give `NAME.LAYER.h5` for each. Other keywords are `Settings` fields. A file that is already
    there with other content is never replaced.
    """
    out = Path(out)
    chosen = Settings.of(**settings)
    paths = several(paths)
    if out.suffix.lower() not in FEATURE_SUFFIXES:
        raise UserError(
            f"{out} is not the name of a feature file. End it in {' or '.join(FEATURE_SUFFIXES)}."
        )
    if bool(paths) == bool(task):
        raise UserError("Give either the paths of images and videos, or --task, and not both.")
    out.parent.mkdir(parents=True, exist_ok=True)
    if task:
        found = find_task(task)
        prepared = prepare(rep, found, chosen, candidates=False)
        items = prepared.items
        features = make_features(prepared)
    else:
        items, features = _file_features(rep, paths, chosen)
    names = {layer: f"{out.stem}.{quote(layer, safe='')}{out.suffix}" for layer in features}
    if len(names) == 1:
        names = dict.fromkeys(names, out.name)
    with drafted_folder(out.parent) as draft:
        for layer, name in names.items():
            export(features[layer], items, draft / name, prepared.dataset if task else None)
    return [out.with_name(name) for name in names.values()]
