"""Square windows of a real frame, which need neither a calibration nor the animal's size."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ethosplat.video.reader import Frame

_MIN_SIDE = 32  # pixels


class Window(NamedTuple):
    """Its first column and row in the frame, and its side, in pixels."""

    left: int
    top: int
    side: int

    @classmethod
    def around(cls, center: ArrayLike, side: float, size: tuple[int, int]) -> Window:
        """Place a window at a pixel of a frame of some ``size``, as far inside as it fits."""
        side = round(min(max(side, _MIN_SIDE), max(size)))
        room = np.subtract(size, side)
        corner = np.where(room < 0, room / 2, np.clip(np.subtract(center, (side - 1) / 2), 0, room))
        return cls(round(corner[0]), round(corner[1]), side)

    def shares(self, pixels: ArrayLike) -> np.ndarray:
        """Map the frame's pixels to (N, 2) shares of the window's side."""
        return (np.reshape(pixels, (-1, 2)) + 0.5 - (self.left, self.top)) / self.side

    def pixels(self, shares: np.ndarray) -> np.ndarray:
        """Invert `shares`."""
        return shares * self.side - 0.5 + (self.left, self.top)

    def grid(self, size: int) -> np.ndarray:
        """Return the frame's pixels (size, size, 2) at those of the window's image."""
        return self.pixels(centers(size) / size)

    def inside(self, frame_size: tuple[int, int], size: int) -> np.ndarray:
        """Tell which pixels (size, size) of the window's image lie in the frame."""
        pixels = self.grid(size) + 0.5
        return ((pixels > 0) & (pixels < frame_size)).all(-1)

    def cut(self, frame: Frame, size: int) -> np.ndarray:
        """Return the window's image (size, size, 3), which is black beyond the frame."""
        (left, top, side), (width, height) = self, frame.size
        x0, y0, x1, y1 = max(left, 0), max(top, 0), min(left + side, width), min(top + side, height)
        square = np.zeros((side, side, 3), np.uint8)
        square[y0 - top : y1 - top, x0 - left : x1 - left] = frame.region(x0, y0, x1, y1)
        method = cv2.INTER_AREA if side > size else cv2.INTER_CUBIC
        return cv2.resize(square, (size, size), interpolation=method)


class WindowMask(NamedTuple):
    """A square boolean mask of any resolution, and the window that it covers."""

    window: Window
    mask: np.ndarray

    @property
    def pixels(self) -> np.ndarray:
        """(N, 2) Where in the frame the mask's true values lie."""
        return self.window.pixels((np.argwhere(self.mask)[:, ::-1] + 0.5) / len(self.mask))

    def at(self, pixels: np.ndarray) -> np.ndarray:
        """Tell which of the frame's pixels (..., 2) the mask covers."""
        return sample(self.mask, self.window.shares(pixels).reshape(pixels.shape))


def centers(size: int) -> np.ndarray:
    """Return (size, size, 2) x and y of a square image's pixels, the first being (0.5, 0.5)."""
    ticks = np.arange(size) + 0.5
    return np.stack(np.meshgrid(ticks, ticks), axis=-1)


def sample(mask: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Read a square boolean mask at (..., 2) shares of its side. It is false beyond its edges."""
    if not shares.size:
        return np.zeros(shares.shape[:-1], bool)
    places = np.nan_to_num(shares * len(mask) - 0.5, nan=-2).clip(-2, len(mask) + 1)
    rows = places.astype(np.float32).reshape(len(places), -1, 2)
    values = cv2.remap(mask.astype(np.float32), rows[..., 0], rows[..., 1], cv2.INTER_LINEAR)
    return values.reshape(shares.shape[:-1]) >= 0.5
