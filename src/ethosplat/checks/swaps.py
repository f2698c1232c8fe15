"""Finding swapped and copied videos from motion alone, which takes seconds and no model."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from ethosplat.checks.outlines import NO_OUTLINE, outermost
from ethosplat.project.frames import cheap_steps, read_steps
from ethosplat.project.plan import Recording
from ethosplat.rig.camera import Camera
from ethosplat.rig.conventions import motion_problem
from ethosplat.rig.diagnosis import find_swap
from ethosplat.rig.epipolar import meeting_point
from ethosplat.track import motion
from ethosplat.wording import listed

_STEPS = 16  # that are decoded, enough for a median to show the empty arena
_TOLERANCE = 0.015  # of the cameras' field, within which rays to what moves must meet
_THICK = np.ones((5, 5), np.uint8)  # thumbnail pixels, which a blurred tail does not fill
_SMALLEST = 0.15  # of the largest changed region, under which another is no animal
_COMPARED = (32, 24)  # pixels, so that the noise of compression averages out but an animal shows
_COPY_SHARE = 0.15  # of the range of grays, by which no pixel of a copy differs
_NOISE = 4  # gray levels, by which encoding a video again may change such a pixel


def swap_problems(recording: Recording, rig: Mapping[str, Camera]) -> list[str]:
    """Name videos that are copies, or in which what moves fits the calibration read otherwise.

    Swapped videos of a still animal pass.
    """
    names = recording.all_cameras
    cameras = [rig[name] for name in names]
    steps = cheap_steps(recording, _STEPS)
    stacks = motion.thumbnails(read_steps(recording, steps, 1, names), cameras)
    if copies := _copies(names, stacks):
        return [
            f"The videos of {listed(copies)} show the same picture, as "
            f"{recording.project / recording.videos[copies[0]].files[0]} does. Give each camera "
            "its own video. One that shows several cameras side by side must be cut into one for "
            "each."
        ]
    points = []
    for camera, stack in zip(cameras, stacks, strict=True):
        background = np.median(stack, axis=0)
        moving = [_moving(image, background, len(recording.filmed)) for image in stack]
        points.append(motion.full_pixels(camera, np.array(moving), background.shape))
    seen = np.stack(points, axis=1)
    if swap := find_swap(cameras, seen, meeting_point(cameras), _tolerance_mm(cameras)):
        return [describe_swap(recording, names, swap)]
    finding = motion_problem(cameras, seen, _tolerance_mm)
    return [f"By the calibration of rig {recording.rig}, {finding}"] if finding else []


def _moving(image: np.ndarray, background: np.ndarray, count: int) -> np.ndarray:
    """Return the middle (1, 2) of one animal, or (K, 2) pixels around all of a group."""
    if count == 1:
        return motion.changed_blobs(image, background)[:1, :2]
    changed = (motion.greatest_change(image, background) > 0).view(np.uint8)
    pieces = cv2.connectedComponents(cv2.morphologyEx(changed, cv2.MORPH_OPEN, _THICK))[1]
    if not len(areas := np.bincount(pieces.ravel())[1:]):
        return NO_OUTLINE
    bodies = [k + 1 for k in np.argsort(-areas)[:count] if areas[k] > _SMALLEST * areas.max()]
    pixels = np.argwhere(np.isin(pieces, bodies))[:, ::-1]
    return pixels[outermost(pixels)]


def _tolerance_mm(cameras: Sequence[Camera]) -> float:
    return _TOLERANCE * motion.field_mm(cameras)


def _copies(names: Sequence[str], stacks: Sequence[np.ndarray]) -> list[str]:
    """Return the first cameras that differ by no more than encoding a video again makes them."""
    small = {
        name: np.stack(
            [cv2.resize(t.mean(-1), _COMPARED, interpolation=cv2.INTER_AREA) for t in own]
        )
        for name, own in zip(names, stacks, strict=True)
    }
    for own in small.values():
        same = [name for name, other in small.items() if _is_copy(own, other)]
        if len(same) > 1:
            return same
    return []


def _is_copy(own: np.ndarray, other: np.ndarray) -> bool:
    """Compare two stacks. Views of a plain arena may look alike, so what moves must match too."""
    difference = np.abs(own - other).max()
    if difference >= _COPY_SHARE * np.ptp(own, axis=(1, 2)).max():  # So blank views are no copies.
        return False
    first, second = (stack - np.median(stack, axis=0) for stack in (own, other))
    change = np.maximum(np.abs(first), np.abs(second))
    noise = max(_NOISE, _COPY_SHARE * change.max())
    alike = (np.abs(first - second) <= change / 2 + noise).all()
    return bool(difference <= _NOISE or (alike and change.max() > 3 * _NOISE))


def describe_swap(recording: Recording, names: Sequence[str], swap: Mapping[int, int]) -> str:
    """Say which video belongs to which camera."""
    findings = (
        f"{recording.videos[names[view]].files[0]} shows what {names[camera]} should see"
        for view, camera in sorted(swap.items())
    )
    return (
        f"The videos of {listed(names[view] for view in sorted(swap))} are swapped: "
        f"{listed(findings)}. Rename the files or, if all recordings are so, set the rig's "
        "`cameras`."
    )
