"""Gaussians along the traced tail, where the hull has lost it."""

import numpy as np

from ethosplat.splat.body import OPAQUE

_COUNT = 48  # along the whole tail
_RADII = (1.35, 0.6)  # voxels, at the base and at the tip
_COVERED = 2.0  # voxels from an opaque Gaussian, within which the tail is there already
_OPACITY = 0.95
_ACROSS = 0.62  # of the radius: the standard deviation at which overlapping Gaussians fill it


def add_tails(
    arrays: dict[str, np.ndarray], tails: np.ndarray, body_to_world: np.ndarray, voxel_mm: float
) -> None:
    """Put tails (B, K, 6) of world points and colors into the free slots of rows of splats.zarr.

    In a row without enough, they take the place of evenly chosen others.
    """
    for row in np.flatnonzero(np.isfinite(tails[:, 0, 0] + body_to_world[:, 0, 0])):
        tail, pose, own = tails[row], body_to_world[row], {k: v[row] for k, v in arrays.items()}
        places = np.linspace(0, len(tail) - 1, _COUNT)
        tail = np.column_stack([np.interp(places, range(len(tail)), value) for value in tail.T])
        points = (tail[:, :3] - pose[:3, 3]) @ pose[:3, :3]
        opacities = own["opacities"].astype(np.float32)
        opaque = own["means"].astype(np.float32)[opacities > OPAQUE]
        squares = (opaque**2).sum(1) - 2 * points.astype(np.float32) @ opaque.T
        nearest = squares.min(1, initial=np.inf) + (points**2).sum(1)
        missing = nearest > (_COVERED * voxel_mm) ** 2
        # The Gaussians next to a covered stretch join the tail to it.
        missing = np.convolve(missing, np.ones(5), "same") > 0
        count, used = missing.sum(), np.isfinite(opacities).sum()
        slots = used + np.arange(count)
        if used + count > len(opacities):
            slots = np.linspace(0, used - 1, count).astype(int)
        for name, values in _tube(points, tail[:, 3:], voxel_mm).items():
            own[name][slots] = values[missing]


def _tube(points: np.ndarray, colors: np.ndarray, voxel_mm: float) -> dict[str, np.ndarray]:
    along = np.gradient(points, axis=0)
    spacing = np.linalg.norm(along, axis=1).clip(1e-3)
    # A Gaussian is the same either way round, and the turn from z is singular for a downward axis.
    x, y, z = along.T / np.copysign(spacing, along[:, 2])
    across = _ACROSS * voxel_mm * np.linspace(*_RADII, len(points))
    return {
        "means": points,
        "quats": np.column_stack([1 + z, -y, x, 0 * z]) / np.sqrt(2 + 2 * z)[:, None],
        "scales": np.column_stack([across, across, spacing]),
        "opacities": np.full(len(points), _OPACITY),
        "colors": colors,
    }
