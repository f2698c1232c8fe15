"""Ideal cameras turned toward a point: what every stage after cropping sees."""

from collections.abc import Sequence

import numpy as np

from ethosplat.rig.camera import Camera

# The values of a mask's pixels.
BACKGROUND = 0
ANIMAL = 1
UNSEEN = 2  # It has no vote: it lay outside the sensor, or its whole view abstains.
HIDDEN = 3  # Another animal shows there, and this one may lie behind it. It carves nothing away.


def aim(
    cameras: Sequence[Camera], target: np.ndarray, extent_mm: float, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Turn each camera toward ``target``, so that ``size`` pixels span ``extent_mm`` there.

    Returns
    -------
    viewmats, intrinsics
        (C, 4, 4) world to camera, and (C, 3, 3) with the first pixel's center at (0.5, 0.5).
    """
    viewmats = np.tile(np.eye(4), (len(cameras), 1, 1))
    intrinsics = np.tile(np.eye(3), (len(cameras), 1, 1))
    positions = np.array([camera.position for camera in cameras]).reshape(-1, 3)
    right = np.array([camera.rotation[0] for camera in cameras]).reshape(-1, 3)
    distances = np.linalg.norm(target - positions, axis=1)
    forward = (target - positions) / distances[:, None]
    right -= forward * (right * forward).sum(1, keepdims=True)
    signs = [-1 if camera.mirrored else 1 for camera in cameras]  # They stay upright.
    right /= (np.linalg.norm(right, axis=1) * signs)[:, None]
    viewmats[:, :3, :3] = np.stack([right, np.cross(forward, right), forward], 1)
    viewmats[:, :3, 3:] = -viewmats[:, :3, :3] @ positions[..., None]
    intrinsics[:, 0, 0] = intrinsics[:, 1, 1] = distances * size / extent_mm
    intrinsics[:, :2, 2] = size / 2
    return viewmats, intrinsics


def project(viewmats: np.ndarray, intrinsics: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Map world points (N, 3) into each pinhole view, giving (C, N, 2)."""
    matrices = intrinsics @ viewmats[:, :3]
    image = points @ matrices[:, :, :3].transpose(0, 2, 1) + matrices[:, None, :, 3]
    return image[..., :2] / image[..., 2:]


def source_rays(camera: Camera, viewmat: np.ndarray, intrinsics: np.ndarray) -> np.ndarray:
    """Return the (3, 3) map from a pinhole view's pixels to rays in the real camera's frame."""
    return camera.rotation @ viewmat[:3, :3].T @ np.linalg.inv(intrinsics)


def source_pixels(
    camera: Camera, viewmat: np.ndarray, intrinsics: np.ndarray, pixels: np.ndarray
) -> np.ndarray:
    """Map a pinhole view's pixels (..., 2) to the pixels of the real camera that it came from."""
    to_local = source_rays(camera, viewmat, intrinsics)
    return camera.project_local(pixels @ to_local[:, :2].T + to_local[:, 2])


def facing(azimuth: float, elevation: float) -> np.ndarray:
    """Return the rotation of an upright camera that looks inward from two angles, in radians."""
    level = np.cos(elevation)
    forward = -np.array([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])
    right = np.array([-np.sin(azimuth), np.cos(azimuth), 0])
    return np.array([right, np.cross(forward, right), forward])


def look_at(target: np.ndarray, azimuth: float, elevation: float, distance: float) -> np.ndarray:
    """Return the (4, 4) view of an upright camera that faces ``target``. Angles are in degrees."""
    viewmat = np.eye(4)
    viewmat[:3, :3] = facing(*np.radians([azimuth, elevation]))
    viewmat[:3, 3] = -viewmat[:3, :3] @ (target - distance * viewmat[2, :3])
    return viewmat
