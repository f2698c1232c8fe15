"""The feed-forward network from a hull to Gaussians.

Stacked sparse 3D U-Nets see the whole body in coarse cells, and an MLP turns each surface voxel
into one Gaussian. Lengths are in voxels throughout, so one network serves animals of any size.
"""

from contextlib import suppress
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ethosplat.carve.grid import CHORDS, EDGE_STEPS, EDGES, SHAPE
from ethosplat.carve.hull import Hull, carve
from ethosplat.carve.views import Views
from ethosplat.compute import in_fixed_point, low_precision
from ethosplat.render.gaussians import Gaussians
from ethosplat.splat.fixed import RoundedNetwork
from ethosplat.splat.sparse import CELL, Convolution, Level, interpolate, pool, pyramid, unpool
from ethosplat.splat.surfels import CHANGES, Surface, measure, place, rows

_WIDTHS = (48, 64, 80)  # channels in cells of 4, 8 and 16 voxels
_HIDDEN = 48  # channels of the MLP
_VOXEL_FEATURES = EDGES + 13 + CHORDS
_CELL_FEATURES = 13
_NO_FLOOR = SHAPE[2] / 2  # voxels of height, from which the floor lies outside the grid


def grown(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Give weights from before the chords zeros for those. Any others stay as they are."""
    stem, own = (arrays.get(name, np.empty(0)) for name in ("stem.weight", "own.weight"))
    before = _VOXEL_FEATURES - CHORDS
    if (stem.shape[1:], own.shape[1:]) != ((8 * before + _CELL_FEATURES,), (before,)):
        return arrays
    more = (0, 0), (0, CHORDS)
    octants = np.pad(stem[:, :-_CELL_FEATURES].reshape(8 * len(stem), -1), more)
    stem = np.hstack([octants.reshape(len(stem), -1), stem[:, -_CELL_FEATURES:]])
    return arrays | {"stem.weight": stem, "own.weight": np.pad(own, more)}


class Block(nn.Module):
    """A residual convolution, which starts out as the identity."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolution, self.exit = Convolution(width), nn.Linear(width, width)

    def forward(self, features: Tensor, level: Level) -> Tensor:
        """Refine (cells, F) features."""
        return features + self.exit(F.relu(self.convolution(_normalized(features), level)))


class UNet(nn.Module):
    """A residual U-Net of three levels."""

    def __init__(self) -> None:
        super().__init__()
        top, middle, bottom = _WIDTHS
        self.down = nn.ModuleList(nn.Linear(8 * a, b) for a, b in pairwise(_WIDTHS))
        self.up = nn.ModuleList(nn.Linear(b, 8 * a) for a, b in pairwise(_WIDTHS))
        self.blocks = nn.ModuleList(map(Block, (middle, bottom, bottom, middle, top)))

    def forward(self, top: Tensor, levels: list[Level]) -> Tensor:
        """Refine the finest cells' features."""
        middle = self.blocks[0](self.down[0](pool(_normalized(top), levels[1])), levels[1])
        bottom = self.blocks[1](self.down[1](pool(_normalized(middle), levels[2])), levels[2])
        bottom = _normalized(self.blocks[2](bottom, levels[2]))
        middle = self.blocks[3](middle + unpool(self.up[1](bottom), levels[2]), levels[1])
        return self.blocks[4](top + unpool(self.up[0](_normalized(middle)), levels[1]), levels[0])


class SplatNetwork(nn.Module):
    """Corrects the discs that `surfels.place` puts on the hull, and at first changes nothing.

    With ``stack=0`` there is no U-Net, and a voxel knows only of the cells right around it.
    """

    def __init__(self, stack: int = 2) -> None:
        super().__init__()
        self.stem = nn.Linear(8 * _VOXEL_FEATURES + _CELL_FEATURES, _WIDTHS[0])
        self.first = Block(_WIDTHS[0]) if stack else None
        self.unets = nn.ModuleList(UNet() for _ in range(stack))
        self.context, self.own = nn.Linear(_WIDTHS[0], _HIDDEN), nn.Linear(_VOXEL_FEATURES, _HIDDEN)
        self.hidden, self.exit = nn.Linear(_HIDDEN, _HIDDEN), nn.Linear(_HIDDEN, CHANGES)
        for name, parameter in self.named_parameters():
            if "exit" in name:
                nn.init.zeros_(parameter)
        self._rounded: RoundedNetwork | None = None

    def forward(self, hull: Hull, floor_height: Tensor, voxel_mm: float) -> Gaussians:
        """Return (B, N) Gaussians in the body frame, in mm. Unused slots have opacity 0.

        ``floor_height`` is (B,): the body center's height above the floor, in mm. N is the
        number of slots that `Hull.trimmed` keeps.
        """
        hull = hull.trimmed()
        surface, filled = measure(hull), hull.filled
        voxels = hull.voxels.movedim(-1, 0).contiguous()
        levels = pyramid(voxels, filled, len(_WIDTHS))
        # Only bodies near a floor have taught the network, and it would erase one far from that.
        # A floor that is unknown, or above the center, is not one that the animal stands on.
        floor_height = (floor_height / voxel_mm).clamp(max=_NO_FLOOR)
        floor_height = floor_height.where(floor_height >= 0, _NO_FLOOR)
        inputs = (_voxel_features(hull, surface, floor_height) * filled).flatten(1)
        cells = _cell_features(hull, floor_height, levels[0].cells)
        changes = self._changes(inputs, cells, levels, voxels)
        return place(hull, surface, rows(changes.unflatten(0, filled.shape)), voxel_mm)

    def _changes(
        self, inputs: Tensor, cells: Tensor, levels: list[Level], voxels: Tensor
    ) -> Tensor:
        """Map the voxels' (F, B N) features to (B N, `CHANGES`), in fixed point if they fit."""
        if self.stem.weight.requires_grad or not in_fixed_point(inputs.device):
            self._rounded = None  # The weights may be about to change.
        else:
            self._rounded = self._rounded or RoundedNetwork(self)
            with suppress(OverflowError):
                return self._rounded.changes(inputs, cells, levels, voxels)[:, :CHANGES]
        inputs = inputs.T.contiguous()
        coarse = torch.cat([pool(inputs, levels[0]) / 4, cells], 1)
        with low_precision(inputs.device):
            features = self.stem(coarse)
            if self.first is not None:
                features = self.first(features, levels[0])
            for unet in self.unets:
                features = unet(features, levels)
            context = self.context(_normalized(features)).float()
            own = self.own(inputs)
            hidden = own.add_(interpolate(context, levels[0], voxels).to(own.dtype)).relu_()
            return self.exit(self.hidden(hidden).relu_())


def _normalized(features: Tensor) -> Tensor:
    return F.layer_norm(features, features.shape[1:]).to(features.dtype)


def _voxel_features(hull: Hull, surface: Surface, floor_height: Tensor) -> Tensor:
    """Describe each surface voxel by (F, B, N) numbers of order one."""
    height = surface.centers[2:] + floor_height[:, None]
    colors, filled = surface.colors.log(), hull.filled
    coat = (colors * filled).sum(-1, keepdim=True) / filled.sum(-1, keepdim=True).clamp(min=1)
    colors = colors - coat  # A black mouse then looks like a white one.
    brightness = colors.mean(0, keepdim=True)
    seen_head_on = (hull.view_axes @ surface.normals.movedim(0, 1)).movedim(1, 0) * surface.normals
    inputs = [
        torch.log(rows(hull.edges) / EDGE_STEPS + 0.5) - 1,
        surface.normals,
        surface.bulges * 2,
        surface.flatness * 3 - 2.5,
        torch.tanh(height / 4) * 2 - 1,
        torch.tanh(height / 16) * 2 - 1,
        brightness,
        (colors[::2] - brightness) * 3,
        (hull.spread[None] / 64).sqrt(),
        seen_head_on.sum(0, keepdim=True) - 1.5,
        torch.ones_like(height),
        *_chord_features(hull),
    ]
    return torch.cat(inputs)


def _chord_features(hull: Hull) -> list[Tensor]:
    lengths, sums, moves = rows(hull.chords).split([2, 2, 6])
    return [(lengths + 1).log() - 2, sums * 2 - 1, moves / (moves.abs() + 8) * 2]


def _cell_features(hull: Hull, floor_height: Tensor, cells: Tensor) -> Tensor:
    """Tell each cell (4, cells) where it lies, and from where the cameras looked."""
    steps, place = cells[0], (cells[1:].T + 0.5) * CELL - floor_height.new_tensor(SHAPE) / 2
    height = place[:, 2:] + floor_height[steps, None]
    view_axes = hull.view_axes - 1.5 * torch.eye(3, device=cells.device)
    return torch.cat([place / 16, height / 16 - 1, view_axes.flatten(1)[steps]], 1)


@torch.no_grad()
def reconstruct(
    network: SplatNetwork, views: Views, floor_height: Tensor, voxel_mm: float
) -> Gaussians:
    """Carve the views and run the network, on the network's device. See `SplatNetwork.forward`."""
    device = network.stem.weight.device
    return network(carve(views.to(device), voxel_mm), floor_height.float().to(device), voxel_mm)
