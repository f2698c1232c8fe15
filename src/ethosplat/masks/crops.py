"""Cutting pinhole crops out of real frames."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from ethosplat.carve.agreement import CropCameras
from ethosplat.rig import pinhole
from ethosplat.rig.camera import Camera
from ethosplat.video.reader import Frame

KNOT_SPACING = 8  # The lens is evaluated every so many pixels, and interpolated between.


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
    knots = source_knots(camera, viewmat, intrinsics, size, 1)
    x0, y0, x1, y1 = window = bounds(knots, frame.size)
    if frame.missing or x1 - x0 < 2 or y1 - y0 < 2:
        return np.zeros((size, size, 3), np.uint8), np.zeros((size, size), bool)
    source = between(knots - (x0, y0), size)
    rgb = frame.sampled(source, window, camera.matrix[0, 0] / intrinsics[0, 0])
    inside = cv2.inRange(source, np.array([-0.5, -0.5]), np.array([x1 - x0, y1 - y0]) - 0.5)
    return cv2.copyTo(rgb, inside), inside > 0


def source_knots(
    camera: Camera, viewmat: np.ndarray, intrinsics: np.ndarray, size: int, factor: int
) -> np.ndarray:
    """Return where a lattice of a crop's pixels lies in the frame, `Frame.reduced` by a factor."""
    return (pinhole.source_pixels(camera, viewmat, intrinsics, _knots(size)) + 0.5) / factor - 0.5


def bounds(knots: np.ndarray, size: Sequence[int]) -> list[int]:
    """Return the window of an image that `source_knots` span, which may be empty."""
    places = knots.reshape(-1, 2).T.copy()
    low = np.floor(np.fmin.reduce(places, 1, initial=size[0] + size[1]))
    high = np.ceil(np.fmax.reduce(places, 1, initial=-1)) + 1
    return np.clip([low, high], 0, size).astype(int).ravel().tolist()


def cut_views(
    frames: Sequence[Frame], cameras: Sequence[Camera], crop_cameras: CropCameras, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """`cut` every camera's frame, giving (C, size, size, 3) and (C, size, size)."""
    views = zip(frames, cameras, crop_cameras.viewmats, crop_cameras.intrinsics, strict=True)
    crops, inside = zip(*(cut(*view, size) for view in views), strict=True)
    return np.stack(crops), np.stack(inside)


def turn_between(source: CropCameras, target: CropCameras, view: int) -> np.ndarray:
    """Return the (3, 3) map that `cv2.warpPerspective` takes from one crop of a view to another."""
    here, there = (
        aimed.intrinsics[view] @ aimed.viewmats[view, :3, :3] for aimed in (target, source)
    )
    centered = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]])  # OpenCV counts from the middle.
    return centered @ here @ np.linalg.inv(centered @ there)


def encode(animal: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Combine two boolean images into a mask of BACKGROUND, ANIMAL and UNSEEN."""
    return (animal & inside).view(np.uint8) + (~inside).view(np.uint8) * np.uint8(pinhole.UNSEEN)


def cut_out(crops: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Zero all but the animal, which leaves little to store."""
    rows = crops.reshape(-1, *crops.shape[-2:])
    animal = (masks == pinhole.ANIMAL).view(np.uint8).reshape(rows.shape[:2])
    return cv2.copyTo(rows, animal).reshape(crops.shape)


def between(knots: np.ndarray, size: int) -> np.ndarray:
    """Interpolate `source_knots`. Those that have none lie far outside any image."""
    known = np.nan_to_num(knots, nan=-1e6).astype(np.float32)
    side, margin = len(known) * KNOT_SPACING, KNOT_SPACING
    return cv2.resize(known, (side, side))[margin : margin + size, margin : margin + size]


@cache
def _knots(size: int) -> np.ndarray:
    """Crop pixels at the centers of square cells, with one cell of margin all around."""
    ticks = (np.arange(-1, -(-size // KNOT_SPACING) + 1) + 0.5) * KNOT_SPACING
    return np.stack(np.meshgrid(ticks, ticks), axis=-1)
