"""The hull's surface as flat Gaussians: the unlearned baseline, and the network's start.

Tensors here have their channels first, (K, B, N), so that arithmetic runs along whole rows.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from ethosplat.carve.grid import BALL, SHAPE, SLOTS
from ethosplat.carve.hull import Hull
from ethosplat.render.gaussians import Gaussians

_ACROSS = 0.7  # voxels: a disc's standard deviation in its plane
_THICKNESS = 0.3  # voxels: and across it
_OPACITY = 0.9  # of a disc
_INSET = 0.9  # voxels of depth, since overlapping discs seen edge-on cover more than their centers
_BASELINE_PUSH = -0.25  # half a voxel deeper still, to take back the growth of the masks
_FLAT_FILL = 0.6  # of a voxel's ball, which is occupied on a flat face
_FILL_PER_VOXEL = 0.26  # by which that changes with depth

# What a network may change, and how many numbers each takes.
_CHANGES = {"push": 1, "slide": 3, "tilt": 3, "twist": 1, "scale": 3, "opacity": 1, "color": 3}
CHANGES = sum(_CHANGES.values())
_MAX_PUSH = 10.0  # voxels along the normal
_MAX_SLIDE = 6.0  # voxels along each axis
_MAX_LOG_SCALE = 1.2  # a factor of 3.3 either way


class Surface(NamedTuple):
    """Each surface voxel's place, shape and color.

    Attributes
    ----------
    centers, normals
        (3, B, N) in the body frame: in voxels, and outward unit vectors.
    bulges
        (1, B, N) about how many voxels it stands out from its surroundings.
    flatness
        (1, B, N) near 1 on a plain face, and near 0 on a part too thin to have an outward side.
    colors
        (3, B, N) strictly between 0 and 1.
    """

    centers: Tensor
    normals: Tensor
    bulges: Tensor
    flatness: Tensor
    colors: Tensor


def rows(field: Tensor) -> Tensor:
    """Turn a hull's (B, N, K) field into (K, B, N) floats."""
    return field.movedim(-1, 0).to(torch.float32, memory_format=torch.contiguous_format)


def column(values: list[float], like: Tensor) -> Tensor:
    """Return a (K, 1, 1) constant."""
    return like.new_tensor(values)[:, None, None]


def measure(hull: Hull) -> Surface:
    """Describe the hull's surface voxels."""
    fills, inward = rows(hull.around).split([1, 3])
    # In a symmetric spot the offsets cancel, and the small bias then gives an upward normal.
    outward = column([0, 0, 0.01], inward) - inward
    length = outward.square().sum(0, keepdim=True).sqrt()
    return Surface(
        centers=rows(hull.voxels) - column([(side - 1) / 2 for side in SHAPE], inward),
        normals=outward / length,
        bulges=(_FLAT_FILL - fills / len(BALL)) / _FILL_PER_VOXEL,
        flatness=length / 40,
        colors=(rows(hull.colors) + 0.5) / 256,
    )


def place(hull: Hull, surface: Surface, changes: Tensor, voxel_mm: float) -> Gaussians:
    """Put a disc on the slightly smoothed hull for each surface voxel, then apply ``changes``.

    ``changes`` is (`CHANGES`, B, N) and unbounded; zeros change nothing. Unused slots get
    opacity 0.
    """
    push, slide, tilt, twist, scale, opacity, color = changes.split(list(_CHANGES.values()))
    inset = (_INSET + surface.bulges.clamp(-0.7, 0.7)) * surface.flatness.clamp(max=1)
    outward = _MAX_PUSH * torch.tanh(push / 5) - inset
    means = surface.centers + surface.normals * outward + _MAX_SLIDE * torch.tanh(slide / 4)
    thinning = (hull.count / SLOTS).clamp(min=1).sqrt()[:, None]
    usual = column([_ACROSS, _ACROSS, _THICKNESS], scale) * thinning * voxel_mm
    opacities = torch.sigmoid(2 * opacity[0] + opacity.new_tensor(_OPACITY).logit())
    return Gaussians(
        means=(means * voxel_mm).movedim(0, -1),
        quats=_orient(surface.normals + tilt / 2, twist[0]).movedim(0, -1),
        scales=(usual * torch.exp(_MAX_LOG_SCALE * torch.tanh(scale / 2))).movedim(0, -1),
        opacities=opacities * hull.filled,
        colors=torch.sigmoid(surface.colors.logit() + color).movedim(0, -1),
    )


def _orient(axes: Tensor, twist: Tensor) -> Tensor:
    """Return wxyz quaternions that turn by ``2 * twist`` about z, and then take z to ``axes``."""
    # A disc is the same upside down, and the shortest arc is singular for a downward axis.
    x, y, z = axes * (axes.square().sum(0) + 1e-12).rsqrt().copysign(axes[2].detach())
    cos, sin = twist.cos(), twist.sin()
    quats = torch.stack([(1 + z) * cos, x * sin - y * cos, x * cos + y * sin, (1 + z) * sin])
    return quats * (2 + 2 * z).rsqrt()


def hull_gaussians(hull: Hull, voxel_mm: float) -> Gaussians:
    """Return the colored hull as (B, N) Gaussians in the body frame, with nothing learned."""
    hull = hull.trimmed()
    changes = torch.zeros(CHANGES, *hull.spread.shape, device=hull.spread.device)
    changes[0] = _BASELINE_PUSH
    return place(hull, measure(hull), changes, voxel_mm)
