"""Knowing files by what they hold, whatever their names and dates."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

_WHOLE_BYTES = 32 * 2**20  # up to which all is read, in about a tenth of a second
_END_BYTES = 2**20  # at each end, where most containers list the size of every frame
_BLOCKS = 256  # between the ends, each of which costs a disk one seek
_BLOCK_BYTES = 2**14
_SETTLED_NS = 2 * 10**9  # Some file systems round times this far, which can hide a second write.


def content_digest(files: Sequence[Path], whole: bool = False) -> str:
    """Sum up some files' sizes and bytes, taken as one run of bytes.

    Unless ``whole``, only the ends and evenly spaced blocks of a long run are read. Those show
    any change that spans 1/256 of it.
    """
    sizes = np.array([file.stat().st_size for file in files], "<i8")
    ends, digest = np.cumsum(sizes), hashlib.sha256(sizes.tobytes())
    for start, stop in _stretches(int(sizes.sum()), whole):
        while start < stop:
            number = int(np.searchsorted(ends, start, side="right"))
            count = int(min(stop, ends[number], start + _WHOLE_BYTES) - start)
            with files[number].open("rb") as file:
                file.seek(start - ends[number] + sizes[number])
                digest.update(file.read(count))
            start += count
    return digest.hexdigest()[:24]


def _stretches(total: int, whole: bool) -> Iterator[tuple[int, int]]:
    if whole or total <= _WHOLE_BYTES:
        yield 0, total
        return
    yield 0, _END_BYTES
    for block in range(1, _BLOCKS):
        yield (start := total * block // _BLOCKS), start + _BLOCK_BYTES
    yield total - _END_BYTES, total


def file_state(files: Sequence[Path]) -> str | None:
    """Return a text that differs after any write to some files. None if one was just written.

    Programs can restore a file's modification time, but not its inode's change time.
    """
    now = time.time_ns()
    states = [(s.st_size, s.st_mtime_ns, s.st_ino, s.st_ctime_ns) for s in map(Path.stat, files)]
    if any(abs(now - changed) < _SETTLED_NS for *_, changed in states):
        return None
    return hashlib.sha256(repr(states).encode()).hexdigest()[:24]
