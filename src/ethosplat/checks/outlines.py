"""The outermost points of an animal, or of a whole group, in each camera's real frame.

The planes through two cameras that touch a group touch its outline in both views, just as they do
one body's.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from ethosplat.carve.agreement import CropCameras
from ethosplat.rig import pinhole
from ethosplat.rig.camera import Camera

_SECOND_BODY = 0.3  # of the largest piece's area in a mask, from which a piece is another body
_AREA_RANGE = (0.3, 4.0)  # times the square of the cube root of the animal's volume
_DIRECTIONS = np.exp(2j * np.pi * np.arange(32) / 32)  # in which an outline's extremes are taken
_SCRAP = 0.1  # of that square, under which a piece is no member of a group
NO_OUTLINE = np.full((len(_DIRECTIONS), 2), np.nan)


def outermost(pixels: np.ndarray) -> np.ndarray:
    """Return the rows of (P, 2) pixels that lie farthest out, one for each direction."""
    return ((pixels @ [1, 1j]) * _DIRECTIONS[:, None]).real.argmax(1)


def body_outlines(
    cameras: Sequence[Camera], aimed: CropCameras, masks: np.ndarray, usual_area: float
) -> np.ndarray:
    """Return (C, K, 2) pixels around one body without its tail. NaN unless whole and alone."""
    views = zip(cameras, aimed.viewmats, aimed.intrinsics, masks, strict=True)
    return np.stack([pinhole.source_pixels(*v[:3], _extremes(v[3], usual_area)) for v in views])


def group_outlines(
    cameras: Sequence[Camera],
    crops: Sequence[tuple[CropCameras, np.ndarray]],
    places: np.ndarray,
    usual_area: float,
    count: int,
) -> np.ndarray:
    """Return (C, K, 2) pixels around up to ``count`` bodies, from several crops' masks (C, S, S).

    A view has NaN if an outermost body is cut off, or one of the (N, 3) ``places`` is out of sight.
    """
    outlines = np.stack([NO_OUTLINE] * len(cameras))
    for view, camera in enumerate(cameras):
        pixels, cuts, areas = [], [], [0.0]
        for aimed, masks in crops:
            for piece, area in zip(*_pieces(masks[view]), strict=True):
                if area > _SCRAP * usual_area:
                    pose = aimed.viewmats[view], aimed.intrinsics[view]
                    pixels.append(pinhole.source_pixels(camera, *pose, piece + 0.5))
                    cuts.append(_is_cut(masks[view], piece))
                    areas.append(area / usual_area)
        shown = camera.project(places)
        in_sight = ((shown >= 0) & (shown < camera.size)).all()
        if in_sight and _AREA_RANGE[0] < max(areas) < count * _AREA_RANGE[1]:
            rows = outermost(points := np.concatenate(pixels))
            if not np.concatenate(cuts)[rows].any():
                outlines[view] = points[rows]
    return outlines


def _extremes(mask: np.ndarray, usual_area: float) -> np.ndarray:
    pieces, areas = _pieces(mask)
    # Of two bodies, other views may have joined both or chosen the other.
    if pieces and np.count_nonzero(areas > _SECOND_BODY * areas.max()) == 1:
        body = pieces[int(areas.argmax())]
        usual = _AREA_RANGE[0] < areas.max() / usual_area < _AREA_RANGE[1]
        if usual and not _is_cut(mask, body).any():
            return body[outermost(body)] + 0.5
    return NO_OUTLINE


def _pieces(mask: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Return the (P, 2) contour of each thick piece of a mask, and their areas."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (len(mask) // 24 | 1,) * 2)
    thick = cv2.morphologyEx((mask == pinhole.ANIMAL).view(np.uint8), cv2.MORPH_OPEN, disc)
    contours, _ = cv2.findContours(thick, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return [own[:, 0] for own in contours], np.array([cv2.contourArea(own) for own in contours])


def _is_cut(mask: np.ndarray, contour: np.ndarray) -> np.ndarray:
    """Tell which points of a contour lie at the edge of the crop or of the sensor."""
    unseen = np.pad(mask == pinhole.UNSEEN, 1, constant_values=True).view(np.uint8)
    return cv2.dilate(unseen, np.ones((5, 5), np.uint8))[contour[:, 1] + 1, contour[:, 0] + 1] > 0
