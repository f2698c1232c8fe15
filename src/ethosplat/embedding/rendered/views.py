"""The 32 views of a body-frame splat: four rings of eight, and their spherical harmonics.

Eight azimuths are too few for what a network sees as it circles an animal: the excess aliases,
and a turn by less than 45 degrees would change the harmonics' magnitudes. So each view is
blurred along its ring before the network sees it, as any signal is before it is sampled.
"""

from functools import cache

import numpy as np
import torch
from scipy.special import sph_harm_y
from torch import Tensor

from ethosplat.render.gaussians import Gaussians
from ethosplat.render.renderer import render

RINGS = 4  # at the heights of Gauss-Legendre quadrature
AZIMUTHS = 8  # views in a ring
DEGREE = 3  # the highest of the spherical harmonics that so many views resolve

_BLUR = np.radians(25)  # the standard deviation along a ring, about half of the views' spacing
_SIDE = 0.7  # crop extents that a view shows, which the body fills
_DISTANCE = 2.7  # crop extents from the cameras to the body
_COLOR_RANGE = 0.4  # crop extents over which a color channel runs from 0 to 1


def _directions(per_ring: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return polar angles, azimuths and quadrature weights, ring after ring."""
    heights, weights = np.polynomial.legendre.leggauss(RINGS)
    ring, place = np.divmod(np.arange(RINGS * per_ring), per_ring)
    # Every other ring is offset by half a view, so that neighbors' aliases have opposite signs.
    azimuths = 2 * np.pi * (place / per_ring + ring % 2 / (2 * AZIMUTHS))
    return np.arccos(heights)[ring], azimuths, weights[ring] * 2 * np.pi / per_ring


def harmonics() -> np.ndarray:
    """Return the complex (10, 32) matrix from a value per view to its coefficients of order >= 0.

    A turn about the vertical changes only the coefficients' phases.
    """
    polar, azimuths, weights = _directions(AZIMUTHS)
    orders = [(degree, order) for degree in range(DEGREE + 1) for order in range(degree + 1)]
    return np.array([sph_harm_y(*pair, polar, azimuths).conj() * weights for pair in orders])


def magnitudes(values: Tensor) -> Tensor:
    """Map (B, 32, F) values per view to (B, 10 F) magnitudes of their harmonics."""
    real, imaginary = _real_harmonics(values.device)[:, None] @ values
    return (real.square() + imaginary.square() + 1e-12).sqrt().flatten(1)


@cache
def _real_harmonics(device: torch.device) -> Tensor:
    matrix = harmonics()
    return torch.tensor(np.stack([matrix.real, matrix.imag])).float().to(device)


def render_views(gaussians: Gaussians, extent_mm: float, size: int, renders: int = 24) -> Tensor:
    """Render body-frame splats (B, N, ...) as (B, 32, size, size, 3) images over black.

    Each view is a weighted mean of the ``renders`` that go around its ring.
    """
    polar, azimuths, _ = _directions(renders)
    right = np.column_stack([-np.sin(azimuths), np.cos(azimuths), np.zeros_like(azimuths)])
    outward = np.column_stack([np.cos(azimuths), np.sin(azimuths)]) * np.sin(polar)[:, None]
    forward = -np.column_stack([outward, np.cos(polar)])
    viewmats = np.tile(np.eye(4), (len(polar), 1, 1))
    viewmats[:, :3, :3] = np.stack([right, np.cross(forward, right), forward], 1)
    viewmats[:, 2, 3] = _DISTANCE * extent_mm
    focal = size * _DISTANCE / _SIDE
    intrinsics = np.tile(
        [[focal, 0, size / 2], [0, focal, size / 2], [0, 0, 1]], (len(polar), 1, 1)
    )
    rgb, _ = render(_color_by_position(gaussians, extent_mm), viewmats, intrinsics, size, size)

    turns = np.arange(renders) / renders - np.arange(AZIMUTHS)[:, None] / AZIMUTHS
    blur = np.exp(-0.5 * (2 * np.pi * (turns - turns.round()) / _BLUR) ** 2)
    blur /= blur.sum(1, keepdims=True)
    views = rgb.new_tensor(blur) @ rgb.reshape(len(rgb) * RINGS, renders, -1)
    return views.view(len(rgb), RINGS * AZIMUTHS, size, size, 3)


def _color_by_position(gaussians: Gaussians, extent_mm: float) -> Gaussians:
    """Color by height, by distance from the vertical axis, and by brightness against the mean.

    No turn changes any of these, and a black animal then looks like a white one in its pose.
    """
    place = gaussians.means / (_COLOR_RANGE * extent_mm)
    brightness, weights = gaussians.colors.mean(-1), gaussians.opacities
    coat = (brightness * weights).sum(-1, keepdim=True) / (weights.sum(-1, keepdim=True) + 1e-9)
    channels = [0.6 + place[..., 2], 0.3 + place[..., :2].norm(dim=-1), 0.6 + brightness - coat]
    return gaussians._replace(colors=torch.stack(channels, -1).clamp(0, 1))


def to_gray(gaussians: Gaussians) -> Gaussians:
    """Paint splats an even gray."""
    return gaussians._replace(colors=torch.full_like(gaussians.colors, 0.5))
