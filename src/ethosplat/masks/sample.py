"""Masks of scattered steps, made quickly and with no help from SAM2."""

from collections.abc import Iterator, Sequence

from ethosplat.carve.agreement import check_views
from ethosplat.masks.group.sample import separate_step
from ethosplat.masks.masking import Checked, crop_at
from ethosplat.masks.segmenter import Segmenter


def mask_sample(segmenter: Segmenter, steps: Sequence[int]) -> Iterator[Checked]:
    """Yield the masks of ascending steps: one for each, or in a group one for each animal found."""
    for step, frames in zip(steps, segmenter.read(steps), strict=True):
        if segmenter.recording.members:
            yield from separate_step(segmenter, step, frames)
            continue
        masked = crop_at(segmenter, step, frames, segmenter.choose(step, segmenter.detect(frames)))
        yield masked, check_views(masked.masks, masked.crop_cameras)
