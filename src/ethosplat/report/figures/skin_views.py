"""A body's skin as a tube, shaded and labeled, from the sides, from above or from the front."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from scipy import ndimage

from ethosplat.kinematics.tube import unit

SOFT = "#5b6674"
_FINER = 3  # faces drawn between two places of the skin
_DOME = np.radians([20, 40, 65, 90])  # the latitudes of the rings that close an end of the tube
_DOME_HEIGHT = 0.35  # of its radius
_LAMP = np.array([-0.3, 0.5, 0.81])  # in a view: to the right, up, and toward the viewer


class View(NamedTuple):
    """A title, the body's directions to the right and up, and what lies at the left and right."""

    title: str
    right: tuple[int, int, int]
    up: tuple[int, int, int]
    ends: tuple[str, str]

    def of(self, points: np.ndarray) -> np.ndarray:
        """Turn (..., 3) into right, up, and toward the viewer."""
        return points @ np.transpose([self.right, self.up, np.cross(self.right, self.up)])


LEFT = View("From the left", (-1, 0, 0), (0, 0, 1), ("head", "tail"))
RIGHT = View("From the right", (1, 0, 0), (0, 0, 1), ("tail", "head"))
ABOVE = View("From above", (1, 0, 0), (0, 1, 0), ("tail", "head"))
FRONT = View("From the front", (0, 1, 0), (0, 0, 1), ("right", "left"))


def label_view(axes: Axes, view: View) -> None:
    """Name a view's sides, and draw the floor."""
    words: dict[str, Any] = {"transform": axes.transAxes, "size": 8, "color": SOFT}
    axes.text(0.02, 0.02, view.ends[0], **words)
    axes.text(0.98, 0.02, view.ends[1], ha="right", **words)
    if view.up[1]:
        upper, lower = ("left", "right")[:: view.up[1]]
        axes.text(0.5, 0.98, upper, ha="center", va="top", **words)
        axes.text(0.5, 0.02, lower, ha="center", **words)
    else:
        axes.axhline(0, 0.02, 0.98, color="#c3cad3", linewidth=0.8, zorder=0)


def scale_bar(axes: Axes, extent: float) -> None:
    """Draw a round length under a body that is ``extent`` mm long."""
    length = 10.0 ** np.floor(np.log10(extent / 2))
    middle, low = np.mean(axes.get_xlim()), -0.03 * extent
    axes.plot([middle - length, middle], [low, low], color="black", solid_capstyle="butt")
    axes.text(float(middle), low, f" {length:g} mm", size=8, va="center")


def finer(values: np.ndarray) -> np.ndarray:
    """Interpolate (STATIONS, ANGLES, ...) smoothly along the body and around it."""
    along = np.linspace(0, len(values) - 1, _FINER * (len(values) - 1) + 1)
    around = np.arange(_FINER * values.shape[1]) / _FINER
    places = np.meshgrid(along, around, indexing="ij")
    planes = np.moveaxis(values.reshape(*values.shape[:2], -1), -1, 0)
    sampled = [ndimage.map_coordinates(own, places, order=1, mode="grid-wrap") for own in planes]
    smooth = ndimage.gaussian_filter(sampled, 1, mode=("nearest", "wrap"), axes=(1, 2))
    return np.moveaxis(smooth, 0, -1).reshape(len(along), len(around), *values.shape[2:])


def faces_of(skin: np.ndarray) -> np.ndarray:
    """Return the (stations - 1, angles, 4, 3) corners of a skin's faces."""
    onward = np.roll(skin, -1, 1)
    return np.stack([skin[:-1], skin[1:], onward[1:], onward[:-1]], axis=2)


def closed(skin: np.ndarray) -> np.ndarray:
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


def draw_skin(axes: Axes, skin: np.ndarray, rgb: np.ndarray) -> None:
    """Paint the faces that look at the viewer, from back to front."""
    faces = faces_of(closed(skin))
    outward = unit(np.cross(faces[:, :, 2] - faces[:, :, 0], faces[:, :, 3] - faces[:, :, 1]))
    rgb = np.pad(np.broadcast_to(rgb, skin.shape), [(len(_DOME),) * 2, (0, 0), (0, 0)], "edge")
    lit, facing = rgb[1:] * (0.68 + 0.32 * (outward @ _LAMP))[..., None], outward[..., 2] > 0
    order = np.argsort(faces[facing][..., 2].mean(1))
    corners, paint = faces[facing][order, :, :2], lit[facing][order].clip(0, 1)
    painted = PolyCollection(corners, facecolors=paint, linewidths=0, antialiaseds=False)  # type: ignore[arg-type]
    painted.set_rasterized(True)
    axes.add_collection(painted, autolim=False)
