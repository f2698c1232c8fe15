"""Whether views miss each other because of a camera, or because the masks are not the animal."""

from collections.abc import Sequence

import cv2
import numpy as np

from ethosplat.masks.background import changed, empty_view
from ethosplat.project.frames import read_steps
from ethosplat.project.plan import Recording
from ethosplat.rig.camera import Camera
from ethosplat.sampling import evenly
from ethosplat.track import motion

_STEPS = 12  # whose frames give the empty arena, and are compared with it
_FEWEST = 4  # of them, in which a view must be outlined to be judged
_MIN_SHARE = 0.3  # of the moving thing, which a whole animal fills even beside its reflection


def partial_views(recording: Recording, steps: Sequence[int], outlines: np.ndarray) -> list[int]:
    """Return the views whose outlines (T, C, K, 2) hold only a small part of a moving thing."""
    rows, cameras = evenly(range(len(steps)), _STEPS), recording.cameras()
    stacks = motion.thumbnails(read_steps(recording, [steps[k] for k in rows]), cameras)
    views = enumerate(zip(cameras, stacks, outlines[rows].swapaxes(0, 1), strict=True))
    return [view for view, own in views if outlined_share(*own) < _MIN_SHARE]


def outlined_share(camera: Camera, thumbnails: np.ndarray, outlines: np.ndarray) -> float:
    """Return an outline's usual share of itself and the changed regions that it touches.

    What moves elsewhere, such as a bystander, does not count. It is NaN if outlines are too few.
    """
    if (seen := np.isfinite(outlines).all((1, 2))).sum() < _FEWEST:
        return np.nan
    assert camera.size is not None
    background, shares = empty_view(thumbnails[seen]), []
    for image, outline in zip(thumbnails[seen], outlines[seen], strict=True):
        corners = ((outline + 0.5) * image.shape[1] / camera.size[0]).astype(np.int32)
        inside = cv2.fillPoly(np.zeros(image.shape[:2], np.uint8), [corners], (1,))
        regions = cv2.connectedComponents(inside | changed(image, background))[1]
        shares.append(inside.sum() / np.isin(regions, regions[inside > 0]).sum())
    return float(np.median(shares))
