"""One step's tail, traced as a curve that leaves the body.

A tail is a few pixels wide, is often as bright as the floor, and reaches beyond the crops. So it
is sought in wider crops, by how they differ from the empty arena.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from ethosplat.carve.agreement import CropCameras
from ethosplat.jit import kernel
from ethosplat.masks import curves, lines
from ethosplat.masks.crops import aim_crops, bounds, source_knots
from ethosplat.masks.lines import ANGLES, SIZE
from ethosplat.rig import pinhole
from ethosplat.rig.camera import Camera
from ethosplat.video.reader import Frame

NO_TRACE = np.full((curves.POINTS, 7), np.nan)
PIXELS = 192  # to a crop's extent, at which a mouse's tail is two to five wide
_TRUNK = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))  # wider than a tail
_LAYER = 4.0  # pixels of height between the places on the body at which a curve may start
_AROUND = np.exp(2j * np.pi * np.arange(24) / 24)  # the directions in which it may
_SLOPES = (-0.6, 0.0)  # of its first link
_BELOW_FLOOR = 5.0  # pixels by which the floor may be misjudged. A reflection lies deeper.
_ABOVE_CENTER = 35.0  # pixels that a tail rises at most
_NOISE = 4.0  # times a view's usual contrast, above which a line counts
_FAINTEST = 0.028  # the same as a logarithm of light, in a view without noise
_LATTICE = 16  # pixels between those that give the usual contrast
_ON_LATTICE = np.arange(curves.BORDER, SIZE - curves.BORDER, _LATTICE)
_LATTICE_LINES = ANGLES * (SIZE * _ON_LATTICE[:, None] + _ON_LATTICE).ravel()


def trace_tail(
    frames: Sequence[Frame],
    cameras: Sequence[Camera],
    arenas: Sequence[tuple[np.ndarray, int]],
    masks: np.ndarray,
    aimed: CropCameras,
    body: np.ndarray,
    world_to_floor: np.ndarray,
) -> np.ndarray:
    """Return (POINTS, 7) rows of world point, color and a view's mean evidence so far, then NaN.

    Parameters
    ----------
    frames, cameras, arenas
        The voting views, and their whole empty arena with the factor by which it is reduced.
    masks, aimed, body
        Their masks, where the crops face, and the (N, 3) world points of the hull's body.
    """
    pixel_mm, level, middle = aimed.extent_mm / PIXELS, world_to_floor[:3, :3], body.mean(0)
    wide = aim_crops(cameras, aimed.center, SIZE * pixel_mm, SIZE)
    sources = zip(frames, cameras, arenas, wide.viewmats, wide.intrinsics, strict=True)
    windows, knots = zip(*(_windows(*source) for source in sources), strict=True)
    views = lines.unread_views(windows, np.array(knots), _kinds(masks))
    firsts = SIZE * SIZE * np.arange(len(frames))  # of each view's pixels
    on_lattice = [
        lines.contrasts(views, view, ANGLES * first + _LATTICE_LINES)
        for view, first in enumerate(firsts)
    ]
    to_world = np.eye(4)
    to_world[:3, :3], to_world[:3, 3] = pixel_mm * level.T, middle
    floor = -(level[2] @ middle + world_to_floor[2, 3]) / pixel_mm
    curve = curves.best_curve(
        views,
        np.maximum(_NOISE * np.median(np.abs(on_lattice), 1), _FAINTEST, dtype=np.float32),
        (wide.intrinsics @ wide.viewmats[:, :3] @ to_world).astype(np.float32),
        _starts((body - middle) @ level.T / pixel_mm),
        (float(floor) - _BELOW_FLOOR, _ABOVE_CENTER),
    )
    points, trace = middle + pixel_mm * curve[:, :3] @ level, NO_TRACE.copy()
    places = pinhole.project(wide.viewmats, wide.intrinsics, points).clip(0, SIZE - 1).astype(int)
    pixels = firsts[:, None] + places @ [1, SIZE]
    rgb = np.array([lines.cut(views, view, own) for view, own in enumerate(pixels)])[..., :3]
    weights = np.where(views.kinds[pixels] == lines.HIDDEN, 1e-3, 1)[..., None]
    colors = (rgb * weights).sum(0) / weights.sum(0) / 255
    trace[: len(curve)] = np.column_stack([points, colors, curve[:, 3] / len(frames)])
    return trace


def _windows(
    frame: Frame,
    camera: Camera,
    arena: tuple[np.ndarray, int],
    viewmat: np.ndarray,
    intrinsics: np.ndarray,
) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
    """Return the parts of a frame and its arena that a wider crop shows, and its knots in them."""
    whole, factor = arena
    knots = source_knots(camera, viewmat, intrinsics, SIZE, factor)
    x0, y0, x1, y1 = bounds(knots, whole.shape[1::-1])
    return (frame.reduced(factor, x0, y0, x1, y1), whole[y0:y1, x0:x1]), knots - (x0, y0)


def _kinds(masks: np.ndarray) -> np.ndarray:
    """Return (C, SIZE, SIZE) what the masks tell of each pixel of the wider crops."""
    kinds, margin = np.zeros((len(masks), SIZE, SIZE), np.uint8), (SIZE - PIXELS) // 2
    for own, mask in zip(kinds[:, margin:-margin, margin:-margin], masks, strict=True):
        animal, partner = (
            cv2.resize((mask == value).view(np.uint8), (PIXELS, PIXELS))
            for value in (pinhole.ANIMAL, pinhole.HIDDEN)
        )
        hidden = cv2.morphologyEx(animal, cv2.MORPH_OPEN, _TRUNK) | partner
        own[:] = lines.THIN * (animal & ~hidden) + lines.HIDDEN * hidden
    return kinds


@kernel
def _starts(body: np.ndarray) -> np.ndarray:
    """Return (M, 6) points around a centered body at each height, and directions away from it."""
    lowest, highest = np.floor(body[:, 2].min() / _LAYER), np.floor(body[:, 2].max() / _LAYER)
    reach = np.full((int(highest - lowest) + 1, len(_AROUND)), -np.inf)
    rim = np.zeros(reach.shape, np.int64)
    for row in range(len(body)):
        layer = int(np.floor(body[row, 2] / _LAYER) - lowest)
        for k in range(len(_AROUND)):
            out = body[row, 0] * _AROUND[k].real + body[row, 1] * _AROUND[k].imag
            rim[layer, k] = row if out > reach[layer, k] else rim[layer, k]
            reach[layer, k] = max(out, reach[layer, k])
    starts, count = np.empty((rim.size * len(_SLOPES), 6)), 0
    for layer in range(len(rim)):
        for slope in _SLOPES:
            for k in range(len(_AROUND) if reach[layer, 0] > -np.inf else 0):
                for axis, along in enumerate((_AROUND[k].real, _AROUND[k].imag, slope)):
                    starts[count, axis] = body[rim[layer, k], axis]
                    starts[count, 3 + axis] = along / np.hypot(1, slope)
                count += 1
    return starts[:count]
