"""Tracing only what changes, against Mitsuba used plainly: every tile of every frame, from a new scene."""

from itertools import product

import mitsuba as mi
import numpy as np
import pytest

from readoutbench.render import mitsuba_worker
from readoutbench.render.film import develop
from readoutbench.render.geometry import placed
from readoutbench.render.mitsuba_stage import Stage
from readoutbench.settings import Settings
from readoutbench_benchmarks.contact.datasets import CloseCalls
from readoutbench_benchmarks.contact.datasets.simulated.scenarios import SCENARIOS


def rgb(colour):
    return {"type": "rgb", "value": list(map(float, colour))}


def plainly_drawn(scene, moment, size, samples):
    (light,) = scene.lights
    intensity = rgb(np.multiply(light.colour, light.power / (4 * np.pi)))
    parts = {"type": "scene", "lamp": {"type": "point", "position": light.position, "intensity": intensity}}
    parts["sky"] = {"type": "constant", "radiance": rgb(scene.ambient), "sampling_weight": 0.0}
    for n, body in enumerate(scene.bodies):
        properties = mi.Properties()
        properties["bsdf"] = mi.load_dict({"type": "diffuse", "reflectance": rgb(body.colour)})
        glow = rgb(np.multiply(body.colour, scene.ambient))
        properties["emitter"] = mi.load_dict({"type": "area", "radiance": glow, "sampling_weight": 0.0})
        vertices = placed(scene, moment, n)
        shape = mi.Mesh("", len(vertices), len(body.mesh.faces), properties, body.mesh.smooth)
        faces = body.mesh.faces.astype(np.uint32).ravel()
        mi.traverse(shape).update({"faces": faces, "vertex_positions": vertices.astype(np.float32).ravel()})
        parts[f"body{n}"] = shape
    loaded = mi.load_dict(parts, optimize=False)
    integrator = mi.load_dict({"type": "direct", "emitter_samples": 1, "bsdf_samples": 0, "block_size": 32})
    camera = scene.camera
    radiance = np.empty((size, size, 3), np.float32)
    for top, left in product(range(0, size, 32), repeat=2):
        crop = {"crop_offset_x": left, "crop_offset_y": top, "crop_width": 32, "crop_height": 32}
        sensor = {
            "type": "perspective",
            "fov": camera.fov,
            "to_world": mi.ScalarTransform4f().look_at(camera.position, camera.target, camera.up),
            "film": {"type": "hdrfilm", "width": size, "height": size, "rfilter": {"type": "box"}, **crop},
            "sampler": {"type": "multijitter", "sample_count": samples, "jitter": False},
        }
        radiance[top : top + 32, left : left + 32] = integrator.render(loaded, mi.load_dict(sensor))
    return develop(radiance)


@pytest.fixture(scope="module")
def clips():
    dataset = CloseCalls().load(Settings(size="tiny"))
    first_of_each = dataset.table.drop_duplicates("scenario")
    return {row.scenario: dataset.source(row.id).scene(range(16)) for row in first_of_each.itertuples()}


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize(("size", "samples"), [(64, 4), (224, 2)])
def test_a_clips_last_frame_is_the_plainly_drawn_one_to_the_last_bit(clips, scenario, size, samples):
    frames = mitsuba_worker.render(clips[scenario], size)
    assert np.array_equal(frames[15], plainly_drawn(clips[scenario], 15, size, samples))


def test_later_frames_trace_a_small_share_of_the_picture(clips, monkeypatch):
    traced = []

    def count(stage, patch):
        traced.append(patch.width * patch.height)
        return 0.0

    monkeypatch.setattr(Stage, "draw", count)
    for clip in clips.values():
        mitsuba_worker.render(clip, 224)
    pictures_a_clip = sum(traced) / len(clips) / 224**2
    assert 1 < pictures_a_clip < 1 + 15 * 0.15
