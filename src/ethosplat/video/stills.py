"""Footage that is saved as pictures: a folder with a file for each frame, or a TIFF stack.

A folder's stills make one piece, whose path has a ``*`` for each number that differs among them.
So the plan does not grow with their count.
"""

from __future__ import annotations

import os
import re
import struct
import time
from collections.abc import Sequence
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path

import av
import cv2
import numpy as np
import tifffile
from PIL import Image

from ethosplat.errors import InputError
from ethosplat.video.content import file_state
from ethosplat.video.pieces import in_order

_TIFFS = (".tif", ".tiff")
SUFFIXES = (*_TIFFS, ".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".webp", ".jp2")
_AS_SAVED = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
_FORMATS = {("uint8", 2): "gray", ("uint8", 3): "rgb24"}
_FORMATS |= {("uint16", 2): "gray16le", ("uint16", 3): "rgb48le"}


def is_picture(path: Path) -> bool:
    """Tell whether a piece is a still, a series of them or a stack."""
    return path.suffix.lower() in SUFFIXES


def is_series(path: Path) -> bool:
    """Tell whether a piece stands for the stills of a folder."""
    return is_picture(path) and "*" in path.name


def series_of(files: Sequence[Path]) -> Path:
    """Return the piece that stands for stills of one folder, whose names differ in numbers."""
    columns = zip(*(re.split("([0-9]+)", file.name) for file in files), strict=True)
    return files[0].with_name("".join("*" if len(set(own)) > 1 else own[0] for own in columns))


def members(piece: Path) -> list[Path]:
    """Return the files of a piece, in order."""
    return (
        _members(piece.absolute(), file_state([piece.parent]) or time.time_ns())
        if is_series(piece)
        else [piece]
    )


@lru_cache(maxsize=64)
def _members(series: Path, _state: str | int) -> list[Path]:
    form = re.compile(re.escape(series.name).replace(r"\*", "[0-9]+"))
    names = [Path(name) for name in os.listdir(series.parent) if form.fullmatch(name)]  # noqa: PTH208
    return [series.parent / name for name in in_order(names)] if names else []


def open_pictures(piece: Path) -> Series | Stack:
    """Open a piece that `is_picture`."""
    return (
        Stack(piece) if piece.suffix.lower() in _TIFFS and not is_series(piece) else Series(piece)
    )


class Series:
    """Stills, of which each is one frame."""

    def __init__(self, piece: Path) -> None:
        self._files = members(piece)

    def __len__(self) -> int:
        return len(self._files)

    def place(self, number: int) -> str:
        """Say where a frame is, for a message."""
        return str(self._files[number])

    def read(self, number: int) -> av.VideoFrame:
        """Decode one frame."""
        data = np.fromfile(self._files[number], np.uint8)
        image = cv2.imdecode(data, _AS_SAVED) if data.size else None
        return _frame(image if image is None else _rgb(image), self.place(number))

    def close(self) -> None:
        """Do nothing, since no file stays open."""


class Stack:
    """A TIFF file, of which each page is one frame."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._packed: Image.Image | None = None
        try:
            with ExitStack() as cleanup:
                self._tiff = cleanup.enter_context(tifffile.TiffFile(path))
                self._first = self._tiff.pages.first
                self._count = self._count_frames()
                cleanup.pop_all()
        except (ValueError, IndexError, struct.error):
            raise _damaged(str(path)) from None

    def __len__(self) -> int:
        return self._count

    def _count_frames(self) -> int:
        pages, imagej = self._tiff.pages, self._tiff.imagej_metadata or {}
        if imagej.get("channels", 1) > 1 or min(imagej.get(k, 1) for k in ("slices", "frames")) > 1:
            raise InputError(
                f"{self._path} is a hyperstack, whose pages are not one frame each. Save it as a "
                "plain stack, in gray or RGB."
            )
        self._tiff.filehandle.seek(pages.next_page_offset or 0)
        if any(self._tiff.filehandle.read(self._tiff.tiff.offsetsize)):  # The last names a next.
            raise _damaged(str(self._path))
        if len(pages) > 1 and pages[1].shape != self._first.shape:  # A still and its thumbnail.
            return 1
        # Past 4 GB, ImageJ describes only the first page. The others' pixels follow it.
        return max(len(pages), imagej.get("images", 1))

    def place(self, number: int) -> str:
        """Say where a frame is, for a message."""
        return f"Frame {number} of {self._path}"

    def read(self, number: int) -> av.VideoFrame:
        """Decode one frame."""
        try:
            image = self._page(number)
        except (ValueError, IndexError, EOFError, OSError, struct.error):
            image = None
        return _frame(image, self.place(number))

    def _page(self, number: int) -> np.ndarray | None:
        first = self._first
        if first.compression != tifffile.COMPRESSION.NONE:
            return self._unpacked(number)
        if len(self._tiff.pages) == 1 and number:
            self._tiff.filehandle.seek(first.dataoffsets[0] + number * first.nbytes)
            kind = np.dtype(first.dtype).newbyteorder(self._tiff.byteorder)
            image = self._tiff.filehandle.read_array(kind, first.size).reshape(first.shape)
        else:
            image = self._tiff.pages[number].asarray()
        if first.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
            image = np.invert(image)
        return np.moveaxis(image, first.axes.index("S"), -1)[..., :3] if image.ndim > 2 else image

    def _unpacked(self, number: int) -> np.ndarray:
        """Decode a compressed page, for which tifffile would need further packages."""
        if self._first.samplesperpixel > 1 and self._first.bitspersample > 8:
            # Pillow would keep 8 bits of these. OpenCV is slower, since it walks from page 0.
            return _rgb(cv2.imreadmulti(str(self._path), number, 1, None, _AS_SAVED)[1][0])
        self._packed = self._packed or Image.open(self._path)
        self._packed.seek(number)
        image = np.asarray(self._packed)
        image = image.astype(image.dtype.newbyteorder("="))
        return image[..., :3] if image.ndim > 2 else image

    def close(self) -> None:
        """Close the file."""
        self._tiff.close()
        if self._packed:
            self._packed.close()


def _rgb(image: np.ndarray) -> np.ndarray:
    return image[..., 2::-1] if image.ndim == 3 else image


def _frame(image: np.ndarray | None, place: str) -> av.VideoFrame:
    if image is None:
        raise _damaged(place)
    if (name := _FORMATS.get((image.dtype.name, image.ndim))) is None:
        raise InputError(
            f"{place} has pixels of type {image.dtype.name}, which does not say what white is. "
            "Save the frames with 8 or 16 bits, all on one scale."
        )
    return av.VideoFrame.from_ndarray(np.ascontiguousarray(image), name)


def _damaged(place: str) -> InputError:
    return InputError(f"{place} is damaged or cut short. Copy the file again from its source.")
