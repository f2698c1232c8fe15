"""A real frame in which a group's animals are outlined, so that the user can say who is who."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from ethosplat.project.frames import read_steps
from ethosplat.report.figures.crop_views import CropViews
from ethosplat.rig import pinhole

_WIDEST = 2048  # pixels of a stored frame. Marks such as ear tags must still show.
_QUALITY = 85  # of its JPEG
_UNHIDDEN_POWER = 4  # by which a view in which nothing hides an animal beats a closer one
_CORNER = 0.6  # pixels of a mask, within which an outline needs no corner of its own
_MARGIN = 1.3  # of an animal's extent, that its close view spans


def draw_lineup(members: Sequence[CropViews], step: int, folder: Path) -> dict[str, Any] | None:
    """Write the frame that best shows all members at a step, and return where each is in it.

    Pixels count from the frame's top left corner, as a click's do. Once the videos are archived,
    there is a ``file`` only if it was written before. It is None if no camera shows any member.
    """
    recording = members[0].recording
    rows = members[0].masks.rows(range(step, step + 1))
    masks, viewmats, intrinsics, used = (
        np.stack([own.masks.read(name, rows)[0] for own in members])
        for name in ("mask", "viewmat", "intrinsics", "view_used")
    )
    cameras = members[0].cameras[: masks.shape[1]]
    shown, hidden = ((masks == value).sum((2, 3)) for value in (pinhole.ANIMAL, pinhole.HIDDEN))
    fine = np.nan_to_num([camera.matrix[0, 0] for camera in cameras] / intrinsics[..., 0, 0])
    worth = shown * fine**2 * (shown / np.maximum(shown + hidden, 1)) ** _UNHIDDEN_POWER
    view = int(np.lexsort([np.log1p(worth).sum(0), used.sum(0), (worth > 0).sum(0)])[-1])
    if not worth[:, view].any():
        return None
    animals = []
    for k in np.flatnonzero(worth[:, view]).tolist():
        *edges, (inmost,) = (
            pinhole.source_pixels(cameras[view], viewmats[k, view], intrinsics[k, view], own) + 0.5
            for own in _outline(masks[k, view])
        )
        points = np.concatenate(edges)
        side = _MARGIN * np.ptp(points, axis=0).max()
        corner = (points.min(0) + points.max(0) - side) / 2
        animals.append(
            {
                "member": k,
                "edges": [edge.round(1).tolist() for edge in edges],
                "click": inmost.astype(int).tolist(),
                "box": np.round([*corner, side, side], 1).tolist(),
            }
        )
    name, file = recording.input_cameras[view], folder / f"frame-{step}-{view}.jpg"
    if not recording.archived:
        ((frame,),) = read_steps(recording, [step], 1, [name])
        image = Image.fromarray(frame.rgb())
        image.thumbnail((_WIDEST, _WIDEST))
        image.save(file, quality=_QUALITY)
    place = {"step": step, "camera": name, "size": recording.videos[name].size}
    return place | {"file": file.name if file.exists() else None, "animals": animals}


def _outline(mask: np.ndarray) -> list[np.ndarray]:
    """Return a mask's (N, 2) edges in its crop, and last the (1, 2) pixel that lies deepest."""
    animal = (mask == pinhole.ANIMAL).astype(np.uint8)
    edges, _ = cv2.findContours(animal, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    depths = cv2.distanceTransform(np.pad(animal, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    inmost = np.array([cv2.minMaxLoc(depths)[3]])
    return [*(cv2.approxPolyDP(edge, _CORNER, True)[:, 0] + 0.5 for edge in edges), inmost + 0.5]
