"""Two groups' typical bodies, their outlines overlaid, and the map of where they differ."""

from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import CenteredNorm, to_rgb
from matplotlib.figure import Figure
from PIL import Image, ImageDraw
from scipy import ndimage

from ethosplat.compare.shape_difference import MARKED, ShapeDifference
from ethosplat.kinematics.tube import STATIONS, unit
from ethosplat.report.figures.colors import GROUP_COLORS
from ethosplat.report.figures.plots import STYLE, wrapped

_COLORS = GROUP_COLORS[:2]
_SOFT = "#5b6674"
_FINER = 3  # faces drawn between two places of the skin
_DOME = np.radians([20, 40, 65, 90])  # the latitudes of the rings that close an end of the tube
_DOME_HEIGHT = 0.35  # of its radius
_LAMP = np.array([-0.3, 0.5, 0.81])  # in a view: to the right, up, and toward the viewer
_UNMARKED = 0.3  # of its color, that a place keeps if it is not marked
_LEAST_SCALE = 0.02  # of the body's length: the least that the colors span, so that noise is pale
_OUTLINE_PX = 400  # across the body, in the picture that its outline is traced on
_HEAD = int(0.66 * STATIONS)  # the station from which the front view's outline is drawn
_WIDTH_IN = 12
_STYLE: Any = STYLE | {"svg.fonttype": "none", "svg.hashsalt": "ethosplat"}


class _View(NamedTuple):
    """A title, the body's directions to the right and up, and what lies at the left and right."""

    title: str
    right: tuple[int, int, int]
    up: tuple[int, int, int]
    ends: tuple[str, str]

    def of(self, points: np.ndarray) -> np.ndarray:
        """Turn (..., 3) into right, up, and toward the viewer."""
        return points @ np.transpose([self.right, self.up, np.cross(self.right, self.up)])


_LEFT = _View("From the left", (-1, 0, 0), (0, 0, 1), ("head", "tail"))
_RIGHT = _View("From the right", (1, 0, 0), (0, 0, 1), ("tail", "head"))
_ABOVE = _View("From above", (1, 0, 0), (0, 1, 0), ("tail", "head"))
_FRONT = _View("From the front", (0, 1, 0), (0, 0, 1), ("right", "left"))
_VIEWS = (_LEFT, _RIGHT, _ABOVE, _FRONT)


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
            _draw_outline(column[1], view.of(body[_HEAD * (view == _FRONT) :]), color)
            _draw_skin(axes, view.of(_finer(body)), 0.45 + 0.55 * np.array(to_rgb(color)))
        across, up = (own.max((0, 1, 2)) + own.min((0, 1, 2))) / 2
        low = up - height / 2 if view == _ABOVE else -0.1 * extent
        for axes in column:
            axes.set(xlim=across + span[0] * np.array([-0.5, 0.5]), ylim=(low, low + height))
            axes.set(aspect=1, xticks=[], yticks=[])
            axes.spines[:].set_visible(False)
            _label(axes, view)
        column[0].set_title(view.title, size=9)
    panels[1, -1].set_title("front third", size=8, color=_SOFT, pad=0)
    names = ("difference", "outlines", found.first, found.second)
    for axes, name, color in zip(panels[:, 0], names, ("black", "black", *_COLORS), strict=True):
        axes.set_ylabel(wrapped(name, 18), color=color, weight="bold")
    _scale_bar(panels[-1, 0], extent)
    label = wrapped(
        f"mm by which the skin of {found.second} lies outside that of {found.first}", 90
    )
    figure.colorbar(
        colors, ax=panels[0], location="bottom", shrink=0.4, aspect=45, extend="both", label=label
    )
    figure.savefig(path, metadata={"Date": None} if path.suffix.lower() == ".svg" else None)


def _label(axes: Axes, view: _View) -> None:
    words: dict[str, Any] = {"transform": axes.transAxes, "size": 8, "color": _SOFT}
    axes.text(0.02, 0.02, view.ends[0], **words)
    axes.text(0.98, 0.02, view.ends[1], ha="right", **words)
    if view == _ABOVE:
        axes.text(0.5, 0.98, "left", ha="center", va="top", **words)
        axes.text(0.5, 0.02, "right", ha="center", **words)
    else:
        axes.axhline(0, 0.02, 0.98, color="#c3cad3", linewidth=0.8, zorder=0)


def _scale_bar(axes: Axes, extent: float) -> None:
    length = 10.0 ** np.floor(np.log10(extent / 2))
    middle, low = np.mean(axes.get_xlim()), -0.03 * extent
    axes.plot([middle - length, middle], [low, low], color="black", solid_capstyle="butt")
    axes.text(float(middle), low, f" {length:g} mm", size=8, va="center")


def _draw_map(axes: Axes, view: _View, found: ShapeDifference, colors: ScalarMappable) -> None:
    """Color the mean body, fully and inside a dark line where it is marked."""
    marked = _finer((found.place_p <= MARKED).astype(float)) > 0.5
    rgb = colors.to_rgba(_finer(found.outward_mm))[..., :3]
    rgb = np.where(marked[..., None], rgb, _UNMARKED * rgb + (1 - _UNMARKED) * 0.88)
    rgb[marked & ~ndimage.minimum_filter(marked, 3, mode=("nearest", "wrap"))] = 0.15
    _draw_skin(axes, view.of(_finer(found.bodies.mean(0))), rgb)


def _finer(values: np.ndarray) -> np.ndarray:
    """Interpolate (STATIONS, ANGLES, ...) smoothly along the body and around it."""
    along = np.linspace(0, len(values) - 1, _FINER * (len(values) - 1) + 1)
    around = np.arange(_FINER * values.shape[1]) / _FINER
    places = np.meshgrid(along, around, indexing="ij")
    planes = np.moveaxis(values.reshape(*values.shape[:2], -1), -1, 0)
    finer = [ndimage.map_coordinates(own, places, order=1, mode="grid-wrap") for own in planes]
    smooth = ndimage.gaussian_filter(finer, 1, mode=("nearest", "wrap"), axes=(1, 2))
    return np.moveaxis(smooth, 0, -1).reshape(len(along), len(around), *values.shape[2:])


def _faces(skin: np.ndarray) -> np.ndarray:
    """Return the (stations - 1, angles, 4, 3) corners of a skin's faces."""
    onward = np.roll(skin, -1, 1)
    return np.stack([skin[:-1], skin[1:], onward[1:], onward[:-1]], axis=2)


def _closed(skin: np.ndarray) -> np.ndarray:
    """Add a low dome to each end of a skin, of as many stations as `_DOME` has."""
    domes = []
    for ring, inner in (skin[[0, 1]], skin[[-1, -2]]):
        center = ring.mean(0)
        top = (
            _DOME_HEIGHT
            * np.linalg.norm(ring - center, axis=1).mean()
            * unit(center - inner.mean(0))
        )
        domes.append([center + np.cos(a) * (ring - center) + np.sin(a) * top for a in _DOME])
    return np.concatenate([domes[0][::-1], skin, domes[1]])


def _draw_skin(axes: Axes, skin: np.ndarray, rgb: np.ndarray) -> None:
    """Paint the faces that look at the viewer, from back to front."""
    faces = _faces(_closed(skin))
    outward = unit(np.cross(faces[:, :, 2] - faces[:, :, 0], faces[:, :, 3] - faces[:, :, 1]))
    rgb = np.pad(np.broadcast_to(rgb, skin.shape), [(len(_DOME),) * 2, (0, 0), (0, 0)], "edge")
    lit, facing = rgb[1:] * (0.68 + 0.32 * (outward @ _LAMP))[..., None], outward[..., 2] > 0
    order = np.argsort(faces[facing][..., 2].mean(1))
    corners, paint = faces[facing][order, :, :2], lit[facing][order].clip(0, 1)
    painted = PolyCollection(corners, facecolors=paint, linewidths=0, antialiaseds=False)  # type: ignore[arg-type]
    painted.set_rasterized(True)
    axes.add_collection(painted, autolim=False)


def _draw_outline(axes: Axes, skin: np.ndarray, color: str) -> None:
    corners = _faces(_closed(skin))[..., :2].reshape(-1, 4, 2)
    pixel = np.ptp(corners, axis=(0, 1)).max() / _OUTLINE_PX
    low = corners.min((0, 1)) - 10 * pixel
    picture = Image.new("F", (_OUTLINE_PX + 20,) * 2)
    draw = ImageDraw.Draw(picture)
    for face in ((corners - low) / pixel).reshape(-1, 8).tolist():
        draw.polygon(face, fill=1)
    x, y = low[:, None] + pixel * (np.arange(picture.width) + 0.5)
    smooth = ndimage.gaussian_filter(np.asarray(picture), 2)
    axes.contour(x, y, smooth, [0.5], colors=color, linewidths=1.1)
