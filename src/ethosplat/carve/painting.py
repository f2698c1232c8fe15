"""What the views say of a hull's surface voxels, on the CPU: colors, edges and chords."""

import numpy as np

from ethosplat.carve import grid
from ethosplat.carve.footprints import project_all, vote_at
from ethosplat.carve.grid import DEPTH_CELLS, EDGE_CAP, EDGES
from ethosplat.jit import kernel
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND, HIDDEN

Array = np.ndarray


@kernel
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


@kernel(fastmath=True)
def _squared_distances(mask: Array, reach: int, box: tuple) -> Array:
    """Return each pixel's to background, up to ``reach``, in a box (top, bottom, left, right)."""
    top, bottom, left, right = box
    gaps, width = _column_gaps(mask, reach), mask.shape[1]
    squares, line = np.empty(mask.shape, np.float32), np.empty(width + 2 * reach, np.float32)
    line[:] = reach * reach
    # Whole vectors leave no pixel to a loop's slow remainder.
    length = min(right - left + (left - right) % 32, width)
    left = min(left, width - length)
    for row in range(top, bottom):
        inner, own, deepest = line[reach:], squares[row, left:], 0
        for column in range(width):
            inner[column] = np.float32(gaps[row, column]) ** 2
        middle, near = inner[left:], gaps[row, left:]
        for k in range(length):
            own[k], deepest = middle[k], max(deepest, near[k])
        for shift in range(1, deepest):
            before, after = line[reach + left - shift :], inner[left + shift :]
            for k in range(length):
                own[k] = min(own[k], min(before[k], after[k]) + np.float32(shift * shift))
    return squares


@kernel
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


@kernel(fastmath=True)
def paint(
    images: Array, masks: Array, matrices: Array, focals: Array, voxels: Array, chords: Array
) -> tuple[Array, Array]:
    """Return each voxel's sums of weight times (r, g, b, squared norm, 1), and its edges.

    ``chords`` are zeros, and are filled in.
    """
    views, height, width = masks.shape
    count = len(voxels)
    moments = np.zeros((count, 5))
    edges = np.full((count, EDGES), EDGE_CAP)
    pixels, depths = np.empty(count, np.int32), np.empty(count, np.float32)
    cells, hidden = np.empty(count, np.int32), np.zeros(count, np.bool_)
    places, flat = np.empty((3, count), np.int32), masks.reshape(views, -1)
    for i in range(count):
        places[0, i], places[1, i], places[2, i] = voxels[i, 0], voxels[i, 1], voxels[i, 2]
        chords[i, 0] = chords[i, 1] = grid.CHORD_CAP
    cell_rows = [row * DEPTH_CELLS // height * DEPTH_CELLS for row in range(height)]
    cell_columns = [column * DEPTH_CELLS // width for column in range(width)]
    for view in range(views):
        nearest = np.full(DEPTH_CELLS * DEPTH_CELLS, 1e30, np.float32)
        farthest, sharing = np.zeros(len(nearest), np.float32), np.zeros(len(nearest), np.float32)
        project_all(matrices, view, places, (height, width), pixels, depths)
        top, bottom, left, right = height, np.int64(0), width, np.int64(0)
        for i in range(count):
            cells[i] = -1
            if vote_at(flat, view, pixels[i]) & ANIMAL:  # or HIDDEN
                row, column = divmod(np.uint32(pixels[i]), np.uint32(width))
                top, bottom = min(top, np.int64(row)), max(bottom, np.int64(row) + 1)
                left, right = min(left, np.int64(column)), max(right, np.int64(column) + 1)
                cells[i] = cell = cell_rows[row] + cell_columns[column]
                nearest[cell] = min(nearest[cell], depths[i])
                farthest[cell], sharing[cell] = max(farthest[cell], depths[i]), sharing[cell] + 1
        if not bottom:
            continue
        box, colors = (top, bottom, left, right), images[view].reshape(-1, 3)
        squares = _squared_distances(masks[view], int(width * grid.EDGE_REACH), box).ravel()
        for i in range(count):
            if cells[i] < 0:
                continue
            pixel, cell = np.uint64(pixels[i]), np.uint64(cells[i])
            best = squares[pixel]
            edge = min(np.sqrt(best) * depths[i] / focals[view], EDGE_CAP)
            weight = edge if best > 2 else grid.RIM_WEIGHT
            weight /= 1 + ((depths[i] - nearest[cell]) / grid.OCCLUSION_DEPTH) ** 4
            if flat[view, pixel] == HIDDEN:
                weight, hidden[i] = 0.0, True
            for channel in range(3):
                value = np.float64(colors[pixel, channel])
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
    return moments, edges


@kernel(fastmath=True)
def to_bytes(moments: Array, distances: Array, colors: Array, spread: Array, edges: Array) -> None:
    """Fill in three fields of a hull from what `paint` returns."""
    for i in range(len(moments)):
        total = max(moments[i, 4], 1e-20)
        variance = moments[i, 3] / total
        for channel in range(3):
            mean = moments[i, channel] / total
            colors[i, channel] = int(mean + 0.5)
            variance -= mean * mean
        spread[i] = int(np.sqrt(max(variance, 0.0) / 3) + 0.5)
        for k in range(EDGES):
            edges[i, k] = int(distances[i, k] * grid.EDGE_STEPS + 0.5)
