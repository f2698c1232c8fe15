"""Frame-exact decoding. A frame is known by its timestamp, so it cannot take another number."""

from bisect import bisect_right
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from itertools import accumulate, chain, dropwhile
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from ethosplat.errors import InputError
from ethosplat.video.depth import FULL_BITS
from ethosplat.video.frame import Frame, missing_frame
from ethosplat.video.indexing import REMEDY, Index, open_video, read_picture, reading
from ethosplat.video.probe import Cache
from ethosplat.video.stills import is_picture, open_pictures

__all__ = ["Frame", "Video", "read_frames", "read_views"]


class Video(NamedTuple):
    """One camera's pieces, and how many frames each holds."""

    files: Sequence[Path]
    counts: Sequence[int]
    bits: int = FULL_BITS
    contents: Sequence[str] = ()
    """The digest that each piece must still have, if that is known."""
    cache: Cache = Cache()


def read_frames(
    files: Sequence[Path], counts: Sequence[int], steps: Iterable[int]
) -> Generator[Frame, None, None]:
    """Decode increasing frame numbers of a video, whose pieces hold ``counts`` frames."""
    bits = max(Cache().index(file).bits for file in files) or FULL_BITS
    with closing(_Reader(Video(files, counts, bits))) as video:
        yield from map(video.read, steps)


def read_views(
    videos: Sequence[Video],
    numbers: Iterable[Sequence[int]],
    threads: int = 1,
) -> Generator[list[Frame], None, None]:
    """Decode several cameras in lockstep, giving one list per step.

    ``numbers`` has each step's frame number in each camera, or -1 for a missing frame. With more
    than one thread the cameras are decoded concurrently, one step ahead of the caller.
    """
    with ExitStack() as stack:
        cameras = [stack.enter_context(closing(_Reader(video))) for video in videos]
        if threads <= 1:
            yield from (list(map(_Reader.read, cameras, step)) for step in numbers)
            return
        pool = stack.enter_context(ThreadPoolExecutor(threads))
        pending = None
        for step in numbers:
            ready = pending and [future.result() for future in pending]
            pending = [pool.submit(c.read, n) for c, n in zip(cameras, step, strict=True)]
            if ready:
                yield ready
        if pending:
            yield [future.result() for future in pending]


class _Reader:
    """A camera's pieces as one sequence of frames, with at most one file open."""

    def __init__(self, video: Video) -> None:
        self._video, self._files = video, video.files
        self._starts = [0, *accumulate(video.counts)]
        self._piece: _Piece | _Pictures | None = None
        self._number = self._last = -1

    def read(self, step: int) -> Frame:
        if step == -1:
            return missing_frame(self._first_index.info.size)
        if step <= self._last:
            raise ValueError(f"frame numbers must increase from 0, but {step} follows {self._last}")
        if step >= self._starts[-1]:
            raise InputError(
                f"{self._files[-1]} ends at frame {self._starts[-1] - 1}, so there is no "
                f"frame {step}. Ask for an earlier one."
            )
        self._last = step
        number = bisect_right(self._starts, step) - 1
        with reading(self._files[number]):
            if self._piece is None or number != self._number:
                self.close()
                kind = _Pictures if is_picture(self._files[number]) else _Piece
                self._piece, self._number = kind(self._files[number], self._index(number)), number
            return Frame(self._piece.read(step - self._starts[number]), bits=self._video.bits)

    def close(self) -> None:
        if self._piece is not None:
            self._piece.close()
            self._piece = None

    @cached_property
    def _first_index(self) -> Index:
        return self._index(0)

    def _index(self, number: int) -> Index:
        path, count = self._files[number], self._video.counts[number]
        contents = self._video.contents
        index = self._video.cache.unchanged_index(path, contents[number] if contents else None)
        if index.info.frames != count:
            raise InputError(
                f"{path} has {index.info.frames} frames, but had {count} when it was checked. Run "
                "again once it has stopped changing."
            )
        return index


class _Pictures:
    """A folder of stills, or an open stack."""

    def __init__(self, path: Path, index: Index) -> None:
        self._index, self._pictures = index, open_pictures(path)
        self.close = self._pictures.close

    def read(self, number: int) -> av.VideoFrame:
        return read_picture(self._pictures, number, self._index.info.size, self._index.bits > 0)


class _Piece:
    """One open video file."""

    def __init__(self, path: Path, index: Index) -> None:
        self._path, self._index = path, index
        self.container = open_video(path)
        self._frames: Iterator[av.VideoFrame] = self.container.decode(video=0)
        self._next, self.close = 0, self.container.close

    def read(self, number: int) -> av.VideoFrame:
        pts, keyframes = self._index.pts, self._index.keyframes
        if pts is not None and number > self._next:
            # By display order, since an open group's leading frames need the keyframe before.
            key = int(np.searchsorted(keyframes[:, 0], pts[number], side="right")) - 1
            if key >= 0 and keyframes[key, 0] > pts[self._next]:
                self._seek(*keyframes[key].tolist())
                self._next = int(np.searchsorted(pts, keyframes[key, 0]))
        with suppress(av.InvalidDataError):
            for frame in self._frames:
                if pts is not None:
                    if frame.pts is not None and frame.pts < pts[self._next]:
                        continue
                    if frame.pts != pts[self._next]:
                        break
                if frame.is_corrupt or (frame.width, frame.height) != self._index.info.size:
                    break
                self._next += 1
                if self._next > number:
                    return frame
        raise InputError(f"Frame {self._next} of {self._path} is damaged or missing. {REMEDY}")

    def _seek(self, pts: int, dts: int) -> None:
        """Restart the decoder at exactly this keyframe, wherever the container's seek lands."""

        def early(packet: av.Packet) -> bool:
            return not packet.is_keyframe or packet.pts is None or packet.pts < pts

        # Only the first frame names the encoder, whose quirks the decoder must know to follow.
        if self._next == 0:
            next(self._frames, None)
        for target in (min(pts, dts), min(self._index.keyframes[0].tolist())):
            self.container.seek(target, stream=self.container.streams.video[0])
            packets = dropwhile(early, self.container.demux(video=0))
            first = next(packets, None)
            if first is not None and first.pts == pts:
                self._frames = (f for packet in chain([first], packets) for f in packet.decode())
                return
        raise InputError(f"{self._path} has a broken index of its keyframes. {REMEDY}")
