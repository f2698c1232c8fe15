"""From a recording's video to masks that the views have checked."""

from collections.abc import Iterator, Sequence

from ethosplat.carve.agreement import ViewConsistency, check_views
from ethosplat.masks.corrections import correct
from ethosplat.masks.crops import encode
from ethosplat.masks.following import Follower
from ethosplat.masks.segmenter import MaskedCrops, Segmenter
from ethosplat.rig.pinhole import UNSEEN
from ethosplat.sampling import MAX_STRIDE


def mask_steps(segmenter: Segmenter, steps: range) -> Iterator[tuple[MaskedCrops, ViewConsistency]]:
    """Yield consecutive steps' crops and final masks. None depends on where ``steps`` begin."""
    first = max(steps.start - steps.start % segmenter.window, segmenter.recording.start)
    corrections = correct(segmenter, range(first - MAX_STRIDE, steps.stop + MAX_STRIDE))
    for masked in segmenter.track(
        Follower(segmenter, corrections).follow(range(first, steps.stop))
    ):
        if masked.step not in steps:
            continue
        own, masks, cameras = corrections.get(masked.step, {}), masked.masks, masked.crop_cameras
        for view, correction in own.items():
            if (inside := masks[view] != UNSEEN).any():
                pose = cameras.viewmats[view], cameras.intrinsics[view]
                masks[view] = encode(correction.in_view(*pose, segmenter.size), inside)
        yield masked, segmenter.repair(masked, check_views(masks, cameras), own)


def mask_sample(
    segmenter: Segmenter, steps: Sequence[int]
) -> Iterator[tuple[MaskedCrops, ViewConsistency]]:
    """Mask scattered, ascending steps quickly, with no help from SAM2."""
    for masked in Follower(segmenter).sample(steps):
        yield masked, check_views(masked.masks, masked.crop_cameras)
