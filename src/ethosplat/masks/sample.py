"""Masks of scattered steps, made quickly and with no help from SAM2."""

from collections.abc import Iterator, Sequence
from itertools import chain

from ethosplat.carve.agreement import check_views
from ethosplat.masks.group.sample import separate_step
from ethosplat.masks.masking import Checked, crop_at
from ethosplat.masks.segmenter import Segmenter
from ethosplat.side_by_side import in_order
from ethosplat.video.reader import Frame


def mask_sample(segmenter: Segmenter, steps: Sequence[int]) -> Iterator[Checked]:
    """Yield the masks of ascending steps: one for each, or in a group one for each animal found."""

    def mask(seen: tuple[int, list[Frame]]) -> list[Checked]:
        step, frames = seen
        if segmenter.recording.members:
            return separate_step(segmenter, step, frames)
        masked = crop_at(segmenter, step, frames, segmenter.choose(step, segmenter.detect(frames)))
        return [(masked, check_views(masked.masks, masked.crop_cameras))]

    return chain.from_iterable(in_order(mask, zip(steps, segmenter.read(steps), strict=True)))
