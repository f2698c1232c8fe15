"""A body's volume and height, from the Gaussians on its skin.

The Gaussians mark cells of a coarse grid, and the space that they enclose is filled. A cell's
fullness is the share of the space around it that is filled too. Cells of low fullness, as in a
tail or a tether, do not count. Nor does what stands far above the thick parts. Both hold by
degrees, and every size follows from the body's own. A thick implant is left to `implant`.
"""

from typing import NamedTuple

import numpy as np

from ethosplat.jit import inlined, kernel

OPAQUE = 0.5  # The opacity from which Gaussians are a part of the skin.
DEPTH = 0.5  # voxels under the skin, where the network is taught to put its Gaussians

CELL = 1.75  # voxels: the finest cells in which Gaussians, a voxel apart, leave few gaps
_DEPTH = DEPTH / CELL  # that depth in cells
SKIN_CELLS = 1.25  # that a cell's worth of slanted skin passes through
_SKIN_SHARE = 0.5 + _DEPTH / SKIN_CELLS  # of such a cell, which is inside the body
FARTHEST = 80  # cells from the center, twice the carving grid's reach. The rest is dropped.
FEWEST_CELLS = 50  # that can be a body
_WINDOW = 0.42  # body sizes over which fullness is taken: wider than a tail, narrower than a head
_THIN = (0.12, 0.24)  # fullness over which a cell comes to count. A tail has 0.1, and skin 0.4.
_THICK = (0.65, 0.85)  # and over which it comes to be trunk or head. A miniscope has 0.6.
_HEADROOM = 0.9  # standard deviations of the body's heights, from the thick parts to the ceiling
# A slender body is mostly limbs, so both ranges shrink with the body's mean fullness.
_MEAN_FULLNESS = (0.52, 0.62)  # of a man, and the least of a stretched rodent
_SLENDER = 0.5  # the factor on the ranges for a man
_TOP_SHARE = 0.002  # of the Gaussians, which lie above the top, so that a stray one is not it
_LEVELS = 8  # to a cell, at which their heights are counted


class Body(NamedTuple):
    """A body's volume, and how far it reaches above the body frame's origin. NaN if unknown."""

    volume_mm3: float
    top_mm: float


def measure_body(means: np.ndarray, opacities: np.ndarray, voxel_mm: float) -> Body:
    """Measure one step's (N, 3) centers in the body frame, in mm, with their (N,) opacities.

    ``voxel_mm`` is that of the hull from which they were made. Unused slots may be NaN.
    """
    cell_mm = CELL * voxel_mm
    points = np.ascontiguousarray(means, np.float32) / np.float32(cell_mm)
    cells, top = _measure(points, np.ascontiguousarray(opacities, np.float32))
    return Body(cells * cell_mm**3, top * cell_mm)


@kernel
def filled(shell: np.ndarray) -> np.ndarray:
    """Add the cells that a shell encloses along two axes or more. A flood would leak."""
    side = max(shell.shape)
    first, last = np.full((3, side, side), side, np.int16), np.full((3, side, side), -1, np.int16)
    for x, y, z in np.ndindex(shell.shape):
        if shell[x, y, z]:
            first[0, y, z], last[0, y, z] = min(first[0, y, z], x), x
            first[1, x, z], last[1, x, z] = min(first[1, x, z], y), y
            first[2, x, y], last[2, x, y] = min(first[2, x, y], z), z
    solid = np.zeros_like(shell)
    for x, y in np.ndindex(shell.shape[:2]):
        for z in range(shell.shape[2]):
            along_x = (first[0, y, z] <= x) & (x <= last[0, y, z])
            along_y = (first[1, x, z] <= y) & (y <= last[1, x, z])
            along_z = (first[2, x, y] <= z) & (z <= last[2, x, y])
            solid[x, y, z] = (along_x & along_y) | (along_z & (along_x | along_y))
    return solid


@kernel
def _measure(points: np.ndarray, opacities: np.ndarray) -> tuple[float, float]:
    """Return the volume and the top, in cells."""
    shell, shown, places, lowest = _mark(points, opacities)
    layers, skin = shell.shape[2], shell.ravel()
    body = largest_piece(filled(shell))
    if len(body) < FEWEST_CELLS:
        return np.nan, np.nan
    inside, total = np.zeros(shell.size, np.float32), 0.0
    for cell in body:
        inside[cell] = _SKIN_SHARE if skin[cell] else 1
        total += float(inside[cell])
    fullness = _blurred(inside, shell.shape, _WINDOW * total ** (1 / 3))

    mean = 0.0
    for cell in body:
        mean += float(inside[cell] * fullness[cell]) / total
    unit = _SLENDER + (1 - _SLENDER) * _ramp(mean, _MEAN_FULLNESS)
    areas, fullest = np.zeros(layers), np.zeros(layers)
    for cell in body:
        layer = cell % layers
        areas[layer] += inside[cell] * _ramp(fullness[cell] / unit, _THIN)
        fullest[layer] = max(fullest[layer], fullness[cell] / unit)
    if fullest.max() <= _THICK[0]:
        return np.nan, np.nan
    ceiling, volume = _ceiling(areas, fullest), 0.0
    for layer in range(layers):
        volume += areas[layer] * _ramp(ceiling, (layer, layer + 1))

    counts = np.zeros(layers * _LEVELS)
    for row, cell in zip(shown, places):  # noqa: B905 (numba has no `strict`)
        level = int((np.float64(points[row, 2]) - lowest) * _LEVELS)
        counts[level] += opacities[row] * _ramp(fullness[cell] / unit, _THIN)
    level, above = len(counts), _TOP_SHARE * counts.sum()
    while above > 0:
        level -= 1
        above -= counts[level]
    top = (level - above / counts[level]) / _LEVELS + _DEPTH
    return volume, lowest + min(top, ceiling)


@kernel
def _mark(
    points: np.ndarray, opacities: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Return a grid of the skin's cells, which has an empty border.

    Also return the rows of the Gaussians in it, their flat cells, and the height of its bottom.
    """
    shown, count = np.empty(len(points), np.int64), 0
    low, high = np.zeros(3, np.int64), np.zeros(3, np.int64)
    cells = np.empty((len(points), 3), np.int64)
    for row in range(len(points)):
        square = points[row, 0] ** 2 + points[row, 1] ** 2 + points[row, 2] ** 2
        if opacities[row] > 0 and square < FARTHEST**2:
            for axis in range(3):
                cells[count, axis] = cell = int(np.floor(points[row, axis]))
                low[axis], high[axis] = min(low[axis], cell - 1), max(high[axis], cell + 1)
            shown[count], count = row, count + 1
    nx, ny, nz = high[0] - low[0] + 1, high[1] - low[1] + 1, high[2] - low[2] + 1
    places, opacity = np.empty(count, np.int64), np.zeros(nx * ny * nz, np.float32)
    shell = np.zeros(nx * ny * nz, np.bool_)
    for k in range(count):
        place = ((cells[k, 0] - low[0]) * ny + cells[k, 1] - low[1]) * nz + cells[k, 2] - low[2]
        opacity[place] += opacities[shown[k]]
        places[k], shell[place] = place, opacity[place] > OPAQUE
    return shell.reshape(nx, ny, nz), shown[:count], places, low[2]


@kernel
def largest_piece(solid: np.ndarray) -> np.ndarray:
    """Return the flat cells of the largest piece of a grid with an empty border, and clear it."""
    left, line, slab = solid.ravel(), solid.shape[2], solid.shape[1] * solid.shape[2]
    steps = np.array([1, -1, line, -line, slab, -slab])
    found, count, first, most = np.empty(solid.size, np.int32), 0, 0, 0
    for seed in range(solid.size):
        if not left[seed]:
            continue
        found[count], left[seed] = seed, False
        start, visited, count = count, count, count + 1
        while visited < count:
            for step in steps:
                near = found[visited] + step
                if left[near]:
                    found[count], left[near] = near, False
                    count += 1
            visited += 1
        if count - start > most:
            first, most = start, count - start
    return found[first : first + most]


@kernel(fastmath=True)
def _blurred(flat: np.ndarray, shape: tuple[int, int, int], width: float) -> np.ndarray:
    """Average a flat grid over a cube whose ``width`` need not be a whole number of cells."""
    reach, stride = int(width / 2 + 0.5), 1
    for side in shape[::-1]:
        # Laying each slab's lines end to end keeps the innermost loop long.
        length, summed = side * stride, np.zeros_like(flat)
        for offset in range(-min(reach, side - 1), min(reach, side - 1) + 1):
            weight = np.float32(min(width / 2 + 0.5 - abs(offset), 1) / width)
            ahead, behind = max(offset, 0) * stride, max(-offset, 0) * stride
            for start in range(0, len(flat), length):
                into = summed[start + behind : start + length - ahead]
                source = flat[start + ahead : start + length - behind]
                for k in range(len(into)):
                    into[k] += weight * source[k]
        flat, stride = summed, length
    return flat


@kernel
def _ceiling(areas: np.ndarray, fullest: np.ndarray) -> float:
    """Return the height above which nothing is body, from each layer's area and top fullness.

    An upright body gets more headroom, since it ends in a snout and not in its back.
    """
    thick = top = middle = square = 0.0
    for layer in range(len(areas) - 1, -1, -1):
        thick = max(thick, _ramp(fullest[layer], _THICK))
        top += thick
        middle, square = middle + areas[layer] * layer, square + areas[layer] * layer**2
    variance = square / areas.sum() - (middle / areas.sum()) ** 2
    return top / thick + _HEADROOM * np.sqrt(max(variance, 0))


@inlined
def _ramp(value: float, bounds: tuple[float, float]) -> float:
    return min(max((value - bounds[0]) / (bounds[1] - bounds[0]), 0.0), 1.0)
