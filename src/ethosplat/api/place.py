"""Where a recording's animal went, by the zones that ``config/zones.csv`` holds now."""

import math
from os import PathLike
from pathlib import Path

import pandas as pd
import xarray as xr

from ethosplat.errors import InputError
from ethosplat.place.occupancy import occupancy_map
from ethosplat.place.whereabouts import Whereabouts
from ethosplat.project.paths import Project
from ethosplat.project.plan import Recording
from ethosplat.project.sheet import read_sheet
from ethosplat.project.zone_file import check_zones


def visits(recording: str | PathLike[str]) -> pd.DataFrame:
    """List the visits to zones and the bouts at objects of the folder ``results/RECORDING``."""
    return _whereabouts(recording).visit_table()


def in_zones(recording: str | PathLike[str]) -> xr.DataArray:
    """Tell at which steps the animal of the folder ``results/RECORDING`` is in each zone.

    Returns
    -------
    inside
        (step, zone) 1 if it is in the zone, investigates the object or is near the wall, 0 if
        not, and NaN if that is unknown.
    """
    animal = _whereabouts(recording)
    table = pd.DataFrame(animal.inside, animal.steps, dtype=float)
    inside = xr.DataArray(table, dims=("step", "zone"), name="in_zones")
    return inside.assign_coords(time_s=("step", animal.trail.time_s))


def occupancy(recording: str | PathLike[str], cell_mm: float | None = None) -> xr.DataArray:
    """Map the time that the animal of the folder ``results/RECORDING`` spends on the floor.

    Returns
    -------
    seconds
        (y, x), by the cells' centers in millimeters of the floor frame. By default, a mouse's
        cells are 10 mm wide.
    """
    if cell_mm is not None and not 0 < cell_mm < math.inf:
        raise InputError(f"`cell_mm` is {cell_mm}. Give a positive number.")
    animal = Whereabouts(_load(recording), [])
    return occupancy_map(animal.trail, cell_mm or animal.cell_mm)


def _load(recording: str | PathLike[str]) -> Recording:
    folder = Path(recording).absolute()
    # A link to a recording's folder belongs to the project that holds the link, if one does.
    for own in (folder, folder.resolve()):
        if own.parent == (project := Project(own.parent.parent)).results:
            return Recording.load(project, own.name)
    raise InputError(f"{recording} is in no project. Give a folder such as results/RECORDING.")


def _whereabouts(recording: str | PathLike[str]) -> Whereabouts:
    own = _load(recording)
    rigs = {entry.name: entry.rig for entry in read_sheet(own.project.sheet)[0]}
    zones, problems = check_zones(own.project, set(rigs.values()), rigs)
    if problems:
        raise InputError("\n".join(problems))
    animal = Whereabouts(own, zones)
    if animal.displaced:
        raise InputError(animal.displacement())
    return animal
