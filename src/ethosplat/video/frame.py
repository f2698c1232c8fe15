"""A decoded frame, converted to RGB only where it is looked at."""

from functools import cache, cached_property

import av
import cv2
import numpy as np

from ethosplat.video.depth import FULL_BITS, is_deep, samples

# The 8-bit planar formats, with how many pixels share a chroma sample across and down.
_CHROMA = {
    f"yuv{full}{name}p": shape
    for name, shape in {"420": (2, 2), "422": (2, 1), "444": (1, 1)}.items()
    for full in ("", "j")
}
# The luma weights of red and blue, by FFmpeg's AVColorSpace. Untagged video is BT.601.
_BT601 = (0.299, 0.114)
_WEIGHTS = {1: (0.2126, 0.0722), 2: _BT601, 5: _BT601, 6: _BT601, 9: (0.2627, 0.0593)}
_FULL_RANGE = 2


class Frame:
    """One image of a video. ``size`` is (width, height), and all results are uint8 RGB.

    If its samples have more than 8 bits, ``bits`` is how many of 16 the camera uses.
    """

    def __init__(self, frame: av.VideoFrame, missing: bool = False, bits: int = FULL_BITS) -> None:
        self._frame, self.missing, self._bits = frame, missing, bits
        self.size = (frame.width, frame.height)

    def rgb(self) -> np.ndarray:
        """Return the whole image, (height, width, 3)."""
        return self.region(0, 0, *self.size)

    def region(self, x0: int, y0: int, x1: int, y1: int) -> np.ndarray:
        """Return ``rgb()[y0:y1, x0:x1]``, converting only that window of the image."""
        if not (0 <= x0 < x1 <= self.size[0] and 0 <= y0 < y1 <= self.size[1]):
            raise ValueError(f"({x0}, {y0}, {x1}, {y1}) is no window of a {self.size} image")
        first, *chroma = self.planes
        planes = [first[y0:y1, x0:x1]]
        for plane in chroma:
            sx, sy = _CHROMA[self._frame.format.name]
            window = plane[y0 // sy : -(-y1 // sy), x0 // sx : -(-x1 // sx)]
            window = _widen(window).repeat(sy, axis=0) if sx == 2 else window
            planes.append(window[y0 % sy :, x0 % sx :][: y1 - y0, : x1 - x0])
        return self._to_rgb(planes)

    def shrunk(self, width: int, height: int) -> np.ndarray:
        """Return the image averaged down to (height, width, 3), converting only the result."""
        first, *chroma = self.planes
        return self._to_rgb([_shrink(plane, width, height) for plane in (first, *chroma)])

    def reduced(self, factor: int, x0: int, y0: int, x1: int, y1: int) -> np.ndarray:
        """Return a window of the image whose pixels are the means of ``factor`` by ``factor``."""
        if factor == 1:
            return self.region(x0, y0, x1, y1)
        windows = [
            plane[y0 * factor // sy : y1 * factor // sy, x0 * factor // sx : x1 * factor // sx]
            for plane, (sx, sy) in zip(self.planes, self.spacings, strict=True)
        ]
        return self._to_rgb([_shrink(window, x1 - x0, y1 - y0) for window in windows])

    @property
    def spacings(self) -> list[tuple[int, int]]:
        """The pixels across and down that share a sample of each plane."""
        return [(1, 1)] + [_CHROMA[self._frame.format.name] for _ in self.planes[1:]]

    @cached_property
    def planes(self) -> list[np.ndarray]:
        """Y, U and V, or gray, without a copy. Any other format is converted whole to RGB."""
        frame = self._frame
        if self._bits < FULL_BITS and is_deep(frame):
            return [cv2.convertScaleAbs(samples(frame), alpha=255 / (2**self._bits - 1))]
        if frame.format.name == "gray" or (
            frame.format.name in _CHROMA and frame.colorspace in _WEIGHTS
        ):
            return [
                np.asarray(plane).reshape(plane.height, -1)[:, : plane.width]
                for plane in frame.planes
            ]
        return [frame.to_ndarray(format="rgb24")]

    @property
    def color_matrix(self) -> np.ndarray:
        """(3, 4) The affine map to RGB from Y, U and V. For other `planes` it changes nothing."""
        frame = self._frame
        if len(self.planes) < 3:
            return np.eye(3, 4)
        full = frame.color_range == _FULL_RANGE or "j" in frame.format.name
        return _yuv_to_rgb(frame.colorspace, full)

    def _to_rgb(self, planes: list[np.ndarray]) -> np.ndarray:
        if len(planes) == 3:
            return cv2.transform(cv2.merge(planes), self.color_matrix)
        return planes[0].copy() if planes[0].ndim == 3 else cv2.merge(planes * 3)


@cache
def missing_frame(size: tuple[int, int]) -> Frame:
    """Return a black stand-in for an image that a camera did not take."""
    return Frame(av.VideoFrame.from_ndarray(np.zeros(size[::-1], np.uint8), "gray"), missing=True)


@cache
def _yuv_to_rgb(colorspace: int, full_range: bool) -> np.ndarray:
    """Return the (3, 4) affine map from 8-bit Y, U and V to 8-bit RGB."""
    red, blue = _WEIGHTS[colorspace]
    luma = np.array([red, 1 - red - blue, blue])
    u = (np.array([0, 0, 1]) - luma) / (2 - 2 * blue)
    v = (np.array([1, 0, 0]) - luma) / (2 - 2 * red)
    spans, black = ([255, 255, 255], 0) if full_range else ([219, 224, 224], 16)
    matrix = np.linalg.inv(np.stack([luma, u, v])) * 255 / spans
    return np.column_stack([matrix, -matrix @ [black, 128, 128]])


def _widen(plane: np.ndarray) -> np.ndarray:
    """Repeat each byte along its row, as one multiplication that the CPU vectorizes."""
    return np.multiply(plane, 0x0101, dtype=np.uint16).view(np.uint8)


def _shrink(plane: np.ndarray, width: int, height: int) -> np.ndarray:
    """Average areas by exact halving, OpenCV's fast case, and interpolate what remains below 2."""
    while True:
        rows, columns = plane.shape[:2]
        if rows % 2 or columns % 2 or rows < 2 * height or columns < 2 * width:
            break
        plane = cv2.resize(plane, (columns // 2, rows // 2), interpolation=cv2.INTER_AREA)
    method = cv2.INTER_LINEAR if rows < 2 * height and columns < 2 * width else cv2.INTER_AREA
    return cv2.resize(plane, (width, height), interpolation=method)
