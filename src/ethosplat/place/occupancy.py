"""How long an animal spends on each square of the floor."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from ethosplat.errors import InputError
from ethosplat.place.trail import Trail

_MOST_CELLS = 2000  # along a side, which makes a map of 32 MB


def occupancy_map(trail: Trail, cell_mm: float) -> xr.DataArray:
    """Return the seconds (y, x) in each cell that the trail spans, by the cells' centers in mm.

    Edges lie at multiples of ``cell_mm``, so that the maps of one rig line up.
    """
    cells = np.floor(trail.position[trail.seen] / cell_mm)
    low, high = (cells.min(0), cells.max(0) + 1) if len(cells) else np.zeros((2, 2))
    if (high - low).max() > _MOST_CELLS:
        raise InputError(
            f"Cells of {cell_mm:g} mm make a map of over {_MOST_CELLS} a side. Choose larger ones."
        )
    seconds = np.zeros((high - low).astype(int)[::-1])
    np.add.at(seconds, tuple((cells - low).astype(int).T[::-1]), trail.lasting_s[trail.seen])
    x, y = ((np.arange(*ends) + 0.5) * cell_mm for ends in zip(low, high, strict=True))
    about = {"units": "s", "cell_mm": cell_mm}
    return xr.DataArray(seconds, {"y": y, "x": x}, name="occupancy", attrs=about)


def mean_share(animals: Sequence[Sequence[xr.DataArray]], cell_mm: float) -> xr.DataArray:
    """Return each cell's percentage of the time, from each animal's maps. Animals weigh alike."""
    grid = {}
    for axis in "yx":
        centers = np.concatenate([own[axis] for maps in animals for own in maps])
        low, high = np.floor(np.array([centers.min(), centers.max()]) / cell_mm)
        grid[axis] = (np.arange(low, high + 1) + 0.5) * cell_mm
    pooled = [np.sum([own.reindex(grid, fill_value=0) for own in maps], 0) for maps in animals]
    return xr.DataArray(np.mean([100 * own / own.sum() for own in pooled], 0), grid)
