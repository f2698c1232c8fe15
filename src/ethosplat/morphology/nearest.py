"""Nearest neighbors between batches of point clouds, and the Chamfer distance."""

import numpy as np
import torch
from torch import Tensor

from ethosplat.jit import kernel

_MOST_POINTS = 1 << 12  # whose numbers fit the last bits of a distance in `_search`


def nearest_rows(queries: Tensor, clouds: Tensor) -> Tensor:
    """For (B, M, 3) queries, return the (B, M) numbers of the nearest of (B, N, 3) points."""
    if queries.device.type != "cpu" or clouds.shape[1] > _MOST_POINTS:
        return torch.cdist(queries.detach(), clouds.detach()).argmin(-1)
    arrays = (tensor.detach().float().contiguous().numpy() for tensor in (queries, clouds.mT))
    return torch.from_numpy(_search(*arrays))


def take(clouds: Tensor, rows: Tensor) -> Tensor:
    """Pick (B, M) rows of (B, N, 3) clouds."""
    return clouds.gather(1, rows[..., None].expand(-1, -1, 3))


def nearest_distances(queries: Tensor, clouds: Tensor) -> Tensor:
    """Return each query's (B, M) distance from its cloud, with gradients for both."""
    offsets = queries - take(clouds, nearest_rows(queries, clouds))
    return (offsets.square().sum(-1) + 1e-12).sqrt()


def chamfer(first: Tensor, second: Tensor) -> Tensor:
    """Return the (B,) mean distance from a point of either cloud to the other cloud."""
    return (nearest_distances(first, second).mean(1) + nearest_distances(second, first).mean(1)) / 2


@kernel(fastmath=True)
def _search(queries: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Put each point's number in the last bits of its squared distance, and take the least.

    Positive floats sort as their bits do, and a minimum of integers fills the vector lanes where
    an argmin would not. Distances within 0.03% of each other may be taken for equal.
    """
    found = np.empty(queries.shape[:2], np.int64)
    squares = np.empty(columns.shape[2], np.float32)
    bits, numbers = squares.view(np.int32), np.arange(len(squares)).astype(np.int32)
    for cloud in range(len(queries)):
        xs, ys, zs = columns[cloud, 0], columns[cloud, 1], columns[cloud, 2]
        for row in range(queries.shape[1]):
            x, y, z = queries[cloud, row, 0], queries[cloud, row, 1], queries[cloud, row, 2]
            for k in range(len(squares)):
                dx, dy, dz = xs[k] - x, ys[k] - y, zs[k] - z
                squares[k] = dx * dx + dy * dy + dz * dz
            least = np.int32(2**31 - 1)
            for k in range(len(squares)):
                least = min(least, np.int32(bits[k] & np.int32(-_MOST_POINTS) | numbers[k]))
            found[cloud, row] = least & (_MOST_POINTS - 1)
    return found
