"""A beam search for the curve in space along which all views show a thin line that is new.

Lengths are in pixels at the animal's distance, and z is up. A view in which the curve is hidden
has no say, and one that misses it has no veto. So a part is found that no hull would keep.
"""

import numpy as np

from ethosplat.jit import inlined, kernel
from ethosplat.masks.lines import ANGLES, FINITE, HIT, SIDE, SIZE, Views, evidence, single

Array = np.ndarray

LINK = single(5)  # pixels between a curve's points
POINTS = 25  # of the longest curve
BORDER = int(SIDE + LINK) + 2  # pixels along an image's edge, in which no link ends

_BEAM = 96  # curves that are carried on, and twice as many while they are near the body
_NEAR_BODY = 3  # links
_GAP = 8.0  # of evidence behind the best curve, at which another is dropped
_RANKS = 1024  # into which that gap is divided, to sort the curves
_CELL = 2.0  # pixels: of the curves that end in one cube of this side, only the best goes on
_BATCH = 16  # curves that grow together. The better ones before them tell which are hopeless.
_ROUNDING = single(0.01)  # square pixels, by which a first link may seem to lead back
# The turns that a link may take: radians, how many directions, and what each costs in evidence.
_RINGS = ((0.0, 1, 0.0), (0.2, 6, 0.18), (0.48, 8, 0.84))
_TURNS = np.array(
    [
        (np.cos(turn), np.sin(turn) * np.cos(roll), np.sin(turn) * np.sin(roll), cost)
        for turn, count, cost in _RINGS
        for roll in 2 * np.pi * np.arange(count) / count
    ],
    np.float32,
)
# The slopes in an image at which a link's nearest angle changes, from level to upright.
_SLOPES = tuple(np.tan(np.pi * (np.arange(ANGLES // 2) + 0.5) / ANGLES).astype(np.float32))
# Curves' ends are columns. The rows are point, direction and the curve's first point, then these.
_EVIDENCE, _PARENT, _ROWS = range(9, 12)
_ZERO, _HALF, _ONE = single(0), single(0.5), single(1)


@kernel(fastmath=FINITE)
def best_curve(
    views: Views, noise: Array, matrices: Array, starts: Array, heights: tuple[float, float]
) -> Array:
    """Return the best curve as (N, 4) points, each with the evidence for the curve so far.

    Parameters
    ----------
    noise, matrices
        (C,) the contrast that is no evidence either way, and (C, 3, 4) projections, in float32.
    starts, heights
        (M, 6) the points and unit directions from which it may start, and the range of its z.
    """
    ends = np.zeros((POINTS, _ROWS, max(len(starts), 2 * _BEAM)), np.float32)
    for column in range(len(starts)):
        for k in range(_EVIDENCE):
            ends[0, k, column] = starts[column, k % 6]
    grown = np.empty((_ROWS, ends.shape[2] * len(_TURNS)), np.float32)
    count, best, best_link = len(starts), 0.0, 0
    for link in range(1, POINTS):
        made: int = np.int64(0)  # type: ignore[assignment]  # A literal would compile twice.
        leader = -1e9
        batch, turns = (_BATCH, len(_TURNS)) if link > 1 else (count, 1)
        for first in range(0, count, max(batch, 1)):
            stop = _grow(ends[link - 1], first, min(first + batch, count), turns, grown, made)
            for column in range(made, stop):
                if not heights[0] <= grown[2, column] <= heights[1]:
                    grown[_EVIDENCE, column] = -1e10
            for view in range(len(noise)):
                hopeless = single(leader - _GAP - HIT * (len(noise) - view))
                _weigh(views, view, noise[view], matrices[view], grown, made, stop, hopeless)
            for column in range(made, stop):
                leader = max(leader, grown[_EVIDENCE, column])
            made = stop
        count = _keep_best(grown, made, leader, ends[link], _BEAM * (1 + (link <= _NEAR_BODY)))
        if leader > best:
            best, best_link = leader, link
    curve, column = np.empty((best_link + 1, 4)), 0
    for link in range(best_link, -1, -1):
        for k in range(3):
            curve[link, k] = ends[link, k, column]
        curve[link, 3], column = ends[link, _EVIDENCE, column], int(ends[link, _PARENT, column])
    return curve


@kernel(fastmath=FINITE)
def _grow(ends: Array, first: int, stop: int, turns: int, grown: Array, made: int) -> int:
    """Add a link to some ends, by each turn, after those ``made``. Return how many are then."""
    for end in range(first, stop):
        dx, dy, dz = ends[3, end], ends[4, end], ends[5, end]
        level = max(np.sqrt(dx * dx + dy * dy), single(1e-3))
        for turn in range(turns):
            ahead, aside, up, at = (
                _TURNS[turn, 0],
                _TURNS[turn, 1],
                _TURNS[turn, 2],
                np.uint64(made),
            )
            grown[3, at] = ahead * dx - (aside * dy + up * dz * dx) / level
            grown[4, at] = ahead * dy + (aside * dx - up * dz * dy) / level
            grown[5, at] = ahead * dz + up * level
            for k in range(3):
                grown[k, at] = ends[k, end] + LINK * grown[3 + k, at]
                grown[6 + k, at] = ends[6 + k, end]
            grown[_EVIDENCE, at], grown[_PARENT, at] = ends[_EVIDENCE, end] - _TURNS[turn, 3], end
            made += 1
    return made


@kernel(fastmath=FINITE)
def _weigh(
    views: Views,
    view: int,
    noise: float,
    matrix: Array,
    ends: Array,
    first: int,
    stop: int,
    hopeless: float,
) -> None:
    """Add one view's evidence for some ends' last links: at their ends, and at their middles."""
    count, totals = np.uint64(stop - first), ends[_EVIDENCE, first:stop]
    lines, fresh = np.empty(2 * len(totals), np.int32), np.empty(count, np.float32)
    m = _row(matrix, 0), _row(matrix, 1), _row(matrix, 2)
    for k in range(count):
        at = np.uint64(first) + k
        x, y, z = ends[0, at], ends[1, at], ends[2, at]
        u, v = _pixel(m, x, y, z)
        u1, v1 = _pixel(m, x - LINK * ends[3, at], y - LINK * ends[4, at], z - LINK * ends[5, at])
        u0, v0 = _pixel(m, ends[6, at], ends[7, at], ends[8, at])
        du, dv = min(max(u - u1, -LINK), LINK), min(max(v - v1, -LINK), LINK)
        wide, high = np.floor(du + du + _HALF) * _HALF, np.floor(dv + dv + _HALF) * _HALF
        angle = 0
        for slope in _SLOPES:
            angle += abs(high) > slope * abs(wide)
        angle = (angle if wide * high >= _ZERO else -angle) & (ANGLES - 1)
        # A line counts once: not again when it is seen end-on, or on the way back.
        length = min(np.sqrt(wide * wide + high * high) * (_ONE / LINK), _ONE)
        fresh[k] = length if du * (u1 - u0) + dv * (v1 - v0) >= -_ROUNDING else _ZERO
        inside = (min(u, v) >= single(BORDER)) & (max(u, v) < single(SIZE - BORDER))
        wanted = inside & (totals[k] > hopeless)
        lines[k] = _line(view, u, v, angle) if wanted else 0
        lines[count + k] = _line(view, u - _HALF * du, v - _HALF * dv, angle) if wanted else 0
    told = evidence(views, view, noise, lines)
    for k in range(count):
        a, b = told[k], told[count + k]
        totals[k] += (min(a, a * fresh[k]) + min(b, b * fresh[k])) * _HALF


@inlined
def _row(matrix: Array, row: int) -> tuple[float, float, float, float]:
    return matrix[row, 0], matrix[row, 1], matrix[row, 2], matrix[row, 3]


@inlined
def _pixel(m: tuple[tuple[float, ...], ...], x: float, y: float, z: float) -> tuple[float, float]:
    nearness = _ONE / max(m[2][0] * x + m[2][1] * y + m[2][2] * z + m[2][3], single(1e-3))
    u = m[0][0] * x + m[0][1] * y + m[0][2] * z + m[0][3]
    v = m[1][0] * x + m[1][1] * y + m[1][2] * z + m[1][3]
    return u * nearness, v * nearness


@inlined
def _line(view: int, u: float, v: float, angle: int) -> int:
    return ((view * SIZE + np.int32(v)) * SIZE + np.int32(u)) * ANGLES + angle  # type: ignore[return-value]


@kernel
def _keep_best(grown: Array, made: int, leader: float, kept: Array, most: int) -> int:
    """Copy the best ends, in order and one to a cell, and return how many."""
    firsts, nexts = np.full(_RANKS, -1, np.int32), np.empty(made, np.int32)
    for column in range(made - 1, -1, -1):
        rank = np.ceil((leader - grown[_EVIDENCE, column]) * (_RANKS / _GAP))
        if rank < _RANKS:
            nexts[column], firsts[int(rank)] = firsts[int(rank)], column
    cells, count = np.empty(most, np.int32), 0
    for column in firsts:  # type: ignore[assignment]
        while column >= 0 and count < most:
            cell, taken = 0, False
            for axis in range(3):
                cell = 1024 * cell + int(np.floor(grown[axis, column] / _CELL))
            for other in range(count):
                taken |= cells[other] == np.int32(cell)
            if not taken:
                for k in range(_ROWS):
                    kept[k, count] = grown[k, column]
                cells[count], count = cell, count + 1
            column = nexts[column]
    return count
