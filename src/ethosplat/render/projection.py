"""CPU kernels that turn 3D Gaussians into 2D footprints, and their gradients.

A set's visible Gaussians are first packed into a table with one row per quantity, so that
projection can work on sixteen of them at once.
"""

import math

import numpy as np

from ethosplat.jit import kernel
from ethosplat.lanes import WIDTH, Lanes, at_least, at_most, if_above, lanewise, load, sqrt, store
from ethosplat.render.gaussians import BLUR, MARGIN, MIN_ALPHA, NEAR

# Rows of a table.
OPACITY = 0
COLOR = 1
MEAN = 4
COVARIANCE = 7  # xx, xy, xz, yy, yz, zz
REACH = 13  # standard deviations from its center, at which a Gaussian's alpha is MIN_ALPHA
TABLE_ROWS = 14
# Rows of one view's footprints, in pixels. The box is empty or NaN for one that is not drawn.
U, V = range(2)
CONIC = 2  # the inverse covariance: xx, xy, yy
DEPTH, LEFT, RIGHT, TOP, BOTTOM, FOOTPRINT_ROWS = range(5, 11)
# The gradient of a view has the rows before DEPTH, and then those of the table before MEAN.
APPEARANCE = DEPTH
GRADIENT_ROWS = DEPTH + MEAN

Fields = tuple[np.ndarray, ...]
Triple = tuple[Lanes, Lanes, Lanes]


@lanewise
def _dot(a: Triple, b: Triple) -> Lanes:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@lanewise
def _mix(s: Lanes, a: Triple, t: Lanes, b: Triple) -> Triple:
    return s * a[0] + t * b[0], s * a[1] + t * b[1], s * a[2] + t * b[2]


@lanewise
def _rotation(quats: np.ndarray, slot: int) -> tuple:
    """Return a rotation's columns, its unit quaternion, and one over the given one's length."""
    w, x, y, z = quats[slot, 0], quats[slot, 1], quats[slot, 2], quats[slot, 3]
    shrink = 1 / max(math.sqrt(w * w + x * x + y * y + z * z), 1e-12)
    w, x, y, z = w * shrink, x * shrink, y * shrink, z * shrink
    columns = (
        (1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y)),
        (2 * (x * y - w * z), 1 - 2 * (x * x + z * z), 2 * (y * z + w * x)),
        (2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)),
    )
    return columns, (w, x, y, z), shrink


@lanewise
def _times_symmetric(m: tuple, a: Triple) -> Triple:
    return _dot((m[0], m[1], m[2]), a), _dot((m[1], m[3], m[4]), a), _dot((m[2], m[4], m[5]), a)


@kernel
def pack(fields: Fields, slots: np.ndarray, table: np.ndarray) -> None:
    """Write one set's Gaussians at ``slots`` into the leading columns of its table."""
    means, quats, scales, opacities, colors = fields
    for i, slot in enumerate(slots):
        table[OPACITY, i] = opacities[slot]
        table[REACH, i] = math.sqrt(2 * math.log(opacities[slot] / MIN_ALPHA))
        (a, b, c), _, _ = _rotation(quats, slot)
        variances = scales[slot, 0] ** 2, scales[slot, 1] ** 2, scales[slot, 2] ** 2
        row = COVARIANCE
        for j in range(3):
            table[MEAN + j, i], table[COLOR + j, i] = means[slot, j], colors[slot, j]
            for k in range(j, 3):
                table[row, i] = _dot(variances, (a[j] * a[k], b[j] * b[k], c[j] * c[k]))
                row += 1


@kernel
def pack_backward(fields: Fields, slots: np.ndarray, g: np.ndarray, out: Fields) -> None:
    """Carry a table's gradient ``g`` to the fields. Its covariance rows are a symmetric matrix."""
    quats, scales = fields[1], fields[2]
    g_means, g_quats, g_scales, g_opacities, g_colors = out
    for i, slot in enumerate(slots):
        g_opacities[slot] = g[OPACITY, i]
        k = COVARIANCE
        g_covariance = g[k, i], g[k + 1, i], g[k + 2, i], g[k + 3, i], g[k + 4, i], g[k + 5, i]
        axes, (w, x, y, z), shrink = _rotation(quats, slot)
        # The torque about the world's axes, which a change of the quaternion then picks up.
        tx = ty = tz = 0.0
        for j in range(3):
            g_means[slot, j], g_colors[slot, j] = g[MEAN + j, i], g[COLOR + j, i]
            axis, scale = axes[j], scales[slot, j]
            pull = _times_symmetric(g_covariance, axis)
            g_scales[slot, j] = 2 * scale * _dot(axis, pull)
            weight = 4 * scale * scale * shrink
            tx += weight * (axis[1] * pull[2] - axis[2] * pull[1])
            ty += weight * (axis[2] * pull[0] - axis[0] * pull[2])
            tz += weight * (axis[0] * pull[1] - axis[1] * pull[0])
        g_quats[slot, 0] = -tx * x - ty * y - tz * z
        g_quats[slot, 1] = tx * w + ty * z - tz * y
        g_quats[slot, 2] = ty * w + tz * x - tx * z
        g_quats[slot, 3] = tz * w + tx * y - ty * x


@lanewise
def _camera(viewmat: np.ndarray, intrinsics: np.ndarray) -> tuple:
    """Return the rows that take a world point to (u z, v z, z), each as a direction and offset."""
    x = viewmat[0, 0], viewmat[0, 1], viewmat[0, 2]
    y = viewmat[1, 0], viewmat[1, 1], viewmat[1, 2]
    z = viewmat[2, 0], viewmat[2, 1], viewmat[2, 2]
    fx, fy, cx, cy = intrinsics[0, 0], intrinsics[1, 1], intrinsics[0, 2], intrinsics[1, 2]
    return (
        (_mix(fx, x, cx, z), fx * viewmat[0, 3] + cx * viewmat[2, 3]),
        (_mix(fy, y, cy, z), fy * viewmat[1, 3] + cy * viewmat[2, 3]),
        (z, viewmat[2, 3]),
    )


@lanewise
def _axis(row: tuple, forward: Triple, mean: Triple, m: tuple, near: Lanes, size: int) -> tuple:
    """Return a pixel coordinate, it held to the margin, its Jacobian, and ``m`` times that."""
    pixel = (_dot(row[0], mean) + row[1]) * near
    held = at_most(at_least(pixel, -MARGIN * size), (1 + MARGIN) * size)
    jacobian = _mix(near, row[0], 0.0 - near * held, forward)
    return pixel, held, jacobian, _times_symmetric(m, jacobian)


@lanewise
def _linearize(table: np.ndarray, i: int, camera: tuple, width: int, height: int) -> tuple:
    """Return depth, its inverse, and both pixel axes, for sixteen Gaussians from ``i`` on."""
    mean = load(table, (MEAN, i)), load(table, (MEAN + 1, i)), load(table, (MEAN + 2, i))
    k = COVARIANCE
    m = load(table, (k, i)), load(table, (k + 1, i)), load(table, (k + 2, i))
    n = load(table, (k + 3, i)), load(table, (k + 4, i)), load(table, (k + 5, i))
    covariance = m[0], m[1], m[2], n[0], n[1], n[2]
    forward, offset = camera[2]
    depth = _dot(forward, mean) + offset
    near = if_above(depth, NEAR, 1.0 / depth, 0.0)
    across = _axis(camera[0], forward, mean, covariance, near, width)
    return depth, near, across, _axis(camera[1], forward, mean, covariance, near, height)


@lanewise
def _conic(across: tuple, down: tuple) -> tuple:
    """Return the footprint's inverse covariance, its two variances and its determinant."""
    xx, yy = _dot(across[2], across[3]) + BLUR, _dot(down[2], down[3]) + BLUR
    xy = _dot(across[2], down[3])
    determinant = xx * yy - xy * xy
    inverse = if_above(determinant, 0.0, 1.0 / determinant, 0.0)
    return (yy * inverse, 0.0 - xy * inverse, xx * inverse), xx, yy, determinant


@kernel
def project(
    table: np.ndarray,
    count: int,
    viewmat: np.ndarray,
    intrinsics: np.ndarray,
    width: int,
    height: int,
) -> np.ndarray:
    """Return the footprints of a table's first ``count`` Gaussians in one view."""
    out = np.empty((FOOTPRINT_ROWS, table.shape[1]), np.float32)
    camera = _camera(viewmat, intrinsics)
    for i in range(0, count, WIDTH):
        depth, near, across, down = _linearize(table, i, camera, width, height)
        conic, xx, yy, determinant = _conic(across, down)
        reach = if_above(near * determinant, 0.0, load(table, (REACH, i)), np.nan)
        u, v, wide, tall = across[0], down[0], reach * sqrt(xx), reach * sqrt(yy)
        store(out, (U, i), u)
        store(out, (V, i), v)
        for j in range(3):
            store(out, (CONIC + j, i), conic[j])
        store(out, (DEPTH, i), depth)
        # Rounded down, these are the first and last pixels whose centers lie within reach.
        store(out, (LEFT, i), at_least(u - wide + 0.5, 0.0))
        store(out, (RIGHT, i), at_most(u + wide - 0.5, width - 0.5))
        store(out, (TOP, i), at_least(v - tall + 0.5, 0.0))
        store(out, (BOTTOM, i), at_most(v + tall - 0.5, height - 0.5))
    return out


@lanewise
def _add(array: np.ndarray, row: int, i: int, value: Lanes) -> None:
    store(array, (row, i), load(array, (row, i)) + value)


@kernel
def project_backward(
    table: np.ndarray,
    count: int,
    viewmat: np.ndarray,
    intrinsics: np.ndarray,
    width: int,
    height: int,
    g: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add what one view's gradient ``g`` means for the table to the table's gradient ``out``."""
    camera = _camera(viewmat, intrinsics)
    forward = camera[2][0]
    for i in range(0, count, WIDTH):
        for j in range(MEAN):
            _add(out, j, i, load(g, (APPEARANCE + j, i)))
        _, near, across, down = _linearize(table, i, camera, width, height)
        (a, b, c), _, _, _ = _conic(across, down)
        g_conic = load(g, (CONIC, i)), load(g, (CONIC + 1, i)), load(g, (CONIC + 2, i))
        g_xx = 0.0 - _dot(g_conic, (a * a, a * b, b * b))
        g_xy = 0.0 - _dot(g_conic, (a * b, 0.5 * (a * c + b * b), b * c))
        g_yy = 0.0 - _dot(g_conic, (b * b, b * c, c * c))
        p, q = _mix(g_xx, across[2], g_xy, down[2]), _mix(g_xy, across[2], g_yy, down[2])
        row = COVARIANCE
        for j in range(3):
            for k in range(j, 3):
                _add(out, row, i, across[2][j] * p[k] + down[2][j] * q[k])
                row += 1
        g_u, g_depth_u = _axis_backward(across, down, g_xx, g_xy, load(g, (U, i)), forward, near)
        g_v, g_depth_v = _axis_backward(down, across, g_yy, g_xy, load(g, (V, i)), forward, near)
        for j in range(3):
            rows = camera[0][0][j], camera[1][0][j], forward[j]
            _add(out, MEAN + j, i, _dot(rows, (g_u, g_v, g_depth_u + g_depth_v)))


@lanewise
def _axis_backward(
    own: tuple,
    other: tuple,
    g_variance: Lanes,
    g_cross: Lanes,
    g_pixel: Lanes,
    forward: Triple,
    near: Lanes,
) -> tuple[Lanes, Lanes]:
    """Return the gradients of (pixel coordinate x depth) and of depth, through one axis."""
    pixel, held, jacobian, _ = own
    g_jacobian = _mix(2.0 * g_variance, own[3], 2.0 * g_cross, other[3])
    excess = pixel - held
    g_pixel -= if_above(excess * excess, 0.0, 0.0, near * _dot(g_jacobian, forward))
    return g_pixel * near, 0.0 - near * (g_pixel * pixel + _dot(g_jacobian, jacobian))
