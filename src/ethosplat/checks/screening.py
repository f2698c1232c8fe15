"""The check of a recording's cameras against each other, on a few masked steps.

Each view is outlined around its own detection of the animal, so that its outline is right even if
its calibration is not. A group has one outline around all its animals, so no view need know which
is which.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from ethosplat.checks import remedies
from ethosplat.checks.bursts import choose_bursts, search
from ethosplat.checks.outlines import NO_OUTLINE, body_outlines, group_outlines
from ethosplat.checks.soundness import partial_views
from ethosplat.checks.swaps import describe_swap
from ethosplat.masks.looks import locate_group, look, look_at_group, show_excluded
from ethosplat.masks.segmenter import Segmenter
from ethosplat.project.frames import cheap_steps
from ethosplat.project.plan import Recording
from ethosplat.rig import diagnosis
from ethosplat.rig.epipolar import Tangents, meeting_point, tangents
from ethosplat.side_by_side import for_each
from ethosplat.video.reader import Frame
from ethosplat.wording import listed

_PLACES = 36  # steps, spread over the recording
_LONG_STRETCH = 40  # steps, from which it matters where in its stretch a place lies
_SPEED_S = 0.15  # after each, over which the animal's move is measured
_MAX_SPEED_STEPS = 8  # the same at high frame rates, which bounds the decoding
_TOLERANCE = 0.025  # of a crop's side: about 4 mm for a mouse


def screen(segmenter: Segmenter) -> dict[str, Any]:
    """Return the recording's ``problems``, and each camera's usual ``miss_mm`` of the others.

    If it has problems, a picture of its masks is written too.
    """
    recording, center = segmenter.recording, meeting_point(segmenter.cameras)
    recording.project.excluded_picture(recording.name).unlink(missing_ok=True)
    steps = _sampled_steps(recording)
    outlines, speeds = _sample(segmenter, steps, center)
    sample = tangents(segmenter.cameras, outlines, center)
    misses = [None if np.isnan(m) else round(float(m), 2) for m in diagnosis.typical_misses(sample)]
    problems, rows = _diagnose(segmenter, steps, outlines, speeds, sample)
    if problems:
        problems[-1] += f" {show_excluded(segmenter, steps[rows])}"
    return {
        "problems": problems,
        "miss_mm": dict(zip(recording.input_cameras, misses, strict=True)),
    }


def _sampled_steps(recording: Recording) -> list[int]:
    """Pick a step from each stretch of the recording, with few frames to decode before it."""
    steps = cheap_steps(recording, _PLACES)
    if len(recording.steps) < _PLACES * _LONG_STRETCH:
        return steps
    # The last stays where it is, since a fault lasts to the end.
    kept = {*cheap_steps(recording, _PLACES, enough=1), steps[-1]}
    stretches = zip(steps, np.array_split(recording.steps, _PLACES), strict=True)
    return [step if step in kept else int(stretch[0]) for step, stretch in stretches]


def _diagnose(
    segmenter: Segmenter,
    steps: list[int],
    outlines: np.ndarray,
    speeds: np.ndarray,
    sample: Tangents,
) -> tuple[list[str], slice]:
    """Return the problems, and the rows of the sample that show them."""
    recording, cameras, rows = segmenter.recording, segmenter.cameras, slice(None)
    tolerance, center = _TOLERANCE * segmenter.scale.extent_mm, meeting_point(cameras)
    if swap := diagnosis.find_swap(cameras, outlines, center, tolerance):
        return [describe_swap(recording, recording.input_cameras, swap)], rows

    def watch(steps: Sequence[int]) -> np.ndarray:
        seen = zip(steps, segmenter.read(steps), strict=True)
        return np.stack(for_each(lambda own: _outline(segmenter, *own, center)[0], seen))

    moved = diagnosis.find_moved(sample, tolerance, recording.cameras_filming(steps))
    measure = partial(tangents, cameras, center=center)
    bursts = choose_bursts(recording.steps, steps, speeds / tolerance)
    desync = search(recording.steps, bursts, watch, measure, tolerance, bool(moved))
    if not (moved or desync):
        return [], rows
    rows = slice(moved[0].first, moved[0].last + 1) if moved else rows
    finding = _mask_fault(recording, steps[rows], outlines[rows], sample.part(rows))
    # Cameras that have moved miss steadily, and a stray video leaves the others in agreement.
    if not (finding or desync) and sum(not one.steady for one in moved) > 1:
        finding = "several cameras miss the others, by amounts that change from step to step"
    imported = segmenter.reads_masks
    if finding:
        return [remedies.describe_unsound(finding, imported)], rows
    if desync:
        describe = remedies.describe_lags if desync.steady else remedies.describe_drift
        return [describe(recording, desync)], rows
    return [remedies.describe_moved(recording, one, steps, imported) for one in moved], rows


def _mask_fault(
    recording: Recording, steps: list[int], outlines: np.ndarray, sample: Tangents
) -> str | None:
    """Say how the outlines of some steps fall short of the whole animal, if they do."""
    names = recording.input_cameras
    if views := partial_views(recording, steps, outlines):
        return f"in {listed(names[k] for k in views)} they hold only a small part of what moves"
    if pair := diagnosis.find_unequal(sample):
        return f"what {names[pair[0]]} outlines is much smaller than what {names[pair[1]]} does"
    return None


def _sample(
    segmenter: Segmenter, steps: Sequence[int], center: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the steps' outlines, and how far the animal moves just after each."""
    ahead = min(max(round(_SPEED_S * segmenter.recording.working_fps), 1), _MAX_SPEED_STEPS)
    later = [min(step + ahead, segmenter.recording.stop - 1) for step in steps]
    both = sorted({*steps, *later})

    def sight(seen: tuple[int, list[Frame]]) -> tuple[np.ndarray, np.ndarray]:
        if seen[0] in steps:
            return _outline(segmenter, *seen, center)
        return NO_OUTLINE, _places(segmenter, seen[1])

    sights = for_each(sight, zip(both, segmenter.read(both), strict=True))
    found = dict(zip(both, sights, strict=True))
    moves = [_move_mm(found[a][1], found[b][1]) for a, b in zip(steps, later, strict=True)]
    return np.stack([found[step][0] for step in steps]), np.array(moves)


def _outline(
    segmenter: Segmenter, step: int, frames: list[Frame], center: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return (C, K, 2) pixels around all bodies in each real frame, and (N, 3) agreed points."""
    cameras, scale = segmenter.cameras, segmenter.scale
    usual = (np.cbrt(scale.volume_mm3) * segmenter.size / scale.extent_mm) ** 2
    if segmenter.recording.members:
        looks, places = look_at_group(segmenter, step, frames, center)
        crops = [(own.crop_cameras, own.masks) for own in looks]
        count = len(segmenter.recording.members)
        return group_outlines(cameras, crops, places, usual, count), places
    crop_cameras, _, masks, point, crowded = look(segmenter, step, frames, center)
    if crowded:  # Of two animals in one crop, each view may outline another.
        return np.stack([NO_OUTLINE] * len(cameras)), point[None]
    return body_outlines(cameras, crop_cameras, masks, usual), point[None]


def _places(segmenter: Segmenter, frames: list[Frame]) -> np.ndarray:
    detections = segmenter.detect(frames)
    if segmenter.recording.members:
        return locate_group(segmenter, detections)
    return segmenter.locate(detections)[0].point[None]


def _move_mm(before: np.ndarray, after: np.ndarray) -> float:
    """Return how far the fastest animal has gone, from (N, 3) points in any order."""
    moves = np.nan_to_num(np.linalg.norm(before[:, None] - after, axis=2))
    return float(moves[linear_sum_assignment(moves)].max(initial=0))
