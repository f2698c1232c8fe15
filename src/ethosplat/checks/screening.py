"""The check of a recording's cameras against each other, on a few masked steps.

Each view is outlined around its own detection of the animal, so that its outline is right even if
its calibration is not.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import cv2
import numpy as np

from ethosplat.carve.agreement import CropCameras
from ethosplat.checks.bursts import choose_bursts, search
from ethosplat.checks.swaps import describe_swap
from ethosplat.masks.segmenter import Segmenter
from ethosplat.project.frames import cheap_steps
from ethosplat.project.plan import Recording
from ethosplat.rig import diagnosis, pinhole
from ethosplat.rig.desync import Desync
from ethosplat.rig.epipolar import meeting_point, tangents
from ethosplat.video.reader import Frame
from ethosplat.wording import listed

_PLACES = 36  # steps, spread over the recording
_SPEED_S = 0.15  # after each, over which the animal's move is measured
_MAX_SPEED_STEPS = 8  # the same at high frame rates, which bounds the decoding
_TOLERANCE = 0.025  # of a crop's side: about 4 mm for a mouse
_CROWDED = 0.7  # of a crop's side: a second body so near is in the same crop
_SECOND_BODY = 0.3  # of the largest piece's area in a mask, from which a piece is another body
_AREA_RANGE = (0.3, 4.0)  # times the square of the cube root of the animal's volume
_DIRECTIONS = np.exp(2j * np.pi * np.arange(32) / 32)  # in which an outline's extremes are taken


def screen(segmenter: Segmenter) -> dict[str, Any]:
    """Return the recording's ``problems``, and each camera's usual ``miss_mm`` of the others."""
    recording, names = segmenter.recording, segmenter.recording.input_cameras
    tolerance, center = _TOLERANCE * segmenter.scale.extent_mm, meeting_point(segmenter.cameras)
    steps = cheap_steps(recording, _PLACES)
    outlines, speeds = _sample(segmenter, steps, center)
    sample = tangents(segmenter.cameras, outlines, center)
    misses = [None if np.isnan(m) else round(float(m), 2) for m in diagnosis.typical_misses(sample)]

    def result(*problems: str) -> dict[str, Any]:
        return {"problems": list(problems), "miss_mm": dict(zip(names, misses, strict=True))}

    if swap := diagnosis.find_swap(segmenter.cameras, outlines, center, tolerance):
        return result(describe_swap(recording, names, swap))

    def watch(steps: Sequence[int]) -> np.ndarray:
        return np.stack(
            [_outline(segmenter, frames, center)[0] for frames in segmenter.read(steps)]
        )

    moved = diagnosis.find_moved(sample, tolerance)
    measure = partial(tangents, segmenter.cameras, center=center)
    bursts = choose_bursts(recording.steps, steps, speeds / tolerance)
    if desync := search(recording.steps, bursts, watch, measure, tolerance, bool(moved)):
        return result((_describe_lags if desync.steady else _describe_drift)(recording, desync))
    return result(*(_describe_moved(recording, view, steps) for view in moved))


def _sample(
    segmenter: Segmenter, steps: Sequence[int], center: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the steps' outlines, and how far the animal moves just after each."""
    ahead = min(max(round(_SPEED_S * segmenter.recording.working_fps), 1), _MAX_SPEED_STEPS)
    later = [min(step + ahead, segmenter.recording.stop - 1) for step in steps]
    outlines, points, both = [], {}, sorted({*steps, *later})
    for step, frames in zip(both, segmenter.read(both), strict=True):
        if step in steps:
            outline, points[step] = _outline(segmenter, frames, center)
            outlines.append(outline)
        else:
            points[step] = segmenter.locate(segmenter.detect(frames))[0].point
    moves = np.array([points[b] - points[a] for a, b in zip(steps, later, strict=True)])
    return np.stack(outlines), np.nan_to_num(np.linalg.norm(moves, axis=1))


def _outline(
    segmenter: Segmenter, frames: list[Frame], center: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return (C, K, 2) pixels around the body in each real frame, and the views' agreed point."""
    detections, cameras = segmenter.detect(frames), segmenter.cameras
    extent_mm, size = segmenter.scale.extent_mm, segmenter.size
    (point, agreeing), *rivals = segmenter.locate(detections)
    # Of two animals in one crop, each view may outline another.
    if any(np.linalg.norm(rival.point - point) < _CROWDED * extent_mm for rival in rivals):
        return np.full((len(cameras), len(_DIRECTIONS), 2), np.nan), point
    place, aims = center if np.isnan(point).any() else point, []
    for camera, seen, agrees in zip(cameras, detections.candidates, agreeing, strict=True):
        own = camera.position + np.linalg.norm(place - camera.position) * camera.rays(seen[0, :2])
        aims.append(pinhole.aim([camera], point if agrees else own, extent_mm, size))
    viewmats, intrinsics = map(np.concatenate, zip(*aims, strict=True))
    masks = segmenter.segment(frames, CropCameras(place, viewmats, intrinsics, extent_mm))[1]
    usual = (np.cbrt(segmenter.scale.volume_mm3) * size / extent_mm) ** 2
    views = zip(cameras, viewmats, intrinsics, masks, strict=True)
    return np.stack([pinhole.source_pixels(*v[:3], _extremes(v[3], usual)) for v in views]), point


def _extremes(mask: np.ndarray, usual_area: float) -> np.ndarray:
    """Return the body's outermost points, without its tail. NaN unless it is whole and alone."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (len(mask) // 24 | 1,) * 2)
    thick = cv2.morphologyEx((mask == pinhole.ANIMAL).view(np.uint8), cv2.MORPH_OPEN, disc)
    contours, _ = cv2.findContours(thick, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    areas = np.array([cv2.contourArea(contour) for contour in contours])
    # Of two bodies, other views may have joined both or chosen the other.
    if contours and np.count_nonzero(areas > _SECOND_BODY * areas.max()) == 1:
        body = contours[int(areas.argmax())]
        x, y = body[:, 0].T
        unseen = np.pad(mask == pinhole.UNSEEN, 1, constant_values=True).view(np.uint8)
        cut = cv2.dilate(unseen, np.ones((5, 5), np.uint8))[y + 1, x + 1].any()
        if not cut and _AREA_RANGE[0] < areas.max() / usual_area < _AREA_RANGE[1]:
            return body[((x + 1j * y) * _DIRECTIONS[:, None]).real.argmax(1), 0] + 0.5
    return np.full((len(_DIRECTIONS), 2), np.nan)


def _describe_lags(recording: Recording, desync: Desync) -> str:
    late = {recording.input_cameras[view]: lag for view, lag in desync.lags.items()}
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


def _describe_drift(recording: Recording, desync: Desync) -> str:
    late = {recording.input_cameras[view]: lag for view, lag in desync.lags.items()}
    findings = (
        f"{name} is {abs(lag)} frame{'s' * (abs(lag) > 1)} {'ahead' if lag > 0 else 'behind'}"
        for name, lag in late.items()
    )
    start, stop = ("" if step is None else step for step in (desync.start, desync.stop))
    when = f" after step {start}" * (start != "") + f" before step {stop}" * (stop != "")
    rows = listed(f"`{recording.name},{name},{start},{stop},exclude`" for name in late)
    return (
        f"The cameras are out of step by a lag that changes: {listed(findings)} somewhere{when}. "
        "Frames were dropped or doubled, or a clock drifts, which no shift of a whole video "
        "repairs. Give the sheet's `timestamps`, or do without those frames by adding "
        f"{rows} to config/fixes.csv."
    )


def _describe_moved(
    recording: Recording, moved: diagnosis.MovedCamera, steps: Sequence[int]
) -> str:
    name = recording.input_cameras[moved.view]
    # The row errs toward excluding more: it reaches to the sampled steps that were sound.
    start = steps[moved.first - 1] + 1 if moved.first > 1 else ""
    stop = steps[moved.last + 1] if moved.last < len(steps) - 2 else ""
    when = f" from about step {start}" * bool(start) + f" up to about step {stop}" * bool(stop)
    other = "is from another recording, or seconds out of step, which the sheet's `offsets` repairs"
    if when:
        other = "lost seconds of frames, which the sheet's `timestamps` repairs"
    return (
        f"{name} misses the other cameras by {moved.miss_mm:.3g} mm at the animal{when}. If it "
        "was bumped, give the recording a rig with a new calibration, or do without that view by "
        f"adding the row `{recording.name},{name},{start},{stop},exclude` to config/fixes.csv. "
        f"Otherwise {recording.videos[name].files[0]} {other}."
    )
