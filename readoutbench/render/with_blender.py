"""The Blender back end: Cycles, in worker processes that stay up between frames."""

from __future__ import annotations

import base64
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from readoutbench.cache import package_version
from readoutbench.errors import UserError
from readoutbench.render.film import TO_LINEAR, develop
from readoutbench.render.geometry import camera_axes, outline, placed, project, rectangles
from readoutbench.render.workers import borrowed
from readoutbench.scene import Scene

WORKER = str(Path(__file__).with_name("blender_worker.py"))
REPLY = "frame:"


def _program() -> str:
    program = shutil.which("blender")
    if program:
        return program
    raise UserError(
        "The renderer blender is not installed; run `pip install '.[blender]'` in the project's folder, "
        "put a `blender` program on the path, or use --renderer mitsuba."
    )


def _command() -> list[str]:
    if package_version("bpy"):
        return [sys.executable, "-P", WORKER]
    return [_program(), "--background", "--factory-startup", "-noaudio", "--python", WORKER]


def version() -> str:
    bpy = package_version("bpy")
    if bpy:
        return f"bpy {bpy}"
    printed = subprocess.run([_program(), "--version"], capture_output=True, text=True, errors="replace")
    return printed.stdout.strip()


class Worker:
    """One Blender process. It ends when its input closes, so it never outlives this one."""

    def __init__(self) -> None:
        command = _command()
        self.scratch = tempfile.mkdtemp(prefix="readoutbench-blender-")
        # A distribution's Blender takes its Python from the path, and a virtual environment's is not its own.
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            env={**os.environ, "PATH": os.defpath, "TMPDIR": self.scratch},
            start_new_session=True,
        )

    def draw(self, frame: dict[str, Any]) -> np.ndarray:
        from PIL import Image

        assert self.process.stdin and self.process.stdout
        with suppress(BrokenPipeError):
            print(json.dumps(frame), file=self.process.stdin, flush=True)
        said = "it gave no reason"
        for line in self.process.stdout:
            if line.startswith(REPLY):
                bitmap = base64.b64decode(line.removeprefix(REPLY))
                return np.asarray(Image.open(io.BytesIO(bitmap)).convert("RGB"))
            said = line.strip() or said
        raise UserError(
            f"Blender stopped ({said}); use a working Blender 3.4 or later, or --renderer mitsuba."
        )

    def close(self) -> None:
        self.process.communicate()
        shutil.rmtree(self.scratch, ignore_errors=True)


def _packed(values: np.ndarray, kind: type) -> str:
    return base64.b64encode(values.astype(kind).tobytes()).decode()


def _floats(values: Any) -> Any:
    return np.asarray(values, float).tolist()


def _setting(scene: Scene, size: int) -> dict[str, Any]:
    """What all of a scene's frames share."""
    right, up, forward = camera_axes(scene.camera)
    columns = np.c_[[right, up, -forward, scene.camera.position], [0, 0, 0, 1]]
    return {
        "size": size,
        "samples": 24 if len(scene.lights) > 1 else 4,
        "camera": columns.tolist(),
        "fov": float(np.radians(scene.camera.fov)),
        "sky": _floats(scene.ambient),
        "lights": [
            [_floats(v) for v in (light.position, light.power, light.colour)] for light in scene.lights
        ],
    }


def _radiance(worker: Worker, scene: Scene, moment: int, size: int) -> np.ndarray:
    """(size, size, 3). Cycles is spared the sky round the bodies."""
    radiance = np.full((size, size, 3), scene.ambient, np.float32)
    vertices = [placed(scene, moment, n) for n in range(len(scene.bodies))]
    whole = outline(size * np.array([[(0, 0), (0, 1), (1, 0), (1, 1)]]))
    seen = np.reshape([outline(size * project(scene.camera, points)) for points in vertices], (-1, 8))
    left, top, right, bottom = rectangles(seen, whole)[0].tolist()
    if left == right or top == bottom:
        return radiance
    bodies = [
        {
            "vertices": _packed(points, np.float32),
            "faces": _packed(body.mesh.faces, np.intc),
            "smooth": bool(body.mesh.smooth),
            "colour": _floats(body.colour),
        }
        for body, points in zip(scene.bodies, vertices, strict=True)
    ]
    # Blender counts rows from the bottom, and rounds a border down.
    border = (np.array([left, size - bottom, right, size - top]) + 0.1) / size
    drawn = worker.draw({**_setting(scene, size), "bodies": bodies, "border": _floats(border)})
    radiance[top:bottom, left:right] = TO_LINEAR[drawn]
    return radiance


def render(scene: Scene, size: int) -> np.ndarray:
    frames = np.empty((len(scene.positions), size, size, 3), np.uint8)
    with borrowed(Worker) as worker:
        for moment, frame in enumerate(frames):
            frame[:] = develop(_radiance(worker, scene, moment, size))
    return frames
