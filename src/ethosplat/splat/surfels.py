"""The hull's surface as flat Gaussians: the unlearned baseline, and the network's start."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ethosplat.carve.grid import SHAPE, SLOTS
from ethosplat.carve.hull import Hull
from ethosplat.render.gaussians import Gaussians

# The two blurs of the occupancy, as standard deviations in voxels.
_BLURS = (2.0, 4.0)

# A disc's standard deviations in voxels, and its opacity.
_ACROSS, _THICKNESS, _OPACITY = 0.7, 0.3, 0.9

# Seen edge-on, overlapping discs cover more than their centers, so they sit this many voxels deep.
_INSET = 0.7

# What a network may change, and how many numbers each takes.
_CHANGES = {"push": 1, "slide": 3, "tilt": 3, "twist": 1, "scale": 3, "opacity": 1, "color": 3}
CHANGES = sum(_CHANGES.values())
_MAX_PUSH, _MAX_SLIDE, _MAX_LOG_SCALE = 8.0, 2.0, 1.2


class Surface(NamedTuple):
    """The shape around each surface voxel.

    Attributes
    ----------
    normals
        (B, N, 3) outward unit vectors in the body frame.
    fills
        (B, N, 2) blurred occupancy at two scales: a little over 1/2 on a flat face, less on a
        ridge or a thin limb, and more in a hollow.
    slopes
        (B, N, 1) how fast the finer fill falls along the normal, per voxel.
    """

    normals: Tensor
    fills: Tensor
    slopes: Tensor


def measure(hull: Hull) -> Surface:
    """Blur the occupancy, and read its value and gradient at the surface."""
    solid = hull.occupancy / 8
    (x, dx), (y, dy), (z, dz) = (_blur(side, _BLURS[0], solid.device) for side in solid.shape[1:])
    wide_x, wide_y, wide_z = (_blur(side, _BLURS[1], solid.device)[0] for side in solid.shape[1:])
    along_z = solid @ z.T
    along_yz = y @ along_z
    planes = [
        (dx, along_yz),
        (x, dy @ along_z),
        (x, y @ solid @ dz.T),
        (x, along_yz),
        (wide_x, wide_y @ solid @ wide_z.T),
    ]
    fields = torch.stack([matrix @ plane.flatten(2) for matrix, plane in planes], 1)
    grid = (2 * hull.centers / solid.new_tensor(SHAPE)).flip(-1)[:, None, None]
    values = F.grid_sample(fields.unflatten(3, solid.shape[2:]), grid, align_corners=False)
    gradients, fills = values.flatten(2).mT.contiguous().split([3, 2], -1)
    # In a symmetric spot the gradient vanishes, and the small bias then gives an upward normal.
    normals = F.normalize(gradients.new_tensor([0, 0, 1e-4]) - gradients, dim=-1)
    return Surface(normals, fills, gradients.norm(dim=-1, keepdim=True))


def _blur(cells: int, sigma: float, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return the matrices of a Gaussian blur and of its derivative, over two-voxel cells."""
    position = 2.0 * torch.arange(cells, device=device)
    gap = (position - position[:, None]) / sigma
    weights = (gap.abs() <= 4) * torch.exp(-gap.square().clamp(max=16) / 2)
    weights /= weights[cells // 2].sum()
    return weights, weights * gap / sigma


def place(hull: Hull, surface: Surface, changes: Tensor, voxel_mm: float) -> Gaussians:
    """Put a disc on the slightly smoothed hull for each surface voxel, then apply ``changes``.

    ``changes`` is (B, N, `CHANGES`) and unbounded; zeros change nothing. Unused slots get
    opacity 0.
    """
    push, slide, tilt, twist, scale, opacity, color = changes.split(list(_CHANGES.values()), -1)
    to_half_fill = (surface.fills[..., :1] - 0.5) / surface.slopes.clamp(min=0.1)
    outward = to_half_fill.clamp(-1, 1) - _INSET + _MAX_PUSH * torch.tanh(push / 4)
    means = hull.centers + surface.normals * outward + _MAX_SLIDE * torch.tanh(slide / 2)
    thinning = (hull.count / SLOTS).clamp(min=1).sqrt()[:, None, None]
    scales = thinning * scale.new_tensor([_ACROSS, _ACROSS, _THICKNESS])
    opacities = torch.sigmoid(2 * opacity[..., 0] + opacity.new_tensor(_OPACITY).logit())
    return Gaussians(
        means=means * voxel_mm,
        quats=_orient(F.normalize(surface.normals + tilt / 2, dim=-1), twist[..., 0]),
        scales=scales * torch.exp(_MAX_LOG_SCALE * torch.tanh(scale / 2)) * voxel_mm,
        opacities=opacities * hull.filled,
        colors=torch.sigmoid(((hull.colors + 0.5) / 256).logit() + color),
    )


def _orient(axes: Tensor, twist: Tensor) -> Tensor:
    """Return wxyz quaternions that turn by ``2 * twist`` about z, and then take z to ``axes``."""
    # A disc is the same upside down, and the shortest arc is singular for a downward axis.
    x, y, z = torch.where(axes[..., 2:] < 0, -axes, axes).unbind(-1)
    cos, sin = twist.cos(), twist.sin()
    quats = torch.stack([(1 + z) * cos, x * sin - y * cos, x * cos + y * sin, (1 + z) * sin], -1)
    return quats * (2 + 2 * z).rsqrt()[..., None]


def hull_gaussians(hull: Hull, voxel_mm: float) -> Gaussians:
    """Return the colored hull as (B, N) Gaussians in the body frame, with nothing learned."""
    changes = torch.zeros(*hull.spread.shape, CHANGES, device=hull.spread.device)
    return place(hull, measure(hull), changes, voxel_mm)
