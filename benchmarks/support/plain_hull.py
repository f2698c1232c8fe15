"""The unlearned baseline: a dense 1.25 mm visual hull, smoothed, and seen along a camera's rays."""

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from ethosplat.rig import pinhole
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

    def peaks(self, origin: np.ndarray, rays: np.ndarray, sigma: float) -> np.ndarray:
        """Return the highest smoothed occupancy along each unit ray (..., 3) from ``origin``.

        The silhouette of the hull that is cut at some level is where this exceeds it.
        """
        field = torch.from_numpy(ndimage.gaussian_filter(self._solid, sigma))[None, None]
        start = (origin - self._center) / self._half
        directions = rays / self._half
        with np.errstate(all="ignore"):
            walls = (np.array([-1, 1])[:, None] - start) / directions[..., None, :]
        enter, leave = walls.min(-2).max(-1), walls.max(-2).min(-1)
        hit = enter < leave
        peaks = np.zeros(hit.shape, np.float32)
        if hit.any():
            depths = np.arange(enter[hit].min(), leave[hit].max(), VOXEL_MM / 2, dtype=np.float32)
            found = []
            for some in torch.from_numpy(directions[hit]).float().split(8192):
                points = torch.tensor(start).float() + some[:, None] * torch.tensor(depths)[:, None]
                values = functional.grid_sample(
                    field, points.flip(-1)[None, None], align_corners=False
                )
                found.append(values[0, 0, 0].amax(1))
            peaks[hit] = torch.cat(found).numpy()
        return peaks
