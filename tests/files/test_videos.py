from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from readoutbench.errors import UserError
from readoutbench.files import videos
from readoutbench.files.images import read_image
from readoutbench.files.videos import VideoInfo, VideoSource, write_video

TEXTURE = np.random.default_rng(0).integers(0, 256, (16, 40, 3), np.uint8).repeat(4, 0).repeat(4, 1)
# x265 corrupts its heap on frames smaller than its 64-pixel blocks.
MOVING = np.stack([TEXTURE[:, n : n + 96] for n in range(60)])
RAMP = np.stack([np.full((32, 48, 3), 20 * n, np.uint8) for n in range(12)])
OPEN_GROUPS = {"x264-params": "keyint=12:open-gop=1:bframes=3:b-adapt=0"}
ENCODINGS = {
    "closed.mp4": ("libx264", {"g": "12"}),
    "open.mp4": ("libx264", OPEN_GROUPS),
    "open.mkv": ("libx264", OPEN_GROUPS),
    "intra.mov": ("libx264", {"g": "1"}),
    "hevc.mp4": ("libx265", {"x265-params": "keyint=12:log-level=none:pools=none"}),
    "vp8.webm": ("libvpx", {"g": "12"}),
    "h264.avi": ("libx264", {"g": "12"}),
    "mpeg4.avi": ("mpeg4", {"g": "12", "bf": "2"}),
    "mpeg1.mpg": ("mpeg1video", {"g": "12"}),
    "mpeg2.mpg": ("mpeg2video", {"g": "12", "bf": "2"}),
}


def probe(path):
    return VideoSource(path).info


def encode(path, frames, codec="libx264", options=(), stamps=None, change=None, muxing=(), sound=0):
    """A video of 30 frames a second, unless `stamps` gives each frame's time in 600ths of a second."""
    with av.open(str(path), "w", options=dict(muxing)) as container:
        stream = container.add_stream(codec, 30, dict(options))
        stream.height, stream.width = frames.shape[1:3]
        if stamps:
            stream.codec_context.time_base = Fraction(1, 600)
        if change:
            change(stream)
        if sound:
            track = container.add_stream("aac", 8000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound), np.float32), "fltp", "mono")
            silence.sample_rate = 8000
            silence.pts = 0
            container.mux(track.encode(silence) + track.encode())
        for n, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts = stamps[n] if stamps else n
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def full_decode(path):
    with av.open(str(path)) as container:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])


def ramp_numbers(path):
    frames = VideoSource(path).frames(range(probe(path).n_frames))
    return np.rint(frames.mean((1, 2, 3)) / 20).tolist()


@pytest.fixture(scope="module", params=ENCODINGS)
def encoded(request, tmp_path_factory):
    path = encode(tmp_path_factory.mktemp("video") / request.param, MOVING, *ENCODINGS[request.param])
    return VideoSource(path), full_decode(path)


def test_each_frame_alone_equals_a_full_decode(encoded):
    source, full = encoded
    assert source.info == VideoInfo(60, 30, 64, 96)
    assert np.array_equal([source.frames([n])[0] for n in range(60)], full)


@given(indices=st.lists(st.integers(0, 59)))
def test_seeking_equals_a_full_decode(encoded, indices):
    source, full = encoded
    assert np.array_equal(source.frames(indices), full[indices])


def test_seeking_in_real_physion_videos(real_data):
    paths = sorted((real_data / "physion-v1" / "videos").rglob("*.mp4"))
    if not paths:
        pytest.skip("physion-v1 has no sample videos")
    for path in paths:
        full = full_decode(path)
        indices = [len(full) - 1, 0, *np.random.default_rng(0).integers(len(full), size=12)]
        assert probe(path) == VideoInfo(len(full), 30, *full.shape[1:3])
        assert np.array_equal(VideoSource(path).frames(indices), full[indices])


@pytest.mark.parametrize("name", ["uneven.mp4", "uneven.mkv"])
def test_an_index_is_a_time_when_the_rate_varies(tmp_path, name):
    path = encode(tmp_path / name, RAMP, stamps=[0, 20, 41, 60, 120, 140, 159, 165, 180, 200, 220, 240])
    assert probe(path).fps == pytest.approx(30, rel=0.02)
    assert ramp_numbers(path) == [0, 1, 2, 3, 3, 3, 4, 5, 7, 8, 9, 10, 11]


def test_a_trimmed_video_starts_at_its_trim(tmp_path):
    path = encode(tmp_path / "trimmed.mp4", RAMP, stamps=list(range(-60, 180, 20)))
    assert ramp_numbers(path) == list(range(3, 12))


@pytest.mark.parametrize("name", ["sound.mp4", "sound.mkv"])
def test_sound_may_outlast_the_picture(tmp_path, name):
    assert ramp_numbers(encode(tmp_path / name, RAMP, sound=2)) == list(range(12))


@pytest.mark.parametrize("signs", [(1, 1), (1, -1), (-1, 1), (-1, -1)])
@pytest.mark.parametrize("turned", [False, True])
def test_each_display_matrix_is_applied_as_the_mp4_standard_defines_it(tmp_path, signs, turned):
    path = encode(tmp_path / "phone.mp4", MOVING[:2])
    stored = full_decode(path)
    content = bytearray(path.read_bytes())
    (a, b), (c, d) = matrix = np.roll(np.diag(signs), turned, axis=1)
    start = content.index(b"tkhd") + 44
    content[start : start + 20] = (2**16 * np.array([a, b, 0, c, d])).astype(">i4").tobytes()
    path.write_bytes(content)
    y, x = np.indices(stored.shape[1:3]).reshape(2, -1)
    places = np.stack([x, y], axis=1) @ matrix
    across, down = (places - places.min(0)).T
    assert probe(path) == VideoInfo(2, 30, down.max() + 1, across.max() + 1)
    assert np.array_equal(VideoSource(path).frames([0, 1])[:, down, across], stored[:, y, x])


def test_bt709_colours(tmp_path):
    red, green, blue = colour = np.array([220, 40, 30])
    luma = 0.2126 * red + 0.7152 * green + 0.0722 * blue
    planes = [16, 128, 128] + np.array(
        [219 * luma, 224 * (blue - luma) / 1.8556, 224 * (red - luma) / 1.5748]
    ) / 255
    with av.open(str(tmp_path / "hd.mp4"), "w") as container:
        stream = container.add_stream("libx264", 30, {"crf": "0", "colorspace": "bt709"})
        stream.width = 64
        stream.height = 64
        stream.pix_fmt = "yuv444p"
        pixels = np.rint(planes).astype(np.uint8)[:, None, None] * np.ones((64, 64), np.uint8)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "yuv444p")) + stream.encode())
    assert np.abs(VideoSource(tmp_path / "hd.mp4").frames([0]) - colour).max() <= 2


def test_wide_pixels_are_made_square(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    assert VideoSource(encode(tmp_path / "wide.mp4", RAMP, change=widen)).frames([0]).shape == (1, 32, 64, 3)


@pytest.mark.parametrize("shape", [(1, 33, 47), (5, 32, 48)])
def test_written_video_keeps_its_size_rate_and_colours(tmp_path, monkeypatch, shape):
    monkeypatch.chdir(tmp_path)
    frames = np.full((*shape, 3), (200, 90, 20), np.uint8)
    name = "take:1 é 22.5%d.mp4"
    write_video(name, frames, 100)
    assert probe(name) == VideoInfo(shape[0], 100, *shape[1:])
    assert np.abs(VideoSource(name).frames(range(shape[0])).astype(int) - frames).max() <= 4
    with pytest.raises(UserError, match=f"no frame {shape[0]}"):
        VideoSource(name).frames([shape[0]])


@pytest.mark.parametrize("kept", [0, 0.3, 0.6, 0.9])
@pytest.mark.parametrize("name", ["cut.mp4", "streamed.mp4", "cut.mkv", "cut.avi"])
def test_a_truncated_file_is_named(tmp_path, name, kept):
    muxing = {"movflags": "faststart"} if name == "streamed.mp4" else {}
    whole = encode(tmp_path / name, MOVING, options={"g": "1"}, muxing=muxing).read_bytes()
    (tmp_path / name).write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(UserError, match=f"{name} is cut short"):
        probe(tmp_path / name)


def test_a_damaged_frame_is_never_patched_over(tmp_path):
    content = bytearray(encode(tmp_path / "bad.mp4", MOVING, options={"g": "1"}).read_bytes())
    content[len(content) // 2 : len(content) // 2 + 3000] = bytes(3000)
    (tmp_path / "bad.mp4").write_bytes(content)
    with pytest.raises(UserError, match=r"bad\.mp4 is cut short or damaged"):
        VideoSource(tmp_path / "bad.mp4").frames(range(60))


def test_a_playlist_opens_no_other_file(tmp_path):
    encode(tmp_path / "other.mp4", RAMP)
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    assert len(full_decode(tmp_path / "list.mp4")) == len(RAMP)  # FFmpeg, left to itself, follows it
    with pytest.raises(UserError, match="is not an MP4"):
        probe(tmp_path / "list.mp4")


def test_limits(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="limit of 500,000 frames"):
        probe(encode(tmp_path / "long.mkv", RAMP[:4], stamps=[0, 20, 40, 20 * 10**6]))
    with pytest.raises(UserError, match="limit of 8,192 pixels"):
        probe(encode(tmp_path / "wide.mp4", np.zeros((1, 16, 8200, 3), np.uint8)))
    monkeypatch.setattr(videos, "MAX_BYTES_AT_ONCE", RAMP.nbytes - 1)
    with pytest.raises(UserError, match="at once"):
        ramp_numbers(encode(tmp_path / "many.mp4", RAMP))


@pytest.mark.parametrize(("shape", "behind"), [(0, 255), (255, 0)])
@pytest.mark.parametrize(
    ("name", "codec", "pixels", "tolerance"),
    [
        ("a.mov", "qtrle", "argb", 0),
        ("b.mov", "prores_ks", "yuva444p10le", 4),
        ("c.webm", "libvpx-vp9", "yuva420p", 12),
    ],
)
def test_a_transparent_video_looks_as_its_frames_do_in_pngs(
    tmp_path, name, codec, pixels, tolerance, shape, behind
):
    # The shape comes in late, and a corner of it is half transparent.
    frames = np.zeros((6, 32, 32, 4), np.uint8)
    frames[2:, 8:24, 8:24] = (shape, shape, shape, 255)
    frames[2:, 8:16, 8:16, 3] = 128
    with av.open(str(tmp_path / name), "w") as container:
        stream = container.add_stream(codec, 10, {"g": "3"}, width=32, height=32, pix_fmt=pixels)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgba")))
        container.mux(stream.encode())
    Image.fromarray(frames[-1]).save(tmp_path / "frame.png")
    empty, shown = VideoSource(tmp_path / name).frames([0, 5]).astype(int)
    assert np.abs(shown - read_image(tmp_path / "frame.png")).max() <= tolerance
    assert np.abs(empty - behind).max() <= tolerance
    assert np.abs(VideoSource(tmp_path / name, 100).frames([0]).astype(int) - 100).max() <= tolerance
