"""Carving on the CPU. `hull` describes the arguments and the results.

Blocks that lie wholly outside or inside the hull are settled from summed-area tables of the
masks, and the others are split. So only voxels near the surface are ever projected, and only into
the views whose silhouette's edge passes their block.
"""

import numpy as np

from ethosplat.carve import grid
from ethosplat.carve.footprints import footprint, project_all, summed_areas, vote_at
from ethosplat.carve.grid import CHORDS, EDGES, SHAPE, SLOTS
from ethosplat.carve.painting import paint, to_bytes
from ethosplat.jit import kernel
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND

Array = np.ndarray

_X, _Y, _Z = SHAPE
_ROOT = 16  # voxels along the side of the largest block
_LEAF = 4  # and of the smallest, whose voxels are projected one by one
_IN_LEAF = np.indices((_LEAF,) * 3, np.int32).reshape(3, -1)
_EMPTY, _FULL, _MIXED = range(3)
_BORDER = 2  # empty voxels around the grid, as far as a ball reaches
_STRIDES = np.array([(_Y + 2 * _BORDER) * (_Z + 2 * _BORDER), _Z + 2 * _BORDER, 1])
_BALL_STEPS = np.array(grid.BALL) @ _STRIDES
# One sum gives a ball's count and its three moments, in 16 bits each. The 2 keeps them positive.
_BALL_TERMS = 1 + (np.array(grid.BALL) + 2) @ (1 << np.array([16, 32, 48]))


@kernel(fastmath=True)
def _settle(
    sums: Array, matrices: Array, needed: int, block: tuple[int, ...], above: Array, unsure: Array
) -> int:
    """Tell whether a block (x, y, z, side) is surely empty, surely full, or neither.

    ``unsure`` gets the views that do not show the animal all over it, of those ``above``.
    """
    x, y, z, side = block
    possible, sure, contested = 0, 0, False
    for view in range(len(sums)):
        area, background, animal = 1, 0, 1
        if above[view]:
            area, background, animal = footprint(sums, matrices, view, x, y, z, side)
        if background == area:
            return _EMPTY
        unsure[view] = animal < area
        possible += animal > 0
        sure += animal == area
        contested |= background > 0
    if possible < needed:
        return _EMPTY
    return _FULL if sure >= needed and not contested else _MIXED


@kernel(fastmath=True)
def _occupy(masks: Array, matrices: Array, needed: int) -> tuple[Array, Array]:
    """Return the occupied voxels with an empty border, and each (x, y) column's span of z."""
    sums, flat = summed_areas(masks), masks.reshape(len(masks), -1)
    solid = np.zeros((_X + 2 * _BORDER, _Y + 2 * _BORDER, _Z + 2 * _BORDER), np.bool_)
    columns = np.zeros((2, _X, _Y), np.int32)
    columns[0] = _Z
    # A block's parts all come before its next sibling, so one row for each side is enough.
    unsure = np.ones((2 * _ROOT + 1, len(masks)), np.bool_)
    places, depths = np.empty_like(_IN_LEAF), np.empty(_LEAF**3, np.float32)
    pixels, votes = np.empty(_LEAF**3, np.int32), np.empty(_LEAF**3, np.int32)
    blocks = [
        (x, y, z, _ROOT)
        for x in range(0, _X, _ROOT)
        for y in range(0, _Y, _ROOT)
        for z in range(0, _Z, _ROOT)
    ]
    while blocks:
        x0, y0, z0, side = block = blocks.pop()
        kind = _settle(sums, matrices, needed, block, unsure[2 * side], unsure[side])
        if kind == _MIXED and side > _LEAF:
            half = side // 2
            for k in range(8):
                blocks.append(
                    (x0 + half * (k >> 2), y0 + half * (k >> 1 & 1), z0 + half * (k & 1), half)
                )
        elif kind != _EMPTY:
            sure = 0
            if kind == _MIXED:
                for i in range(len(votes)):
                    votes[i], places[0, i] = 0, x0 + _IN_LEAF[0, i]
                    places[1, i], places[2, i] = y0 + _IN_LEAF[1, i], z0 + _IN_LEAF[2, i]
                for view in range(len(masks)):
                    if not unsure[side, view]:
                        sure += 1
                        continue
                    project_all(matrices, view, places, masks.shape[1:], pixels, depths)
                    for i in range(len(votes)):
                        vote = vote_at(flat, view, pixels[i])
                        votes[i] += (vote & ANIMAL) - len(masks) * (vote == BACKGROUND)  # or HIDDEN
            i = 0
            for x in range(x0, x0 + side):
                for y in range(y0, y0 + side):
                    columns[0, x, y] = min(columns[0, x, y], z0)
                    columns[1, x, y] = max(columns[1, x, y], z0 + side)
                    for z in range(z0, z0 + side):
                        full = kind == _FULL or votes[i] + sure >= needed
                        solid[x + _BORDER, y + _BORDER, z + _BORDER] = full
                        i += 1
    return solid, columns


@kernel
def _find_surface(solid: Array, columns: Array, voxels: Array, around: Array) -> int:
    """Fill in ``voxels`` and ``around``, and return the number of surface voxels."""
    room = count = 0
    for x in range(_X):
        for y in range(_Y):
            room += max(columns[1, x, y] - columns[0, x, y], 0)
    found = np.empty((room, 3), np.uint8)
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


def carve(
    images: Array, masks: Array, matrices: Array, focals: Array, needed: Array
) -> tuple[Array, ...]:
    """Return the fields of a `Hull`, but for the last."""
    steps = len(masks)
    count, around = np.zeros(steps, np.int32), np.zeros((steps, SLOTS, 4), np.int8)
    voxels, colors = np.zeros((2, steps, SLOTS, 3), np.uint8)
    spread, edges = np.zeros((steps, SLOTS), np.uint8), np.zeros((steps, SLOTS, EDGES), np.uint8)
    chords = np.zeros((steps, SLOTS, CHORDS), np.float32)
    for step in range(steps):
        solid, columns = _occupy(masks[step], matrices[step], needed[step])
        count[step] = _find_surface(solid, columns, voxels[step], around[step])
        views, surface = (images[step], masks[step], matrices[step]), voxels[step, : count[step]]
        moments, distances = paint(*views, focals[step], surface, chords[step])
        to_bytes(moments, distances, colors[step], spread[step], edges[step])
    return count, voxels, around, colors, spread, edges, chords
