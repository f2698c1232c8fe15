"""Carving and the network in plain dense PyTorch, at the sizes that Pose Splatter publishes.

This is the yardstick for speed only: it is written from the paper's description and not trained.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ethosplat.carve.views import Views
from ethosplat.rig.pinhole import ANIMAL

GRID = (96, 80, 64)
WIDTHS = (8, 16, 32, 64, 128)
MAX_GAUSSIANS = 16_000


def carve(views: Views, voxel_mm: float) -> tuple[Tensor, Tensor]:
    """Project every voxel into every view of one step.

    Returns
    -------
    volume, centers
        (4, X, Y, Z) occupancy and color, and (X * Y * Z, 3) in mm.
    """
    images, masks, viewmats, intrinsics = (field[0] for field in views)
    cameras, height, width = masks.shape
    centers = torch.cartesian_prod(*(torch.arange(n) - (n - 1) / 2 for n in GRID)) * voxel_mm
    points = F.pad(centers, (0, 1), value=1.0) @ (intrinsics @ viewmats[:, :3]).mT
    depth = points[..., 2]
    column = (points[..., 0] / depth).long().clamp(0, width - 1)
    row = (points[..., 1] / depth).long().clamp(0, height - 1)
    pixel = row * width + column
    votes = (masks.flatten(1).gather(1, pixel) == ANIMAL).sum(0)
    occupancy = ((votes == cameras).float() + (votes >= cameras - 1).float()) / 2

    depth = depth.masked_fill(occupancy == 0, torch.inf)
    nearest = torch.full((cameras, height * width), torch.inf).scatter_reduce(
        1, pixel, depth, "amin"
    )
    weight = torch.where(depth <= nearest.gather(1, pixel), 1.0, 0.25)[..., None]
    samples = images.flatten(1, 2).gather(1, pixel[..., None].expand(-1, -1, 3)) / 255
    colors = (weight * samples).sum(0) / weight.sum(0) * (occupancy > 0)[:, None]
    return torch.cat([occupancy[None], colors.T]).view(4, *GRID), centers


def _block(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv3d(inputs, outputs, 3, padding=1),
        nn.LeakyReLU(inplace=True),
        nn.Conv3d(outputs, outputs, 3, padding=1),
        nn.LeakyReLU(inplace=True),
    )


class UNet(nn.Module):
    """Five levels from eight channels, with a 512-wide dense bottleneck."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        bottom = WIDTHS[-1] * GRID[0] * GRID[1] * GRID[2] // 16**3
        self.down = nn.ModuleList(_block(a, b) for a, b in pairwise((inputs, *WIDTHS)))
        self.dense = nn.Sequential(nn.Linear(bottom, 512), nn.ReLU(), nn.Linear(512, bottom))
        self.grow = nn.ModuleList(nn.ConvTranspose3d(2 * n, n, 2, 2) for n in WIDTHS[-2::-1])
        self.up = nn.ModuleList(_block(2 * n, n) for n in WIDTHS[-2::-1])
        self.out = nn.Conv3d(WIDTHS[0], outputs, 1)

    def forward(self, volume: Tensor) -> Tensor:
        """Map (1, inputs, X, Y, Z) to (1, outputs, X, Y, Z)."""
        levels = [self.down[0](volume)]
        for down in self.down[1:]:
            levels.append(down(F.max_pool3d(levels[-1], 2)))
        bottom = levels.pop()
        features = self.dense(bottom.flatten(1)).view_as(bottom)
        for grow, up in zip(self.grow, self.up, strict=True):
            features = up(torch.cat([levels.pop(), grow(features)], 1))
        return self.out(features)


class Network(nn.Module):
    """Three stacked U-Nets on the whole grid, and an MLP on the occupied voxels."""

    def __init__(self) -> None:
        super().__init__()
        self.residual = nn.ModuleList([UNet(4, 4), UNet(4, 4)])
        self.last = UNet(4, 8)
        self.head = nn.Sequential(nn.Linear(8, 128), nn.ReLU(), nn.Linear(128, 14))

    def forward(self, views: Views, voxel_mm: float) -> tuple[Tensor, ...]:
        """Return the means, quaternions, scales, opacities and colors of one step."""
        volume, centers = carve(views, voxel_mm)
        occupied = volume[0].flatten().nonzero()[:MAX_GAUSSIANS, 0]
        volume = volume[None]
        for unet in self.residual:
            volume = volume + unet(volume)
        features = self.last(volume)[0].flatten(1).T[occupied]
        offset, quats, scales, opacities, colors = self.head(features).split([3, 4, 3, 1, 3], 1)
        means = centers[occupied] + 2 * voxel_mm * offset.tanh()
        return means, F.normalize(quats), scales.exp(), opacities.sigmoid(), colors.sigmoid()
