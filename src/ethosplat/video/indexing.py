"""What a video file holds, measured from its packets and never taken from its header."""

from array import array
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer

from ethosplat.errors import InputError
from ethosplat.sampling import evenly
from ethosplat.video.depth import SAMPLE_FRAMES, is_deep, used_bits
from ethosplat.video.stills import Series, Stack, is_picture, open_pictures

REMEDY = "Copy the file again from its source, or re-encode it with `ffmpeg -fps_mode passthrough`."
MAX_SIDE = 8192  # pixels
MAX_FRAMES = 2_000_000  # of one camera in one recording: 18 hours at 30 fps
_NO_TIMESTAMPS = 0x80  # AVFMT_NOTIMESTAMPS
_RATELESS = ("image2", "mpjpeg", "ser")  # FFmpeg gives these, and pipes of pictures, its default.
_DEFAULT_FPS = 25  # FFmpeg's own guess
_END_SLACK_S = 0.25  # by which a header may overstate a whole video's length


class VideoInfo(NamedTuple):
    """A video's frame count, (width, height), mean rate, and (frames,) seconds since its first."""

    frames: int
    size: tuple[int, int]
    fps: float
    times: np.ndarray


@dataclass(frozen=True, eq=False)
class Index:
    """Where a video's frames lie, in the stream's own ticks.

    Attributes
    ----------
    pts
        (frames,) timestamps in display order. None if the file stores none that identify its
        frames (a bare stream, or B-frames in AVI), which are then counted from the start.
    keyframes
        (K, 2) each keyframe's display and decoding timestamps, in display order.
    has_rate
        False for a bare stream and for pictures, whose rate is only a guess.
    bits
        How many of 16 bits its pixels use, or 0 if they are stored in 8.
    sized_by_content
        Whether it is compressed video, whose size in bytes depends on what every frame shows.
    """

    info: VideoInfo
    pts: np.ndarray | None
    keyframes: np.ndarray
    has_rate: bool
    bits: int
    sized_by_content: bool


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the errors of reading ``path`` into `InputError`."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path} is missing. Restore the file, or its link's target.") from None
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{path} cannot be read as video ({error.strerror}). {REMEDY}") from None


def open_video(path: Path) -> InputContainer:
    """Open a file's first video stream, to be decoded on the calling thread."""
    # FFmpeg would read the start of a relative path such as `10:30/a.mp4` as a protocol.
    container = av.open(str(Path(path).absolute()), metadata_errors="replace")
    if not container.streams.video or container.streams.video[0].codec_context is None:
        container.close()
        raise InputError(f"{path} holds no video that FFmpeg can decode. {REMEDY}")
    container.streams.video[0].codec_context.thread_count = 1
    return container


def make_index(path: Path) -> Index:
    """Read a piece from end to end. One that is unreadable or cut short raises `InputError`."""
    with reading(path):
        return _index_pictures(path) if is_picture(path) else _index(path)


def _index(path: Path) -> Index:
    with open_video(path) as container:
        stream = container.streams.video[0]
        _refuse_large(path, stream.width, stream.height)
        shown, keyframes = array("q"), list[tuple[int, int]]()
        sample, stride, sizes = list[av.Packet](), 1, set[int]()
        first, packets, end, timed = None, 0, 0, True
        for packet in container.demux(stream):
            packets += bool(packet.size)
            if max(packets, len(stream.index_entries) if first is None else 0) > MAX_FRAMES:
                raise InputError(
                    f"{path} has over {MAX_FRAMES:,} frames, the limit for a recording. Split it."
                )
            if packet.is_corrupt:
                raise InputError(f"{path} is cut short or damaged at frame {len(shown)}. {REMEDY}")
            if first is None:
                first = next(iter(packet.decode()), None)
            if not packet.size:
                continue
            sizes.add(packet.size)
            timed &= packet.pts is not None
            pts = packet.pts or 0
            end = max(end, pts + (packet.duration or 0))
            if packet.is_keyframe:
                if len(keyframes) % stride == 0 and (first is None or is_deep(first)):
                    sample.append(packet)
                if len(sample) == 2 * SAMPLE_FRAMES:
                    sample, stride = sample[::2], 2 * stride
                keyframes.append((pts, pts if packet.dts is None else packet.dts))
            if not packet.is_discard:
                shown.append(pts)
        if first is None or not shown:
            raise InputError(f"{path} holds no frame that can be decoded. {REMEDY}")
        tick = float(stream.time_base or 0)
        if _ends_early(container, packets, end * tick):
            raise InputError(f"{path} is cut short after {len(shown)} frames. {REMEDY}")
        if first.rotation:
            raise InputError(
                f"{path} asks players to turn it by {first.rotation} degrees, so it is unclear "
                "which way up it was calibrated. If the calibration saw turned pictures, as "
                "a player shows them, re-encode it with ffmpeg, which applies the turn. If not, "
                "remove the tag with `ffmpeg -display_rotation 0 -i IN -c copy OUT`."
            )
        order = np.unique(shown)
        guessed = container.format.name == "avi" and stream.codec_context.has_b_frames
        timed &= len(order) == len(shown) and not guessed
        if (timed and first.pts != order[0]) or (not timed and not first.key_frame):
            raise InputError(f"{path} begins with frames that cannot be decoded. {REMEDY}")
        fps = float(stream.guessed_rate or stream.average_rate or _DEFAULT_FPS)
        kind = container.format.name
        has_rate = not (
            container.format.flags & _NO_TIMESTAMPS or kind in _RATELESS or kind.endswith("_pipe")
        )
        bits = used_bits(chain([first], _decode_each(stream, sample))) if is_deep(first) else 0
    times = (order - order[0]) * tick if timed else np.arange(len(shown)) / fps
    if len(times) > 1:
        fps = float((len(times) - 1) / times[-1])
    times.flags.writeable = False
    info = VideoInfo(len(times), (first.width, first.height), fps, times)
    starts = np.array(sorted(keyframes)).reshape(-1, 2)
    return Index(info, order if timed else None, starts, has_rate, bits, len(sizes) > 1)


def _decode_each(stream: av.VideoStream, keyframes: list[av.Packet]) -> Iterator[av.VideoFrame]:
    for packet in keyframes:
        stream.codec_context.flush_buffers()
        yield from [*stream.decode(packet), *stream.decode(None)]


def _index_pictures(path: Path) -> Index:
    with closing(open_pictures(path)) as pictures:
        count, first = len(pictures), pictures.read(0)
        _refuse_large(path, first.width, first.height)
        numbers = evenly(range(count), SAMPLE_FRAMES)
        size = first.width, first.height
        sample = (read_picture(pictures, n, size, is_deep(first)) for n in numbers.tolist())
        bits = max(used_bits([frame]) if is_deep(frame) else 0 for frame in sample)
    times = np.arange(count) / _DEFAULT_FPS
    times.flags.writeable = False
    info = VideoInfo(count, size, _DEFAULT_FPS, times)
    return Index(info, None, np.zeros((0, 2), int), False, bits, False)


def read_picture(
    pictures: Series | Stack, number: int, size: tuple[int, int], deep: bool
) -> av.VideoFrame:
    """Decode one of some pictures, which must have their first one's size and kind of pixel."""
    frame = pictures.read(number)
    if (frame.width, frame.height) != size or is_deep(frame) != deep:
        raise InputError(
            f"{pictures.place(number)} differs from the first frame in size or in bits a pixel. "
            "If it is no frame of this video, move it away."
        )
    return frame


def _refuse_large(path: Path, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise InputError(
            f"{path} is {width}x{height}, and the limit is {MAX_SIDE} pixels a side. Shrink it, "
            "and set the rig's `scale`."
        )


def _ends_early(container: InputContainer, packets: int, end_s: float) -> bool:
    """Tell whether the container promised more than the packets that it gave."""
    formats = container.format.name.split(",")
    if "mp4" in formats:
        return packets < sum(1 for entry in container.streams.video[0].index_entries if entry.size)
    if "avi" in formats:
        stream = container.streams.video[0]
        return stream.frames * float(stream.time_base or 0) > end_s + _END_SLACK_S
    if "matroska" in formats and len(container.streams) == 1 and container.duration:
        return container.duration / av.time_base > end_s + _END_SLACK_S
    return False
