"""A group's steps as the rows of its store."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import compress, islice
from typing import Any, NamedTuple

import numpy as np

from ethosplat.identity.appearance import describe
from ethosplat.masks.corrections import Correction, all_corrections
from ethosplat.masks.crops import cut_out
from ethosplat.masks.group.chains import center_of
from ethosplat.masks.group.following import SEARCHES_PER_S, GroupFollower, Separated
from ethosplat.masks.group.tails import borrowed, share_tails
from ethosplat.masks.masking import checked, with_neighbors
from ethosplat.masks.rows import RowMaker, Rows, in_blocks, stacked
from ethosplat.masks.segmenter import MaskedCrops, Segmenter
from ethosplat.masks.tail import NO_TRACE
from ethosplat.rig.pinhole import ANIMAL
from ethosplat.sampling import MAX_STRIDE
from ethosplat.side_by_side import in_order
from ethosplat.store.schema import SLOT
from ethosplat.track.other_bodies import NO_OTHERS

_LEAST_LIKENESS = 0.25  # of up to 2. A corrected mask with less shows a lost animal, or none.


class _Described(NamedTuple):
    """One step before its tails are shared out: each slot's crops and row, and the group's row."""

    step: int
    slots: list[MaskedCrops]
    rows: list[Rows]
    group: Rows


def separated_blocks(
    segmenter: Segmenter, steps: range, floor: Mapping[str, Any]
) -> Iterator[Rows]:
    """Yield blocks of ``group.zarr`` with cut-out ``slot_crop``, given the rig's floor.json."""
    return in_blocks(_rows(segmenter, steps, floor))


def _rows(segmenter: Segmenter, steps: range, floor: Mapping[str, Any]) -> Iterator[Rows]:
    count, wider = len(segmenter.recording.members), with_neighbors(segmenter, steps)
    # The chains settle, and get their speed, before the first step that counts.
    wider = range(max(wider.start - MAX_STRIDE, segmenter.recording.start), wider.stop)
    corrections, maker = defaultdict(list), RowMaker(segmenter, floor)
    for step, view, correction in all_corrections(segmenter, steps):
        corrections[step].append((view, correction))
    stride = max(round(segmenter.recording.working_fps / SEARCHES_PER_S), 1)
    follower = GroupFollower(segmenter, count, np.array(floor["world_to_floor"]))
    followed, *copies = _copies(map(follower.advance, wider, segmenter.read(wider)), count + 1)
    slots = [segmenter.track(_slot(copy, slot)) for slot, copy in enumerate(copies)]

    def described(tracked: tuple[Any, ...]) -> _Described:
        step, separated, *crops = tracked
        for masked, split in zip(crops, separated.crops, strict=True):
            if split.others is not None:  # Tracking knows of no other animal.
                np.copyto(masked.masks, split.masks, where=split.others)
        own, searched = _share_out(corrections.get(step, []), crops), step % stride == 0
        rows, bodies, looks = [], [], []
        for masked, fixed, chain in zip(crops, own, separated.chains, strict=True):
            row, body = maker.row(*checked(segmenter, masked, fixed), sized=searched)
            rows.append(row)
            bodies.append(body)
            looks.append(describe(masked.crops, masked.masks, masked.crop_cameras, chain, maker.up))
        others = NO_OTHERS
        if searched and all(map(len, bodies)):
            detections = segmenter.detect(crops[0].frames)
            others = maker.other_bodies(step, detections, np.concatenate(bodies))
        group = {"chain": separated.chains, "chain_fit": separated.fits}
        group |= {"appearance": np.stack(looks), "other_bodies": others}
        return _Described(step, crops, rows, group)

    tracked = (one for one in zip(wider, followed, *slots, strict=True) if one[0] in steps)
    return _with_shared_tails(in_order(described, tracked), segmenter, maker)


def _with_shared_tails(
    steps: Iterator[_Described], segmenter: Segmenter, maker: RowMaker
) -> Iterator[Rows]:
    count, radius_mm = len(segmenter.recording.members), segmenter.scale.radius_mm
    tails = np.tile(NO_TRACE[:, :3], (count, 1, 1))  # the last traces, about the bodies' centers
    for step, slots, rows, group in steps:
        if segmenter.traces_tail:
            centers = center_of(group["chain"])[:, None]
            if maker.traces(step):
                found = np.stack([row["tail_trace"][:, :3] for row in rows])
                wrong = borrowed(found, tails + centers, radius_mm)
                for row in compress(rows, wrong):
                    row["tail_trace"] = NO_TRACE
                tails = np.where(wrong[:, None, None], tails, found - centers)
            for slot, masked in enumerate(slots):
                share_tails(masked, slot, tails + centers, group["chain"][slot], radius_mm)
        for row, masked in zip(rows, slots, strict=True):
            row["crop"] = cut_out(masked.crops, masked.masks)
        yield {SLOT + name: values for name, values in stacked(rows).items()} | group


def _copies(stream: Iterator[Separated], count: int) -> list[Iterator[Separated]]:
    """Do as `itertools.tee`, which would keep dozens of steps' frames in memory."""
    queues = [deque[Separated]() for _ in range(count)]

    def copy(own: deque[Separated]) -> Iterator[Separated]:
        while True:
            for item in islice(stream, not own):
                for queue in queues:
                    queue.append(item)
            if not own:
                return
            yield own.popleft()

    return [copy(queue) for queue in queues]


def _slot(steps: Iterator[Separated], slot: int) -> Iterator[MaskedCrops]:
    return (separated.crops[slot] for separated in steps)


def _share_out(
    corrections: Iterable[tuple[int, Correction]], slots: list[MaskedCrops]
) -> list[dict[int, Correction]]:
    """Give each corrected mask of a view to the slot whose own mask it is most like.

    Of two for one slot and view, the later counts.
    """
    shared = [dict[int, Correction]() for _ in slots]
    for view, correction in corrections:
        overlaps = np.zeros(len(slots))
        for slot, masked in enumerate(slots):
            aimed, mask = masked.crop_cameras, masked.masks[view]
            if np.isfinite(aimed.center[0]):
                drawn = correction.in_view(aimed.viewmats[view], aimed.intrinsics[view], len(mask))
                shown = mask == ANIMAL
                # A view that misses the animal has no mask of it, but its crop is centered on it.
                middle = slice(3 * len(mask) // 8, 5 * len(mask) // 8)
                overlaps[slot] = (drawn & shown).sum() / max((drawn | shown).sum(), 1)
                overlaps[slot] += drawn[middle, middle].mean()
        if overlaps.max() > _LEAST_LIKENESS:
            shared[overlaps.argmax()][view] = correction
    return shared
