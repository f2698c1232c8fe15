"""Poses as the networks take them: in the root bone's frame, and in units of half a body."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

POSE_FEATURES = 15  # of a bone: its rotation's nine, its shift's three, and gravity's three


class Poses(NamedTuple):
    """B poses of J bones. Where the animal is, and which way it faces, is in ``frames`` alone.

    Attributes
    ----------
    bones
        (B, J, 3, 4) from rest to the root's frame.
    features
        (B, J, POSE_FEATURES) how each bone, and the direction of gravity, differ from rest.
    frames
        (B, 3, 4) from the root's frame to the floor frame, in millimeters.
    """

    bones: Tensor
    features: Tensor
    frames: Tensor

    @classmethod
    def of(cls, transforms: np.ndarray, segments: np.ndarray, unit_mm: float) -> Poses:
        """Convert (B, J, 3, 4) transforms to the floor frame, of bones with (J, 2, 3) ends."""
        left, _, right = np.linalg.svd(transforms[:, 0, :, :3])
        turns, pivots = left @ right, segments[:, 0]
        starts = np.einsum("bjik,jk->bji", transforms[..., :3], pivots) + transforms[..., 3]
        origins = starts[:, 0] - turns @ pivots[0]
        linear = np.einsum("bki,bjkl->bjil", turns, transforms[..., :3])
        shifts = (transforms[..., 3] - origins[:, None]) @ turns / unit_mm
        moved = ((starts - origins[:, None]) @ turns - pivots) / unit_mm
        tilt = np.broadcast_to(turns[:, None, 2] - [0, 0, 1], moved.shape)
        fields = (
            np.concatenate([linear, shifts[..., None]], -1),
            np.concatenate([(linear - np.eye(3)).reshape(*moved.shape[:2], 9), moved, tilt], -1),
            np.concatenate([turns * unit_mm, origins[..., None]], -1),
        )
        return cls(*(torch.tensor(field, dtype=torch.float32) for field in fields))

    def pick(self, rows: Tensor | slice) -> Poses:
        """Select some poses."""
        return Poses(*(field[rows] for field in self))

    def to(self, device: torch.device) -> Poses:
        """Move to a device."""
        return Poses(*(field.to(device) for field in self))

    def to_floor(self, points: Tensor) -> Tensor:
        """Map (B, N, 3) from the root's frame."""
        return points @ self.frames[..., :3].mT + self.frames[:, None, :, 3]

    def from_floor(self, points: Tensor) -> Tensor:
        """Invert `to_floor`."""
        return (points - self.frames[:, None, :, 3]) @ self.frames[..., :3].inverse().mT
