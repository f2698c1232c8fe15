"""Each video's content digest and frame index, which are found once and then recalled."""

import hashlib
import uuid
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from ethosplat.errors import InputError
from ethosplat.video.content import content_digest, file_state
from ethosplat.video.indexing import Index, VideoInfo, make_index, reading
from ethosplat.video.stills import is_series, members

_LAST_INTERVALS = 15  # by which the length of a piece's last frame is judged


@dataclass(frozen=True)
class Cache:
    """A folder of digests and indexes, which spares each job reading its videos from end to end.

    Attributes
    ----------
    folder
        With None, they are recalled only within this process.
    writable
        Whether what is found is added to the folder, where the disk allows it.
    whole
        Whether digests take in every byte, as they must for files that people correct by hand.
    """

    folder: Path | None = None
    writable: bool = False
    whole: bool = False

    def content(self, piece: Path) -> str:
        """Return the digest of what a file, or a series of stills, holds."""
        with reading(piece):
            if (state := file_state(members(piece))) is None:
                return content_digest(members(piece), self.whole)
            return _recall_content(self, piece.absolute(), state)

    def index(self, piece: Path, content: str | None = None) -> Index:
        """Return a piece's index, under its ``content`` if that has been checked."""
        content = content or self.content(piece)
        found = _recall_index(replace(self, writable=False), piece, content)
        if self.writable:
            fields = vars(found) | found.info._asdict() | {"info": None}
            self.recall(content, lambda: {k: v for k, v in fields.items() if v is not None})
        return found

    def recall(self, name: str, make: Callable[[], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        """Return the arrays that are kept under a name, or else ``make`` them."""
        file = self.folder and self.folder / f"{name}.npz"
        if not (arrays := read_arrays(file) if file else {}):
            arrays = make()
            if file and self.writable:
                _keep(file, arrays)
        return arrays

    def unchanged_index(self, piece: Path, content: str | None) -> Index:
        """Return the index of a piece, which must still hold ``content`` if that is known."""
        with reading(piece):
            # Stills are too many to look at again for every frame that is asked for.
            folder = file_state([piece.parent]) if is_series(piece) else None
        now = _series_content(self, piece, folder, content) if folder else self.content(piece)
        if content not in (None, now):
            raise _changed(piece)
        return self.index(piece, now)


def probe(path: Path) -> VideoInfo:
    """Measure a video. One that is unreadable or cut short raises `InputError`."""
    return Cache().index(Path(path)).info


def frame_times(pieces: Iterable[VideoInfo]) -> np.ndarray:
    """Return (frames,) seconds since the first frame, with each piece following the last."""
    times, offset = [], 0.0
    for info in pieces:
        times.append(offset + info.times)
        last = (
            np.median(np.diff(info.times)[-_LAST_INTERVALS:]) if info.frames > 1 else 1 / info.fps
        )
        offset += info.times[-1] + last
    return np.concatenate(times)


def read_arrays(file: Path, *names: str) -> dict[str, np.ndarray]:
    """Read all arrays of an ``.npz`` file, or the named ones. A missing or damaged one has none."""
    damage = OSError, KeyError, EOFError, ValueError, RuntimeError, BadZipFile, zlib.error
    with suppress(*damage), file.open("rb") as opened:
        arrays = np.load(opened)
        return {name: arrays[name] for name in names or arrays}
    return {}


def info_of(arrays: Mapping[str, np.ndarray]) -> VideoInfo:
    """Return the measures in a stored index."""
    width, height = arrays["size"].tolist()
    return VideoInfo(len(arrays["times"]), (width, height), float(arrays["fps"]), arrays["times"])


@lru_cache(maxsize=4096)
def _recall_content(cache: Cache, piece: Path, state: str) -> str:
    name = hashlib.sha256(bytes(piece) + bytes([cache.whole])).hexdigest()[:24]
    file = cache.folder and cache.folder / f"file-{name}.npz"
    if file and (kept := read_arrays(file)).get("state") == state:
        return str(kept["content"])
    content = content_digest(members(piece), cache.whole)
    if file and cache.writable:
        _keep(file, {"state": state, "content": content})
    return content


@lru_cache(maxsize=64)
def _series_content(cache: Cache, piece: Path, _folder_state: str, _wanted: str | None) -> str:
    return cache.content(piece)


@lru_cache(maxsize=128)
def _recall_index(cache: Cache, piece: Path, content: str) -> Index:
    if not (cache.folder and (kept := read_arrays(cache.folder / f"{content}.npz"))):
        made = make_index(piece)
        if cache.content(piece) != content:
            raise _changed(piece)
        return made
    facts = {key: kept[key].item() for key in ("has_rate", "bits", "sized_by_content")}
    return Index(info_of(kept), kept.get("pts"), kept["keyframes"], **facts)


def _changed(piece: Path) -> InputError:
    return InputError(
        f"{piece} has changed since it was checked. Run again once it has stopped changing."
    )


def _keep(file: Path, arrays: Mapping[str, Any]) -> None:
    with suppress(OSError):  # A project that cannot be written is only slower to check.
        file.parent.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(draft := file.with_name(f".{uuid.uuid4().hex}.npz"), **arrays)
        draft.replace(file)
