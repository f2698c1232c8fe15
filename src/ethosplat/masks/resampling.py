"""Kernels that read a crop's pixels from a frame's planes.

The lens is evaluated only on a lattice of the crop's pixels, the knots, and interpolated between.
"""

import math

import numpy as np
from numpy import float32, int32, uint8, uint32, uint64

from ethosplat.jit import inlined, kernel

Array = np.ndarray

KNOT_SPACING = 8  # pixels. Knots lie at the centers of square cells, with one cell of margin.
NOWHERE = -1e6  # pixels: far outside any image, for a knot that the lens cannot image


@kernel
def lens_knots(
    rays: Array, matrix: Array, distortion: Array, fisheye: bool, limit: float, size: int
) -> Array:
    """Do as `Camera.project_local` on a crop's knots, whose ``rays`` are a (3, 3) map of them."""
    count = (size + KNOT_SPACING - 1) // KNOT_SPACING + 2
    knots, k = np.empty((count, count, 2)), distortion
    for row in range(count):
        for column in range(count):
            u, v = (column - 0.5) * KNOT_SPACING, (row - 0.5) * KNOT_SPACING
            x = rays[0, 0] * u + rays[0, 1] * v + rays[0, 2]
            y = rays[1, 0] * u + rays[1, 1] * v + rays[1, 2]
            z = rays[2, 0] * u + rays[2, 1] * v + rays[2, 2]
            if fisheye:
                across = math.hypot(x, y)
                angle = math.atan2(across, z)
                r2 = angle * angle
                gain = angle * (1 + r2 * (k[0] + r2 * (k[1] + r2 * (k[2] + r2 * k[3]))))
                gain /= across if across > 0 else 1.0
                x, y = x * gain, y * gain
            else:
                x, y = x / z, y / z
                r2 = x * x + y * y if z > 0 else math.inf
                gain = 1 + r2 * (k[0] + r2 * (k[1] + r2 * k[4]))
                x, y = (
                    x * gain + 2 * k[2] * x * y + k[3] * (r2 + 2 * x * x),
                    y * gain + 2 * k[3] * x * y + k[2] * (r2 + 2 * y * y),
                )
            for axis in range(2):
                place = matrix[axis, 0] * x + matrix[axis, 1] * y + matrix[axis, 2]
                # Near a right angle to its axis, a lens gives more than float32 holds.
                place = min(max(place, NOWHERE), -NOWHERE)
                knots[row, column, axis] = place if r2 < limit else math.nan
    return knots


@kernel(fastmath={"contract"})
def _knot_rows(knots: Array, axis: int, spacing: int, first: int, size: int) -> Array:
    """Return (K, size) one coordinate in a plane's window, along each row of knots."""
    rows, own = np.empty((len(knots), size), np.float32), np.empty(len(knots), np.float32)
    for row in range(len(knots)):
        for cell in range(len(knots)):
            place = (knots[row, cell, axis] + 0.5) / spacing - 0.5 - first
            own[cell] = NOWHERE if math.isnan(place) else place
        for column in range(size):
            cell, share = _between_knots(column)
            rows[row, column] = own[cell] + share * (own[cell + 1] - own[cell])
    return rows


@inlined
def _between_knots(pixel: int) -> tuple[int, float32]:
    shifted = pixel + KNOT_SPACING // 2
    return shifted // KNOT_SPACING, float32((shifted % KNOT_SPACING + 0.5) / KNOT_SPACING)


@kernel(fastmath=True)
def resample(
    planes: Array, knots: Array, spacing: tuple[int, int], corner: tuple[int, int], out: Array
) -> Array:
    """Fill ``out`` (P, S, S) bilinearly, and return (S, S) whether each pixel lay in the planes.

    Parameters
    ----------
    planes
        (P, H, W) uint8, at least 2 by 2. Their edges are repeated.
    knots
        (K, K, 2) in the frame's pixels, of which ``spacing`` across and down share a sample.
    corner
        The column and row of their first sample, among those of the whole frame.
    """
    (count, height, width), size = planes.shape, out.shape[2]
    across = _knot_rows(knots, 0, spacing[0], corner[0], size)
    down = _knot_rows(knots, 1, spacing[1], corner[1], size)
    inside, flat = np.empty((size, size), np.bool_), planes.reshape(count, -1)
    starts, quads = np.empty(size, np.uint32), np.empty(size, np.uint32)
    rights, lowers = np.empty(size, np.float32), np.empty(size, np.float32)
    half, zero, one, below = float32(0.5), float32(0), uint64(1), uint64(width)
    last_x, last_y = float32(width - 1), float32(height - 1)
    # A row takes three loops, so that all but the reading of samples is vectorized.
    for row in range(size):
        cell, share = _between_knots(row)
        for k in range(size):
            x = across[cell, k] + share * (across[cell + 1, k] - across[cell, k])
            y = down[cell, k] + share * (down[cell + 1, k] - down[cell, k])
            inside[row, k] = (min(x, y) >= -half) & (x <= last_x + half) & (y <= last_y + half)
            x, y = min(max(x, zero), last_x), min(max(y, zero), last_y)
            left, top = int32(min(x, last_x - half)), int32(min(y, last_y - half))
            rights[k], lowers[k] = x - float32(left), y - float32(top)
            starts[k] = top * width + left
        for plane in range(count):
            for k in range(size):
                at = uint64(starts[k])
                upper = flat[plane, at] | flat[plane, at + one] << 8
                lower = flat[plane, at + below] | flat[plane, at + below + one] << 8
                quads[k] = upper | lower << 16
            for k in range(size):
                a, b = _byte(quads[k], 0), _byte(quads[k], 8)
                c, d = _byte(quads[k], 16), _byte(quads[k], 24)
                above, under = a + rights[k] * (b - a), c + rights[k] * (d - c)
                out[plane, row, k] = int32(above + lowers[k] * (under - above) + half)
    return inside


@inlined
def _byte(quad: int, shift: int) -> float32:
    return float32(uint8(uint32(quad) >> uint32(shift)))


@kernel(fastmath=True)
def to_colors(planes: Array, matrix: Array, inside: Array, out: Array) -> None:
    """Map (3, S, S) planes by a (3, 4) matrix into ``out`` (S, S, 3), and blacken the outside."""
    flat, seen, colors = planes.reshape(3, -1), inside.reshape(-1), out.reshape(-1)
    red, green, blue = _row(matrix, 0), _row(matrix, 1), _row(matrix, 2)
    for k in range(len(seen)):
        pixel = float32(flat[0, k]), float32(flat[1, k]), float32(flat[2, k])
        colors[3 * k] = _color(red, pixel) * seen[k]
        colors[3 * k + 1] = _color(green, pixel) * seen[k]
        colors[3 * k + 2] = _color(blue, pixel) * seen[k]


@inlined
def _row(matrix: Array, k: int) -> tuple[float32, ...]:
    m = matrix
    return float32(m[k, 0]), float32(m[k, 1]), float32(m[k, 2]), float32(m[k, 3] + 0.5)


@inlined
def _color(row: tuple[float32, ...], pixel: tuple[float32, ...]) -> uint8:
    level = row[0] * pixel[0] + row[1] * pixel[1] + row[2] * pixel[2] + row[3]
    return uint8(int32(min(max(level, float32(0)), float32(255))))  # type: ignore[arg-type]
