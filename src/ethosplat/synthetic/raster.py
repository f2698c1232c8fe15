"""A z-buffer triangle rasterizer, which shares only SIMD arithmetic with the splat renderer."""

import cv2
import numpy as np

from ethosplat.jit import inlined, kernel
from ethosplat.lanes import WIDTH, at_most, if_above, load, spread, store
from ethosplat.rig.camera import Camera

_SAMPLES = 3  # along each side of a pixel; odd, so that no pixel is exactly half covered
_TILE = 4  # samples along each side of the square that the lanes hold
_SLACK = 1e-4  # of a triangle's height, which closes cracks that rounding would open
_PLACES = np.array(np.divmod(np.arange(WIDTH), _TILE), np.float32)  # each lane's row and column

Box = tuple[slice, slice]


def bounding_box(pixels: np.ndarray, size: tuple[int, int]) -> Box:
    """Return the rows and columns of an image (width, height) that hold points (2, N)."""
    low = np.clip(np.floor(pixels.min(1)), 0, np.subtract(size, 1)).astype(int)
    high = np.clip(np.ceil(pixels.max(1)) + 1, low + 1, size).astype(int)
    return slice(low[1], high[1]), slice(low[0], high[0])


def draw_mesh(
    camera: Camera, vertices: np.ndarray, faces: np.ndarray, colors: np.ndarray
) -> tuple[Box, np.ndarray]:
    """Draw a closed mesh that lies in front of the camera, antialiased.

    The lens distorts vertices only, which is accurate while triangles are a few pixels wide.

    Parameters
    ----------
    vertices, faces, colors
        (V, 3) in the camera's world, (F, 3) counterclockwise, and (V, 3) from 0 to 255.

    Returns
    -------
    box, rgba
        The part of the image that the mesh touches, and its (h, w, 4) premultiplied uint8 pixels.
    """
    assert camera.size is not None
    local = (camera.rotation @ vertices.T + camera.translation[:, None]).astype(np.float32)
    pixels = np.empty((2, len(vertices)), np.float32)
    _project(local, camera.matrix, camera.distortion, pixels)
    rows, columns = box = bounding_box(pixels, camera.size)
    height, width = rows.stop - rows.start, columns.stop - columns.start
    pixels -= [[columns.start - 0.5], [rows.start - 0.5]]
    tiles = -(-height * _SAMPLES // _TILE), -(-width * _SAMPLES // _TILE)
    nearness, hits = np.zeros((*tiles, WIDTH), np.float32), np.empty((*tiles, 3, WIDTH), np.float32)
    _fill(pixels * _SAMPLES - 0.5, 1 / local[2], faces, nearness, hits)
    sums = np.zeros((tiles[0] * _TILE // _SAMPLES + 1, tiles[1] * _TILE // _SAMPLES + 1, 4), "u2")
    _shade(nearness, hits, faces, colors, sums)
    return box, cv2.convertScaleAbs(sums[:height, :width], alpha=1 / _SAMPLES**2)


@kernel(fastmath=True)
def _project(local: np.ndarray, matrix: np.ndarray, lens: np.ndarray, pixels: np.ndarray) -> None:
    k1, k2, p1, p2, k3 = lens[0], lens[1], lens[2], lens[3], lens[4]
    for i in range(local.shape[1]):
        x, y = local[0, i] / local[2, i], local[1, i] / local[2, i]
        r2 = x * x + y * y
        gain = 1 + r2 * (k1 + r2 * (k2 + r2 * k3))
        u = x * gain + 2 * p1 * x * y + p2 * (r2 + 2 * x * x)
        v = y * gain + 2 * p2 * x * y + p1 * (r2 + 2 * y * y)
        pixels[0, i] = matrix[0, 0] * u + matrix[0, 1] * v + matrix[0, 2]
        pixels[1, i] = matrix[1, 1] * v + matrix[1, 2]


@kernel(fastmath={"contract"})
def _fill(
    points: np.ndarray,
    inverse_depth: np.ndarray,
    faces: np.ndarray,
    nearness: np.ndarray,
    hits: np.ndarray,
) -> None:
    """Give each sample its nearest face, and the weights of that one's second and third corner."""
    # Unsigned indices spare numba its test for negative ones.
    for face in range(len(faces)):
        a, b, c = np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])
        ax, bx, cx = points[0, a], points[0, b], points[0, c]
        ay, by, cy = points[1, a], points[1, b], points[1, c]
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        if area >= 0:  # it faces away, since the image's y runs down
            continue
        left, right = np.ceil(min(ax, bx, cx)), np.floor(max(ax, bx, cx))
        top, bottom = np.ceil(min(ay, by, cy)), np.floor(max(ay, by, cy))
        scale = np.float32(1) / area
        rows = _tiles(top, bottom, nearness.shape[0])
        columns = _tiles(left, right, nearness.shape[1])
        for down in range(rows[0], rows[1]):
            for across in range(columns[0], columns[1]):
                row = load(_PLACES, (0, 0)) + down * _TILE
                column = load(_PLACES, (1, 0)) + across * _TILE
                x, y = column - ax, row - ay
                u = (x * (cy - ay) + y * (ax - cx)) * scale
                v = (x * (ay - by) + y * (bx - ax)) * scale
                w = 1 - (u + v)
                near = w * inverse_depth[a] + u * inverse_depth[b] + v * inverse_depth[c]
                boxed = at_most(column - left, right - column)
                boxed = at_most(boxed, at_most(row - top, bottom - row))
                near = if_above(-_SLACK, at_most(at_most(u, v), at_most(w, boxed)), 0, near)
                old = load(nearness, (down, across, 0))
                store(nearness, (down, across, 0), if_above(near, old, near, old))
                for k, new in enumerate((spread(face), u, v)):
                    place = down, across, k, 0
                    store(hits, place, if_above(near, old, new, load(hits, place)))


@inlined
def _tiles(first: float, last: float, count: int) -> tuple[int, int]:
    return max(int(first) // _TILE, 0), min(int(last) // _TILE + 1, count)


@kernel(fastmath=True)
def _shade(
    nearness: np.ndarray, hits: np.ndarray, faces: np.ndarray, colors: np.ndarray, sums: np.ndarray
) -> None:
    """Add the RGBA of each sample that a face covers to its pixel."""
    for down in range(nearness.shape[0]):
        for across in range(nearness.shape[1]):
            for lane in range(WIDTH):
                if nearness[down, across, lane] > 0:
                    face = np.uint32(hits[down, across, 0, lane])
                    u, v = hits[down, across, 1, lane], hits[down, across, 2, lane]
                    w = np.float32(1) - (u + v)
                    a, b = np.uint32(faces[face, 0]), np.uint32(faces[face, 1])
                    c = np.uint32(faces[face, 2])
                    row = np.uint32((down * _TILE + lane // _TILE) // _SAMPLES)
                    column = np.uint32((across * _TILE + lane % _TILE) // _SAMPLES)
                    sums[row, column, 3] += 255
                    for k in range(3):
                        color = w * colors[a, k] + u * colors[b, k] + v * colors[c, k]
                        sums[row, column, k] += np.int32(color) & 255
