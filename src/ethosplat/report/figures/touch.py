"""Where on their own bodies animals are touched."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from scipy import ndimage

from ethosplat.kinematics.shapes import Shapes
from ethosplat.kinematics.tube import ANGLES, STATIONS, Tube
from ethosplat.project.plan import Recording
from ethosplat.report.figures.plots import STYLE, wrapped
from ethosplat.report.figures.skin_views import (
    ABOVE,
    LEFT,
    RIGHT,
    SOFT,
    View,
    draw_skin,
    finer,
    label_view,
    scale_bar,
)
from ethosplat.social.touch import touch_map

_BELOW = View("From below", (1, 0, 0), (0, -1, 0), ("tail", "head"))
_VIEWS = (LEFT, ABOVE, RIGHT, _BELOW)
_COLORS = LinearSegmentedColormap.from_list("touch", ["#f4f4f2", "#fdd26e", "#ec6a2c", "#96122b"])
_LONGEST = 0.5  # of the sampled steps, by their reach along the floor, which give the typical body
_WIDTH_IN = 12


@mpl.rc_context(STYLE)
def plot_touch(panels: Mapping[str, Sequence[Recording]], path: Path) -> None:
    """Draw for each title its recordings' typical body, colored by their mean `touch_map`."""
    rows = {title: found for title, own in panels.items() if (found := _mean_map(own))}
    if not rows:
        figure = Figure(figsize=(_WIDTH_IN / 2, 0.6))
        figure.text(0.5, 0.5, "No contact was seen with the spine known.", ha="center", color=SOFT)
        figure.savefig(path)
        return
    bodies = np.array([body for body, _ in rows.values()])
    extent = np.ptp(bodies, axis=(0, 1, 2)).max()
    width, height = 1.16 * extent, max(bodies[..., 2].max(), np.ptp(bodies[..., 1])) + 0.25 * extent
    row_in = min(0.23 * _WIDTH_IN * height / width, 3)
    figure = Figure(figsize=(_WIDTH_IN, len(rows) * row_in + 1))
    grid = figure.subplots(len(rows), len(_VIEWS), squeeze=False)
    colors = ScalarMappable(Normalize(0, max(share.max() for _, share in rows.values())), _COLORS)
    for row, (title, (body, share)) in zip(grid, rows.items(), strict=True):
        for axes, view in zip(row, _VIEWS, strict=True):
            seen = view.of(finer(body))
            draw_skin(axes, seen, colors.to_rgba(finer(share))[..., :3])
            middle = (seen[..., 0].max() + seen[..., 0].min()) / 2
            low = -0.1 * extent if view.up[2] else -height / 2
            axes.set(xlim=middle + width * np.array([-0.5, 0.5]), ylim=(low, low + height))
            axes.set(aspect=1, xticks=[], yticks=[])
            axes.spines[:].set_visible(False)
            label_view(axes, view)
        row[0].set_ylabel(wrapped(title, 18), weight="bold")
    for axes, view in zip(grid[0], _VIEWS, strict=True):
        axes.set_title(view.title, size=9)
    scale_bar(grid[-1, 0], extent)
    label = "% of the time in contact during which a partner touches this place"
    figure.colorbar(colors, ax=grid, location="bottom", shrink=0.4, aspect=45, label=label)
    figure.savefig(path)


def _mean_map(recordings: Sequence[Recording]) -> tuple[np.ndarray, np.ndarray] | None:
    """Return a skin in mm, and the percent at each of its places, if any animal has a map."""
    bodies, maps = [], []
    for own in recordings:
        shares = touch_map(own.open("social"), own.open("track").read("time_s"), own.fps)
        shapes = Shapes.load(own.project.shapes(own.name))
        if np.isfinite(shares).all() and len(shapes.rows):
            bodies.append(_typical_skin(shapes))
            maps.append(shares)
    if not maps:
        return None
    shares = np.mean(maps, axis=0)
    # A map's stations are stretches of the spine, and a tube's are points on it.
    along = (np.linspace(0, 1, STATIONS) * len(shares) - 0.5).clip(0, len(shares) - 1)
    places = np.meshgrid(along, np.arange(ANGLES) / ANGLES * shares.shape[1], indexing="ij")
    percent = 100 * ndimage.map_coordinates(shares, places, order=1, mode="grid-wrap")
    return np.mean(bodies, axis=0), percent


def _typical_skin(shapes: Shapes) -> np.ndarray:
    """Return the median body of the steps on which it is stretched out, made straight."""
    reach = shapes.midline[:, -1, 0] - shapes.midline[:, 0, 0]
    kept = reach >= np.quantile(reach, 1 - _LONGEST)
    midline, radii = (np.median(own[kept], axis=0) for own in (shapes.midline, shapes.radii))
    return Tube(midline * [1, 0, 1], radii.astype(float)).skin() * np.median(shapes.size_mm)
