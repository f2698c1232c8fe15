"""What every kind of keypoint file comes down to."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ethosplat.errors import InputError

MAX_KEYPOINTS = 200
MAX_FILE_MB = 4000
MIN_CONFIDENCE = 0.3  # under which a detector's point counts as missing
PEEK_ROWS = 200  # that the check reads of a file
# A detector sometimes takes a reflection for a second animal. More often than this, it is one.
_CROWDED_SHARE = 0.5
_MAX_ANIMALS = 12  # in a frame, false ones among them. Any further ones are left out.


class Poses(NamedTuple):
    """One animal's keypoints in the frames that a file has.

    If the file was opened for several animals, the points and the confidence have an axis for
    those after N. Their order may change from frame to frame.

    Attributes
    ----------
    frames
        (N,) frame numbers in the file's video, from 0.
    points
        (N, K, 2) pixels, or (N, K, 3) in the calibration's unit. NaN where missing.
    confidence
        (N, K), NaN where not given.
    """

    frames: np.ndarray
    points: np.ndarray
    confidence: np.ndarray


class Source(NamedTuple):
    """A keypoint file, of which only the header has been read."""

    path: Path
    names: list[str]
    dimensions: int
    length: int
    """One more than the number of its last frame."""
    has_every_frame: bool
    """Whether its tool goes on to the video's end, even if it finds no animal."""
    read: Callable[[], Poses]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn what a damaged file makes its library raise into an `InputError`."""
    try:
        yield
    except (InputError, MemoryError, ImportError):
        raise
    except Exception as error:
        finding = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
        raise InputError(
            f"{path} cannot be read as keypoints ({finding}). Export it again from DeepLabCut, "
            "SLEAP, Anipose or DANNCE."
        ) from None


def require_one_animal(path: Path, counts: np.ndarray) -> None:
    """Refuse a file unless the (N,) ``counts`` of animals in its frames are mostly one."""
    if (counts > 1).sum() > _CROWDED_SHARE * (counts > 0).sum():
        raise InputError(
            f"{path} holds up to {counts.max():g} animals at once, and a recording has one. Export "
            "that one alone, or give each animal a row with the same `together` in the sheet."
        )


def only_animal(path: Path, values: np.ndarray, trusted: np.ndarray | None = None) -> np.ndarray:
    """Reduce (N, animals, K, C) values, of which x is the first, to (N, K, C).

    Tracks that follow each other are joined. A frame that has several animals is missing.
    Beside an animal with a (N, animals, K) ``trusted`` point, one without any does not count.
    """
    found = np.isfinite(values[..., 0])
    present = found.any(-1)
    if trusted is not None:
        sure = (found & trusted).any(-1)
        present &= sure | ~sure.any(1, keepdims=True)
    require_one_animal(path, present.sum(1))
    chosen = values[np.arange(len(values)), present.argmax(1)]
    chosen[present.sum(1) != 1] = np.nan
    return chosen


def side_by_side(frames: np.ndarray, instances: np.ndarray) -> Poses:
    """Gather (N, K, 3) pixels and scores of any animals, which belong to (N,) frames."""
    numbers, rows = np.unique(frames, return_inverse=True)
    order = np.argsort(rows, kind="stable")
    rows = rows[order]
    turns = np.arange(len(rows)) - np.searchsorted(rows, rows)
    kept, count = turns < _MAX_ANIMALS, min(turns.max(initial=0) + 1, _MAX_ANIMALS)
    values = np.full((len(numbers), count, *instances.shape[1:]), np.nan, np.float32)
    values[rows[kept], turns[kept]] = instances[order[kept]]
    return Poses(numbers, values[..., :2], values[..., 2])


def name_files(path: Path) -> list[Path]:
    """Return the files that name the keypoints of a 3D file, which does not name them itself."""
    near = {".mat": ["*[Ss]keleton*.mat"], ".h5": ["*.analysis.h5", "*/*.analysis.h5"]}
    found = (file for name in near.get(path.suffix.lower(), []) for file in path.parent.glob(name))
    return sorted(
        f for f in found if not any(part[0] == "." for part in f.relative_to(path.parent).parts)
    )


def borrowed_names(path: Path, count: int, read: Callable[[Path], list[str]]) -> list[str]:
    """Name ``count`` keypoints after the `name_files` that ``read`` opens, or else by number."""
    found = {}
    for file in name_files(path):
        with reading(file):
            found[tuple(read(file))] = file
    if not found:
        return [f"keypoint{k + 1}" for k in range(count)]
    if len(fitting := [names for names in found if len(names) == count]) != 1:
        raise InputError(
            f"{path} has {count} keypoints, and {' and '.join(map(str, found.values()))} must "
            "give one list of as many names. Keep only the right file there."
        )
    return list(fitting[0])
