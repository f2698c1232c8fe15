"""A group's animals on one step, found from nothing."""

from collections.abc import Sequence

import numpy as np

from ethosplat.carve.agreement import check_views
from ethosplat.masks.group.following import GroupFollower
from ethosplat.masks.masking import Checked
from ethosplat.masks.segmenter import Segmenter
from ethosplat.video.reader import Frame


def separate_step(segmenter: Segmenter, step: int, frames: Sequence[Frame]) -> list[Checked]:
    """Return the crops and own masks of each animal that is found, the most isolated first."""
    found = GroupFollower(segmenter, len(segmenter.recording.members)).advance(step, frames)
    overlaps = found.fits[:, 1]
    crops = [found.crops[slot] for slot in np.argsort(overlaps) if not np.isnan(overlaps[slot])]
    return [(own, check_views(own.masks, own.crop_cameras)) for own in crops]
