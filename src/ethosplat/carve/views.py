"""What the cameras saw of some steps, in the body frame."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ethosplat.rig.pinhole import UNSEEN


class Views(NamedTuple):
    """B steps, each seen by C pinhole cameras.

    Attributes
    ----------
    images
        (B, C, H, W, 3) uint8 RGB.
    masks
        (B, C, H, W) uint8: BACKGROUND, ANIMAL, UNSEEN or HIDDEN. A view that abstains is all
        UNSEEN.
    viewmats
        (B, C, 4, 4) float32, body to camera, in mm.
    intrinsics
        (B, C, 3, 3) float32, with the first pixel's center at (0.5, 0.5).
    """

    images: Tensor
    masks: Tensor
    viewmats: Tensor
    intrinsics: Tensor

    @classmethod
    def from_rows(cls, rows: Mapping[str, np.ndarray]) -> Views:
        """Convert store rows. A view abstains if it is unused or its pose is missing.

        ``rows`` holds crop, mask, view_used, viewmat, intrinsics and body_to_world.
        """
        viewmats = rows["viewmat"].astype(np.float64) @ rows["body_to_world"][:, None]
        known = np.isfinite(viewmats).all((2, 3)) & np.isfinite(rows["intrinsics"]).all((2, 3))
        used = (rows["view_used"] & known)[..., None, None]
        return cls(
            torch.from_numpy(np.ascontiguousarray(rows["crop"])),
            torch.from_numpy(np.where(used, rows["mask"], np.uint8(UNSEEN))),
            torch.from_numpy(np.where(used, viewmats, np.eye(4))).float(),
            torch.from_numpy(np.where(used, rows["intrinsics"], np.eye(3))).float(),
        )

    @property
    def used(self) -> Tensor:
        """(B, C), whether each view votes."""
        pixels = self.masks.flatten(2)
        return (pixels.amin(2) < UNSEEN) | (pixels.amax(2) > UNSEEN)

    def to(self, device: torch.device) -> Views:
        """Move to a device."""
        return Views(*(field.to(device) for field in self))

    def pick(self, steps: slice = slice(None), cameras: slice | list[int] = slice(None)) -> Views:
        """Select some steps and cameras."""
        return Views(*(field[steps][:, cameras] for field in self))
