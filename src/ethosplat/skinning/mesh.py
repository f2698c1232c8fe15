"""The surface of a learned body."""

from collections.abc import Callable

import numpy as np
import torch
from scipy import ndimage
from skimage.measure import marching_cubes
from torch import Tensor

CELL = 0.025  # half body lengths, about the thickness of a tail
_BATCH = 16_384  # points at a time


@torch.no_grad()
def extract(logits: Callable[[Tensor], Tensor], box: Tensor) -> tuple[Tensor, np.ndarray]:
    """Mesh the largest piece of a field, within a box's (2, 3) corners. It may come out empty.

    Returns
    -------
    vertices, faces
        (V, 3), and (F, 3) counterclockwise from outside. The surface is closed.
    """
    axes = [torch.arange(low, high, CELL, device=box.device) for low, high in box.T.tolist()]
    values = torch.cat([logits(part) for part in torch.cartesian_prod(*axes).split(_BATCH)])
    field = np.pad(values.view(*map(len, axes)).cpu().numpy(), 1, constant_values=-10)
    pieces, count = ndimage.label(field > 0, np.ones((3, 3, 3)))
    if not count:
        return box.new_zeros(0, 3), np.zeros((0, 3), np.int32)
    body = ndimage.binary_fill_holes(pieces == np.bincount(pieces.ravel())[1:].argmax() + 1)
    field = np.where(body, 1, -1) * np.abs(field).clip(1e-2)
    vertices, faces, *_ = marching_cubes(field, 0, gradient_direction="ascent")
    return box[0] + CELL * (box.new_tensor(vertices.copy()) - 1), faces.astype(np.int32)
