"""Cutting pinhole crops out of real frames."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from ethosplat.carve.agreement import CropCameras
from ethosplat.masks.resampling import KNOT_SPACING, NOWHERE, lens_knots, resample, to_colors
from ethosplat.rig import pinhole
from ethosplat.rig.camera import Camera
from ethosplat.video.reader import Frame

_ALIASING = 1.5  # samples to a pixel, above which a plane is blurred first
_BLUR_REACH = 3.25  # standard deviations, beyond which a weight rounds to zero in 8 bits


def aim_crops(
    cameras: Sequence[Camera], center: np.ndarray, extent_mm: float, size: int
) -> CropCameras:
    """Aim ``size``-pixel crops of all cameras at a world point."""
    return CropCameras(center, *pinhole.aim(cameras, center, extent_mm, size), extent_mm)


def cut(
    frame: Frame, camera: Camera, viewmat: np.ndarray, intrinsics: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Undistort the frame and turn it into one crop's view, converting only the result to RGB.

    Returns
    -------
    rgb, inside
        (size, size, 3) uint8, and (size, size) whether each pixel lay inside the sensor.
    """
    rgb = np.empty((size, size, 3), np.uint8)
    return rgb, _cut_into(rgb, frame, camera, viewmat, intrinsics)


def _cut_into(
    rgb: np.ndarray, frame: Frame, camera: Camera, viewmat: np.ndarray, intrinsics: np.ndarray
) -> np.ndarray:
    """Fill a crop, and return where it lay inside the sensor."""
    knots = source_knots(camera, viewmat, intrinsics, size := len(rgb), 1)
    x0, y0, x1, y1 = bounds(knots, frame.size)
    if frame.missing or x1 - x0 < 2 or y1 - y0 < 2:
        rgb[:] = 0
        return np.zeros((size, size), bool)
    (first, *chroma), reduction = frame.planes, camera.matrix[0, 0] / intrinsics[0, 0]
    sampled = np.empty((3, size, size), np.uint8)
    window = _smoothed(first[y0:y1, x0:x1], reduction)
    planes = window[None] if window.ndim == 2 else window.transpose(2, 0, 1).copy()
    inside = resample(planes, knots, (1, 1), (x0, y0), sampled[: len(planes)])
    if chroma:
        across, down = spacing = frame.spacings[1]
        left, top = x0 // across, y0 // down
        box = slice(top, -(-y1 // down)), slice(left, -(-x1 // across))
        planes = np.array([_smoothed(plane[box], reduction / across) for plane in chroma])
        if 1 in planes.shape:
            planes = np.pad(planes, ((0, 0), (0, 1), (0, 1)), "edge")
        resample(planes, knots, spacing, (left, top), sampled[1:])
    elif len(planes) == 1:
        sampled[1:] = sampled[0]
    to_colors(sampled, frame.color_matrix, inside, rgb)
    return inside


def _smoothed(window: np.ndarray, reduction: float) -> np.ndarray:
    """Copy a plane's window, without the detail that samples so far apart cannot hold."""
    window = window.copy()
    if reduction > _ALIASING:
        sigma = 0.4 * math.sqrt(reduction**2 - 1)
        return cv2.GaussianBlur(window, (2 * int(_BLUR_REACH * sigma) + 1,) * 2, sigma)
    return window


def source_knots(
    camera: Camera, viewmat: np.ndarray, intrinsics: np.ndarray, size: int, factor: int
) -> np.ndarray:
    """Return where a lattice of a crop's pixels lies in the frame, `Frame.reduced` by a factor."""
    rays = pinhole.source_rays(camera, viewmat, intrinsics)
    matrix, terms = (
        np.array(part, float, order="C") for part in (camera.matrix, camera.distortion)
    )
    knots = lens_knots(rays, matrix, terms, camera.fisheye, camera.limit, size)
    return knots if factor == 1 else (knots + 0.5) / factor - 0.5


def bounds(knots: np.ndarray, size: Sequence[int]) -> list[int]:
    """Return the window of an image that `source_knots` span, which may be empty."""
    places = knots.reshape(-1, 2).T.copy()
    lows = np.fmin.reduce(places, 1, initial=size[0] + size[1]).tolist()
    highs = np.fmax.reduce(places, 1, initial=-1).tolist()
    edges = *map(math.floor, lows), *(math.ceil(high) + 1 for high in highs)
    return [min(max(edge, 0), side) for edge, side in zip(edges, [*size, *size], strict=True)]


def cut_views(
    frames: Sequence[Frame], cameras: Sequence[Camera], crop_cameras: CropCameras, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """`cut` every camera's frame, giving (C, size, size, 3) and (C, size, size)."""
    crops = np.empty((len(frames), size, size, 3), np.uint8)
    views = zip(crops, frames, cameras, crop_cameras.viewmats, crop_cameras.intrinsics, strict=True)
    return crops, np.array([_cut_into(*view) for view in views])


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
    """Return the (S, S, 2) places that `resample` reads, as a map for `cv2.remap`."""
    known = np.nan_to_num(knots, nan=NOWHERE).astype(np.float32)
    side, margin = len(known) * KNOT_SPACING, KNOT_SPACING
    return cv2.resize(known, (side, side))[margin : margin + size, margin : margin + size]
