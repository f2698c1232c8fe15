"""The parts of a large animal that SAM2 takes for things of their own, such as a hood or a foot.

Such an animal stays in one place, and so is in every picture of its arena. The other keyframes
tell more, since their masks say where it was.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from ethosplat.carve.agreement import coverage
from ethosplat.masks.background import LOGARITHM, changed, logarithm
from ethosplat.masks.crops import encode, turn_between
from ethosplat.masks.prompting import PromptedMasks, project_points
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND, UNSEEN
from ethosplat.sampling import evenly

_WITNESSES = 16  # other keyframes that are asked
_ALIKE = 0.15  # the logarithm of light by which one thing's pixel may differ between them
_MAJORITY = 2  # more of them for a pixel than against it
# A wheel or a ball under the animal changes too, but nearly always, and over a wide area.
_RESTLESS = 0.7  # of successive keyframes
_WIDE = 0.25  # of the animal's area
_AROUND = (7, 7)  # pixels over which that is judged
_SQUARE = np.ones((3, 3), np.uint8)

Shown = tuple[PromptedMasks, np.ndarray]
"""A keyframe's masks, and its (C, S, S, 3) crops."""


def with_missed_parts(own: Shown, others: Sequence[Shown]) -> np.ndarray:
    """Return masks (C, S, S) that also hold what other keyframes, and all views, speak for."""
    (aimed, masks, (used, *_), *_), size = own[0], own[1].shape[1]
    rough, inside, completed = masks == ANIMAL, masks != UNSEEN, masks.copy()
    witnesses = [others[k] for k in evenly(range(len(others)), _WITNESSES)] if others else []
    likely = np.zeros_like(rough)
    for view in np.flatnonzero(used).tolist():
        seen = [_turned(own, other, view) for other in witnesses if other[0].consistency.used[view]]
        if len(seen) >= _MAJORITY:
            likely[view] = _likely(own[1][view], *map(np.stack, zip(*seen, strict=True)))
    # SAM2 has drawn the edges well, so a mere rim is no part.
    parts = np.stack([_with(cv2.MORPH_OPEN, x) for x in likely & inside & ~rough])
    both = np.stack([_with(cv2.MORPH_DILATE, view) for view in rough | parts])
    parts &= project_points(
        aimed.points(coverage(encode(both, inside), used, aimed)[1]), aimed, size
    )
    for view in np.flatnonzero(used).tolist():
        whole = _with(cv2.MORPH_CLOSE, rough[view] | parts[view])
        _, pieces = cv2.connectedComponents(whole.view(np.uint8))
        joined = np.isin(pieces, pieces[rough[view]]) & _with(cv2.MORPH_DILATE, parts[view])
        completed[view, joined & inside[view]] = ANIMAL
    return completed


def _turned(own: Shown, other: Shown, view: int) -> tuple[np.ndarray, np.ndarray]:
    """Return another keyframe's crop and mask as this one's crop would show them."""
    turn = turn_between(other[0].crop_cameras, own[0].crop_cameras, view)
    shape = own[0].masks.shape[1:]
    mask = cv2.warpPerspective(
        other[0].masks[view], turn, shape, flags=cv2.INTER_NEAREST, borderValue=[UNSEEN]
    )
    return cv2.warpPerspective(other[1][view], turn, shape), mask


def _likely(crop: np.ndarray, images: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Let N others vote for each pixel that looks as their animal does, or unlike their arena."""
    lights, empty = LOGARITHM[images], masks == BACKGROUND
    alike = np.abs(lights - logarithm(crop)).max(-1) < _ALIKE
    unlike = np.stack([changed(crop, light) > 0 for light in lights]) & ~alike
    votes = (2 * (masks == ANIMAL) * alike + empty * (2 * unlike - 1)).sum(0)
    pairs = empty[1:] & empty[:-1]
    moves = pairs & np.stack([changed(*x) > 0 for x in zip(images[1:], lights, strict=False)])
    moved, seen = (cv2.blur(x.sum(0).astype(np.float32), _AROUND) for x in (moves, pairs))
    restless = (moved > _RESTLESS * seen + 1e-3).view(np.uint8)
    _, pieces, sizes, _ = cv2.connectedComponentsWithStats(restless)
    wide = sizes[:, cv2.CC_STAT_AREA] > _WIDE * (masks == ANIMAL).sum() / len(masks)
    wheel = cv2.dilate(restless * wide[pieces], np.ones(_AROUND, np.uint8), iterations=2)
    return (votes >= _MAJORITY) & (wheel == 0)


def _with(operation: int, mask: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(mask.view(np.uint8), operation, _SQUARE) > 0
