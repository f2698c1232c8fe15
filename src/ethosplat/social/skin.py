"""A body's skin without its tail, and how two skins lie to each other.

A skin is (3, N) float32 points in mm: the centers of a splat's opaque Gaussians. Other lengths are
in body sizes, the side of a cube of the body's volume: 33 mm for a mouse.
"""

import numpy as np

from ethosplat.jit import kernel
from ethosplat.splat.body import OPAQUE, filled

_CELL = 0.125  # of the grid on which thickness is judged. A tail is under three cells wide.
_FARTHEST = 20  # cells from the center, beyond which a rodent has only a tail
_LONGEST = 6  # cells from the thick ones, within which the snout, the ears and the paws end
_AROUND = np.argwhere(np.ones((3, 3, 3))) - 1  # a cell and its neighbors
_UNREACHED = 255  # moves
_FEWEST = 50  # points that can be a skin
_THINNING = 16  # One point in so many shows roughly where two skins are nearest.
_SLACK = 0.3  # by which such a point may miss the nearest place
_COLUMN = 0.15  # the side of a square of the floor, in which two bodies' heights are compared
_COVERED = 0.15  # of the smaller footprint, that two bodies share if one is on the other


def skin_of(
    means: np.ndarray, opacities: np.ndarray, pose: np.ndarray, size_mm: float, tailed: bool
) -> np.ndarray | None:
    """Return one step's skin, or None if its Gaussians enclose no body.

    Parameters
    ----------
    means, opacities
        (N, 3) float32 in the body frame, and (N,). Unused slots may be NaN.
    pose
        (4, 4) from the body frame to the frame that the skin is wanted in.
    tailed
        Whether to leave out what is thin and reaches far from the body, such as a tail or a cable.
    """
    kept = opacities > OPAQUE
    if tailed:
        kept = _is_body(means, kept, _CELL * size_mm)
    skin = _placed(means, kept, pose.astype(np.float32))
    return skin if skin.shape[1] >= _FEWEST else None


def nearness(
    first: np.ndarray, second: np.ndarray, within_mm: float, size_mm: float
) -> tuple[float, np.ndarray]:
    """Return how near two skins come, and the first one's points ``within_mm`` of the second."""
    few = [np.ascontiguousarray(skin[:, ::_THINNING]) for skin in (first, second)]
    rough = _distances(*few), _distances(*few[::-1])
    bound = max(rough[0].min(), within_mm) + _SLACK * size_mm
    facing = [own.compress(away < bound, axis=1) for own, away in zip(few, rough, strict=True)]
    first = first.compress(_distances(first, facing[1]) < bound, axis=1)
    second = second.compress(_distances(second, facing[0]) < bound, axis=1)
    away = _distances(first, second)
    return float(away.min()), first[:, away <= within_mm]


def on_top(first: np.ndarray, second: np.ndarray, size_mm: float) -> float:
    """Return 1 if the first of two skins lies over the second, -1 if under it, and otherwise 0.

    Their z is up. Where their footprints overlap, the one that is higher there is on top.
    """
    low = np.minimum(first[:2].min(1), second[:2].min(1))
    side_mm = _COLUMN * size_mm
    side = int((np.maximum(first[:2].max(1), second[:2].max(1)) - low).max() / side_mm) + 2
    tops = np.array([_tops(skin, low, side_mm, side) for skin in (first, second)])
    under = np.isfinite(tops)
    shared = under.all(0)
    if shared.sum() < _COVERED * under.sum((1, 2)).min():
        return 0.0
    return float(np.sign((tops[0][shared] - tops[1][shared]).sum()))


def _is_body(points: np.ndarray, shown: np.ndarray, cell_mm: float) -> np.ndarray:
    """Tell which of (N, 3) points in the body frame are ``shown``, and on no long, thin part."""
    shell, cells = _marked(points, shown, 1 / cell_mm)
    solid, around = filled(shell).ravel(), _AROUND @ shell.strides
    moves = _moves(_core(solid, around), solid, around)
    # All that is thin and joins a tail goes too, since a partner's tail may lie across the body.
    tail = _moves(solid & (moves > _LONGEST), solid & (moves > 1), around) < _UNREACHED
    return (solid & ~tail).take(cells)


@kernel
def _marked(points: np.ndarray, shown: np.ndarray, per_mm: float) -> tuple[np.ndarray, np.ndarray]:
    """Return a grid of the points' cells, with an empty border, and each point's flat cell.

    A point that is not shown, or that lies beyond any body, is given a cell of that border.
    """
    places = np.zeros((len(points), 3), np.int32)
    x0 = y0 = z0 = x1 = y1 = z1 = _FARTHEST
    for k in range(len(points)):
        u, v, w = points[k, 0] * per_mm, points[k, 1] * per_mm, points[k, 2] * per_mm
        if shown[k] and u * u + v * v + w * w < (_FARTHEST - 1) ** 2:
            x, y, z = int(u + _FARTHEST), int(v + _FARTHEST), int(w + _FARTHEST)
            places[k, 0], places[k, 1], places[k, 2] = x, y, z
            x0, y0, z0 = min(x0, x - 1), min(y0, y - 1), min(z0, z - 1)
            x1, y1, z1 = max(x1, x + 1), max(y1, y + 1), max(z1, z + 1)
    nx, ny, nz = x1 - x0 + 1, y1 - y0 + 1, z1 - z0 + 1
    shell, cells = np.zeros(nx * ny * nz, np.bool_), np.zeros(len(points), np.int64)
    for k in range(len(points)):
        if places[k, 0]:
            cells[k] = ((places[k, 0] - x0) * ny + places[k, 1] - y0) * nz + places[k, 2] - z0
            shell[cells[k]] = True
    return shell.reshape(nx, ny, nz), cells


@kernel
def _placed(points: np.ndarray, kept: np.ndarray, pose: np.ndarray) -> np.ndarray:
    placed, count = np.empty((3, kept.sum()), np.float32), 0
    for k in range(len(points)):
        if kept[k]:
            x, y, z = points[k, 0], points[k, 1], points[k, 2]
            for i in range(3):
                placed[i, count] = pose[i, 0] * x + pose[i, 1] * y + pose[i, 2] * z + pose[i, 3]
            count += 1
    return placed


@kernel
def _core(solid: np.ndarray, around: np.ndarray) -> np.ndarray:
    """Mark the cells of a flat grid whose neighbors, at the offsets ``around``, are all solid."""
    core = solid.copy()
    for offset in around:
        own, near = core[max(-offset, 0) :], solid[max(offset, 0) :]
        for cell in range(len(solid) - abs(offset)):
            own[cell] &= near[cell]
    return core


@kernel
def _moves(starts: np.ndarray, allowed: np.ndarray, around: np.ndarray) -> np.ndarray:
    """Count the moves from the nearest of the ``starts`` to each cell, through ``allowed`` ones."""
    moves, queue = np.full(len(starts), _UNREACHED, np.uint8), np.empty(len(starts), np.int32)
    done = count = 0
    for cell in range(len(starts)):
        if starts[cell]:
            moves[cell], queue[count], count = 0, cell, count + 1
    while done < count:
        cell, done = queue[done], done + 1
        for offset in around:
            if allowed[cell + offset] & (moves[cell + offset] == _UNREACHED):
                moves[cell + offset] = min(moves[cell] + 1, _UNREACHED - 1)
                queue[count], count = cell + offset, count + 1
    return moves


@kernel(fastmath={"contract", "nnan", "nsz", "reassoc"})
def _distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return each of (3, N) points' distance to the nearest of (3, M) others."""
    xs, ys, zs = points[0], points[1], points[2]
    squares = np.full(len(xs), np.inf, np.float32)
    for other in range(others.shape[1]):
        x, y, z = others[0, other], others[1, other], others[2, other]
        for k in range(len(xs)):
            dx, dy, dz = xs[k] - x, ys[k] - y, zs[k] - z
            squares[k] = min(squares[k], dx * dx + dy * dy + dz * dz)
    return np.sqrt(squares)


@kernel
def _tops(skin: np.ndarray, low: np.ndarray, side_mm: float, side: int) -> np.ndarray:
    tops = np.full((side, side), -np.inf)
    for k in range(skin.shape[1]):
        x, y = int((skin[0, k] - low[0]) / side_mm), int((skin[1, k] - low[1]) / side_mm)
        tops[x, y] = max(tops[x, y], skin[2, k])
    return tops
