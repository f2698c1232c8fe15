"""3D convolution on only the cells that a hull's surface passes through.

Features are rows, one per cell, of all steps of a batch together. Tables of row numbers say which
rows are neighbors, and the row past the last stands for an empty cell.
"""

from itertools import product
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ethosplat.carve.grid import SHAPE

CELL = 4  # voxels along a side of the finest cell
_NEIGHBORS = torch.tensor(list(product((-1, 0, 1), repeat=3)))


class Level(NamedTuple):
    """The cells of one size.

    Attributes
    ----------
    cells
        (4, cells) each row's step in the batch, and its x, y and z.
    neighbors
        (cells, 27) rows of this level.
    slots
        For each row of the level below, or each voxel: 8 times its cell's row, plus its octant.
    """

    cells: Tensor
    neighbors: Tensor
    slots: Tensor


def pyramid(voxels: Tensor, filled: Tensor, depth: int) -> list[Level]:
    """Index the cells around voxels (3, B, N), at ``depth`` sizes that double from `CELL`."""
    steps = torch.arange(len(filled), device=filled.device, dtype=torch.int32)
    steps = steps[:, None].expand_as(filled).flatten()
    places, real, levels = (voxels.flatten(1) >> 1).int(), filled.flatten(), []
    for level in range(depth):
        # A border of empty cells keeps neighbors within their own step.
        x, y, z = (side // (CELL << level) + 2 for side in SHAPE)
        cells, (i, j, k) = (places >> 1) + 1, places & 1
        keys = ((((steps * x + cells[0]) * y + cells[1]) * z + cells[2]) * real).long()
        marked = real.new_zeros(len(filled) * x * y * z).index_fill_(0, keys, True)
        marked[0] = False
        found = marked.nonzero()[:, 0]
        # Matrix products are compiled for each shape, so spare rows round the count up.
        multiple = 128 >> level
        rows = (len(found) // multiple + 1) * multiple
        lookup = torch.full_like(marked, rows, dtype=torch.long)
        lookup[found] = torch.arange(len(found), device=found.device)
        offsets = (_NEIGHBORS @ torch.tensor([y * z, z, 1])).to(found.device)
        neighbors = F.pad(
            lookup.take(found[:, None] + offsets), (0, 0, 0, rows - len(found)), value=rows
        )
        slots = lookup.index_select(0, keys).clamp_(max=rows - 1) * 8 + (i * 4 + j * 2 + k)
        found = F.pad(found, (0, rows - len(found)))
        steps, real = found // (x * y * z), found > 0
        places = torch.stack([found // (y * z) % x, found // z % y, found % z]) - 1
        levels.append(Level(torch.cat([steps[None], places]), neighbors, slots))
    return levels


def pool(features: Tensor, level: Level) -> Tensor:
    """Sum the finer rows (M, F) into the octants of their cells, giving (cells, 8 F)."""
    octants = features.new_zeros(8 * len(level.neighbors), features.shape[1])
    return octants.index_add_(0, level.slots, features).view(len(level.neighbors), -1)


def unpool(octants: Tensor, level: Level) -> Tensor:
    """Hand each finer row its octant of (cells, 8 F)."""
    return octants.view(8 * len(octants), -1).index_select(0, level.slots)


def interpolate(features: Tensor, level: Level, voxels: Tensor) -> Tensor:
    """Sample the finest level trilinearly at its voxels (3, B, N), giving (B N, F).

    A voxel's own cell stands in for any empty one.
    """
    cells, within = blending(level, voxels)
    index, weights = cells.index_select(0, level.slots), TRILINEAR.to(features.device)
    return _Blend.apply(features, index, weights.index_select(0, within).to(features.dtype))


def blending(level: Level, voxels: Tensor) -> tuple[Tensor, Tensor]:
    """Return the 8 cells that each slot blends, and each voxel's row of `TRILINEAR`."""
    count, device = len(level.neighbors), level.neighbors.device
    own = torch.arange(count, device=device)[:, None]
    neighbors = level.neighbors.where(level.neighbors < count, own)
    i, j, k = voxels.flatten(1) & (CELL - 1)
    corners = neighbors.gather(1, _CORNERS.to(device).view(1, -1).expand(count, -1))
    return corners.view(-1, 8), ((i * CELL + j) * CELL + k).long()


def _trilinear() -> tuple[Tensor, Tensor]:
    """Return the 8 nearest neighbors of each octant, and their weights at each voxel of a cell."""
    bits = torch.tensor(list(product((0, 1), repeat=3)))
    corners = (bits[:, None] + bits) @ torch.tensor([9, 3, 1])
    along = ((torch.tensor(list(product(range(CELL), repeat=3))) + 0.5) / CELL + 0.5) % 1
    return corners, torch.where(bits > 0, along[:, None], 1 - along[:, None]).prod(-1)


_CORNERS, TRILINEAR = _trilinear()


class _Blend(torch.autograd.Function):
    """Weighted sums of rows. PyTorch's own gradient of this sorts the indices, which is slow."""

    @staticmethod
    def forward(context: Any, features: Tensor, index: Tensor, weights: Tensor) -> Tensor:
        context.save_for_backward(features, index, weights)
        return F.embedding_bag(index, features, mode="sum", per_sample_weights=weights)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        features, index, weights = context.saved_tensors
        total = torch.zeros_like(features)
        for rows, weight in zip(index.T.contiguous(), weights.T, strict=True):
            total.index_add_(0, rows, gradient * weight[:, None])
        return total, None, None


def _patches(features: Tensor, neighbors: Tensor) -> Tensor:
    padded = F.pad(features, (0, 0, 0, 1))
    return padded.index_select(0, neighbors.flatten()).view(len(features), -1)


class _Convolve(torch.autograd.Function):
    """Being neighbors is mutual, so the gradient is a convolution with the mirrored kernel."""

    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor, neighbors: Tensor) -> Tensor:
        patches = _patches(features, neighbors)
        context.save_for_backward(patches, weight, neighbors)
        return patches @ weight.T

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        patches, weight, neighbors = context.saved_tensors
        mirrored = weight.view(len(weight), 27, -1).flip(1).transpose(0, 1).flatten(0, 1)
        return _patches(gradient, neighbors) @ mirrored, gradient.T @ patches, None


class Convolution(nn.Linear):
    """A 3 x 3 x 3 convolution without bias that leaves empty cells empty."""

    def __init__(self, width: int) -> None:
        super().__init__(27 * width, width, bias=False)

    def forward(self, features: Tensor, level: Level) -> Tensor:  # type: ignore[override]
        """Map (cells, F) to (cells, F)."""
        return _Convolve.apply(features, self.weight.to(features.dtype), level.neighbors)
