"""Each camera's pictures of the board, from videos or stills, on one count of frames."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ethosplat.errors import InputError
from ethosplat.rig.patterns import CAMERA, find
from ethosplat.video.probe import probe
from ethosplat.video.reader import read_frames
from ethosplat.wording import size_text

_STILLS = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp")


@dataclass(frozen=True)
class Video:
    """One camera's video, whose pieces hold ``counts`` frames of ``size`` (width, height)."""

    files: list[Path]
    counts: list[int]
    size: tuple[int, int]

    def __len__(self) -> int:
        return sum(self.counts)

    def read(self, frames: Iterable[int]) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each of the increasing ``frames`` with its uint8 gray image."""
        frames = list(frames)
        for number, frame in zip(frames, read_frames(self.files, self.counts, frames), strict=True):
            yield number, cv2.cvtColor(frame.rgb(), cv2.COLOR_RGB2GRAY)


@dataclass(frozen=True)
class Stills:
    """One camera's file for each frame, or None where only other cameras have one."""

    files: list[Path | None]
    size: tuple[int, int]

    def __len__(self) -> int:
        return len(self.files)

    def read(self, frames: Iterable[int]) -> Iterator[tuple[int, np.ndarray]]:
        """Like `Video.read`, but passing over the frames that this camera lacks."""
        for number in frames:
            if path := self.files[number]:
                image = _read_still(path)
                _check_size(path, image.shape[::-1], self.size)
                yield number, image


@dataclass(frozen=True)
class Flipped:
    """The pictures of a camera that films through a mirror, flipped to show the board as it is."""

    source: Video | Stills

    @property
    def size(self) -> tuple[int, int]:
        """The width and height."""
        return self.source.size

    def __len__(self) -> int:
        return len(self.source)

    def read(self, frames: Iterable[int]) -> Iterator[tuple[int, np.ndarray]]:
        """Like `Video.read`."""
        return ((number, cv2.flip(image, 1)) for number, image in self.source.read(frames))


Source = Video | Stills | Flipped


def flipped(source: Source) -> Source:
    """Return a source's pictures flipped left to right."""
    return source.source if isinstance(source, Flipped) else Flipped(source)


def open_sources(pattern: str) -> dict[str, Source]:
    """Return the sources by camera name. Frame *n* is the same instant in all of them."""
    if CAMERA not in pattern:
        raise InputError(
            f"{pattern} has no {CAMERA} in it. Put that where the files have their camera's "
            f'name, in quotes, as in "board/{CAMERA}.mp4" or "board/{CAMERA}/*.png".'
        )
    found = find(pattern, Path())
    if len(found) < 2:
        matched = f"only the camera {next(iter(found))}" if found else "no file"
        raise InputError(f"{pattern} matches {matched}. Correct it, so that it finds every camera.")
    kinds = {file.suffix.lower() in _STILLS: file for files in found.values() for file in files}
    if len(kinds) > 1:
        raise InputError(
            f"{pattern} matches both stills ({kinds[True]}) and other files ({kinds[False]}). "
            "End it with the extension of the one kind to use."
        )
    return _stills(found) if True in kinds else _videos(found)


def _videos(found: dict[str, list[Path]]) -> dict[str, Source]:
    videos: dict[str, Source] = {}
    for name, files in found.items():
        pieces = [probe(file) for file in files]
        for file, piece in zip(files, pieces, strict=True):
            _check_size(file, piece.size, pieces[0].size)
        videos[name] = Video(files, [piece.frames for piece in pieces], pieces[0].size)
    if len({len(video) for video in videos.values()}) > 1:
        counts = ", ".join(f"{name} has {len(video)}" for name, video in videos.items())
        raise InputError(
            f"The board videos have unequal frame counts: {counts}. Trim them so that each frame "
            "is the same instant in every camera, or record them again with a common trigger."
        )
    return videos


def _stills(found: dict[str, list[Path]]) -> dict[str, Source]:
    numbered = {name: _by_number(name, files) for name, files in found.items()}
    for name, own in numbered.items():
        if not any(own.keys() & other.keys() for other in numbered.values() if other is not own):
            raise InputError(
                f"No still of {name}, such as {found[name][0]}, has the number of another "
                "camera's. Give the stills of one instant the same number in every camera."
            )
    instants = sorted({key for own in numbered.values() for key in own})
    stills: dict[str, Source] = {}
    for name, own in numbered.items():
        height, width = _read_still(found[name][0]).shape
        stills[name] = Stills([own.get(key) for key in instants], (width, height))
    return stills


def _by_number(name: str, files: list[Path]) -> dict[tuple[int, ...], Path]:
    """Key the files by the numbers that differ among them, so not by a date or a camera's."""
    if len(files) == 1:
        raise InputError(
            f"{files[0]} is the only still of {name}. Take more, and match them all with a * in "
            "the pattern."
        )
    numbers = [[int(digits) for digits in re.findall("[0-9]+", str(file))] for file in files]
    for file, own in zip(files, numbers, strict=True):
        if len(own) != len(numbers[0]):
            raise InputError(
                f"{files[0]} and {file} are not numbered alike, so the stills of {name} cannot be "
                "paired with the others. Rename or move one, or narrow the pattern."
            )
    varying = [n for n, column in enumerate(zip(*numbers, strict=True)) if len(set(column)) > 1]
    keyed: dict[tuple[int, ...], Path] = {}
    for file, own in zip(files, numbers, strict=True):
        if (first := keyed.setdefault(tuple(own[n] for n in varying), file)) != file:
            raise InputError(
                f"No number tells {first} from {file}, so the stills of {name} cannot be paired "
                "with the others. Give each instant its own number."
            )
    return keyed


def _read_still(path: Path) -> np.ndarray:
    """Return the pixels as the sensor had them, stretched over 8 bits from any depth."""
    flags = cv2.IMREAD_GRAYSCALE | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
    data = np.fromfile(path, np.uint8)
    image = cv2.imdecode(data, flags) if data.size else None
    if image is None:
        raise InputError(f"{path} cannot be read as an image. Copy it again, or remove it.")
    if image.dtype == np.uint8:
        return image
    return cv2.convertScaleAbs(image, alpha=255 / (float(image.max()) or 1))


def _check_size(path: Path, size: tuple[int, ...], first: tuple[int, int]) -> None:
    if size != first:
        raise InputError(
            f"{path} is {size_text(size)}, but its camera's first file is {size_text(first)}. "
            "Use only pictures of the size at which the animal is filmed."
        )
