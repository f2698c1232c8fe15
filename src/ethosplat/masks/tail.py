"""One step's tail, traced as a curve that leaves the body.

A tail is a few pixels wide, is often as bright as the floor, and reaches beyond the crops. So it
is sought in wider crops, by how they differ from the empty arena.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from ethosplat.carve.agreement import CropCameras
from ethosplat.masks import curves
from ethosplat.masks.crops import aim_crops, between, bounds, source_knots
from ethosplat.rig import pinhole
from ethosplat.rig.camera import Camera
from ethosplat.video.reader import Frame

NO_TRACE = np.full((curves.POINTS, 7), np.nan)
PIXELS = 192  # to a crop's extent, at which a mouse's tail is two to five wide
_SIZE = 288  # pixels along the side of the wider crops
_TRUNK = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))  # wider than a tail
_LAYER = 4.0  # pixels of height between the places on the body at which a curve may start
_AROUND = np.exp(2j * np.pi * np.arange(24) / 24)  # the directions in which it may
_SLOPES = (-0.6, 0.0)  # of its first link
_BELOW_FLOOR = 5.0  # pixels by which the floor may be misjudged. A reflection lies deeper.
_ABOVE_CENTER = 35.0  # pixels that a tail rises at most
_NOISE = 4.0  # times a view's usual contrast, above which a line counts
_FAINTEST = 0.028  # the same as a logarithm of light, in a view without noise
_LATTICE = 16  # pixels between those that give the usual contrast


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
    wide = aim_crops(cameras, aimed.center, _SIZE * pixel_mm, _SIZE)
    views = zip(frames, cameras, arenas, wide.viewmats, wide.intrinsics, masks, strict=True)
    now, empty, kinds = map(np.stack, zip(*(_cut(*view) for view in views), strict=True))
    usual = np.median(np.abs(curves.lattice_contrasts(now, empty, _LATTICE)), (1, 2))
    to_world = np.eye(4)
    to_world[:3, :3], to_world[:3, 3] = pixel_mm * level.T, middle
    floor = -(level[2] @ middle + world_to_floor[2, 3]) / pixel_mm
    curve = curves.best_curve(
        now,
        empty,
        kinds,
        np.maximum(_NOISE * usual, _FAINTEST),
        wide.intrinsics @ wide.viewmats[:, :3] @ to_world,
        _starts((body - middle) @ level.T / pixel_mm),
        (float(floor) - _BELOW_FLOOR, _ABOVE_CENTER),
    )
    points, trace = middle + pixel_mm * curve[:, :3] @ level, NO_TRACE.copy()
    pixels = pinhole.project(wide.viewmats, wide.intrinsics, points).clip(0, _SIZE - 1).astype(int)
    at = np.arange(len(now))[:, None], pixels[..., 1], pixels[..., 0]
    weights = np.where(kinds[at] == curves.HIDDEN, 1e-3, 1)[..., None]
    colors = (now[at] * weights).sum(0) / weights.sum(0) / 255
    trace[: len(curve)] = np.column_stack([points, colors, curve[:, 3] / len(now)])
    return trace


def _cut(
    frame: Frame,
    camera: Camera,
    arena: tuple[np.ndarray, int],
    viewmat: np.ndarray,
    intrinsics: np.ndarray,
    mask: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a wider crop, the empty arena's, and what the mask tells of each pixel."""
    whole, factor = arena
    knots = source_knots(camera, viewmat, intrinsics, _SIZE, factor)
    x0, y0, x1, y1 = bounds(knots, whole.shape[1::-1])
    source = between(knots - (x0, y0), _SIZE)
    now, empty = (
        cv2.remap(image, source, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
        for image in (frame.reduced(factor, x0, y0, x1, y1), whole[y0:y1, x0:x1])
    )
    animal = cv2.resize((mask == pinhole.ANIMAL).view(np.uint8), (PIXELS, PIXELS))
    trunk = cv2.morphologyEx(animal, cv2.MORPH_OPEN, _TRUNK)
    kinds = curves.THIN * (animal - trunk) + curves.HIDDEN * trunk
    kinds[cv2.resize((mask == pinhole.HIDDEN).view(np.uint8), (PIXELS, PIXELS)) > 0] = curves.HIDDEN
    kinds = np.pad(kinds, (_SIZE - PIXELS) // 2)
    kinds[cv2.inRange(source, np.zeros(2), np.array([x1 - x0, y1 - y0]) - 1.0) == 0] = curves.HIDDEN
    return now, empty, kinds


def _starts(body: np.ndarray) -> np.ndarray:
    """Return (M, 6) points around a centered body at each height, and directions away from it."""
    layers, starts = np.floor(body[:, 2] / _LAYER).astype(int), []
    around = np.column_stack([_AROUND.real, _AROUND.imag, np.zeros(len(_AROUND))])
    for layer in np.unique(layers):
        own = body[layers == layer]
        rim = own[(own @ around.T).argmax(0)]
        for slope in _SLOPES:
            starts.append(np.hstack([rim, np.add(around, [0, 0, slope]) / np.hypot(1, slope)]))
    return np.concatenate(starts)
