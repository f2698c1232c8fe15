"""The renderer's maths in plain PyTorch: every Gaussian at every pixel. For checks only."""

import torch
from torch import Tensor

from ethosplat.render.gaussians import (
    BLUR,
    MARGIN,
    MAX_ALPHA,
    MIN_ALPHA,
    MIN_TRANSMITTANCE,
    NEAR,
    Gaussians,
)


def project(
    gaussians: Gaussians, viewmats: Tensor, intrinsics: Tensor, width: int, height: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Return centers (..., C, N, 2), inverse covariances (..., C, N, 2, 2) and depths."""
    camera = intrinsics @ viewmats[..., :3, :]
    points = gaussians.means[..., None, :, :] @ camera[..., :3].mT + camera[..., None, :, 3]
    depths = points[..., 2:].clamp(min=NEAR)
    centers = points[..., :2] / depths
    size = centers.new_tensor([width, height])
    held = centers.clamp(-MARGIN * size, (1 + MARGIN) * size)
    rows = camera[..., None, :, :3]
    jacobians = (rows[..., :2, :] - held[..., None] * rows[..., 2:, :]) / depths[..., None]
    covariances = jacobians @ gaussians.covariances()[..., None, :, :, :] @ jacobians.mT
    return centers, (covariances + BLUR * torch.eye(2).to(size)).inverse(), points[..., 2]


def render(
    gaussians: Gaussians, viewmats: Tensor, intrinsics: Tensor, width: int, height: int
) -> tuple[Tensor, Tensor]:
    """Do what `renderer.render` does, in the precision of the inputs."""
    centers, conics, depths = project(gaussians, viewmats, intrinsics, width, height)
    pixels = torch.cartesian_prod(torch.arange(height), torch.arange(width)).flip(-1) + 0.5
    offsets = pixels.to(centers) - centers[..., None, :]
    falloff = torch.exp(-0.5 * (offsets @ conics * offsets).sum(-1))
    alpha = (gaussians.opacities[..., None, :, None] * falloff).clamp(max=MAX_ALPHA)
    alpha = alpha * (alpha > MIN_ALPHA) * (depths[..., None] > NEAR)
    order = depths.argsort(dim=-1, stable=True)[..., None]
    alpha = alpha.take_along_dim(order, -2)
    after = (1 - alpha).cumprod(-2)
    weights = alpha * after / (1 - alpha) * (after > MIN_TRANSMITTANCE)
    rgb = weights.mT @ gaussians.colors[..., None, :, :].take_along_dim(order, -2)
    return rgb.unflatten(-2, (height, width)), weights.sum(-2).unflatten(-1, (height, width))
