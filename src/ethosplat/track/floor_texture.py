"""Finding up from the floor's own texture, for an animal that does not walk about."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from ethosplat.carve.agreement import CropCameras
from ethosplat.rig import pinhole

_MIN_CORRELATION = 0.03  # between the views of the best plane
_MIN_PROMINENCE = 5.0  # standard deviations above the other planes
_AGREEING_DEG = 10.0  # between the normals that two steps give
# Each round's reach and number of steps: in degrees of tilt, and in extents of height.
_ROUNDS = ((40, 17, 0.09, 13), (5, 11, 0.015, 7))


def up_from_texture(
    crops: np.ndarray, masks: np.ndarray, cameras: CropCameras, body: np.ndarray, guess: np.ndarray
) -> np.ndarray | None:
    """Return the normal of the plane around a body (N, 3) on which the views show the same.

    It is sought near ``guess``. A plain or mirrored floor gives None.
    """
    textures = [_texture(crop, mask) for crop, mask in zip(crops, masks, strict=True)]
    ticks = np.linspace(-0.42, 0.42, 40) * cameras.extent_mm
    patch = np.stack(np.meshgrid(ticks, ticks), -1).reshape(-1, 2)
    up, center = guess, body.mean(0)
    height = ((body - center) @ guess).min() + 0.03 * cameras.extent_mm
    for number, (degrees, tilts, reach, heights) in enumerate(_ROUNDS):
        across = np.linalg.svd(up[None])[2][1:]
        steps = np.radians(np.linspace(-degrees, degrees, tilts))
        turns = Rotation.from_rotvec(
            np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2) @ across
        )
        levels = height + np.linspace(-reach, reach, heights) * cameras.extent_mm
        points = patch @ across + levels[:, None, None] * up
        scores = np.array(
            [
                _correlations(textures, cameras, center + points @ turn.T)
                for turn in turns.as_matrix()
            ]
        )
        faint = max(_MIN_CORRELATION, scores.mean() + _MIN_PROMINENCE * scores.std())
        if number == 0 and scores.max() < faint:
            return None
        tilt, level = np.unravel_index(scores.argmax(), scores.shape)
        up, height = turns[int(tilt)].apply(up), levels[level]
    return up


def agreed_up(
    steps: Sequence[Callable[[np.ndarray], np.ndarray | None]], guess: np.ndarray
) -> np.ndarray | None:
    """Return the normal on which most of a few steps' `up_from_texture` agree, if there is one.

    In a single step, a wall or a reflection can match better than the floor, and among a few
    steps one may match by chance.
    """
    found = np.array([up for step in steps if (up := step(guess)) is not None]).reshape(-1, 3)
    alike = found @ found.T > np.cos(np.radians(_AGREEING_DEG))
    if not (2 * alike.sum(1) > max(len(found), len(steps) / 2)).any():
        return None
    mean = found[alike[alike.sum(1).argmax()]].mean(0)
    return mean / np.linalg.norm(mean)


def _texture(crop: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return the background's fine pattern with unit contrast, and zero near the animal."""
    gray, scale = np.log1p(crop.mean(-1, dtype=np.float32)), len(mask) / 192
    detail = cv2.GaussianBlur(gray, (0, 0), 1.5 * scale) - cv2.GaussianBlur(gray, (0, 0), 6 * scale)
    contrast = np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), 8 * scale)) + 0.005
    covered = cv2.dilate(mask, np.ones((round(13 * scale),) * 2, np.uint8)) != pinhole.BACKGROUND
    return np.where(covered, np.float32(0), detail / contrast)


def _correlations(
    textures: list[np.ndarray], cameras: CropCameras, points: np.ndarray
) -> np.ndarray:
    """Return, for each plane's points (planes, N, 3), the mean product over pairs of views."""
    pixels = pinhole.project(cameras.viewmats, cameras.intrinsics, points.reshape(-1, 3)) - 0.5
    maps = pixels.astype(np.float32).reshape(len(textures), len(points), -1, 2)
    values = np.stack(
        [
            cv2.remap(texture, *np.moveaxis(where, -1, 0).copy(), cv2.INTER_LINEAR)  # type: ignore[call-overload]
            for texture, where in zip(textures, maps, strict=True)
        ]
    )
    products = values.sum(0) ** 2 - (values**2).sum(0)
    return products.mean(1) / (len(values) * (len(values) - 1))
