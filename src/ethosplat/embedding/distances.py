"""A splat's shape, as its distance from fixed probes on rings around the vertical.

A probe's distance changes by no more than the nearest part of the body moves. Each part has the
probes that it is nearest to, so a tail or a paw counts for far more than its few Gaussians would.
Color plays no part, since it shows the rig's lamps and thereby the heading.
"""

import numpy as np

from ethosplat.jit import kernel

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


def probes() -> np.ndarray:
    """Return the (PROBES, 3) places, ring after ring."""
    angles = 2 * np.pi * np.arange(AZIMUTHS) / AZIMUTHS
    radius, height, angle = (
        a.ravel() for a in np.meshgrid(_RADII, _HEIGHTS, angles, indexing="ij")
    )
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle), height])


_PLACES = probes().T.astype(np.float32, order="C")


def probe_distances(means: np.ndarray, opacities: np.ndarray) -> np.ndarray:
    """Return (B, FEATURES) for body-frame centers (B, N, 3) in mm, and NaN for an empty splat.

    Slots may be NaN.
    """
    squares, log_radius = _nearest(
        *(np.array(values, np.float32, order="C") for values in (means, opacities))
    )
    return np.column_stack([np.log(np.sqrt(squares) + _NEAR), _SIZE_WEIGHT * log_radius])


@kernel(fastmath={"contract"})
def _nearest(means: np.ndarray, opacities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (B, PROBES) squared distances in radii, and (B,) the radius's logarithm."""
    squares = np.full((len(means), PROBES), np.nan, np.float32)
    log_radius = np.full(len(means), np.nan, np.float32)
    skin = np.empty((means.shape[1], 4), np.float32)
    for splat in range(len(means)):
        count = _gather_skin(means[splat], opacities[splat], skin)
        if not count:
            continue
        log_radius[splat] = _mean_log(skin, count) / 2
        shrink, least = np.exp(-log_radius[splat]), np.full(PROBES, np.inf, np.float32)
        # A squared distance is the point's square, less twice a dot product, plus the probe's.
        for row in range(count):
            for axis in range(4):
                skin[row, axis] *= -2 * shrink if axis < 3 else shrink * shrink
        for first in range(0, count, 4):  # Four points meet a probe while it is in a register.
            a, b = _terms(skin, first, count), _terms(skin, first + 1, count)
            c, d = _terms(skin, first + 2, count), _terms(skin, first + 3, count)
            for k in range(PROBES):
                nearest = least[k]
                for x, y, z, square in (a, b, c, d):
                    square += x * _PLACES[0, k]
                    square = square + y * _PLACES[1, k] + z * _PLACES[2, k]
                    nearest = square if square < nearest else nearest  # as a CPU takes a minimum
                least[k] = nearest
        for k in range(PROBES):
            own = _PLACES[0, k] ** 2 + _PLACES[1, k] ** 2 + _PLACES[2, k] ** 2
            squares[splat, k] = max(least[k] + own, 0)
    return squares, log_radius


@kernel
def _mean_log(skin: np.ndarray, count: int) -> float:
    total = 0.0
    for row in range(count):
        total += np.log(skin[row, 3])
    return total / count


@kernel
def _terms(skin: np.ndarray, row: int, count: int) -> tuple[float, float, float, float]:
    row = min(row, count - 1)
    return skin[row, 0], skin[row, 1], skin[row, 2], skin[row, 3]


@kernel
def _gather_skin(means: np.ndarray, opacities: np.ndarray, skin: np.ndarray) -> int:
    """Fill rows with the skin's centers and their squared lengths, and return how many."""
    highest, count = 0.0, 0
    for row in range(len(means)):
        if opacities[row] > highest and np.isfinite(means[row, 0] + means[row, 1] + means[row, 2]):
            highest = opacities[row]
    for row in range(len(means)):
        skin[count, 0] = x = means[row, 0]
        skin[count, 1] = y = means[row, 1]
        skin[count, 2] = z = means[row, 2]
        skin[count, 3] = max(x * x + y * y + z * z, 1e-6)
        count += (opacities[row] > _SKIN * highest) & np.isfinite(x + y + z)
    return count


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
