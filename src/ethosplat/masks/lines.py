"""How clearly a view shows a thin line that the empty arena lacks.

A search reads under a tenth of a crop. So a pixel is cut out of its frame when it is first read,
and a line is judged when it is first asked for.

Pixels are numbered through all crops, row by row. A line's number is its pixel's times `ANGLES`,
plus its angle.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ethosplat.jit import inlined, kernel
from ethosplat.masks.background import LOGARITHM
from ethosplat.masks.resampling import KNOT_SPACING

Array = np.ndarray
single: Any = np.float32  # Beside a plain number, numba would compute in 64 bits.
# Freer math would round differently in a process that compiles than in one that loads the cache.
FINITE = {"nnan", "nsz"}

SIZE = 288  # pixels along a crop's side
SIDE = 3.5  # pixels from a line's middle, at which it must have ended
ANGLES = 8  # at which a line is sought
# What is known of a pixel beforehand.
OPEN = 0
HIDDEN = 1  # by the body, or outside the sensor
THIN = 2  # A mask has a thin part there.
# A view's evidence for a line is the logarithm of contrast over noise, within these bounds.
HIT = 1.5
_MISS = -1.2
_IN_MASK = 0.5  # the least, where a mask has a thin part
OUT_OF_SIGHT = -0.2  # so that a curve does not hide from a view that would refute it

_TINT = single(1.5)  # the weight of a change of hue, beside one of brightness
_ACROSS = np.rint(SIDE * 1j * np.exp(1j * np.pi * np.arange(ANGLES) / ANGLES))
_TO_SIDE = (_ACROSS.imag * SIZE + _ACROSS.real).astype(np.int64)  # in pixels' numbers
_ONE = np.uint64(1)


class Views(NamedTuple):
    """The C views of one step, and what has been read of them.

    Attributes
    ----------
    windows, corners
        (C, 2, H, W, 3) a window of each frame and of its empty arena, which ends at the (C, 2)
        last column and row. At least one unused column and row follow.
    knots
        (C, K, K, 2) each crop's `crops.source_knots`, in its window.
    kinds
        (pixels,) OPEN, HIDDEN or THIN. Cutting a pixel tells whether it is outside the sensor.
    rows, colors, used
        (pixels,) each one's row of the (pixels, 6) colors, or 0 until it is read, and (1,) the
        last row in use. A row has brightness and two hues, and their change, all as logarithms.
    judged
        (lines,) their evidence in 16ths plus 64, or 0 until it is asked for.
    """

    windows: Array
    corners: Array
    knots: Array
    kinds: Array
    rows: Array
    colors: Array
    used: Array
    judged: Array


def unread_views(windows: Sequence[tuple[Array, Array]], knots: Array, kinds: Array) -> Views:
    """Gather each view's two windows of one size, its knots, and its (SIZE, SIZE) kinds."""
    sizes = np.array([now.shape[1::-1] for now, _ in windows])
    gathered = np.empty((len(windows), 2, *sizes.max(0)[::-1] + 1, 3), np.uint8)
    for own, pair, (width, height) in zip(gathered, windows, sizes, strict=True):
        own[0, :height, :width], own[1, :height, :width] = pair
    return Views(
        gathered,
        (sizes - 1).clip(0).astype(np.float32),
        np.fmax(knots, -1e6, dtype=np.float32),  # Those that have no place lie far outside.
        kinds.ravel(),
        np.zeros(kinds.size, np.uint32),
        np.empty((kinds.size, 6), np.float32),
        np.zeros(1, np.int64),
        np.zeros(kinds.size * ANGLES, np.int8),
    )


@kernel(fastmath=FINITE)
def cut(views: Views, view: int, pixels: Array) -> Array:
    """Return (N, 6) uint8 RGB of some pixels of one view, now and in the empty arena."""
    knots, images, kinds = views.knots[view], views.windows[view].ravel(), views.kinds
    right, bottom = views.corners[view, 0], views.corners[view, 1]
    # An unsigned index needs no check of its sign.
    line, area = np.uint64(3 * views.windows.shape[3]), np.uint64(len(images) // 2)
    rgb = np.empty((len(pixels), 6), np.uint8)
    for n in range(len(pixels)):
        row, column = pixels[n] // SIZE - view * SIZE, pixels[n] % SIZE
        x, y = _in_window(knots, row, column, 0), _in_window(knots, row, column, 1)
        if not (0 <= x <= right and 0 <= y <= bottom):
            kinds[pixels[n]] = HIDDEN
            x, y = min(max(x, single(0)), right), min(max(y, single(0)), bottom)
        j, across = divmod(np.int64(x * 256 + 0.5), 256)
        i, down = divmod(np.int64(y * 256 + 0.5), 256)
        for k in range(6):
            at = np.uint64(i) * line + np.uint64(3 * j + k % 3) + area * np.uint64(k // 3)
            after = at + np.uint64(3)
            upper = images[at] * (256 - across) + images[after] * across
            lower = images[at + line] * (256 - across) + images[after + line] * across
            rgb[n, k] = (upper * (256 - down) + lower * down + 2**15) >> 16
    return rgb


@inlined
def _in_window(knots: Array, row: int, column: int, axis: int) -> float:
    # In half pixels from the first knot, which lies half a spacing outside the crop.
    y, x = np.uint64(2 * row + 1 + KNOT_SPACING), np.uint64(2 * column + 1 + KNOT_SPACING)
    spacing, share = np.uint64(2 * KNOT_SPACING), single(0.5 / KNOT_SPACING)
    i, down = y // spacing, single(y % spacing) * share
    j, across = x // spacing, single(x % spacing) * share
    upper, lower = knots[i, j, axis], knots[i + _ONE, j, axis]
    upper += across * (knots[i, j + _ONE, axis] - upper)
    lower += across * (knots[i + _ONE, j + _ONE, axis] - lower)
    return upper + down * (lower - upper)


@kernel(fastmath=FINITE)
def contrasts(views: Views, view: int, lines: Array) -> Array:
    """Return how far some lines of one view stand out from their sides and the empty arena.

    It is nothing for an edge, for a line of the arena, or for one that only the arena has.
    """
    rows, colors, first = views.rows, views.colors, views.used[0] + 1
    new, count = np.empty(3 * len(lines), np.int64), 0
    across = np.empty((len(lines), 3), np.uint32)
    for n in range(len(lines)):
        for side in range(3):
            new[count] = pixel = lines[n] // ANGLES + (side - 1) * _TO_SIDE[lines[n] % ANGLES]
            row = rows[np.uint64(pixel)]
            across[n, side] = rows[np.uint64(pixel)] = row + (row == 0) * (first + count)
            count += row == 0
    rgb = cut(views, view, new[:count])
    for n in range(count):
        now, was = _color(rgb[n, 0], rgb[n, 1], rgb[n, 2]), _color(rgb[n, 3], rgb[n, 4], rgb[n, 5])
        for k in range(3):
            colors[first + n, k], colors[first + n, 3 + k] = now[k], now[k] - was[k]
    views.used[0] += count

    found = np.empty(len(lines), np.float32)
    for n in range(len(lines)):
        left, middle, right = across[n, 0], across[n, 1], across[n, 2]
        change = seen = both = to_left = to_right = single(1e-9)
        for k in range(3):
            own = colors[middle, 3 + k]
            a, b = own - colors[left, 3 + k], own - colors[right, 3 + k]
            ridge = colors[middle, k] - (colors[left, k] + colors[right, k]) * single(0.5)
            change, seen = change + own * own, seen + ridge * ridge
            both, to_left, to_right = both + a * b, to_left + a * a, to_right + b * b
        found[n] = min(both / np.sqrt(max(to_left, to_right)), np.sqrt(min(change, seen + seen)))
    return found


@inlined
def _color(red: int, green: int, blue: int) -> tuple[float, float, float]:
    """Return a pixel's brightness and two hues, as logarithms."""
    light = (LOGARITHM[red] + LOGARITHM[green] + LOGARITHM[blue]) * single(1 / 3)
    return light, _TINT * (LOGARITHM[red] - light), _TINT * (LOGARITHM[blue] - light)


@kernel(fastmath=FINITE)
def evidence(views: Views, view: int, noise: float, lines: Array) -> Array:
    """Return one view's evidence for lines. At a contrast of ``noise`` it is none either way.

    Line 0 stands for any that lies outside the crop.
    """
    judged, kinds, unseen = views.judged, views.kinds, np.int8(64.5 + 16 * OUT_OF_SIGHT)
    new, count = np.empty(len(lines), np.int64), 0
    judged[0] = unseen
    for line in lines:  # No CPU can predict which are new, so nothing branches on it.
        new[count], known = line, judged[np.uint64(line)]
        judged[np.uint64(line)] = known + (known == 0) * unseen
        count += (known == 0) & (kinds[np.uint64(line // ANGLES)] != HIDDEN)
    found = contrasts(views, view, new[:count])
    for n in range(count):
        kind = kinds[np.uint64(new[n] // ANGLES)]
        strength = np.log(single(max(found[n] / noise, 0.01)))
        strength = min(max(strength, _IN_MASK if kind == THIN else _MISS), HIT)
        judged[np.uint64(new[n])] = unseen if kind == HIDDEN else np.int8(64.5 + 16 * strength)
    told = np.empty(len(lines), np.float32)
    for n in range(len(lines)):
        told[n] = single(judged[np.uint64(lines[n])] - 64) * single(1 / 16)
    return told
