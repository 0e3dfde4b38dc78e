"""Video files as upright frames at a constant rate, decoding only what is asked for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from readoutbench.cache import atomic
from readoutbench.errors import UserError
from readoutbench.files.folders import existing_file
from readoutbench.files.images import FileSource, hiding_greys, on_background, showing_grey

if TYPE_CHECKING:
    from av import VideoFrame
    from av.container import InputContainer
    from av.stream import Stream
    from av.video.codeccontext import VideoCodecContext
    from av.video.stream import VideoStream

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg")
MAX_FRAMES = 500_000
MAX_SIDE = 8192
MAX_BYTES_AT_ONCE = 8 * 2**30
# These containers hold their own frames. Playlists and the like would have FFmpeg open whatever they name.
CONTAINERS = {"format_whitelist": "mov,matroska,avi,mpeg,mpegvideo", "protocol_whitelist": "file"}
# These do not say when each frame is shown, so their frames are counted from the start.
UNSTAMPED = ("avi", "mpeg", "mpegvideo")
DECODING = {"max_pixels": str(MAX_SIDE**2)}
# WebM keeps transparency beside each frame, where FFmpeg's own decoders do not look.
ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
FRAMES_FOR_BACKGROUND = 16


@dataclass(frozen=True)
class VideoInfo:
    """A video as it is shown: frame `i` is what is on screen `i / fps` seconds after the first."""

    n_frames: int
    fps: float
    height: int
    width: int


@dataclass(frozen=True)
class _Timeline:
    fps: float
    stamps: np.ndarray  # the time stamp of each stored frame, rising
    shown: np.ndarray  # for each frame of the constant-rate grid, which stored frame it is
    keys: np.ndarray  # (key frames, 2): time stamps of showing and of decoding, rising


def _damaged(path: str | Path, cause: str) -> UserError:
    return UserError(f"{path} is cut short or damaged ({cause}). Replace it with a whole copy.")


def _too_long(path: str | Path) -> UserError:
    return UserError(f"{path} is over the limit of {MAX_FRAMES:,} frames. Cut it into shorter videos.")


@contextmanager
def _opened(path: str | Path) -> Iterator[InputContainer]:
    import av

    address = f"file:{existing_file(path).absolute()}"
    try:
        # Opening a file would otherwise decode several frames, only to describe them.
        options = {"skip_frame": "all", **DECODING}
        container = av.open(address, options=options, container_options=CONTAINERS)
    except av.FFmpegError as error:
        raise UserError(
            f"{path} is cut short, or is not an MP4, MOV, MKV, WebM, AVI or MPEG video ({error.strerror}). "
            "Replace it with a whole copy in one of those forms."
        ) from None
    with container:
        if not container.streams.video or container.streams.video[0].codec_context is None:
            raise UserError(f"{path} holds no video that can be decoded. Save it as an H.264 MP4.")
        decoder = container.streams.video[0].codec_context
        if max(decoder.width, decoder.height) > MAX_SIDE:
            raise UserError(f"{path} is over the limit of {MAX_SIDE:,} pixels a side. Scale it down.")
        decoder.options = dict(DECODING)
        decoder.thread_count = 1  # callers read several videos at once
        try:
            yield container
        except av.FFmpegError as error:
            raise _damaged(path, str(error.strerror)) from None


def _rate(seconds: np.ndarray, declared: float) -> float:
    """The declared frame rate if the frames keep to it, else that of the usual gap between them."""
    if np.array_equal(np.rint(seconds * declared), np.arange(len(seconds))):
        return declared
    gaps = np.sort(np.diff(seconds))
    # Time stamps are rounded, so the median alone would turn 30 frames a second into 30.3.
    median = gaps[(len(gaps) - 1) // 2]
    usual = gaps[np.abs(gaps / median - 1) < 0.2]
    return float(1 / usual.mean())


def _read_timeline(container: InputContainer, path: str | Path) -> _Timeline:
    """When each frame is shown, from the packets' headers."""
    stream = container.streams.video[0]
    if stream.frames > MAX_FRAMES:
        raise _too_long(path)
    if container.format.name.startswith("mpeg"):
        count = sum(1 for _ in islice(container.decode(stream), MAX_FRAMES + 1))
        if not count:
            raise _damaged(path, "it has no frames")
        if count > MAX_FRAMES:
            raise _too_long(path)
        numbers = np.arange(count)
        return _Timeline(float(stream.codec_context.framerate), numbers, numbers, np.empty((0, 2)))
    stamps = []
    keys = []
    ends: dict[Stream, int] = {}
    for packet in container.demux():
        if not packet.size or packet.pts is None or packet.stream is None:
            continue
        if packet.is_corrupt:
            raise _damaged(path, "part of a frame is missing")
        ends[packet.stream] = max(ends.get(packet.stream, 0), packet.pts + (packet.duration or 0))
        if packet.stream is stream:
            decoded = packet.pts if packet.dts is None else packet.dts
            if packet.is_keyframe:
                keys.append((packet.pts, decoded))
            if not packet.is_discard:
                # AVI keeps no times of showing: its frames are shown at the times they are stored at.
                stamps.append(decoded if container.format.name == "avi" else packet.pts)
            if len(stamps) > MAX_FRAMES:
                raise _too_long(path)
    if not stamps or not keys or not stream.time_base:
        raise _damaged(path, "it has no frames")
    ordered = np.unique(stamps)
    seconds = (ordered - ordered[0]) * float(stream.time_base)
    fps = _rate(seconds, float(stream.guessed_rate or 1))
    count = round(seconds[-1] * fps) + 1
    if count > MAX_FRAMES:
        raise _too_long(path)
    # The declared length is that of the longest stream, which may be the sound, with its padding.
    held = max(end * float(one.time_base or 0) for one, end in ends.items())
    declared = (container.duration or 0) / 1e6
    longest_gap = np.diff(seconds).max(initial=1 / fps)
    padding = 0.1 if len(ends) > 1 else 0
    if declared - held > 1.5 * longest_gap + padding:
        raise _damaged(path, f"it holds {held:.2f} s of {declared:.2f} s")
    shown = np.searchsorted(np.rint(seconds * fps), np.arange(count), side="right") - 1
    return _Timeline(fps, ordered, shown, np.array(sorted(keys)))


def _decoder(stream: VideoStream) -> VideoCodecContext:
    import av

    tags = {name.lower(): value for name, value in stream.metadata.items()}
    name = ALPHA_DECODERS.get(stream.codec_context.name)
    if not name or tags.get("alpha_mode") != "1":
        return stream.codec_context
    decoder = cast("VideoCodecContext", av.CodecContext.create(name, "r"))
    decoder.options = dict(DECODING)
    decoder.thread_count = 1
    return decoder


def _decode_by_seeking(
    container: InputContainer, keys: np.ndarray, stamps: list[int]
) -> Iterator[VideoFrame]:
    """The frames with these rising time stamps, among those that lead up to them from a key frame."""
    stream = container.streams.video[0]

    def key_frame_before(stamp: int) -> int:
        return max(int(np.searchsorted(keys[:, 0], stamp, "right")) - 1, 0)

    for key, group in groupby(stamps, key_frame_before):
        wanted = set(group)
        unsent = set(wanted)
        container.seek(int(keys[key].min()), stream=stream)
        decoder = _decoder(stream)
        started = False
        for packet in container.demux(stream):
            started = started or packet.pts == keys[key, 0]
            if not unsent or not packet.size:
                break
            # Frames stored after a key frame and shown before it are built from the group before.
            if started and packet.pts >= keys[key, 0]:
                # H.264 marks the frames that no other is built from.
                spare = decoder.name == "h264" and packet.pts not in wanted
                decoder.skip_frame = "NONREF" if spare else "DEFAULT"
                yield from decoder.decode(packet)
                unsent.discard(packet.pts)
        yield from decoder.decode(None)


def _decode(
    container: InputContainer, path: str | Path, timeline: _Timeline, stored: list[int]
) -> Iterator[tuple[int, VideoFrame]]:
    """The stored frames at these rising positions, each with its position."""
    frames: Iterable[tuple[int, VideoFrame]]
    if container.format.name in UNSTAMPED:
        frames = enumerate(container.decode(video=0))
    else:
        positions = {int(timeline.stamps[position]): position for position in stored}
        found = _decode_by_seeking(container, timeline.keys, list(positions))
        frames = ((positions.get(frame.pts or 0, -1), frame) for frame in found)
    missing = set(stored)
    for position, frame in frames:
        if frame.is_corrupt:
            break
        if position in missing:
            missing.remove(position)
            yield position, frame
            if not missing:
                return
    raise _damaged(path, f"frame {min(missing)} cannot be decoded")


def _orientation(frame: VideoFrame) -> tuple[bool, int, int]:
    """How a player shows the frame: whether it is transposed, and then the steps along rows and columns."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    # A stored point (x, y) is shown at (ax + cy, bx + dy).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
    transposed = abs(b) > abs(a)
    down, across = (b, c) if transposed else (d, a)
    return transposed, -1 if down < 0 else 1, -1 if across < 0 else 1


def _may_be_transparent(frame: VideoFrame) -> bool:
    return frame.format.has_palette or any(component.is_alpha for component in frame.format.components)


@dataclass(frozen=True)
class _Layout:
    timeline: _Timeline
    info: VideoInfo
    orientation: tuple[bool, int, int]
    has_alpha: bool


class VideoSource(FileSource):
    """A video file as a stimulus. What is transparent shows one background throughout, as in a picture."""

    @cached_property
    def _layout(self) -> _Layout:
        with _opened(self.path) as container:
            timeline = _read_timeline(container, self.path)
        with _opened(self.path) as container:
            _, first = next(_decode(container, self.path, timeline, [0]))
            width = max(1, round(first.width * (container.streams.video[0].sample_aspect_ratio or 1)))
            orientation = _orientation(first)
        shape = (width, first.height) if orientation[0] else (first.height, width)
        info = VideoInfo(len(timeline.shown), timeline.fps, *shape)
        return _Layout(timeline, info, orientation, _may_be_transparent(first))

    @property
    def info(self) -> VideoInfo:
        return self._layout.info

    @cached_property
    def hiding(self) -> set[int]:
        """Which of white and black would hide its shapes, judged on frames from its whole length."""
        hiding: set[int] = set()
        if self._layout.has_alpha:
            timeline = self._layout.timeline
            spread = np.linspace(0, len(timeline.stamps) - 1, FRAMES_FOR_BACKGROUND).astype(int)
            with _opened(self.path) as container:
                for _, frame in _decode(container, self.path, timeline, np.unique(spread).tolist()):
                    hiding |= hiding_greys(frame.to_ndarray(format="rgba"))
        return hiding

    def frames(self, indices: Sequence[int], size: int | None = None) -> np.ndarray:
        """(T, H, W, 3) uint8 RGB. Indices may repeat and come in any order."""
        from av.video.reformatter import VideoReformatter

        timeline = self._layout.timeline
        info = self.info
        transposed, down, across = self._layout.orientation
        outside = [index for index in indices if not 0 <= index < info.n_frames]
        if outside:
            raise UserError(f"{self.path} has frames 0 to {info.n_frames - 1}, and no frame {outside[0]}.")
        if len(indices) * info.height * info.width * 3 > MAX_BYTES_AT_ONCE:
            raise UserError(
                f"{len(indices)} frames of {self.path} are over the limit of "
                f"{MAX_BYTES_AT_ONCE // 2**30} GiB at once. Scale the video down."
            )
        frames = np.empty((len(indices), info.height, info.width, 3), np.uint8)
        if not len(indices):
            return frames
        as_stored = frames[:, ::down, ::across]
        if transposed:
            as_stored = as_stored.swapaxes(1, 2)
        height, width = as_stored.shape[1:3]
        stored = timeline.shown[list(indices)]
        converter = VideoReformatter()
        grey = showing_grey(self.hiding) if self.background is None else self.background
        with _opened(self.path) as container:
            for position, frame in _decode(container, self.path, timeline, np.unique(stored).tolist()):
                if self._layout.has_alpha:
                    pixels = on_background(
                        converter.reformat(frame, width, height, "rgba").to_ndarray(), grey
                    )
                else:
                    pixels = converter.reformat(frame, width, height, "rgb24").to_ndarray()
                as_stored[stored == position] = pixels
        return frames


def write_video(path: str | Path, frames: Iterable[np.ndarray], fps: float) -> None:
    """Write (H, W, 3) uint8 RGB frames as lossy H.264, in the container that the suffix names."""
    import av

    with atomic(Path(path).absolute()) as draft, av.open(str(draft), "w") as container:
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), {"crf": "16"})
        encoder = stream.codec_context
        # BT.601, by which frames are converted here. Untagged, a browser would take them for BT.709.
        encoder.colorspace = 6
        for number, frame in enumerate(frames):
            if not number:
                encoder.height, encoder.width = frame.shape[:2]
                # Every player takes 4:2:0, but it needs even sides.
                encoder.pix_fmt = "yuv444p" if encoder.height % 2 or encoder.width % 2 else "yuv420p"
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), "rgb24")))
        container.mux(stream.encode())
