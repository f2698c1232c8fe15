"""The keyframes of a rig: the animal found and masked by SAM2, ready to train on."""

import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch

from ethosplat.carve.agreement import CropCameras, views_needed
from ethosplat.carve.scale import Scale, volume_and_radius
from ethosplat.errors import RecordingError
from ethosplat.masks.crops import aim_crops, cut_views
from ethosplat.masks.prompting import PromptedMasks, project_hull, segment_at
from ethosplat.masks.refiner import MaskRefiner
from ethosplat.masks.sam import Sam2Predictor
from ethosplat.progress import Progress
from ethosplat.project.config import Config
from ethosplat.project.frames import read_steps, sound_steps
from ethosplat.project.plan import Recording
from ethosplat.rig.camera import Camera
from ethosplat.rig.pinhole import ANIMAL, UNSEEN
from ethosplat.sampling import evenly, in_bursts
from ethosplat.track import motion
from ethosplat.video.reader import Frame

log = logging.getLogger(__name__)

THUMBNAIL_EXTENT = 40  # pixels that a crop's extent spans in the locator's thumbnails
_CANDIDATES = 240  # steps of a rig in which motion is sought, to choose the keyframes from
_MAX_RECORDINGS = 8  # that share those steps, so that each has enough for a background
_SIZING_STEPS = 3  # on which the animal is first measured
_ARENA_STEPS = 15  # whose median is the empty arena
_MIN_AGREEMENT = 0.8  # the share of a mask that the hull must explain, for it to be trained on
_VOLUME_RANGE = (0.55, 1.8)  # times the median. A hand, or a lone head, is consistent too.
_ASIDE = 0.9  # of the crop's extent: how far from the animal a backdrop is cut


class Keyframe(NamedTuple):
    """One step's material for training, per camera.

    Attributes
    ----------
    cameras, crops, masks
        The C cameras' names, (C, S, S, 3) and (C, S, S).
    trusted
        (C,) Whether the other views confirm the mask. No other mask is used.
    backdrops
        (C, S, S, 3) Crops beside the animal, to paste it on.
    thumbnails, peaks
        Whole frames, shrunk, and (C, 2) the animal's center in each.
    placed
        (C,) Whether that center can be believed. A camera that was bumped shows it elsewhere.
    """

    cameras: list[str]
    crops: np.ndarray
    masks: np.ndarray
    trusted: np.ndarray
    backdrops: np.ndarray
    thumbnails: list[np.ndarray]
    peaks: np.ndarray
    placed: np.ndarray


class TrainingSet(NamedTuple):
    """The keyframes, and the sizes that were measured on them."""

    keyframes: list[Keyframe]
    scale: Scale
    thumbnail_width: int


class _Candidate(NamedTuple):
    """A step's frames, a point on the animal, and varied steps whose median is the empty arena."""

    frames: list[Frame]
    cameras: list[Camera]
    seed: np.ndarray
    arena: list[list[Frame]]


def make_training_set(
    recordings: Sequence[Recording], config: Config, device: torch.device, threads: int
) -> TrainingSet:
    """Find, measure and mask the animal on the training steps of one rig's recordings."""
    recordings = [recordings[i] for i in evenly(range(len(recordings)), _MAX_RECORDINGS)]
    size, rng = config.masks.crop_size, np.random.default_rng(config.model.seed)
    sam, refine = Sam2Predictor(recordings[0].project, config.masks, device), MaskRefiner(device)
    seeds = [(r, _seeds(r, config, _CANDIDATES // len(recordings), threads)) for r in recordings]

    def sample(count: int, arena_steps: int = 0) -> Iterator[_Candidate]:
        for recording, points in seeds:
            varied = list(points)
            arena = list(read_steps(recording, sorted(varied[:arena_steps]), threads))
            steps = sorted(varied[: -(-count // len(seeds))])
            for step, frames in zip(steps, read_steps(recording, steps, threads), strict=True):
                yield _Candidate(frames, recording.cameras(), points[step], arena)

    # The animal's size is unknown, so the first crops are wide and the next are at its scale.
    scales = []
    for frames, cameras, seed, _ in sample(_SIZING_STEPS):
        extent = motion.WIDE_CROP * motion.field_mm(cameras)
        wide = segment_at(sam, frames, cameras, seed, extent, size)
        if len(body := wide.body):
            extent = Scale.of_body(body, wide.crop_cameras.voxel_mm).extent_mm
            close = segment_at(sam, frames, cameras, body.mean(0), extent, size)
            if len(body := _confirmed_body(close)):
                scales.append(Scale.of_body(body, close.crop_cameras.voxel_mm))
    if not scales:
        raise _not_found(recordings)
    extent = Scale.median(scales).extent_mm

    keyframes, sizes, width = [], [], 0
    progress = Progress(f"SAM2 on keyframes of rig {recordings[0].rig}", config.masks.keyframes)
    for seen in sample(config.masks.keyframes, _ARENA_STEPS):
        found = segment_at(sam, seen.frames, seen.cameras, seen.seed, extent, size)
        if len(body := _confirmed_body(found)):
            width = width or _thumbnail_width(seen.cameras, body.mean(0), extent)
            keyframes.append(_keyframe(found, seen, refine, body.mean(0), width, rng))
            sizes.append(volume_and_radius(body, found.crop_cameras.voxel_mm))
        progress.advance()
    if not keyframes:
        raise _not_found(recordings)

    volumes, radii = np.transpose(sizes)
    volume = float(np.sort(volumes)[len(volumes) // 2])
    low, high = _VOLUME_RANGE
    kept = [k for k, v in zip(keyframes, volumes, strict=True) if low < v / volume < high]
    trusted = sum(int(keyframe.trusted.sum()) for keyframe in kept)
    log.info("%d masks on %d keyframes teach; hull %.0f mm3", trusted, len(kept), volume)
    return TrainingSet(kept, Scale(volume, extent, float(np.median(volumes / radii**3))), width)


def _seeds(recording: Recording, config: Config, count: int, threads: int) -> dict[int, np.ndarray]:
    """Map steps, the most varied first, to a world point on the animal."""
    cameras = recording.cameras()
    block = recording.training_steps(config.model.train_share)
    if not (steps := in_bursts(sound_steps(recording, block), count)):
        return {}
    stacks = motion.thumbnails(read_steps(recording, steps, threads), cameras)
    return {steps[seed.row]: seed.point for seed in motion.moving_seeds(stacks, cameras)}


def _trusted(found: PromptedMasks) -> np.ndarray:
    return found.consistency.used & (found.consistency.agreement > _MIN_AGREEMENT)


def _confirmed_body(found: PromptedMasks) -> np.ndarray:
    """Return the body's points, or none if too few views agree on it."""
    trusted = _trusted(found)
    return found.body if trusted.sum() >= views_needed(len(trusted)) else np.empty((0, 3))


def _thumbnail_width(cameras: Sequence[Camera], center: np.ndarray, extent_mm: float) -> int:
    fields = [
        camera.size[0] / camera.matrix[0, 0] * np.linalg.norm(camera.position - center)
        for camera in cameras
        if camera.size
    ]
    return 8 * max(6, round(np.median(fields) / extent_mm * THUMBNAIL_EXTENT / 8))


def _keyframe(
    found: PromptedMasks,
    seen: _Candidate,
    refine: MaskRefiner,
    center: np.ndarray,
    width: int,
    rng: np.random.Generator,
) -> Keyframe:
    (frames, cameras, _, empty), (crop_cameras, rough, consistency) = seen, found
    size, extent = rough.shape[-1], crop_cameras.extent_mm
    crops, _ = cut_views(frames, cameras, crop_cameras, size)
    arena = np.sort([cut_views(f, cameras, crop_cameras, size)[0] for f in empty], 0, "stable")
    masks = refine(crops, arena[len(arena) // 2], rough)
    backdrops = []
    for frame, camera, viewmat in zip(frames, cameras, crop_cameras.viewmats, strict=True):
        angle = rng.uniform(0, 2 * np.pi)
        aside = np.array([np.cos(angle), np.sin(angle)])
        shift = _ASIDE * extent * (aside / np.abs(aside).max()) @ viewmat[:2, :3]
        beside = aim_crops([camera], center + shift, extent, size)
        backdrops.append(cut_views([frame], [camera], beside, size)[0][0])
    sizes = [motion.thumbnail_size(camera, width) for camera in cameras]
    peaks = [
        (camera.project(center) + 0.5) * np.divide(shrunk, frame.size) - 0.5
        for camera, shrunk, frame in zip(cameras, sizes, frames, strict=True)
    ]
    return Keyframe(
        [camera.name for camera in cameras],
        crops,
        _without_excess(masks, consistency.occupied, crop_cameras),
        _trusted(found),
        np.stack(backdrops),
        [frame.shrunk(*shrunk) for frame, shrunk in zip(frames, sizes, strict=True)],
        np.array(peaks),
        consistency.used | ~((np.array(peaks) >= 0) & (np.array(peaks) < sizes)).all(1),
    )


def _without_excess(masks: np.ndarray, occupied: np.ndarray, cameras: CropCameras) -> np.ndarray:
    """Leave undecided any broad part of a mask well outside the hull: a reflection or shadow."""
    size = masks.shape[-1]
    margin = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (size // 20 | 1,) * 2)
    near = [cv2.dilate(s.astype(np.uint8), margin) for s in project_hull(occupied, cameras, size)]
    thick = [
        cv2.morphologyEx((m == ANIMAL).astype(np.uint8), cv2.MORPH_OPEN, margin) for m in masks
    ]
    return np.where(np.stack(thick) > np.stack(near), UNSEEN, masks).astype(np.uint8)


def _not_found(recordings: Sequence[Recording]) -> RecordingError:
    return RecordingError(
        [recording.name for recording in recordings],
        f"Found no animal on which the cameras of rig `{recordings[0].rig}` agree, in "
        f"{', '.join(recording.name for recording in recordings)}. Check that the calibration "
        "belongs to these videos, that they are synchronized, and that they show only one animal. "
        "It is found by its motion. If it shows none at all, make masks elsewhere and set "
        "`masks.method: import`.",
    )
