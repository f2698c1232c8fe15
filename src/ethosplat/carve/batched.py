"""Carving for a GPU. `hull` describes the arguments and the results.

Every shape is static and no value is read back, so the host never waits for a result. On a GPU the
dense voting is a Triton kernel, and `occupy` is its plain twin for CPU tensors.
"""

from itertools import product

import torch
from torch import Tensor
from torch.nn import functional as F

from ethosplat.carve import grid
from ethosplat.carve.grid import DEPTH_CELLS, EDGE_CAP, EDGES, NEAR, SHAPE, SLOTS
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND, HIDDEN, UNSEEN

# What each voxel of the cube around one adds to its ball's count, and to its summed offsets.
_BALL_TERMS = torch.tensor(
    [(1.0, *d) if d in grid.BALL else (0.0,) * 4 for d in product(range(-2, 3), repeat=3)]
)


def carve(
    images: Tensor, masks: Tensor, matrices: Tensor, focals: Tensor, needed: Tensor
) -> tuple[Tensor, ...]:
    """Return the fields of a `Hull`, but for the last."""
    if masks.is_cuda:
        from ethosplat.carve import fused  # Triton comes only with PyTorch's CUDA builds.

        solid = fused.occupy(masks, matrices, needed)
    else:
        solid = occupy(masks, matrices, needed)
    count, voxels = _find_surface(solid)
    filled = (torch.arange(SLOTS, device=count.device) < count[:, None])[..., None]
    *painted, chords = _paint(images, masks, matrices, focals, voxels, filled[..., 0])
    around = (_around(solid, voxels) * filled).char()
    voxels, colors, spread, edges = (((x + 0.5) * filled).byte() for x in (voxels, *painted))
    return count, voxels, around, colors, spread[..., 0], edges, chords * filled


def _look_up(masks: Tensor, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the vote, row and column of homogeneous pixels (..., 3, N) in masks (..., H, W)."""
    height, width = masks.shape[-2:]
    depth = points[..., 2, :]
    u, v = (points[..., :2, :] / depth.clamp(min=NEAR)[..., None, :]).unbind(-2)
    seen = (depth > NEAR) & (u >= 0) & (u < width) & (v >= 0) & (v < height)
    row, column = v.clamp(0, height - 1).long(), u.clamp(0, width - 1).long()
    votes = masks.flatten(-2).gather(-1, row * width + column)
    return votes.masked_fill(~seen, UNSEEN), row, column


def occupy(masks: Tensor, matrices: Tensor, needed: Tensor) -> Tensor:
    """Return (B, X, Y, Z) booleans."""
    x, y, z = (torch.arange(side, device=masks.device) for side in SHAPE)
    votes = masks.new_zeros(len(masks), len(x) * len(y) * len(z))
    vetoed = torch.zeros_like(votes, dtype=torch.bool)
    for mask, matrix in zip(masks.unbind(1), matrices.unbind(1), strict=True):
        a, b, c, d = matrix[..., None, None, None].unbind(2)
        points = a * x[:, None, None] + b * y[:, None] + (c * z + d)
        vote = _look_up(mask, points.flatten(2))[0]
        votes += vote & ANIMAL  # or HIDDEN
        vetoed |= vote == BACKGROUND
    return ((votes >= needed[:, None]) & ~vetoed).view(-1, *SHAPE)


def _find_surface(solid: Tensor) -> tuple[Tensor, Tensor]:
    padded = F.pad(solid, (1,) * 6)
    covered = padded[:, :-2, 1:-1, 1:-1] & padded[:, 2:, 1:-1, 1:-1]
    covered &= padded[:, 1:-1, :-2, 1:-1] & padded[:, 1:-1, 2:, 1:-1]
    covered &= padded[:, 1:-1, 1:-1, :-2] & padded[:, 1:-1, 1:-1, 2:]
    # Columns are ranked first. A GPU is slow at summing up a few rows as long as the grid.
    columns = covered.logical_not_().logical_and_(solid).flatten(1, 2)
    sizes = columns.view(torch.uint8).sum(2, dtype=torch.uint8)
    ranks = sizes.cumsum(1)
    count = ranks[:, -1:]
    slots = torch.arange(SLOTS + 1, device=solid.device)
    starts = slots * count.clamp(min=SLOTS) // SLOTS
    kept = starts[:, :-1] + ((slots[:-1] * grid.GOLDEN & 0xFFFF) * starts.diff() >> 16)
    index = torch.searchsorted(ranks, kept + 1).clamp_(max=ranks.shape[1] - 1)
    below = (kept - (ranks - sizes).gather(1, index)).clamp_(max=SHAPE[2]).byte()
    own = columns[_steps(index), index].cumsum(2, dtype=torch.uint8) <= below[..., None]
    z = own.view(torch.uint8).sum(2, dtype=torch.uint8).clamp_(max=SHAPE[2] - 1)
    return count[:, 0].int(), torch.stack([index // SHAPE[1], index % SHAPE[1], z.long()], -1)


def _steps(index: Tensor) -> Tensor:
    """Number the rows of a (B, N) index."""
    return torch.arange(len(index), device=index.device)[:, None]


def _around(solid: Tensor, voxels: Tensor) -> Tensor:
    """Return (B, N, 4): the count and the summed offsets of the occupied voxels in each ball."""
    cubes = F.pad(solid, (2,) * 6).unfold(1, 5, 1).unfold(2, 5, 1).unfold(3, 5, 1)
    near = cubes[_steps(voxels), *voxels.unbind(-1)].flatten(2)
    return near.float() @ _BALL_TERMS.to(near.device)


def _edge_pixels(masks: Tensor, row: Tensor, column: Tensor) -> Tensor:
    """Return the Euclidean distance from pixels (B, C, N) to background, up to the reach."""
    height, width = masks.shape[-2:]
    reach = int(width * grid.EDGE_REACH)
    rows = torch.arange(height, device=masks.device, dtype=torch.int16)[:, None]
    above = torch.where(masks == BACKGROUND, rows, -reach).cummax(2).values
    below = torch.where(masks == BACKGROUND, rows, height + reach).flip(2).cummin(2).values.flip(2)
    squares = torch.minimum(rows - above, below - rows).clamp_(max=reach).square_().flatten(0, 1)
    # Windows are indexed whole, since an index for each of their pixels would fill the memory.
    windows = F.pad(squares, (reach, reach), value=reach**2).unfold(2, 2 * reach + 1, 1)
    nearby = windows[_steps(squares), row.flatten(0, 1), column.flatten(0, 1)]
    shifts = torch.arange(-reach, reach + 1, device=masks.device, dtype=torch.int16)
    return nearby.add_(shifts.square()).amin(-1).sqrt().view_as(row)


def _paint(
    images: Tensor, masks: Tensor, matrices: Tensor, focals: Tensor, voxels: Tensor, filled: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    height, width = masks.shape[-2:]
    points = matrices[..., :3] @ voxels.float().mT[:, None] + matrices[..., 3:]
    votes, row, column = _look_up(masks, points)
    blind, hidden = (votes & ANIMAL == 0) | ~filled[:, None], votes == HIDDEN
    depth = points[:, :, 2]

    cell = row * DEPTH_CELLS // height * DEPTH_CELLS + column * DEPTH_CELLS // width
    nearest = _of_cell(depth, cell, blind, "amin", torch.inf)
    behind = (depth - nearest) / grid.OCCLUSION_DEPTH
    pixels = _edge_pixels(masks, row, column)
    edge = (pixels * depth / focals[..., None]).clamp(max=EDGE_CAP)
    weight = edge.where(pixels > 1.5, grid.RIM_WEIGHT) / (1 + behind**4)
    weight = weight.masked_fill(blind | hidden, 0)
    colored = weight.sum(1) >= grid.FAINT_WEIGHT
    weight = F.normalize(weight, 1, dim=1, eps=1e-20)

    pixel = (row * width + column)[..., None].expand(-1, -1, -1, 3)
    samples = images.flatten(2, 3).gather(2, pixel).float()
    colors = (weight[..., None] * samples).sum(1)
    spread = (weight * (samples - colors[:, None]).square().mean(-1)).sum(1).sqrt()
    coat = (colors * colored[..., None]).sum(1) / colored.sum(1, keepdim=True).clamp(min=1)
    covered = hidden.any(1) & ~colored
    colors, spread = coat[:, None].where(covered[..., None], colors), spread.masked_fill(covered, 0)
    distances = F.pad(edge.masked_fill(blind, EDGE_CAP).mT, (0, EDGES), value=EDGE_CAP)
    edges = distances.topk(EDGES, largest=False).values * grid.EDGE_STEPS

    half = (_of_cell(depth, cell, blind, "amax", 0) - nearest) / 2
    sharing = _of_cell(torch.ones_like(depth), cell, blind, "sum", 0)
    to_middle, grazing = nearest + half - depth, (1 - edge / grid.RIM).clamp(min=0)
    least = torch.stack([half, sharing], -1).masked_fill(blind[..., None], grid.CHORD_CAP)
    moves = to_middle[..., None] * matrices[:, :, None, 2, :3]
    shares = torch.stack([1 / (1 + half / grid.SHORT_CHORD), to_middle.abs() / (half + 1)], -1)
    terms = torch.cat([grazing[..., None] * torch.cat([shares, moves], -1), moves], -1)
    sums = terms.masked_fill(blind[..., None], 0).sum(1)
    chords = torch.cat([least.amin(1).clamp(max=grid.CHORD_CAP), sums], -1)
    return colors, spread[..., None], edges, chords


def _of_cell(values: Tensor, cell: Tensor, blind: Tensor, reduce: str, neutral: float) -> Tensor:
    """Reduce (B, C, N) values over the voxels that a view sees in the same cell."""
    cells = values.new_full((*values.shape[:2], DEPTH_CELLS**2), neutral)
    return cells.scatter_reduce_(2, cell, values.masked_fill(blind, neutral), reduce).gather(
        2, cell
    )
