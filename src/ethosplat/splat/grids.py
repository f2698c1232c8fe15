"""Operations on the small 3D grids in which one step's body is measured.

SciPy's general forms give the same, and take several times as long on such grids.
"""

import numpy as np

from ethosplat.jit import kernel


def closed(grid: np.ndarray) -> np.ndarray:
    """Close the gaps of one cell in a boolean grid whose two outer layers are empty."""
    return eroded(_with_neighbors(grid, np.logical_or))


def eroded(grid: np.ndarray) -> np.ndarray:
    """Keep the cells whose six neighbors are set, in a boolean grid with an empty border."""
    return _with_neighbors(grid, np.logical_and)


def _with_neighbors(grid: np.ndarray, join: np.ufunc) -> np.ndarray:
    """Join each cell with its six neighbors. A line's ends meet only the empty border."""
    flat, joined = grid.ravel(), grid.flatten()
    for step in (1, grid.shape[2], grid[0].size):
        join(joined[step:], flat[:-step], joined[step:])
        join(joined[:-step], flat[step:], joined[:-step])
    return joined.reshape(grid.shape)


def blurred(grid: np.ndarray, spread: float, truncate: float) -> np.ndarray:
    """Blur a grid, with zeros around it, by a Gaussian that ends after ``truncate`` spreads."""
    x, y, z = grid.shape
    kernel = _blur_matrix(max(grid.shape), spread, truncate).astype(np.float32)
    values = grid.reshape(-1, z).astype(np.float32) @ kernel[:z, :z]
    values = kernel[:y, :y] @ values.reshape(x, y, z)
    return (kernel[:x, :x] @ values.reshape(x, -1)).reshape(grid.shape)


def _blur_matrix(count: int, spread: float, truncate: float) -> np.ndarray:
    """Return the (count, count) weights of such a blur along one axis."""
    reach, cells = int(truncate * spread + 0.5), np.arange(count)
    weights = np.exp(-0.5 * (np.arange(reach + 2) / spread) ** 2)
    weights[-1] = 0
    return (weights / (2 * weights.sum() - 1)).take(abs(cells[:, None] - cells), mode="clip")


def nearest(points: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (N, 3) points' distances from the nearest of some (M, 3) targets, and its row."""
    squares, rows = _nearest(*(np.array(own.T, np.float32, order="C") for own in (points, targets)))
    return np.sqrt(squares), rows


@kernel
def _nearest(points: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count = points.shape[1]
    squares, rows = np.full(count, np.inf, np.float32), np.zeros(count, np.int32)
    for row in range(targets.shape[1]):
        x, y, z = targets[0, row], targets[1, row], targets[2, row]
        for k in range(count):
            dx, dy, dz = points[0, k] - x, points[1, k] - y, points[2, k] - z
            square, least, best = dx * dx + dy * dy + dz * dz, squares[k], rows[k]
            rows[k], squares[k] = np.int32(row) if square < least else best, min(square, least)
    return squares, rows
