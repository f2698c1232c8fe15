"""Cutting pinhole crops out of real frames."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from ethosplat.carve.agreement import CropCameras
from ethosplat.rig import pinhole
from ethosplat.rig.camera import Camera
from ethosplat.video.reader import Frame

_KNOT_SPACING = 8  # The lens is evaluated every so many pixels, and interpolated between.
_ALIASING = 1.5  # frame pixels to a crop's pixel, above which the frame is blurred first


def aim_crops(
    cameras: Sequence[Camera], center: np.ndarray, extent_mm: float, size: int
) -> CropCameras:
    """Aim ``size``-pixel crops of all cameras at a world point."""
    return CropCameras(center, *pinhole.aim(cameras, center, extent_mm, size), extent_mm)


def cut(
    frame: Frame, camera: Camera, viewmat: np.ndarray, intrinsics: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Undistort the frame and turn it into one crop's view, in a single remap.

    Returns
    -------
    rgb, inside
        (size, size, 3) uint8, and (size, size) whether each pixel lay inside the sensor.
    """
    knots = pinhole.source_pixels(camera, viewmat, intrinsics, _knots(size))
    known = np.isfinite(knots[..., 0])
    blank = np.zeros((size, size, 3), np.uint8), np.zeros((size, size), bool)
    if frame.missing or not known.any():
        return blank
    x0, y0 = np.maximum(np.floor(knots[known].min(0)), 0).astype(int)
    x1, y1 = np.minimum(np.ceil(knots[known].max(0)) + 1, frame.size).astype(int)
    if x1 - x0 < 2 or y1 - y0 < 2:
        return blank
    region = frame.region(x0, y0, x1, y1)
    reduction = camera.matrix[0, 0] / intrinsics[0, 0]
    if reduction > _ALIASING:
        region = cv2.GaussianBlur(region, (0, 0), 0.4 * np.sqrt(reduction**2 - 1))

    source = _between(knots - (x0, y0), size)
    rgb = cv2.remap(region, source, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
    inside = cv2.inRange(source, np.array([-0.5, -0.5]), np.array([x1 - x0, y1 - y0]) - 0.5)
    return cv2.copyTo(rgb, inside), inside > 0


def source_map(
    camera: Camera, viewmat: np.ndarray, intrinsics: np.ndarray, size: int, zoom: np.ndarray
) -> np.ndarray:
    """Return a crop's (size, size, 2) pixels in the frame, once it is resized by (2,) ``zoom``."""
    knots = pinhole.source_pixels(camera, viewmat, intrinsics, _knots(size))
    return _between((knots + 0.5) * zoom - 0.5, size)


def cut_views(
    frames: Sequence[Frame], cameras: Sequence[Camera], crop_cameras: CropCameras, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """`cut` every camera's frame, giving (C, size, size, 3) and (C, size, size)."""
    views = zip(frames, cameras, crop_cameras.viewmats, crop_cameras.intrinsics, strict=True)
    crops, inside = zip(*(cut(*view, size) for view in views), strict=True)
    return np.stack(crops), np.stack(inside)


def encode(animal: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Combine two boolean images into a mask of BACKGROUND, ANIMAL and UNSEEN."""
    return (animal & inside).view(np.uint8) + (~inside).view(np.uint8) * np.uint8(pinhole.UNSEEN)


def cut_out(crops: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Zero all but the animal, which leaves little to store."""
    rows = crops.reshape(-1, *crops.shape[-2:])
    animal = (masks == pinhole.ANIMAL).view(np.uint8).reshape(rows.shape[:2])
    return cv2.copyTo(rows, animal).reshape(crops.shape)


def _between(knots: np.ndarray, size: int) -> np.ndarray:
    """Interpolate the `_knots`' places. Those that have none lie far outside any image."""
    known = np.nan_to_num(knots, nan=-1e6).astype(np.float32)
    side, margin = len(known) * _KNOT_SPACING, _KNOT_SPACING
    return cv2.resize(known, (side, side))[margin : margin + size, margin : margin + size]


@cache
def _knots(size: int) -> np.ndarray:
    """Crop pixels at the centers of square cells, with one cell of margin all around."""
    ticks = (np.arange(-1, -(-size // _KNOT_SPACING) + 1) + 0.5) * _KNOT_SPACING
    return np.stack(np.meshgrid(ticks, ticks), axis=-1)
