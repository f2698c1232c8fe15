"""A body as a chain of balls: enough shape to tell where one animal ends and the next begins.

A chain is (BALLS, 4) centers and radii in mm, and its skin is that of the cones that join them.
Either end may be the head. A group's chains are (N, BALLS, 4), with NaN for a lost animal.

Numba's cache watches only a kernel's own file: after an edit here, delete ``__pycache__``.
"""

import numpy as np

from ethosplat.carve.scale import Scale
from ethosplat.jit import kernel

BALLS = 5
_TAPER = np.array([0.7, 0.92, 1.0, 0.92, 0.7])  # radii, of the body's, until it has been seen alone
_CAPS = 1.3  # radii of a body's length, which lie beyond the centers of its end balls
_SHORTEST = 1.5  # radii between those centers
_SIZE_RANGE = (0.6, 1.5)  # times the usual radii and length
_MOST_TAPER = 0.35  # by which an end may be thicker or thinner than usual
_ALONG = np.linspace(0, BALLS - 1, 2 * BALLS - 1)
BETWEEN = np.clip(1 - np.abs(_ALONG[:, None] - np.arange(BALLS)), 0, 1)
"""(2 BALLS - 1, BALLS) The weights that give a chain's balls, and one between each two."""


def usual_shape(scale: Scale) -> np.ndarray:
    """Return the `shape_of` a straight body with the measured volume and thickness."""
    length = max(scale.slenderness / np.pi - _CAPS, _SHORTEST)
    return scale.radius_mm * np.append(_TAPER, length)


def shape_of(chains: np.ndarray) -> np.ndarray:
    """Return (..., BALLS + 1) the radii, and the length from the first center to the last."""
    links = np.linalg.norm(np.diff(chains[..., :3], axis=-2), axis=-1)
    return np.concatenate([chains[..., 3], links.sum(-1, keepdims=True)], -1)


def plain_shape(shapes: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Return the ``usual`` shape with the girth, taper and length of each of (N, BALLS + 1).

    With each radius free, an end ball would shrink and creep out along the tail.
    """
    factors, ends = shapes / usual, np.linspace(-1, 1, BALLS)
    girth = factors[:, :-1].mean(1, keepdims=True)
    taper = (factors[:, :-1] @ ends / (ends @ ends))[:, None] / girth
    radii = girth.clip(*_SIZE_RANGE) * (1 + taper.clip(-_MOST_TAPER, _MOST_TAPER) * ends)
    return usual * np.column_stack([radii, factors[:, -1].clip(*_SIZE_RANGE)])


def laid_through(points: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Return a straight chain of some shape, along the long axis of (P, 3) points."""
    center = points.mean(0)
    axis = np.linalg.eigh((points - center).T @ (points - center))[1][:, -1]
    offsets = np.outer(np.linspace(-0.5, 0.5, BALLS) * shape[-1], axis)
    return np.column_stack([center + offsets, shape[:-1]])


def center_of(chains: np.ndarray) -> np.ndarray:
    """Return (..., 3) about the center of mass."""
    weights = chains[..., 3:] ** 2
    return (weights * chains[..., :3]).sum(-2) / weights.sum(-2)


def distances_to(chains: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return (N, P) how far points lie outside each chain, which is infinite for a lost one."""
    balls = (BETWEEN @ chains)[:, :, None]
    outside = np.linalg.norm(points - balls[..., :3], axis=-1) - balls[..., 3]
    return np.fmin(outside.min(1), np.inf)


def gaps_between(chains: np.ndarray) -> np.ndarray:
    """Return (N, N) the distances between skins. They are infinite to oneself and to the lost."""
    balls = BETWEEN @ chains
    outside = distances_to(chains, balls[..., :3].reshape(-1, 3)) - balls[..., 3].ravel()
    gaps = np.fmin(outside, np.inf).reshape(len(chains), len(chains), -1).min(2)
    np.fill_diagonal(gaps, np.inf)
    return gaps


@kernel(fastmath=True)
def project_chains(chains: np.ndarray, matrix: np.ndarray, focal: float) -> np.ndarray:
    """Return (N, BALLS, 4) each ball's column, row and radius in pixels, and its depth."""
    seen = np.empty_like(chains)
    for k in range(len(chains)):
        for j in range(BALLS):
            x, y, z, radius = chains[k, j]
            depth = max(matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z + matrix[2, 3], 1e-3)
            for axis in range(2):
                m = matrix[axis]
                seen[k, j, axis] = (m[0] * x + m[1] * y + m[2] * z + m[3]) / depth
            seen[k, j, 2], seen[k, j, 3] = radius * focal / depth, depth
    return seen


@kernel(fastmath=True)
def nearest_on(seen: np.ndarray, k: int, u: float, v: float) -> tuple[float, int, float]:
    """Return how far a pixel lies outside projected chain ``k``, the link, and how far along it."""
    best, link, along = 1e30, 0, 0.0
    for j in range(BALLS - 1):
        x, y = u - seen[k, j, 0], v - seen[k, j, 1]
        dx, dy = seen[k, j + 1, 0] - seen[k, j, 0], seen[k, j + 1, 1] - seen[k, j, 1]
        swell, square = seen[k, j + 1, 2] - seen[k, j, 2], dx * dx + dy * dy
        t = 1.0 if swell > 0 else 0.0  # Seen end on, the larger ball covers the cone.
        if square > swell * swell + 1e-6:
            lean = swell * abs(x * dy - y * dx) / np.sqrt(square - swell * swell)
            t = min(max((x * dx + y * dy + lean) / square, 0.0), 1.0)
        outside = np.sqrt((x - t * dx) ** 2 + (y - t * dy) ** 2) - seen[k, j, 2] - t * swell
        if outside < best:
            best, link, along = outside, j, t
    return best, link, along
