"""A beam search for the curve in space along which all views show a thin line that is new.

Lengths are in pixels at the animal's distance, and z is up. A view in which the curve is hidden
has no say, and one that misses it has no veto. So a part is found that no hull would keep.
"""

import numpy as np
from numba import njit

from ethosplat.masks.background import LOGARITHM

Array = np.ndarray

LINK = 5.0  # pixels between a curve's points
POINTS = 25  # of the longest curve
# What is known of a pixel beforehand.
OPEN = 0
HIDDEN = 1  # by the body, or outside the sensor
THIN = 2  # A mask has a thin part there.

_BEAM = 96  # curves that are carried on, and twice as many while they are near the body
_NEAR_BODY = 3  # links
_GAP = 8.0  # of evidence behind the best curve, at which another is dropped
_CELL = 2.0  # pixels: of the curves that end in one cube of this side, only the best goes on
_SIDE = 3.5  # pixels from a line's middle, at which it must have ended
_BORDER = int(_SIDE + LINK) + 2  # pixels along an image's edge, in which no link ends
_ANGLES = 8  # at which a line is sought in an image
_TINT = 1.5  # the weight of a change of hue, beside one of brightness
# A view's evidence for a link is the logarithm of contrast over noise, within these bounds.
_MISS = -1.2
_HIT = 1.5
_IN_MASK = 0.5  # the least, where a mask has a thin part
_OUT_OF_SIGHT = -0.2  # so that a curve does not hide from a view that would refute it
# The turns that a link may take: radians, how many directions, and what each costs in evidence.
_RINGS = ((0.0, 1, 0.0), (0.2, 6, 0.18), (0.48, 8, 0.84))
_TURNS = np.array(
    [
        (np.cos(turn), np.sin(turn) * np.cos(roll), np.sin(turn) * np.sin(roll), cost)
        for turn, count, cost in _RINGS
        for roll in 2 * np.pi * np.arange(count) / count
    ]
)
_ACROSS = np.rint(_SIDE * 1j * np.exp(1j * np.pi * np.arange(_ANGLES) / _ANGLES))
_OFFSETS = np.column_stack([_ACROSS.real, _ACROSS.imag]).astype(np.int64)
# A link's angle in an image, and its length as a share of LINK, by its extent in half pixels.
_REACH = 16
_SPANS = np.arange(-_REACH, _REACH + 1) / 2 + 0.5j * np.arange(-_REACH, _REACH + 1)[:, None]
_ANGLE_OF = np.rint(np.angle(_SPANS) * _ANGLES / np.pi).astype(np.int64) % _ANGLES
_LENGTH_OF = np.minimum(np.abs(_SPANS) / LINK, 1)
# An end of a curve is its point and direction, and then these.
_EVIDENCE, _PARENT, _START = range(6, 9)


@njit(inline="always")
def _color(images: Array, view: int, row: int, column: int) -> tuple[float, float, float]:
    """Return a pixel's brightness and two hues, as logarithms."""
    red = LOGARITHM[images[view, row, column, 0]]
    green = LOGARITHM[images[view, row, column, 1]]
    blue = LOGARITHM[images[view, row, column, 2]]
    light = (red + green + blue) / 3
    return light, _TINT * (red - light), _TINT * (blue - light)


@njit(cache=True, fastmath=True)
def contrast(now: Array, empty: Array, view: int, i: int, j: int, angle: int) -> float:
    """Return how far a line at row i and column j stands out from its sides and the empty arena.

    It is nothing for an edge, for a line of the arena, or for one that only ``empty`` has.
    """
    x, y = _OFFSETS[angle, 0], _OFFSETS[angle, 1]
    middle, was = _color(now, view, i, j), _color(empty, view, i, j)
    left, left_was = _color(now, view, i + y, j + x), _color(empty, view, i + y, j + x)
    right, right_was = _color(now, view, i - y, j - x), _color(empty, view, i - y, j - x)
    change = seen = both = to_left = to_right = 1e-9
    for k in range(3):
        own = middle[k] - was[k]
        a, b = own - left[k] + left_was[k], own - right[k] + right_was[k]
        change += own * own
        seen += (middle[k] - (left[k] + right[k]) / 2) ** 2
        both, to_left, to_right = both + a * b, to_left + a * a, to_right + b * b
    return min(both / np.sqrt(max(to_left, to_right)), np.sqrt(min(change, 2 * seen)))


@njit(cache=True, fastmath=True)
def lattice_contrasts(now: Array, empty: Array, stride: int) -> Array:
    """Return (C, N, N) the `contrast` at pixels that lie ``stride`` apart."""
    count = (now.shape[1] - 2 * _BORDER) // stride + 1
    found = np.empty((len(now), count, count))
    for view, i, j in np.ndindex(found.shape):
        found[view, i, j] = contrast(
            now, empty, view, _BORDER + i * stride, _BORDER + j * stride, 0
        )
    return found


@njit(inline="always")
def _pixel(m: Array, view: int, x: float, y: float, z: float) -> tuple[float, float]:
    depth = max(m[view, 2, 0] * x + m[view, 2, 1] * y + m[view, 2, 2] * z + m[view, 2, 3], 1e-3)
    u = m[view, 0, 0] * x + m[view, 0, 1] * y + m[view, 0, 2] * z + m[view, 0, 3]
    v = m[view, 1, 0] * x + m[view, 1, 1] * y + m[view, 1, 2] * z + m[view, 1, 3]
    return u / depth, v / depth


@njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def best_curve(
    now: Array,
    empty: Array,
    kinds: Array,
    noise: Array,
    matrices: Array,
    starts: Array,
    heights: tuple[float, float],
) -> Array:
    """Return the best curve as (N, 4) points, each with the evidence for the curve so far.

    Parameters
    ----------
    now, empty, kinds
        (C, S, S, 3) the views, the same of the empty arena, and (C, S, S) OPEN, HIDDEN or THIN.
    noise, matrices
        (C,) the `contrast` that is no evidence either way, and (C, 3, 4) projections.
    starts, heights
        (M, 6) the points and unit directions from which it may start, and the range of its z.
    """
    views, size = kinds.shape[:2]
    known = np.zeros((views, _ANGLES, size, size), np.int8)  # Evidence in 16ths, plus 64.
    ends = np.zeros((POINTS, max(len(starts), 2 * _BEAM), _START + 1))
    ends[0, : len(starts), :6], ends[0, : len(starts), _START] = starts, np.arange(len(starts))
    grown, seen = np.empty((ends.shape[1] * len(_TURNS), _START + 1)), np.empty((views, 4))
    count, best, best_link = len(starts), 0.0, 0
    for link in range(1, POINTS):
        made, leader = 0, -1e9
        for row in range(count):
            x, y, z, dx, dy, dz, evidence, _, start = ends[link - 1, row]
            level, root = max(np.sqrt(dx * dx + dy * dy), 1e-3), starts[int(start)]
            for view in range(views):
                u, v = _pixel(matrices, view, x, y, z)
                u0, v0 = _pixel(matrices, view, root[0], root[1], root[2])
                seen[view, 0], seen[view, 1], seen[view, 2], seen[view, 3] = u, v, u - u0, v - v0
            for turn in range(len(_TURNS) if link > 1 else 1):
                ahead, aside, up, cost = _TURNS[turn]
                ex = ahead * dx - (aside * dy + up * dz * dx) / level
                ey = ahead * dy + (aside * dx - up * dz * dy) / level
                ez = ahead * dz + up * level
                px, py, pz, total = x + LINK * ex, y + LINK * ey, z + LINK * ez, evidence - cost
                if not heights[0] <= pz <= heights[1]:
                    continue
                for view in range(views):
                    if total + _HIT * (views - view) <= leader - _GAP:
                        break
                    u, v = _pixel(matrices, view, px, py, pz)
                    if not _BORDER <= min(u, v) <= max(u, v) < size - _BORDER:
                        total += _OUT_OF_SIGHT
                        continue
                    du = min(max(u - seen[view, 0], -LINK), LINK)
                    dv = min(max(v - seen[view, 1], -LINK), LINK)
                    span = int(2 * dv + _REACH + 0.5), int(2 * du + _REACH + 0.5)
                    # A line counts once: not again when it is seen end-on, or on the way back.
                    fresh = _LENGTH_OF[span] * (du * seen[view, 2] + dv * seen[view, 3] >= 0)
                    for back in (0.0, 0.5):
                        i, j, angle = int(v - back * dv), int(u - back * du), _ANGLE_OF[span]
                        if not known[view, angle, i, j]:
                            found = _evidence(now, empty, kinds, noise, view, i, j, angle)
                            known[view, angle, i, j] = 64.5 + 16 * found
                        found = known[view, angle, i, j] / 16 - 4
                        total += found * (fresh if found > 0 else 1) / 2
                if total > leader - _GAP:
                    for k, value in enumerate((px, py, pz, ex, ey, ez, total, float(row), start)):
                        grown[made, k] = value
                    made, leader = made + 1, max(leader, total)
        count = _keep_best(grown[:made], ends[link, : _BEAM * (2 if link <= _NEAR_BODY else 1)])
        if leader > best:
            best, best_link = leader, link
    curve, row = np.empty((best_link + 1, 4)), 0
    for link in range(best_link, -1, -1):
        for k in range(3):
            curve[link, k] = ends[link, row, k]
        curve[link, 3], row = ends[link, row, _EVIDENCE], int(ends[link, row, _PARENT])
    return curve


@njit(cache=True, fastmath=True)
def _evidence(
    now: Array, empty: Array, kinds: Array, noise: Array, view: int, i: int, j: int, angle: int
) -> float:
    if kinds[view, i, j] == HIDDEN:
        return _OUT_OF_SIGHT
    ratio = max(contrast(now, empty, view, i, j, angle) / noise[view], 0.01)
    return min(max(np.log(ratio), _IN_MASK if kinds[view, i, j] == THIN else _MISS), _HIT)


@njit(cache=True)
def _keep_best(grown: Array, kept: Array) -> int:
    """Copy as many ends as fit, the best first and one to a cell, and return how many."""
    cells, count = np.empty(len(kept), np.int64), 0
    for row in np.argsort(-grown[:, _EVIDENCE]):
        cell = 0
        for axis in range(3):
            cell = 1024 * cell + int(np.floor(grown[row, axis] / _CELL))
        for other in range(count):
            if cells[other] == cell:
                break
        else:
            for k in range(grown.shape[1]):
                kept[count, k] = grown[row, k]
            cells[count], count = cell, count + 1
            if count == len(kept):
                break
    return count
