"""A rodent's midline, from the Gaussians on its skin.

Trunk and head are a chain of spheres from the hips to the snout, joined by cones. Their centers
and radii are fitted to the skin, so that a stout body has the same midline as a thin one. What
stands far out of the chain hardly counts: ears, legs, the tail and a tether. Nor does the belly,
which sags and which few cameras see.

Lengths are in body sizes, the side of a cube of the body's volume: 33 mm for a mouse. A chain is
(NODES, 4), with each sphere's center and radius.
"""

import numpy as np
from numba import njit

NODES = 7
HIPS, SHOULDERS, SKULL, SNOUT = 0, 3, 4, 6

_RADII = np.array([0.39, 0.42, 0.38, 0.32, 0.27, 0.21, 0.08])  # where the fit starts
_LINK = 0.33  # between neighbors, at the start
_REACH = 1.3  # from the center, within which the skin shows the long axis
_FRONT = np.array([0.8, 0, 0.6])  # in the body frame: roughly toward the head, level or upright
# Each start turns by these radians at each node, toward the back and toward the left.
_STARTS = np.array([(0, 0), (-0.45, 0), (-0.3, 0.3), (-0.3, -0.3), (0.2, 0)])
_ROUGH_POINTS = 200  # on which the starts compete
_FINE_POINTS = 1200  # to which the best is fitted
_ROUGH = np.array([0.25, 0.2, 0.15, 0.1])  # each iteration's miss, at which a point counts 1/4
_FINE = np.array([0.1, 0.08, 0.06, 0.06, 0.06])
# The weights of the priors, beside the skin's total weight of 1.
_EVEN = 0.1  # on neighboring links' lengths being equal
_STIFF = np.array([0, 1e-4, 1e-4, 1e-4, 1e-4, 3e-3, 0])  # on their directions. A skull is rigid.
_USUAL = np.array([3e-3, 1e-3, 1e-3, 1e-3, 1e-3, 3e-3, 0.1])  # on each radius
_ROUGHLY = 10.0  # times as much of the last two, while the starts compete
_DAMPING = 5e-4  # on each step being short
_BELLY = np.array([0.2, 0, 0.5])  # the weight of the skin that faces away from the back
_FLANK = 0.5  # the sine under the sides, over which the weight falls to that


_HEAD_STARTS = np.radians([(0, 0), (-45, 0), (-90, 0), (-40, 55), (-40, -55), (40, 0)])
_HEAD = np.array([0.15, 0.1, 0.08, 0.06])
_SECTORS = 6
_RINGS = 3
_TOUCH = np.array([0.07, 0.5])


def fit_midline(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the chain of (N, 3) points in the body frame, and the share that it explains."""
    few, many = _thinned(points, _ROUGH_POINTS), _thinned(points, _FINE_POINTS)
    priors = _ROUGHLY * _STIFF, _ROUGHLY * _USUAL, np.array([1.0, 0, 1])
    chains = _starts(few)
    chain = chains[np.argmax([_fit(chain, few, _ROUGH, *priors) for chain in chains])]
    front = _thinned(many[locate(chain, many)[0] > SHOULDERS - 1], _ROUGH_POINTS)
    if len(front) > 20:
        heads = _head_starts(chain)
        scores = [
            _fit(own, front, _HEAD, *priors) * snout_seen(own, front, _TOUCH[0]) ** _TOUCH[1]
            for own in heads
        ]
        chain[SHOULDERS:] = heads[np.argmax(scores), SHOULDERS:]
    return chain, _fit(chain, many, _FINE, _STIFF, _USUAL, _BELLY)


def _thinned(points: np.ndarray, count: int) -> np.ndarray:
    return points[np.linspace(0, len(points) - 1, min(count, len(points))).astype(int)]


def _head_starts(chain: np.ndarray) -> np.ndarray:
    neck = chain[SKULL, :3] - chain[SHOULDERS - 1, :3]
    ahead = _turned(neck / np.linalg.norm(neck), *_HEAD_STARTS.T[..., None, None])
    chains = np.tile(chain, (len(ahead) + 1, 1, 1))
    chains[1:, SKULL:, :3] = chain[SKULL, :3] + _LINK * np.arange(NODES - SKULL)[:, None] * ahead
    chains[1:, SKULL:, 3] = _RADII[SKULL:]
    return chains


def _turned(axis: np.ndarray, pitch: np.ndarray, yaw: np.ndarray) -> np.ndarray:
    back = back_of(axis)
    level = np.cos(yaw) * axis + np.sin(yaw) * np.cross(back, axis)
    return np.cos(pitch) * level + np.sin(pitch) * back


@njit(cache=True)
def snout_seen(chain: np.ndarray, points: np.ndarray, touch: float) -> float:
    """Return the share of the fitted snout that has skin on it."""
    places, misses = locate(chain, points)
    ahead = chain[SNOUT, :3] - chain[SKULL, :3]
    top = back_of(ahead)
    left = np.cross(top, ahead / np.sqrt((ahead**2).sum() + 1e-12))
    seen = np.zeros((_RINGS, _SECTORS))
    for k in np.flatnonzero((places > SKULL + 0.5) & (np.abs(misses) < touch)):
        link = min(int(places[k]), NODES - 2)
        share, x, y = places[k] - link, 0.0, 0.0
        for j in range(3):
            offset = points[k, j] - (1 - share) * chain[link, j] - share * chain[link + 1, j]
            x, y = x + offset * top[j], y + offset * left[j]
        sector = int((np.arctan2(y, x) / (2 * np.pi) + 1) * _SECTORS) % _SECTORS
        seen[min(int(2 * (places[k] - SKULL - 0.5)), _RINGS - 1), sector] = 1
    return seen.mean()


@njit(cache=True)
def back_of(spine: np.ndarray) -> np.ndarray:
    """Return where the back faces. For an upright ``spine``, only the heading can tell."""
    x, y, z = spine / (np.sqrt((spine**2).sum()) + 1e-12)
    left_x, left_y = -y, x + z * z
    back = np.array([-z * left_y, z * left_x, x * left_y - y * left_x])
    return back / (np.sqrt((back**2).sum()) + 1e-12)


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


def _starts(points: np.ndarray) -> np.ndarray:
    """Return chains that lie along the body's long axis, each curved in another way."""
    near = points[(points**2).sum(1) < _REACH**2]
    axis = np.linalg.matrix_power(near.T @ near + np.eye(3), 6) @ _FRONT
    axis /= np.linalg.norm(axis)
    back = back_of(axis)
    pitch, yaw = _STARTS.T[..., None, None] * (np.arange(NODES)[:, None] - 2.5)
    level = np.cos(yaw) * axis + np.sin(yaw) * np.cross(back, axis)
    chains = np.empty((len(_STARTS), NODES, 4))
    chains[..., :3] = _LINK * np.cumsum(np.cos(pitch) * level + np.sin(pitch) * back, axis=1)
    chains[..., :3] -= (_RADII**2 @ chains[..., :3] / (_RADII**2).sum())[:, None]
    chains[..., 3] = _RADII
    return chains


@njit(cache=True, nogil=True)
def _fit(
    chain: np.ndarray,
    points: np.ndarray,
    scales: np.ndarray,
    stiff: np.ndarray,
    usual: np.ndarray,
    belly: np.ndarray,
) -> float:
    """Take a Gauss-Newton step for each scale, in place. Return the share that is explained."""
    for scale in scales:
        normal, right = _skin_terms(chain, points, scale, belly)
        _add_priors(normal, right, chain, stiff, usual)
        chain += np.linalg.solve(normal, right).reshape(NODES, 4)
    return (1 / (1 + (locate(chain, points)[1] / scales[-1]) ** 2)).mean()


@njit(cache=True, fastmath=True, error_model="numpy")
def _skin_terms(
    chain: np.ndarray, points: np.ndarray, scale: float, belly: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the normal equations of the points' misses, under Geman and McClure's loss."""
    places, misses = locate(chain, points)
    normal, right = np.zeros((4 * NODES, 4 * NODES)), np.zeros(4 * NODES)
    backs, slopes = np.zeros((NODES - 1, 3)), np.empty(8)
    for link in range(SKULL):
        backs[link] = back_of(chain[link + 1, :3] - chain[link, :3])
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
        weight = 1 - (1 - belly[0]) * min(max((belly[1] - dorsal) / belly[2], 0.0), 1.0) * (
            link < SKULL
        )
        weight /= (1 + (misses[k] / scale) ** 2) ** 2 * len(points)
        for i in range(8):
            right[4 * link + i] += weight * slopes[i] * misses[k]
            for j in range(8):
                normal[4 * link + i, 4 * link + j] += weight * slopes[i] * slopes[j]
    return normal, right


@njit(cache=True)
def _add_priors(
    normal: np.ndarray, right: np.ndarray, chain: np.ndarray, stiff: np.ndarray, usual: np.ndarray
) -> None:
    taps = (1.0, -2.0, 1.0)
    for node in range(1, NODES - 1):
        along = chain[node + 1, :3] - chain[node - 1, :3]
        square, first = (along**2).sum() + 1e-12, 4 * (node - 1)
        for i, j in np.ndindex(3, 3):
            weight = _EVEN * along[i] * along[j] / square + stiff[node] * (i == j)
            kink = chain[node + 1, j] - 2 * chain[node, j] + chain[node - 1, j]
            for a in range(3):
                right[first + 4 * a + i] -= weight * taps[a] * kink
                for b in range(3):
                    normal[first + 4 * a + i, first + 4 * b + j] += weight * taps[a] * taps[b]
    for node in range(NODES):
        normal[4 * node + 3, 4 * node + 3] += usual[node]
        right[4 * node + 3] += usual[node] * (_RADII[node] - chain[node, 3])
    for i in range(4 * NODES):
        normal[i, i] += _DAMPING
