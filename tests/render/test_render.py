"""Every back end, for real, against optics worked out by hand."""

import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from readoutbench import Settings
from readoutbench.cache import package_version
from readoutbench.errors import UserError
from readoutbench.prefetch import prefetch
from readoutbench.registry import find_task
from readoutbench.registry.data import find_dataset
from readoutbench.render import render, with_blender, workers
from readoutbench.scene import Body, Camera, Mesh
from tests.render.blocks import block, linear, over_a_floor, scene_of, six_lamps

ASIDE = Camera((5, -6, 4), (0, 0, 0))

DATA = {"contact": "simulated", "sameness": "polycubes"}


@pytest.fixture(scope="module", params=["mitsuba", "bpy", "blender program"])
def renderer(request):
    if request.param == "bpy" and not package_version("bpy"):
        pytest.skip("bpy is not installed")
    if request.param == "blender program" and not shutil.which("blender"):
        pytest.skip("there is no blender program on the path")
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "blender program":
            patch.setattr(with_blender, "package_version", lambda name: None)
        workers.close_workers()
        yield "mitsuba" if request.param == "mitsuba" else "blender"
        workers.close_workers()


def test_a_body_covers_the_pixels_that_a_pinhole_gives(renderer):
    bar = scene_of([block((2, 1, 0.001), (1.0, 0.0, 0.0))], [(2, 1, 0)], ambient=(0.5, 0.5, 0.5))
    turned = replace(bar, rotations=np.array([[[[0.0, -1, 0], [1, 0, 0], [0, 0, 1]]]]))
    for scene, rows, columns in ((bar, (20, 28), (40, 56)), (turned, (16, 32), (44, 52))):
        expected = np.zeros((64, 64), bool)
        expected[slice(*rows), slice(*columns)] = True
        image = linear(render(scene, 64, renderer)[0])
        assert np.array_equal(image[..., 1] < 0.25, expected)
        assert image[..., 0] == pytest.approx(0.5, abs=0.01)


def test_light_follows_the_inverse_square_and_cosine_laws_and_casts_a_shadow(renderer):
    image = linear(render(over_a_floor([(-1.5, 0, 2)]), 64, renderer)[0])
    for row, column in ((32, 32), (8, 56), (50, 40)):
        squared = ((column + 0.5) / 8 - 4) ** 2 + ((row + 0.5) / 8 - 4) ** 2 + 4**2
        irradiance = 600 / (4 * np.pi) * 4 / squared**1.5
        assert image[row, column] == pytest.approx(0.5 * (irradiance / np.pi + 0.1), rel=0.03)
    # The cube is half-way from the lamp to x = -3, where only the sky lights the floor.
    assert image[32, 8] == pytest.approx(0.5 * 0.1, abs=0.003)


def test_a_frame_does_not_depend_on_what_was_drawn_with_it_or_before_it(renderer):
    lone = render(six_lamps((12, 9, 7)), 64, renderer)
    video = over_a_floor([(-2, 0, 0.5), (0, 0, 2), (0, 0, 2), (2, 1, 0.5)], (3, 1, 4), ASIDE)
    together = render(video, 70, renderer)
    assert not np.array_equal(together[0], together[1])
    with ThreadPoolExecutor(2) as threads:
        apart = list(threads.map(lambda n: render(video.at([n]), 70, renderer)[0], (3, 2, 1, 0)))
    assert np.array_equal(together, apart[::-1])
    assert np.array_equal(lone, render(six_lamps((12, 9, 7)), 64, renderer))


def test_a_body_out_of_view_leaves_the_sky(renderer):
    scene = scene_of([block((1, 1, 1), (1.0, 1.0, 1.0))], [(30, 0, 0)], ambient=(0.2, 0.4, 0.6))
    assert linear(render(scene, 8, renderer)) == pytest.approx(
        np.tile([0.2, 0.4, 0.6], (1, 8, 8, 1)), abs=0.005
    )


def test_blender_looks_like_mitsuba(renderer):
    if renderer == "mitsuba":
        pytest.skip("it is the reference")
    ours, theirs = (render(six_lamps((12, 9, 7)), 64, name)[0, ..., 0] for name in ("mitsuba", renderer))
    assert ((ours > 60) & (theirs > 60)).sum() > 0.9 * ((ours > 60) | (theirs > 60)).sum() > 100
    assert linear(theirs).mean() == pytest.approx(linear(ours).mean(), rel=0.03)
    room = over_a_floor([(0, 0, 0.5)], (3, 1, 4), ASIDE)
    assert np.abs(render(room, 64, renderer).astype(int) - render(room, 64)).mean() < 1.5


place = st.tuples(st.floats(-6, 6), st.floats(-7, 6), st.floats(-2, 6))


@settings(max_examples=20)
@given(path=st.lists(place, min_size=2, max_size=2), lamp=place, size=st.sampled_from([50, 64, 128]))
def test_no_pixel_is_kept_after_a_body_or_its_shadow_has_crossed_it(path, lamp, size):
    video = over_a_floor(path, lamp, ASIDE)
    assert np.array_equal(render(video, size)[1], render(video.at([1]), size)[0])


def test_a_long_video_against_the_sky_under_six_lamps_is_its_frames_drawn_alone():
    still = six_lamps((6, 4, 3))
    video = still.at([0] * 36)
    video.positions[:, 1, 0] -= np.arange(36) / 10
    frames = render(video, 64)
    for moment in (1, 32, 33, 35):
        assert np.array_equal(frames[moment], render(video.at([moment]), 64)[0])


def test_what_cannot_be_drawn_is_refused():
    scene = over_a_floor([(0, 0, 1)])
    points = Body(Mesh(np.zeros((3, 3), np.float32), np.zeros((0, 3), np.int32)), (1, 1, 1))
    for arguments, message in (
        ((scene, 64, "blendr"), "Did you mean 'blender'"),
        ((scene, 0), "from 1 to 4096"),
        ((scene_of([points], [(0, 0, 0)]), 64), "points alone"),
        ((replace(scene, camera=Camera((0, 0, 10), (0, 0, 0))), 64), "along its own `up`"),
    ):
        with pytest.raises(UserError, match=message):
            render(*arguments)


def test_a_missing_or_broken_blender_gives_one_line(monkeypatch, tmp_path):
    workers.close_workers()
    monkeypatch.setattr(with_blender, "package_version", lambda name: None)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match=r"\.\[blender\]"):
        render(six_lamps((12, 9, 7)), 64, "blender")
    monkeypatch.setattr(with_blender, "_command", lambda: [sys.executable, "-c", "exit('no libGL')"])
    with pytest.raises(UserError, match=r"Blender stopped \(no libGL\)"):
        render(six_lamps((12, 9, 7)), 64, "blender")
    assert not any(workers.IDLE.values())


@pytest.mark.parametrize("task", ["contact", "sameness"])
def test_both_tasks_stimuli_can_be_drawn_by_blender(renderer, task):
    if renderer == "mitsuba":
        pytest.skip("compared from the Blender side")
    datasets = [
        find_dataset(find_task(task), Settings(data=DATA[task], size="tiny", renderer=name))
        for name in ("mitsuba", renderer)
    ]
    sources = [dataset.source(dataset.ids("test")[0]) for dataset in datasets]
    mitsuba, blender = (source.frames([0], 64).ravel() for source in sources)
    assert sources[0].digest != sources[1].digest and not np.array_equal(mitsuba, blender)
    assert np.corrcoef(mitsuba, blender)[0, 1] > 0.9


def test_ctrl_c_still_works_after_drawing_from_several_threads():
    dataset = find_dataset(find_task("sameness"), Settings(size="tiny"))
    scenes = [dataset.source(name).scene([0]) for name in dataset.ids("test")[:12]]
    assert len(list(prefetch(lambda scene: render(scene, 64), scenes, 4))) == 12
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)
