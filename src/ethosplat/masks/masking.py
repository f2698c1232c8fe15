"""From a recording's video to animal-centered crops, and masks that the views have checked.

Each detection depends on its own frames alone. So a lost animal is found again at once, and no
step depends on where a chunk begins.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice, starmap
from typing import NamedTuple, TypeVar

import numpy as np

from ethosplat.carve.agreement import ViewConsistency, check_views
from ethosplat.masks.corrections import Correction, Corrections, correct
from ethosplat.masks.crops import aim_crops, encode
from ethosplat.masks.segmenter import AimedStep, Detections, MaskedCrops, Segmenter
from ethosplat.rig.pinhole import HIDDEN, UNSEEN
from ethosplat.sampling import MAX_STRIDE
from ethosplat.side_by_side import in_order
from ethosplat.video.reader import Frame

_DETECTIONS_PER_S = 8  # Between them, the animal's center is interpolated.
_MAX_JUMP = 0.5  # of the crop's extent. After a longer move, each step between is searched.
_USER_STRENGTH = 10.0  # of a corrected mask's centroid, against at most 1 for a candidate

Checked = tuple[MaskedCrops, ViewConsistency]
Item = TypeVar("Item")


class _Decoded(NamedTuple):
    """One step's frames, the world point to crop if that is known, and any search of them."""

    step: int
    frames: list[Frame]
    center: np.ndarray | None = None
    detections: Detections | None = None


def mask_steps(segmenter: Segmenter, steps: range) -> Iterator[Checked]:
    """Yield consecutive steps' crops and final masks."""
    return describe_steps(segmenter, steps, lambda masked, consistency: (masked, consistency))


def describe_steps(
    segmenter: Segmenter, steps: range, describe: Callable[[MaskedCrops, ViewConsistency], Item]
) -> Iterator[Item]:
    """Yield what ``describe`` makes of `mask_steps`, on any threads of `side_by_side`."""
    wider = with_neighbors(segmenter, steps)
    corrections = correct(segmenter, range(wider.start - MAX_STRIDE, wider.stop + MAX_STRIDE))

    def finish(masked: MaskedCrops) -> Item:
        return describe(*checked(segmenter, masked, corrections.get(masked.step, {})))

    found = (one for one in _follow(segmenter, wider, corrections) if one.step in wider)
    cropped = in_order(
        partial(_crop_batch, segmenter, corrections), batched(found, segmenter.batch)
    )
    tracked = segmenter.track(chain.from_iterable(cropped))
    yield from in_order(finish, (masked for masked in tracked if masked.step in steps))


def batched(items: Iterator[Item], length: int) -> Iterator[list[Item]]:
    """Yield lists of ``length`` consecutive items, of which the last may be shorter."""
    while batch := list(islice(items, length)):
        yield batch


def with_neighbors(segmenter: Segmenter, steps: range) -> range:
    """Return the steps that `Segmenter.track` needs, to mask some."""
    recording, margin = segmenter.recording, segmenter.neighbors
    first = max(steps.start - steps.start % segmenter.window - margin, recording.start)
    return range(first, min(steps.stop + margin, recording.stop))


def checked(
    segmenter: Segmenter, masked: MaskedCrops, corrections: Mapping[int, Correction]
) -> Checked:
    """Put the user's corrections into a step's masks, and let the views vote."""
    masks, cameras = masked.masks, masked.crop_cameras
    for view, correction in corrections.items():
        if (inside := masks[view] != UNSEEN).any():
            pose = cameras.viewmats[view], cameras.intrinsics[view]
            drawn = correction.in_view(*pose, segmenter.size)
            masks[view] = np.where(~drawn & (masks[view] == HIDDEN), HIDDEN, encode(drawn, inside))
    return masked, segmenter.repair(masked, check_views(masks, cameras), corrections)


def crop_at(
    segmenter: Segmenter, step: int, frames: Sequence[Frame], center: np.ndarray
) -> MaskedCrops:
    """Crop and mask around a world point. All is UNSEEN if that is NaN."""
    return _masked(segmenter, [_aimed(segmenter, step, frames, center)])[0]


def _follow(segmenter: Segmenter, steps: range, corrections: Corrections) -> Iterator[_Decoded]:
    """Search for the animal a few times a second, from the search before ``steps`` to the next."""
    first, last = segmenter.recording.start, segmenter.recording.stop - 1
    stride = min(max(round(segmenter.recording.working_fps / _DETECTIONS_PER_S), 1), MAX_STRIDE)
    start = max(steps.start - steps.start % stride, first)
    wider = range(start, min(steps[-1] + -steps[-1] % stride, last) + 1)

    def search(decoded: _Decoded) -> _Decoded:
        step = decoded.step
        if step % stride and step not in (first, last) and step not in corrections:
            return decoded
        return _Decoded(step, decoded.frames, *_search(segmenter, corrections, decoded))

    waiting, before = list[_Decoded](), np.full(3, np.nan)
    for decoded in in_order(
        search, starmap(_Decoded, zip(wider, segmenter.read(wider), strict=True))
    ):
        if (after := decoded.center) is None:
            waiting.append(decoded)
            continue
        steady = np.linalg.norm(after - before) < _MAX_JUMP * segmenter.scale.extent_mm
        for count, held in enumerate(waiting, 1):
            center = before + (after - before) * count / (len(waiting) + 1)
            yield held._replace(center=center) if steady else held
        yield decoded
        before, waiting = after, []


def _search(
    segmenter: Segmenter, corrections: Corrections, decoded: _Decoded
) -> tuple[np.ndarray, Detections]:
    """Return the world point to follow, and what the whole frames show."""
    detections = segmenter.detect(decoded.frames)
    candidates = detections.candidates.copy()
    for view, correction in corrections.get(decoded.step, {}).items():
        candidates[view] = np.nan, np.nan, 0
        candidates[view, 0] = *correction.pixel, _USER_STRENGTH
    return segmenter.choose(decoded.step, detections._replace(candidates=candidates)), detections


def _crop_batch(
    segmenter: Segmenter, corrections: Corrections, batch: list[_Decoded]
) -> list[MaskedCrops]:
    """Crop and mask some steps, after searching those whose center is not known."""
    aims = []
    for one in batch:
        center = _search(segmenter, corrections, one)[0] if one.center is None else one.center
        aims.append(_aimed(segmenter, one.step, one.frames, center))
    pairs = zip(_masked(segmenter, aims), batch, strict=True)
    return [masked._replace(detections=one.detections) for masked, one in pairs]


def _aimed(
    segmenter: Segmenter, step: int, frames: Sequence[Frame], center: np.ndarray
) -> AimedStep:
    # The center is used as it will be stored, so that the same crops can be cut again.
    center, extent_mm = center.astype(np.float32).astype(float), segmenter.scale.extent_mm
    return AimedStep(step, frames, aim_crops(segmenter.cameras, center, extent_mm, segmenter.size))


def _masked(segmenter: Segmenter, aims: Sequence[AimedStep]) -> list[MaskedCrops]:
    seen = [aim for aim in aims if not np.isnan(aim.crop_cameras.center).any()]
    found = {masked.step: masked for masked in segmenter.segment_steps(seen)}
    return [found.get(aim.step) or _unseen(aim, segmenter.size) for aim in aims]


def _unseen(aim: AimedStep, size: int) -> MaskedCrops:
    masks = np.full((len(aim.crop_cameras.viewmats), size, size), UNSEEN, np.uint8)
    return MaskedCrops(aim.step, aim.crop_cameras, np.zeros((*masks.shape, 3), np.uint8), masks)
