"""CPU kernels that blend one view's footprints front to back, and their gradients.

The canvas is cut into blocks of 4 x 4 pixels, one pixel per lane, and each Gaussian visits only
the blocks that its box touches. A pixel that has ended keeps its transmittance, negated.
"""

import math

import numpy as np

from ethosplat.jit import kernel
from ethosplat.lanes import (
    WIDTH,
    Lanes,
    at_least,
    at_most,
    exp2,
    if_above,
    lanewise,
    load,
    spread,
    store,
    total,
)
from ethosplat.render.gaussians import MAX_ALPHA, MIN_ALPHA, MIN_TRANSMITTANCE
from ethosplat.render.projection import (
    APPEARANCE,
    BOTTOM,
    COLOR,
    CONIC,
    DEPTH,
    LEFT,
    OPACITY,
    RIGHT,
    TOP,
    U,
    V,
)

_SIDE = 4
_CENTERS = (np.indices((_SIDE, _SIDE)).reshape(2, WIDTH) + 0.5).astype(np.float32)
_TO_BASE_2 = np.float32(-0.5 / math.log(2))
_DIGIT_BITS = 11
# A block's planes. The first three are its color, or on the way back that color's gradient.
_TRANSMITTANCE = 3
_BEHIND = 4


@kernel
def depth_order(footprints: np.ndarray, count: int) -> np.ndarray:
    """Return the Gaussians that touch the image, nearest first, by a stable radix sort."""
    depths = footprints[DEPTH].view(np.int32)  # Positive floats sort as their bits do.
    order = np.empty(count, np.int32)
    kept, low, high = 0, 1 << 31, 0
    for i in range(count):
        wide = footprints[RIGHT, i] >= np.floor(footprints[LEFT, i])
        if wide and footprints[BOTTOM, i] >= np.floor(footprints[TOP, i]):
            order[kept] = i
            kept, low, high = kept + 1, min(low, depths[i]), max(high, depths[i])
    order, spare = order[:kept], np.empty(kept, np.int32)
    shift, mask = 0, (1 << _DIGIT_BITS) - 1
    while (high - low) >> shift > 0:
        starts = np.zeros(mask + 2, np.int32)
        for j in order:
            starts[((depths[j] - low) >> shift & mask) + 1] += 1
        for digit in range(mask):
            starts[digit + 1] += starts[digit]
        for j in order:
            digit = (depths[j] - low) >> shift & mask
            spare[starts[digit]] = j
            starts[digit] += 1
        order, spare, shift = spare, order, shift + _DIGIT_BITS
    return order


@kernel
def _canvas(height: int, width: int, planes: int) -> np.ndarray:
    """Return empty blocks (row, column, plane, lane), aligned to cache lines."""
    rows, columns = -(-height // _SIDE), -(-width // _SIDE)
    size = rows * columns * planes * WIDTH
    memory = np.zeros(size + WIDTH, np.float32)
    start = -(np.int64(memory.ctypes.data) // 4) % WIDTH
    canvas = memory[start : start + size].reshape(rows, columns, planes, WIDTH)
    canvas[:, :, _TRANSMITTANCE] = 1
    return canvas


@lanewise
def _read(table: np.ndarray, footprints: np.ndarray, i: int) -> tuple:
    """Return a Gaussian's blocks, its center's offset from block (0, 0), its shape and color."""
    rows = int(footprints[TOP, i]) // _SIDE, int(footprints[BOTTOM, i]) // _SIDE + 1
    columns = int(footprints[LEFT, i]) // _SIDE, int(footprints[RIGHT, i]) // _SIDE + 1
    x, y = load(_CENTERS, (1, 0)) - footprints[U, i], load(_CENTERS, (0, 0)) - footprints[V, i]
    conic = footprints[CONIC, i], footprints[CONIC + 1, i], footprints[CONIC + 2, i]
    return rows, columns, x, y, conic, (table[COLOR, i], table[COLOR + 1, i], table[COLOR + 2, i])


@lanewise
def _alpha(conic: tuple, opacity: float, dx: Lanes, dy: Lanes) -> Lanes:
    a, b, c = conic[0] * _TO_BASE_2, (conic[1] + conic[1]) * _TO_BASE_2, conic[2] * _TO_BASE_2
    alpha = opacity * exp2(at_most(at_least((a * dx + b * dy) * dx + c * dy * dy, -40.0), 0.0))
    return if_above(alpha, MIN_ALPHA, at_most(alpha, MAX_ALPHA), 0.0)


@lanewise
def _absorb(canvas: np.ndarray, row: int, column: int, alpha: Lanes) -> Lanes:
    """Dim a block by ``alpha``, and return the share of each pixel that this takes."""
    before = load(canvas, (row, column, _TRANSMITTANCE, 0))
    weight = before * alpha
    after, ended = before - weight, at_most(before, 0.0 - before)
    store(
        canvas, (row, column, _TRANSMITTANCE, 0), if_above(after, MIN_TRANSMITTANCE, after, ended)
    )
    return if_above(after, MIN_TRANSMITTANCE, weight, 0.0)


@kernel
def composite(
    table: np.ndarray, footprints: np.ndarray, order: np.ndarray, rgb: np.ndarray, alpha: np.ndarray
) -> None:
    """Fill ``rgb`` (H, W, 3) and ``alpha`` (H, W)."""
    height, width = alpha.shape
    canvas = _canvas(height, width, 4)
    for i in order:
        rows, columns, x, y, conic, color = _read(table, footprints, i)
        opacity = table[OPACITY, i]
        for row in range(*rows):
            dy = y + row * _SIDE
            for column in range(*columns):
                cover = _alpha(conic, opacity, x + column * _SIDE, dy)
                weight = _absorb(canvas, row, column, cover)
                for k in range(3):
                    at = row, column, k, 0
                    store(canvas, at, load(canvas, at) + weight * color[k])
    for v in range(height):
        for u in range(width):
            row, column, lane = v // _SIDE, u // _SIDE, v % _SIDE * _SIDE + u % _SIDE
            alpha[v, u] = 1 - abs(canvas[row, column, _TRANSMITTANCE, lane])
            for k in range(3):
                rgb[v, u, k] = canvas[row, column, k, lane]


@kernel
def composite_backward(
    table: np.ndarray,
    footprints: np.ndarray,
    order: np.ndarray,
    rgb: np.ndarray,
    alpha: np.ndarray,
    g_rgb: np.ndarray,
    g_alpha: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the view's gradient into ``out``, by blending once more in the same order.

    A Gaussian's alpha adds its own color and dims all that lies behind it. What that is worth to
    the loss starts as the worth of the finished pixel, and each Gaussian takes off its part.
    """
    height, width = alpha.shape
    canvas = _canvas(height, width, 5)
    for v in range(height):
        for u in range(width):
            row, column, lane = v // _SIDE, u // _SIDE, v % _SIDE * _SIDE + u % _SIDE
            worth = g_alpha[v, u] * (alpha[v, u] - 1)
            for k in range(3):
                canvas[row, column, k, lane] = g_rgb[v, u, k]
                worth += g_rgb[v, u, k] * rgb[v, u, k]
            canvas[row, column, _BEHIND, lane] = worth
    for i in order:
        rows, columns, x, y, conic, color = _read(table, footprints, i)
        opacity = table[OPACITY, i]
        # The color's gradient, and the moments over the image of the gradient of log alpha.
        red = green = blue = m = mx = my = mxx = mxy = myy = spread(0.0)
        for row in range(*rows):
            dy = y + row * _SIDE
            for column in range(*columns):
                dx = x + column * _SIDE
                cover = _alpha(conic, opacity, dx, dy)
                weight = _absorb(canvas, row, column, cover)
                r = weight * load(canvas, (row, column, 0, 0))
                g = weight * load(canvas, (row, column, 1, 0))
                b = weight * load(canvas, (row, column, 2, 0))
                own = r * color[0] + g * color[1] + b * color[2]
                behind = load(canvas, (row, column, _BEHIND, 0)) - own
                store(canvas, (row, column, _BEHIND, 0), behind)
                slope = if_above(weight, 0.0, own - behind * cover / (1.0 - cover), 0.0)
                slope = if_above(MAX_ALPHA, cover, slope, 0.0)
                sx, sy = slope * dx, slope * dy
                red, green, blue = red + r, green + g, blue + b
                m, mx, my = m + slope, mx + sx, my + sy
                mxx, mxy, myy = mxx + sx * dx, mxy + sx * dy, myy + sy * dy
        out[U, i] = total(conic[0] * mx + conic[1] * my)
        out[V, i] = total(conic[1] * mx + conic[2] * my)
        out[CONIC, i] = -0.5 * total(mxx)
        out[CONIC + 1, i] = -total(mxy)
        out[CONIC + 2, i] = -0.5 * total(myy)
        out[APPEARANCE + OPACITY, i] = total(m) / opacity
        for k, channel in enumerate((red, green, blue)):
            out[APPEARANCE + COLOR + k, i] = total(channel)
