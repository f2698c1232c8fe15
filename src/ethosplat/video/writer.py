"""Movies that browsers play."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter
from av.video.stream import VideoStream

_BT601 = 6  # FFmpeg's AVCOL_SPC_SMPTE170M
_LIMITED_RANGE = 1  # AVCOL_RANGE_MPEG


class MovieWriter:
    """Writes RGB frames as H.264 in MP4. The file appears when the ``with`` block succeeds.

    Parameters
    ----------
    crf, preset
        x264's quality (lower is better) and speed.
    keyframe_every
        The longest run of frames between keyframes.
    """

    def __init__(
        self,
        path: Path,
        fps: float,
        crf: int = 20,
        preset: str = "veryfast",
        keyframe_every: int = 60,
        threads: int = 1,
    ) -> None:
        self._path, self._rate = Path(path), Fraction(fps).limit_denominator(1001)
        self._draft = self._path.with_name(f".{self._path.name}.draft")
        self._options = {"crf": crf, "preset": preset, "g": keyframe_every, "threads": threads}
        self._stream: VideoStream | None = None
        self._converter = VideoReformatter()  # A frame's own would start new threads each time.
        self._count = 0

    def __enter__(self) -> MovieWriter:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._container = av.open(
            str(self._draft.absolute()), "w", "mp4", options={"movflags": "+faststart"}
        )
        return self

    def write(self, rgb: np.ndarray) -> None:
        """Add a uint8 (height, width, 3) frame. An odd side gains a copy of its last line."""
        if rgb.shape[0] % 2 or rgb.shape[1] % 2:
            rgb = np.pad(rgb, [(0, rgb.shape[0] % 2), (0, rgb.shape[1] % 2), (0, 0)], "edge")
        frame = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(rgb), format="rgb24")
        frame = self._converter.reformat(
            frame,
            format="yuv420p",
            dst_colorspace=Colorspace.ITU601,
            dst_color_range=_LIMITED_RANGE,
        )
        self._add(frame)

    def write_planes(self, planes: np.ndarray) -> None:
        """Add a uint8 (height * 3 / 2, width) frame: Y, U and V of BT.601, in limited range."""
        self._add(av.VideoFrame.from_numpy_buffer(planes, format="yuv420p"))

    def _add(self, frame: av.VideoFrame) -> None:
        width, height = frame.width, frame.height
        stream = self._stream = self._stream or self._add_stream(width, height)
        if (width, height) != (stream.width, stream.height):
            raise ValueError(f"a {width}x{height} frame in a {stream.width}x{stream.height} movie")
        frame.pts = self._count
        self._count += 1
        self._container.mux(stream.encode(frame))

    def _add_stream(self, width: int, height: int) -> VideoStream:
        options = {key: str(value) for key, value in self._options.items()}
        stream = self._container.add_stream("libx264", rate=self._rate, options=options)
        assert isinstance(stream, VideoStream)
        stream.width, stream.height, stream.pix_fmt = width, height, "yuv420p"
        # Browsers guess the color matrix of untagged video from its size.
        stream.codec_context.colorspace = _BT601
        stream.codec_context.color_range = _LIMITED_RANGE
        return stream

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with ExitStack() as cleanup:
            cleanup.callback(self._draft.unlink, missing_ok=True)
            with self._container:
                if kind is not None:
                    return
                if self._stream is None:
                    raise ValueError(f"no frame was written to {self._path}")
                self._container.mux(self._stream.encode())
            self._draft.replace(self._path)


def write_movie(path: Path, frames: Iterable[np.ndarray], fps: float, **settings: Any) -> None:
    """Write all of some frames, with any settings of `MovieWriter`."""
    with MovieWriter(path, fps, **settings) as movie:
        for frame in frames:
            movie.write(frame)
