"""From a recording's keypoint files to one row for each step, on the tracked animal."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ethosplat.errors import InputError
from ethosplat.io.poses.formats import read_poses
from ethosplat.io.poses.source import MIN_CONFIDENCE
from ethosplat.keypoints.individuals import ANOTHER, on_another, own_individuals
from ethosplat.keypoints.triangulation import Triangulated, triangulate_keypoints
from ethosplat.masks.group.stored import Chains
from ethosplat.project.keypoint_files import KeypointFiles
from ethosplat.project.plan import Recording
from ethosplat.rig.calibration import MM_PER_UNIT
from ethosplat.rig.camera import Camera

# A crop's extent is about twice the body's length.
_RAY_MISS = 0.05  # crop extents by which a view's ray may miss its point
_OFF_CENTER = 0.3  # crop extents from the tracked center, beyond which a step's points are astray
_REACH = 1.5  # crop extents from the tracked center, which even a tail's tip stays within
_MIN_AGREEMENT = 0.25  # of a camera's points. With less, its file is of another video.
_MAX_ASTRAY = 0.25  # of the steps. With more, the file is of another animal or in another frame.
_MIN_OWN = 0.25  # of the steps at which a group's file has any animal, at which it has this one


class TrackedBody(NamedTuple):
    """Where the track puts the animal: (steps, 3) centers, NaN if invalid, and a crop's side.

    In a group, ``chains`` are those of all its animals.
    """

    centers: np.ndarray
    extent_mm: float
    chains: Chains | None = None


def import_keypoints(
    files: KeypointFiles,
    recording: Recording,
    cameras: Sequence[Camera],
    units: str,
    animal: TrackedBody,
) -> tuple[np.ndarray, np.ndarray]:
    """Return (steps, K, 3) points in millimeters and their (steps, K) confidence, or NaN.

    ``cameras`` are those of ``files.pieces``, and ``units`` is the calibration's.
    """
    steps = np.array(recording.steps)
    if files.in_3d:
        frames = recording.videos[cameras[0].name].frames_at(steps)
        frames[(recording.frames_at(steps) < 0).all(1)] = -1
        values = _at_frames(files, cameras[0].name, frames)
        values[..., :3] *= MM_PER_UNIT[units]
        values = _own(files, values, cameras[0], units, animal)
        points, confidence = values[..., :3], values[..., 3]
    else:
        numbers = recording.frames_at(steps, [camera.name for camera in cameras])
        values = np.empty((len(cameras), len(steps), len(files.names), 3), np.float32)
        for k, camera in enumerate(cameras):
            found_by = _at_frames(files, camera.name, numbers[:, k])
            values[k] = _own(files, found_by, camera, units, animal)
        tolerance = _RAY_MISS * animal.extent_mm
        found = triangulate_keypoints(cameras, values[..., :2], values[..., 2], tolerance)
        _require_agreement(files, cameras, found)
        points, confidence = found.points, found.confidence
    points[~np.isfinite(points).all(-1)] = np.nan
    if animal.chains:
        # Where its identity is in doubt, so is that of the points.
        points[np.isnan(animal.centers[:, :1]) | on_another(points, animal.chains)] = np.nan
    _keep_on_animal(files, points, units, animal)
    return points, np.where(np.isnan(points[..., 0]), np.nan, confidence.clip(0, 1))


def _at_frames(files: KeypointFiles, camera: str, frames: np.ndarray) -> np.ndarray:
    """Return (steps, individuals, K, dimensions + 1) points and confidence at (steps,) frames."""
    values = np.full((len(frames), 1, len(files.names), 3 + files.in_3d), np.nan, np.float32)
    for source, first in files.pieces[camera]:
        poses = read_poses(source)
        _, steps, rows = np.intersect1d(frames, poses.frames + first, return_indices=True)
        own = np.concatenate([poses.points[rows], poses.confidence[rows, ..., None]], -1)
        own = own if own.ndim == values.ndim else own[:, None]
        if (more := own.shape[1] - values.shape[1]) > 0:
            values = np.insert(values, [values.shape[1]] * more, np.nan, axis=1)
        for k, name in enumerate(source.names):
            if name in files.names:
                values[steps, : own.shape[1], files.names.index(name)] = own[:, :, k]
    return values


def _own(
    files: KeypointFiles, values: np.ndarray, camera: Camera, units: str, animal: TrackedBody
) -> np.ndarray:
    """Keep of `_at_frames` only the recording's own individual."""
    if animal.chains is None:
        return values[:, 0]
    chosen = own_individuals(values, animal.chains, None if files.in_3d else camera)
    trusted = np.isfinite(values[..., 0]) & (files.in_3d | ~(values[..., -1] < MIN_CONFIDENCE))
    judged = chosen[trusted.any((1, 2)) & np.isfinite(animal.centers[:, 0])]
    if len(judged) and (share := (judged >= 0).mean()) < _MIN_OWN:
        remedy = f"Check that it was made from {camera.name}'s video, at that video's size."
        if (judged == ANOTHER).mean() > 1 - 2 * _MIN_OWN:
            remedy = (
                "It shows another animal of the group. Give a file with all of them, or say which "
                "animal is which with a `click` in fixes.csv."
            )
        elif files.in_3d:
            remedy = (
                f"It must be this recording's, in the calibration's axes and its unit ({units})."
            )
        raise InputError(
            f"{files.pieces[camera.name][0].source.path} has keypoints on this animal at only "
            f"{share:.0%} of the steps. {remedy}"
        )
    return np.where(
        chosen[:, None, None] >= 0, values[np.arange(len(values)), chosen.clip(0)], np.nan
    )


def _require_agreement(
    files: KeypointFiles, cameras: Sequence[Camera], found: Triangulated
) -> None:
    shared = found.offered & (found.offered.sum(0) >= 2)
    if problems := [
        f"Only {agreed.sum() / own.sum():.0%} of the points in "
        f"{files.pieces[camera.name][0].source.path} agree with other cameras'. Check that it was "
        f"made from {camera.name}'s video of this recording, at that video's size, or remove it."
        for camera, own, agreed in zip(cameras, shared, found.agreed, strict=True)
        if agreed.sum() < _MIN_AGREEMENT * own.sum()
    ]:
        raise InputError(" ".join(problems[:3]))


def _keep_on_animal(
    files: KeypointFiles, points: np.ndarray, units: str, animal: TrackedBody
) -> None:
    """Blank the points that lie off the animal, and refuse them all if many do."""
    path = next(iter(files.pieces.values()))[0].source.path
    both = np.isfinite(points[..., 0]).any(1) & np.isfinite(animal.centers[:, 0])
    if not both.any():
        raise InputError(
            f"{path} gives no trusted keypoint at any step where the animal was tracked. Check "
            "that it is this recording's, or empty the sheet's `keypoints` cell."
        )
    middles = np.nanmedian(points[both], axis=1)

    def misses(factor: float) -> np.ndarray:
        return np.linalg.norm(middles * factor - animal.centers[both], axis=-1)

    # The middle of one or two keypoints may be an end of the body.
    limit = _OFF_CENTER * animal.extent_mm * (1 if len(files.names) > 2 else 2)
    if (astray := misses(1) > limit).mean() > _MAX_ASTRAY:
        remedy = "Check that they are this recording's, and of the tracked animal."
        if files.in_3d:
            remedy = (
                f"They must be this recording's, in the calibration's axes and its unit ({units}). "
                "Export them so, or give the 2D files."
            )
            for unit, mm in MM_PER_UNIT.items():
                if (misses(mm / MM_PER_UNIT[units]) > limit).mean() <= _MAX_ASTRAY:
                    remedy = f"They seem to be in {unit}. Convert them to {units}, as the rig has."
        raise InputError(
            f"At {astray.mean():.0%} of the steps, the keypoints of {path} lie far from the "
            f"tracked animal (about {np.median(misses(1)[astray]):.0f} mm). {remedy}"
        )
    points[np.flatnonzero(both)[astray]] = np.nan
    distances = np.linalg.norm(points - animal.centers[:, None], axis=-1)
    points[distances > _REACH * animal.extent_mm] = np.nan
