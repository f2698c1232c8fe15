"""The keyframes of a rig: the animal found and masked by SAM2, ready to train on."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch

from ethosplat.carve.agreement import CropCameras
from ethosplat.carve.scale import Scale, volume_and_radius
from ethosplat.errors import RecordingError
from ethosplat.masks.crops import aim_crops, cut_views
from ethosplat.masks.missed_parts import with_missed_parts
from ethosplat.masks.picture import ShownStep, save_picture
from ethosplat.masks.prompting import PromptedMasks, Sighting, project_hull
from ethosplat.masks.refiner import MaskRefiner
from ethosplat.masks.sam import Sam2Predictor
from ethosplat.masks.sightings import Sightings
from ethosplat.masks.subject import Follower, Subject, find_subject, is_usual
from ethosplat.progress import Progress
from ethosplat.project.config import Config
from ethosplat.project.plan import Recording
from ethosplat.rig.camera import Camera
from ethosplat.rig.pinhole import ANIMAL, UNSEEN
from ethosplat.sampling import evenly
from ethosplat.track import motion

log = logging.getLogger(__name__)

THUMBNAIL_EXTENT = 40  # pixels that a crop's extent spans in the locator's thumbnails
_CANDIDATES = 240  # steps of a rig in which motion is sought, to choose the keyframes from
_MAX_RECORDINGS = 8  # that share those steps, so that each has enough for a background
_SIZING_STEPS = 3  # on which the animal is first measured
_PAIR_SIZING_STEPS = 7  # the same with two cameras, which err more often
_ASIDE = 0.9  # of the crop's extent: how far from the animal a backdrop is cut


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


class TrainingSet(NamedTuple):
    """The keyframes, and the sizes that were measured on them."""

    keyframes: list[Keyframe]
    scale: Scale
    thumbnail_width: int


def make_training_set(
    recordings: Sequence[Recording], config: Config, device: torch.device, threads: int
) -> TrainingSet:
    """Find, measure and mask the animal on the training steps of one rig's recordings.

    A picture of what is taken for it is written as soon as that is known.
    """
    clicked = [r for r in recordings if any(fix.prompt for fix in r.fixes)][:1]
    spread = [recordings[i] for i in evenly(range(len(recordings)), _MAX_RECORDINGS)]
    recordings = [r for r in recordings if r in clicked + spread]
    size, rng = config.masks.crop_size, np.random.default_rng(config.model.seed)
    project, rig = recordings[0].project, recordings[0].rig
    sam = Sam2Predictor(project, config.masks, device)
    sources = [Sightings(r, config, _CANDIDATES // len(recordings), threads) for r in recordings]
    picture = project.teaching_picture(config.model.name, rig)

    steering = [seen for source in sources for seen in source.clicked(device)]
    pair = max(len(r.input_cameras) for r in recordings) == 2
    each = -(-(_PAIR_SIZING_STEPS if pair else _SIZING_STEPS) // len(sources))
    first = steering or [seen for source in sources for seen in source.varied(each)]
    tried = [find_subject(sam, seen, size, bool(steering)) for seen in first]
    wholes = sorted((s for s in tried if s.found.confirmed), key=lambda s: s.found.bulk_mm3)
    if not wholes:
        _show(picture, tried)
        raise _not_found(recordings, picture)
    usual = wholes[len(wholes) // 2]
    wholes = [s for s in wholes if is_usual(s.found.bulk_mm3, usual.found.bulk_mm3)]
    _show(picture, wholes)
    log.warning("%s shows what is taken for the animal of rig %s.", picture, rig)
    extent_mm = float(np.median([subject.extent_mm for subject in wholes]))
    follower = Follower(sam, usual, extent_mm, steered=bool(steering))
    # The refiner knows small rodents. A large animal is completed from its other keyframes.
    refine = None if usual.spread_out else MaskRefiner(device)

    keyframes, sizes, width = [], [], 0
    progress = Progress(f"SAM2 on keyframes of rig {rig}", config.masks.keyframes)
    for source in sources:
        own, founds = [], []
        for seen in source.varied(-(-config.masks.keyframes // len(sources))):
            if found := follower.find(seen):
                center = found.body.mean(0)
                width = width or _thumbnail_width(seen.cameras, center, extent_mm)
                own.append(_keyframe(found, seen, refine, center, width, rng))
                founds.append(found)
                sizes.append(volume_and_radius(found.body, found.crop_cameras.voxel_mm))
            progress.advance()
        keyframes += own if refine else _completed(own, founds)
    if not keyframes:
        raise _not_found(recordings, picture)

    volumes, radii = np.transpose(sizes)
    volume = float(np.sort(volumes)[len(volumes) // 2])
    trusted = sum(int(keyframe.trusted.sum()) for keyframe in keyframes)
    log.info("%d masks on %d keyframes teach; hull %.0f mm3", trusted, len(keyframes), volume)
    slenderness = float(np.median(volumes / radii**3))
    return TrainingSet(keyframes, Scale(volume, extent_mm, slenderness), width)


def _show(file: Path, subjects: list[Subject]) -> None:
    steps = []
    for seen, found, _ in subjects[:_SIZING_STEPS]:
        crops, _ = cut_views(seen.frames, seen.cameras, found.crop_cameras, found.masks.shape[-1])
        shown = seen.label, seen.frames, seen.cameras, found.crop_cameras, crops, found.masks
        steps.append(ShownStep(*shown))
    if steps:
        save_picture(file, steps)


def _thumbnail_width(cameras: Sequence[Camera], center: np.ndarray, extent_mm: float) -> int:
    fields = [
        camera.size[0] / camera.matrix[0, 0] * np.linalg.norm(camera.position - center)
        for camera in cameras
        if camera.size
    ]
    return 8 * max(6, round(np.median(fields) / extent_mm * THUMBNAIL_EXTENT / 8))


def _keyframe(
    found: PromptedMasks,
    seen: Sighting,
    refine: MaskRefiner | None,
    center: np.ndarray,
    width: int,
    rng: np.random.Generator,
) -> Keyframe:
    (frames, cameras, *_), (crop_cameras, rough, consistency, *_) = seen, found
    size, extent = rough.shape[-1], crop_cameras.extent_mm
    crops, arenas = seen.cut(crop_cameras, size)
    masks = refine(crops, arenas, rough) if refine else rough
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
        arenas,
        _without_excess(masks, consistency.occupied, crop_cameras),
        found.trusted,
        np.stack(backdrops),
        [frame.shrunk(*shrunk) for frame, shrunk in zip(frames, sizes, strict=True)],
        np.array(peaks),
        consistency.used | ~((np.array(peaks) >= 0) & (np.array(peaks) < sizes)).all(1),
    )


def _completed(keyframes: list[Keyframe], founds: list[PromptedMasks]) -> list[Keyframe]:
    """Add to one recording's keyframes the parts that SAM2 has missed."""
    shown = [(found, own.crops) for found, own in zip(founds, keyframes, strict=True)]
    completed = []
    for k, keyframe in enumerate(keyframes):
        added = with_missed_parts(shown[k], shown[:k] + shown[k + 1 :]) != founds[k].masks
        completed.append(keyframe._replace(masks=np.where(added, np.uint8(ANIMAL), keyframe.masks)))
    return completed


def _without_excess(masks: np.ndarray, occupied: np.ndarray, cameras: CropCameras) -> np.ndarray:
    """Leave undecided any broad part of a mask well outside the hull: a reflection or shadow."""
    size = masks.shape[-1]
    margin = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (size // 20 | 1,) * 2)
    near = [cv2.dilate(s.astype(np.uint8), margin) for s in project_hull(occupied, cameras, size)]
    thick = [
        cv2.morphologyEx((m == ANIMAL).astype(np.uint8), cv2.MORPH_OPEN, margin) for m in masks
    ]
    return np.where(np.stack(thick) > np.stack(near), UNSEEN, masks).astype(np.uint8)


def _not_found(recordings: Sequence[Recording], picture: Path) -> RecordingError:
    return RecordingError(
        [recording.name for recording in recordings],
        f"Found no animal on which the cameras of rig `{recordings[0].rig}` agree, in "
        f"{', '.join(recording.name for recording in recordings)}. {picture} shows what was tried. "
        "Check that the calibration belongs to these videos, that they are synchronized, and that "
        "they show only one animal. It is found by its motion. To show where it is, put a box "
        "around it in config/fixes.csv. Or make masks elsewhere and set `masks.method: import`.",
    )
