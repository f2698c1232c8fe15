"""One step's masks from SAM2, turned into what the locator and the segmenter train on."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ethosplat.carve.agreement import CropCameras
from ethosplat.masks.crops import aim_crops, cut_views
from ethosplat.masks.group.company import around, shown_in, widened
from ethosplat.masks.missed_parts import with_missed_parts
from ethosplat.masks.prompting import PromptedMasks, Sighting, changes_in, project_points
from ethosplat.masks.refiner import MaskRefiner
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND, UNSEEN
from ethosplat.side_by_side import for_each
from ethosplat.track import motion

_ASIDE = 0.9  # of the crop's extent: how far from the animal a backdrop is cut
_INPAINT_RADIUS = 3  # pixels around one, from which it is filled in


class Keyframe(NamedTuple):
    """One step's material for training, per camera.

    Attributes
    ----------
    cameras, crops, arenas, masks
        The C cameras' names, (C, S, S, 3) the step and the empty arena, and (C, S, S).
    trusted
        (C,) Whether the other views confirm the mask. No other mask is used.
    backdrops
        (C, S, S, 3) Crops beside the animal, to paste it on.
    thumbnails, peaks
        Whole frames, shrunk, and (C, 2) the animal's center in each.
    placed
        (C,) Whether that center can be believed. A camera that was bumped shows it elsewhere.
    others, other_peaks
        In a group, (C, S, S) where the crops show or may show a neighbor, and (C, K, 2) the
        neighbors' centers in the thumbnails. The masks hold all the animals.
    """

    cameras: list[str]
    crops: np.ndarray
    arenas: np.ndarray
    masks: np.ndarray
    trusted: np.ndarray
    backdrops: np.ndarray
    thumbnails: list[np.ndarray]
    peaks: np.ndarray
    placed: np.ndarray
    others: np.ndarray | None = None
    other_peaks: np.ndarray | None = None


def make_keyframe(
    found: PromptedMasks,
    neighbors: Sequence[PromptedMasks],
    seen: Sighting,
    refine: MaskRefiner | None,
    width: int,
    angles: np.ndarray,
) -> tuple[Keyframe, PromptedMasks]:
    """Return a keyframe around one animal, and SAM2's masks of all the animals in its crops.

    ``angles`` (C,) are the directions, in radians, in which each view's backdrop lies from it.
    """
    (frames, cameras, *_), (aimed, rough, consistency, *_) = seen, found
    crops, arenas = seen.cut(aimed, rough.shape[-1])
    others, doubtful = np.zeros((2, *rough.shape), bool)
    for other in neighbors:
        trusted = other.trusted[:, None, None]
        others |= (shown := shown_in(other, aimed)) & trusted
        if not trusted.all():  # Its tail may be anywhere that has changed.
            changes = np.stack([*map(changes_in, crops, arenas)])
            doubtful |= (widened(shown | changes) | around(other, aimed)) & ~trusted
    rough = np.where(others & (rough == BACKGROUND), np.uint8(ANIMAL), rough)
    masks = refine(crops, arenas, rough) if refine else rough
    animals = [found, *neighbors]
    masks = _without_excess(masks, np.vstack([own.body for own in animals]), aimed)
    masks[doubtful & (masks == BACKGROUND)] = UNSEEN
    sizes = [motion.thumbnail_size(camera, width) for camera in cameras]
    peaks = np.array(
        [
            [
                (camera.project(own.body.mean(0)) + 0.5) * np.divide(shrunk, frame.size) - 0.5
                for own in animals
            ]
            for camera, shrunk, frame in zip(cameras, sizes, frames, strict=True)
        ]
    )
    framed = ((peaks >= 0) & (peaks < np.array(sizes)[:, None])).all(2)
    keyframe = Keyframe(
        [camera.name for camera in cameras],
        crops,
        arenas,
        masks,
        found.trusted,
        _backdrops(animals, seen, angles),
        [frame.shrunk(*shrunk) for frame, shrunk in zip(frames, sizes, strict=True)],
        peaks[:, 0],
        consistency.used | ~np.any(framed, 1),
    )
    if neighbors:
        keyframe = keyframe._replace(others=others | doubtful, other_peaks=peaks[:, 1:])
    rough[doubtful & (rough == BACKGROUND)] = UNSEEN
    return keyframe, found._replace(masks=rough)


def _backdrops(animals: Sequence[PromptedMasks], seen: Sighting, angles: np.ndarray) -> np.ndarray:
    """Cut crops beside the first animal. In a group, all that may be an animal is painted over."""
    aimed, size, center = animals[0].crop_cameras, len(animals[0].masks[0]), animals[0].body.mean(0)
    poses = []
    for camera, viewmat, angle in zip(seen.cameras, aimed.viewmats, angles, strict=True):
        aside = np.array([np.cos(angle), np.sin(angle)])
        shift = _ASIDE * aimed.extent_mm * (aside / np.abs(aside).max()) @ viewmat[:2, :3]
        poses.append(aim_crops([camera], center + shift, aimed.extent_mm, size)[1:3])
    viewmats, intrinsics = map(np.concatenate, zip(*poses, strict=True))
    beside = aimed._replace(viewmats=viewmats, intrinsics=intrinsics)
    if len(animals) == 1:
        return cut_views(seen.frames, seen.cameras, beside, size)[0]
    crops, arenas = seen.cut(beside, size)
    taken = np.stack([*map(changes_in, crops, arenas)])
    for own in animals:
        taken |= shown_in(own, beside) | project_points(own.body, beside, size)
    views = zip(crops, widened(taken).view(np.uint8), strict=True)
    return np.stack([cv2.inpaint(*view, _INPAINT_RADIUS, cv2.INPAINT_TELEA) for view in views])


def completed_keyframes(keyframes: list[Keyframe], founds: list[PromptedMasks]) -> list[Keyframe]:
    """Add to one recording's keyframes the parts that SAM2 has missed."""
    shown = [(found, own.crops) for found, own in zip(founds, keyframes, strict=True)]

    def completed(k: int) -> Keyframe:
        added = with_missed_parts(shown[k], shown[:k] + shown[k + 1 :]) != founds[k].masks
        return keyframes[k]._replace(masks=np.where(added, np.uint8(ANIMAL), keyframes[k].masks))

    return for_each(completed, range(len(keyframes)))


def _without_excess(masks: np.ndarray, bodies: np.ndarray, cameras: CropCameras) -> np.ndarray:
    """Leave undecided any broad part of a mask well outside the hull: a reflection or shadow."""
    size = masks.shape[-1]
    margin = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (size // 20 | 1,) * 2)
    near = [cv2.dilate(s.astype(np.uint8), margin) for s in project_points(bodies, cameras, size)]
    thick = [
        cv2.morphologyEx((m == ANIMAL).astype(np.uint8), cv2.MORPH_OPEN, margin) for m in masks
    ]
    return np.where(np.stack(thick) > np.stack(near), UNSEEN, masks).astype(np.uint8)
