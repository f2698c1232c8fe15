"""Mouse-sized bodies of a few ellipsoids, ray-cast exactly: input for checks and benchmarks."""

import numpy as np
import torch

from ethosplat.carve.scale import Scale
from ethosplat.carve.views import Views
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND, HIDDEN, facing

SCALE = Scale(volume_mm3=27_000.0, extent_mm=150.0)
FLOOR_HEIGHT_MM = 16.0

# Center and radii in mm, and color: the trunk, the haunches, the head and two ears.
_PARTS = np.array(
    [
        [[0, 0, 0], [30, 14, 13], [150, 110, 80]],
        [[-14, 0, 0], [18, 16, 15], [110, 80, 60]],
        [[32, 0, 3], [14, 8, 8], [190, 160, 130]],
        [[27, 8, 11], [3, 5, 5], [230, 150, 160]],
        [[27, -8, 11], [3, 5, 5], [230, 150, 160]],
    ],
    float,
)


def film(steps: int, cameras: int, size: int = 192, seed: int = 0) -> Views:
    """Film randomly built bodies from a ring of cameras at several heights, turned at random."""
    rng = np.random.default_rng(seed)
    distance = 400.0
    focal = distance * size / SCALE.extent_mm
    intrinsics = np.array([[focal, 0, size / 2], [0, focal, size / 2], [0, 0, 1]])
    column, row = np.meshgrid(np.arange(size) + 0.5, np.arange(size) + 0.5)
    rays = np.stack([column, row, np.ones_like(row)], -1) @ np.linalg.inv(intrinsics).T
    images = np.zeros((steps, cameras, size, size, 3), np.uint8)
    masks = np.full(images.shape[:-1], BACKGROUND, np.uint8)
    viewmats = np.tile(np.eye(4), (steps, cameras, 1, 1))
    viewmats[..., 2, 3] = distance
    for step in range(steps):
        centers = _PARTS[:, 0] + rng.normal(0, 1.5, (len(_PARTS), 3))
        radii = _PARTS[:, 1] * rng.uniform(0.9, 1.1, (len(_PARTS), 3))
        turn = rng.uniform(0, 2 * np.pi)
        for camera in range(cameras):
            rotation = facing(turn + 2 * np.pi * camera / cameras, 0.2 + 0.35 * (camera % 3))
            viewmats[step, camera, :3, :3] = rotation
            nearest = np.full((size, size), np.inf)
            for center, radius, color in zip(centers, radii, _PARTS[:, 2], strict=True):
                depth = _hit((-distance * rotation[2] - center) / radius, rays @ rotation / radius)
                images[step, camera, depth < nearest] = color
                nearest = np.minimum(nearest, depth)
            masks[step, camera, np.isfinite(nearest)] = ANIMAL
    return Views(
        torch.from_numpy(images),
        torch.from_numpy(masks),
        torch.from_numpy(viewmats).float(),
        torch.from_numpy(intrinsics).float().repeat(steps, cameras, 1, 1),
    )


def partly_hidden(views: Views) -> Views:
    """Cover the middle of every second step's body with another animal, in every view."""
    images, masks = views.images.clone(), views.masks.clone()
    side = masks.shape[-1]
    middle = np.s_[1::2, :, side * 3 // 8 : side * 5 // 8, side * 7 // 16 : side * 9 // 16]
    images[middle], masks[middle] = 0, HIDDEN
    return views._replace(images=images, masks=masks)


def _hit(origin: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """Return how far along each ray the unit sphere lies, or infinity."""
    a, b = np.einsum("...i,...i", rays, rays), rays @ origin
    discriminant = b * b - a * (origin @ origin - 1)
    return np.where(discriminant > 0, (-b - np.sqrt(np.abs(discriminant))) / a, np.inf)
