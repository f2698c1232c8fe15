"""A rodent's midline, from the Gaussians on its skin.

Trunk and head are a chain of spheres from the hips to the snout, joined by cones. Their centers
and radii are fitted to the skin, so that a stout body has the same midline as a thin one. What
stands far out of the chain hardly counts: ears, legs, the tail and a tether. Nor does the belly,
which sags and which few cameras see.

Lengths are in body sizes, the side of a cube of the body's volume: 33 mm for a mouse. A chain is
(NODES, 4), with each sphere's center and radius. Points are (3, N), which a CPU reads fastest.
"""

import numpy as np

from ethosplat.jit import inlined, kernel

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
_UNKNOWNS = 4 * NODES
_BAND = 12  # of the normal equations, since no term joins nodes that are over three apart

Vector = tuple[float, float, float]


def _prior() -> np.ndarray:
    """Return the quadratic form of the priors, on a flat chain less its usual radii."""
    first, second, third = (np.diff(np.eye(NODES), order, axis=0) for order in (1, 2, 3))
    centers = second.T * _STRAIGHT @ second + third.T * _ARC @ third
    radii = np.diag(_USUAL) + _SMOOTH * first[:SKULL].T @ first[:SKULL]
    sideways = _SIDEWAYS * third[:2].T @ third[:2]
    forms = (centers, [1, 1, 1, 0]), (sideways, [0, 1, 0, 0]), (radii, [0, 0, 0, 1])
    return np.sum([np.kron(form, np.diag(columns)) for form, columns in forms], axis=0)


_PRIOR = _prior()
_TRUNK_TURNS = _TRUNK_STARTS.T[..., None] * (np.arange(NODES) - 2.5)


def _turned(pitch: np.ndarray, yaw: np.ndarray) -> np.ndarray:
    """Return (..., 3) directions in the frame of `axes_of`."""
    return np.stack([np.cos(pitch) * np.cos(yaw), np.sin(pitch), np.cos(pitch) * np.sin(yaw)], -1)


# The starts' centers in that frame: trunks about their middle, and heads from the skull.
_TRUNKS = _LINK * _turned(*_TRUNK_TURNS).cumsum(1)
_TRUNKS -= np.average(_TRUNKS, 1, _RADII**2, keepdims=True)
_HEADS = _LINK * np.arange(NODES - SKULL)[:, None] * _turned(*_HEAD_STARTS.T[..., None])


def fit_midline(points: np.ndarray) -> np.ndarray:
    """Return the chain that fits (3, N) points in the body frame."""
    few, many = _thinned(points, _FEW_POINTS), _thinned(points, _MANY_POINTS)
    chains = _trunk_starts(few)
    chain = chains[_fit(chains, few, _TRUNK_SCALES, _ROUGHLY, 1.0).argmax()]
    # The snout may have gone into an ear or a paw.
    front = _thinned(many.compress(locate(chain, many)[0] > SHOULDERS - 1, 1), _FEW_POINTS)
    if front.size:
        chains = _head_starts(chain)
        explained = _fit(chains, front, _HEAD_SCALES, _ROUGHLY, 1.0)
        neck = chains[:, SKULL, :3] - chains[:, SHOULDERS - 1, :3]
        head = chains[:, SNOUT, :3] - chains[:, SKULL, :3]
        cosines = np.vecdot(neck, head) / np.sqrt(np.vecdot(neck, neck) * np.vecdot(head, head))
        chain[SHOULDERS:] = chains[(explained + _IN_LINE * cosines).argmax(), SHOULDERS:]
    _fit(chain[None], many, _FINE_SCALES, 1.0, _BELLY)
    return chain


@kernel
def axes_of(spine: np.ndarray) -> np.ndarray:
    """Return rows of unit vectors along a stretch of spine, toward its back, and toward its left.

    Only the heading can tell where the back of an upright stretch faces.
    """
    (x, y, z), (u, v, w) = _ahead_and_back(spine[0], spine[1], spine[2])
    return np.array(((x, y, z), (u, v, w), (v * z - w * y, w * x - u * z, u * y - v * x)))


@kernel
def _ahead_and_back(x: float, y: float, z: float) -> tuple[Vector, Vector]:
    length = np.sqrt(x * x + y * y + z * z) + 1e-12
    x, y, z = x / length, y / length, z / length
    u, v, w = -z * (x + z * z), -z * y, x * (x + z * z) + y * y
    length = np.sqrt(u * u + v * v + w * w) + 1e-12
    return (x, y, z), (u / length, v / length, w / length)


@kernel(fastmath=True)
def locate(chain: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each point's place along the chain, in nodes, and how far outside of it it lies."""
    places, misses = np.zeros(points.shape[1]), np.full(points.shape[1], 1e9)
    for link in range(NODES - 1):
        x0, y0, z0, radius = chain[link, 0], chain[link, 1], chain[link, 2], chain[link, 3]
        (dx, dy, dz), growth = _between(chain, link, link + 1), chain[link + 1, 3] - radius
        square = dx * dx + dy * dy + dz * dz + 1e-9
        lean, inverse = growth / np.sqrt(square * max(square - growth**2, 0.1 * square)), 1 / square
        for k in range(len(places)):
            x, y, z = points[0, k] - x0, points[1, k] - y0, points[2, k] - z0
            along = (x * dx + y * dy + z * dz) * inverse
            across = max(x * x + y * y + z * z - along * along * square, 0.0)
            share = min(max(along + lean * np.sqrt(across), 0.0), 1.0)
            miss = np.sqrt(across + (share - along) ** 2 * square) - radius - share * growth
            nearer = miss < misses[k]
            places[k] = link + share if nearer else places[k]
            misses[k] = miss if nearer else misses[k]
    return places, misses


@inlined
def _between(chain: np.ndarray, a: int, b: int) -> Vector:
    return chain[b, 0] - chain[a, 0], chain[b, 1] - chain[a, 1], chain[b, 2] - chain[a, 2]


def _thinned(points: np.ndarray, count: int) -> np.ndarray:
    total = points.shape[1]
    return points if total <= count else points.take(np.arange(0, count * total, total) // count, 1)


def _trunk_starts(points: np.ndarray) -> np.ndarray:
    """Return chains that lie along the body's long axis, each curved in another way."""
    near = points * ((points**2).sum(0) < _REACH**2)
    axis = np.linalg.matrix_power(near @ points.T + np.eye(3), 6) @ _FRONT
    chains = np.empty((len(_TRUNKS), NODES, 4))
    chains[..., :3], chains[..., 3] = _TRUNKS @ axes_of(axis), _RADII
    return chains


def _head_starts(chain: np.ndarray) -> np.ndarray:
    """Return the chain, and copies whose heads point in other ways."""
    chains, skull = chain[None].repeat(len(_HEADS) + 1, 0), chain[SKULL, :3]
    chains[1:, SKULL:, :3] = skull + _HEADS @ axes_of(skull - chain[SHOULDERS - 1, :3])
    chains[1:, SKULL:, 3] = _RADII[SKULL:]
    return chains


@kernel(fastmath=True)
def _fit(
    chains: np.ndarray, points: np.ndarray, scales: np.ndarray, stiffness: float, belly: float
) -> np.ndarray:
    """Take a Gauss-Newton step for each scale, in place. Return the share that each explains.

    The normal equations are kept as their band: each row from its diagonal on.
    """
    explained = np.zeros(len(chains))
    normal, right = np.empty((_UNKNOWNS, _BAND + 1)), np.empty(_UNKNOWNS)
    for number in range(len(chains)):
        chain = chains[number]
        for scale in scales:
            _prior_terms(chain, stiffness, normal, right)
            _add_skin_terms(chain, points, scale, belly, normal, right)
            _solve(normal, right)
            for i in range(_UNKNOWNS):
                chain[i // 4, i % 4] += right[i]
        misses, total = locate(chain, points)[1], 0.0
        for k in range(len(misses)):
            total += 1 / (1 + (misses[k] / scales[-1]) ** 2)
        explained[number] = total / len(misses)
    return explained


@kernel(fastmath=True)
def _prior_terms(
    chain: np.ndarray, stiffness: float, normal: np.ndarray, right: np.ndarray
) -> None:
    """Begin the normal equations with the priors, and keep each node between its neighbors."""
    for i in range(_UNKNOWNS):
        right[i] = 0
        for node in range(NODES):
            unusual = chain[node, i % 4] - (i % 4 == 3) * _RADII[node]
            right[i] -= stiffness * _PRIOR[i, 4 * node + i % 4] * unusual
        for j in range(_BAND + 1):
            normal[i, j] = stiffness * _PRIOR[i, i + j] if i + j < _UNKNOWNS else 0
        normal[i, 0] += _DAMPING
    for node in range(NODES - 2):
        x, y, z = _between(chain, node, node + 2)
        length, uneven = np.sqrt(x * x + y * y + z * z) + 1e-12, 0.0
        x, y, z = x / length, y / length, z / length
        slopes = x, y, z, 0.0, -2 * x, -2 * y, -2 * z, 0.0, x, y, z
        for i in range(len(slopes)):
            uneven += slopes[i] * chain[node + i // 4, i % 4]
        _add_square(slopes, -uneven, _EVEN, node, normal, right)


@kernel(fastmath=True)
def _add_skin_terms(
    chain: np.ndarray,
    points: np.ndarray,
    scale: float,
    belly: float,
    normal: np.ndarray,
    right: np.ndarray,
) -> None:
    """Add the points' misses to the normal equations, under Geman and McClure's loss."""
    places, misses = locate(chain, points)
    backs = np.zeros((NODES - 1, 3))
    for link in range(SKULL):
        backs[link, 0], backs[link, 1], backs[link, 2] = _ahead_and_back(
            *_between(chain, link, link + 1)
        )[1]
    for k in range(len(places)):
        link = min(max(int(places[k]), 0), NODES - 2)
        share, rest = places[k] - link, 1 + link - places[k]
        inverse = 1 / max(misses[k] + rest * chain[link, 3] + share * chain[link + 1, 3], 1e-6)
        x = (points[0, k] - rest * chain[link, 0] - share * chain[link + 1, 0]) * inverse
        y = (points[1, k] - rest * chain[link, 1] - share * chain[link + 1, 1]) * inverse
        z = (points[2, k] - rest * chain[link, 2] - share * chain[link + 1, 2]) * inverse
        dorsal = x * backs[link, 0] + y * backs[link, 1] + z * backs[link, 2]
        under = min(max((_FLANK[0] - dorsal) / (_FLANK[0] - _FLANK[1]), 0.0), 1.0)
        weight = 1 - (1 - belly) * under * (link < SKULL)
        weight /= (1 + (misses[k] / scale) ** 2) ** 2 * len(places)
        slopes = rest * x, rest * y, rest * z, rest, share * x, share * y, share * z, share
        _add_square(slopes, misses[k], weight, link, normal, right)


@inlined
def _add_square(
    slopes: tuple[float, ...],
    miss: float,
    weight: float,
    node: int,
    normal: np.ndarray,
    right: np.ndarray,
) -> None:
    """Add a weighted, squared miss, with its slopes by the unknowns from one node on."""
    for i in range(len(slopes)):
        row, slope = np.uint64(4 * node + i), weight * slopes[i]
        right[row] += slope * miss
        for j in range(len(slopes)):
            if j >= i:
                normal[row, j - i] += slope * slopes[j]


@kernel(fastmath=True)
def _solve(normal: np.ndarray, right: np.ndarray) -> None:
    """Turn ``right`` into the solution, by elimination within the band."""
    for k in range(_UNKNOWNS):
        inverse = 1 / normal[k, 0]
        for i in range(1, _BAND + 1):
            if k + i < _UNKNOWNS:
                factor = normal[k, i] * inverse
                right[k + i] -= factor * right[k]
                for j in range(_BAND + 1):
                    if j >= i:
                        normal[k + i, j - i] -= factor * normal[k, j]
    for k in range(_UNKNOWNS - 1, -1, -1):
        total = right[k]
        for j in range(1, min(_BAND + 1, _UNKNOWNS - k)):
            total -= normal[k, j] * right[k + j]
        right[k] = total / normal[k, 0]
