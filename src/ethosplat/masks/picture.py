"""A picture of what was taken for the animal: each camera's whole frame, and its crop."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ethosplat.carve.agreement import CropCameras
from ethosplat.render import drawing
from ethosplat.rig import pinhole
from ethosplat.rig.camera import Camera
from ethosplat.store.files import replacing
from ethosplat.video.reader import Frame

_TILE = 256  # pixels, at which a mouse can be made out in a whole arena
_EDGE_POINTS = 9  # along each side of a crop's border, which a lens bends


class ShownStep(NamedTuple):
    """One step: a label, C frames and cameras, crops (C, S, S, 3) and masks (C, S, S).

    A view in which nothing was found has NaN in ``crop_cameras``.
    """

    label: str
    frames: Sequence[Frame]
    cameras: Sequence[Camera]
    crop_cameras: CropCameras
    crops: np.ndarray
    masks: np.ndarray


def save_picture(file: Path, steps: Iterable[ShownStep]) -> None:
    """Write a PNG with a row for each camera, and a frame and its crop for each of a few steps."""
    rows: dict[str, list[np.ndarray]] = {}
    for step in steps:
        for view, camera in enumerate(step.cameras):
            rows.setdefault(camera.name, []).extend(_tiles(step, view))
    with replacing(file) as draft:
        drawing.save(draft, drawing.sheet(list(rows.values())))


def _tiles(step: ShownStep, view: int) -> list[np.ndarray]:
    frame, camera, mask = step.frames[view], step.cameras[view], step.masks[view]
    pose = step.crop_cameras.viewmats[view], step.crop_cameras.intrinsics[view]
    whole, animal = drawing.whole_frame(frame, _TILE), (mask == pinhole.ANIMAL).view(np.uint8)
    if np.isfinite(pose[0]).all():
        corners = len(mask) * np.array([0, 1, 1 + 1j, 1j, 0])
        border = np.linspace(corners[:-1], corners[1:], _EDGE_POINTS).T.ravel()
        contours, _ = cv2.findContours(animal, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        paths = [(np.column_stack([border.real, border.imag]), drawing.HEADING)]
        paths += [(contour[:, 0] + 0.5, drawing.VOTING) for contour in contours]
        for path, color in paths:
            pixels = pinhole.source_pixels(camera, *pose, path) + 0.5
            points = (pixels - np.divide(frame.size, 2)) * _TILE / max(frame.size) + _TILE / 2
            for ends in zip(points, np.roll(points, 1, 0), strict=True):
                drawing.line(whole, np.array(ends), color)
    crop = drawing.outline(cv2.resize(step.crops[view], (_TILE, _TILE)), mask, drawing.VOTING)
    warning = "no frame" if frame.missing else "" if animal.any() else "nothing found"
    return [drawing.caption(whole, camera.name, step.label), drawing.caption(crop, warning=warning)]
