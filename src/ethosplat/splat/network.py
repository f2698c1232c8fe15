"""The feed-forward network from a hull to Gaussians.

Stacked U-Nets see the whole body on a coarse grid, and an MLP turns each surface voxel into one
Gaussian. Lengths are in voxels throughout, so one network serves animals of any size.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ethosplat.carve.grid import EDGE_STEPS, EDGES, SHAPE
from ethosplat.carve.hull import Hull, carve
from ethosplat.carve.views import Views
from ethosplat.compute import low_precision
from ethosplat.render.gaussians import Gaussians
from ethosplat.splat.surfels import CHANGES, Surface, measure, place

_BLOCK = 4  # voxels along a side of a coarse cell
_COARSE = tuple(side // _BLOCK for side in SHAPE)
_WIDTHS = (16, 24, 32)  # channels at each level of a U-Net
_STACK = 3
_HIDDEN = 64
_CUES = EDGES + 13


class UNet(nn.Module):
    """A residual 3D U-Net of three levels, which starts out as the identity."""

    def __init__(self) -> None:
        super().__init__()
        top, middle, bottom = _WIDTHS
        self.down = nn.ModuleList([nn.Conv3d(top, middle, 2, 2), nn.Conv3d(middle, bottom, 2, 2)])
        self.bottom = nn.Conv3d(bottom, bottom, 3, padding=1)
        self.up = nn.ModuleList(
            [nn.ConvTranspose3d(bottom, middle, 2, 2), nn.ConvTranspose3d(middle, top, 2, 2)]
        )
        self.middle = nn.Conv3d(middle, middle, 3, padding=1)
        self.top = nn.Conv3d(top, top, 3, padding=1)

    def forward(self, volume: Tensor) -> Tensor:
        """Refine (B, F, X, Y, Z) features."""
        middle = F.relu(self.down[0](volume))
        bottom = F.relu(self.bottom(F.relu(self.down[1](middle))))
        middle = F.relu(self.middle(middle + self.up[0](bottom)))
        return volume + self.top(F.relu(volume + self.up[1](middle)))


class SplatNetwork(nn.Module):
    """Corrects the discs of `surfels.hull_gaussians`, and before training returns just those."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Linear(8 + _CUES, _WIDTHS[0])
        self.unets = nn.Sequential(*(UNet() for _ in range(_STACK)))
        last = nn.Linear(_HIDDEN, CHANGES)
        self.head = nn.Sequential(
            nn.Linear(_WIDTHS[0] + _CUES, _HIDDEN),
            nn.ReLU(inplace=True),
            nn.Linear(_HIDDEN, _HIDDEN),
            nn.ReLU(inplace=True),
            last,
        )
        for layer in self.modules():
            if isinstance(layer, nn.Linear | nn.Conv3d):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        for exit_layer in (last, *(unet.get_submodule("top") for unet in self.unets)):
            for parameter in exit_layer.parameters():
                nn.init.zeros_(parameter)

    def forward(self, hull: Hull, floor_height: Tensor, voxel_mm: float) -> Gaussians:
        """Return (B, N) Gaussians in the body frame, in mm. Unused slots have opacity 0.

        ``floor_height`` is (B,): the body center's height above the floor, in mm.
        """
        surface = measure(hull)
        cues = _cues(hull, surface, floor_height / voxel_mm)
        coarse = _coarsen(hull, cues)
        with low_precision(cues.device):
            # The permutations are free, and leave the channels last, where convolution is fastest.
            volume = self.unets(self.stem(coarse).movedim(4, 1)).movedim(1, 4)
            changes = self.head(torch.cat([_interpolate(volume.float(), hull.voxels), cues], -1))
        return place(hull, surface, changes.float(), voxel_mm)


def _cues(hull: Hull, surface: Surface, floor_height: Tensor) -> Tensor:
    """Describe each surface voxel by (B, N, F) numbers of order one, with zeros in unused slots."""
    height = hull.centers[..., 2:] + floor_height[:, None, None]
    colors = (hull.colors / 255).sqrt()
    cues = [
        torch.log(hull.edges / EDGE_STEPS + 0.5) - 1,
        surface.normals,
        (surface.fills - 0.5) * 8,
        surface.slopes * 20 - 3,
        torch.tanh(height / 4) * 2 - 1,
        torch.tanh(height / 24) * 2 - 1,
        colors * 2 - 1,
        (hull.spread[..., None] / 64).sqrt(),
        torch.ones_like(height),
    ]
    return torch.where(hull.filled[..., None], torch.cat(cues, -1), 0)


def _coarsen(hull: Hull, cues: Tensor) -> Tensor:
    """Return (B, X, Y, Z, F): each coarse cell's eight occupancies and its voxels' summed cues."""
    (x, y, z), cells = _COARSE, math.prod(_COARSE)
    octants = hull.occupancy.view(-1, x, 2, y, 2, z, 2).permute(0, 1, 3, 5, 2, 4, 6).flatten(4) / 8
    i, j, k = (hull.voxels // _BLOCK).long().unbind(-1)
    index = torch.arange(len(cues), device=cues.device)[:, None] * cells + (i * y + j) * z + k
    sums = cues.new_zeros(len(cues) * cells, _CUES)
    sums.index_add_(0, index.flatten(), cues.flatten(0, 1) / _BLOCK**2)
    return torch.cat([octants, sums.view(-1, x, y, z, _CUES)], -1)


def _interpolate(volume: Tensor, voxels: Tensor) -> Tensor:
    """Sample (B, X, Y, Z, F) coarse features trilinearly at (B, N, 3) voxels, giving (B, N, F).

    Unlike ``grid_sample``, this reads a cell's channels together and keeps them last in gradients.
    """
    index = torch.arange(len(volume), device=volume.device)[None, :, None]
    weights = volume.new_ones(1, 1, 1)
    for side, voxel in zip(_COARSE, voxels.unbind(-1), strict=True):
        position = ((voxel + 0.5) / _BLOCK - 0.5).clamp(0, side - 1)
        low = position.long().clamp(max=side - 2)
        index = torch.cat([index * side + low, index * side + low + 1])
        weights = torch.cat([weights * (low + 1 - position), weights * (position - low)])
    index, weights = (x.flatten(1).T.contiguous() for x in (index, weights))
    rows = F.embedding_bag(index, volume.flatten(0, 3), mode="sum", per_sample_weights=weights)
    return rows.view(*voxels.shape[:2], -1)


@torch.no_grad()
def reconstruct(
    network: SplatNetwork, views: Views, floor_height: Tensor, voxel_mm: float
) -> Gaussians:
    """Carve the views and run the network, on the network's device. See `SplatNetwork.forward`."""
    device = network.stem.weight.device
    return network(carve(views.to(device), voxel_mm), floor_height.float().to(device), voxel_mm)
