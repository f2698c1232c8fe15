"""A z-buffer triangle rasterizer, which shares no code with the splat renderer."""

import cv2
import numpy as np
from numba import njit

from ethosplat.rig.camera import Camera

_SAMPLES = 3  # along each side of a pixel; odd, so that no pixel is exactly half covered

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
    samples = np.zeros((height * _SAMPLES, width * _SAMPLES, 4), np.uint8)
    nearness = np.zeros(samples.shape[:2], np.float32)
    _fill(pixels * _SAMPLES - 0.5, 1 / local[2], faces, colors, nearness, samples)
    return box, cv2.resize(samples, (width, height), interpolation=cv2.INTER_AREA)


@njit(cache=True, fastmath=True, error_model="numpy")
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


@njit(cache=True, fastmath=True, error_model="numpy")
def _fill(
    points: np.ndarray,
    inverse_depth: np.ndarray,
    faces: np.ndarray,
    colors: np.ndarray,
    nearness: np.ndarray,
    image: np.ndarray,
) -> None:
    # Unsigned indices spare numba its test for negative ones.
    height, width = nearness.shape
    for face in range(len(faces)):
        a, b, c = np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])
        ax, bx, cx = points[0, a], points[0, b], points[0, c]
        ay, by, cy = points[1, a], points[1, b], points[1, c]
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        if area >= 0:  # it faces away, since the image's y runs down
            continue
        ux, uy, vx, vy = (cy - ay) / area, (ax - cx) / area, (ay - by) / area, (bx - ax) / area
        left, right = _span(min(ax, bx, cx), max(ax, bx, cx), width)
        top, bottom = _span(min(ay, by, cy), max(ay, by, cy), height)
        for row in range(top, bottom):
            for column in range(left, right):
                x, y = np.float32(column) - ax, np.float32(row) - ay
                u, v = x * ux + y * uy, x * vx + y * vy
                w = np.float32(1) - u - v
                if min(u, v, w) < -1e-4:  # the slack closes cracks that rounding would open
                    continue
                near = w * inverse_depth[a] + u * inverse_depth[b] + v * inverse_depth[c]
                if near > nearness[row, column]:
                    nearness[row, column] = near
                    image[row, column, 3] = 255
                    for k in range(3):
                        color = w * colors[a, k] + u * colors[b, k] + v * colors[c, k]
                        image[row, column, k] = np.int32(color)


@njit(inline="always")
def _span(low: float, high: float, size: int) -> tuple[np.uint32, np.uint32]:
    return np.uint32(max(np.ceil(low), 0)), np.uint32(min(max(np.floor(high) + 1, 0), size))
