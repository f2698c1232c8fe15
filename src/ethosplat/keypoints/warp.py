"""Smooth deformations of patches, learned or random, and keypoints that follow them.

A grid is (B, SIZE, SIZE, 2): where each output pixel is sampled from, with the patch's outer edges
at -1 and 1.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ethosplat.keypoints.patches import SIZE

_WIDTH = 16  # channels in the first layer
_SIGMA_PX = 1.2  # of a keypoint's heatmap, wide enough to place it between pixels
_LEAST_PEAK = 0.4  # of a warped heatmap. With less, its point has left the patch.


def affine_grid(changes: Tensor) -> Tensor:
    """Return the grid of the identity plus (B, 2, 3) changes."""
    matrices = changes + torch.eye(2, 3, device=changes.device)
    return F.affine_grid(matrices, [len(changes), 1, SIZE, SIZE], align_corners=False)


def integral_grid(stretch: Tensor) -> Tensor:
    """Sum up coarse (B, 2, h, w) log spacings along x and y. No row or column can cross itself."""
    stretch = F.interpolate(stretch, (SIZE, SIZE), mode="bilinear", align_corners=False)
    dx, dy = (2 / SIZE * torch.exp(0.9 * torch.tanh(stretch))).unbind(1)
    x, y = dx.cumsum(2) - dx / 2, dy.cumsum(1) - dy / 2
    return torch.stack([x - x.mean(2, keepdim=True), y - y.mean(1, keepdim=True)], -1)


def compose(changes: Tensor, local: Tensor) -> Tensor:
    """Return the grid that applies an affine map, and then a local warp, in one sampling."""
    moved = local.flatten(1, 2) @ changes[:, :, :2].mT + changes[:, None, :, 2]
    return local + moved.view_as(local)


def sample(images: Tensor, grid: Tensor) -> Tensor:
    """Warp (B, C, SIZE, SIZE) images."""
    return F.grid_sample(images, grid, align_corners=False)


def move_points(points: Tensor, grid: Tensor) -> Tensor:
    """Warp a Gaussian heatmap of each of (B, K, 2) points, and return its center.

    A point that is unknown, or leaves the patch, becomes NaN.
    """
    places = (grid.flatten(1, 2) + 1) * SIZE / 2
    squares = torch.cdist(points.nan_to_num(-SIZE), places).square()
    heat = torch.exp(-(squares / (2 * _SIGMA_PX**2)).clamp(max=30))
    pixels = (affine_grid(grid.new_zeros(1, 2, 3)).flatten(1, 2) + 1) * SIZE / 2
    found = heat @ pixels / heat.sum(-1, keepdim=True)
    return found.where(heat.amax(-1, keepdim=True) > _LEAST_PEAK, torch.nan)


def folded_share(grid: Tensor) -> float:
    """Return the share of pixels whose Jacobian is negative, where the image folds over."""
    across, down = grid.diff(dim=2)[:, :-1], grid.diff(dim=1)[:, :, :-1]
    return float((across[..., 0] * down[..., 1] < across[..., 1] * down[..., 0]).float().mean())


def random_grid(count: int, strength: float, device: torch.device) -> Tensor:
    """Draw warps from PyTorch's generator on the CPU, so that no device changes them."""
    changes, stretch = torch.randn(count, 2, 3) * 0.07, torch.randn(count, 2, 5, 5) * 0.35
    changes[..., 2] *= 0.4
    return compose(strength * changes.to(device), integral_grid(strength * stretch.to(device)))


class Warp(nn.Module):
    """Reads a synthetic patch, and deforms it: first as a whole, and then locally."""

    def __init__(self) -> None:
        super().__init__()
        widths = pairwise([4, 8, 16, 16, 32, 32])
        convolutions = [m for a, b in widths for m in (nn.Conv2d(a, b, 3, 2, 1), nn.SELU())]
        whole, last = nn.Linear(32, 6), nn.Conv2d(2 * _WIDTH, 2, 3, padding=1)
        self.affine = nn.Sequential(
            *convolutions, nn.Flatten(), nn.Linear(128, 32), nn.SELU(), whole
        )
        self.encoder = nn.Sequential(*_normed(4, _WIDTH, 2), *_normed(_WIDTH, 2 * _WIDTH, 2))
        self.blocks = nn.ModuleList(
            nn.Sequential(*_normed(2 * _WIDTH, 2 * _WIDTH, dilation=spacing))
            for spacing in (1, 2, 4)
        )
        self.last = last
        for parameter in (*whole.parameters(), *last.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return the affine map's (B, 2, 3) changes, and the local grid."""
        changes = self.affine(images).view(-1, 2, 3)
        hidden = self.encoder(sample(images, affine_grid(changes)))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return changes, integral_grid(self.last(hidden))


def _normed(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation)
    return [convolution, nn.GroupNorm(outputs, outputs), nn.ReLU()]
