"""The one way to render Gaussians, on whichever device holds them."""

import numpy as np
import torch
from torch import Tensor

from ethosplat.render import cpu, cuda
from ethosplat.render.gaussians import Gaussians


def render(
    gaussians: Gaussians,
    viewmats: Tensor | np.ndarray,
    intrinsics: Tensor | np.ndarray,
    width: int,
    height: int,
) -> tuple[Tensor, Tensor]:
    """Render each set of Gaussians into its pinhole views, differentiably in all five fields.

    Parameters
    ----------
    gaussians
        (B, N, ...), or one set (N, ...), in which case the results have no B axis either.
    viewmats
        (B, C, 4, 4) world to camera, with x right, y down and z forward. (C, 4, 4) gives every
        set the same views.
    intrinsics
        (B, C, 3, 3) or (C, 3, 3), with no skew and the first pixel's center at (0.5, 0.5).
    width, height
        In pixels.

    Returns
    -------
    rgb, alpha
        (B, C, H, W, 3) premultiplied, which is the image over black, and (B, C, H, W).
    """
    if gaussians.means.ndim == 2:
        batch = Gaussians(*(field[None] for field in gaussians))
        rgb, alpha = render(batch, viewmats, intrinsics, width, height)
        return rgb[0], alpha[0]
    gaussians = Gaussians(*(field.float().contiguous() for field in gaussians))
    sets, count = gaussians.means.shape[:2]
    shapes = [tuple(field.shape) for field in gaussians]
    if shapes != [(sets, count, *last) for last in ((3,), (4,), (3,), (), (3,))]:
        raise ValueError(f"the Gaussians' fields have shapes that do not agree: {shapes}")
    views = viewmats.shape[-3]
    poses, lenses = (
        torch.as_tensor(matrix).to(gaussians.means).expand(sets, views, side, side).contiguous()
        for matrix, side in ((viewmats, 4), (intrinsics, 3))
    )
    backend = cuda if gaussians.means.is_cuda else cpu
    return backend.render(gaussians, poses, lenses, width, height)
