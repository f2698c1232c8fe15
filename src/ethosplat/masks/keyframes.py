"""The keyframes of a rig: the animal found and masked by SAM2, ready to train on."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from operator import call
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from ethosplat.carve.scale import Scale, volume_and_radius
from ethosplat.errors import RecordingError
from ethosplat.masks.crops import cut_views
from ethosplat.masks.group.subjects import GroupFinder, find_subjects
from ethosplat.masks.picture import ShownStep, save_picture
from ethosplat.masks.prompting import PromptedMasks, Sighting
from ethosplat.masks.refiner import MaskRefiner
from ethosplat.masks.sam import Sam2Predictor
from ethosplat.masks.sightings import Sightings
from ethosplat.masks.sizing import SIZING_STEPS, like_the_median, measure_lone
from ethosplat.masks.subject import Follower, Subject
from ethosplat.masks.targets import Keyframe, completed_keyframes, make_keyframe
from ethosplat.progress import Progress
from ethosplat.project.config import Config
from ethosplat.project.plan import Recording
from ethosplat.rig.camera import Camera
from ethosplat.sampling import evenly
from ethosplat.side_by_side import for_each

log = logging.getLogger(__name__)

THUMBNAIL_EXTENT = 40  # pixels that a crop's extent spans in the locator's thumbnails
_CANDIDATES = 240  # steps of a rig in which motion is sought, to choose the keyframes from
_MAX_RECORDINGS = 8  # that share those steps, so that each has enough for a background
_GROUP_SIZING_TRIES = 6  # steps, at most, on which SAM2 is asked for all of a group
_GROUP_TRIES = 3  # times as many steps as a group is to give, since some lack an animal


class TrainingSet(NamedTuple):
    """The keyframes, and the sizes that were measured on them."""

    keyframes: list[Keyframe]
    scale: Scale
    thumbnail_width: int


def make_training_set(
    recordings: Sequence[Recording], config: Config, device: torch.device, threads: int
) -> TrainingSet:
    """Find, measure and mask the animals on the training steps of one rig's recordings.

    A group is given by one of its members, with the clicks of all. A picture of what is taken for
    an animal is written as soon as that is known.
    """
    clicked = [r for r in recordings if r.clicks or any(fix.prompt for fix in r.fixes)][:1]
    spread = [recordings[i] for i in evenly(range(len(recordings)), _MAX_RECORDINGS)]
    recordings = [r for r in recordings if r in clicked + spread]
    size, rng = config.masks.crop_size, np.random.default_rng(config.model.seed)
    project, rig = recordings[0].project, recordings[0].rig
    sam = Sam2Predictor(project, config.masks, device)
    count = -(-config.masks.keyframes // len(recordings))
    candidates = _CANDIDATES // len(recordings)
    sources = [Sightings(r, config, candidates, threads, count) for r in recordings]
    picture = project.teaching_picture(config.model.name, rig)

    lone = [source for source in sources if not source.recording.members]
    steering = [seen for source in lone for seen in source.clicked(device)]
    tried, wholes = measure_lone(sam, lone, steering, size)
    members, partly = _measure_groups(sam, [s for s in sources if s not in lone], size)
    if not (measured := wholes or sorted(members, key=lambda s: s.found.bulk_mm3)):
        _show(picture, tried[:SIZING_STEPS] + partly)
        raise _not_found(recordings, picture)
    usual = measured[len(measured) // 2]
    wholes = like_the_median(wholes)
    _show(picture, wholes[:SIZING_STEPS] + members)
    log.warning("%s shows what is taken for the animal of rig %s.", picture, rig)
    extent_mm = float(np.median([subject.extent_mm for subject in wholes + members]))
    follower = Follower(sam, usual, extent_mm, steered=bool(steering))
    finder = GroupFinder(sam, members or wholes, extent_mm)
    # The refiner knows small rodents. A large animal is completed from its other keyframes.
    refine = None if usual.spread_out else MaskRefiner(device)

    keyframes, sizes, width = list[Keyframe](), [], 0
    progress = Progress(f"SAM2 on keyframes of rig {rig}", config.masks.keyframes)

    def tasks(source: Sightings) -> Iterator[partial]:
        nonlocal width
        for seen, animals in _masked_steps(source, count, follower, finder, progress):
            for found in animals:
                width = width or _thumbnail_width(seen.cameras, found.body.mean(0), extent_mm)
                neighbors = [other for other in animals if other is not found]
                angles = rng.uniform(0, 2 * np.pi, len(seen.cameras))
                sizes.append(volume_and_radius(found.body, found.crop_cameras.voxel_mm))
                yield partial(make_keyframe, found, neighbors, seen, refine, width, angles)

    for source in sources:
        made = for_each(call, tasks(source))
        own, founds = [keyframe for keyframe, _ in made], [rough for _, rough in made]
        keyframes += own if refine else completed_keyframes(own, founds)
    if not keyframes:
        raise _not_found(recordings, picture)

    volumes, radii = np.transpose(sizes)
    volume = float(np.sort(volumes)[len(volumes) // 2])
    trusted = sum(int(keyframe.trusted.sum()) for keyframe in keyframes)
    log.info("%d masks on %d keyframes teach; hull %.0f mm3", trusted, len(keyframes), volume)
    slenderness = float(np.median(volumes / radii**3))
    return TrainingSet(keyframes, Scale(volume, extent_mm, slenderness), width)


def _measure_groups(
    sam: Sam2Predictor, sources: Sequence[Sightings], size: int
) -> tuple[list[Subject], list[Subject]]:
    """Return the animals of a few steps that show a whole group, and the most of any other."""
    pointed = ((source, seen) for source in sources for seen in source.pointed_at())
    turns = zip(*(source.plainest() for source in sources), strict=False)
    moving = (own for turn in turns for own in zip(sources, turn, strict=True))
    members, partly = list[Subject](), list[Subject]()
    for source, seen in chain(pointed, islice(moving, _GROUP_SIZING_TRIES)):
        found = find_subjects(sam, seen, count := len(source.recording.members), size)
        if sum(subject.found.confirmed for subject in found) < count:
            partly = max(partly, found, key=len)
        elif len(members := members + found) >= SIZING_STEPS or found[0].spread_out:
            break
    return members, partly


def _masked_steps(
    source: Sightings, count: int, follower: Follower, finder: GroupFinder, progress: Progress
) -> Iterator[tuple[Sighting, list[PromptedMasks]]]:
    """Yield steps with all their animals, for about ``count`` keyframes of one animal each."""
    if not (size := len(source.recording.members)):
        for seen, found in follower.follow(source.varied(count)):
            if found:
                yield seen, [found]
            progress.advance()
        return
    left = -(-count // size)
    best = evenly(source.steps, left).tolist() if finder.spread_out else source.apart()
    steps = [*dict.fromkeys(best + source.steps)][: _GROUP_TRIES * left]
    while left and steps:
        batch, steps = sorted(steps[:left]), steps[left:]
        for seen in source.read(batch):
            if animals := finder.find(seen, size):
                left -= 1
                yield seen, animals
                progress.advance(size)


def _show(file: Path, subjects: list[Subject]) -> None:
    steps = []
    for seen, found, _ in subjects:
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


def _not_found(recordings: Sequence[Recording], picture: Path) -> RecordingError:
    names, rig = [name for recording in recordings for name in recording.filmed], recordings[0].rig
    finding = f"no animal on which the cameras of rig `{rig}` agree"
    advice = (
        "they show one animal; several need a row each, with the same `together`. It is found by "
        "its motion. To show where it is, put a box around it in config/fixes.csv."
    )
    if all(recording.members for recording in recordings):
        finding = f"no step on which the cameras of rig `{rig}` tell all of a group's animals apart"
        advice = (
            "`together` joins one row for each animal in them. Each is found by its motion. To "
            "show where one is, `click` on it in two cameras in config/fixes.csv, at a step on "
            "which none touch. Or name recordings of single animals under `model.recordings`."
        )
    return RecordingError(
        names,
        f"Found {finding}, in {', '.join(names)}. {picture} shows what was tried. Check that the "
        f"calibration belongs to these videos, that they are synchronized, and that {advice} Or "
        "make masks elsewhere and set `masks.method: import`.",
    )
