"""A rodent's midline, from the Gaussians on its skin.

Trunk and head are a chain of spheres from the hips to the snout, joined by cones. Their centers
and radii are fitted to the skin, so that a stout body has the same midline as a thin one. What
stands far out of the chain hardly counts: ears, legs, the tail and a tether. Nor does the belly,
which sags and which few cameras see.

Lengths are in body sizes, the side of a cube of the body's volume: 33 mm for a mouse. A chain is
(NODES, 4), with each sphere's center and radius.
"""

from functools import cache

import numpy as np
from numba import njit

NODES = 7
SHOULDERS, SKULL, SNOUT = 3, 4, 6  # The hips are node 0.

_RADII = np.array([0.39, 0.42, 0.38, 0.32, 0.27, 0.21, 0.08])  # that are usual
_LINK = 0.33  # between neighbors, at the start
_REACH = 1.3  # from the center, within which the skin shows the long axis
_FRONT = np.array([0.8, 0, 0.6])  # in the body frame: roughly toward the head, level or upright
# Starts turn toward the back and the left: a trunk at each node, and a head from the neck.
_TRUNK_STARTS = np.radians([(0, 0), (-17, 17), (-17, -17)])
_HEAD_STARTS = np.radians([(0, 0), (-45, 0), (-90, 0), (-40, 55), (-40, -55), (40, 0)])
_IN_LINE = 0.05  # of the skin: what a head in line with the neck is worth, beside one across it
_FEW_POINTS = 200  # on which starts compete
_MANY_POINTS = 1200  # to which the best is fitted
# For each iteration, the distance from the chain at which a point counts a quarter.
_TRUNK_SCALES = np.array([0.25, 0.2, 0.15, 0.1])
_HEAD_SCALES = np.array([0.15, 0.1, 0.08, 0.06])
_FINE_SCALES = np.array([0.1, 0.08, 0.06, 0.06, 0.06])
# The weights of the priors, beside the skin's total weight of 1.
_EVEN = 0.1  # on neighboring links' lengths being equal
_STRAIGHT = np.array([1e-4, 1e-4, 1e-4, 1e-4, 3e-3])  # on their directions. A skull is rigid.
_ARC = np.array([5e-4, 2e-4, 0, 0])  # on neighboring bends being equal, as in an arc
_SIDEWAYS = 0.1  # more on that from side to side, or the hips would stray into one thigh
_USUAL = np.array([1e-2, 1e-3, 1e-3, 1e-3, 1e-3, 3e-3, 0.1])  # on each radius
_SMOOTH = 7e-3  # on neighboring radii differing as they usually do
_ROUGHLY = 10.0  # times as much of these, while starts compete
_DAMPING = 5e-4  # on each iteration's step being short
_BELLY = 0.1  # the weight of the skin that faces away from the back
_FLANK = (0.15, -0.35)  # the cosines to the back, between which the weight falls to that


def fit_midline(points: np.ndarray) -> np.ndarray:
    """Return the chain that fits (N, 3) points in the body frame."""
    few, many = _thinned(points, _FEW_POINTS), _thinned(points, _MANY_POINTS)
    rough = _ROUGHLY * _prior(), 1.0
    chains = _trunk_starts(few)
    chain = chains[np.argmax([_fit(own, few, _TRUNK_SCALES, *rough) for own in chains])]
    # The snout may have gone into an ear or a paw.
    if len(front := _thinned(many[locate(chain, many)[0] > SHOULDERS - 1], _FEW_POINTS)):
        chains = _head_starts(chain)
        explained = [_fit(own, front, _HEAD_SCALES, *rough) for own in chains]
        neck, head = np.diff(chains[:, [SHOULDERS - 1, SKULL, SNOUT], :3], axis=1).swapaxes(0, 1)
        cosines = np.vecdot(neck, head) / np.sqrt(np.vecdot(neck, neck) * np.vecdot(head, head))
        chain[SHOULDERS:] = chains[np.argmax(explained + _IN_LINE * cosines), SHOULDERS:]
    _fit(chain, many, _FINE_SCALES, _prior(), _BELLY)
    return chain


@njit(cache=True)
def axes_of(spine: np.ndarray) -> np.ndarray:
    """Return rows of unit vectors along a stretch of spine, toward its back, and toward its left.

    Only the heading can tell where the back of an upright stretch faces.
    """
    x, y, z = spine / (np.sqrt(spine[0] ** 2 + spine[1] ** 2 + spine[2] ** 2) + 1e-12)
    u, v, w = -z * (x + z * z), -z * y, x * (x + z * z) + y * y
    length = np.sqrt(u * u + v * v + w * w) + 1e-12
    u, v, w = u / length, v / length, w / length
    return np.array(((x, y, z), (u, v, w), (v * z - w * y, w * x - u * z, u * y - v * x)))


@njit(cache=True, fastmath=True)
def locate(chain: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each point's place along the chain, in nodes, and how far outside of it it lies."""
    places, misses = np.zeros(len(points)), np.full(len(points), 1e9)
    xs, ys, zs = points[:, 0].copy(), points[:, 1].copy(), points[:, 2].copy()
    for link in range(NODES - 1):
        x0, y0, z0, radius = chain[link]
        dx, dy, dz, growth = chain[link + 1] - chain[link]
        square = dx * dx + dy * dy + dz * dz + 1e-9
        lean, inverse = growth / np.sqrt(square * max(square - growth**2, 0.1 * square)), 1 / square
        for k in range(len(points)):
            x, y, z = xs[k] - x0, ys[k] - y0, zs[k] - z0
            along = (x * dx + y * dy + z * dz) * inverse
            across = max(x * x + y * y + z * z - along * along * square, 0.0)
            share = min(max(along + lean * np.sqrt(across), 0.0), 1.0)
            miss = np.sqrt(across + (share - along) ** 2 * square) - radius - share * growth
            nearer = miss < misses[k]
            places[k] = link + share if nearer else places[k]
            misses[k] = miss if nearer else misses[k]
    return places, misses


def _thinned(points: np.ndarray, count: int) -> np.ndarray:
    return points if len(points) <= count else points[np.arange(count) * len(points) // count]


def _trunk_starts(points: np.ndarray) -> np.ndarray:
    """Return chains that lie along the body's long axis, each curved in another way."""
    near = points[(points**2).sum(1) < _REACH**2]
    axis = np.linalg.matrix_power(near.T @ near + np.eye(3), 6) @ _FRONT
    turns = _TRUNK_STARTS.T[..., None, None] * (np.arange(NODES)[:, None] - 2.5)
    chains = np.empty((len(_TRUNK_STARTS), NODES, 4))
    chains[..., :3], chains[..., 3] = _LINK * _turned(axis, *turns).cumsum(1), _RADII
    chains[..., :3] -= (_RADII**2 @ chains[..., :3] / (_RADII**2).sum())[:, None]
    return chains


def _head_starts(chain: np.ndarray) -> np.ndarray:
    """Return the chain, and copies whose heads point in other ways."""
    ahead = _turned(chain[SKULL, :3] - chain[SHOULDERS - 1, :3], *_HEAD_STARTS.T[..., None, None])
    chains = np.tile(chain, (len(ahead) + 1, 1, 1))
    chains[1:, SKULL:, :3] = chain[SKULL, :3] + _LINK * np.arange(NODES - SKULL)[:, None] * ahead
    chains[1:, SKULL:, 3] = _RADII[SKULL:]
    return chains


def _turned(axis: np.ndarray, pitch: np.ndarray, yaw: np.ndarray) -> np.ndarray:
    ahead, back, left = axes_of(axis)
    return np.cos(pitch) * (np.cos(yaw) * ahead + np.sin(yaw) * left) + np.sin(pitch) * back


@cache
def _prior() -> np.ndarray:
    """Return the quadratic form of the priors, on a flat chain less its usual radii."""
    first, second, third = (np.diff(np.eye(NODES), order, axis=0) for order in (1, 2, 3))
    centers = second.T * _STRAIGHT @ second + third.T * _ARC @ third
    radii = np.diag(_USUAL) + _SMOOTH * first[:SKULL].T @ first[:SKULL]
    sideways = _SIDEWAYS * third[:2].T @ third[:2]
    forms = (centers, [1, 1, 1, 0]), (sideways, [0, 1, 0, 0]), (radii, [0, 0, 0, 1])
    return np.sum([np.kron(form, np.diag(columns)) for form, columns in forms], axis=0)


@njit(cache=True, nogil=True)
def _fit(
    chain: np.ndarray, points: np.ndarray, scales: np.ndarray, prior: np.ndarray, belly: float
) -> float:
    """Take a Gauss-Newton step for each scale, in place. Return the share that is explained."""
    for scale in scales:
        normal, right = _skin_terms(chain, points, scale, belly)
        weights, unusual = prior + _even_links(chain), chain.copy()
        unusual[:, 3] -= _RADII
        normal += weights + _DAMPING * np.eye(4 * NODES)
        chain += np.linalg.solve(normal, right - weights @ unusual.ravel()).reshape(NODES, 4)
    return (1 / (1 + (locate(chain, points)[1] / scales[-1]) ** 2)).mean()


@njit(cache=True, fastmath=True, error_model="numpy")
def _skin_terms(
    chain: np.ndarray, points: np.ndarray, scale: float, belly: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the normal equations of the points' misses, under Geman and McClure's loss."""
    places, misses = locate(chain, points)
    normal, right = np.zeros((4 * NODES, 4 * NODES)), np.zeros(4 * NODES)
    backs, slopes = np.zeros((NODES - 1, 3)), np.empty(8)
    for link in range(SKULL):
        backs[link] = axes_of(chain[link + 1, :3] - chain[link, :3])[1]
    for k in range(len(points)):
        link = min(int(places[k]), NODES - 2)
        share, dorsal = places[k] - link, 0.0
        distance = misses[k] + (1 - share) * chain[link, 3] + share * chain[link + 1, 3]
        for j in range(3):
            center = (1 - share) * chain[link, j] + share * chain[link + 1, j]
            outward = (points[k, j] - center) / max(distance, 1e-6)
            slopes[j], slopes[4 + j] = (1 - share) * outward, share * outward
            dorsal += outward * backs[link, j]
        slopes[3], slopes[7] = 1 - share, share
        under = min(max((_FLANK[0] - dorsal) / (_FLANK[0] - _FLANK[1]), 0.0), 1.0)
        weight = 1 - (1 - belly) * under * (link < SKULL)
        weight /= (1 + (misses[k] / scale) ** 2) ** 2 * len(points)
        for i in range(8):
            right[4 * link + i] += weight * slopes[i] * misses[k]
            for j in range(8):
                normal[4 * link + i, 4 * link + j] += weight * slopes[i] * slopes[j]
    return normal, right


@njit(cache=True)
def _even_links(chain: np.ndarray) -> np.ndarray:
    """Return the quadratic form that keeps each node halfway between its neighbors."""
    rows = np.zeros((NODES - 2, NODES, 4))
    for node in range(NODES - 2):
        along = chain[node + 2, :3] - chain[node, :3]
        length = np.sqrt((along**2).sum()) + 1e-12
        for j in range(3):
            rows[node, node, j] = rows[node, node + 2, j] = along[j] / length
            rows[node, node + 1, j] = -2 * along[j] / length
    flat = rows.reshape(NODES - 2, -1)
    return _EVEN * (flat.T @ flat)
