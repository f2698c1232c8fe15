"""RGB frames as the planes that a camera's encoder takes: BT.601 in limited range, 4:2:0.

It rounds as FFmpeg's converter does on x86, in a fraction of that one's time.
"""

import numpy as np

from ethosplat.jit import kernel

# The weights of red, green and blue, with 15 bits after the point.
_Y = (8414, 16519, 3208)
_U = (-4865, -9528, 14392)
_V = (14392, -12061, -2332)


def to_planes(rgb: np.ndarray) -> np.ndarray:
    """Return (H, W, 3) uint8 with even sides as (H * 3 / 2, W): all of Y, then U, then V."""
    height, width = rgb.shape[:2]
    planes = np.empty((height * 3 // 2, width), np.uint8)
    chroma = np.empty((2, height, width // 2), np.int16)
    _convert(np.ascontiguousarray(rgb).reshape(height, -1), planes, chroma)
    _halve_down(chroma, planes[height:].reshape(2, height // 2, -1))
    return planes


@kernel
def _convert(rows: np.ndarray, luma: np.ndarray, chroma: np.ndarray) -> None:
    """Fill in Y, and each pair of pixels' U and V with seven bits after the point."""
    for y in range(len(rows)):
        for x in range(luma.shape[1]):
            r, g, b = rows[y, 3 * x], rows[y, 3 * x + 1], rows[y, 3 * x + 2]
            luma[y, x] = np.int32(_Y[0] * r + _Y[1] * g + _Y[2] * b + (33 << 14) + 256) >> 15
        for x in range(chroma.shape[2]):
            r = rows[y, 6 * x] + rows[y, 6 * x + 3]
            g = rows[y, 6 * x + 1] + rows[y, 6 * x + 4]
            b = rows[y, 6 * x + 2] + rows[y, 6 * x + 5]
            u = np.int32(_U[0] * r + _U[1] * g + _U[2] * b + (256 << 15) + 512)
            v = np.int32(_V[0] * r + _V[1] * g + _V[2] * b + (256 << 15) + 512)
            chroma[0, y, x], chroma[1, y, x] = 2 * (u >> 10), 2 * (v >> 10)


@kernel
def _halve_down(chroma: np.ndarray, halved: np.ndarray) -> None:
    """Weigh four rows as 1, 3, 3 and 1. The first and the last stand for those beyond them."""
    last = halved.shape[1] - 1
    for k in range(2):
        for y in range(last + 1):
            above, below = 2 * y - (y > 0), 2 * y + 1 + (y < last)
            for x in range(halved.shape[2]):
                a, b = chroma[k, above, x], chroma[k, 2 * y, x]
                c, d = chroma[k, 2 * y + 1, x], chroma[k, below, x]
                if y == last:  # Only here does FFmpeg round the sum, and not each term.
                    halved[k, y, x] = (a + 3 * (b + c) + d + 512) >> 10
                else:
                    upper = a >> 5 if y == 0 else (a >> 7) + (3 * b >> 7)
                    halved[k, y, x] = (upper + (3 * c >> 7) + (d >> 7) + 5) >> 3
