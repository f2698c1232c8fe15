"""The check of a recording's cameras against each other, on a few masked steps.

Each view is outlined around its own sighting of the animal, so that its outline is right even if
its calibration is not.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from ethosplat.carve.agreement import Stage
from ethosplat.masks.eyes import Eyes
from ethosplat.project.frames import cheap_steps
from ethosplat.project.swaps import describe_swap
from ethosplat.project.wording import listed
from ethosplat.rig import diagnosis, pinhole
from ethosplat.rig.epipolar import Tangents, meeting_point, tangents
from ethosplat.video.reader import Frame

_PLACES, _BURSTS, _BURST_STEPS = 36, 4, 36
_LONG_BURSTS, _LONG_STEPS = 2, 240
_GLANCE_S = 0.15
_TOLERANCE = 0.025  # of a crop's side: about 4 mm for a mouse
_AREA_RANGE = (0.3, 4.0)  # times the square of the cube root of the animal's volume
_DIRECTIONS = np.exp(2j * np.pi * np.arange(32) / 32)


def screen(eyes: Eyes, threads: int) -> dict[str, Any]:
    """Return the recording's ``problems``, and each camera's usual ``miss_mm`` of the others."""
    recording, names = eyes.recording, eyes.recording.input_cameras
    tolerance, center = _TOLERANCE * eyes.scale.extent_mm, meeting_point(eyes.cameras)
    steps = cheap_steps(recording, _PLACES)
    outlines, speeds = _sample(eyes, steps, center, threads)
    sample = tangents(eyes.cameras, outlines, center)
    misses = [None if np.isnan(m) else round(float(m), 2) for m in diagnosis.typical_misses(sample)]

    def result(*problems: str) -> dict[str, Any]:
        return {"problems": list(problems), "miss_mm": dict(zip(names, misses, strict=True))}

    if swap := diagnosis.find_swap(eyes.cameras, outlines, center, tolerance):
        return result(describe_swap(recording, names, swap))

    def watch(ranges: list[range]) -> list[Tangents]:
        seen = (
            [_outline(eyes, frames, center)[0] for frames in eyes.read(r, threads)] for r in ranges
        )
        return [tangents(eyes.cameras, np.stack(own), center) for own in seen]

    ranges = _bursts(recording.steps, steps, speeds, _BURSTS, _BURST_STEPS)
    bursts, moved = watch(ranges), diagnosis.find_moved(sample, tolerance)
    lags = diagnosis.find_lags(bursts, tolerance)
    # Short bursts only raise suspicion. In them a reflection can pass for a lag, and a long lag
    # for a bump. Frames that were dropped without a trace leave a lag in the later part alone.
    if len(bursts) > 1 and (
        lags
        or moved
        or diagnosis.find_lags(bursts[len(bursts) // 2 :], tolerance)
        or any(diagnosis.find_moved(burst, tolerance) for burst in bursts)
    ):
        longer = watch(_bursts(recording.steps, steps, speeds, _LONG_BURSTS, _LONG_STEPS))
        lags = diagnosis.find_lags(longer, tolerance)
    if lags:
        return result(_describe_lags(eyes, lags))
    return result(*(_describe_moved(eyes, view, steps) for view in moved))


def _sample(
    eyes: Eyes, steps: Sequence[int], center: np.ndarray, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the steps' outlines, and how far the animal moves just after each."""
    glance = min(max(round(_GLANCE_S * eyes.recording.fps), 1), 8)
    later = [min(step + glance, eyes.recording.stop - 1) for step in steps]
    outlines, points, both = [], {}, sorted({*steps, *later})
    for step, frames in zip(both, eyes.read(both, threads), strict=True):
        if step in steps:
            outline, points[step] = _outline(eyes, frames, center)
            outlines.append(outline)
        else:
            points[step] = eyes.agree(eyes.sight(frames)).point
    moves = np.array([points[b] - points[a] for a, b in zip(steps, later, strict=True)])
    return np.stack(outlines), np.nan_to_num(np.linalg.norm(moves, axis=1))


def _bursts(
    whole: range, steps: Sequence[int], speeds: np.ndarray, count: int, length: int
) -> list[range]:
    """Choose consecutive steps from where the animal is fastest, in each part of the recording."""
    if len(whole) <= count * length:
        return [whole]
    bursts = []
    for rows in np.array_split(np.arange(len(steps)), count):
        # Going back from a keyframe would mean decoding the whole group of pictures before it.
        first = min(steps[rows[speeds[rows].argmax()]], whole.stop - length)
        bursts.append(range(first, first + length))
    return bursts


def _outline(eyes: Eyes, frames: list[Frame], center: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (C, K, 2) pixels around the body in each real frame, and the views' agreed point."""
    sightings = eyes.sight(frames)
    point, agreeing = eyes.agree(sightings)
    place, aims = center if np.isnan(point).any() else point, []
    for camera, seen, agrees in zip(eyes.cameras, sightings, agreeing, strict=True):
        own = camera.position + np.linalg.norm(place - camera.position) * camera.rays(seen[0, :2])
        aims.append(
            pinhole.aim([camera], point if agrees else own, eyes.scale.extent_mm, eyes.size)
        )
    viewmats, intrinsics = map(np.concatenate, zip(*aims, strict=True))
    masks = eyes.outline(frames, Stage(place, viewmats, intrinsics, eyes.scale.extent_mm))[1]
    usual = (np.cbrt(eyes.scale.volume_mm3) * eyes.size / eyes.scale.extent_mm) ** 2
    views = zip(eyes.cameras, viewmats, intrinsics, masks, strict=True)
    return np.stack([pinhole.source_pixels(*v[:3], _extremes(v[3], usual)) for v in views]), point


def _extremes(mask: np.ndarray, usual_area: float) -> np.ndarray:
    """Return the body's outermost points, without its tail. NaN unless it is whole and in view."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (len(mask) // 24 | 1,) * 2)
    thick = cv2.morphologyEx((mask == pinhole.ANIMAL).view(np.uint8), cv2.MORPH_OPEN, disc)
    contours, _ = cv2.findContours(thick, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if contours:
        body = max(contours, key=cv2.contourArea)
        x, y = body[:, 0].T
        unseen = np.pad(mask == pinhole.UNSEEN, 1, constant_values=True).view(np.uint8)
        cut = cv2.dilate(unseen, np.ones((5, 5), np.uint8))[y + 1, x + 1].any()
        if not cut and _AREA_RANGE[0] < cv2.contourArea(body) / usual_area < _AREA_RANGE[1]:
            return body[((x + 1j * y) * _DIRECTIONS[:, None]).real.argmax(1), 0] + 0.5
    return np.full((len(_DIRECTIONS), 2), np.nan)


def _describe_lags(eyes: Eyes, lags: dict[int, int]) -> str:
    recording = eyes.recording
    late = {recording.input_cameras[view]: lag for view, lag in lags.items()}
    findings = (
        f"{name} began {abs(lag)} frame{'s' * (abs(lag) > 1)} {'late' if lag > 0 else 'early'}"
        for name, lag in late.items()
    )
    cell = " ".join(
        f"{name}={(video.offset or 0) + late.get(name, 0)}"
        for name, video in recording.videos.items()
        if video.offset is not None or name in late
    )
    return (
        "The cameras are out of step, as if "
        f"{listed(findings)}. Set the sheet's `offsets` to `{cell}`. If frames were dropped "
        "instead, give its `timestamps`."
    )


def _describe_moved(eyes: Eyes, moved: diagnosis.Moved, steps: Sequence[int]) -> str:
    recording = eyes.recording
    name = recording.input_cameras[moved.view]
    # The row errs toward excluding more: it reaches to the sampled steps that were sound.
    start = steps[moved.first - 1] + 1 if moved.first > 1 else ""
    stop = steps[moved.last + 1] if moved.last < len(steps) - 2 else ""
    when = f" from about step {start}" * bool(start) + f" up to about step {stop}" * bool(stop)
    return (
        f"{name} misses the other cameras by {moved.miss_mm:.3g} mm at the animal{when}. If it "
        "was bumped, give the recording a rig with a new calibration, or do without that view by "
        f"adding the row `{recording.name},{name},{start},{stop},exclude` to config/fixes.csv. "
        f"Otherwise {recording.videos[name].files[0]} is from another recording, or seconds out "
        "of step, which the sheet's `offsets` repairs."
    )
