"""The small cut-out images that the translator and the detector work on.

A patch is (SIZE, SIZE, 4) premultiplied RGBA that the body fills. Positions in it are
pixels, with the first one's center at (0.5, 0.5).
"""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

SIZE = 64  # pixels
INSIDE_ALPHA = 0.35  # Above it a pixel is the animal's. It is under a half, to keep thin parts.
_MARGIN = 1.35  # times the trunk's longer side, which leaves room for paws and nose
_LEAST_SIDE = 0.25  # of the crop's, so that a scrap of mask is not blown up
_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))  # wider than a tail or a leg


class Box(NamedTuple):
    """Where a patch lies in its crop: its (2,) corner, and the crop's pixels to one of its own."""

    corner: np.ndarray
    scale: float


def cut_patch(crop: np.ndarray, animal: np.ndarray) -> tuple[np.ndarray, Box]:
    """Cut the patch out of a square RGB crop, given its boolean mask."""
    return cut_rgba_patch(cv2.copyTo(cv2.cvtColor(crop, cv2.COLOR_RGB2RGBA), animal.view(np.uint8)))


def cut_rgba_patch(rgba: np.ndarray) -> tuple[np.ndarray, Box]:
    """Cut the patch out of a crop that is premultiplied RGBA. The tail has no say in the frame."""
    rough = (cv2.resize(rgba[..., 3], (64, 64)) > 127).view(np.uint8)
    thick = cv2.morphologyEx(rough, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    start, sides = np.reshape(cv2.boundingRect(thick), (2, 2)) * len(rgba) / 64
    side = round(max(_MARGIN * sides.max(), _LEAST_SIDE * len(rgba)))
    corner = np.round(start + (sides - side) / 2)
    shift = np.column_stack([np.eye(2), -corner])
    window = cv2.warpAffine(rgba, shift, (side, side), flags=cv2.INTER_NEAREST)
    method = cv2.INTER_AREA if side > SIZE else cv2.INTER_LINEAR
    return cv2.resize(window, (SIZE, SIZE), interpolation=method), Box(corner, side / SIZE)


def trunk_mask(patch: np.ndarray) -> np.ndarray:
    """Return the boolean silhouette without its thin parts."""
    return cv2.morphologyEx((patch[..., 3] > 127).view(np.uint8), cv2.MORPH_OPEN, _DISC) > 0


def tail_area(patch: np.ndarray) -> float:
    """Return how many pixels of the animal lie well clear of its body."""
    near = cv2.dilate(trunk_mask(patch).view(np.uint8), _DISC, iterations=1)
    return float(patch[near == 0, 3].sum() / 255)


def as_tensor(patches: np.ndarray, device: torch.device) -> Tensor:
    """Turn (B, SIZE, SIZE, 4) uint8 patches into (B, 4, SIZE, SIZE) values from 0 to 1."""
    return torch.from_numpy(patches).to(device).permute(0, 3, 1, 2) / 255


def as_patches(images: Tensor) -> np.ndarray:
    """Invert `as_tensor`."""
    return (255 * images.clamp(0, 1)).round().byte().permute(0, 2, 3, 1).contiguous().cpu().numpy()
