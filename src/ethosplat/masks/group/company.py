"""What SAM2's masks of one animal of a group mean for the crops of another."""

from collections.abc import Sequence

import cv2
import numpy as np

from ethosplat.carve.agreement import CropCameras, check_views
from ethosplat.masks.crops import turn_between
from ethosplat.masks.prompting import PromptedMasks, project_points
from ethosplat.rig.pinhole import ANIMAL, UNSEEN
from ethosplat.track.shape import split_body

_MARGIN = 1 / 20  # of a crop's side: the width of the disc that `widened` grows images by


def shown_in(found: PromptedMasks, aimed: CropCameras) -> np.ndarray:
    """Return (C, S, S) where other crops of the same cameras show what one animal's masks hold."""
    turned = [
        cv2.warpPerspective(
            mask, turn_between(found.crop_cameras, aimed, view), mask.shape, flags=cv2.INTER_NEAREST
        )
        for view, mask in enumerate(found.masks)
    ]
    return np.stack(turned) == ANIMAL


def around(found: PromptedMasks, aimed: CropCameras) -> np.ndarray:
    """Return (C, S, S) where those crops show its hull, or something just beside it."""
    return widened(project_points(found.body, aimed, found.masks.shape[-1]))


def widened(images: np.ndarray) -> np.ndarray:
    """Grow (C, S, S) booleans by about as much as a coarse hull errs."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (int(_MARGIN * images.shape[-1]) | 1,) * 2)
    return np.stack([cv2.dilate(image.view(np.uint8), disc) for image in images]) > 0


def rechecked(animals: Sequence[PromptedMasks]) -> list[PromptedMasks]:
    """Let the views vote anew on each animal, with no say where they show another's body."""
    checked = []
    for own in animals:
        aimed, masks = own.crop_cameras, own.masks.copy()
        for other in animals:
            if other is not own:
                masks[shown_in(other, aimed) & around(other, aimed)] = UNSEEN
        consistency = check_views(masks, aimed)
        body = split_body(consistency.occupied, aimed)[0]
        checked.append(own._replace(consistency=consistency, body=body))
    return checked
