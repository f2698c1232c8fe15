"""A splat's shape, as its distance from fixed probes on rings around the vertical.

A probe's distance changes by no more than the nearest part of the body moves. Each part has the
probes that it is nearest to, so a tail or a paw counts for far more than its few Gaussians would.
Color plays no part, since it shows the rig's lamps and thereby the heading.
"""

import numpy as np
import torch
from torch import Tensor

# Probes are placed in the body's own radius: its Gaussians' typical distance from the center.
_RADII = (0.4, 0.8, 1.2, 1.7, 2.3, 3.2)  # A mouse's nose is at 2, and its tail ends at 4.
_HEIGHTS = (-1.5, -0.85, -0.4, 0.15, 0.75, 1.6)
RINGS = len(_RADII) * len(_HEIGHTS)
AZIMUTHS = 32  # probes in a ring, the first of which lies ahead
PROBES = RINGS * AZIMUTHS
FEATURES = PROBES + 1  # The last is the body's size.
# The fast method reads one Gaussian in so many. The stride is odd, since the slots tend to
# alternate between the body's underside and its back.
STRIDES = {"fast": 3, "exact": 1}

_NEAR = 0.25  # radii, beyond which distances count by their ratio, so a lost tail counts less
_SIZE_WEIGHT = 20  # of the log radius. A change of size then counts about as one of pose does.
_SKIN = 0.5  # of a splat's highest opacity, from which a Gaussian is a part of the body
_FAR = 1e6  # the squared distance of any other
_PAIRS = {"cpu": 2**19, "cuda": 2**26}  # of a Gaussian and a probe at a time, to fit a cache


def probes() -> np.ndarray:
    """Return the (PROBES, 3) places, ring after ring."""
    angles = 2 * np.pi * np.arange(AZIMUTHS) / AZIMUTHS
    radius, height, angle = (
        a.ravel() for a in np.meshgrid(_RADII, _HEIGHTS, angles, indexing="ij")
    )
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle), height])


@torch.no_grad()
def probe_distances(means: Tensor, opacities: Tensor) -> np.ndarray:
    """Return (B, FEATURES) for body-frame centers (B, N, 3) in mm, and NaN for an empty splat.

    Slots may be NaN. The work is done on the tensors' device.
    """
    means = means.float()
    opacities = opacities.float().where(means.sum(-1).isfinite(), 0).nan_to_num()
    skin = opacities > _SKIN * opacities.amax(1, keepdim=True)
    used = skin.any(0)
    skin, means = skin[:, used], means[:, used].nan_to_num()
    squares = means.square().sum(-1).clamp(min=1e-6)
    log_radius = (squares.log() * skin).sum(1, keepdim=True) / skin.sum(1, keepdim=True) / 2
    shrink = (-log_radius).exp()
    squares = (squares * shrink**2).where(skin, _FAR)
    points = torch.cat([means * (shrink * skin)[..., None], squares[..., None]], -1)

    places = means.new_tensor(probes())
    terms = torch.cat([-2 * places, torch.ones_like(places[:, :1])], 1).T
    nearest = means.new_full((len(means), PROBES), _FAR)
    length = max(_PAIRS[means.device.type] // (len(means) * PROBES), 1)
    for start in range(0, points.shape[1], length):
        some = points[:, start : start + length].contiguous()
        nearest = torch.minimum(nearest, (some @ terms).amin(1))
    distances = (nearest + places.square().sum(1)).clamp(min=0).sqrt()
    features = torch.cat([(distances + _NEAR).log(), _SIZE_WEIGHT * log_radius], 1)
    return features.where(skin.any(1, keepdim=True), torch.nan).cpu().numpy()


def to_radii(values: np.ndarray) -> np.ndarray:
    """Return the distances that probes' features stand for, in the body's radius."""
    return np.exp(values) - _NEAR


def rings(features: np.ndarray) -> np.ndarray:
    """Return the probes' part of (B, FEATURES) as (B, RINGS, AZIMUTHS)."""
    return features[:, :PROBES].reshape(-1, RINGS, AZIMUTHS)


def with_rings(features: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return (B, FEATURES) with other `rings`."""
    return np.hstack([values.reshape(-1, PROBES), features[:, PROBES:]], dtype=np.float32)


def mirrored(features: np.ndarray) -> np.ndarray:
    """Return the features of the same splats with left and right swapped."""
    return with_rings(features, rings(features)[..., -np.arange(AZIMUTHS)])
