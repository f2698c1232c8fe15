"""The voting over the dense grid as one Triton kernel, which writes only a byte per voxel."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ethosplat.carve.grid import NEAR, SHAPE
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND, UNSEEN

CONSTANTS = {
    "Y": SHAPE[1],
    "Z": SHAPE[2],
    "NEAR": NEAR,
    "ANIMAL": ANIMAL,
    "BACKGROUND": BACKGROUND,
    "UNSEEN": UNSEEN,
}


def occupy(masks: Tensor, matrices: Tensor, needed: Tensor, block: int = 1024) -> Tensor:
    """Return (B, X, Y, Z) booleans. ``block`` voxels share a program, and must divide the grid."""
    steps, views, height, width = masks.shape
    solid = masks.new_empty(steps, *SHAPE)
    inputs = masks.contiguous(), matrices.contiguous(), needed.int()
    vote[solid[0].numel() // block, steps](
        *inputs, solid, height, width, VIEWS=views, BLOCK=block, **CONSTANTS
    )
    return solid.view(torch.bool)


@triton.jit
def vote(
    masks: tl.tensor,
    matrices: tl.tensor,
    needed: tl.tensor,
    solid: tl.tensor,
    height: int,
    width: int,
    VIEWS: tl.constexpr,
    BLOCK: tl.constexpr,
    Y: tl.constexpr,
    Z: tl.constexpr,
    NEAR: tl.constexpr,
    ANIMAL: tl.constexpr,
    BACKGROUND: tl.constexpr,
    UNSEEN: tl.constexpr,
) -> None:
    """Settle one block of one step's voxels."""
    step = tl.program_id(1).to(tl.int64)
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x, y, z = index // (Y * Z), index // Z % Y, index % Z
    votes, vetoes = tl.zeros([BLOCK], tl.int32), tl.zeros([BLOCK], tl.int32)
    for view in tl.static_range(VIEWS):
        m = matrices + (step * VIEWS + view) * 12
        depth = tl.load(m + 8) * x + tl.load(m + 9) * y + tl.load(m + 10) * z + tl.load(m + 11)
        u = tl.load(m) * x + tl.load(m + 1) * y + tl.load(m + 2) * z + tl.load(m + 3)
        v = tl.load(m + 4) * x + tl.load(m + 5) * y + tl.load(m + 6) * z + tl.load(m + 7)
        u, v = u / tl.maximum(depth, NEAR), v / tl.maximum(depth, NEAR)
        seen = (depth > NEAR) & (u >= 0) & (u < width) & (v >= 0) & (v < height)
        pixel = ((step * VIEWS + view) * height + v.to(tl.int32)) * width + u.to(tl.int32)
        value = tl.load(masks + pixel, mask=seen, other=UNSEEN)
        votes += (value & ANIMAL).to(tl.int32)  # or HIDDEN
        vetoes += (value == BACKGROUND).to(tl.int32)
    occupied = (votes >= tl.load(needed + step)) & (vetoes == 0)
    tl.store(solid + step * tl.num_programs(0) * BLOCK + index, occupied.to(tl.uint8))
