"""The animal, before its size is known: the whole of what moves, or what the user clicked."""

from collections.abc import Mapping

import cv2
import numpy as np

from ethosplat.carve.scale import Scale
from ethosplat.masks.corrections import Correction
from ethosplat.masks.prompting import PromptedMasks, Sighting, segment_at
from ethosplat.masks.sam import Sam2Predictor
from ethosplat.rig.camera import Camera
from ethosplat.rig.epipolar import meeting_point
from ethosplat.rig.pinhole import ANIMAL
from ethosplat.rig.triangulate import triangulate
from ethosplat.track import motion

_WHOLE_FIELD = 1.5  # times `motion.field_mm`: a crop that holds an animal that fills the frame
_LARGER = 2.0  # times a body's volume, from which another that holds it is more than a better fit
_MIN_RATING = 0.75  # SAM2's, of masks that may take the place of a smaller body's
_CHANGED = 0.3  # of a mask's core, which has changed if the thing moves as a whole
_IN_CORE = 0.5  # of the change around a mask, which lies in its core if the thing is only a stage
_CORE = 0.3  # of a mask's greatest depth, beyond which its core lies
_LOOKS = 3  # at most, each in crops that fit the last one's body
_FITS = 1.25  # the factor by which the crops' extent may be off
_SPAN = 3.0  # the first crops' extent over the length of a clicked animal


def find_subject(sam: Sam2Predictor, seen: Sighting, size: int) -> PromptedMasks:
    """Mask one step's whole animal in crops of its own scale.

    The crops are first wide enough for an animal in an arena. What is found there may be only the
    part that moves, so a second look takes in the whole frames.
    """
    if seen.given:
        extent_mm = _SPAN * max(_length_mm(own, seen.seed) for own in seen.given.values())
        found = segment_at(sam, seen, seen.seed, extent_mm, size)
    else:
        field_mm, middle = motion.field_mm(seen.cameras), meeting_point(seen.cameras)
        found = segment_at(sam, seen, seen.seed, motion.WIDE_CROP * field_mm, size)
        wider = segment_at(sam, seen, (middle + seen.seed) / 2, _WHOLE_FIELD * field_mm, size)
        if _is_whole(wider, found, seen):
            found = wider
    for _ in range(_LOOKS):
        if not len(body := found.body):
            break
        extent_mm = Scale.of_body(body, found.crop_cameras.voxel_mm).extent_mm
        found = segment_at(sam, seen, body.mean(0), extent_mm, size, like=body)
        if not found.confirmed or 1 / _FITS < found.scale.extent_mm / extent_mm < _FITS:
            break
    return found


def clicked_point(
    given: Mapping[int, Correction], cameras: list[Camera], moving: list[np.ndarray]
) -> np.ndarray:
    """Return a world point in what a user has masked, in one view or more.

    One view gives only a ray. On it, the point is the one nearest to where something has been
    ``moving``, or else to where the cameras' lines of sight meet.
    """
    origins = np.array([own.camera.position for own in given.values()])
    rays = np.array([own.camera.rays(own.pixel) for own in given.values()])
    if np.isfinite(point := triangulate(origins, rays)).all():
        return point
    offsets = np.array(moving or [meeting_point(cameras)]) - origins[0]
    nearest = offsets[np.linalg.norm(np.cross(offsets, rays[0]), axis=1).argmin()]
    return origins[0] + rays[0] * (nearest @ rays[0])


def _length_mm(given: Correction, point: np.ndarray) -> float:
    camera = given.camera
    distance = np.linalg.norm(point - camera.position)
    return float(np.ptp(given.found.pixels, axis=0).max() * distance / camera.matrix[0, 0])


def _is_whole(wider: PromptedMasks, found: PromptedMasks, seen: Sighting) -> bool:
    """Tell whether a wider look shows the animal of which a closer one found a part, or nothing.

    An arena holds the animal too. But it stands still while something moves across its middle,
    and an animal moves as a whole, or at its limbs.
    """
    if not wider.confirmed or wider.rating < _MIN_RATING:
        return False
    if found.confirmed and wider.scale.volume_mm3 < _LARGER * found.scale.volume_mm3:
        return False
    crops, arenas = seen.cut(wider.crop_cameras, wider.masks.shape[-1])
    stages = []
    for view in np.flatnonzero(wider.trusted):
        changed = motion.change(crops[view], arenas[view].astype(np.float32)) > 0
        mask = (wider.masks[view] == ANIMAL).view(np.uint8)
        depth = cv2.distanceTransform(mask, cv2.DIST_L2, 3)
        core = depth > _CORE * depth.max()
        near = cv2.dilate(mask, np.ones((5, 5), np.uint8)) > 0
        inside = np.count_nonzero(changed & core)
        stages.append(_IN_CORE * (changed & near).sum() <= inside < _CHANGED * core.sum())
    return bool(np.mean(stages) < 0.5)
