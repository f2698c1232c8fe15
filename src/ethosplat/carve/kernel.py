"""Carving on the CPU, a step to a thread. `hull` describes the arguments and the results.

Blocks that lie wholly outside or inside the hull are settled from summed-area tables of the
masks, and the others are split. So only voxels near the surface are ever projected.
"""

import numpy as np
from numba import njit, prange

from ethosplat.carve import grid
from ethosplat.carve.footprints import footprint, project, summed_areas
from ethosplat.carve.grid import CHORDS, DEPTH_CELLS, EDGE_CAP, EDGES, NEAR, SHAPE, SLOTS
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND, HIDDEN, UNSEEN

Array = np.ndarray

_X, _Y, _Z = SHAPE
_ROOT = 16  # voxels along the side of the largest block
_LEAF = 4  # and of the smallest, whose voxels are projected one by one
_EMPTY, _FULL, _MIXED = range(3)
_BORDER = 2  # empty voxels around the grid, as far as a ball reaches
_STRIDES = np.array([(_Y + 2 * _BORDER) * (_Z + 2 * _BORDER), _Z + 2 * _BORDER, 1])
_BALL_STEPS = np.array(grid.BALL) @ _STRIDES
# One sum gives a ball's count and its three moments, in 16 bits each. The 2 keeps them positive.
_BALL_TERMS = 1 + (np.array(grid.BALL) + 2) @ (1 << np.array([16, 32, 48]))


@njit(inline="always")
def _vote(masks: Array, view: int, u: float, v: float, depth: float) -> int:
    if depth > NEAR and 0 <= u < masks.shape[2] and 0 <= v < masks.shape[1]:
        return masks[view, int(v), int(u)]
    return UNSEEN


@njit(cache=True, fastmath=True, error_model="numpy")
def _classify(sums: Array, matrices: Array, needed: int, x: int, y: int, z: int, side: int) -> int:
    """Tell whether a block is surely empty, surely full, or neither."""
    possible, sure, contested = 0, 0, False
    for view in range(len(sums)):
        area, background, animal = footprint(sums, matrices, view, x, y, z, side)
        if background == area:
            return _EMPTY
        possible += animal > 0
        sure += animal == area
        contested |= background > 0
    if possible < needed:
        return _EMPTY
    return _FULL if sure >= needed and not contested else _MIXED


@njit(cache=True, fastmath=True, error_model="numpy")
def _occupy(masks: Array, matrices: Array, needed: int) -> tuple[Array, Array]:
    """Return the occupied voxels with an empty border, and each (x, y) column's span of z."""
    sums = summed_areas(masks)
    solid = np.zeros((_X + 2 * _BORDER, _Y + 2 * _BORDER, _Z + 2 * _BORDER), np.bool_)
    columns = np.zeros((2, _X, _Y), np.int32)
    columns[0] = _Z
    blocks = [
        (x, y, z, _ROOT)
        for x in range(0, _X, _ROOT)
        for y in range(0, _Y, _ROOT)
        for z in range(0, _Z, _ROOT)
    ]
    while blocks:
        x0, y0, z0, side = blocks.pop()
        kind = _classify(sums, matrices, needed, x0, y0, z0, side)
        if kind == _MIXED and side > _LEAF:
            half = side // 2
            for k in range(8):
                blocks.append(
                    (x0 + half * (k >> 2), y0 + half * (k >> 1 & 1), z0 + half * (k & 1), half)
                )
        elif kind != _EMPTY:
            for x in range(x0, x0 + side):
                for y in range(y0, y0 + side):
                    columns[0, x, y] = min(columns[0, x, y], z0)
                    columns[1, x, y] = max(columns[1, x, y], z0 + side)
                    for z in range(z0, z0 + side):
                        votes = needed if kind == _FULL else 0
                        for view in range(len(masks) if kind == _MIXED else 0):
                            u, v, depth = project(matrices, view, x, y, z)
                            vote = _vote(masks, view, u, v, depth)
                            if vote == BACKGROUND:
                                votes = 0
                                break
                            votes += vote & ANIMAL  # or HIDDEN
                        solid[x + _BORDER, y + _BORDER, z + _BORDER] = votes >= needed
    return solid, columns


@njit(cache=True)
def _find_surface(solid: Array, columns: Array, voxels: Array, around: Array) -> int:
    """Fill in ``voxels`` and ``around``, and return the number of surface voxels."""
    found = np.empty((np.maximum(columns[1] - columns[0], 0).sum(), 3), np.uint8)
    count = 0
    for x in range(_X):
        for y in range(_Y):
            for z in range(columns[0, x, y], columns[1, x, y]):
                a, b, c = x + _BORDER, y + _BORDER, z + _BORDER
                if solid[a, b, c]:
                    covered = solid[a - 1, b, c] & solid[a, b - 1, c] & solid[a, b, c - 1]
                    if not covered & solid[a + 1, b, c] & solid[a, b + 1, c] & solid[a, b, c + 1]:
                        found[count, 0], found[count, 1], found[count, 2] = x, y, z
                        count += 1
    flat = solid.ravel()
    for slot in range(min(count, SLOTS)):
        start, stop = slot * max(count, SLOTS) // SLOTS, (slot + 1) * max(count, SLOTS) // SLOTS
        kept = start + ((slot * grid.GOLDEN & 0xFFFF) * (stop - start) >> 16)
        place, terms = 0, 0
        for axis in range(3):
            voxels[slot, axis] = found[kept, axis]
            place += (found[kept, axis] + _BORDER) * _STRIDES[axis]
        for k in range(len(_BALL_STEPS)):
            terms += flat[np.uint64(place + _BALL_STEPS[k])] * _BALL_TERMS[k]
        around[slot, 0] = terms & 0xFFFF
        for axis in range(1, 4):
            around[slot, axis] = (terms >> 16 * axis & 0xFFFF) - 2 * (terms & 0xFFFF)
    return count


@njit(cache=True)
def _column_gaps(mask: Array, reach: int) -> Array:
    """Return each pixel's distance to background in its column, at most ``reach``."""
    height, width = mask.shape
    gaps = np.empty((height, width), np.int32)
    for sweep in range(2):
        run = np.full(width, reach, np.int32)
        for i in range(height):
            row = height - 1 - i if sweep else i
            for column in range(width):
                run[column] = min(run[column] + 1, reach) * (mask[row, column] != BACKGROUND)
                gaps[row, column] = min(gaps[row, column], run[column]) if sweep else run[column]
    return gaps


@njit(cache=True)
def _fill_with_coat(moments: Array, hidden: Array) -> None:
    """Give the body's mean color to the ``hidden`` voxels that no view colors."""
    coat, colored = np.zeros(5), 0
    for i in range(len(moments)):
        if moments[i, 4] >= grid.FAINT_WEIGHT:
            colored += 1
            for channel in range(3):
                coat[channel] += moments[i, channel] / moments[i, 4]
    coat[4] = max(colored, 1)
    for i in range(len(moments)):
        if hidden[i] and moments[i, 4] < grid.FAINT_WEIGHT:
            for k in range(5):
                moments[i, k] = coat[k]


@njit(cache=True, fastmath=True, error_model="numpy")
def _paint(
    images: Array, masks: Array, matrices: Array, focals: Array, voxels: Array
) -> tuple[Array, Array, Array]:
    """Return each voxel's sums of weight times (r, g, b, squared norm, 1), edges and chords."""
    views, height, width = masks.shape
    count = len(voxels)
    moments = np.zeros((count, 5))
    edges = np.full((count, EDGES), EDGE_CAP)
    chords = np.zeros((count, CHORDS), np.float32)
    chords[:, :2] = grid.CHORD_CAP
    pixels, depths = np.empty((count, 3), np.int64), np.empty(count, np.float32)
    hidden = np.zeros(count, np.bool_)
    for view in range(views):
        nearest = np.full(DEPTH_CELLS * DEPTH_CELLS, 1e30, np.float32)
        farthest, sharing = np.zeros_like(nearest), np.zeros_like(nearest)
        for i in range(count):
            u, v, depths[i] = project(matrices, view, voxels[i, 0], voxels[i, 1], voxels[i, 2])
            cell = -1
            if _vote(masks, view, u, v, depths[i]) & ANIMAL:  # or HIDDEN
                cell = int(v) * DEPTH_CELLS // height * DEPTH_CELLS + int(u) * DEPTH_CELLS // width
                nearest[cell] = min(nearest[cell], depths[i])
                farthest[cell], sharing[cell] = max(farthest[cell], depths[i]), sharing[cell] + 1
            pixels[i, 0], pixels[i, 1], pixels[i, 2] = int(v), int(u), cell
        gaps = _column_gaps(masks[view], int(width * grid.EDGE_REACH))
        for i in range(count):
            row, column, cell = pixels[i, 0], pixels[i, 1], pixels[i, 2]
            if cell < 0:
                continue
            best, shift = gaps[row, column] ** 2, 1
            while shift * shift < best:
                gap = min(
                    gaps[row, max(column - shift, 0)], gaps[row, min(column + shift, width - 1)]
                )
                best, shift = min(best, gap * gap + shift * shift), shift + 1
            edge = min(np.sqrt(best) * depths[i] / focals[view], EDGE_CAP)
            weight = edge if best > 2 else grid.RIM_WEIGHT
            weight /= 1 + ((depths[i] - nearest[cell]) / grid.OCCLUSION_DEPTH) ** 4
            if masks[view, row, column] == HIDDEN:
                weight, hidden[i] = 0.0, True
            for channel in range(3):
                value = np.float64(images[view, row, column, channel])
                moments[i, channel] += weight * value
                moments[i, 3] += weight * value * value
            moments[i, 4] += weight
            half, grazing = (farthest[cell] - nearest[cell]) / 2, max(1 - edge / grid.RIM, 0)
            to_middle = nearest[cell] + half - depths[i]
            chords[i, 0], chords[i, 1] = min(chords[i, 0], half), min(chords[i, 1], sharing[cell])
            chords[i, 2] += grazing / (1 + half / grid.SHORT_CHORD)
            chords[i, 3] += grazing * abs(to_middle) / (half + 1)
            for axis in range(3):
                chords[i, 4 + axis] += grazing * to_middle * matrices[view, 2, axis]
                chords[i, 7 + axis] += to_middle * matrices[view, 2, axis]
            for k in range(EDGES):
                edges[i, k], edge = min(edges[i, k], edge), max(edges[i, k], edge)
    if hidden.any():
        _fill_with_coat(moments, hidden)
    return moments, edges, chords


@njit(cache=True, parallel=True, fastmath=True, error_model="numpy")
def carve(
    images: Array, masks: Array, matrices: Array, focals: Array, needed: Array
) -> tuple[Array, ...]:
    """Return the fields of a `Hull`, but for the last."""
    steps = len(masks)
    count, around = np.zeros(steps, np.int32), np.zeros((steps, SLOTS, 4), np.int8)
    voxels, colors = np.zeros((steps, SLOTS, 3), np.uint8), np.zeros((steps, SLOTS, 3), np.uint8)
    spread, edges = np.zeros((steps, SLOTS), np.uint8), np.zeros((steps, SLOTS, EDGES), np.uint8)
    chords = np.zeros((steps, SLOTS, CHORDS), np.float32)
    for step in prange(steps):
        solid, columns = _occupy(masks[step], matrices[step], needed[step])
        count[step] = _find_surface(solid, columns, voxels[step], around[step])
        surface = voxels[step, : count[step]]
        moments, distances, chords[step, : count[step]] = _paint(
            images[step], masks[step], matrices[step], focals[step], surface
        )
        for i in range(len(surface)):
            total = max(moments[i, 4], 1e-20)
            variance = moments[i, 3] / total
            for channel in range(3):
                mean = moments[i, channel] / total
                colors[step, i, channel] = int(mean + 0.5)
                variance -= mean * mean
            spread[step, i] = int(np.sqrt(max(variance, 0.0) / 3) + 0.5)
            for k in range(EDGES):
                edges[step, i, k] = int(distances[i, k] * grid.EDGE_STEPS + 0.5)
    return count, voxels, around, colors, spread, edges, chords
