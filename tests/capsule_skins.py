"""Bodies of capsules, and points on them as the splat network would put its Gaussians."""

import numpy as np
from scipy.spatial.transform import Rotation

VOXEL_MM = 1.5
TRUNK, HEAD = ((-22, 0, 0), (12, 0, 0), 14), ((20, 0, 2), (32, 0, 2), 9)
TAIL_ROD, TETHER = ((-36, 0, -4), (-95, 25, -10), 2.2), ((28, 0, 8), (28, 0, 70), 1.5)


def depths(points, capsules):
    """How far each point lies inside each capsule, which is two ends and a radius."""
    found = []
    for start, stop, radius in capsules:
        axis, offsets = np.subtract(stop, start), points - start
        along = np.clip(offsets @ axis / (axis @ axis), 0, 1)
        found.append(radius - np.linalg.norm(offsets - along[:, None] * axis, axis=1))
    return np.array(found)


def on_skin(*capsules, voxel_mm=VOXEL_MM):
    """Points about a voxel apart and half a voxel under the skin, as the network puts them."""
    points = []
    for start, stop, radius in capsules:
        axis, radius = np.subtract(stop, start), radius - voxel_mm / 2
        length = np.linalg.norm(axis)
        count = int(2 * np.pi * radius * (length + 2 * radius) / voxel_mm**2)
        along = np.linspace(-radius, length + radius, count)
        ring = np.sqrt(np.maximum(radius**2 - (along - along.clip(0, length)) ** 2, 0))
        ring = ring * np.exp(1j * np.arange(count) * np.pi * (3 - np.sqrt(5)))
        turn = Rotation.align_vectors(axis, (0, 0, 1))[0]
        points.append(start + turn.apply(np.column_stack([ring.real, ring.imag, along])))
    points = np.vstack(points)
    return points[depths(points, capsules).max(0) < 0.51 * voxel_mm]
