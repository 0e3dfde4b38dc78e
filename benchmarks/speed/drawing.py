"""The processor time that drawing a clip takes, here and in another checkout.

Each side runs this file as a script in a process of its own, because the renderer's settings are global.
"""

from __future__ import annotations

import json
import subprocess
import sys
import time
from pathlib import Path

CLIPS = 16
SIDE = 224
FRAMES = {"2": [0, 15], "16": list(range(16))}


def _seconds_a_clip(count: int) -> dict[str, float]:
    from readoutbench import Settings
    from readoutbench.render.mitsuba_worker import render
    from readoutbench_benchmarks.contact.datasets import CloseCalls

    dataset = CloseCalls().load(Settings(size="tiny"))
    ids = list(dataset.table["id"])
    sources = [dataset.source(name) for name in ids[:: len(ids) // count][:count]]
    render(sources[0].scene([0]), SIDE)  # loads the renderer
    seconds = {}
    for name, frames in FRAMES.items():
        scenes = [source.scene(frames) for source in sources]
        started = time.process_time()
        for scene in scenes:
            render(scene, SIDE)
        seconds[name] = (time.process_time() - started) / count
    return seconds


def measure(other_python: Path | None, tiny: bool) -> None:
    from benchmarks.speed.rows import show

    count = 2 if tiny else CLIPS

    def timed(python: str | Path) -> dict[str, float]:
        return dict(json.loads(subprocess.check_output([python, "-P", __file__, str(count)])))

    ours = timed(sys.executable)
    theirs = timed(other_python) if other_python else {}
    for name, seconds in ours.items():
        measured = f"{1000 * seconds:.0f} ms"
        if theirs:
            measured += f" against {1000 * theirs[name]:.0f} ms: {theirs[name] / seconds:.2f}x"
        show(
            f"Drawing {name} frames of a `close-calls` clip", measured, f"processor time, over {count} clips"
        )


if __name__ == "__main__":
    print(json.dumps(_seconds_a_clip(int(sys.argv[1]))))
