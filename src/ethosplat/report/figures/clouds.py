"""Point clouds as shaded bodies, side by side and to one scale."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from ethosplat.report.figures.plots import STYLE

# Rows: to the right, away from the viewer, and up. The animal faces right, a little below us.
_VIEW = Rotation.from_euler("zx", [-15, 12], degrees=True).as_matrix()
_LAMP = np.array([0.3, -0.6, 0.74])
_DARK = np.array([0.1, 0.22, 0.34])
_LIGHT = np.array([0.72, 0.85, 0.95])
_INCHES = 12  # the figure's width
_NEIGHBORS = 14  # points that a normal is fitted to


@mpl.rc_context(STYLE)
def plot_clouds(
    grid: np.ndarray,
    size_mm: float,
    path: Path,
    rows: Sequence[str] = (),
    columns: Sequence[str] = (),
) -> None:
    """Draw (rows, columns, points, 3) bodies of about ``size_mm``, with names if there are any."""
    seen, (down, across) = grid @ _VIEW.T, grid.shape[:2]
    low, high = seen.min((0, 1, 2)) - 0.15 * size_mm, seen.max((0, 1, 2)) + 0.15 * size_mm
    width, _, height = high - low
    figure = Figure(figsize=(_INCHES, 0.3 + (_INCHES - 1) * height * down / width / max(across, 4)))
    panels = figure.subplots(down, across, squeeze=False)
    for place, axes in np.ndenumerate(panels):
        points = seen[place][np.argsort(-seen[place][:, 1])]
        side = 5.2 * size_mm / np.sqrt(len(points))
        discs = EllipseCollection(
            side, side, 0, units="xy", offsets=points[:, ::2], offset_transform=axes.transData
        )
        discs.set_facecolor(_DARK + _brightness(points)[:, None] * (_LIGHT - _DARK))
        axes.add_collection(discs)
        axes.set(xlim=(low[0], high[0]), ylim=(low[2], high[2]), aspect=1, xticks=[], yticks=[])
        axes.spines[:].set_visible(False)
    for axes, name in zip(panels[:, 0], rows, strict=False):
        axes.set_ylabel(name)
    for axes, name in zip(panels[0], columns, strict=False):
        axes.set_title(name, size=9)
    figure.savefig(path, dpi=100)


def _brightness(points: np.ndarray) -> np.ndarray:
    """Light each point by the plane through its neighbors, taken to face the viewer."""
    near = points[KDTree(points).query(points, _NEIGHBORS)[1]]
    near -= near.mean(1, keepdims=True)
    normals = np.linalg.eigh(near.mT @ near)[1][..., 0]
    return (-np.sign(normals[:, 1]) * (normals @ _LAMP) * 0.65 + 0.35).clip(0, 1)
