"""The unlearned baseline: a dense 1.25 mm visual hull, smoothed, and seen along a camera's rays."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from ethosplat.rig import pinhole
from ethosplat.rig.camera import Camera
from ethosplat.store.arrays import Store

VOXEL_MM = 1.25
SIGMAS = (0.0, 1.0, 1.5, 2.0, 3.0, 4.0)  # in voxels
CUTS = (0.3, 0.4, 0.5, 0.55, 0.6, 0.65, 0.7, 0.8)
_MARGIN = 8


class PlainHull:
    """One step's hull, from the masks and by the voting rule that the pipeline used."""

    def __init__(self, masks: Store, step: int) -> None:
        row = {name: masks.read(name, masks.rows(range(step, step + 1)))[0] for name in masks.names}
        side = round(masks.attributes["extent_mm"] / VOXEL_MM)
        corner = row["crop_center"] - VOXEL_MM * (side - 1) / 2
        cells = np.indices((side,) * 3, np.int16).reshape(3, -1).T
        votes = np.zeros(len(cells), int)
        for view in np.flatnonzero(row["view_used"]):
            camera = row["viewmat"][[view]], row["intrinsics"][[view]]
            pixels = np.floor(pinhole.project(*camera, corner + VOXEL_MM * cells)[0]).astype(int)
            padded = np.pad(row["mask"][view], 1, constant_values=pinhole.UNSEEN)
            x, y = np.clip(pixels + 1, 0, len(padded) - 1).T
            kept = padded[y, x] != pinhole.BACKGROUND
            cells, votes = cells[kept], (votes + (padded[y, x] == pinhole.ANIMAL))[kept]
        cells = cells[votes >= max(2, (row["view_used"].sum() + 1) // 2)]
        low = cells.min(0) - _MARGIN
        self._solid = np.zeros(cells.max(0) - low + _MARGIN + 1, np.float32)
        self._solid[tuple((cells - low).T)] = 1
        self._half = VOXEL_MM * np.array(self._solid.shape) / 2
        self._center = corner + VOXEL_MM * (low - 0.5) + self._half

    def peaks(self, camera: Camera, sigmas: Sequence[float]) -> np.ndarray:
        """Return (sigmas, height, width): the highest smoothed occupancy along each pixel's ray.

        The silhouette of the hull that is cut at some level is where this exceeds it.
        """
        fields = np.stack([ndimage.gaussian_filter(self._solid, sigma) for sigma in sigmas])
        inside = self._center - self._half + VOXEL_MM * (np.argwhere(self._solid) + 0.5)
        near = np.zeros(camera.size[::-1], np.uint8)
        x, y = np.nan_to_num(camera.project(inside)).clip(0, np.subtract(camera.size, 1)).T
        near[y.astype(int), x.astype(int)] = 1
        depths = np.linalg.norm(inside - camera.position, axis=1)
        reach = round(4 * VOXEL_MM * camera.matrix[0, 0] / depths.min())
        rows, columns = np.nonzero(cv2.dilate(near, np.ones((2 * reach + 1,) * 2, np.uint8)))

        along = torch.arange(depths.min() - 4, depths.max() + 4, 0.75 * VOXEL_MM)[:, None]
        start = torch.tensor((camera.position - self._center) / self._half).float()
        rays = torch.tensor(camera.rays(np.column_stack([columns, rows])) / self._half).float()
        found = [
            functional.grid_sample(
                torch.from_numpy(fields)[None],
                (start + some[:, None] * along).flip(-1)[None, None],
                align_corners=False,
            )[0, :, 0].amax(-1)
            for some in rays.split(4096)
        ]
        peaks = np.zeros((len(sigmas), *near.shape), np.float32)
        peaks[:, rows, columns] = torch.cat(found, 1).numpy()
        return peaks
