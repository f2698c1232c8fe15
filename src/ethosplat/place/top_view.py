"""A picture of the floor from above and to scale, without the animal, made from all cameras."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from ethosplat.masks.background import median_image
from ethosplat.rig.camera import Camera
from ethosplat.rig.epipolar import meeting_point
from ethosplat.sampling import evenly
from ethosplat.store.files import replacing

_SIDE = 800  # pixels along the picture's longer side
_RIG_VIEWS = 5  # recordings whose pictures make their rig's
_KNOT = 8  # pixels between the points that are projected exactly. A lens is smooth between them.
_SEARCH = 201  # points along each side of the square in which the floor is looked for
_SEEN_BY = 0.7  # of the cameras, which must see a spot for the picture to reach it
_REACH = 0.6  # of the cameras' distance, beyond which level cameras' view of the floor is cut off
_PATH_MARGIN = 0.6  # of the crop's extent, by which the picture reaches beyond the animal's center
# Of the crop's extent: how far from the animal's center a line of sight passes.
_THROUGH_BODY = 0.2  # So near, it mostly meets the body.
_CLEAR = 0.45  # So far, it misses the body and its shadow.
_STEEPNESS = 8  # the power of the sine. A steep view smears tall things least, and sees over walls.
_FEATHER = 0.04  # of a frame's side, over which a view fades out toward its edge
_LEAST_WEIGHT = 1e-6  # of a hidden spot, which still fills in where no camera has better
_LEVEL = 140  # of 255, to which each view's median is brought, since exposures differ
_MOST_GAIN = 4.0  # by which a view is brightened, so that a black floor is not all noise


class TopView(NamedTuple):
    """The floor as seen from above.

    Attributes
    ----------
    image
        (rows, columns, 4) uint8 RGBA, with y rising toward the first row. It is transparent where
        no camera sees the floor.
    bounds
        Its left, right, bottom and top edges, in millimeters of the floor frame.
    floor
        The name of that frame.
    """

    image: np.ndarray
    bounds: tuple[float, float, float, float]
    floor: str

    def save(self, path: Path) -> None:
        """Write a PNG file that carries its bounds and its frame."""
        info = PngInfo()
        info.add_text("ethosplat", json.dumps({"bounds": self.bounds, "floor": self.floor}))
        with replacing(path) as draft:
            Image.fromarray(self.image).save(draft, pnginfo=info, compress_level=3)


def load_top_view(path: Path, floor: str) -> TopView | None:
    """Read a picture, if there is one that shows something in the named floor frame."""
    with suppress(OSError, KeyError, ValueError, SyntaxError), Image.open(path) as file:
        about, image = json.loads(file.info["ethosplat"]), np.asarray(file.convert("RGBA"))
        if about["floor"] == floor and image[..., 3].any():
            return TopView(image, tuple(about["bounds"]), floor)
    return None


def blank_view(floor: str) -> TopView:
    """Return the picture of a recording that has no frames to make one from."""
    return TopView(np.zeros((1, 1, 4), np.uint8), (0, 1, 0, 1), floor)


def rig_view(files: Sequence[Path], floor: str) -> TopView | None:
    """Return what most of a rig's pictures show, so without the objects that are moved about."""
    shown = [file for file in files if load_top_view(file, floor)]
    loaded = (load_top_view(shown[k], floor) for k in evenly(range(len(shown)), _RIG_VIEWS))
    if not (views := [view for view in loaded if view]):
        return None
    (left, _, bottom, _), (_, right, _, top) = (
        end([view.bounds for view in views], axis=0).tolist() for end in (np.min, np.max)
    )
    pixel_mm = max(right - left, top - bottom) / _SIDE
    size = round((right - left) / pixel_mm), round((top - bottom) / pixel_mm)
    images = []
    for view in views:
        scale = (view.bounds[1] - view.bounds[0]) / view.image.shape[1] / pixel_mm
        shift = np.array([view.bounds[0] - left, top - view.bounds[3]]) / pixel_mm + (scale - 1) / 2
        images.append(cv2.warpAffine(view.image, np.column_stack([scale * np.eye(2), shift]), size))
    image = _median_of(images, [own[..., 3] == 255 for own in images])
    image[..., 3] = np.max([own[..., 3] for own in images], axis=0) // 255 * 255
    bounds = left, left + size[0] * pixel_mm, top - size[1] * pixel_mm, top
    return TopView(image, bounds, floor)


class FloorMosaic:
    """Lays one camera's frames after another's on the floor.

    ``path`` holds the (steps, 2) places that the animal visits, in the floor frame.
    """

    def __init__(
        self, cameras: Sequence[Camera], to_floor: np.ndarray, path: np.ndarray, extent_mm: float
    ) -> None:
        self._to_world, self._extent_mm = np.linalg.inv(to_floor), extent_mm
        middle = to_floor[:2, :3] @ meeting_point(cameras) + to_floor[:2, 3]
        corners = [path - _PATH_MARGIN * extent_mm, path + _PATH_MARGIN * extent_mm]
        corners += [self._common_ground(cameras, middle), [middle - extent_mm, middle + extent_mm]]
        low, high = (end(np.concatenate(corners), axis=0) for end in (np.min, np.max))
        knot_mm = (high - low).max() / _SIDE * _KNOT
        columns, rows = np.ceil((high - low) / knot_mm - 1e-6).astype(int)
        left, top = float(low[0]), float(high[1])
        self._bounds = left, float(left + columns * knot_mm), float(top - rows * knot_mm), top
        # One more knot lies beyond each edge, since resizing does not extrapolate.
        across, down = (knot_mm * (np.arange(-1, count + 1) + 0.5) for count in (columns, rows))
        self._knots = self._in_world(np.stack(np.meshgrid(left + across, top - down), -1))
        self._colors = np.zeros((rows * _KNOT, columns * _KNOT, 3), np.float32)
        self._weights = np.zeros(self._colors.shape[:2], np.float32)

    def add(self, camera: Camera, frames: Iterable[tuple[np.ndarray, np.ndarray]]) -> None:
        """Take a camera's RGB frames, each with the (N, 3) world centers of its animals, or NaN."""
        pixels, sights = camera.project(self._knots), self._knots - camera.position
        sights /= np.linalg.norm(sights, axis=-1, keepdims=True)
        source, images, clearances = self._fine(pixels), [], []
        source[np.isnan(source)] = -1
        for frame, centers in frames:
            images.append(cv2.remap(frame, source, None, cv2.INTER_LINEAR))  # type: ignore[call-overload]
            toward = np.atleast_2d(centers) - camera.position
            miss = np.fmin.reduce(
                np.linalg.norm(np.cross(sights[..., None, :], toward), axis=-1), -1
            )
            clearances.append(self._fine(np.fmin(miss / self._extent_mm, _CLEAR)))
        inside = np.clip(_margin(source, camera) / _FEATHER, 0, 1)
        if not (images and inside.any()):
            return
        best = np.max(clearances, axis=0)
        image = _median_of(images, [own > best - _THROUGH_BODY / 2 for own in clearances])
        unhidden = np.clip((best - _THROUGH_BODY) / (_CLEAR - _THROUGH_BODY), 0, 1) ** 2
        steepness = self._fine(np.abs(sights @ self._to_world[:3, 2]) ** _STEEPNESS)
        weight = inside * (steepness + _LEAST_WEIGHT) * (unhidden + _LEAST_WEIGHT)
        gain = min(_LEVEL / max(np.median(image[inside > 0][::_KNOT]), 1), _MOST_GAIN)
        self._colors += image * (gain * weight).astype(np.float32)[..., None]
        self._weights += weight

    def finish(self, floor: str) -> TopView:
        """Return the picture, in the floor frame of this name."""
        seen = self._weights > 0
        colors = self._colors / np.where(seen, self._weights, 1)[..., None]
        image = np.dstack([colors.clip(0, 255).round(), 255 * seen]).astype(np.uint8)
        return TopView(image, self._bounds, floor)

    def _common_ground(self, cameras: Sequence[Camera], middle: np.ndarray) -> np.ndarray:
        """Return (N, 2) spots of the floor that most cameras see."""
        distances = [np.linalg.norm(own.position - self._in_world(middle)) for own in cameras]
        ticks = np.linspace(-1, 1, _SEARCH) * _REACH * np.median(distances)
        spots = middle + np.stack(np.meshgrid(ticks, ticks), -1).reshape(-1, 2)
        seen = [_margin(camera.project(self._in_world(spots)), camera) > 0 for camera in cameras]
        return spots[np.mean(seen, axis=0) >= _SEEN_BY]

    def _in_world(self, spots: np.ndarray) -> np.ndarray:
        return spots @ self._to_world[:3, :2].T + self._to_world[:3, 3]

    def _fine(self, at_knots: np.ndarray) -> np.ndarray:
        values = cv2.resize(at_knots.astype(np.float32), None, fx=_KNOT, fy=_KNOT)
        return np.ascontiguousarray(values[_KNOT:-_KNOT, _KNOT:-_KNOT])


def _margin(pixels: np.ndarray, camera: Camera) -> np.ndarray:
    """Return how far (..., 2) pixels lie inside a camera's frame, as a share of its side."""
    assert camera.size
    x, y = (pixels[..., axis] / (side - 1) for axis, side in enumerate(camera.size))
    return np.minimum(np.minimum(x, 1 - x), np.minimum(y, 1 - y))


def _median_of(images: Sequence[np.ndarray], usable: Sequence[np.ndarray]) -> np.ndarray:
    """Return each pixel's median among the images in which it is usable.

    The others are made black and white in turn, so that they cancel out.
    """
    filler, filled = np.zeros(images[0].shape, np.uint8), []
    if len(images) % 2:  # Of an even number, `median_image` takes the brighter middle one.
        images, usable = [*images, images[0]], [*usable, np.zeros_like(usable[0])]
    for image, mask in zip(images, usable, strict=True):
        filled.append(cv2.copyTo(image, mask.view(np.uint8), filler.copy()))
        cv2.bitwise_not(filler, filler, (~mask).view(np.uint8))
    return median_image(filled)
