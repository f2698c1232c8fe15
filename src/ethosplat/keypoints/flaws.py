"""Random coats, and the flaws of real masks, for batches of synthetic patches."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ethosplat.io.poses.rodent import NAMES
from ethosplat.keypoints.patches import SIZE

_PAWS = [k for k, name in enumerate(NAMES) if "paw" in name]
_CELL = 4  # pixels, in which the surroundings of the paws are worked out
_LOST_SHARE = 0.2  # of the paws, around which the mask loses what is thin


def repainted(images: Tensor, points: Tensor, colors: Tensor) -> Tensor:
    """Give patches blotches, noise, a flawed mask, and one of the real patches' mean ``colors``."""
    alpha = images[:, 3:]
    rgb = images[:, :3] / alpha.clamp(min=0.02)
    gray = rgb.mean(1, keepdim=True)
    rgb = gray + _uniform(alpha, -0.4, 1.2).clamp(min=0) * (rgb - gray)
    rgb = rgb.clamp(0.01, 1) ** _uniform(alpha, 0.3, 1.3)
    blotches = _uniform(alpha, -1, 1).clamp(min=0) * torch.tanh(4 * _waves(alpha, 7))
    mottling = _uniform(alpha, 0, 0.3) * _waves(alpha, 12)
    rgb = rgb * torch.exp(blotches + mottling + _uniform(alpha, 0, 0.1) * _waves(alpha, SIZE // 2))
    mean = (rgb * alpha).sum((2, 3), keepdim=True) / alpha.sum((2, 3), keepdim=True).clamp(min=1)
    wanted = colors[torch.randint(len(colors), (len(images),))].to(images.device)[..., None, None]
    rgb = (rgb * wanted * _uniform(alpha, 0.75, 1.3) / mean.clamp(min=1e-3)).clamp(max=1)
    mask = _flawed(alpha, points[:, _PAWS])
    ground = wanted * _uniform(alpha, 0.5, 3) * torch.exp(0.25 * _waves(alpha, 8))
    rgb = rgb * torch.minimum(alpha, mask) + ground * (mask - alpha).clamp(min=0)
    return torch.cat([rgb.clamp(max=1), mask], 1)


def _flawed(alpha: Tensor, paws: Tensor) -> Tensor:
    """Return masks as a segmenter might give them, from true ones and their (B, 4, 2) paws."""
    # Real masks lose thin parts here, and take in a rim or a speck of the background there.
    soft = F.avg_pool2d(alpha, 3, 1, 1).lerp(alpha, _uniform(alpha, 0, 1))
    edge = (0.5 + _uniform(alpha, -0.15, 0.15) + 0.15 * _waves(alpha, 10)).clamp(0.22, 0.78)
    specks = 4 * (_waves(alpha, 14) - _uniform(alpha, 1.5, 3.5))
    ragged = (0.5 + 2.3 * (soft - edge)).maximum(specks)
    # They are worst at the feet, where they lose a pale paw or take in the floor between the legs.
    ticks = torch.arange(_CELL // 2, SIZE, _CELL, device=alpha.device)
    across, down = ((ticks - paws[..., k, None].nan_to_num(-SIZE)) ** 2 for k in (0, 1))
    near = torch.exp(-(down[..., None] + across[..., None, :]) / (2 * _uniform(alpha, 3, 8) ** 2))
    bulk = F.avg_pool2d(F.avg_pool2d(alpha, _CELL), 3, 1, 1)
    draws = torch.rand(*paws.shape[:2], 1, 1).to(alpha.device)
    floor = (near * draws).sum(1, keepdim=True) * _uniform(alpha, -0.5, 2).clamp(min=0)
    lost = 0.8 * (near * (draws < _LOST_SHARE)).amax(1, keepdim=True)
    floor, lost, noise = _enlarged(floor + 0.8 * bulk), _enlarged(lost - bulk), _waves(alpha, 12)
    return ragged.minimum(2 - 10 * lost - noise / 2).maximum(10 * floor + noise - 7.5).clamp(0, 1)


def _uniform(batch: Tensor, low: float, high: float) -> Tensor:
    """Draw a number for each image, on the CPU so that no device changes it."""
    return (low + (high - low) * torch.rand(len(batch), 1, 1, 1)).to(batch.device)


def _waves(batch: Tensor, cells: int) -> Tensor:
    return _enlarged(torch.randn(len(batch), 1, cells, cells).to(batch.device))


def _enlarged(coarse: Tensor) -> Tensor:
    return F.interpolate(coarse, (SIZE, SIZE), mode="bilinear")
