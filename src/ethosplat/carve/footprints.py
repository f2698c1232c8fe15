"""What a whole block of voxels covers in a mask, so that most voxels are never projected.

Numba's cache watches only a kernel's own file: after an edit here, delete ``__pycache__``.
"""

import numpy as np

from ethosplat.carve.grid import NEAR
from ethosplat.jit import inlined, kernel
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND, UNSEEN

Array = np.ndarray

_ROUNDING_PX = 0.01


@inlined
def project(matrices: Array, view: int, x: float, y: float, z: float) -> tuple[float, float, float]:
    """Return a voxel's column and row in a view, and its depth in voxels."""
    m, a, b, c = matrices, np.float32(x), np.float32(y), np.float32(z)
    depth = m[view, 2, 0] * a + m[view, 2, 1] * b + m[view, 2, 2] * c + m[view, 2, 3]
    u = m[view, 0, 0] * a + m[view, 0, 1] * b + m[view, 0, 2] * c + m[view, 0, 3]
    v = m[view, 1, 0] * a + m[view, 1, 1] * b + m[view, 1, 2] * c + m[view, 1, 3]
    inverse = np.float32(1) / max(depth, np.float32(NEAR))
    return u * inverse, v * inverse, depth


@kernel(fastmath=True)
def project_all(
    matrices: Array, view: int, places: Array, size: tuple[int, int], pixels: Array, depths: Array
) -> None:
    """Fill in the flat pixels, or -1 outside an image's ``size``, and depths of (3, N) voxels."""
    height, width = size
    for i in range(places.shape[1]):
        u, v, depth = project(matrices, view, places[0, i], places[1, i], places[2, i])
        seen = (depth > NEAR) & (u >= 0) & (u < np.float32(width))
        seen &= (v >= 0) & (v < np.float32(height))
        pixels[i], depths[i] = np.int32(v) * width + np.int32(u) if seen else -1, depth


@inlined
def vote_at(flat: Array, view: int, pixel: int) -> int:
    """Look up one of `project_all`'s pixels in (views, pixels) masks."""
    return flat[view, np.uint64(pixel)] if pixel >= 0 else UNSEEN


@kernel
def summed_areas(masks: Array) -> Array:
    """Count the pixels above and left of each corner: background in the low half, animal above.

    A hidden pixel counts as the animal, whose bit it has.
    """
    views, height, width = masks.shape
    sums = np.zeros((views, height + 1, width + 1), np.int64)
    for view in range(views):
        for row in range(height):
            total = 0
            for column in range(width):
                value = masks[view, row, column]
                total += (value == BACKGROUND) + (np.int64(value & ANIMAL) << 32)
                sums[view, row + 1, column + 1] = sums[view, row, column + 1] + total
    return sums


@inlined
def footprint(
    sums: Array, matrices: Array, view: int, x: int, y: int, z: int, side: int
) -> tuple[int, int, int]:
    """Return the pixels in a block's bounding box, and how many are background and animal.

    A block that reaches behind the camera counts as one of each, which settles nothing.
    """
    height, width = sums.shape[1] - 1, sums.shape[2] - 1
    u0, v0, nearest = project(matrices, view, x, y, z)
    u1, v1, far = u0, v0, side - 1
    for k in range(1, 8):
        u, v, depth = project(
            matrices, view, x + far * (k >> 2), y + far * (k >> 1 & 1), z + far * (k & 1)
        )
        u0, u1, v0, v1 = min(u0, u), max(u1, u), min(v0, v), max(v1, v)
        nearest = min(nearest, depth)
    if nearest <= NEAR:
        return 2, 1, 1
    left, right = int(np.floor(u0 - _ROUNDING_PX)), int(np.floor(u1 + _ROUNDING_PX)) + 1
    top, bottom = int(np.floor(v0 - _ROUNDING_PX)), int(np.floor(v1 + _ROUNDING_PX)) + 1
    area = (right - left) * (bottom - top)
    left, right = min(max(left, 0), width), min(max(right, 0), width)
    top, bottom = min(max(top, 0), height), min(max(bottom, 0), height)
    total = sums[view, bottom, right] - sums[view, bottom, left]
    total -= sums[view, top, right] - sums[view, top, left]
    return area, total & 0xFFFFFFFF, total >> 32
