"""Two groups' typical bodies, their outlines overlaid, and the map of where they differ."""

from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import CenteredNorm, to_rgb
from matplotlib.figure import Figure
from PIL import Image, ImageDraw
from scipy import ndimage

from ethosplat.compare.shape_difference import MARKED, ShapeDifference
from ethosplat.kinematics.tube import STATIONS
from ethosplat.report.figures.colors import GROUP_COLORS
from ethosplat.report.figures.plots import STYLE, wrapped
from ethosplat.report.figures.skin_views import (
    ABOVE,
    FRONT,
    LEFT,
    RIGHT,
    SOFT,
    View,
    closed,
    draw_skin,
    faces_of,
    finer,
    label_view,
    scale_bar,
)

_COLORS = GROUP_COLORS[:2]
_UNMARKED = 0.3  # of its color, that a place keeps if it is not marked
_LEAST_SCALE = 0.02  # of the body's length: the least that the colors span, so that noise is pale
_OUTLINE_PX = 400  # across the body, in the picture that its outline is traced on
_HEAD = int(0.66 * STATIONS)  # the station from which the front view's outline is drawn
_WIDTH_IN = 12
_STYLE: Any = STYLE | {"svg.fonttype": "none", "svg.hashsalt": "ethosplat"}
_VIEWS = (LEFT, RIGHT, ABOVE, FRONT)


@mpl.rc_context(_STYLE)
def plot_difference(found: ShapeDifference, title: str, path: Path) -> None:
    """Draw a row for the map, one for the outlines and one for each group, in four views."""
    middle = found.bodies.mean(0)
    extent = np.ptp(middle, axis=(0, 1)).max()
    seen = [view.of(found.bodies)[..., :2] for view in _VIEWS]
    spans = np.array([np.ptp(own, axis=(0, 1, 2)) for own in seen]) + 0.16 * extent
    height = max(spans[:, 1].max(), middle[..., 2].max() + 0.16 * extent)
    row_in = min(0.9 * _WIDTH_IN * height / spans[:, 0].sum(), 3)
    title = "\n".join(wrapped(line, 155) for line in title.splitlines())
    figure = Figure(figsize=(_WIDTH_IN, 4 * row_in + 1.4 + 0.2 * title.count("\n")))
    panels = figure.subplots(4, len(_VIEWS), width_ratios=spans[:, 0])
    figure.suptitle(title, size=10)

    scale = CenteredNorm(0, max(np.quantile(np.abs(found.outward_mm), 0.99), _LEAST_SCALE * extent))
    colors = ScalarMappable(scale, "RdBu_r")
    for view, column, own, span in zip(_VIEWS, panels.T, seen, spans, strict=True):
        _draw_map(column[0], view, found, colors)
        for body, color, axes in zip(found.bodies, _COLORS, column[2:], strict=True):
            _draw_outline(column[1], view.of(body[_HEAD * (view == FRONT) :]), color)
            draw_skin(axes, view.of(finer(body)), 0.45 + 0.55 * np.array(to_rgb(color)))
        across, up = (own.max((0, 1, 2)) + own.min((0, 1, 2))) / 2
        low = up - height / 2 if view == ABOVE else -0.1 * extent
        for axes in column:
            axes.set(xlim=across + span[0] * np.array([-0.5, 0.5]), ylim=(low, low + height))
            axes.set(aspect=1, xticks=[], yticks=[])
            axes.spines[:].set_visible(False)
            label_view(axes, view)
        column[0].set_title(view.title, size=9)
    panels[1, -1].set_title("front third", size=8, color=SOFT, pad=0)
    names = ("difference", "outlines", found.first, found.second)
    for axes, name, color in zip(panels[:, 0], names, ("black", "black", *_COLORS), strict=True):
        axes.set_ylabel(wrapped(name, 18), color=color, weight="bold")
    scale_bar(panels[-1, 0], extent)
    label = wrapped(
        f"mm by which the skin of {found.second} lies outside that of {found.first}", 90
    )
    figure.colorbar(
        colors, ax=panels[0], location="bottom", shrink=0.4, aspect=45, extend="both", label=label
    )
    figure.savefig(path, metadata={"Date": None} if path.suffix.lower() == ".svg" else None)


def _draw_map(axes: Axes, view: View, found: ShapeDifference, colors: ScalarMappable) -> None:
    """Color the mean body, fully and inside a dark line where it is marked."""
    marked = finer((found.place_p <= MARKED).astype(float)) > 0.5
    rgb = colors.to_rgba(finer(found.outward_mm))[..., :3]
    rgb = np.where(marked[..., None], rgb, _UNMARKED * rgb + (1 - _UNMARKED) * 0.88)
    rgb[marked & ~ndimage.minimum_filter(marked, 3, mode=("nearest", "wrap"))] = 0.15
    draw_skin(axes, view.of(finer(found.bodies.mean(0))), rgb)


def _draw_outline(axes: Axes, skin: np.ndarray, color: str) -> None:
    corners = faces_of(closed(skin))[..., :2].reshape(-1, 4, 2)
    pixel = np.ptp(corners, axis=(0, 1)).max() / _OUTLINE_PX
    low = corners.min((0, 1)) - 10 * pixel
    picture = Image.new("F", (_OUTLINE_PX + 20,) * 2)
    draw = ImageDraw.Draw(picture)
    for face in ((corners - low) / pixel).reshape(-1, 8).tolist():
        draw.polygon(face, fill=1)
    x, y = low[:, None] + pixel * (np.arange(picture.width) + 0.5)
    smooth = ndimage.gaussian_filter(np.asarray(picture), 2)
    axes.contour(x, y, smooth, [0.5], colors=color, linewidths=1.1)
