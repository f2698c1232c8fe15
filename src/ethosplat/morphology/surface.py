"""A body's surface, from points that lie on its skin.

The tail is cut off. It is often missing from a reconstruction, more so with some coats, and where
it is present it rules the low end of the spectrum.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ethosplat.splat.body import OPAQUE, filled
from ethosplat.store.arrays import Store

POINTS = 1024
MEASURES = ("body_volume_mm3", "body_length_mm", "body_width_mm")

_CELLS_PER_SIZE = 12  # along the cube root of the animal's volume
_FARTHEST_SIZES = 5  # from the center. What lies beyond is no part of the body.
_SMOOTHING = 5  # cells, wider than the tail and the legs
_REACH = 3  # cells around the trunk and head, within which points are kept
_MARGIN = _SMOOTHING // 2 + 1
_FEWEST_POINTS = 100  # that can enclose a body
_BLOCK = 224  # steps that are read at a time
_LEAST_SHARE = 0.1  # Of the usual volume, that the trunk and head must fill.
_GOLDEN = (np.sqrt(5) - 1) / 2


class Surface(NamedTuple):
    """One step's body.

    Attributes
    ----------
    points
        (`POINTS`, 3) in mm, along the body frame's axes and about the trunk's center. Any
        leading part of them covers the whole body.
    measures
        (3,) The values of `MEASURES`.
    fullness, cell_mm
        A grid that is above one half inside the trunk and head, and the side of its cells.
    """

    points: np.ndarray
    measures: np.ndarray
    fullness: np.ndarray
    cell_mm: float


def find_surface(points: np.ndarray, size_mm: float) -> Surface | None:
    """Trim (N, 3) points in the body frame to the body, or return None if they enclose none.

    ``size_mm`` is about the cube root of the animal's volume.
    """
    points = points[np.einsum("ni,ni->n", points, points) < (_FARTHEST_SIZES * size_mm) ** 2]
    if len(points) < _FEWEST_POINTS:
        return None
    cell_mm, columns = size_mm / _CELLS_PER_SIZE, np.ascontiguousarray(points.T, np.float32)
    corner = columns.min(1, keepdims=True) - _MARGIN * cell_mm
    cells = ((columns - corner) / cell_mm).astype(np.intp)
    shell = np.zeros(cells.max(1) + _MARGIN + 1, bool)
    shell[*cells] = True
    solid = filled(shell)
    fullness = ndimage.uniform_filter(solid.astype(np.float32), _SMOOTHING, mode="constant")
    pieces, _ = ndimage.label(fullness > 0.5)
    sizes = np.bincount(pieces[pieces > 0], minlength=1)
    if sizes.max() < _LEAST_SHARE * _CELLS_PER_SIZE**3:
        return None
    core = pieces == sizes.argmax()
    fullness[(pieces > 0) & ~core] = 0
    near = ndimage.maximum_filter(core, 2 * _REACH + 1)
    center = corner + (np.mean(np.nonzero(core), axis=1)[:, None] + 0.5) * cell_mm
    body = (columns[:, near[*cells]] - center).T
    # The skin passes through the middle of its cells, on average.
    volume = ((solid & near).sum() - (shell & near).sum() / 2) * cell_mm**3
    # A golden stride thins evenly, whatever the order's own period.
    chosen = body[(np.arange(POINTS) * _GOLDEN % 1 * len(body)).astype(int)].astype(np.float32)
    return Surface(chosen, np.array([volume, *_length_and_width(chosen)]), fullness, cell_mm)


def read_surfaces(
    splats: Store, size_mm: float, rows: slice | np.ndarray
) -> Iterator[Surface | None]:
    """Yield the surface of each of some rows of a recording's splats."""
    blocks: list[slice] | list[np.ndarray]
    if isinstance(rows, slice):
        blocks = [
            slice(k, min(k + _BLOCK, rows.stop)) for k in range(rows.start, rows.stop, _BLOCK)
        ]
    else:
        blocks = [rows[k : k + _BLOCK] for k in range(0, len(rows), _BLOCK)]
    for block in blocks:
        means, opacities = splats.read("means", block), splats.read("opacities", block)
        for centers, opacity in zip(means, opacities, strict=True):
            yield find_surface(centers[opacity > OPAQUE].astype(np.float32), size_mm)


def _length_and_width(points: np.ndarray) -> tuple[float, float]:
    """Measure along the long axis, and level across it. The outermost points do not count."""
    along = np.linalg.eigh(np.cov(points.T))[1][:, -1]
    across = np.array([0, 1, 0]) - along[1] * along
    spans = np.sort([points @ along, points @ across / max(np.linalg.norm(across), 1e-6)])
    return spans[0, -6] - spans[0, 5], spans[1, -51] - spans[1, 50]
