"""Facts from the headers of many files, read once and kept until a file changes."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from readoutbench.cache import cached_file, digest
from readoutbench.cache.code import code_digest
from readoutbench.files.folders import existing_file
from readoutbench.files.videos import VideoSource
from readoutbench.prefetch import prefetch
from readoutbench.progress import progress

Facts = dict[str, Any]
# A scan that is killed loses at most this many files' work.
FILES_A_NOTE = 250


def video_facts(path: Path) -> Facts:
    video = VideoSource(path)
    return {"n_frames": video.info.n_frames, "playback_fps": video.info.fps, "hiding": sorted(video.hiding)}


def remembered(read: Callable[[Path], Facts], paths: Sequence[Path]) -> list[Facts]:
    """`read(path)` for each path."""
    code = code_digest(read.__module__)

    def chunk_facts(chunk: Sequence[Path]) -> list[Facts]:
        stats = [existing_file(path).stat() for path in chunk]
        stamps = [(stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats]
        name = f"{digest(code, [str(path.absolute()) for path in chunk], stamps)}.json"

        def write(draft: Path) -> None:
            draft.write_text(json.dumps(list(prefetch(read, chunk))))

        return list(json.loads(cached_file("headers", name, write).read_bytes()))

    facts: list[Facts] = []
    with progress("Reading the stimuli's headers", len(paths)) as advance:
        for start in range(0, len(paths), FILES_A_NOTE):
            facts += chunk_facts(paths[start : start + FILES_A_NOTE])
            advance(len(facts) - start)
    return facts
