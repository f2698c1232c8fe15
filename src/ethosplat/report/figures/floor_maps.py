"""Zones, paths and occupancy on the picture of the floor."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import shapely
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import AutoMinorLocator

from ethosplat.place.top_view import TopView
from ethosplat.place.whereabouts import Area, Whereabouts
from ethosplat.report.figures.plots import INK, STYLE, line_count, wrapped

KIND_COLORS = {"zone": "#0072b2", "object": "#d55e00", "wall": "#1d2530"}
Bounds = tuple[float, float, float, float]

_MARGIN = 0.3  # of the crop's extent, around the path and the zones
_FADED = 0.45  # the floor's opacity under a path or a map
_GAMMA = 0.5  # of the color scale. A resting place would otherwise drown all the rest.
_PANEL_IN = 3.6  # inches that a group's map takes
_PER_ROW = 3  # groups' maps
_JPEG = {"quality": 90, "subsampling": 0}  # which keeps thin colored lines
_TAG = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1.5}


def bounds_of(animal: Whereabouts) -> Bounds | None:
    """Return the part of the floor that holds a recording's path and its zones, if it has any."""
    corners = [np.reshape(area.geometry.bounds, (2, 2)) for area in animal.areas.values()]
    points = np.concatenate([animal.trail.position[animal.trail.seen], *corners])
    if not len(points):
        return None
    margin = _MARGIN * animal.extent_mm
    (left, bottom), (right, top) = points.min(0) - margin, points.max(0) + margin
    return left, right, bottom, top


@mpl.rc_context(STYLE)
def plot_floor(view: TopView, areas: Mapping[str, Area], path: Path) -> None:
    """Draw a whole floor with a grid, so that coordinates can be read off it."""
    figure = Figure(figsize=(9, 9))
    _draw_for_reading(figure.subplots(), view, areas)
    figure.savefig(path, dpi=100, bbox_inches="tight", pil_kwargs=_JPEG)


@mpl.rc_context(STYLE)
def plot_recording(
    animal: Whereabouts, view: TopView | None, seconds: xr.DataArray, path: Path
) -> None:
    """Draw a recording's own floor and zones, its path, and its occupancy."""
    # With its layout and its titles fixed, it is drawn only once, which counts among dozens.
    figure = Figure(figsize=(12, 4), layout="none")  # type: ignore[arg-type]
    bounds = bounds_of(animal)
    sides = {"left": 0.055, "right": 0.915, "bottom": 0.11, "top": 0.93, "wspace": 0.2}
    floor, way, stay = figure.subplots(1, 3, gridspec_kw=sides)
    _draw_for_reading(floor, view, animal.areas)
    for axes in (way, stay):
        _draw_floor(axes, view, animal.areas, bounds, _FADED)
    legs = animal.legs
    points = np.full((len(legs.first), 3, 2), np.nan)
    points[:, 0], points[:, 1] = animal.trail.position[legs.first], animal.trail.position[legs.last]
    way.plot(*points.reshape(-1, 2).T, color=INK, linewidth=0.7, solid_capstyle="round")
    for name, visits in animal.visits.items():
        if animal.areas[name].kind == "object":
            noses = animal.nose.position[visits.inside == 1]
            way.plot(*noses.T, ".", color=KIND_COLORS["object"], markersize=2)
    if seconds.size:
        image = _draw_map(stay, seconds, animal.cell_mm, seconds.values.max())
        figure.colorbar(image, figure.add_axes((0.93, 0.11, 0.01, 0.82)), label="seconds")
    for axes, title in zip((floor, way, stay), ("floor", "path", "occupancy"), strict=True):
        axes.set_title(title, size=10, y=1)
    way.set_ylabel("")
    stay.set_ylabel("")
    figure.savefig(path, pil_kwargs=_JPEG)


@mpl.rc_context(STYLE)
def plot_groups(
    maps: Mapping[str, xr.DataArray],
    cell_mm: float,
    view: TopView | None,
    areas: Mapping[str, Mapping[str, Area]],
    bounds: Sequence[Bounds],
    path: Path,
) -> None:
    """Draw each group's percentages of time on one color scale, with the group's ``areas``."""
    across, titles = min(len(maps), _PER_ROW), [wrapped(title, 40) for title in maps]
    down, height = -(-len(maps) // across), _PANEL_IN + 0.15 * line_count(titles)
    figure = Figure(figsize=(1 + _PANEL_IN * across, height * down))
    low, high = np.min(bounds, axis=0), np.max(bounds, axis=0)
    most = max(own.values.max() for own in maps.values())  # xarray's own may compile a kernel.
    for number, (group, shares) in enumerate(maps.items()):
        axes = figure.add_subplot(down, across, number + 1, title=titles[number])
        _draw_floor(axes, view, areas[group], (low[0], high[1], low[2], high[3]), _FADED)
        image = _draw_map(axes, shares, cell_mm, most)
    figure.colorbar(image, ax=figure.axes, label="time (%)", shrink=0.8 / down)
    figure.savefig(path)


def _draw_for_reading(axes: Axes, view: TopView | None, areas: Mapping[str, Area]) -> None:
    _draw_floor(axes, view, areas, view.bounds if view else None, 1)
    axes.grid(color="white", alpha=0.4, linewidth=0.5)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_minor_locator(AutoMinorLocator(5))
    for name, area in areas.items():
        for part in shapely.get_parts(area.geometry) if area.kind != "wall" else ():
            spot, color = part.representative_point(), KIND_COLORS[area.kind]
            # A name would hide an object, so it stands above.
            y, lift = (part.bounds[3], 9) if area.kind == "object" else (spot.y, 0)
            style: Any = {"xytext": (0, lift), "textcoords": "offset points", "bbox": _TAG}
            style |= {"ha": "center", "va": "center", "size": 8}
            axes.annotate(wrapped(name), (spot.x, y), color=color, **style)


def _draw_floor(
    axes: Axes,
    view: TopView | None,
    areas: Mapping[str, Area],
    bounds: Bounds | None,
    opacity: float,
) -> None:
    if view:
        axes.imshow(view.image, extent=view.bounds, alpha=opacity, interpolation="nearest")
    for area in areas.values():
        for ring in shapely.get_rings(shapely.get_parts(area.geometry)):
            # A white edge keeps the line visible on a dark floor.
            for color, width in (("white", 2.2), (KIND_COLORS[area.kind], 1.2)):
                axes.plot(*ring.xy, color=color, linewidth=width, zorder=3)
    axes.set(xlabel="floor x (mm)", ylabel="floor y (mm)", aspect="equal")
    if bounds:
        axes.axis(bounds)


def _draw_map(axes: Axes, values: xr.DataArray, cell_mm: float, most: float) -> AxesImage:
    edges = [values[axis][k].item() + cell_mm * (-0.5 - k) for axis in "xy" for k in (0, -1)]
    shown, norm = values.where(values > 0), PowerNorm(_GAMMA, 0, most)
    return axes.imshow(shown, "magma_r", norm, extent=tuple(edges), origin="lower", zorder=2)
